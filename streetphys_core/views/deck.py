"""The maps on the pages, as deck.gl layers.

A browser compiles each kind of layer before it first draws one, and again for each mix of constant and
varying attributes. With no graphics card that takes up to a second each time. So layers of a kind vary in the
same attributes, and some give a constant as an expression.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pydeck as pdk
import shapely
from pydeck.bindings.json_tools import serialize

from streetphys_core.readers.osm import Bounds
from streetphys_core.views.base_map import FILLS
from streetphys_core.views.palette import ACCENT, INK, Key, legend_html, rgb
from streetphys_core.views.route_map import Label, RouteMap, Stroke

DRAWING_LEGEND = legend_html([], [Key("Walkable", "#c0d3d2"), Key("Your route", ACCENT)])
ON_TOP = {"parameters": {"depthCompare": "always", "depthWriteEnabled": False}}
"""For layers that cover what was drawn before them, whatever its height."""
BASEMAP_CREDIT = "OpenFreeMap © OpenMapTiles"
"""What the online basemap must show, beside the credit for OpenStreetMap."""

_BASEMAP = "https://tiles.openfreemap.org/styles/positron"
_TOOLTIP = {
    "style": {
        "background": "white",
        "color": INK,
        "fontSize": "13px",
        "lineHeight": "1.45",
        "whiteSpace": "pre",
        "borderRadius": "8px",
        "boxShadow": "0 2px 10px rgba(0,0,0,.25)",
        "zIndex": "20",
    },
}
_WORLD_PX = 512
_LINE = {"get_path": "path", "width_units": "'pixels'", "joint_rounded": True, **ON_TOP}
_ARROW_SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32">'
    f'<path d="M16 4 27 27 16 21 5 27Z" fill="{INK}" stroke="#fff" '
    'stroke-width="3" stroke-linejoin="round"/></svg>'
)
_ARROW_URL = "data:image/svg+xml;base64," + base64.b64encode(_ARROW_SVG.encode()).decode()


class _CompactDeck(pdk.Deck):  # type: ignore[misc]
    """pydeck indents its JSON, which makes it several times larger and slower."""

    def to_json(self) -> str:
        return str(serialize(self, compact=True))

    def _set_api_keys(self, api_keys: object = None) -> None:
        """Our maps need none. pydeck would look for Jupyter once for each provider, at every slider move."""


def make_deck(
    layers: Sequence[pdk.Layer], view: pdk.ViewState, *, online: bool, tip: str = "{tip}"
) -> pdk.Deck:
    """A map of these layers. Unless `online`, it has no basemap and makes no outside request."""
    basemap = {"map_provider": "maplibre", "map_style": _BASEMAP} if online else {"map_provider": None}
    drawn = [layer for layer in layers if layer.data]  # Even an empty layer has its shaders compiled.
    return _CompactDeck(drawn, initial_view_state=view, tooltip=_TOOLTIP | {"text": tip}, **basemap)


def blank_deck() -> pdk.Deck:
    """Each kind of layer of a route in 3D, out of sight. The browser compiles them while the server works."""
    at, corners = [1.0, 1.0], [[1.0, 1.0], [1.0, 1.001], [1.001, 1.0]]
    polygons = [{"rings": [corners], "colour": rgb(INK), "height": 1}]
    layers = [
        line_layer("under", [Stroke([corners], INK, 1)]),
        *context_layers({"ground": polygons, "buildings": polygons}, three_d=True, online=False),
        _arrow_layer([(at, 0)]),
        label_layer([Label("Start", at)]),
    ]
    for layer in layers:
        layer.id += "-blank"  # A layer that began with rows would go on drawing them when given a URL.
    return make_deck(layers, pdk.ViewState(longitude=0, latitude=0, zoom=15), online=False)


def fit_view(bounds: Bounds, *, width_px: int, height_px: int, three_d: bool = False) -> pdk.ViewState:
    """The camera that shows all of `bounds`."""
    west, south, east, north = bounds
    low, high = np.arcsinh(np.tan(np.radians([south, north])))
    share_of_world = np.array([(east - west) / 360, (high - low) / (2 * np.pi)]).clip(1e-9)
    zoom = np.log2(np.min([width_px, height_px] / (share_of_world * _WORLD_PX)))
    return pdk.ViewState(
        longitude=(west + east) / 2,
        latitude=float(np.degrees(np.arctan(np.sinh((low + high) / 2)))),
        zoom=round(float(min(zoom, 18)), 2),
        pitch=48 if three_d else 0,
        bearing=0,
    )


def route_layers(route_map: RouteMap, *, click_id: str) -> list[pdk.Layer]:
    """A route's layers, bottom first. A click on a ribbon gives the index of a piece."""
    return [
        line_layer("under", route_map.under()),
        *(_ribbon_layer(route_map, index, click_id) for index in range(len(route_map.ribbons))),
        line_layer("over", route_map.over),
        _arrow_layer(route_map.shape.arrows),
        label_layer(route_map.labels),
    ]


