"""The one table reader: delimited text, workbooks and Parquet, as people save them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import lru_cache
from itertools import chain, compress, count, islice, zip_longest
from pathlib import Path
from typing import Self, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineWorkbook

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.geo import Datum, to_wgs84
from streetphys_core.readers import files
from streetphys_core.readers.cells import (
    EITHER_WAY,
    MISSING,
    Column,
    DecimalMark,
    as_arrow,
    listing,
    match_columns,
    name_key,
    survey,
    to_numbers,
)
from streetphys_core.readers.degrees import swap_evidence, with_location_parted, with_signed_degrees

HEAD_ROWS = 200
_FOOTER_ROWS = 40

Row = Sequence[str]

_VALUE = re.compile(
    r"['+\-−$€£¥ ]*[.,]?\d[\d.,:/'’+\-T\s]*(?:e[+-]?\d{1,3}|[z%°$€£¥]|[ap]m|utc|gmt|db\S*|bpm)?"
    r"|(?:\w+,? )?(?:\d\d?[ .-]+[a-z]{3,9}[ .,-]+\d\d|[a-z]{3,9}\.? \d\d?,? \d{4}).*",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|%|°.?|-|m|km|m/s|[mµμun]?[sv]|db.{0,3}|bpm|deg\w*|utc|lux|hz|no_units", re.IGNORECASE
)
_MISTYPED = re.compile(r"^\d|^[^\W\d]+\.? \d[\d.,]*$|^#[A-Z]")
"""Such as `7.2x`, `about 7` or `#DIV/0!`."""
_SUMMARY = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|summe|mean|average|median|min|max|count|overall):?", re.I
)

_HEAD_CHARACTERS = 500_000
_NO_SEPARATOR = "\x1f"
_MAX_SHEET_CELLS = 20_000_000
_EITHER_WAY = re.compile(EITHER_WAY)

csv.field_size_limit(16 * files.MB)  # A district's outline in WKT is longer than the default.

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")

_IDENTIFIER = re.compile(
    r"(?:^|[\W_])(?:(?:pano)?id|name|label|code|zip|postcode|number|no|nr|ref|notes?|comments?|address|file)$",
    re.I,
)
WORKBOOK_SIGNS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNUSED = " (unused)"
_FORMULA_GUARD = r"^'('*[=+\-@])"

LAT = Column(
    "lat",
    ("latitude", "gps lat", "gps latitude", "position lat", "latitude n/s", "breitengrad", "纬度"),
    "number",
)
LON = Column(
    "lon",
    (
        *("longitude", "lng", "long", "gps lon", "gps longitude", "position long", "longitude e/w"),
        *("längengrad", "经度"),
    ),
    "number",
)
PLACE = tuple(replace(column, required=True) for column in (LAT, LON))


@dataclass(frozen=True)
class Layout:
    """The header's position (-1 without one), the usual row width and the columns of numbers or dates."""

    header: int
    width: int
    valued: frozenset[int]

    @classmethod
    def of(cls, rows: Sequence[Row], known: Set[str]) -> Self:
        """Work it out from the first rows. `known` holds the keys of the names that the reader wants."""
        filled = {number: row for number, row in enumerate(rows) if any(row)}
        distinct = set(chain.from_iterable(rows))
        numbers = set(filter(_is_value, distinct))
        texts = distinct - numbers - MISSING - {""}
        values, words = (
            {n: frozenset(compress(count(), map(kind.__contains__, row))) for n, row in filled.items()}
            for kind in (numbers, texts)
        )
        body = [n for n in filled if values[n]]
        if not body or (len(filled) > 50 and len(body) < len(filled) / 5):  # Text, with an odd number in it.
            body = list(filled)
        body = body[len(body) // 3 :]
        width = Counter(len(rows[n]) for n in body).most_common(1)[0][0] if body else 0
        balance = Counter(chain.from_iterable(values[n] for n in body))
        balance.subtract(Counter(chain.from_iterable(words[n] for n in body)))
        valued = frozenset(i for i in balance if balance[i] > 0)

        def hits(n: int) -> int:
            return len({name_key(rows[n][i]) for i in words[n]} & known)

        def names_all(n: int, below: int) -> bool:
            return len(words[n]) > 1 and words[n] >= words[below] and not values[n]

        if not valued:
            return cls(max(filled, key=lambda n: (hits(n), len(words[n]), -n), default=-1), width, valued)
        # A title can hold a date or a number, so the data start only where several rows in turn look like it.
        order = list(filled)
        is_data = [
            bool(values[n] & valued) and not words[n] & valued and 2 * len(rows[n]) > width for n in order
        ]
        starts = (at for at in range(len(order)) if all(is_data[at : at + 3]))
        above = [n for n in order[: next(starts, len(order))] if words[n] & valued or not values[n]]
        # A unit such as `ms` is also a name, but not under a row that names every column.
        above = [n for n in above if not (n - 1 in above and _is_units(rows[n]) and names_all(n - 1, n))]
        header = max(above, key=lambda n: (hits(n), not _is_units(rows[n]), len(words[n]), n), default=-1)
        first_copy = next((n for n in above if rows[n] == rows[header]), -1)
        return cls(first_copy, width, valued)

    def is_note(self, row: Row) -> bool:
        """Whether a row is words about the table: it has no value where the others have theirs."""
        if 2 * len(self.valued) < self.width < 2 * sum(map(bool, row)) and not _is_units(row):
            return False  # In a table that is mostly words, this is a row with a mistyped number.
        cells = [row[i] for i in self.valued if i < len(row) and row[i] and row[i] not in MISSING]
        if len(row) > 1 and all(row) and any(map(_MISTYPED.search, cells)):
            return False  # A full row with a mistyped number is data, and gets its error.
        alone = len(row) > 1 and not any(row[1:])
        return not any(map(_is_value, cells)) and (bool(cells) or (alone and bool(self.valued)))


class _Headers(dict[str, str]):
    """Never changed. pandas would copy them at every step, which takes a tenth of a small file's time."""

    def __deepcopy__(self, memo: object) -> "_Headers":
        return self


def read_table(
    path: Path,
    *,
    wanted: Sequence[Column] = (),
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    row_numbers: bool = False,
) -> pd.DataFrame:
    """Every column of a table, with numbers as numbers and the `wanted` columns under our names.

    `columns` maps our names to the file's, for those that no alias finds. Dates stay as written, for
    `cells.parse_times`. With `row_numbers` the index holds the file's own row numbers, for messages.
    """
    cells, usual = table_cells(path, wanted=wanted, columns=columns, sheet=sheet)
    table = typed_table(path, cells, wanted=wanted, columns=columns, decimal=decimal or usual)
    return table if row_numbers else table.reset_index(drop=True)


def unique_names(names: Sequence[str]) -> list[str]:
    """Number the repeats in brackets, and put headers that wrap on one line."""
    plain = [" ".join(name.split()) for name in names]
    totals, seen = Counter(plain), Counter[str]()
    unique = []
    for name in plain:
        seen[name] += 1
        unique.append(f"{name} (#{seen[name]})" if totals[name] > 1 else name)
    return unique


def sheets_titled(path: Path, content: bytes, title: str) -> list[str]:
    """The sheets that have `title` as a cell of their first row."""
    book = _workbook(path, content)
    return [
        name
        for name in book.sheet_names
        if any(
            title in row for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=1)
        )
    ]


