"""Counts of traffic and of walkers as cities publish them: by street name, along lines or at points."""

import re
from collections.abc import Mapping
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.geo import WGS84, Datum
from streetphys_core.readers.cells import (
    Column,
    DecimalMark,
    cell_error,
    columns_needed,
    filled,
    listing,
    match_columns,
    to_numbers,
)
from streetphys_core.readers.files import format_of
from streetphys_core.readers.layers import (
    FEATURE_SUFFIXES,
    LAYER_SUFFIXES,
    SHAPE_COLUMNS,
    read_features,
    with_shapes,
)
from streetphys_core.readers.table import table_cells, typed_table

DAYTIME_HOUR_SHARE = 0.06
"""The share of a day's traffic in a mean hour from 6:00 to 22:00 (Germany's RLS-90, table 3)."""
_MOST_VEHICLES_H = 30_000
_KM_PER_MILE = 1.609344

_LABELS = (
    Column(
        "street",
        (
            *("street name", "road name", "name", "road", "st name", "strasse", "strassenname", "rue"),
            *("voie", "nom", "calle", "straat", "straatnaam", "katu", "kadun nimi", "nimi", "gata"),
        ),
        "text",
    ),
    Column("direction", ("direction of travel", "travel direction", "dir", "richtung", "sens"), "text"),
    Column("year", ("count year", "aadt year", "aadf year", "jahr", "année", "vuosi")),
)

# Each pattern is for a whole header in lower case, with its unit but without punctuation or a year.
_FLOW = (
    "(?:all|total|avg|average|mean|annual|weekday|daytime|twoway|number|no|of|motor|vehicles?|vehs?|cars"
    "|traffic|flows?|volumes?|vol|counts?|kfz|fz|q)"
)
_A_DAY = (
    "(?:aa?w?d[tf]|aawt|dtvw?|dwv|t?mja|ka?vl|imd|ådt|vpd|daily|(?:per|an?)?(?:day|d|24h(?:ours?|rs?)?|tag))"
)
_AN_HOUR = "(?:vph|hourly|(?:per|an?)?(?:hour|hr|h))"
_HEAVY = "(?:heavy|goods|hgvs?|hdvs?|hv|trucks?|lorry|lorries|schwerverkehrs?|sv|lkw|pl|raskas)"
_SHARE = "(?:%|pct|perc|percent|percentage|share|ratio|fraction|proportion|anteil|osuus)"
_HEADERS = {
    "vehicles_per_hour": f"(?!(?:h|hr|hour)$|counthour){_FLOW}*(?:{_AN_HOUR}{_FLOW}*)+",
    "vehicles_per_day": f"(?!(?:d|day|tag|weekday)$|countday){_FLOW}*(?:{_A_DAY}{_FLOW}*)+",
    "heavy": f"(?=.*{_HEAVY})(?:{_HEAVY}|{_SHARE}|{_FLOW}|{_A_DAY}|{_AN_HOUR})+",
    "speed": "(?:avg|average|mean|posted|max)?(?:speed(?:limit)?|v50|tempo|vitesse)(?:kmh|kph|mph)?|kmh|mph",
}
_WALKERS = "(?:walkers?|pedestrians?|peds?|footfall|people|persons|fussgänger|piétons|jalankulkijat)"
_TALLY = f"(?:{_WALKERS}|all|total|avg|average|mean|annual|weekday|number|no|of|flows?|volumes?|counts?)"
_COUNTED = f"(?=.*(?:{_WALKERS}|count|flow|volume))"
_WALKER_HEADERS = {
    "walkers_per_day": f"{_COUNTED}(?!countday){_TALLY}*(?:{_A_DAY}{_TALLY}*)*",
    "walkers_per_hour": f"{_COUNTED}(?!counthour){_TALLY}*(?:{_AN_HOUR}{_TALLY}*)+",
}
_MOST_WALKERS = 1_000_000
_BOTH_WAYS = r"both.*|two.?way|2.?way|total|all|combined|c|beide.*|[nsew]b?\W+[nsew]b?"
_ONE_WAY = r"(?:[nsew]|[ns][ew]|north|south|east|west|in|out)\W?(?:b|bound)?"


