"""A city from its files, and its whole analysis in one call."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from streetphys_core.city.data import JOIN_WITHIN_M, City, StreetScores
from streetphys_core.city.districts import district_scores
from streetphys_core.city.drivers import poi_drivers, visual_drivers
from streetphys_core.city.join import score_streets
from streetphys_core.city.places import street_table
from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.notebook import tables_html
from streetphys_core.perception.from_shares import FROM_MAP_LABEL, load_share_scorer
from streetphys_core.readers.cells import DecimalMark, listing
from streetphys_core.readers.city_layers import (
    read_districts,
    read_pois,
    read_prices,
    read_streets,
    with_category_names,
)
from streetphys_core.readers.scored_points import read_scored_points
from streetphys_core.readers.share_table import ShareUnit

_FILES = ("points", "streets", "pois", "districts", "prices")


@dataclass(frozen=True, eq=False)
class CityAnalysis:
    scored: StreetScores
    """Its streets also have each score's estimate and interval. They and every table have `model_label`."""
    tables: dict[str, pd.DataFrame]
    """Any of `visual_drivers`, `poi_drivers`, `districts`, `fusion_weights` and `price_correlations`."""
    notes: list[str]
    """Why an analysis is missing, and what went unused."""
    label: str = ""

    def _repr_html_(self) -> str:
        streets = self.scored.streets
        return tables_html({"streets": streets[streets["n"] > 0], **self.tables}, self.label, *self.notes)


def read_city(
    points: str | Path,
    streets: str | Path,
    *,
    pois: str | Path | None = None,
    districts: str | Path | None = None,
    prices: str | Path | None = None,
    scale: str | None = None,
    unit: ShareUnit | None = None,
    datums: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    categories: Mapping[str, str] | None = None,
) -> City:
    """A city from its scored points and its streets, with whatever else is known of it.

    `datums` names the files that are not in WGS 84, as in {"pois": "gcj02"}. `columns` maps our names to a
    file's, as in {"safe": "Q1"} for the points or {"pois.category": "KIND"}. `scale` and `unit` are those
    of `read_scored_points`. `categories` names coded points of interest, as in {"9": "Shops"}.
    """
    datums = datums or {}
    chosen: dict[str, dict[str, str]] = {}
    for name, theirs in (columns or {}).items():
        file, ours = name.split(".", 1) if "." in name else ("points", name)
        chosen.setdefault(file, {})[ours] = theirs
    for file in (*datums, *chosen):
        if file not in _FILES:
            raise InputError(f"'{file}' is none of the files. Choose among {', '.join(_FILES)}.")

    def read(file: str, reader: Callable[..., Any], path: str | Path | None, **more: object) -> Any:
        if path is None:
            return None
        datum, own = datums.get(file, "wgs84"), chosen.get(file, {})
        try:
            return reader(Path(path), datum=datum, columns=own, decimal=decimal, **more)
        except ColumnsNeeded as error:
            if file != "points":
                error.missing = tuple(f"{file}.{name}" for name in error.missing)
            raise

    scored = read("points", read_scored_points, points, scale=scale, unit=unit)
    places = read("pois", read_pois, pois)
    if categories:
        codes = [] if places is None else sorted(places["category"].unique())
        if unknown := [code for code in categories if code not in codes]:
            remedy = f"Choose among {listing(codes)}" if codes else "Add a file of them"
            raise InputError(f"No point of interest has the category '{unknown[0]}'. {remedy}.")
        places = with_category_names(places, categories)
    label = scored.attrs.get("label") or f"Scores from {Path(points).name}"
    from_map = label.startswith(load_share_scorer().card.label)
    return City(
        points=scored,
        streets=read("streets", read_streets, streets),
        pois=places,
        districts=read("districts", read_districts, districts),
        prices=read("prices", read_prices, prices),
        label=FROM_MAP_LABEL if from_map else label,
        from_map=from_map,
    )


def analyse_streets(city: City, *, within_m: float = JOIN_WITHIN_M) -> CityAnalysis:
    """The scored streets alone."""
    scored = score_streets(city.points, city.streets, within_m=within_m)
    streets = _labelled(street_table(city, scored), city)
    return CityAnalysis(replace(scored, streets=streets), {}, [], city.caption)


def analyse_city(city: City, *, within_m: float = JOIN_WITHIN_M) -> CityAnalysis:
    """Join the points to the streets, and run every analysis that the city has the data for."""
    scored = analyse_streets(city, within_m=within_m).scored
    tables, notes = {}, []
    for name, drivers in (("visual_drivers", visual_drivers), ("poi_drivers", poi_drivers)):
        try:
            tables[name] = drivers(city, scored)
        except InputError as error:
            notes.append(f"No {name} table. {error}")
    try:
        districts = district_scores(city, scored)
    except InputError as error:
        notes.append(f"No districts table. {error}")
    else:
        priced = {"price_column": city.price_column} if city.price_column else {}
        tables["districts"] = districts.table.assign(**priced)
        if len(districts.weights):
            tables["fusion_weights"] = districts.weights
        if city.prices is not None:
            tables["price_correlations"] = districts.price_correlations.assign(**priced)
            if districts.prices_left_over:
                notes.append(
                    f"Prices in no district: {districts.prices_left_over:,} of {len(city.prices):,}."
                )
    labelled = {name: _labelled(table, city) for name, table in tables.items()}
    return CityAnalysis(scored, labelled, notes, city.caption)


def _labelled(table: pd.DataFrame, city: City) -> pd.DataFrame:
    return table.assign(model_label=city.label) if city.label else table
