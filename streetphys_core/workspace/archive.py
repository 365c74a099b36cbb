"""A whole workspace as one file, for a backup or another machine.

An item is what travels as one: a thing's folder with all that is in it, or a document that is in no such
folder. Items and their files go by their paths within the workspace.
"""

import filecmp
import os
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from streetphys_core.atomic import SCRATCH_PREFIX, move, saving, write_bytes
from streetphys_core.errors import InputError, WorkspaceError, true_causes
from streetphys_core.names import free_name
from streetphys_core.readers.files import MB, check_file, parsing
from streetphys_core.workspace.jobs import tidy, tie_comparisons
from streetphys_core.workspace.kinds import ROOM_FILE, Album, Choices, SavedStudy
from streetphys_core.workspace.store import ID, KINDS, SAMPLE_ID, Document, Kind, Named, Workspace, new_id

ARCHIVE_FORMAT = 1
SUFFIX = ".streetphys"
MAX_FILES = 200_000
MAX_GB = 50
MAX_JSON_MB = 50
PERSONAL = (
    "The file holds personal data and is not encrypted: routes with their GPS tracks, walkers' recordings, "
    "photos, and guests' proposals. Share it only with people who may see these."
)

_MANIFEST = "streetphys.json"
_SCRATCH = (".*", "*/.*", "*.sqlite-*")
"""In any thing's folder: hidden files, which our locks and half-written saves are, and SQLite's journals."""
_PLAIN_PART = re.compile(r"[^./\\:\0][^\\:\0]{0,200}")
"""A file's or folder's name that leads nowhere else, on any system."""


class _Manifest(Document):
    format: int = ARCHIVE_FORMAT


@dataclass(frozen=True)
class Transfer:
    counts: dict[str, int]
    """How many things of each kind were exported or added."""
    notes: tuple[str, ...]
    """What was left out or renamed, and why."""

    @property
    def contents(self) -> str:
        return _in_words(self.counts)


def export_workspace(workspace: Workspace, path: Path) -> Transfer:
    """Write all that is saved, as of one moment, to a zip file that only this account can read."""
    if path.resolve().is_relative_to(workspace.root.resolve()):
        raise InputError(f"{path.name} would lie inside the workspace. Save it in another folder.")
    if not _items(workspace):
        raise InputError(f"Nothing is saved in {workspace.root}. Check STREETPHYS_WORKSPACE.")
    with workspace.reading():
        items = _travelling(workspace)
        _check_limits(path, sizes := _sizes(workspace, items))
        if odd := [name for name in sizes if not _is_plain(name)]:
            raise InputError(f"{workspace.root / odd[0]} has a name that not every system takes. Rename it.")
        with saving(path) as scratch, zipfile.ZipFile(scratch, "w", strict_timestamps=False) as archive:
            scratch.chmod(0o600)
            archive.writestr(_MANIFEST, _Manifest().model_dump_json(include={"format"}))
            for item, names in items.items():
                _check_item(workspace, item, names)
                for name in names:
                    _pack(workspace, name, archive)
        linked = [
            f"The images of {album.name} lie outside the workspace, so only their scores are in the file."
            for album in workspace.all(Album)
            if Path(album.source).anchor
        ]
    return Transfer(_count_things(items), tuple(linked))


def import_workspace(workspace: Workspace, path: Path) -> Transfer:
    """Add what an exported file holds, all of it or none. Nothing in the workspace is replaced or removed."""
    check_file(path)
    with parsing(path, "workspace"):
        archive = zipfile.ZipFile(path)
    with archive:
        members = _members(path, archive)
        tidy(workspace)
        with (
            workspace.writing(),
            tempfile.TemporaryDirectory(dir=workspace.root, prefix=SCRATCH_PREFIX) as folder,
        ):
            if (size := sum(member.file_size for member in members)) > shutil.disk_usage(folder).free:
                raise InputError(
                    f"{path.name} needs {size / MB:,.0f} MB, more than is free for {workspace.root}. "
                    "Free some space, then try again."
                )
            unpacked = Workspace(Path(folder))
            for member in members:
                _unpack(path, archive, member, unpacked.root / member.filename)
            _check_unpacked(path, unpacked, [member.filename for member in members])
            return _merge(unpacked, workspace)


