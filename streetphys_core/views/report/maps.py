"""A `RouteMap` as a picture, with its legend, a scale bar and a north arrow."""

from collections.abc import Sequence

import numpy as np

from streetphys_core.readers.osm import CREDIT
from streetphys_core.views.legend import Key
from streetphys_core.views.palette import INK, NO_DATA, Scale
from streetphys_core.views.pieces import Path
from streetphys_core.views.report.base_map import BaseMap, Frame
from streetphys_core.views.report.svg import (
    HALF_PX,
    MARGIN_PX,
    Picture,
    as_xml,
    key_rows,
    picture,
    round_number,
    tag,
    text,
    text_px,
)
from streetphys_core.views.route_map import CHANGED, ORIGIN, OUTSIDE, RISK_ZONE, RouteMap

_HALOS_PX = ((ORIGIN, 26), (CHANGED, 26), (RISK_ZONE, 18))
_RAMP_PX = HALF_PX - 2 * MARGIN_PX


def map_picture(
    title: str, route_map: RouteMap, base: BaseMap, frame: Frame, notes: Sequence[str]
) -> Picture:
    """The map's first ribbon over the base map."""
    window = tag(
        "svg",
        base.under(frame),
        _route(route_map, base, frame),
        _signs(route_map, base, frame),
        _scale_bar(frame),
        _north_arrow(frame),
        _credit("No map data" if base.extract is None else CREDIT, frame),
        width=frame.width,
        height=frame.height,
    )
    ribbon, top = route_map.ribbons[0], frame.height + 14
    keys = [*route_map.keys, *[Key("No data", NO_DATA)] * bool(np.isnan(ribbon.values).any())]
    x, y = (HALF_PX + 20, top + 14) if frame.width > HALF_PX else (MARGIN_PX, top + 41)
    listed, last = key_rows(keys, x, y, frame.width - MARGIN_PX, stroke_px=7)
    height = max(top + 26, last if keys else 0) + 5
    return picture(title, frame.width, window + _ramp(ribbon.scale, top) + listed, height, notes)


def _route(route_map: RouteMap, base: BaseMap, frame: Frame) -> str:
    size = 1.0 if frame == base.large else 0.8

    def stroke(paths: Sequence[Path], colour: str, width: float, **style: object) -> str:
        d = "".join(base.lines(paths, frame)) if paths else ""
        return tag("path", d=d, stroke=colour, stroke_width=width * size, **style) if d else ""

    pieces = base.lines(route_map.shape.pieces.paths, frame)
    ribbon, marks = route_map.ribbons[0], route_map.marks
    colours = (
        "#{:02x}{:02x}{:02x}".format(*colour) for colour in ribbon.scale.colours(ribbon.values).tolist()
    )
    return tag(
        "g",
        *(stroke(marks.get(key, []), key.colour, width) for key, width in _HALOS_PX),
        stroke(marks.get(RISK_ZONE, []), "#fff", 14),
        stroke(route_map.shape.outline, INK, 10),
        tag(
            "g",
            *(
                tag("path", tag("title", as_xml(tip)), d=d, stroke=colour)
                for d, colour, tip in zip(pieces, colours, route_map.tips, strict=True)
            ),
            stroke_width=8 * size,
        ),
        stroke(marks.get(OUTSIDE, []), OUTSIDE.colour, 2, stroke_dasharray="3 3", stroke_linecap="butt"),
        *(stroke(*drawn) for drawn in route_map.drawn),
        fill="none",
        stroke_linecap="round",
        stroke_linejoin="round",
    )