def read_counts(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> gpd.GeoDataFrame:
    """A row for each street or place that was counted, with no geometry in a table of names.

    `vehicles_h` is for a mean daytime hour: in one direction where `one_way`, and otherwise in both.
    `street`, `heavy_share` and `speed_km_h` may be NaN. Of one place's counts, the last year's are averaged.
    """
    chosen = {ours: theirs for ours, theirs in (columns or {}).items() if ours in _HEADERS}
    labels = {ours: theirs for ours, theirs in (columns or {}).items() if ours not in _HEADERS}
    table, shapes = _rows(path, datum, labels, decimal)
    found = _count_columns(path, [str(name) for name in table], chosen)
    hourly = "vehicles_per_hour" in found
    header = found["vehicles_per_hour" if hourly else "vehicles_per_day"]
    to_hour = 1.0 if hourly else DAYTIME_HOUR_SHARE
    vehicles_h = _vehicles(path, table[header], decimal) * to_hour
    if (wrong := (vehicles_h < 0) | (vehicles_h > _MOST_VEHICLES_H)).any():
        period = "an hour" if hourly else "a day"
        raise cell_error(path, table[header], wrong, f"which no road carries in {period}")
    counts = _tallied(table, shapes, vehicles_h)
    if "heavy" in found:
        counts["heavy_share"] = _heavy_share(path, table[found["heavy"]], vehicles_h, to_hour, decimal)
    if "speed" in found:
        counts["speed_km_h"] = _speeds(path, table[found["speed"]], decimal)
    return _one_for_each_place(path, counts)


def read_walker_counts(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> gpd.GeoDataFrame:
    """`walkers` a day in both directions, for each `street` or place, as `read_counts` gives vehicles.

    A column that names no period is for a day.
    """
    chosen = {ours: theirs for ours, theirs in (columns or {}).items() if ours in _WALKER_HEADERS}
    labels = {ours: theirs for ours, theirs in (columns or {}).items() if ours not in _WALKER_HEADERS}
    table, shapes = _rows(path, datum, labels, decimal)
    headers = [str(name) for name in table]
    found = list(match_columns(path, headers, (), chosen).items()) or [
        (ours, header)
        for ours, pattern in _WALKER_HEADERS.items()
        for header in headers
        if re.fullmatch(pattern, _key(header))
    ]
    if len(found) != 1:
        raise ColumnsNeeded(
            f"{path.name} has {'several columns that could be' if found else 'no column for'} the number of "
            f"walkers, among {listing(headers)}. Keep one, and call it walkers_per_day or walkers_per_hour.",
            list(_WALKER_HEADERS),
            headers,
        )
    period, header = found[0]
    a_day = _vehicles(path, table[header], decimal) / (DAYTIME_HOUR_SHARE if period.endswith("hour") else 1)
    if (wrong := (a_day < 0) | (a_day > _MOST_WALKERS)).any():
        raise cell_error(path, table[header], wrong, "which is not a street's number of walkers")
    places = _one_for_each_place(path, _tallied(table, shapes, a_day))
    walkers = places["vehicles_h"] * np.where(places["one_way"], 2, 1)
    return places.assign(walkers=walkers)[["street", "walkers", "geometry"]]


def _tallied(table: pd.DataFrame, shapes: gpd.GeoSeries, flow: pd.Series) -> pd.DataFrame:
    counts = table.reindex(columns=["street", "direction", "year"])
    return counts.assign(
        street=filled(counts["street"]),
        vehicles_h=flow,
        heavy_share=np.nan,
        speed_km_h=np.nan,
        shape=shapes.to_wkb(),
    )


def _rows(
    path: Path, datum: Datum, columns: Mapping[str, str], decimal: DecimalMark | None
) -> tuple[pd.DataFrame, gpd.GeoSeries]:
    """The file's fields under its own row numbers, and each row's shape if it has one."""
    if format_of(path, LAYER_SUFFIXES) in FEATURE_SUFFIXES:
        features = read_features(path, datum)
        fields = features.drop(columns="geometry")
        table = typed_table(path, fields, wanted=_LABELS, columns=columns, decimal=decimal, strict=False)
        shapes = gpd.GeoSeries(features["geometry"], crs=WGS84)
    else:
        wanted = (*SHAPE_COLUMNS, *_LABELS)
        cells, usual = table_cells(path, wanted=wanted, columns=columns)
        table = typed_table(
            path, cells, wanted=wanted, columns=columns, decimal=decimal or usual, strict=False
        )
        shapes = gpd.GeoSeries([None] * len(table), table.index, crs=WGS84)
        if {"lat", "lon"} <= set(table) or "geometry" in table:
            shapes = with_shapes(path, table, datum)[1].reindex(table.index)
        elif "street" not in table:
            raise columns_needed(path, "has no column for the street's name", ["street"], list(cells))
    if shapes.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"]).any():
        raise InputError(f"{path.name} has areas, but counts belong on lines or points. Export those alone.")
    return table, shapes.mask(shapes.is_empty, None)


def _key(header: str) -> str:
    return re.sub(r"(?:19|20)\d\d|[^\w%]|_", "", header.casefold())


def _count_columns(path: Path, headers: list[str], chosen: Mapping[str, str]) -> dict[str, str]:
    found = match_columns(path, headers, (), chosen)
    periods = ["vehicles_per_hour", "vehicles_per_day"]
    for ours, pattern in _HEADERS.items():
        if ours in found or (ours in periods and found.keys() & periods):
            continue
        matches = [header for header in headers if re.fullmatch(pattern, _key(header))]
        shares = [header for header in matches if re.search(_SHARE, _key(header))]
        if len(matches := shares or matches) > 1:
            cause = f"has several columns that could be {ours} ({listing(matches)})"
            raise columns_needed(path, cause, [ours], headers)
        if matches:
            found[ours] = matches[0]
    if not found.keys() & periods:
        vague = [header for header in headers if re.fullmatch(f"{_FLOW}+", _key(header))]
        cause = (
            f"does not say whether '{vague[0]}' is for an hour or a day"
            if vague
            else f"has no column for the vehicles in a mean hour or a day, among {listing(headers)}"
        )
        raise ColumnsNeeded(
            f"{path.name} {cause}. Call that column vehicles_per_hour or vehicles_per_day.", periods, headers
        )
    return found


def _numbers(path: Path, cells: pd.Series, decimal: DecimalMark | None) -> pd.Series:
    return cells.astype(float) if cells.dtype.kind in "iuf" else to_numbers(path, filled(cells), decimal)


def _vehicles(path: Path, cells: pd.Series, decimal: DecimalMark | None) -> pd.Series:
    """Nobody counts thousandths of a vehicle, so 12,500 and 12.500 are the same where nothing else tells."""
    if cells.dtype.kind not in "iuf" and decimal is None:
        text = filled(cells)
        grouped = text.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}")
        cells = text.mask(grouped, text.str.replace(r"[.,]", "", regex=True))
    return _numbers(path, cells, decimal)


def _heavy_share(
    path: Path, cells: pd.Series, vehicles_h: pd.Series, to_hour: float, decimal: DecimalMark | None
) -> pd.Series:
    """From a share, a percentage, or a number of vehicles, whose period is the total's unless it says."""
    key = _key(str(cells.name))
    if re.search(_SHARE, key):
        if cells.dtype.kind not in "iuf":
            cells = cells.str.removesuffix("%")
        share = _numbers(path, cells, decimal)
        share = share / 100 if re.search("%|pct|perc", key) or share.max() > 1 else share
    elif (heavy := _vehicles(path, cells, decimal)).max() < 1:
        share = heavy
    else:
        if re.fullmatch(f"(?:{_HEAVY}|{_FLOW})+{_AN_HOUR}", key):
            to_hour = 1.0
        elif re.fullmatch(f"(?:{_HEAVY}|{_FLOW})*{_A_DAY}(?:{_HEAVY}|{_FLOW})*", key):
            to_hour = DAYTIME_HOUR_SHARE
        share = heavy * to_hour / vehicles_h.where(vehicles_h > 0)
    if (wrong := (share < 0) | (share > 1)).any():
        raise cell_error(path, cells, wrong, "but heavy vehicles are between none and all of the traffic")
    return share


def _speeds(path: Path, cells: pd.Series, decimal: DecimalMark | None) -> pd.Series:
    """In km/h. Counters write 0 where they measured none."""
    in_miles = pd.Series("mph" in _key(str(cells.name)), cells.index)
    if cells.dtype.kind not in "iuf":
        in_miles |= cells.str.contains("mph", case=False)
        cells = cells.str.replace(r"(?i)\s*(mph|km/?h|kph)$", "", regex=True)
    speed = _numbers(path, cells, decimal) * np.where(in_miles, _KM_PER_MILE, 1)
    if (wrong := (speed < 0) | (speed > 150)).any():
        raise cell_error(path, cells, wrong, "where a speed of up to 150 km/h belongs")
    return speed.where(speed > 0)


def _one_for_each_place(path: Path, counts: pd.DataFrame) -> gpd.GeoDataFrame:
    counts = counts[counts["vehicles_h"].notna() & (counts["shape"].notna() | counts["street"].notna())]
    if counts.empty:
        raise InputError(f"{path.name} has no row with both a count and a street's name or position.")
    place = counts["shape"].fillna(counts["street"].str.casefold().str.replace(r"\W", "", regex=True))
    year = pd.to_numeric(counts["year"], errors="coerce").fillna(0)
    direction = filled(counts["direction"]).str.casefold()
    direction = direction.mask(direction.str.fullmatch(_BOTH_WAYS))
    several = direction.groupby(place, sort=False).transform("nunique") > 1
    counts = counts.assign(
        place=place,
        one_way=direction.notna() & (several | direction.str.fullmatch(_ONE_WAY)),
        heavy_h=counts["heavy_share"] * counts["vehicles_h"],
        sorted_h=counts["vehicles_h"].where(counts["heavy_share"].notna()),
    )[year == year.groupby(place, sort=False).transform("max")]
    # A total for both directions says all that the rows for each of them do.
    counts = counts[counts["one_way"] == counts.groupby("place", sort=False)["one_way"].transform("min")]
    places = counts.groupby("place", sort=False)
    means = places[["vehicles_h", "speed_km_h", "heavy_h", "sorted_h"]].mean()
    found = places[["street", "one_way"]].first().join(means[["vehicles_h", "speed_km_h"]])
    found["heavy_share"] = means["heavy_h"] / means["sorted_h"]
    shapes = gpd.GeoSeries.from_wkb(places["shape"].first().to_numpy(), crs=WGS84)
    return gpd.GeoDataFrame(found.reset_index(drop=True), geometry=shapes)
