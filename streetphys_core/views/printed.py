"""Maps and charts as SVG. Each carries its title and labels, so that it stands alone once downloaded.

matplotlib would make a report three times as slow and a third larger, and Plotly would add 5 MB of script.
"""

import os
import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape, unescape
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import shapely

from streetphys_core.atomic import saving
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers.osm import CREDIT, Extract
from streetphys_core.views.base_map import BEYOND, FILLS, STREET, BaseMap
from streetphys_core.views.figures import Figure
from streetphys_core.views.palette import ACCENT, INK, MUTED, NO_DATA, RISK, Key, Scale
from streetphys_core.views.route_map import Label, RouteMap, Stroke
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import runs

_PAGE_PX = 720
"""The width of the text on a page, which is 180 mm in print."""
_HALF_PX = 352
_MARGIN_PX = 10

_TITLE_PX = 26
_NOTE_SIZE = 9
_LETTER_WIDTH = 0.53
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LEFT, _RIGHT = 52, _PAGE_PX - 48
_ARROW = "M0-4.5 3.5 3.5 0 1.5-3.5 3.5Z"
_GRID = "#e3e6e4"
_DASHES = {"dash": "5 4", "dot": "1.5 2.5"}
_LINES = {"fill": "none", "stroke_linecap": "round", "stroke_linejoin": "round"}
_NAMES_PX, _ROW_PX = 190, 22
_PADDING_PX = 36
_CLOSEST_M_PER_PX = 0.25
_UNSEEN_PX = 0.4
_STEPS_PER_PX = 4
"""Coordinates are whole steps, which keeps the file small."""
_RAMP_PX = _HALF_PX - 2 * _MARGIN_PX

_ToPixels = Callable[[Floats], Floats]


@dataclass(frozen=True, repr=False)
class Picture:
    """A map or a chart. A notebook shows it."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if path.suffix.lower() != ".svg":
            raise InputError(f"A chart is saved as SVG, so it cannot be {path.name}. End the name in .svg.")
        with saving(path) as scratch:
            scratch.write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


def curves_picture(
    title: str, figure: Figure, notes: Sequence[str], *, shades: Sequence[Key] = (), plot_px: int = 200
) -> Picture:
    """A figure of `views.figures.stacked`. `shades` says what its shaded stretches mean."""
    layout, traces = figure["layout"], figure["data"]
    named = [trace for trace in traces if "line" in trace and trace.get("showlegend", True)]
    keys = [Key(unescape(trace["name"]), trace["line"]["color"]) for trace in named]
    legend, top = _key_rows(keys, _LEFT, 7, _RIGHT, stroke_px=2)
    top, bottom = top + 10, top + 10 + plot_px
    start, end = layout["xaxis"]["range"]
    across = _scale([start, end], [_LEFT, _RIGHT])
    drawn = [legend]
    for shape in layout["shapes"]:
        left, right = across(np.array([shape["x0"], shape["x1"]]))
        drawn.append(
            _tag("rect", x=left, y=top, width=right - left, height=plot_px, **_fill(shape["fillcolor"]))
        )
    for name in dict.fromkeys(trace["yaxis"] for trace in traces):
        axis = layout[f"yaxis{name[1:]}"]
        domain = layout[f"yaxis{axis.get('overlaying', name)[1:]}"]["domain"]
        own = [trace for trace in traces if trace["yaxis"] == name]
        drawn.append(_panel(own, axis, across, bottom - plot_px * np.array(domain)))
    ticks = _ticks(start, end, 5)
    for tick, x in zip(ticks, across(ticks), strict=True):
        drawn.append(
            _text(f"{tick:,g}{layout['xaxis']['ticksuffix']}", x, bottom + 14, size=9.5, anchor="middle")
        )
    explained, last = _key_rows(shades, _LEFT, bottom + 30, _RIGHT, stroke_px=8)
    return _picture(title, _PAGE_PX, "".join(drawn) + explained, (last if shades else bottom + 14) + 5, notes)


def bars_picture(
    title: str,
    names: Sequence[str],
    columns: Mapping[str, Sequence[tuple[float, str]]],
    notes: Sequence[str],
    *,
    below_zero: str = RISK,
) -> Picture:
    """A row for each name, and under each heading a bar for each value, with its words beside it."""
    column_px = (_PAGE_PX - _NAMES_PX - _MARGIN_PX) / len(columns)
    drawn = [
        _text(
            _fitted(name, _NAMES_PX - 2 * _MARGIN_PX, 10.5),
            _MARGIN_PX,
            29 + _ROW_PX * row,
            size=10.5,
            fill=INK,
        )
        for row, name in enumerate(names)
    ]
    for index, (heading, cells) in enumerate(columns.items()):
        left = _NAMES_PX + index * column_px
        values = np.nan_to_num([value for value, _ in cells])
        low, high = min(values.min(), 0), max(values.max(), 0)
        zero, *ends = left + (np.r_[0, values] - low) / (high - low or 1) * (column_px - 85)
        drawn.append(_text(_fitted(heading, column_px, 9.5), left, 9, size=9.5))
        drawn.append(_tag("path", d=f"M{zero:.1f} 15v{_ROW_PX * len(names)}", stroke=MUTED, stroke_width=0.6))
        for row, (end, (_, words)) in enumerate(zip(ends, cells, strict=True)):
            y, colour = 19 + _ROW_PX * row, below_zero if end < zero else ACCENT
            drawn.append(_tag("rect", x=min(zero, end), y=y, width=abs(end - zero), height=13, fill=colour))
            drawn.append(_text(words, max(zero, end) + 5, y + 10, fill=INK))
    return _picture(title, _PAGE_PX, "".join(drawn), 19 + _ROW_PX * len(names), notes)


@dataclass(frozen=True)
class Frame:
    """A map's window, centred on the route with north up."""

    width: int
    height: int
    pixel_m: float

    @classmethod
    def fitting(cls, size_m: Floats, width: int, most_height: int) -> Self:
        room = np.array([width, most_height]) - 2 * _PADDING_PX
        pixel_m = max(float((size_m / room).max()), _CLOSEST_M_PER_PX)
        height = np.clip(size_m[1] / pixel_m + 2 * _PADDING_PX, 0.7 * most_height, most_height)
        return cls(width, int(height), pixel_m)