def _signs(route_map: RouteMap, base: BaseMap, frame: Frame) -> str:
    """Arrows, and badges that step aside for each other, as Start and End of a round trip must."""
    signs = []
    for at, bearing in route_map.shape.arrows:
        x, y = base.pixels(at, frame)[0]
        turned = f"translate({x:.1f} {y:.1f}) rotate({bearing:.0f})"
        signs.append(
            tag(
                "path",
                d="M0-4.5 3.5 3.5 0 1.5-3.5 3.5Z",
                fill=INK,
                stroke="#fff",
                stroke_width=0.7,
                transform=turned,
            )
        )
    taken = base.pixels([point for path in route_map.shape.pieces.paths for point in path], frame)
    for words, at, colour in route_map.labels:
        half = max(text_px(words, 10) / 2 + 5, 8.0)
        around = np.array(
            [[0, -1], [1, 0], [-1, 0], [0, 1], [0.8, -0.8], [-0.8, -0.8], [0.8, 0.8], [-0.8, 0.8]]
        )
        places = base.pixels(at, frame) + around * [half + 13, 21]
        places = places.clip([half + 2, 10], [frame.width - half - 2, frame.height - 32])
        clearance = (np.abs(places[:, None] - taken) - [half, 8]).max(axis=2).min(axis=1)
        x, y = places[clearance.clip(max=8).argmax()].tolist()
        taken = np.vstack([taken, [[x - half, y], [x + half, y], [x, y - 4], [x, y + 4]]])
        signs += [
            tag("rect", x=x - half, y=y - 8, width=2 * half, height=16, rx=8, fill=colour, stroke="#fff"),
            text(words, x, y + 3.5, fill="#fff", anchor="middle", font_weight=700),
        ]
    return "".join(signs)


def _scale_bar(frame: Frame) -> str:
    length_m = round_number(min(frame.width / 4, 130) * frame.pixel_m)
    bar_px, y = length_m / frame.pixel_m, frame.height - 14
    words = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:g} km"
    return tag(
        "g",
        tag(
            "rect",
            x=5,
            y=y - 7,
            width=bar_px + text_px(words, 9.5) + 18,
            height=17,
            rx=3,
            fill="#fff",
            opacity=0.85,
        ),
        tag("rect", x=10, y=y, width=bar_px, height=4, fill="#fff", stroke=INK, stroke_width=0.8),
        tag("rect", x=10, y=y, width=bar_px / 2, height=4, fill=INK),
        text(words, bar_px + 15, y + 5, size=9.5, fill=INK),
        aria_label="Scale bar",
    )


def _credit(words: str, frame: Frame) -> str:
    width = text_px(words, 8.5)
    plate = tag(
        "rect",
        x=frame.width - width - 4,
        y=frame.height - 14,
        width=width + 4,
        height=14,
        fill="#fff",
        opacity=0.85,
    )
    return plate + text(words, frame.width - 5, frame.height - 4, size=8.5, anchor="end")


def _north_arrow(frame: Frame) -> str:
    return tag(
        "g",
        tag("rect", x=-10, y=-12, width=20, height=34, rx=3, fill="#fff", opacity=0.85),
        text("N", 0, -1, fill=INK, anchor="middle", font_weight=700),
        tag("path", d="M0 2 5 18 0 14-5 18Z", fill=INK),
        transform=f"translate({frame.width - 15} 17)",
        aria_label="North arrow",
    )


def _ramp(scale: Scale, top: float) -> str:
    name = "ramp" + "".join(colour[1:] for colour in scale.ramp)
    stops = [
        tag("stop", offset=at / (len(scale.ramp) - 1), stop_color=colour)
        for at, colour in enumerate(scale.ramp)
    ]
    places = (MARGIN_PX, "start"), (MARGIN_PX + _RAMP_PX / 2, "middle"), (MARGIN_PX + _RAMP_PX, "end")
    rows = ((scale.ends[0], "", scale.ends[1]), top), (scale.ticks, top + 24)
    return "".join(
        [
            tag("linearGradient", *stops, id=name),
            tag("rect", x=MARGIN_PX, y=top + 5, width=_RAMP_PX, height=8, rx=4, fill=f"url(#{name})"),
            *(
                text(words, x, y, size=9.5, fill=INK, anchor=anchor)
                for row, y in rows
                for words, (x, anchor) in zip(row, places, strict=True)
                if words
            ),
        ]
    )