def table_cells(
    path: Path, *, wanted: Sequence[Column], columns: Mapping[str, str] | None, sheet: str | None = None
) -> tuple[pd.DataFrame, DecimalMark | None]:
    """`read_cells` of a file, whose header is known by the columns that are wanted."""
    known = {key for column in wanted for key in column.keys} | set(map(name_key, (columns or {}).values()))
    return read_cells(path, files.read_bytes(path), known, sheet)


def read_cells(
    path: Path, content: bytes, known: Set[str], sheet: str | None
) -> tuple[pd.DataFrame, DecimalMark | None]:
    """A table's cells as written, under the file's headers, and the decimal mark that its form implies."""
    usual: DecimalMark | None = None
    if content.startswith(b"PAR1") or files.suffix_of(path) == ".parquet":
        cells = _parquet(path, content)
    elif content.startswith(WORKBOOK_SIGNS):
        with files.parsing(path, "xlsx"):
            cells = _table_in(path, _workbook_grid(path, content, known, sheet), known)
    else:
        with files.parsing(path, "CSV"):
            grid, separator = _text_grid(path, files.to_text(path, content), known)
            cells = _table_in(path, grid, known)
        # Where commas separate, a decimal comma or a thousands mark would have been quoted.
        usual = "." if separator == "," and b'"' not in content else None
    return cells, usual


