"""A city's scores as a folium map."""

from collections.abc import Sequence

import folium
import geopandas as gpd
import shapely

from streetphys_core.views.city_map import NO_SCORE, Classes, score_columns
from streetphys_core.views.leaflet import inert, offline_map
from streetphys_core.walk import quantity


def city_web_map(table: gpd.GeoDataFrame, classes: Classes, *, name: str, notes: Sequence[str]) -> folium.Map:
    """Streets, hexagons or districts in the colours of `classes`, with every score in the tooltip."""
    web_map = offline_map(name, tuple(table.total_bounds), notes, classes.legend())
    scores = table[score_columns(table)].round(2).rename(columns=lambda column: quantity(column).label)
    shown = gpd.GeoDataFrame(
        scores.assign(
            Points=table["n"],
            Name=table["name"].fillna("Unnamed").map(inert),
            colour=classes.colours_of(table),
        ),
        geometry=shapely.transform(table.geometry.array, lambda points: points.round(6)),
        crs=table.crs,
    ).sort_values("Points", kind="stable")

    def style(feature: dict[str, dict[str, str]]) -> dict[str, object]:
        colour = feature["properties"]["colour"]
        return {"color": colour, "weight": 1 if colour == NO_SCORE else 3, "fillOpacity": 0.7}

    tooltip = folium.GeoJsonTooltip(["Name", *scores, "Points"])
    folium.GeoJson(shown, style_function=style, tooltip=tooltip).add_to(web_map)
    return web_map
