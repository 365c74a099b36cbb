"""The ground under a report's maps. It is drawn once, and every map refers to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

import geopandas as gpd
import numpy as np
import shapely

from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.surroundings import in_metres
from streetphys_core.readers.osm import Bounds, Extract
from streetphys_core.views.context import FILLS, GROUND, drawn_streets, nearby, street_labels
from streetphys_core.views.pieces import Path
from streetphys_core.views.report.svg import HALF_PX, PAGE_PX, tag, text, text_px
from streetphys_core.views.shape import RouteShape

_PADDING_PX = 36
_CLOSEST_M_PER_PX = 0.25
_UNSEEN_PX = 0.4
_STEPS_PER_PX = 4
"""Coordinates are whole steps, which keeps the file small."""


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
        return cls(
            width,
            int(np.clip(size_m[1] / pixel_m + 2 * _PADDING_PX, 0.7 * most_height, most_height)),
            pixel_m,
        )


@dataclass(frozen=True, eq=False)
class BaseMap:
    shape: RouteShape
    extract: Extract | None

    @cached_property
    def large(self) -> Frame:
        return Frame.fitting(np.ptp(self._corners, axis=0), PAGE_PX, 380)

    @cached_property
    def paired(self) -> Frame:
        """Two maps stand side by side, or one above the other where that shows the route much larger."""
        size_m = np.ptp(self._corners, axis=0)
        half, wide = Frame.fitting(size_m, HALF_PX, 290), Frame.fitting(size_m, PAGE_PX, 190)
        return wide if wide.pixel_m < half.pixel_m / 1.5 else half

    def pixels(self, lonlat: Any, frame: Frame) -> Floats:
        """(n, 2) pixels right and down, for (n, 2) longitudes and latitudes."""
        lon, lat = np.reshape(lonlat, (-1, 2)).T
        east_north = (self._plane.to_metres(lat, lon) - self._centre) / frame.pixel_m
        return np.asarray(east_north * [1, -1] + [frame.width / 2, frame.height / 2])

    def lines(self, paths: Sequence[Path], frame: Frame) -> list[str]:
        """The SVG path data of each line, without the bends that are too small to see."""
        xy = self.pixels([point for path in paths for point in path], frame)
        lines = shapely.linestrings(xy, indices=np.repeat(np.arange(len(paths)), list(map(len, paths))))
        simple = shapely.simplify(lines, _UNSEEN_PX, preserve_topology=False)
        points = (f"{x:.1f} {y:.1f}" for x, y in shapely.get_coordinates(simple).tolist())
        return ["M" + " ".join(islice(points, size)) for size in shapely.get_num_points(simple).tolist()]

    def under(self, frame: Frame) -> str:
        """The ground and the street names in a frame. What the extract does not cover stays pale."""
        blank = tag("rect", width=frame.width, height=frame.height, fill="#f9f9f7")
        if self.extract is None:
            return blank
        placed = f"translate({frame.width / 2} {frame.height / 2}) scale({self._step_m / frame.pixel_m:.6f})"
        names, size = [], 9.5 if frame == self.large else 8
        for label in self._labels:
            at, turn = self.pixels(label["at"], frame)[0], np.radians(label["angle"])
            reach = text_px(label["name"], size) / 2 * np.abs([np.cos(turn), np.sin(turn)]) + 5
            if ((reach < at) & (at < [frame.width, frame.height - 16] - reach)).all():
                turned = f"translate({at[0]:.0f} {at[1]:.0f}) rotate({-label['angle']})"
                names.append(text(label["name"], 0, 3, size=size, anchor="middle", transform=turned))
        return blank + tag("use", href="#ground", transform=placed) + "".join(names)

    @cached_property
    def ground(self) -> str:
        """The element that `under` refers to."""
        if self.extract is None:
            return ""
        layers = [tag("path", d=self._outlines(np.array([self._window])), fill=GROUND)]
        layers += [
            self._areas(self.extract.water, FILLS["water"]),
            self._areas(self.extract.green, FILLS["green"]),
        ]
        for width_m, streets in self._streets.groupby("width_m"):
            layers.append(self._lines(self._outlines(self._visible(streets)), "#fff", width_m))
        trees = self._near(self.extract.trees)
        for crown_m, alike in trees.groupby(trees["crown_m"].round()):
            if crown_m > 1.5 * self.large.pixel_m:
                dots = self._steps(shapely.get_coordinates(self._visible(alike))).tolist()
                layers.append(self._lines("".join(f"M{x} {y}h.1" for x, y in dots), "#bcd6ac", crown_m))
        return tag("g", *layers, self._areas(self.extract.buildings, FILLS["buildings"]), id="ground")

    @cached_property
    def _plane(self) -> LocalPlane:
        return LocalPlane.around(self.shape.walk["lat"], self.shape.walk["lon"])

    @cached_property
    def _corners(self) -> Floats:
        xy = self._plane.to_metres(self.shape.walk["lat"], self.shape.walk["lon"])
        return np.array([np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)])

    @cached_property
    def _centre(self) -> Floats:
        return np.asarray(self._corners.mean(axis=0))

    @cached_property
    def _step_m(self) -> float:
        return self.large.pixel_m / _STEPS_PER_PX

    @cached_property
    def _window(self) -> shapely.Polygon:
        """In metres, the part of the extract that some frame shows."""
        assert self.extract is not None
        sizes = [np.array([f.width, f.height]) * f.pixel_m for f in (self.large, self.paired)]
        reach = 0.51 * np.max(sizes, axis=0)
        shown = shapely.box(*self._centre - reach, *self._centre + reach)
        mapped = shapely.box(*self._in_degrees(shown)) & shapely.box(*self.extract.bounds)
        return shown & in_metres(gpd.GeoSeries([mapped]), self._plane)[0]

    @cached_property
    def _streets(self) -> gpd.GeoDataFrame:
        assert self.extract is not None
        return self._near(drawn_streets(self.extract)).explode()

    @cached_property
    def _labels(self) -> list[dict[str, Any]]:
        return street_labels(self._streets, self.shape.line, self._plane)

    def _in_degrees(self, area: shapely.Polygon) -> Bounds:
        lat, lon = self._plane.to_degrees(shapely.get_coordinates(area))
        return lon.min(), lat.min(), lon.max(), lat.max()

    def _near(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        return nearby(layer, self.shape.line, self._in_degrees(self._window))

    def _visible(self, layer: gpd.GeoDataFrame) -> Any:
        simple = shapely.simplify(in_metres(layer, self._plane), self._step_m)
        return shapely.get_parts(shapely.intersection(shapely.make_valid(simple), self._window))

    def _areas(self, layer: gpd.GeoDataFrame, fill: str) -> str:
        areas = self._visible(self._near(layer))
        areas = shapely.orient_polygons(areas[shapely.area(areas) > self.large.pixel_m**2 / 4])
        return tag("path", d=self._outlines(areas), fill=fill)

    def _lines(self, d: str, colour: str, width_m: float) -> str:
        width = max(width_m / self._step_m, 0.7 * _STEPS_PER_PX)
        return tag(
            "path",
            d=d,
            fill="none",
            stroke=colour,
            stroke_width=width,
            stroke_linecap="round",
            stroke_linejoin="round",
        )

    def _steps(self, xy: Floats) -> Any:
        return ((xy - self._centre) * [1, -1] / self._step_m).round().astype(int)

    def _outlines(self, shapes: Any) -> str:
        """Path data for lines, and for the rings of polygons."""
        lines = np.r_[shapely.get_rings(shapes), shapes[shapely.get_dimensions(shapes) == 1]]
        xy, line = shapely.get_coordinates(lines, return_index=True)
        steps, first = self._steps(xy), np.diff(line, prepend=-1) != 0
        moves = np.where(first[:, None], steps, np.diff(steps, axis=0, prepend=0)).tolist()
        return "".join(
            f"{'M' if new else 'l'}{x} {y}" for new, (x, y) in zip(first.tolist(), moves, strict=True)
        )
