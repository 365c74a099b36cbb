"""Where the shipped files are, in a checkout and in an installed wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IN_WHEEL = _PACKAGE / "_dashboard"

DASHBOARD = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent
APP_SCRIPT = DASHBOARD / "app.py"
ASSETS = DASHBOARD / "assets"
