"""The workspace folder, and the versioned JSON documents in it. Their kinds are declared in `kinds`."""

import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from filelock import FileLock
from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field

from streetphys_core.atomic import move, write_bytes
from streetphys_core.errors import InputError, WorkspaceError, saving_remedy, true_cause
from streetphys_core.names import free_name
from streetphys_core.workspace.migrations import FORMAT, migrated

MAX_NAME_LENGTH = 120
ID = "[0-9a-f]+"
SAMPLE_ID = "sample"
"""Stands for a shipped thing, which has no document. No saved thing's id can equal it."""

Id = Annotated[str, Field(pattern=f"^{ID}$")]
"""Every reference to a stored thing has this type, so that no document can lead out of the workspace."""

DELETED = "deleted"
"""A deleted thing lies in the workspace's top folder as `deleted+TIME+NOUN+IDS`. The name says all that
restoring needs, so deleting writes nothing and works on a full disk."""

_ADDING, _DELETING = ".adding-", ".deleting-"


def new_id() -> str:
    """Files are named by id, so that nothing a user types ever becomes a path."""
    return uuid.uuid4().hex[:12]


def clean_name(typed: str) -> str:
    name = " ".join(typed.split())[:MAX_NAME_LENGTH]
    if not name:
        raise InputError("Give it a name first.")
    return name


class Document(BaseModel):
    """Something stored as JSON. `revision` counts its saves, so that a stale copy cannot overwrite it."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    format: int = FORMAT
    revision: int = 0

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def as_json(self) -> bytes:
        return self.model_dump_json(indent=1).encode()

    @property
    def travels(self) -> bool:
        """Whether it is the user's work: an export takes it, an import accepts it, and deleting keeps it."""
        return True

    def portable(self) -> Self:
        """Itself, without what points at this machine or would make another one go online."""
        return self

    def renumbered(self, ids: Mapping[str, str]) -> Self:
        """Itself, once an import has given things new ids. `ids` holds each thing's new id by its old one."""
        old = {field: getattr(self, field) for field in KINDS[type(self)].refers}
        return self.changed(**{field: ids.get(id, id) for field, id in old.items()})

    def check_files(self, folder: Path) -> None:
        """Before export and import, raise if the files beside it are damaged or lead elsewhere."""


class Named(Document):
    """A document that the user picks from a list."""

    id: Id = Field(default_factory=new_id)
    name: str


D = TypeVar("D", bound=Document)
N = TypeVar("N", bound=Named)


@dataclass(frozen=True)
class Kind:
    """How one class of document is stored."""

    path: str
    """With `*` for each id, in one of three shapes. `maps/*/map.json` is a thing with a folder, all of whose
    files are exported with it. `routes/*/drafts/*.json` lies in its `owner`'s. `settings.json` is single."""
    noun: str
    plural: str
    owner: type[Named] | None = None
    on_sample: bool = False
    """Whether the owner may be `SAMPLE_ID`."""
    refers: Mapping[str, type[Named]] = field(default_factory=dict)
    """The fields that hold another thing's id. They follow that thing when an import renumbers it."""
    numbered: bool = True
    """Whether a name that is taken gets a number."""
    newest_by: str = ""
    """The field by which it is listed, newest first. By default, lists go by name."""
    tables: str = ""
    """A glob for files that are named by id, and count only while the document lists that id."""
    scratch: tuple[str, ...] = ()
    """Globs for the files in its folder that are not the user's work, and stay on this machine."""
    fleeting: bool = False
    """Whether the app itself makes and deletes it, so that it is not among the user's things."""
    on_delete: str = ""
    """What the user is told goes with it, or stays."""

    @property
    def has_folder(self) -> bool:
        return self.owner is None and "*" in self.path


KINDS: dict[type[Document], Kind] = {}
"""In the order declared, so each refers only to those before it."""


def stored(path: str, noun: str, plural: str, **options: Any) -> Callable[[type[D]], type[D]]:
    """Declare a class of document as a `Kind`."""

    def declare(kind: type[D]) -> type[D]:
        KINDS[kind] = Kind(path, noun, plural, **options)
        return kind

    return declare


