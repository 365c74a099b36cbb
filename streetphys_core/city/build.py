"""A city's whole analysis in one call."""

from dataclasses import dataclass

import pandas as pd

from streetphys_core.city.data import JOIN_WITHIN_M, City, StreetScores
from streetphys_core.city.districts import district_scores
from streetphys_core.city.drivers import poi_drivers, visual_drivers
from streetphys_core.city.join import score_streets
from streetphys_core.errors import InputError


@dataclass(frozen=True, eq=False)
class CityAnalysis:
    scored: StreetScores
    tables: dict[str, pd.DataFrame]
    """Any of `visual_drivers`, `poi_drivers`, `districts`, `fusion_weights` and `price_correlations`."""
    notes: list[str]
    """Why an analysis is missing, and what went unused."""


def analyse_city(city: City, *, within_m: float = JOIN_WITHIN_M) -> CityAnalysis:
    """Join the points to the streets, and run every analysis that the city has the data for."""
    scored = score_streets(city.points, city.streets, within_m=within_m)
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
        tables |= {"districts": districts.table, "fusion_weights": districts.weights}
        if city.prices is not None:
            tables["price_correlations"] = districts.price_correlations
            if districts.prices_left_over:
                notes.append(
                    f"Prices in no district: {districts.prices_left_over:,} of {len(city.prices):,}."
                )
    return CityAnalysis(scored, tables, notes)
