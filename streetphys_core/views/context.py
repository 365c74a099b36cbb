"""The base map, drawn from the extract: water, parks, streets, buildings, trees and street names."""

import json
from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pydeck as pdk
import shapely

from streetphys_core.geo import LocalPlane
from streetphys_core.places.surroundings import in_metres
from streetphys_core.readers.osm import Bounds, Extract
from streetphys_core.views.palette import rgb

GROUND = "#f1f0eb"
FILLS = {"water": "#c6dde8", "green": "#d9e8cd", "buildings": "#dcd9d2"}

_SIMPLIFY_DEGREES = 6e-6
_MAX_FEATURES = 6000
_MAX_LABELS = 60
_LABEL_SPACING_M = 95
_MIN_LABELLED_M = 110
_WIDTHS_M = {
    **dict.fromkeys(("motorway", "trunk", "primary"), 13),
    **dict.fromkeys(("secondary", "tertiary"), 10),
    **dict.fromkeys(("residential", "unclassified", "living_street", "pedestrian"), 7),
}


def nearby(layer: gpd.GeoDataFrame, focus: shapely.Geometry, bounds: Bounds) -> gpd.GeoDataFrame:
    """The features inside `bounds`, simplified, and of very many only those nearest to `focus`."""
    inside = layer.iloc[np.sort(layer.sindex.query(shapely.box(*bounds)))]
    if len(inside) > _MAX_FEATURES:
        inside = inside.iloc[np.argsort(shapely.distance(inside.geometry.array, focus))[:_MAX_FEATURES]]
    return inside.set_geometry(shapely.simplify(inside.geometry.array, _SIMPLIFY_DEGREES))


def drawn_streets(extract: Extract) -> gpd.GeoDataFrame:
    """Streets that cars or crowds use, with `width_m`. Footpaths would bury them."""
    streets = extract.streets[~extract.streets["enclosed"]]
    return streets.assign(width_m=streets["highway"].map(_WIDTHS_M)).dropna(subset="width_m")


def context_files(extract: Extract, focus: shapely.Geometry, bounds: Bounds) -> dict[str, bytes]:
    """One JSON file per layer. The browser fetches each once, however often the route is redrawn."""
    buildings, trees = nearby(extract.buildings, focus, bounds), nearby(extract.trees, focus, bounds)
    streets = nearby(drawn_streets(extract), focus, bounds).explode()
    records = {
        "water": [
            {"rings": _rings(shape)} for shape in _polygons(nearby(extract.water, focus, bounds)).geometry
        ],
        "green": [
            {"rings": _rings(shape)} for shape in _polygons(nearby(extract.green, focus, bounds)).geometry
        ],
        "streets": [{"path": _points(row.geometry), "width": row.width_m} for row in streets.itertuples()],
        "buildings": [
            {"rings": _rings(row.geometry), "height": row.height_m}
            for row in _polygons(buildings).itertuples()
        ],
        "trees": [{"at": _points(row.geometry)[0], "radius": row.crown_m / 2} for row in trees.itertuples()],
        "names": street_labels(streets, focus),
    }
    return {name: json.dumps(rows, separators=(",", ":")).encode() for name, rows in records.items()}


def context_layers(urls: Mapping[str, str], *, three_d: bool, online: bool) -> list[pdk.Layer]:
    """The layers under a route. An online basemap replaces all but the 3D buildings."""
    if not urls:
        return []
    layers = {
        name: pdk.Layer(
            "SolidPolygonLayer", urls[name], id=name, get_polygon="rings", get_fill_color=rgb(fill)
        )
        for name, fill in FILLS.items()
    }
    solid = pdk.Layer(
        "SolidPolygonLayer",
        urls["buildings"],
        id="buildings-3d",
        get_polygon="rings",
        get_elevation="height",
        extruded=True,
        get_fill_color=rgb("#e9e6df"),
        material={"ambient": 0.62, "diffuse": 0.4, "shininess": 1, "specularColor": [0, 0, 0]},
    )
    if online:
        return [solid] if three_d else []
    streets = pdk.Layer(
        "PathLayer", urls["streets"], id="streets", get_path="path", get_width="width", get_color=[255] * 3
    )
    trees = pdk.Layer(
        "ScatterplotLayer",
        urls["trees"],
        id="trees",
        get_position="at",
        get_radius="radius",
        get_fill_color=rgb("#b3d0a2", 190),
    )
    names = pdk.Layer(
        "TextLayer",
        urls["names"],
        id="street-names",
        get_position="at",
        get_text="name",
        get_angle="angle",
        get_size=11,
        get_color=rgb("#6b757b"),
        character_set="'auto'",
        font_family="'sans-serif'",
        font_settings={"fontSize": 24},
        parameters={"depthCompare": "always"},
    )
    return [
        layers["water"],
        layers["green"],
        streets,
        trees,
        solid if three_d else layers["buildings"],
        names,
    ]


def street_labels(streets: gpd.GeoDataFrame, focus: shapely.Geometry) -> list[dict[str, object]]:
    """One label per street, along its longest run, leaving out those that would collide."""
    named = streets[streets["name"].notna()]
    if named.empty:
        return []
    plane = LocalPlane(focus.centroid.y, focus.centroid.x)
    lines, longest = in_metres(named, plane), {}
    for name, rows in named.groupby("name").indices.items():
        merged = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines[rows])))
        longest[name] = max(merged, key=shapely.length, default=shapely.LineString())
    labels: list[dict[str, object]] = []
    taken = np.empty((0, 2))
    for name, line in sorted(longest.items(), key=lambda item: -item[1].length):
        if line.length < _MIN_LABELLED_M or len(labels) == _MAX_LABELS:
            break
        for along in line.length * np.array([0.5, 0.3, 0.7]):
            behind, at, ahead = shapely.get_coordinates(line.interpolate(along + np.array([-25, 0, 25])))
            if np.hypot(*(taken - at).T).min(initial=np.inf) > _LABEL_SPACING_M:
                taken = np.vstack([taken, at])
                lat, lon = plane.to_degrees(at[None])
                angle = (np.degrees(np.arctan2(*(ahead - behind)[::-1])) + 90) % 180 - 90
                labels.append({"name": name, "at": [lon[0], lat[0]], "angle": round(angle)})
                break
    return labels


def _polygons(layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    parts = layer.explode()
    return parts[(parts.geom_type == "Polygon") & ~parts.is_empty]


def _rings(polygon: shapely.Polygon) -> list[list[list[float]]]:
    return [_points(ring) for ring in shapely.get_rings(polygon)]


def _points(shape: shapely.Geometry) -> list[list[float]]:
    return list(shapely.get_coordinates(shape).round(6).tolist())
