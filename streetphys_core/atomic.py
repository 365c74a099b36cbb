"""Saves that happen whole or not at all."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from streetphys_core.errors import WorkspaceError, is_held, saving_remedy

SCRATCH_PREFIX = ".saving-"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_WAITS_S = (0.01, 0.03, 0.1, 0.3, 0.6)


class _Batch(ExitStack):
    """Files that wait beside their places, until all of them are written."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: dict[Path, Path | None] = {}
        """The new file for each path; None removes it."""
        self.current = Path()
        """The path being worked on, to name in an error."""

    def scratch_for(self, path: Path) -> Path:
        self.current = path
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                self.callback(_remove_if_empty, folder)
        scratch = self.enter_context(tempfile.TemporaryDirectory(dir=path.parent, prefix=SCRATCH_PREFIX))
        return Path(scratch) / path.name

    def commit(self) -> None:
        # Nothing can fail after the last file, so it needs no copy to go back to.
        earlier = {
            path: Path(shutil.copy2(path, self.scratch_for(path)))
            for path in list(self.waiting)[:-1]
            if path.exists()
        }
        with ExitStack() as undo:
            for path, scratch in self.waiting.items():
                self.current = path
                _put(scratch, path)
                undo.callback(_put, earlier.get(path), path)
            undo.pop_all()


_open_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def _batch() -> Iterator[_Batch]:
    """The batch that `together` has open, or else a new one that is committed when the block succeeds."""
    if (batch := _open_batch.get()) is not None:
        yield batch
        return
    with _Batch() as batch:
        yield batch
        batch.commit()


def _put(scratch: Path | None, path: Path) -> None:
    if scratch is None:
        path.unlink(missing_ok=True)
    else:
        move(scratch, path)


def move(source: Path, target: Path) -> Path:
    """Rename a file or folder, over any file at `target`.

    Windows refuses while anyone has either open, as another tab or a virus scanner may for a moment.
    """
    for wait_s in _WAITS_S:
        try:
            return source.replace(target)
        except PermissionError as error:
            if not is_held(error):
                raise
        time.sleep(wait_s)
    return source.replace(target)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _not_saved(path: Path, error: OSError) -> WorkspaceError:
    remedy = saving_remedy(error, "Free some space or save elsewhere.")
    return WorkspaceError(f"{path.name} could not be saved ({error.strerror or error}). {remedy}")


@contextmanager
def together() -> Iterator[None]:
    """All files that are saved in this block take their places when it ends, or none does.

    After a failure, the files that were there before are as they were.
    """
    if _open_batch.get() is not None:
        yield
        return
    with _Batch() as batch:
        batch.callback(_open_batch.reset, _open_batch.set(batch))
        yield
        try:
            batch.commit()
        except OSError as error:
            raise _not_saved(batch.current, error) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of `path` once the block succeeds.

    The scratch file has the same name as `path`, since some writers go by the suffix or store the stem.
    """
    with _batch() as batch:
        scratch = batch.scratch_for(path)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        batch.waiting[path] = scratch


def discard(path: Path) -> None:
    """Remove what an earlier result left at `path`. Within `together`, a new file for it wins."""
    with _batch() as batch:
        batch.waiting.setdefault(path, None)


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """`replacing` for a file that the user named, with a full or read-only disk put into words."""
    try:
        with replacing(path) as scratch:
            yield scratch
    except OSError as error:
        raise _not_saved(path, error) from error


@contextmanager
def room_to_write() -> Iterator[None]:
    """Put a full or read-only disk into words, around code that may write temporary files or caches."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise WorkspaceError(
            f"A working file could not be written ({error.strerror}). Nothing saved before is harmed. "
            "Free some disk space, then try again."
        ) from error


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, atomically."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)
