"""Every kind of table gives the same result however it was saved, and no mix-up of units passes."""

import pandas as pd
import pytest

from streetphys_core.errors import InputError
from tests.table_kinds import READERS, TABLES, as_xlsx


def csv(table, **options):
    return table.to_csv(index=False, **options)


def with_dates(table, spell):
    dated = [name for name in ("time", "sold") if name in table]
    return table.assign(**{name: spell(pd.to_datetime(table[name])) for name in dated})


def dates_as(spelling):
    return lambda table: csv(with_dates(table, lambda times: times.dt.strftime(spelling))).encode()


FORMS = {
    "semicolons and decimal commas": lambda table: csv(table, sep=";", decimal=",").encode(),
    "byte-order mark": lambda table: csv(table).encode("utf-8-sig"),
    "UTF-16": lambda table: csv(table, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "Windows code page": lambda table: csv(table, lineterminator="\r\n").encode("cp1252"),
    "title": lambda table: f"Survey of June 2024\n\n{csv(table)}".encode(),
    "empty rows": lambda table: csv(table, lineterminator="\n\n").encode(),
    "capitals": lambda table: csv(table.rename(columns=str.upper)).encode(),
    "dotted dates": dates_as("%d.%m.%Y %H:%M:%S"),
    "American dates": dates_as("%m/%d/%Y %I:%M:%S %p"),
    "named months": dates_as("%d-%b-%Y %H:%M:%S"),
    "xlsx": lambda table: as_xlsx(with_dates(table, pd.Series)),
}


@pytest.fixture
def read(tmp_path):
    def read(kind, content):
        path = tmp_path / ("table.xlsx" if content.startswith(b"PK") else "table.csv")
        path.write_bytes(content)
        return READERS[kind](path)

    return read


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_reads_the_same_in_every_form(read, kind):
    clean = read(kind, csv(TABLES[kind]).encode())
    assert len(clean) == len(TABLES[kind])
    for form, save in FORMS.items():
        pd.testing.assert_frame_equal(read(kind, save(TABLES[kind])), clean, check_dtype=False, obj=form)


def test_utf_8_is_never_taken_for_a_code_page(read):
    table = TABLES["scores"]
    for name in ("Töölö", "Воне", "叉杰零吨", "50 ℃, 19 µm", "Tigi 👨‍🎨"):
        assert set(read("scores", csv(table.assign(city=name)).encode())["group"]) == {name}


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 7250"])
def test_a_first_row_with_no_number_is_not_taken_for_a_note(read, cell):
    with pytest.raises(InputError, match="in row 2"):
        read("district prices", csv(TABLES["district prices"].assign(price=[cell, 8100, 6400])).encode())


def test_an_outline_in_wkt_may_be_long(read):
    line = ", ".join(f"24.{940000 + n} 60.17" for n in range(20_000))
    assert len(read("layer", f'name,wkt\nshore,"LINESTRING ({line})"\n'.encode())) == 1


def scaled(kind, factor, headers):
    table = TABLES[kind]
    return csv(
        table.assign(**{name: table[name] * factor for name in headers}).rename(columns=headers)
    ).encode()


CLASSES = ("tree", "sky", "road", "building")


@pytest.mark.parametrize(
    ("kind", "factor", "headers"),
    [
        ("walk", 100, {"greenery": "greenery"}),
        ("walk", 0.001, {"rmssd": "rmssd (s)"}),
        ("RR list", 0.001, {"RR (ms)": "RR"}),
        ("timed RR", 1000, {"RR": "RR"}),
        ("labels", 1000, {"start": "start (ms)", "end": "end (ms)"}),
        ("shares", 100, {name: name for name in CLASSES}),
        ("catalogue", 100, {"birdsong_share": "birdsong (%)"}),
    ],
)
def test_another_unit_that_the_file_shows_is_converted(read, kind, factor, headers):
    clean = read(kind, csv(TABLES[kind]).encode())
    pd.testing.assert_frame_equal(read(kind, scaled(kind, factor, headers)), clean)


@pytest.mark.parametrize(
    ("kind", "factor", "headers", "cause"),
    [
        ("walk", 1, {"greenery": "greenery (%)"}, "percent or in fractions"),
        ("walk", 0.001, {"rmssd": "rmssd"}, "too small for milliseconds"),
        ("walk", 1, {"rmssd": "rmssd (s)"}, "too large for seconds"),
        ("RR list", 0.001, {"RR (ms)": "RR (ms)"}, "unit"),
        ("labels", 1000, {"start": "start", "end": "end"}, "seconds or milliseconds"),
        ("labels", 100, {"start": "start (ms)", "end": "end"}, "seconds or milliseconds"),
        ("shares", 1, {name: f"{name} (%)" for name in CLASSES}, "says percent"),
        ("scores", 0.1, {"safe": "safe"}, "no score above 1"),
        ("scores", 10, {"safe": "safe"}, "from 0 to 10"),
        ("catalogue", 0.01, {"greenery_points": "greenery"}, "fractions"),
        ("catalogue", 1, {"birdsong_share": "birdsong (%)"}, "fractions"),
        ("catalogue", 100, {"birdsong_share": "birdsong"}, "(?i)birdsong"),
        ("plan", 3.28, {"from_m": "from (ft)", "to_m": "to (ft)"}, "no column for from_m"),
    ],
)
def test_a_unit_in_doubt_is_refused_with_the_cause(read, kind, factor, headers, cause):
    with pytest.raises(InputError, match=cause):
        read(kind, scaled(kind, factor, headers))


@pytest.mark.parametrize("kind", ["walk", "sound log"])
@pytest.mark.parametrize("step_ms", [20, 1000])
def test_a_clock_in_unstated_milliseconds_is_refused(read, kind, step_ms):
    with pytest.raises(InputError, match="milliseconds"):
        read(kind, csv(TABLES[kind].assign(time=range(0, 12 * step_ms, step_ms))).encode())


def test_beats_show_that_their_clock_is_in_milliseconds(read):
    table = TABLES["timed RR"].assign(time=lambda table: table["RR"].cumsum().round(3))
    in_ms = read("timed RR", csv(table.assign(time=table["time"] * 1000)).encode())
    pd.testing.assert_frame_equal(in_ms, read("timed RR", csv(table).encode()))