def typed_table(
    path: Path,
    cells: pd.DataFrame,
    *,
    wanted: Sequence[Column] = (),
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    strict: bool = True,
) -> pd.DataFrame:
    """Name the wanted columns and turn text into numbers. `header_of` still gives each original header.

    A column that is mostly numbers must be all numbers. Without `strict`, it stays text unless it is wanted.
    """
    cells = cells.set_axis(unique_names([re.sub(_FORMULA_GUARD, r"\1", str(name)) for name in cells]), axis=1)
    cells = with_location_parted(path, cells, wanted, columns)
    found = match_columns(path, list(cells), wanted, columns)
    cells = with_signed_degrees(path, cells, found)
    kinds = {found[column.name]: column.kind for column in wanted if column.name in found}
    typed = {name: _plain_type(column, kinds.get(name)) for name, column in cells.items()}
    texts = [name for name, column in typed.items() if column.dtype == "str"]
    settled = ("text", "number") if decimal else ("text",)
    surveys = {name: survey(typed[name]) for name in texts if kinds.get(name) not in settled}
    marks = {mark for share, proven in surveys.values() if share > 0.5 for mark in proven}
    for name in texts:
        share, proven = surveys.get(name, (0.0, set()))
        declared = kinds.get(name) == "number"
        identifier = not declared and _IDENTIFIER.search(name) is not None
        if identifier and typed[name].str.match(r"0\d|\d{16}").any():
            share = 0.0
        if declared or share > 0.5:
            evidence = proven or marks
            mark = min(evidence) if len(evidence) == 1 else None
            try:
                typed[name] = _whole_if_possible(to_numbers(path, typed[name], decimal or mark))
                continue
            except InputError:
                if declared or (strict and not identifier):
                    raise
        typed[name] = plain_text(typed[name])

    ours = {theirs: name for name, theirs in found.items()}
    names = {name: ours.get(name, name + _UNUSED if name in found else name) for name in cells}
    table = pd.DataFrame({names[name]: column for name, column in typed.items()}, cells.index, copy=False)
    table.attrs = cells.attrs | {"headers": _Headers(found)}
    return table


def plain_text(cells: pd.Series) -> pd.Series:
    """One spelling of what looks the same, and without the apostrophe that keeps a formula from running."""
    if not pc.all(pc.string_is_ascii(as_arrow(cells)), min_count=0).as_py():
        cells = cells.str.normalize("NFC").str.replace("\u00a0", " ")
    guarded = pc.any(pc.starts_with(as_arrow(cells), "'")).as_py()
    return cells.str.replace(_FORMULA_GUARD, r"\1", regex=True) if guarded else cells


def header_of(table: pd.DataFrame, column: str) -> str:
    """What the file calls one of our columns; its unit is often there."""
    return str(table.attrs.get("headers", {}).get(column, column))


def headers(table: pd.DataFrame) -> list[str]:
    """What the file calls each column of a table."""
    return [header_of(table, name).removesuffix(_UNUSED) for name in table]


def check_datum(datum: str) -> None:
    if datum not in get_args(Datum):
        raise InputError(f"'{datum}' is not a datum that we know. Choose among {', '.join(get_args(Datum))}.")


