"""Saves that happen whole or not at all."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streetphys_core.errors import WorkspaceError

SCRATCH_PREFIX = ".saving-"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to, which takes the place of `path` once the block succeeds.

    The scratch file has the same name as `path`, since some writers go by the suffix or store the stem.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=SCRATCH_PREFIX) as folder:
        scratch = Path(folder) / path.name
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)


@contextmanager
def saving(path: Path) -> Iterator[Path]:
    """`replacing` for a file that the user named, with a full or read-only disk put into words."""
    try:
        with replacing(path) as scratch:
            yield scratch
    except OSError as error:
        raise WorkspaceError(
            f"{path.name} could not be saved ({error.strerror or error}). Free some space or save elsewhere."
        ) from error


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
