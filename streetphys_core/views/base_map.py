"""The ground under a route, drawn from the extract: water, parks, streets, trees, buildings and names."""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.geo import LocalPlane, in_degrees
from streetphys_core.places.surroundings import in_metres
from streetphys_core.readers.osm import Bounds, Extract, widened
from streetphys_core.views.palette import rgb
from streetphys_core.views.shape import usual_pixel_m

GROUND = "#f1f0eb"
BEYOND = "#fbfbfa"
"""What the map does not cover. The style sheets of the pages and the web map repeat it."""
STREET = "#ffffff"
FILLS = {"water": "#c6dde8", "green": "#d9e8cd", "buildings": "#dcd9d2"}

_EDGE = "#aab1b0"
_SIMPLIFY_DEGREES = 1e-5
_MAX_FEATURES = 6000
_TREES_WITHIN_M = 120
_MAX_LABELS = 18
_LETTER_PX = 5.5
_LABEL_GAP_PX = 12
_WIDTHS_M = {
    **dict.fromkeys(("motorway", "trunk", "primary"), 13),
    **dict.fromkeys(("secondary", "tertiary"), 10),
    **dict.fromkeys(("residential", "unclassified", "living_street", "pedestrian"), 7),
}


@dataclass(frozen=True, eq=False)
class BaseMap:
    """What lies inside `bounds`, up to a drawn edge. Of very many features, those nearest `focus` stay.

    Streets and trees are polygons too: without a graphics card, thousands of lines and dots are drawn
    one by one, but polygons all at once.
    """

    extract: Extract
    focus: shapely.Geometry
    bounds: Bounds
    most: int = _MAX_FEATURES

    @cached_property
    def ground(self) -> dict[str, gpd.GeoDataFrame]:
        """The polygons of each colour, bottom first."""
        streets, trees, plane = self._streets, self._nearby(self.extract.trees), self._plane
        trees = trees[shapely.dwithin(in_metres(trees, plane), _on_plane(self.focus, plane), _TREES_WITHIN_M)]
        rails = self._nearby(self.extract.rails[self.extract.rails["kind"] == "train"])
        layers = {
            GROUND: gpd.GeoDataFrame(geometry=[self._covered]),
            FILLS["water"]: self._nearby(self.extract.water),
            FILLS["green"]: self._nearby(self.extract.green),
            "#e2e0d9": _widened(rails, 1.0, plane, quad_segs=1),
            STREET: _widened(streets, streets["width_m"] / 2, plane, quad_segs=1),
            "#bcd6ac": _widened(trees, trees["crown_m"] / 2, plane, quad_segs=2),
        }
        edge = gpd.GeoDataFrame(geometry=[self._covered.exterior])
        inside = {fill: self._cut(layer) for fill, layer in layers.items()}
        return inside | {_EDGE: _polygons(_widened(edge, 0.7 * self._pixel_m, plane, quad_segs=1))}

    @cached_property
    def buildings(self) -> gpd.GeoDataFrame:
        return self._cut(self._nearby(self.extract.buildings))

    @cached_property
    def names(self) -> list[dict[str, Any]]:
        """Each a `name`, the [lon, lat] that it stands `at`, and its `angle` in degrees anticlockwise."""
        return [*self.street_names(self._pixel_m), *self._edge_labels()]

    def street_names(self, pixel_m: float) -> list[dict[str, Any]]:
        """Those of long streets near `focus`, spaced for a map on which a pixel is so many metres."""
        streets = self._streets.set_geometry(self._streets.intersection(self._covered)).explode()
        streets = streets[(streets.geom_type == "LineString") & ~streets.is_empty]
        return _street_labels(streets, self.focus, self._plane, pixel_m)

    def _edge_labels(self) -> list[dict[str, Any]]:
        """Words just outside each side where the extract ends, level with `focus`."""
        if self._covered.is_empty:
            return []
        west, south, east, north = widened(self.extract.bounds, 10 * self._pixel_m)
        lon, lat = self.focus.centroid.coords[0]
        sides = [([west, lat], 90), ([east, lat], -90), ([lon, south], 0), ([lon, north], 0)]
        return [
            {"name": "Edge of the map", "at": at, "angle": angle}
            for at, angle in sides
            if shapely.contains_xy(shapely.box(*self.bounds), *at)
        ]

    @cached_property
    def _covered(self) -> shapely.Polygon:
        both = shapely.box(*self.bounds) & shapely.box(*self.extract.bounds)
        return shapely.box(*both.bounds) if both.area else shapely.Polygon()

    @cached_property
    def _pixel_m(self) -> float:
        return usual_pixel_m(shapely.get_coordinates(_on_plane(self.focus, self._plane)))

    def _cut(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        if not layer.empty and not self._covered.is_empty:
            layer = layer.set_geometry(layer.clip_by_rect(*self._covered.bounds))
        return _polygons(layer)

    @cached_property
    def _plane(self) -> LocalPlane:
        return LocalPlane(self.focus.centroid.y, self.focus.centroid.x)

    @cached_property
    def _streets(self) -> gpd.GeoDataFrame:
        """Streets that cars or crowds use, with `width_m`. Footpaths would bury them."""
        streets = self.extract.streets[~self.extract.streets["enclosed"]]
        widths = streets["highway"].map(_WIDTHS_M).astype(float)
        streets = streets.assign(width_m=widths).dropna(subset="width_m")
        return self._nearby(streets).explode()

    def _nearby(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        inside = layer.iloc[np.sort(layer.sindex.query(self._covered))]
        if len(inside) > self.most:
            nearest_first = np.argsort(shapely.distance(inside.geometry.array, self.focus))
            inside = inside.iloc[nearest_first[: self.most]]
        return inside.set_geometry(shapely.simplify(inside.geometry.array, _SIMPLIFY_DEGREES))


def context_files(
    extract: Extract, focus: shapely.Geometry, bounds: Bounds, *, most: int = _MAX_FEATURES
) -> dict[str, bytes]:
    """A `BaseMap` as JSON files. The browser fetches each once, however often the route is redrawn."""
    base = BaseMap(extract, focus, bounds, most)
    records = {
        "ground": [
            {"rings": rings, "colour": rgb(fill)}
            for fill, layer in base.ground.items()
            for rings in polygon_rings(layer)
        ],
        "buildings": [
            {"rings": rings, "height": height}
            for rings, height in zip(polygon_rings(base.buildings), base.buildings["height_m"], strict=True)
        ],
        "names": base.names,
    }
    return {name: json.dumps(rows, separators=(",", ":")).encode() for name, rows in records.items()}


def polygon_rings(polygons: gpd.GeoDataFrame) -> list[list[list[list[float]]]]:
    """Each polygon as a list of rings of [lon, lat]."""
    if polygons.empty:
        return []
    _, points, (ring_starts, polygon_starts) = shapely.to_ragged_array(
        polygons.geometry.array, include_z=False
    )
    listed = points.round(6).tolist()
    rings = [listed[start:stop] for start, stop in pairwise(ring_starts.tolist())]
    return [rings[start:stop] for start, stop in pairwise(polygon_starts.tolist())]


def _street_labels(
    streets: gpd.GeoDataFrame, focus: shapely.Geometry, plane: LocalPlane, pixel_m: float
) -> list[dict[str, Any]]:
    """A label along each street's longest run, where it is clear of the others and of `focus`."""
    named = streets[streets["name"].notna()]
    if named.empty:
        return []
    lines, longest = in_metres(named, plane), {}
    for name, rows in named.groupby("name").indices.items():
        merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines[rows])))
        longest[name] = max(merged, key=shapely.length, default=shapely.LineString())
    route = _on_plane(focus, plane)
    labels: list[dict[str, Any]] = []
    taken = [route]
    for name, line in sorted(longest.items(), key=lambda item: item[1].distance(route) - item[1].length / 4):
        if len(labels) == _MAX_LABELS:
            break
        half = len(name) * _LETTER_PX * pixel_m / 2
        for along in line.length * np.array([0.5, 0.3, 0.7, 0.15, 0.85]):
            if not 0.7 * half < along < line.length - 0.7 * half:
                continue
            behind, at, ahead = shapely.get_coordinates(
                line.interpolate(along + half * np.array([-0.7, 0, 0.7]))
            )
            angle = (np.arctan2(*(ahead - behind)[::-1]) + np.pi / 2) % np.pi - np.pi / 2
            text = shapely.LineString(at + np.outer([-half, half], [np.cos(angle), np.sin(angle)]))
            if shapely.distance(text, taken).min() > _LABEL_GAP_PX * pixel_m:
                taken.append(text)
                lat, lon = plane.to_degrees(at[None])
                labels.append({"name": name, "at": [lon[0], lat[0]], "angle": round(np.degrees(angle))})
                break
    return labels


def _on_plane(shape: shapely.Geometry, plane: LocalPlane) -> shapely.Geometry:
    return in_metres(gpd.GeoSeries([shape]), plane)[0]


def _polygons(layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    parts = layer.explode()
    return parts[(parts.geom_type == "Polygon") & ~parts.is_empty]


def _widened(
    layer: gpd.GeoDataFrame, by_m: pd.Series | float, plane: LocalPlane, *, quad_segs: int
) -> gpd.GeoDataFrame:
    wide = shapely.buffer(in_metres(layer, plane), np.asarray(by_m, float), quad_segs=quad_segs)
    return gpd.GeoDataFrame(geometry=in_degrees(wide, plane))
