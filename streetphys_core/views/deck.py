"""A deck.gl map: its camera, its tooltip and its wire format."""

from collections.abc import Sequence

import numpy as np
import pydeck as pdk
from pydeck.bindings.json_tools import serialize

from streetphys_core.readers.osm import Bounds
from streetphys_core.views.palette import INK

ON_TOP = {"parameters": {"depthCompare": "always", "depthWriteEnabled": False}}
"""For layers that cover what was drawn before them, whatever its height."""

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


class CompactDeck(pdk.Deck):  # type: ignore[misc]
    """pydeck indents its JSON, which makes it several times larger and slower."""

    def to_json(self) -> str:
        return str(serialize(self, compact=True))


def literal(text: str) -> str:
    """Text that deck.gl shows as it is. It would run a string that starts with @@ as an expression."""
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("@@") else text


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


def make_deck(
    layers: Sequence[pdk.Layer], view: pdk.ViewState, *, online: bool, tip: str = "{tip}"
) -> pdk.Deck:
    """A map of these layers. Unless `online`, it has no basemap and makes no outside request."""
    basemap = {"map_provider": "carto", "map_style": "light"} if online else {"map_provider": None}
    drawn = [layer for layer in layers if layer.data]  # Even an empty layer has its shaders compiled.
    return CompactDeck(drawn, initial_view_state=view, tooltip=_TOOLTIP | {"text": tip}, **basemap)
