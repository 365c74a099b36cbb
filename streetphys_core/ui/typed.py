"""What users type or paste."""

from os.path import expanduser
from pathlib import Path

from streetphys_core.errors import InputError


def typed_path(text: str) -> Path:
    """Without the quotes that a file manager's "copy as path" adds."""
    if not (path := text.strip().strip("\"'")):
        raise InputError("Give the folder's path first.")
    return Path(expanduser(path))  # noqa: PTH111 - pathlib raises for a user who does not exist.