@dataclass(frozen=True)
class Workspace:
    """One folder that holds all that the user has saved."""

    root: Path

    @classmethod
    def default(cls) -> Self:
        """The folder named by STREETPHYS_WORKSPACE, or else the system's place for application data."""
        chosen = os.environ.get("STREETPHYS_WORKSPACE")
        return cls(Path(chosen).expanduser() if chosen else user_data_path("StreetPhys", appauthor=False))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock that tabs and processes share, and put a full or read-only disk into words."""
        try:
            with self._locked():
                yield
        except OSError as error:
            raise WorkspaceError(
                f"Could not save in {self.root}: {error.strerror or error}. Nothing saved before is harmed. "
                + saving_remedy(error, "Free some space or check the folder's permissions, then try again.")
            ) from error

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep saves out meanwhile. Where we cannot write, as on a read-only disk, go without the lock."""
        with ExitStack() as held:
            with suppress(OSError, WorkspaceError):
                held.enter_context(self._locked())
            yield

    @contextmanager
    def adding(self, *paths: Path) -> Iterator[None]:
        """`writing`, after which those of `paths` that are new exist whole or not at all.

        A note lists them meanwhile, so that the next writer can undo what a killed one began.
        """
        with self.writing():
            note = self.root / f"{_ADDING}{new_id()}"
            new = [path.relative_to(self.root).as_posix() for path in paths if not path.exists()]
            write_bytes(note, "\n".join(new).encode())
            try:
                yield
            except BaseException:
                self._undo(note)
                raise
            note.unlink()

    @contextmanager
    def opening(self, path: Path) -> Iterator[None]:
        """Put a stored file that cannot be read into words."""
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, RecursionError, MemoryError) as error:
            raise true_cause(error, path, kind=WorkspaceError) or WorkspaceError(
                f"{path} is damaged. Restore it from a backup, or remove it."
            ) from error

    def path(self, kind: type[Document], *ids: str) -> Path:
        """Where a document lies. Here and below, `ids` are its owner's, if it has one, and then its own."""
        return self.root / KINDS[kind].path.replace("*", "{}").format(*ids)

    def folder(self, thing: Named) -> Path:
        return self.path(type(thing), thing.id).parent

    def read(self, path: Path, kind: type[D]) -> D:
        with self.opening(path):
            content = json.loads(path.read_bytes())
            if content["format"] > FORMAT:
                raise WorkspaceError(f"{path} was saved by a newer StreetPhys. Update StreetPhys to open it.")
            return kind.model_validate(migrated(KINDS[kind].noun if kind in KINDS else "", content))

    def load(self, kind: type[D], *ids: str) -> D:
        """A document. One with no name, such as the settings, has its defaults until it is first saved."""
        path = self.path(kind, *ids)
        return self.read(path, kind) if path.exists() or issubclass(kind, Named) else kind()

    def listing(self, kind: type[N], *ids: str) -> tuple[list[N], list[str]]:
        """The things of a kind, or of one owner, and a message for each one that cannot be opened."""
        things, problems = [], []
        for path in self.root.glob(self.path(kind, *ids, "*", "*").relative_to(self.root).as_posix()):
            try:
                things.append(self.read(path, kind))
            except WorkspaceError as error:
                problems.append(str(error))
        if newest_by := KINDS[kind].newest_by:
            return sorted(things, key=attrgetter(newest_by), reverse=True), problems
        return sorted(things, key=lambda thing: thing.name.casefold()), problems

    def all(self, kind: type[N], *ids: str) -> list[N]:
        """The things of a kind, or of one owner, that can be opened."""
        return self.listing(kind, *ids)[0]

    def find(self, kind: type[N], id: str | None) -> N | None:
        """The thing that a reference names, if it is still there and can be opened."""
        return next((thing for thing in self.all(kind) if thing.id == id), None) if id else None

    def save(self, document: D, *ids: str) -> D:
        """Write a document atomically, and return it with its new revision. A named one knows its own id."""
        kind, path = KINDS[type(document)], self._path_of(document, ids)
        with self.writing():
            if kind.owner and ids[0] != SAMPLE_ID and not self.path(kind.owner, ids[0]).exists():
                raise WorkspaceError(
                    f"This {KINDS[kind.owner].noun} was deleted in another tab. "
                    f"Add it again to save {kind.plural}."
                )
            revision = self.read(path, type(document)).revision if path.exists() else 0
            if revision != document.revision:
                raise WorkspaceError(
                    "This was changed or deleted in another tab, so it was not overwritten. "
                    "Save yours under a new name, or reload the page to see the other version."
                )
            saved = document.changed(revision=revision + 1)
            if isinstance(document, Named) and kind.numbered:
                taken = (other.name for other in self.all(type(document), *ids) if other.id != document.id)
                saved = saved.changed(name=free_name(document.name, taken))
            write_bytes(path, saved.as_json())
        return saved

    def rename(self, thing: N, typed: str, *ids: str) -> N:
        return self.save(thing.changed(name=clean_name(typed)), *ids)

    def delete(self, thing: Named, *ids: str) -> None:
        """Set a thing aside with all that is in its folder, unless another thing uses it."""
        kind, document = KINDS[type(thing)], self._path_of(thing, ids)
        path = document.parent if kind.has_folder else document
        with self.writing():
            for user in self.users(thing):
                raise InputError(
                    f"The {KINDS[type(user)].noun} {user.name} uses {thing.name}. "
                    "Change or delete that first."
                )
            if kind.fleeting or not thing.travels:
                self.remove(path)
            elif path.exists():
                move(path, self.root / "+".join((DELETED, str(time.time_ns()), kind.noun, *ids, thing.id)))

    def users(self, thing: Named) -> list[Named]:
        """The named things that refer to this one."""
        return [
            user
            for kind, declared in KINDS.items()
            for name, target in declared.refers.items()
            if target is type(thing) and issubclass(kind, Named)
            for user in self.all(kind)
            if getattr(user, name) == thing.id
        ]

    def remove(self, path: Path) -> None:
        """Remove a file or folder. It is moved aside first, so that a kill cannot leave half of it."""
        with self.writing():
            if path.exists():
                _remove(move(path, self.root / f"{_DELETING}{new_id()}"))

    def _path_of(self, document: Document, ids: tuple[str, ...]) -> Path:
        own = [document.id] if isinstance(document, Named) else []
        return self.path(type(document), *ids, *own)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.root / ".lock", is_singleton=True) as lock:
            if lock.lock_counter == 1:
                self._recover()
            yield

    def _recover(self) -> None:
        for note in self.root.glob(f"{_ADDING}*"):
            self._undo(note)
        for aside in self.root.glob(f"{_DELETING}*"):
            with suppress(OSError):  # A file that cannot be removed must not stop every later save.
                _remove(aside)

    def _undo(self, note: Path) -> None:
        for name in note.read_text(encoding="utf-8").splitlines():
            if all(part not in ("", "..") for part in name.split("/")):
                self.remove(self.root / name)
        note.unlink()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