def swapped(path: Path, table: pd.DataFrame, cause: str) -> ColumnsNeeded:
    message = f"{path.name} {cause}, so latitude and longitude look swapped. Swap them back."
    return ColumnsNeeded(message, ("lat", "lon"), headers(table))


def with_positions(path: Path, table: pd.DataFrame, datum: Datum) -> pd.DataFrame:
    """The table with `lat` and `lon` checked and in WGS 84. Both are NaN where the GPS had no fix (0,0).

    Unless `datum` names a Chinese one, a datum that the table's own layout shows is used.
    """
    check_datum(datum)
    lat, lon = table["lat"].to_numpy(float), table["lon"].to_numpy(float)
    fixed = np.isfinite(lat) & np.isfinite(lon) & ((lat != 0) | (lon != 0))
    lat, lon = np.where(fixed, lat, np.nan), np.where(fixed, lon, np.nan)
    if cause := swap_evidence(lat, lon):
        raise swapped(path, table, cause)
    off = (np.abs(lat) > 90) | (np.abs(lon) > 180)
    if off.any():
        first = int(off.argmax())
        raise InputError(
            f"{path.name} has latitude {lat[first]:.10g}, longitude {lon[first]:.10g} in row "
            f"{table.index[first]}, which are not degrees. Correct them, or export in WGS 84 or as a "
            "GeoPackage."
        )
    lat, lon = to_wgs84(lat, lon, table.attrs.get("datum", datum) if datum == "wgs84" else datum)
    placed = table.assign(lat=lat, lon=lon)
    placed.attrs.pop("datum", None)
    return placed


def _workbook(path: Path, content: bytes) -> CalamineWorkbook:
    if content.startswith(b"PK"):
        _check_extent(path, content)
    return CalamineWorkbook.from_filelike(io.BytesIO(content))


def _check_extent(path: Path, content: bytes) -> None:
    """A sheet is loaded as a full rectangle, with a copy of a shared text in each cell that has it."""
    with files.open_zip(path, content) as archive:
        shared = b"".join(map(archive.read, files.members(archive, "sharedstrings.xml")))
        lengths = list(map(len, shared.split(b"</si>")))
        for name in files.members(archive, ".xml"):
            if b"sheetData" in (sheet := archive.read(name)):
                letters = max({b"A", *re.findall(rb' r="([A-Z]{2,3})\d', sheet)}, key=lambda x: (len(x), x))
                columns = sum((code - 64) * 26**place for place, code in enumerate(reversed(letters)))
                rows = max(map(int, re.findall(rb'row r="(\d+)"', sheet)), default=0)
                files.check_limit(path, rows * columns, _MAX_SHEET_CELLS, "cells in a sheet")
                files.check_unpacked(
                    path, sum(lengths[int(at)] for at in re.findall(rb't="s"><v>(\d+)', sheet))
                )


def _parquet(path: Path, content: bytes) -> pd.DataFrame:
    with files.parsing(path, "Parquet"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        about = file.metadata
        files.check_limit(path, about.num_rows, files.MAX_ROWS, "rows")
        files.check_limit(path, about.num_rows * about.num_columns, files.MAX_CELLS, "cells")
        unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        files.check_unpacked(path, unpacked)
        _check_repeated_text(path, content)
        table = file.read().to_pandas(ignore_metadata=True).drop(columns="__index_level_0__", errors="ignore")
    if table.empty:
        raise InputError(f"{path.name} has no rows of data. Export it again with the data.")
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _check_repeated_text(path: Path, content: bytes) -> None:
    """Parquet stores a repeated text once, so its stated sizes say little of what the cells will take."""
    schema = pyarrow.parquet.read_schema(pa.BufferReader(content))
    texts = [field.name for field in schema if re.search("string|binary", str(field.type))]
    size = 0
    for batch in pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts).iter_batches(
        columns=texts
    ):
        for column in filter(lambda column: pa.types.is_dictionary(column.type), batch.columns):
            size += pc.sum(pc.binary_length(column.dictionary).take(column.indices), min_count=0).as_py()
        files.check_unpacked(path, size)