def saved_in_words(workspace: Workspace) -> str:
    return f"{_in_words(_count_things(_travelling(workspace)))} ({stored_mb(workspace):,.1f} MB)"


def stored_mb(workspace: Workspace) -> float:
    return sum(_sizes(workspace, _travelling(workspace)).values()) / MB


def _kind_at(name: str) -> type[Document] | None:
    """The kind of document that is stored under this path, if any."""
    for kind, declared in KINDS.items():
        pattern = re.escape(declared.path)
        if declared.on_sample:
            pattern = pattern.replace(r"\*", f"({ID}|{SAMPLE_ID})", 1)
        if re.fullmatch(pattern.replace(r"\*", ID), name):
            return kind
    return None


def _folder_kinds() -> dict[str, Kind]:
    return {kind.path.partition("/")[0]: kind for kind in KINDS.values() if kind.has_folder}


def _thing_kind(item: str) -> Kind | None:
    """None unless the item is a thing's folder."""
    top, _, id = item.partition("/")
    return _folder_kinds().get(top) if re.fullmatch(ID, id) else None


def _document_of(item: str) -> str:
    return kind.path.replace("*", item.partition("/")[2]) if (kind := _thing_kind(item)) else item


def _item_of(name: str) -> str | None:
    """The item that a file belongs to. None for scratch files, and for what is no part of a workspace."""
    *folder, rest = name.split("/", 2)
    if kind := _thing_kind(item := "/".join(folder)):
        is_scratch = any(fnmatchcase(rest.casefold(), glob) for glob in (*_SCRATCH, *kind.scratch))
        return None if is_scratch else item
    return name if _kind_at(name) else None


def _is_plain(name: str) -> bool:
    return all(_PLAIN_PART.fullmatch(part) for part in name.split("/"))


def _items(workspace: Workspace) -> dict[str, list[str]]:
    """The files of each item that has its document."""

    def refuse(error: OSError) -> None:
        if isinstance(error, PermissionError):  # To pass over the folder would leave a gap in the backup.
            raise error

    paths = []
    with true_causes():
        for top in {kind.path.partition("/")[0] for kind in KINDS.values()}:
            paths.append(workspace.root / top)
            for folder, _, files in os.walk(workspace.root / top, onerror=refuse, followlinks=True):
                paths += [Path(folder, file) for file in files]
    items: dict[str, list[str]] = {}
    for path in filter(Path.is_file, sorted(paths)):
        if item := _item_of(name := path.relative_to(workspace.root).as_posix()):
            items.setdefault(item, []).append(name)
    return {item: names for item, names in items.items() if _document_of(item) in names}


def _travelling(workspace: Workspace) -> dict[str, list[str]]:
    items = _items(workspace)
    return {item: names for item, names in items.items() if _read(workspace, _document_of(item)).travels}


def _sizes(workspace: Workspace, items: Mapping[str, list[str]]) -> dict[str, int]:
    return {name: (workspace.root / name).stat().st_size for names in items.values() for name in names}


def _read(workspace: Workspace, name: str) -> Document:
    return workspace.read(workspace.root / name, _kind_at(name) or Document)


def _check_item(workspace: Workspace, item: str, names: list[str]) -> None:
    """Refuse a file that is damaged, is of a newer format, or would have a model read from elsewhere."""
    for name in filter(_kind_at, names):
        with workspace.opening(workspace.root / item):
            _read(workspace, name).check_files((workspace.root / name).parent)


