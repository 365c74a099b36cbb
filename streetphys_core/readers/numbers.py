"""Text to numbers, with either decimal mark and any thousands mark."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.readers.columns import unit_of
from streetphys_core.walk import Mask

DecimalMark = Literal[".", ","]

_NO_VALUE = "na n/a n.a. nan null none - -- --- -.- – — #n/a inf -inf"
MISSING = frozenset(f"{_NO_VALUE} {_NO_VALUE.upper()} {_NO_VALUE.title()} NaN".split())

_SAMPLE = 1000
_LARGEST = 1e30
"""Loggers write 9.9e37 or 3.4e38 for no reading."""
_SPELLING = {
    ".": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?",
    ",": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?",
}
_PLAIN = {".": None, ",": bytes.maketrans(b",.", b".?"), None: bytes.maketrans(b".", b"?")}
"""For each decimal mark, what makes its plain numbers readable at once, and spoils those that need care."""
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_SPACE = " \u00a0\u202f\u2009"
_DRESSING = f"^'|[$€£¥][{_SPACE}]*|[{_SPACE}]*(?:[$€£¥%°]|(?i:db ?\\(?a?\\)?|bpm))$"


def cell_error(path: Path, cells: pd.Series, bad: pd.Series, cause: str) -> InputError:
    """The error for the first bad cell. The index of `cells` holds the file's row numbers."""
    first = int(bad.to_numpy(bool).argmax())
    return InputError(
        f"{path.name} has '{str(cells.iloc[first])[:40]}' in row {cells.index[first]} of column "
        f"'{cells.name}', {cause}. Correct or empty that cell."
    )


def _undressed(cells: pd.Series) -> pd.Series:
    """Without currency signs, units, and the spaces or apostrophes that group thousands."""
    if cells.str.contains("[\uff10-\uff19]").any():  # Full-width digits, from East Asian keyboards.
        cells = cells.str.normalize("NFKC")
    bare = cells.str.replace(_DRESSING, "", regex=True).str.replace("−", "-")
    grouped = bare.str.fullmatch(f"[+-]?\\d{{1,3}}(?:[{_SPACE}'’]\\d{{3}})+(?:[.,]\\d*)?")
    return bare.mask(grouped, bare.str.replace(f"[{_SPACE}'’]", "", regex=True)) if grouped.any() else bare


def _sample(cells: pd.Series) -> pd.Series:
    spread = cells.iloc[:: len(cells) // _SAMPLE + 1].dropna()
    spread = spread if len(spread) >= min(len(cells), 20) else cells.dropna().iloc[:_SAMPLE]
    return spread[~spread.isin(MISSING)]


def _spelled_with(cells: pd.Series) -> tuple[Mask, Mask]:
    """Which cells are numbers with a decimal point, and which with a decimal comma. Many are both."""
    point, comma = (cells.str.fullmatch(_SPELLING[mark]).to_numpy(bool) for mark in ".,")
    return point, comma


def survey(cells: pd.Series) -> tuple[float, set[DecimalMark]]:
    """From a sample: the share of filled cells that are numbers, and the decimal marks that they prove."""
    sample = _sample(cells)
    if len(sample) and not sample.str.contains("[0-9\uff10-\uff19]").any():
        return 0.0, set()
    point, comma = _spelled_with(sample)
    if not (point | comma).all():
        point, comma = _spelled_with(_undressed(sample))
    alone: dict[DecimalMark, Mask] = {".": point & ~comma, ",": comma & ~point}
    share = float((point | comma).mean()) if len(sample) else 1.0
    return share, {mark for mark in alone if alone[mark].any()}


def _cast(cells: pd.Series, marks: bytes | None = None) -> pd.Series:
    """`marks` translates the cells' bytes first, which is ten times quicker than replacing cell by cell."""
    text = pa.chunked_array(pa.array(cells))
    if marks:
        whole = text.combine_chunks()
        *frame, letters = whole.buffers()
        translated = pa.py_buffer(letters.to_pybytes().translate(marks))
        text = pa.Array.from_buffers(whole.type, len(whole), [*frame, translated], offset=whole.offset)
    values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    numbers = pd.Series(values, cells.index, name=cells.name, copy=False)
    return numbers.mask(endless) if (endless := np.abs(values) > _LARGEST).any() else numbers


def to_numbers(path: Path, cells: pd.Series, decimal: DecimalMark | None = None) -> pd.Series:
    """Floats from text. `decimal` settles cells like 1.234, where the column's other cells do not.

    `35%` is 0.35, unless the header says that the whole column is in percent.
    """
    with suppress(pa.ArrowInvalid):
        return _cast(cells, _PLAIN[decimal])

    filled = cells.mask(cells.isin(MISSING))
    if (unit := unit_of(str(cells.name))).isalpha():
        filled = filled.str.removesuffix(unit).str.rstrip()
    bare = _undressed(filled)
    point, comma = _spelled_with(bare)
    if (stray := filled.notna() & ~point & ~comma).any():
        raise cell_error(path, cells, stray, "where a number belongs")
    proves_point, proves_comma = (point & ~comma).any(), (comma & ~point).any()
    if decimal is None and proves_point != proves_comma:
        decimal = "." if proves_point else ","
    if decimal is None and (unsure := bare.str.fullmatch(EITHER_WAY)).any():
        value, row = bare[unsure].iloc[0], bare.index[unsure][0]
        raise OptionNeeded(
            f"{path.name} has '{value}' in row {row} of column '{cells.name}', which could be "
            f"{value.replace(',', '.')} or {value.replace(',', '').replace('.', '')}. "
            "Say which decimal mark it uses, or save it as xlsx.",
            "decimal",
        )
    by_comma = comma if decimal == "," else comma & ~point
    numbers = _cast(bare.str.replace(",", "").mask(by_comma, bare.str.replace(".", "").str.replace(",", ".")))
    if unit == "%":
        return numbers
    return numbers.mask(filled.str.endswith("%"), numbers / 100)