@dataclass(frozen=True, eq=False)
class Atlas:
    """The maps of one route in one page. The page holds `ground` once, and every map refers to it."""

    shape: RouteShape
    extract: Extract | None
    large_px: int = 380
    """How high the largest map may be."""

    @cached_property
    def large(self) -> Frame:
        return Frame.fitting(np.ptp(self._view_m, axis=0), _PAGE_PX, self.large_px)

    @cached_property
    def paired(self) -> Frame:
        """Two maps stand side by side, or one above the other where that shows the route much larger."""
        size_m = np.ptp(self._view_m, axis=0)
        half, wide = Frame.fitting(size_m, _HALF_PX, 290), Frame.fitting(size_m, _PAGE_PX, 190)
        return wide if wide.pixel_m < half.pixel_m / 1.5 else half

    @cached_property
    def ground(self) -> str:
        """An SVG group, in steps from the middle of the maps."""
        if self._base is None:
            return ""
        steps, drawn = Frame(0, 0, self.large.pixel_m / _STEPS_PER_PX), []
        for fill, layer in (*self._base.ground.items(), (FILLS["buildings"], self._base.buildings)):
            parts = shapely.transform(layer.geometry.to_numpy(), lambda lonlat: self._pixels(lonlat, steps))
            # On a long route a street is thinner than a pixel, and shows by its edge.
            least, edge = (0, fill) if fill == STREET else (_STEPS_PER_PX**2 / 4, None)
            seen = shapely.simplify(parts[shapely.area(parts) > least], 1)
            drawn.append(_tag("path", d=_rings(seen), fill=fill, stroke=edge))
        return _tag("g", *drawn, id="ground", stroke_width=_STEPS_PER_PX / 2, stroke_linejoin="round")

    def map(self, title: str, route_map: RouteMap, frame: Frame, notes: Sequence[str]) -> Picture:
        """The map's first ribbon over the ground, with its legend, a scale bar and a north arrow."""
        ribbon, keys = route_map.ribbons[0], route_map.keys
        if np.isnan(ribbon.values).any():
            keys.append(Key("No data", NO_DATA))
        drawn = self._route(route_map, frame) + self._arrows(frame) + self._labels(route_map.labels, frame)
        return self._framed(title, drawn, frame, ribbon.scale, keys, notes)

    def lines_map(
        self,
        title: str,
        strokes: Sequence[Stroke],
        frame: Frame,
        notes: Sequence[str],
        *,
        scale: Scale | None = None,
        keys: Sequence[Key] = (),
        labels: Sequence[Label] = (),
    ) -> Picture:
        """Any lines over the ground, in order. The shape only says what the map is fitted to."""
        lines = _tag("g", *(self._stroke(one, frame) for one in strokes if one.paths), **_LINES)
        return self._framed(title, lines + self._labels(labels, frame), frame, scale, keys, notes)

    def _framed(
        self,
        title: str,
        drawn: str,
        frame: Frame,
        scale: Scale | None,
        keys: Sequence[Key],
        notes: Sequence[str],
    ) -> Picture:
        bearings = _bearings(frame, "No map data" if self.extract is None else CREDIT)
        window = _tag("svg", self._under(frame), drawn, bearings, width=frame.width, height=frame.height)
        top = frame.height + 14
        x, y = (_HALF_PX + 20, top + 14) if frame.width > _HALF_PX else (_MARGIN_PX, top + 41)
        x, y, ramp = (x, y, _ramp(scale, top)) if scale else (_MARGIN_PX, top, "")
        listed, last = _key_rows(keys, x, y, frame.width - _MARGIN_PX, stroke_px=7)
        height = max(top + 26 if scale else top, last if keys else 0) + 5
        return _picture(title, frame.width, window + ramp + listed, height, notes)

    def _under(self, frame: Frame) -> str:
        """The ground and the street names. What the extract does not cover stays pale."""
        blank = _tag("rect", width=frame.width, height=frame.height, fill=BEYOND)
        if self._base is None:
            return blank
        scale = self.large.pixel_m / _STEPS_PER_PX / frame.pixel_m
        placed = f"translate({frame.width / 2} {frame.height / 2}) scale({scale:.6f})"
        names, size = [], 9.5 if frame == self.large else 8
        for label in self._base.names:
            at, turn = self._pixels(label["at"], frame)[0], np.radians(label["angle"])
            reach = _text_px(label["name"], size) / 2 * np.abs([np.cos(turn), np.sin(turn)]) + 5
            if ((reach < at) & (at < [frame.width, frame.height - 16] - reach)).all():
                turned = f"translate({at[0]:.0f} {at[1]:.0f}) rotate({-label['angle']})"
                names.append(_text(label["name"], 0, 3, size=size, anchor="middle", transform=turned))
        return blank + _tag("use", href="#ground", transform=placed) + "".join(names)

    def _route(self, route_map: RouteMap, frame: Frame) -> str:
        scale = 0.9 if frame == self.large else 0.72

        def line(stroke: Stroke) -> str:
            return self._stroke(stroke._replace(width_px=stroke.width_px * scale), frame)

        lines, colours = self._lines(self.shape.pieces.paths, frame), route_map.ribbons[0].colours
        pieces = [
            _tag("path", _tag("title", _as_xml(tip)), d=d, stroke=colour)
            for d, colour, tip in zip(lines, colours, route_map.tips, strict=True)
        ]
        ribbon = _tag("g", *pieces, stroke_width=route_map.ribbon_px * scale)
        drawn = [*map(line, route_map.under(frame.pixel_m * scale)), ribbon, *map(line, route_map.over)]
        return _tag("g", *drawn, **_LINES)

    def _stroke(self, stroke: Stroke, frame: Frame) -> str:
        dashes = {"stroke_dasharray": "3 3", "stroke_linecap": "butt"} if stroke.dashed else {}
        d = "".join(self._lines(stroke.paths, frame))
        return _tag("path", d=d, stroke=stroke.colour, stroke_width=stroke.width_px, **dashes)

    def _arrows(self, frame: Frame) -> str:
        signs = []
        for at, bearing in self.shape.arrows:
            x, y = self._pixels(at, frame)[0]
            turned = f"translate({x:.1f} {y:.1f}) rotate({bearing:.0f})"
            signs.append(_tag("path", d=_ARROW, fill=INK, stroke="#fff", stroke_width=0.7, transform=turned))
        return "".join(signs)

    def _labels(self, labels: Sequence[Label], frame: Frame) -> str:
        signs = []
        for words, at, colour, shift_px in labels:
            half = max(_text_px(words, 10) / 2 + 5, 8.0)
            place = self._pixels(at, frame)[0] + shift_px
            x, y = place.clip([half + 2, 10], [frame.width - half - 2, frame.height - 32])
            signs += [
                _tag(
                    "rect", x=x - half, y=y - 8, width=2 * half, height=16, rx=8, fill=colour, stroke="#fff"
                ),
                _text(words, x, y + 3.5, fill="#fff", anchor="middle", font_weight=700),
            ]
        return "".join(signs)

    def _lines(self, paths: Sequence[list[list[float]]], frame: Frame) -> list[str]:
        """The SVG path data of each line, without the bends that are too small to see."""
        xy = self._pixels([point for path in paths for point in path], frame)
        lines = shapely.linestrings(xy, indices=np.repeat(np.arange(len(paths)), list(map(len, paths))))
        simple = shapely.simplify(lines, _UNSEEN_PX, preserve_topology=False)
        points = (f"{x:.1f} {y:.1f}" for x, y in shapely.get_coordinates(simple).tolist())
        return ["M" + " ".join(islice(points, size)) for size in shapely.get_num_points(simple).tolist()]

    def _pixels(self, lonlat: Any, frame: Frame) -> Floats:
        """(n, 2) pixels right and down, for (n, 2) longitudes and latitudes."""
        lon, lat = np.reshape(lonlat, (-1, 2)).T
        east_north = (self.shape.plane.to_metres(lat, lon) - self._view_m.mean(axis=0)) / frame.pixel_m
        return np.asarray(east_north * [1, -1] + [frame.width / 2, frame.height / 2])

    @cached_property
    def _view_m(self) -> Floats:
        west, south, east, north = self.shape.view()
        return self.shape.plane.to_metres([south, north], [west, east])

    @cached_property
    def _base(self) -> BaseMap | None:
        """The part of the extract that some frame shows."""
        if self.extract is None:
            return None
        sizes = [np.array([one.width, one.height]) * one.pixel_m for one in (self.large, self.paired)]
        reach = np.outer([-0.52, 0.52], np.max(sizes, axis=0))
        (south, north), (west, east) = self.shape.plane.to_degrees(self._view_m.mean(axis=0) + reach)
        return BaseMap(self.extract, self.shape.line, (west, south, east, north))