def _check_limits(path: Path, sizes: Mapping[str, int]) -> None:
    documents = (name for name in sizes if name.endswith("/card.json") or _kind_at(name))
    largest = max((sizes[name] for name in documents), default=0)
    for amount, limit, what in (
        (len(sizes), MAX_FILES, "files"),
        (sum(sizes.values()) / MB / 1024, MAX_GB, "GB unpacked"),
        (largest / MB, MAX_JSON_MB, "MB for one document"),
    ):
        if amount > limit:
            raise InputError(
                f"{path.name} is past the limit of {limit:,} {what}. Copy the workspace's folder instead."
            )


def _pack(workspace: Workspace, name: str, archive: zipfile.ZipFile) -> None:
    file = workspace.root / name
    with workspace.opening(file):  # Or else the export's own disk would be blamed.
        file.open("rb").close()
    if _kind_at(name):
        document = _read(workspace, name)
        content = file.read_bytes() if document.portable() == document else document.portable().as_json()
    elif fnmatchcase(name, f"routes/*/{ROOM_FILE}"):
        from streetphys_core.workshop.room import Room  # Loads scipy.optimize, which Home need not wait for.

        content = Room(file).file_content()
    else:
        archive.write(file, name)  # Tables, maps and images are compressed already.
        return
    archive.writestr(name, content, zipfile.ZIP_DEFLATED)


def _members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The files to unpack, once the archive's directory shows that they may be."""
    members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
    if _MANIFEST not in members:
        raise InputError(f"{path.name} is not an exported workspace. Choose a file that ends in {SUFFIX}.")
    _check_limits(path, {name: member.file_size for name, member in members.items()})
    with parsing(path, "workspace"):
        version = _Manifest.model_validate_json(archive.read(members.pop(_MANIFEST))).format
    if version > ARCHIVE_FORMAT:
        raise InputError(f"{path.name} was exported by a newer StreetPhys. Update StreetPhys to import it.")
    stray = [name for name in members if not (_is_plain(name) and _item_of(name))]
    if stray := stray or [name for name in members if _lies_in_a_file(name, members)]:
        raise _refusal(path, f"{stray[0][:100]!r} is no part of a workspace")
    return list(members.values())


def _lies_in_a_file(name: str, files: Container[str]) -> bool:
    return any(str(folder) in files for folder in PurePosixPath(name).parents)


