"""Errors that a user can act on. Each message names the file, the cause and the remedy."""

from collections.abc import Sequence


class StreetPhysError(Exception):
    """Anything that the pages and commands show as one sentence instead of a traceback."""


class InputError(StreetPhysError, ValueError):
    """A file or value that cannot be used as given."""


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