def _rings(polygons: Any) -> str:
    """Path data in whole steps, each from the last. Holes turn the other way, so that they stay empty."""
    xy, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.orient_polygons(polygons)), return_index=True
    )
    steps, first = xy.round().astype(int), np.diff(ring, prepend=-1) != 0
    moves = np.where(first[:, None], steps, np.diff(steps, axis=0, prepend=0)).tolist()
    return "".join(f"{'M' if new else 'l'}{x} {y}" for new, (x, y) in zip(first.tolist(), moves, strict=True))


def _bearings(frame: Frame, credit: str) -> str:
    """The scale bar, the north arrow and the credit, each on a pale plate."""

    def plate(x: float, y: float, width: float, height: float) -> str:
        return _tag("rect", x=x, y=y, width=width, height=height, rx=3, fill="#fff", opacity=0.85)

    length_m = _round_number(min(frame.width / 4, 130) * frame.pixel_m)
    bar_px, y = length_m / frame.pixel_m, frame.height - 14
    words = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:g} km"
    bar = [
        plate(5, y - 7, bar_px + _text_px(words, 9.5) + 18, 17),
        _tag("rect", x=10, y=y, width=bar_px, height=4, fill="#fff", stroke=INK, stroke_width=0.8),
        _tag("rect", x=10, y=y, width=bar_px / 2, height=4, fill=INK),
        _text(words, bar_px + 15, y + 5, size=9.5, fill=INK),
    ]
    north = [
        plate(-10, -12, 20, 34),
        _text("N", 0, -1, fill=INK, anchor="middle", font_weight=700),
        _tag("path", d="M0 2 5 18 0 14-5 18Z", fill=INK),
    ]
    credit_px = _text_px(credit, 8.5) + 4
    return (
        _tag("g", *bar, aria_label="Scale bar")
        + _tag("g", *north, transform=f"translate({frame.width - 15} 17)", aria_label="North arrow")
        + plate(frame.width - credit_px, y, credit_px, 14)
        + _text(credit, frame.width - 5, y + 10, size=8.5, anchor="end")
    )


