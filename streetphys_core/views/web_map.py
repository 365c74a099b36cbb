"""Maps that Leaflet draws, with no graphics card: the workshop's, and files that open with no network."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import geopandas as gpd
import jinja2
import numpy as np
import shapely

from streetphys_core.atomic import saving
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.quantities import score_quantity
from streetphys_core.readers.osm import CREDIT, Bounds, Extract
from streetphys_core.resources import ASSETS
from streetphys_core.scenarios.compare import Comparison, summarise
from streetphys_core.views.base_map import context_files
from streetphys_core.views.city_map import NO_SCORE, Classes, interval_texts
from streetphys_core.views.route_map import VIEWS, RouteMap, Stroke, scenario_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import change_words, prediction_notes

_MAX_STEPS = 2000
_MARGIN_M = 600


@dataclass(frozen=True, repr=False)
class Page:
    """A map as one HTML file that needs no other. A notebook shows it."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        with saving(Path(path)) as scratch:
            scratch.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width:100%;height:520px;border:0"></iframe>'


def route_web_map(
    views: Mapping[str, RouteMap], *, name: str, notes: Sequence[str], extract: Extract | None = None
) -> Page:
    """Maps of one route to switch between, over the extract. It opens on "After", or else on the first."""
    shape = next(iter(views.values())).shape
    files = {"route": route_geometry(shape)}
    if extract is not None:
        files |= context_files(extract, shape.line, bounds_around(shape.walk, _MARGIN_M))
    data = {name: json.loads(content) for name, content in files.items()}
    data["views"] = [route_paint(one) | {"name": view, "tips": one.tips} for view, one in views.items()]
    return _page(name, [*notes, "" if extract is None else CREDIT], shape.view(), data)


def scenario_web_map(
    comparison: Comparison, target: str, *, name: str, extract: Extract | None = None
) -> Page:
    """Before, after and their difference, with the mean change on each stretch."""
    shape = RouteShape(comparison.walk)
    stretches = [
        f"{part.name}: {part.description}. {change_words(part.changes[0])}"
        for part in summarise(comparison, [target])
        if part.kind != "carry-over"
    ]
    notes = [*stretches, "90% ranges in brackets", *prediction_notes(shape.walk, comparison.model, target)]
    views: dict[str, RouteMap] = {view: scenario_map(shape, comparison, target, view) for view in VIEWS}
    return route_web_map(views, name=name, notes=notes, extract=extract)


def city_web_map(
    table: gpd.GeoDataFrame, classes: Classes, scores: Sequence[str], *, name: str, notes: Sequence[str]
) -> Page:
    """Streets, hexagons or districts in the colours of `classes`, with every score in the tooltip."""
    table = table.sort_values("n", kind="stable")
    tips = table["name"].fillna("Unnamed").astype(str)
    for column in scores:
        tips += [f"\n{score_quantity(column).label}: {text}" for text in interval_texts(table, column)]
    colours = classes.colours_of(table)
    places = gpd.GeoDataFrame(
        {
            "tip": tips + "\nPoints: " + table["n"].astype(str),
            "color": colours,
            "weight": [1 if colour == NO_SCORE else 3 for colour in colours],
        },
        geometry=shapely.transform(table.geometry.array, lambda points: points.round(6)),
    )
    data = {"places": places.to_geo_dict(drop_id=True), "legend": classes.legend()}
    return _page(name, notes, tuple(table.total_bounds.tolist()), data)


def route_geometry(shape: RouteShape) -> bytes:
    """What travels once, as JSON. `steps` are the walker's, at even times: longitude, latitude and piece."""
    rows = np.flatnonzero(shape.pieces.of_row >= 0)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_STEPS)).round().astype(int)]
    places = shape.walk[["lon", "lat"]].to_numpy(float)[rows].round(7).tolist()
    geometry = {
        "bounds": shape.view(),
        "arrows": shape.arrows,
        "outline": shape.outline,
        "pieces": shape.pieces.paths,
        "metres": shape.pieces.distance_m.round().tolist(),
        "steps": [[*at, piece] for at, piece in zip(places, shape.pieces.of_row[rows].tolist(), strict=True)],
    }
    return json.dumps(geometry, separators=(",", ":")).encode()


def route_paint(route_map: RouteMap) -> dict[str, Any]:
    """What travels at each slider move. A stroke along the whole route goes without its paths."""

    def light(stroke: Stroke) -> dict[str, Any]:
        return stroke._asdict() | ({"paths": None} if stroke.paths is route_map.shape.outline else {})

    return {
        "under": [light(stroke) for stroke in route_map.under()],
        "colours": route_map.ribbons[0].colours,
        "ribbon_px": route_map.ribbon_px,
        "over": [light(stroke) for stroke in route_map.over],
        "labels": [label._asdict() for label in route_map.labels],
        "legend": route_map.legend,
    }


def _page(name: str, notes: Sequence[str], bounds: Bounds, data: Mapping[str, Any]) -> Page:
    def asset(path: str) -> str:
        return (ASSETS / path).read_text(encoding="utf-8")

    template = jinja2.Template(asset("ui/web_map.html"), autoescape=True)
    compact = json.dumps({"bounds": bounds, **data}, separators=(",", ":"))
    # No text of the user's can end the script that holds it.
    return Page(template.render(name=name, notes=notes, data=compact.replace("<", "\\u003c"), asset=asset))
