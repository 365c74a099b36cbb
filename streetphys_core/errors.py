"""Errors that a user can act on. Each message names the file, the cause and the remedy."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

# Python, NumPy, Arrow and FFmpeg raise MemoryError. PyTorch, Pillow, GDAL, GEOS, libxml2, pandas' parser and
# the system's loader raise their general errors, so only the words tell.
_NO_MEMORY = re.compile(
    r"out of memory|not enough memory|(can't|cannot) allocate memory|memory allocation failed|bad_alloc"
    r"|failed to map segment|can't start new thread|failed to launch worker thread",
    re.IGNORECASE,
)


class StreetPhysError(Exception):
    """Anything that the pages and commands show as one sentence instead of a traceback."""


class InputError(StreetPhysError, ValueError):
    """A file or value that cannot be used as given."""


class OffTheMap(InputError):
    """A map holds nothing where it was asked for."""


class ColumnsNeeded(InputError):
    """A table lacks columns under any name that we know; the user can point them out."""

    def __init__(self, message: str, missing: Sequence[str] = (), available: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.missing = tuple(missing)
        self.available = tuple(available)


class OptionNeeded(InputError):
    """A file can be read in more than one way; the keyword argument `option` settles it.

    `likely` is our best guess at the answer, to be offered and never to be taken unasked.
    """

    def __init__(self, message: str, option: str = "", likely: str = "") -> None:
        super().__init__(message)
        self.option = option
        self.likely = likely


class WorkspaceError(StreetPhysError):
    """Something could not be saved or opened. What was stored before is unharmed."""


class DownloadError(StreetPhysError):
    """A download that the user asked for did not arrive."""


class OutOfMemory(StreetPhysError):
    """No InputError, since the file may be sound: code that does without a bad file must not pass over it."""


def true_cause(
    error: BaseException, path: Path | None = None, *, kind: type[StreetPhysError] = InputError
) -> StreetPhysError | None:
    """The error to raise if the fault lies with memory or with reaching a file, and not with its content.

    A handler that blames the content asks first: `raise true_cause(error, path) or InputError(...)`.
    """
    if isinstance(error, StreetPhysError):
        return error
    if isinstance(error, OSError) and (cause := _out_of_reach(error)):
        named = Path(error.filename) if isinstance(error.filename, str | Path) else path
        return kind(f"{named or 'A file'} cannot be opened: {cause}")
    if _lacks_memory(error):
        during = f" while reading {path.name}" if path else ""
        return OutOfMemory(
            f"This machine ran out of memory{during}. Close other programs, or use less data at once."
        )
    return None


@contextmanager
def true_causes(path: Path | None = None) -> Iterator[None]:
    """Put what `true_cause` knows into words, and let every other error pass."""
    try:
        yield
    except StreetPhysError:
        raise
    except Exception as error:
        if cause := true_cause(error, path):
            raise cause from error
        raise


def is_held(error: OSError) -> bool:
    """Whether Windows refused as it does for an open file: access denied (5), in use (32) or locked (33)."""
    return getattr(error, "winerror", None) in (5, 32, 33)


def saving_remedy(error: OSError, otherwise: str) -> str:
    """What to do about a failed save. Windows reports some open files as it does a lack of permission."""
    if getattr(error, "winerror", None) in (32, 33):
        return "Another program, or a job that is still running, has the file open. Close it, then try again."
    if isinstance(error, PermissionError):
        return (
            "The file is open in another program or a running job, or you may not write there. "
            "Close it or check the permissions, then try again."
        )
    return otherwise


def _out_of_reach(error: OSError) -> str | None:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return "it does not exist. Check the path."
    if isinstance(error, IsADirectoryError) or (os.name == "nt" and _opened_a_folder(error)):
        return "it is a folder. Give a file in it instead."
    if isinstance(error, PermissionError):
        return "permission is denied. Check who may use it, and close any program that holds it."
    return None


def _opened_a_folder(error: OSError) -> bool:
    """On Windows, `open` calls that a lack of permission. A folder that cannot be listed has a `winerror`."""
    denied = isinstance(error, PermissionError) and not is_held(error)
    return denied and isinstance(error.filename, str | Path) and Path(error.filename).is_dir()


def _lacks_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if _NO_MEMORY.search(str(error)):
        return True
    return error.__cause__ is not None and _lacks_memory(error.__cause__)