def context_layers(urls: Mapping[str, Any], *, three_d: bool, online: bool) -> list[pdk.Layer]:
    """The layers under a route, from URLs or rows. An online basemap replaces all but the 3D buildings."""
    if not urls:
        return []

    def flat(name: str, fill: str | list[int]) -> pdk.Layer:
        return pdk.Layer(
            "SolidPolygonLayer", urls[name], id=name, get_polygon="rings", get_fill_color=fill, **ON_TOP
        )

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
    buildings = solid if three_d else flat("buildings", rgb(FILLS["buildings"]))
    return [flat("ground", "colour"), buildings, *([names_layer(urls["names"])] if "names" in urls else [])]


def names_layer(url: str, *, backed: bool = False) -> pdk.Layer:
    """A `BaseMap`'s names. `backed` ones stand on white, beside a street, so that its colour shows."""
    return pdk.Layer(
        "TextLayer",
        url,
        id="street-names",
        get_position="at",
        get_text="name",
        get_angle="angle",
        get_pixel_offset="[0, 0]",
        get_size=10,
        get_color=rgb(INK if backed else "#6b757b"),
        get_alignment_baseline="'bottom'" if backed else "'center'",
        background=backed,
        get_background_color=[255, 255, 255, 200],
        background_padding=[2, 0],
        character_set="'auto'",
        font_family="'sans-serif'",
        font_settings={"fontSize": 24},
        **ON_TOP,
    )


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
    labels = [Label("Via" if index else "Start", at) for index, at in enumerate(places)]
    if len(labels) > 1:
        labels[-1] = Label("End", places[-1], shift_px=(0, 22))  # Below, since a loop ends at its start.
    return [
        network,
        line_layer(
            "drawn", [] if line is None else [Stroke([shapely.get_coordinates(line).tolist()], ACCENT, 5)]
        ),
        dot_layer("stops", places, width_px=13),
        label_layer(labels),
    ]


def line_layer(name: str, strokes: Sequence[Stroke]) -> pdk.Layer:
    """Plain lines, drawn in order."""
    lines = [
        {"path": path, "colour": rgb(colour), "width": width, "dash": [2, 3] if dashed else [0, 0]}
        for paths, colour, width, dashed in strokes
        for path in paths
    ]
    dashes = {"extensions": [{"@@type": "PathStyleExtension", "dash": True}], "get_dash_array": "dash"}
    if any(stroke.dashed for stroke in strokes):
        name += "-dashed"  # A layer's shader is compiled once for each id.
    else:
        dashes = {}
    return pdk.Layer(
        "PathLayer",
        lines,
        id=name,
        get_color="colour",
        get_width="width",
        cap_rounded=True,
        pickable=True,  # Only so as to have a ribbon's attributes. deck.js lets the pointer through.
        inert=True,
        **_LINE,
        **dashes,
    )


def dot_layer(name: str, places: Sequence[list[float]], *, width_px: float = 17) -> pdk.Layer:
    """Ringed dots. They are very short lines, which spares the browser another shader to compile."""
    stubs = [[at, [at[0] + 1e-6, at[1]]] for at in places]
    return line_layer(name, [Stroke(stubs, INK, width_px), Stroke(stubs, "#ffffff", width_px - 6)])


def _ribbon_layer(route_map: RouteMap, index: int, click_id: str) -> pdk.Layer:
    count = len(route_map.ribbons)
    pieces = zip(route_map.shape.pieces.paths, route_map.ribbons[index].colours, route_map.tips, strict=True)
    beside = {"extensions": [{"@@type": "PathStyleExtension", "offset": True}], "get_offset": index - 0.5}
    return pdk.Layer(
        "PathLayer",
        [{"path": path, "colour": rgb(colour)[:3], "tip": _literal(tip)} for path, colour, tip in pieces],
        id=f"{click_id}-{index}-of-{count}",
        get_color="colour",
        get_width=str(route_map.ribbon_px),
        cap_rounded=count == 1,
        pickable=True,
        **_LINE,
        **(beside if count > 1 else {}),
    )


def _arrow_layer(arrows: Sequence[tuple[list[float], float]]) -> pdk.Layer:
    """Arrows that point the way of travel, each a [lon, lat] and a compass bearing."""
    return pdk.Layer(
        "IconLayer",
        [{"at": at, "angle": round(-bearing), "icon": "arrow"} for at, bearing in arrows],
        id="direction",
        icon_atlas=f"'{_ARROW_URL}'",
        icon_mapping={"arrow": {"x": 0, "y": 0, "width": 32, "height": 32}},
        get_icon="icon",
        get_position="at",
        get_angle="angle",
        get_size=15,
        billboard=False,
        **ON_TOP,
    )


def label_layer(labels: Sequence[Label]) -> pdk.Layer:
    return pdk.Layer(
        "TextLayer",
        [
            {"text": _literal(text), "at": at, "colour": rgb(colour), "shift": shift}
            for text, at, colour, shift in labels
        ],
        id="badges",
        get_text="text",
        get_position="at",
        get_angle="0",
        get_size=12,
        get_color=[255, 255, 255],
        get_pixel_offset="shift",
        background=True,
        get_background_color="colour",
        background_padding=[6, 3],
        background_border_radius=8,
        font_family="'sans-serif'",
        font_weight=700,
        font_settings={"fontSize": 24},
        **ON_TOP,
    )


def _literal(text: str) -> str:
    """Text that deck.gl shows as it is. It would run a string that starts with @@ as an expression."""
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("@@") else text
