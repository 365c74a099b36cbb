"""What the workshop's map is sent. Its geometry travels once, and a slider move sends only colours."""

import json
from typing import Any

import numpy as np

from streetphys_core.views.route_map import CHANGED, OUTSIDE, RouteMap
from streetphys_core.views.shape import RouteShape

_MAX_STEPS = 2000


def route_geometry(shape: RouteShape) -> bytes:
    """The pieces of the route, and the walker's steps at even times: each a longitude, latitude and piece."""
    rows = np.flatnonzero(shape.pieces.of_row >= 0)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MAX_STEPS)).round().astype(int)]
    places = shape.walk[["lon", "lat"]].to_numpy(float)[rows].round(7).tolist()
    geometry = {
        "outline": shape.outline,
        "pieces": shape.pieces.paths,
        "metres": shape.pieces.distance_m.round().tolist(),
        "steps": [[*at, piece] for at, piece in zip(places, shape.pieces.of_row[rows].tolist(), strict=True)],
    }
    return json.dumps(geometry, separators=(",", ":")).encode()


def route_paint(route_map: RouteMap) -> dict[str, Any]:
    """A colour for each piece, the marked stretches and the legend."""
    ribbon = route_map.ribbons[0]
    return {
        "colours": ["#" + bytes(colour).hex() for colour in ribbon.scale.colours(ribbon.values).tolist()],
        "changed": route_map.marks[CHANGED],
        "outside": route_map.marks[OUTSIDE],
        "legend": route_map.legend,
    }
