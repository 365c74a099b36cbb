"""Maps and charts as SVG. Each carries its title and labels, so that it stands alone once downloaded.

matplotlib would make a report three times as slow and a third larger, and Plotly would add 5 MB of script.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import unescape
from itertools import islice
from typing import Any, Self

import numpy as np
import shapely

from streetphys_core.geo import Floats
from streetphys_core.readers.osm import CREDIT, Extract
from streetphys_core.views import svg
from streetphys_core.views.base_map import BEYOND, FILLS, STREET, BaseMap
from streetphys_core.views.figures import Figure
from streetphys_core.views.palette import ACCENT, INK, MUTED, NO_DATA, RISK, Key, Scale
from streetphys_core.views.route_map import Label, RouteMap, Stroke
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.svg import GRID, MARGIN_PX, PAGE_PX, Picture, ToPixels
from streetphys_core.walk import runs

_HALF_PX = 352

_LEFT, _RIGHT = 52, PAGE_PX - 48
_ARROW = "M0-4.5 3.5 3.5 0 1.5-3.5 3.5Z"
_DASHES = {"dash": "5 4", "dot": "1.5 2.5"}
_LINES = {"fill": "none", "stroke_linecap": "round", "stroke_linejoin": "round"}
_NAMES_PX, _ROW_PX = 190, 22
_PADDING_PX = 36
_CLOSEST_M_PER_PX = 0.25
_UNSEEN_PX = 0.4
_STEPS_PER_PX = 4
"""Coordinates are whole steps, which keeps the file small."""
_RAMP_PX = _HALF_PX - 2 * MARGIN_PX


def curves_picture(
    title: str, figure: Figure, notes: Sequence[str], *, shades: Sequence[Key] = (), plot_px: int = 200
) -> Picture:
    """A figure of `views.figures.stacked`. `shades` says what its shaded stretches mean."""
    layout, traces = figure["layout"], figure["data"]
    named = [trace for trace in traces if "line" in trace and trace.get("showlegend", True)]
    keys = [Key(unescape(trace["name"]), trace["line"]["color"]) for trace in named]
    legend, top = svg.key_rows(keys, _LEFT, 7, _RIGHT, stroke_px=2)
    top, bottom = top + 10, top + 10 + plot_px
    start, end = layout["xaxis"]["range"]
    across = svg.scale([start, end], [_LEFT, _RIGHT])
    drawn = [legend]
    for shape in layout["shapes"]:
        left, right = across(np.array([shape["x0"], shape["x1"]]))
        drawn.append(
            svg.tag("rect", x=left, y=top, width=right - left, height=plot_px, **svg.fill(shape["fillcolor"]))
        )
    for name in dict.fromkeys(trace["yaxis"] for trace in traces):
        axis = layout[f"yaxis{name[1:]}"]
        domain = layout[f"yaxis{axis.get('overlaying', name)[1:]}"]["domain"]
        own = [trace for trace in traces if trace["yaxis"] == name]
        drawn.append(_panel(own, axis, across, bottom - plot_px * np.array(domain)))
    ticks = svg.ticks(start, end, 5)
    for tick, x in zip(ticks, across(ticks), strict=True):
        drawn.append(
            svg.text(f"{tick:,g}{layout['xaxis']['ticksuffix']}", x, bottom + 14, size=9.5, anchor="middle")
        )
    explained, last = svg.key_rows(shades, _LEFT, bottom + 30, _RIGHT, stroke_px=8)
    return svg.picture(
        title, PAGE_PX, "".join(drawn) + explained, (last if shades else bottom + 14) + 5, notes
    )


def bars_picture(
    title: str,
    names: Sequence[str],
    columns: Mapping[str, Sequence[tuple[float, str]]],
    notes: Sequence[str],
    *,
    below_zero: str = RISK,
) -> Picture:
    """A row for each name, and under each heading a bar for each value, with its words beside it."""
    column_px = (PAGE_PX - _NAMES_PX - MARGIN_PX) / len(columns)
    drawn = [
        svg.text(
            svg.fitted(name, _NAMES_PX - 2 * MARGIN_PX, 10.5),
            MARGIN_PX,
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
        drawn.append(svg.text(svg.fitted(heading, column_px, 9.5), left, 9, size=9.5))
        drawn.append(
            svg.tag("path", d=f"M{zero:.1f} 15v{_ROW_PX * len(names)}", stroke=MUTED, stroke_width=0.6)
        )
        for row, (end, (_, words)) in enumerate(zip(ends, cells, strict=True)):
            y, colour = 19 + _ROW_PX * row, below_zero if end < zero else ACCENT
            drawn.append(
                svg.tag("rect", x=min(zero, end), y=y, width=abs(end - zero), height=13, fill=colour)
            )
            drawn.append(svg.text(words, max(zero, end) + 5, y + 10, fill=INK))
    return svg.picture(title, PAGE_PX, "".join(drawn), 19 + _ROW_PX * len(names), notes)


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
        return Frame.fitting(np.ptp(self._view_m, axis=0), PAGE_PX, self.large_px)

    @cached_property
    def paired(self) -> Frame:
        """Two maps stand side by side, or one above the other where that shows the route much larger."""
        size_m = np.ptp(self._view_m, axis=0)
        half, wide = Frame.fitting(size_m, _HALF_PX, 290), Frame.fitting(size_m, PAGE_PX, 190)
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
            drawn.append(svg.tag("path", d=_rings(seen), fill=fill, stroke=edge))
        return svg.tag("g", *drawn, id="ground", stroke_width=_STEPS_PER_PX / 2, stroke_linejoin="round")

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
        lines = svg.tag("g", *(self._stroke(one, frame) for one in strokes if one.paths), **_LINES)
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
        window = svg.tag("svg", self._under(frame), drawn, bearings, width=frame.width, height=frame.height)
        top = frame.height + 14
        x, y = (_HALF_PX + 20, top + 14) if frame.width > _HALF_PX else (MARGIN_PX, top + 41)
        x, y, ramp = (x, y, _ramp(scale, top)) if scale else (MARGIN_PX, top, "")
        listed, last = svg.key_rows(keys, x, y, frame.width - MARGIN_PX, stroke_px=7)
        height = max(top + 26 if scale else top, last if keys else 0) + 5
        return svg.picture(title, frame.width, window + ramp + listed, height, notes)

    def _under(self, frame: Frame) -> str:
        """The ground and the street names. What the extract does not cover stays pale."""
        blank = svg.tag("rect", width=frame.width, height=frame.height, fill=BEYOND)
        if self._base is None:
            return blank
        scale = self.large.pixel_m / _STEPS_PER_PX / frame.pixel_m
        placed = f"translate({frame.width / 2} {frame.height / 2}) scale({scale:.6f})"
        names, size = [], 9.5 if frame == self.large else 8
        for label in self._base.names:
            at, turn = self._pixels(label["at"], frame)[0], np.radians(label["angle"])
            reach = svg.text_px(label["name"], size) / 2 * np.abs([np.cos(turn), np.sin(turn)]) + 5
            if ((reach < at) & (at < [frame.width, frame.height - 16] - reach)).all():
                turned = f"translate({at[0]:.0f} {at[1]:.0f}) rotate({-label['angle']})"
                names.append(svg.text(label["name"], 0, 3, size=size, anchor="middle", transform=turned))
        return blank + svg.tag("use", href="#ground", transform=placed) + "".join(names)

    def _route(self, route_map: RouteMap, frame: Frame) -> str:
        scale = 0.9 if frame == self.large else 0.72

        def line(stroke: Stroke) -> str:
            return self._stroke(stroke._replace(width_px=stroke.width_px * scale), frame)

        lines, colours = self._lines(self.shape.pieces.paths, frame), route_map.ribbons[0].colours
        pieces = [
            svg.tag("path", svg.tag("title", svg.as_xml(tip)), d=d, stroke=colour)
            for d, colour, tip in zip(lines, colours, route_map.tips, strict=True)
        ]
        ribbon = svg.tag("g", *pieces, stroke_width=route_map.ribbon_px * scale)
        drawn = [*map(line, route_map.under(frame.pixel_m * scale)), ribbon, *map(line, route_map.over)]
        return svg.tag("g", *drawn, **_LINES)

    def _stroke(self, stroke: Stroke, frame: Frame) -> str:
        dashes = {"stroke_dasharray": "3 3", "stroke_linecap": "butt"} if stroke.dashed else {}
        d = "".join(self._lines(stroke.paths, frame))
        return svg.tag("path", d=d, stroke=stroke.colour, stroke_width=stroke.width_px, **dashes)

    def _arrows(self, frame: Frame) -> str:
        signs = []
        for at, bearing in self.shape.arrows:
            x, y = self._pixels(at, frame)[0]
            turned = f"translate({x:.1f} {y:.1f}) rotate({bearing:.0f})"
            signs.append(
                svg.tag("path", d=_ARROW, fill=INK, stroke="#fff", stroke_width=0.7, transform=turned)
            )
        return "".join(signs)

    def _labels(self, labels: Sequence[Label], frame: Frame) -> str:
        signs = []
        for words, at, colour, shift_px in labels:
            half = max(svg.text_px(words, 10) / 2 + 5, 8.0)
            place = self._pixels(at, frame)[0] + shift_px
            x, y = place.clip([half + 2, 10], [frame.width - half - 2, frame.height - 32])
            signs += [
                svg.tag(
                    "rect", x=x - half, y=y - 8, width=2 * half, height=16, rx=8, fill=colour, stroke="#fff"
                ),
                svg.text(words, x, y + 3.5, fill="#fff", anchor="middle", font_weight=700),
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
        return svg.tag("rect", x=x, y=y, width=width, height=height, rx=3, fill="#fff", opacity=0.85)

    length_m = svg.round_number(min(frame.width / 4, 130) * frame.pixel_m)
    bar_px, y = length_m / frame.pixel_m, frame.height - 14
    words = f"{length_m:g} m" if length_m < 1000 else f"{length_m / 1000:g} km"
    bar = [
        plate(5, y - 7, bar_px + svg.text_px(words, 9.5) + 18, 17),
        svg.tag("rect", x=10, y=y, width=bar_px, height=4, fill="#fff", stroke=INK, stroke_width=0.8),
        svg.tag("rect", x=10, y=y, width=bar_px / 2, height=4, fill=INK),
        svg.text(words, bar_px + 15, y + 5, size=9.5, fill=INK),
    ]
    north = [
        plate(-10, -12, 20, 34),
        svg.text("N", 0, -1, fill=INK, anchor="middle", font_weight=700),
        svg.tag("path", d="M0 2 5 18 0 14-5 18Z", fill=INK),
    ]
    credit_px = svg.text_px(credit, 8.5) + 4
    return (
        svg.tag("g", *bar, aria_label="Scale bar")
        + svg.tag("g", *north, transform=f"translate({frame.width - 15} 17)", aria_label="North arrow")
        + plate(frame.width - credit_px, y, credit_px, 14)
        + svg.text(credit, frame.width - 5, y + 10, size=8.5, anchor="end")
    )


def _ramp(scale: Scale, top: float) -> str:
    name = "ramp" + "".join(colour[1:] for colour in scale.ramp)
    stops = [
        svg.tag("stop", offset=at / (len(scale.ramp) - 1), stop_color=colour)
        for at, colour in enumerate(scale.ramp)
    ]
    places = (MARGIN_PX, "start"), (MARGIN_PX + _RAMP_PX / 2, "middle"), (MARGIN_PX + _RAMP_PX, "end")
    rows = ((scale.ends[0], "", scale.ends[1]), top), (scale.ticks, top + 24)
    return "".join(
        [
            svg.tag("linearGradient", *stops, id=name),
            svg.tag("rect", x=MARGIN_PX, y=top + 5, width=_RAMP_PX, height=8, rx=4, fill=f"url(#{name})"),
            *(
                svg.text(words, x, y, size=9.5, fill=INK, anchor=anchor)
                for row, y in rows
                for words, (x, anchor) in zip(row, places, strict=True)
                if words
            ),
        ]
    )


def _panel(traces: Sequence[Figure], axis: Figure, across: ToPixels, span_px: Floats) -> str:
    values = np.array([value for trace in traces for value in trace["y"] if value is not None])
    if not len(values):
        return ""
    from_zero = axis.get("rangemode") == "tozero"
    # An axis spans a tenth of its level at least, so that a flat curve looks flat.
    spare = max(0.06 * np.ptp(values), (0.1 * np.abs(values).max() - np.ptp(values)) / 2) or 1
    low, high = 0 if from_zero else values.min() - spare, values.max() + spare
    down = svg.scale([low, high], span_px.tolist())
    drawn, ticks, right = [], svg.ticks(low, high, max(np.ptp(span_px) // 28, 2)), axis.get("side") == "right"
    x, anchor = (_RIGHT + 5, "start") if right else (_LEFT - 5, "end")
    for tick, y in zip(ticks, down(ticks), strict=True):
        words = f"{100 * tick:g}%" if "tickformat" in axis else f"{tick:g}{axis.get('ticksuffix', '')}"
        drawn.append(svg.text(words, x, y + 3, size=9.5, fill=axis.get("color", MUTED), anchor=anchor))
        if not right:
            drawn.append(svg.tag("path", d=f"M{_LEFT} {y:.1f}H{_RIGHT}", stroke=GRID, stroke_width=0.7))
    if "title" in axis:
        upright = f"translate(17 {span_px.mean():.0f}) rotate(-90)"
        drawn.append(
            svg.text(unescape(axis["title"]["text"]), 0, 0, size=9.5, anchor="middle", transform=upright)
        )
    return "".join([*drawn, *(_trace(trace, across, down) for trace in traces)])


def _trace(trace: Figure, across: ToPixels, down: ToPixels) -> str:
    xy = np.column_stack([across(np.array(trace["x"], float)), down(np.array(trace["y"], float))])
    d = "".join(
        "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in xy[start:stop].tolist())
        for start, stop in runs(np.isfinite(xy).all(axis=1))
    )
    if "fill" in trace:
        return svg.tag("path", d=d, **svg.fill(trace["fillcolor"]))
    line = trace["line"]
    if not line["width"]:
        return ""
    dashes = _DASHES.get(line.get("dash"))
    return svg.tag(
        "path",
        d=d,
        fill="none",
        stroke=line["color"],
        stroke_width=line["width"],
        stroke_dasharray=dashes,
        stroke_linejoin="round",
    )