def _table_in(path: Path, grid: pd.DataFrame, known: Set[str]) -> pd.DataFrame:
    """The named columns of a grid of text cells, whose index holds the file's row numbers."""
    grid = grid.dropna(how="all") if grid[0].hasnans else grid
    if grid.shape[1] > 1 and grid[1].hasnans and (remarks := grid[0].str.match("#|//|```")).any():
        remarks &= grid.iloc[:, 1:].isna().all(axis=1)
        # Meters append summary blocks, each under a blank line and a remark.
        set_off = remarks & (grid.index.to_series().diff() > 1)
        if len(blocks := set_off[set_off].index.intersection(grid.index[HEAD_ROWS // 2 :][-_FOOTER_ROWS:])):
            remarks |= grid.index >= blocks[0]
        grid = grid[~remarks]
    head = _rows(grid.iloc[:HEAD_ROWS])
    layout = Layout.of(head, known)
    names = list(head[layout.header]) if layout.header >= 0 else [""] * grid.shape[1]
    start = layout.header + 1
    while (
        start < len(head)
        and start <= layout.header + 3
        and (any(head[start][1:]) or _is_units(head[start]))
        and layout.is_note(head[start])
    ):
        if _is_units(head[start]):
            names = [_with_unit(name, unit) for name, unit in zip(names, head[start], strict=True)]
        start += 1

    body = grid.iloc[start:]
    tail = _rows(body.iloc[-_FOOTER_ROWS:])
    stop = len(body)
    while tail and _is_footer(tail.pop(), layout):
        stop -= 1
    body = body.iloc[:stop]
    if layout.header >= 0 and layout.valued:
        # Files pasted together repeat their header.
        repeats = np.ones(len(body), dtype=bool)
        for at, name in enumerate(head[layout.header]):
            if name and repeats.any():
                repeats &= (body[at] == name).to_numpy()
        body = body[~repeats] if repeats.any() else body
    if body.empty:
        raise InputError(f"{path.name} has no rows of data below its header. Export it again with the data.")
    used = [i for i, name in enumerate(names) if name or body[i].notna().any()]
    return body[used].set_axis(unique_names([names[i] or f"column {i + 1}" for i in used]), axis=1)


def _rows(grid: pd.DataFrame) -> list[list[str]]:
    return list(grid.to_numpy(object, na_value="").tolist())


def _is_units(row: Row) -> bool:
    # Shimmer spells many units in its own way, and marks the columns that have none.
    return all(_UNIT.fullmatch(cell) for cell in row if cell) or "no_units" in row


def _with_unit(name: str, unit: str) -> str:
    return f"{name} [{unit.strip('()[]')}]" if name and unit.strip("-") else name


def _is_footer(row: Row, layout: Layout) -> bool:
    first = next(cell for cell in row if cell)
    if len(row) == 1:
        return layout.is_note(row) and " " in first
    return layout.is_note(row) or (bool(layout.valued) and _SUMMARY.fullmatch(first) is not None)


def _workbook_grid(path: Path, content: bytes, known: Set[str], sheet: str | None) -> pd.DataFrame:
    """The cells of `sheet`; else of the sheet whose top holds most of the wanted names, or has most cells."""
    book = _workbook(path, content)
    if sheet is not None and sheet not in book.sheet_names:
        raise OptionNeeded(
            f"{path.name} has no sheet '{sheet}'. Choose among {listing(book.sheet_names)}.", "sheet"
        )

    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False)
        for name in ([sheet] if sheet else book.sheet_names)
    ]

    def rank(top: Sequence[Sequence[object]]) -> tuple[int, int]:
        cells = [cell for row in top for cell in row if cell != ""]
        return len({name_key(cell) for cell in cells if isinstance(cell, str)} & known), len(cells)

    best = max(sheets, key=lambda candidate: rank(candidate.to_python(nrows=HEAD_ROWS)))
    rows = best.to_python(skip_empty_area=False)
    if not rows:
        raise InputError(f"{path.name} is empty. Export it again.")
    files.check_limit(path, len(rows[0]), files.MAX_COLUMNS, "columns")
    cells = {number: list(map(_spelled, column)) for number, column in enumerate(zip(*rows, strict=True))}
    return _trimmed(pd.DataFrame(cells, np.arange(1, len(rows) + 1)))


def _spelled(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A true number must not pass for text with a thousands mark.
        return text + "0" if text[-4:-3] == "." and _EITHER_WAY.fullmatch(text) else text
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)


def _trimmed(grid: pd.DataFrame) -> pd.DataFrame:
    def trim(cells: pd.Series) -> pd.arrays.ArrowStringArray:
        stripped = pc.utf8_trim_whitespace(pa.array(cells, pa.large_string(), from_pandas=True))
        if pc.any(empty := pc.equal(stripped, "")).as_py():
            stripped = pc.if_else(empty, None, stripped)
        return pd.array(stripped, "str")

    return pd.DataFrame({number: trim(cells) for number, cells in grid.items()}, grid.index)


def _text_grid(path: Path, text: str, known: Set[str]) -> tuple[pd.DataFrame, str]:
    """The cells of delimited text by row number, with NaN for an empty one, and its separator."""
    if "\r" in text:
        doubled = "\r\r\n" in text[:_HEAD_CHARACTERS]  # Python's csv module writes these on Windows.
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        text = newlines.decode(text.replace("\r\r\n", "\n") if doubled else text, final=True)
    text = text.removesuffix("\x1a")
    lines = text.count("\n") + (not text.endswith("\n"))
    files.check_limit(path, lines, files.MAX_ROWS, "rows")
    if re.match(r'\s*(?:<[?!a-zA-Z]|[{\[]\s*["{\[]|%PDF)', text):
        raise InputError(f"{path.name} holds a document, not a table. Give it the suffix of its real format.")
    separator, layout = _separator(text[:_HEAD_CHARACTERS], known)
    files.check_limit(path, layout.width, files.MAX_COLUMNS, "columns")
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
    elif '"' in text:
        text = text.replace(f'{separator} "', f'{separator}"')

    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    names = [str(number) for number in range(max(layout.width, 1))]
    files.check_limit(path, lines * len(names), files.MAX_CELLS, "cells")
    even = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode() if text.endswith("\n") else text.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=16 * files.MB),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values='"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            check_utf8=False,
            strings_can_be_null=True,
            null_values=[""],
        ),
    )
    found = len(even) + len(uneven)
    if found < lines and text.count('"') % 2:
        raise InputError(f'{path.name} has a quotation mark (") that is never closed. Close or remove it.')
    grid = even.to_pandas().rename(columns=int)
    grid.index = np.delete(np.arange(1, found + 1), np.array(list(uneven), dtype=int) - 1)
    if uneven:
        rows = dict(zip(uneven, _split(uneven.values(), separator), strict=True))
        if (room := len(rows.get(layout.header + 1, names))) < len(names):
            spilling = (_trimmed(grid.iloc[:, room:]).notna().any(axis=1)) & (grid.index > layout.header + 1)
            if spilling.any():
                raise _too_many_cells(path, int(spilling.idxmax()), len(names), room)
        _check_uneven(path, rows, layout, cut_row=None if text.endswith("\n") else found, lines=lines)
        padded = pd.DataFrame(dict(enumerate(zip_longest(*rows.values()))), list(rows), dtype="str")
        grid = pd.concat([grid, padded]).sort_index()
    if uneven or _may_be_padded(text, separator):
        grid = _trimmed(grid)
    return grid.iloc[1:] if re.match(r'"?sep=', text, re.IGNORECASE) else grid, separator


