"""Finding the columns that a reader wants, under the names that people give them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from streetphys_core.errors import ColumnsNeeded

_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_BARE_UNIT = re.compile(
    r"[\s_/]+(?:in[\s_])?(%|percent|pct|ms|s|sec|seconds|minutes|m|km|db|dba|bpm|deg|degrees|utc|gmt"
    r"|(?<=time.)min|(?<=^t.)min)$"  # After any other word, "min" is a minimum.
)
_UNIT_SPELLINGS = {
    **dict.fromkeys(("percent", "pct"), "%"),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("msec", "millis", "millisecond", "milliseconds"), "ms"),
    "minutes": "min",
    "gmt": "utc",
}


@dataclass(frozen=True)
class Column:
    """A column that a reader wants: our name for it, then other names in order of preference."""

    name: str
    aliases: tuple[str, ...] = ()
    kind: Literal["number", "text", "any"] = "any"
    required: bool = False
    not_in: tuple[str, ...] = ()
    """Units that make a namesake something else: `road (m)` is no share of the view."""

    @property
    def keys(self) -> list[str]:
        return [name_key(name) for name in (self.name, *self.aliases)]


def _plain(header: str) -> str:
    return unicodedata.normalize("NFKC", header).casefold().strip()


@lru_cache(maxsize=4096)
def name_key(header: str) -> str:
    """A header without its letter case, spacing, punctuation and unit."""
    return re.sub(r"[\W_]+", "", _BARE_UNIT.sub("", _BRACKETS.sub("", _plain(header)).strip()))


def unit_of(header: str) -> str:
    """The unit that a header states, as in `t (ms)` or `greenery_percent`, in lower case; else ''."""
    text = _plain(header)
    bracket, bare = _BRACKETS.search(text), _BARE_UNIT.search(text)
    unit = bracket[0][1:-1].strip() if bracket else bare[1] if bare else "%" if "%" in text else text
    return _UNIT_SPELLINGS.get(unit, unit if bracket or bare or unit in ("%", "ms", "utc") else "")


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = [name[:40] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def columns_needed(path: Path, cause: str, missing: Sequence[str], headers: Sequence[str]) -> ColumnsNeeded:
    message = f"{path.name} {cause}. Rename or choose among its columns: {listing(headers)}."
    return ColumnsNeeded(message, missing, headers)


def match_columns(
    path: Path, headers: Sequence[str], wanted: Sequence[Column], columns: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Our name to the file's header, for each column found. `columns` holds the user's own choices."""
    keys = {header: name_key(header) for header in headers}
    units = {header: unit_of(header) for header in headers}
    found: dict[str, str] = {}

    def find(ours: str, names: Iterable[str], among: Sequence[str]) -> None:
        for name in names:
            key = name_key(name)
            matches = (
                [header for header in among if header == name]
                or [header for header in among if _plain(header) == _plain(name)]
                or [header for header in among if key and keys[header] == key]
            )
            if len(matches) > 1:
                raise columns_needed(
                    path, f"has several columns that could be {ours} ({listing(matches)})", [ours], headers
                )
            if matches:
                found[ours] = matches[0]
                return

    for ours, theirs in (columns or {}).items():
        find(ours, [theirs], [header for header in headers if header not in found.values()])
        if ours not in found:
            raise columns_needed(path, f"has no column '{theirs}' left to use as {ours}", [ours], headers)
    for column in wanted:
        if column.name not in found:
            free = [h for h in headers if h not in found.values() and units[h] not in column.not_in]
            find(column.name, (column.name, *column.aliases), free)
    if missing := [column.name for column in wanted if column.required and column.name not in found]:
        raise columns_needed(path, f"has no column for {' or '.join(missing)}", missing, headers)
    return found