def _unpack(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    """Always as a plain file, whatever the archive says that it is."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as file:
        for block in _blocks(path, archive, member):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())


def _blocks(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Apart from the writing, so that a full disk is not blamed on the file."""
    with parsing(path, "workspace"), archive.open(member) as packed:
        while block := packed.read(MB):
            yield block


def _check_unpacked(path: Path, unpacked: Workspace, names: list[str]) -> None:
    items = _items(unpacked)
    if orphans := set(names).difference(*items.values()):
        raise _refusal(path, f"{min(orphans)} lacks the document that describes it")
    for item, files in items.items():
        try:
            _check_item(unpacked, item, files)
        except (InputError, WorkspaceError) as error:
            raise _refusal(path, f"{item} is damaged or was saved by a newer StreetPhys") from error
        if not _read(unpacked, _document_of(item)).travels:
            raise _refusal(path, f"{item} is an unfinished job")


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(
        f"Nothing was imported from {path.name}: {cause}. Export it again, or update StreetPhys."
    )


def _merge(source: Workspace, workspace: Workspace) -> Transfer:
    """Move what is new from `source`, which must be on the same disk, all together or not at all.

    A thing that differs from the workspace's own comes as a copy with a new id and a numbered name.
    """
    items = _items(source)
    ids: dict[str, str] = {}
    moves: dict[str, str] = {}
    present, withheld, notes = [], [], []
    for kind, declared in KINDS.items():
        if not (declared.has_folder and issubclass(kind, Named)):
            continue
        own = workspace.all(kind)
        taken = {one.name for one in own}
        for item in (item for item in items if _thing_kind(item) is declared):
            _localise(source, items[item], ids)
            top, _, id = item.partition("/")
            thing = source.load(kind, id)
            if same := next((one for one in own if _holds(workspace, one, source, thing, items[item])), None):
                ids[id], name = same.id, same.name
                present.append(item)
                if name != thing.name:
                    notes.append(f"The {declared.noun} “{thing.name}” is already here as “{name}”.")
            else:
                ids[id] = new_id() if (workspace.root / item).exists() else id
                taken.add(name := free_name(thing.name, taken) if declared.numbered else thing.name)
                write_bytes(source.path(kind, id), thing.changed(id=ids[id], name=name).as_json())
                moves[item] = f"{top}/{ids[id]}"
                notes += _arrival_notes(source, thing, name)
            if isinstance(thing, SavedStudy) and name != thing.name:
                tie_comparisons(source, thing)
    for item in (item for item in items if _thing_kind(item) is None):
        _localise(source, [item], ids)
        if not (workspace.root / item).exists():
            moves[item] = item
        elif _kind_at(item) is not Choices and _content(source, item) != _content(workspace, item):
            declared = KINDS[type(_read(source, item))]
            where = f" for the sample {KINDS[declared.owner].noun}" if declared.owner else ""
            withheld.append(f"Your own {declared.plural}{where} were kept, not those in the file.")
    added = {target.partition("/")[2] for target in moves.values() if _thing_kind(target)}
    brought = {of: made for of, made in source.load(Choices).made.items() if of in added}
    with workspace.adding(*(workspace.root / target for target in moves.values())):
        for item, target in moves.items():
            (workspace.root / target).parent.mkdir(parents=True, exist_ok=True)
            move(source.root / item, workspace.root / target)
        if brought and (made := brought | (choices := workspace.load(Choices)).made) != choices.made:
            workspace.save(choices.changed(made=made))
    if present:
        notes.append(f"Already here, and not added again: {_in_words(_count_things(present))}.")
    return Transfer(_count_things(moves), (*notes, *dict.fromkeys(withheld)))


def _arrival_notes(source: Workspace, thing: Named, name: str) -> Iterator[str]:
    """Where to look for a thing that is added under `name`, and what it lacks."""
    folder, noun = source.folder(thing), KINDS[type(thing)].noun
    if name != thing.name:
        workshop = ", with its workshop" if (folder / ROOM_FILE).exists() else ""
        yield f"The {noun} “{thing.name}” was added as “{name}”{workshop}, since you have one of that name."
    if isinstance(thing, Album) and not (folder / thing.source).exists():
        yield f"The album “{name}” came without its images. Point it at them under City > Photos > Folder."


def _localise(source: Workspace, names: list[str], ids: Mapping[str, str]) -> None:
    """Make the documents among these files portable, and give them the ids that things have now."""
    for name in filter(_kind_at, names):
        document = _read(source, name)
        if (local := document.portable().renumbered(ids)) != document:
            write_bytes(source.root / name, local.as_json())


def _holds(workspace: Workspace, own: Named, source: Workspace, thing: Named, names: list[str]) -> bool:
    """Whether `own` is the source's thing, perhaps under a numbered name, and has all of its files."""
    if not re.fullmatch(rf"{re.escape(thing.name)}( \(\d+\))?", own.name):
        return False
    pairs = {source.root / name: workspace.folder(own) / name.split("/", 2)[2] for name in names}
    return own.portable() == thing.changed(id=own.id, name=own.name, revision=own.revision) and all(
        ours.is_file() and filecmp.cmp(theirs, ours, shallow=False)
        for theirs, ours in pairs.items()
        if ours != workspace.path(type(own), own.id)
    )


def _content(workspace: Workspace, name: str) -> dict[str, object]:
    """Which route was last open is not worth a note."""
    return _read(workspace, name).portable().model_dump(exclude={"revision", "route"})


def _count_things(items: Iterable[str]) -> dict[str, int]:
    """By the word for each kind, singular or plural."""
    found = Counter((kind.noun, kind.plural) for kind in map(_thing_kind, items) if kind)
    return {plural if count > 1 else noun: count for (noun, plural), count in found.most_common()}


def _in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "nothing"