def _may_be_padded(text: str, separator: str) -> bool:
    """Whether a cell may begin or end with a space. Most spaces lie within a name."""
    if not text.isascii() or (separator != "\t" and "\t" in text):
        return True
    if separator == " " or " " not in text:
        return False
    padding = [pair for edge in (separator, "\n", '"') for pair in (f" {edge}", f"{edge} ")]
    return " " in (text[0], text[-1]) or any(pair in text for pair in padding)


def _separator(head: str, known: Set[str]) -> tuple[str, Layout]:
    """The separator under which a header spans the rows. Commas come late, as numbers hold them too."""
    stated = re.match(r'"?sep=(.)', head, re.IGNORECASE)
    ranked = []
    for separator in stated[1] if stated else [mark for mark in "\t;|, " if mark in head] + [_NO_SEPARATOR]:
        lines = io.StringIO(head if separator != " " else re.sub(r"(?m)^ +| +$", "", head))
        try:
            rows = list(islice(_split(lines, separator), HEAD_ROWS))
        except csv.Error:
            continue
        layout = Layout.of(rows, known)
        header = rows[layout.header] if layout.header >= 0 else []
        if len(header) == 1 and header[0].startswith("#") and "." in "".join(rows[-1]):
            # A remark over rows with decimal points, whose commas must therefore separate.
            header, layout = [], replace(layout, header=-1)
        splits = layout.width > 1 and (separator != " " or len(layout.valued) == layout.width)
        spans = splits and max(2, layout.width - 1) <= len(header)
        named = spans and any(name_key(cell) in known for cell in header)
        if named or (spans and layout.valued):
            return separator, layout
        ranked.append(((spans, splits and not header, separator == _NO_SEPARATOR), separator, layout))
    return max(ranked, key=lambda entry: entry[0])[1:]


