"""All that the user has made, of whatever kind: listing it, deleting it, and bringing it back."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from streetphys_core.atomic import move, write_bytes
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.names import free_name
from streetphys_core.workspace.albums import delete_album
from streetphys_core.workspace.jobs import tie_comparisons
from streetphys_core.workspace.kinds import Album, Choices, Job, SavedModel, SavedStudy, Settings
from streetphys_core.workspace.store import DELETED, KINDS, Named, Workspace, new_id

_ON_SHIPPED = "the shipped model, which is trained on simulated walks"


@dataclass(frozen=True)
class Deleted:
    """A thing that can be restored. `thing` is None if its document is damaged or from a newer version."""

    path: Path
    at: datetime
    kind: type[Named]
    ids: tuple[str, ...]
    """Its owner's id, if it has one, and then its own."""
    thing: Named | None

    @property
    def title(self) -> str:
        return _title(self.thing) if self.thing else f"a {KINDS[self.kind].noun} that cannot be opened"


def listed_kinds() -> list[type[Named]]:
    return [kind for kind, declared in KINDS.items() if issubclass(kind, Named) and not declared.fleeting]


def saved_things(workspace: Workspace, kind: type[Named]) -> list[tuple[Named, Named | None]]:
    """The things of a kind that the user has made, each with its owner if it has one."""
    if owner := KINDS[kind].owner:
        return [(thing, one) for one in workspace.all(owner) for thing in workspace.all(kind, one.id)]
    return [(thing, None) for thing in workspace.all(kind) if thing.travels]


def rename_thing(workspace: Workspace, thing: Named, typed: str, *ids: str) -> Named:
    """A comparison of format 1 finds its study by their names, so it is first given the study's id."""
    with workspace.writing():
        if isinstance(thing, SavedStudy):
            tie_comparisons(workspace, thing)
        elif isinstance(thing, Job) and not thing.study:
            studies = {study.name: study.id for study in workspace.all(SavedStudy)}
            thing = thing.changed(study=studies.get(thing.study_name))
        return workspace.rename(thing, typed, *ids)


def before_deleting(workspace: Workspace, thing: Named) -> str:
    """What deleting it would do."""
    effect = KINDS[type(thing)].on_delete
    if _drives_maps(workspace, thing):
        effect = f"It is the model in use, so the maps will use {_ON_SHIPPED}."
    return " ".join(filter(None, [f"Delete {_title(thing)}?", effect]))


def delete_thing(workspace: Workspace, thing: Named, *ids: str) -> str:
    """Move it to the deleted things, and say what was done."""
    if isinstance(thing, Album):
        delete_album(workspace, thing)
    else:
        workspace.delete(thing, *ids)
    effect = f" The maps now use {_ON_SHIPPED}." if _drives_maps(workspace, thing) else ""
    return f"Deleted {_title(thing)}.{effect}"


def deleted_things(workspace: Workspace) -> list[Deleted]:
    """Newest first."""
    kinds = {KINDS[kind].noun: kind for kind in listed_kinds()}
    found = []
    for path in sorted(workspace.root.glob(f"{DELETED}+*+*+*"), reverse=True):
        _, at_ns, noun, *ids = path.name.split("+")
        if noun in kinds and at_ns.isdecimal():
            try:
                thing = workspace.read(_document_in(path, kinds[noun]), kinds[noun])
            except WorkspaceError:
                thing = None
            at = datetime.fromtimestamp(int(at_ns) / 1e9, UTC)
            found.append(Deleted(path, at, kinds[noun], tuple(ids), thing))
    return found


def restore(workspace: Workspace, deleted: Deleted) -> str:
    """Put a thing back, after any deleted thing that it lies in or uses, and say what was done."""
    with workspace.writing():
        if not deleted.path.exists():
            raise InputError("Another tab has already restored this, or erased it.")
        kind, declared, owners = deleted.kind, KINDS[deleted.kind], deleted.ids[:-1]
        document = _document_in(deleted.path, kind)
        thing = was = workspace.read(document, kind)
        said: list[str] = []
        if declared.owner and not _bring_back(workspace, declared.owner, owners[0], said):
            raise InputError(f"The {KINDS[declared.owner].noun} that held {thing.name} was erased.")
        for field, target in declared.refers.items():
            if (id := getattr(thing, field)) and not _bring_back(workspace, target, id, said):
                if kind.model_fields[field].is_required():
                    raise InputError(f"{thing.name} needs a {KINDS[target].noun} that was erased.")
                thing = thing.changed(**{field: None})
                said.append(f"The {KINDS[target].noun} that {thing.name} used was erased.")
        if declared.numbered:
            taken = (other.name for other in workspace.all(kind, *owners))
            thing = thing.changed(name=free_name(thing.name, taken))
        if workspace.path(kind, *deleted.ids).exists():  # A backup of it has been imported meanwhile.
            thing = thing.changed(id=new_id())
        if thing != was:
            write_bytes(document, thing.changed(revision=thing.revision + 1).as_json())
        place = workspace.folder(thing) if declared.has_folder else workspace.path(kind, *owners, thing.id)
        place.parent.mkdir(parents=True, exist_ok=True)
        move(deleted.path, place)
    renamed = f" as {thing.name}" if thing.name != was.name else ""
    effect = " The maps use it again." if _drives_maps(workspace, thing) else ""
    return " ".join([f"Restored {_title(was)}{renamed}.{effect}", *said])


def erase(workspace: Workspace, deleted: Deleted) -> None:
    """Remove a deleted thing for good, with its choices and the deleted things that lay in it."""
    with workspace.writing():
        last_copy = deleted.path.exists() and not workspace.path(deleted.kind, *deleted.ids).exists()
        if last_copy:
            for other in deleted_things(workspace):
                if KINDS[other.kind].owner is deleted.kind and other.ids[:-1] == deleted.ids:
                    workspace.remove(other.path)
        workspace.remove(deleted.path)
        with suppress(WorkspaceError):  # Erasing is how a full disk is freed.
            if last_copy and deleted.ids[-1] in (choices := workspace.load(Choices)).made:
                workspace.save(choices.without(deleted.ids[-1]))


def _bring_back(workspace: Workspace, kind: type[Named], id: str, said: list[str]) -> bool:
    """Whether the thing is there, once it has been restored if need be."""
    for deleted in deleted_things(workspace):
        if (deleted.kind, deleted.ids) == (kind, (id,)) and not workspace.path(kind, id).exists():
            said.append(restore(workspace, deleted))
    return workspace.path(kind, id).exists()


def _document_in(path: Path, kind: type[Named]) -> Path:
    return path / Path(KINDS[kind].path).name if KINDS[kind].has_folder else path


def _drives_maps(workspace: Workspace, thing: Named) -> bool:
    return isinstance(thing, SavedModel) and thing.for_maps and thing.id == workspace.load(Settings).model


def _title(thing: Named) -> str:
    return f"the {KINDS[type(thing)].noun} “{thing.name}”"