def _ramp(scale: Scale, top: float) -> str:
    name = "ramp" + "".join(colour[1:] for colour in scale.ramp)
    stops = [
        _tag("stop", offset=at / (len(scale.ramp) - 1), stop_color=colour)
        for at, colour in enumerate(scale.ramp)
    ]
    places = (_MARGIN_PX, "start"), (_MARGIN_PX + _RAMP_PX / 2, "middle"), (_MARGIN_PX + _RAMP_PX, "end")
    rows = ((scale.ends[0], "", scale.ends[1]), top), (scale.ticks, top + 24)
    return "".join(
        [
            _tag("linearGradient", *stops, id=name),
            _tag("rect", x=_MARGIN_PX, y=top + 5, width=_RAMP_PX, height=8, rx=4, fill=f"url(#{name})"),
            *(
                _text(words, x, y, size=9.5, fill=INK, anchor=anchor)
                for row, y in rows
                for words, (x, anchor) in zip(row, places, strict=True)
                if words
            ),
        ]
    )


def _panel(traces: Sequence[Figure], axis: Figure, across: _ToPixels, span_px: Floats) -> str:
    values = np.array([value for trace in traces for value in trace["y"] if value is not None])
    if not len(values):
        return ""
    from_zero = axis.get("rangemode") == "tozero"
    # An axis spans a tenth of its level at least, so that a flat curve looks flat.
    spare = max(0.06 * np.ptp(values), (0.1 * np.abs(values).max() - np.ptp(values)) / 2) or 1
    low, high = 0 if from_zero else values.min() - spare, values.max() + spare
    down = _scale([low, high], span_px.tolist())
    drawn, ticks, right = [], _ticks(low, high, max(np.ptp(span_px) // 28, 2)), axis.get("side") == "right"
    x, anchor = (_RIGHT + 5, "start") if right else (_LEFT - 5, "end")
    for tick, y in zip(ticks, down(ticks), strict=True):
        words = f"{100 * tick:g}%" if "tickformat" in axis else f"{tick:g}{axis.get('ticksuffix', '')}"
        drawn.append(_text(words, x, y + 3, size=9.5, fill=axis.get("color", MUTED), anchor=anchor))
        if not right:
            drawn.append(_tag("path", d=f"M{_LEFT} {y:.1f}H{_RIGHT}", stroke=_GRID, stroke_width=0.7))
    if "title" in axis:
        upright = f"translate(17 {span_px.mean():.0f}) rotate(-90)"
        drawn.append(
            _text(unescape(axis["title"]["text"]), 0, 0, size=9.5, anchor="middle", transform=upright)
        )
    return "".join([*drawn, *(_trace(trace, across, down) for trace in traces)])


def _trace(trace: Figure, across: _ToPixels, down: _ToPixels) -> str:
    xy = np.column_stack([across(np.array(trace["x"], float)), down(np.array(trace["y"], float))])
    d = "".join(
        "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in xy[start:stop].tolist())
        for start, stop in runs(np.isfinite(xy).all(axis=1))
    )
    if "fill" in trace:
        return _tag("path", d=d, **_fill(trace["fillcolor"]))
    line = trace["line"]
    if not line["width"]:
        return ""
    dashes = _DASHES.get(line.get("dash"))
    return _tag(
        "path",
        d=d,
        fill="none",
        stroke=line["color"],
        stroke_width=line["width"],
        stroke_dasharray=dashes,
        stroke_linejoin="round",
    )


def _scale(ends: Sequence[float], ends_px: Sequence[float]) -> _ToPixels:
    return lambda values: np.asarray(np.interp(values, ends, ends_px))


def _ticks(low: float, high: float, at_least: float) -> Floats:
    step = _round_number((high - low) / at_least)
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0)


def _fill(colour: str) -> dict[str, str]:
    """Drawing programs do not all read `rgba`."""
    if not colour.startswith("rgba"):
        return {"fill": colour}
    channels, opacity = colour.removeprefix("rgba(").removesuffix(")").rsplit(",", 1)
    return {"fill": f"rgb({channels})", "fill_opacity": opacity}


def _picture(title: str, width: float, body: str, body_px: float, notes: Sequence[str]) -> Picture:
    """A title, a drawing that is `body_px` high, and under it the labels, which are never cut short."""
    room = width - 2 * _MARGIN_PX
    lines = textwrap.wrap(" · ".join(filter(None, notes)), int(room / (_NOTE_SIZE * 0.48)))
    top = _TITLE_PX + body_px + 11
    height = round(top + 12 * len(lines) - 4)
    svg = _tag(
        "svg",
        _tag("rect", width=width, height=height, fill="#fff"),
        _text(_fitted(title, room / 1.06, 12), _MARGIN_PX, 17, size=12, fill=INK, font_weight=700),
        _tag("g", body, transform=f"translate(0 {_TITLE_PX})"),
        *(_text(line, _MARGIN_PX, top + 12 * row, size=_NOTE_SIZE) for row, line in enumerate(lines)),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        role="img",
        aria_label=title,
        font_family="Helvetica, Arial, sans-serif",
    )
    return Picture(svg)


def _tag(name: str, /, *children: str, **attributes: object) -> str:
    """An element. Its children are markup; `font_size` is written `font-size`."""
    written = "".join(
        f' {key.replace("_", "-")}="{f"{round(value, 2):g}" if isinstance(value, float) else _as_xml(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{''.join(children)}</{name}>" if children else f"<{name}{written}/>"


def _as_xml(words: object) -> str:
    return escape(_NOT_IN_XML.sub("", str(words)))


def _text(
    words: str,
    x: float,
    y: float,
    *,
    size: float = 10,
    fill: str = MUTED,
    anchor: str | None = None,
    **more: object,
) -> str:
    return _tag("text", _as_xml(words), x=x, y=y, font_size=size, fill=fill, text_anchor=anchor, **more)


def _text_px(words: str, size: float) -> float:
    """About how wide words are set. Chinese and Japanese letters are square."""
    return size * sum(
        1 if unicodedata.east_asian_width(letter) in "WF" else _LETTER_WIDTH for letter in words
    )


def _fitted(words: str, room_px: float, size: float) -> str:
    """The words, shortened in the middle if they would not fit."""
    if _text_px(words, size) <= room_px:
        return words
    half = max(int(len(words) * room_px / _text_px(words, size)) // 2 - 1, 1)
    return f"{words[:half]}…{words[-half:]}"


def _key_rows(
    keys: Sequence[Key], x: float, y: float, right: float, *, stroke_px: float
) -> tuple[str, float]:
    """Keys from left to right, in as many rows as they need, and the baseline of the last row."""
    drawn, at = [], x
    for key in keys:
        label = _fitted(key.label, right - x - 20, 9.5)
        if at > x and at + 20 + _text_px(label, 9.5) > right:
            at, y = x, y + 14
        style = (
            {"stroke_width": 1.8, "stroke_dasharray": "3 2"} if key.dashed else {"stroke_width": stroke_px}
        )
        d = f"M{at:.0f} {y - 3:.0f}h15"
        if key.side:
            d, style = f"M{at:.0f} {y:.0f}v-5h15v5", {"stroke_width": 1.6, "fill": "none"}
        drawn += [
            _tag("path", d=d, stroke=key.colour, **style),
            _text(label, at + 20, y, size=9.5, fill=INK),
        ]
        at += 26 + _text_px(label, 9.5)
    return "".join(drawn), y


def _round_number(at_most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than this."""
    power = 10.0 ** np.floor(np.log10(at_most))
    return float(max(step * power for step in (1, 2, 5) if step == 1 or step * power <= at_most))
