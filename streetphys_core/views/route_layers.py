"""The layers that draw a route: coloured ribbons, outlines, arrows and markers."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import pydeck as pdk

from streetphys_core.geo import Floats
from streetphys_core.views.deck import ON_TOP, literal
from streetphys_core.views.palette import INK, Scale, rgb
from streetphys_core.views.pieces import Path, Pieces

Stroke = tuple[list[Path], str, float]
"""Lines, their colour and their width in pixels."""

_WIDTH_PX = 9
_CASING = "#37454c"
_LINE = {"get_path": "path", "width_units": "'pixels'", "joint_rounded": True, **ON_TOP}
_ARROW_SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32">'
    f'<path d="M16 4 27 27 16 21 5 27Z" fill="{INK}" stroke="#fff" '
    'stroke-width="3" stroke-linejoin="round"/></svg>'
)
_ARROW_URL = "data:image/svg+xml;base64," + base64.b64encode(_ARROW_SVG.encode()).decode()


@dataclass(frozen=True, eq=False)
class Ribbon:
    """One value per piece of a route, and the scale that colours it."""

    values: Floats
    scale: Scale


def ribbon_layers(
    pieces: Pieces, outline: list[Path], ribbons: Sequence[Ribbon], tips: Sequence[str], *, click_id: str
) -> list[pdk.Layer]:
    """One ribbon, or two side by side with the first on the walker's left. A click gives a piece's index."""
    paired = len(ribbons) == 2
    layers = [line_layer("casing", [(outline, _CASING, _WIDTH_PX * (1.6 if paired else 1) + 3)])]
    for index, ribbon in enumerate(ribbons):
        colours = ribbon.scale.colours(ribbon.values).tolist()
        beside = {"extensions": [{"@@type": "PathStyleExtension", "offset": True}], "get_offset": index - 0.5}
        layers.append(
            pdk.Layer(
                "PathLayer",
                [
                    {"path": path, "colour": colour, "tip": literal(tip)}
                    for path, colour, tip in zip(pieces.paths, colours, tips, strict=True)
                ],
                id=f"{click_id}-{index}-of-{len(ribbons)}",
                get_color="colour",
                get_width=_WIDTH_PX * (0.8 if paired else 1),
                cap_rounded=not paired,
                pickable=True,
                **_LINE,
                **(beside if paired else {}),
            )
        )
    return layers


def line_layer(name: str, strokes: Sequence[Stroke], *, dashed: bool = False) -> pdk.Layer:
    """Plain lines, drawn in order. Under a ribbon and wider than it, they outline a stretch."""
    dashes = {"extensions": [{"@@type": "PathStyleExtension", "dash": True}], "get_dash_array": [2, 2]}
    return pdk.Layer(
        "PathLayer",
        [
            {"path": path, "colour": rgb(colour), "width": width}
            for paths, colour, width in strokes
            for path in paths
        ],
        id=name,
        get_color="colour",
        get_width="width",
        cap_rounded=not dashed,
        **_LINE,
        **(dashes if dashed else {}),
    )


def direction_layer(arrows: Sequence[tuple[list[float], float]]) -> pdk.Layer:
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


def badge_layer(badges: Sequence[tuple[str, list[float], str]]) -> pdk.Layer:
    """Small labels above the route, each a text, a [lon, lat] and a colour."""
    return pdk.Layer(
        "TextLayer",
        [
            {
                "text": literal(text),
                "at": at,
                "colour": rgb(colour),
                "shift": [22, 4] if text.isdigit() else [0, -22],
            }
            for text, at, colour in badges
        ],
        id="badges",
        get_text="text",
        get_position="at",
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


def dot_layer(name: str, places: Sequence[list[float]], *, width_px: float = 17) -> pdk.Layer:
    """Ringed dots. They are very short lines, which spares the browser another shader to compile."""
    stubs = [[at, [at[0] + 1e-6, at[1]]] for at in places]
    return line_layer(name, [(stubs, INK, width_px), (stubs, "#ffffff", width_px - 6)])
