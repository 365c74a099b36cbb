"""The layers of a route that is being picked on the street network."""

import json
from collections.abc import Sequence

import pandas as pd
import pydeck as pdk
import shapely

from streetphys_core.views.legend import Key, legend_html
from streetphys_core.views.palette import ACCENT, INK, rgb
from streetphys_core.views.route_layers import badge_layer, dot_layer, line_layer

DRAWING_LEGEND = legend_html([], [Key("Walkable", "#c0d3d2"), Key("Your route", ACCENT)])


def stops_file(places: pd.DataFrame) -> bytes:
    """The places where a route can stop, as JSON for `drawing_layers`."""
    points = places[["lon", "lat"]].round(6).to_numpy().tolist()
    return json.dumps([{"at": at, "tip": "Click to go by here"} for at in points]).encode()


def drawing_layers(
    stops_url: str, stops: Sequence[tuple[float, float]], line: shapely.LineString | None, *, click_id: str
) -> list[pdk.Layer]:
    """The clickable network, the (lat, lon) stops picked so far and the path through them."""
    network = pdk.Layer(
        "ScatterplotLayer",
        stops_url,
        id=click_id,
        get_position="at",
        get_radius=12,
        radius_min_pixels=3,
        get_fill_color=rgb(ACCENT, 28),
        pickable=True,
    )
    places = [[lon, lat] for lat, lon in stops]
    labels = ["Start", *["Via"] * (len(stops) - 2), "End"]
    return [
        network,
        line_layer("drawn", [] if line is None else [([shapely.get_coordinates(line).tolist()], ACCENT, 5)]),
        dot_layer("stops", places, width_px=13),
        badge_layer([(label, at, INK) for label, at in zip(labels, places, strict=False)]),
    ]