def _split(lines: Iterable[str], separator: str) -> Iterable[list[str]]:
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in rows)


def _too_many_cells(path: Path, row: int, cells: int, columns: int) -> InputError:
    return InputError(
        f"{path.name} has {cells} cells in row {row} but {columns} columns. "
        "Name every column, and put quotation marks around cells that hold the separator."
    )


def _check_uneven(
    path: Path, rows: dict[int, list[str]], layout: Layout, cut_row: int | None, lines: int
) -> None:
    """Refuse the rows of data whose cells cannot be trusted to sit under their headers."""
    widest = max(map(len, rows.values()))
    files.check_limit(path, widest, files.MAX_COLUMNS, "columns")
    files.check_limit(path, widest * lines, files.MAX_CELLS, "cells")
    room = max(layout.width, len(rows.get(layout.header + 1, ())))
    data = {n: row for n, row in rows.items() if n > layout.header + 1 and not layout.is_note(row)}
    for number, row in data.items():
        if any(row[room:]):
            raise _too_many_cells(path, number, len(row), room)
    if list(data) == [cut_row] and layout.valued and len(data[max(data)]) <= max(layout.valued):
        raise InputError(
            f"{path.name} stops in the middle of row {cut_row}. Delete that row or export it again."
        )


def _plain_type(column: pd.Series, kind: str | None) -> pd.Series:
    """Formats that store types have many; we keep numbers, dates and text."""
    if column.dtype == "str":
        return column
    if kind == "text" and column.dtype.kind == "f":
        return column.astype("str").str.removesuffix(".0")
    if kind != "text" and column.dtype.kind in "iufMm":
        return column
    if kind == "number" and column.dtype.kind == "b":
        return column.astype(float)
    if column.dtype == object:
        column = column.map(lambda cell: None if isinstance(cell, bytes) else str(cell), na_action="ignore")
    return column if column.dtype.kind == "b" and kind != "text" else column.astype("str")


def _whole_if_possible(numbers: pd.Series) -> pd.Series:
    values = numbers.to_numpy()
    whole = all(((part == part.round()) & (abs(part) < 2**53)).all() for part in (values[:100], values))
    return numbers.astype("int64") if whole else numbers


@lru_cache(maxsize=8192)  # The first rows are looked at for each separator, and again as a grid.
def _is_value(cell: str) -> bool:
    return _VALUE.fullmatch(unicodedata.normalize("NFKC", cell)) is not None
