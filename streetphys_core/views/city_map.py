"""A city's scores on a deck.gl map. The shapes travel once; a new criterion only sends a colour rule."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pydeck as pdk
import shapely

from streetphys_core.city.data import City, natural_breaks
from streetphys_core.city.intervals import average_of, sides
from streetphys_core.quantities import ESTIMATE, HIGH, LOW, score_quantity
from streetphys_core.views.base_map import polygon_rings
from streetphys_core.views.deck import ON_TOP, line_layer
from streetphys_core.views.palette import INK, LOWER_TO_HIGHER, WORSE_TO_BETTER, Key, Scale, legend_html, rgb
from streetphys_core.views.route_map import Stroke

NO_SCORE = "#c3c8ca"

_FOUR_CLASSES = ("#b2371a", "#f0a05c", "#74b4d8", "#17549b")
_FOUR_WITH_NO_BETTER_SIDE = ("#75560f", "#d4a937", "#c678ae", "#741a58")
_MUTED_TOWARDS, _MUTED_BY = "#c0beb8", 0.66
_CONTINUOUS_STEPS = 16
_SIMPLIFY_DEGREES = 3e-5
_MANY_STREETS = 3000
_BLANK_HALF_DEGREES = 6e-5


@dataclass(frozen=True)
class Classes:
    """Colours for a criterion's estimates: cold for good and warm for bad, and pale within the error."""

    criterion: str
    edges: tuple[float, ...]
    colours: tuple[str, ...]
    least_points: int
    continuous: bool
    average: float
    trusted: bool
    """Whether any place may have its full colour."""
    any_clear: bool
    caveat: str

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        city: City,
        criterion: str,
        *,
        least_points: int = 1,
        continuous: bool = False,
    ) -> Self:
        enough = table["n"] >= least_points
        values, better = table.loc[enough, criterion + ESTIMATE].dropna(), score_quantity(criterion).better
        if continuous and values.nunique() > 1:
            low, high = values.quantile([0.02, 0.98])
            edges = np.linspace(low, high, _CONTINUOUS_STEPS + 1).tolist()
            scale = Scale("", (0, 0.5, 1), WORSE_TO_BETTER if better else LOWER_TO_HIGHER, ("", "", ""))
            colours = scale.hex_colours(np.linspace(0, 1, _CONTINUOUS_STEPS))
        else:
            edges, four = natural_breaks(values), _FOUR_CLASSES if better else _FOUR_WITH_NO_BETTER_SIDE
            colours = [four[i] for i in np.linspace(0, 3, len(edges) - 1).round().astype(int)]
        trusted = city.tells_apart(criterion)
        return cls(
            criterion,
            tuple(edges),
            tuple(colours[::-1] if better < 0 else colours),
            least_points,
            continuous,
            average_of(table, criterion),
            trusted,
            trusted and bool(sides(table, criterion)[enough].any()),
            city.caveat(criterion),
        )

    @property
    def pale(self) -> tuple[str, ...]:
        mixed = np.array(list(map(rgb, self.colours))) * (1 - _MUTED_BY) + _MUTED_BY * np.array(
            rgb(_MUTED_TOWARDS)
        )
        return tuple(f"#{bytes(row).hex()}" for row in mixed[:, :3].round().astype(np.uint8))

    def colours_of(self, table: pd.DataFrame) -> list[str]:
        """`table` is the one that the classes were made of."""
        values = table[self.criterion + ESTIMATE].to_numpy(float)
        clear = (sides(table, self.criterion) != 0) & self.trusted
        index = np.searchsorted(self.edges[1:-1], values) + len(self.colours) * clear
        scored = np.isfinite(values) & (table["n"] >= self.least_points)
        every = (*self.pale, *self.colours, NO_SCORE)
        return [every[at] for at in np.where(scored, index, -1)]

    def scored_rule(self, slot: int) -> str:
        """For deck.gl: whether a record of `city_files` is coloured. `slot` numbers the criterion there."""
        return f"n >= {self.least_points} && s{slot} >= 0"

    def colour_rule(self, slot: int) -> str:
        def by_class(colours: Sequence[str]) -> str:
            steps = zip(self.edges[1:-1], colours, strict=False)
            return "".join(f"s{slot} <= {edge:.3f} ? {rgb(one)} : " for edge, one in steps) + str(
                rgb(colours[-1])
            )

        rule = by_class(self.pale)
        if self.trusted:
            rule = f"c{slot} > 0 ? ({by_class(self.colours)}) : ({rule})"
        return f"{self.scored_rule(slot)} ? ({rule}) : {rgb(NO_SCORE)}"

    def legend(self, *keys: Key) -> str:
        meaning = score_quantity(self.criterion)
        blank = Key("No data" if self.least_points == 1 else f"Under {self.least_points} points", NO_SCORE)
        colours = self.colours if self.any_clear else self.pale
        if self.continuous:
            low, high = self.edges[0], self.edges[-1]
            ticks = f"≤ {low:.2f}", f"{(low + high) / 2:.2f}", f"≥ {high:.2f}"
            ends = meaning.when_lower, meaning.when_higher
            scale = Scale(f"{meaning.label}, 0 to 10", (0, 0, 0), colours, ticks, ends)
            return legend_html([scale], [blank, *keys], note=self._note)
        classes = [
            Key(f"{a:.2f}–{b:.2f}", colour)
            for (a, b), colour in zip(pairwise(self.edges), colours, strict=True)
        ]
        title = f"{meaning.label}, 0 to 10, in natural breaks"
        return legend_html([], [*classes, blank, *keys], title=title, note=self._note)

    @property
    def _note(self) -> str:
        notes = [f"{self.caveat.capitalize()}."] if self.caveat else []
        if self.any_clear:
            notes.append(f"Pale: within its error of the average, {self.average:.1f}.")
        elif np.isfinite(self.average):
            notes.append("All pale: every difference is within the error.")
        return " ".join(notes)


def interval_texts(table: pd.DataFrame, criterion: str) -> list[str]:
    """Each place's estimate with its interval, as in 5.8 (4.9 to 6.7)."""
    rows = table[[criterion + suffix for suffix in (ESTIMATE, LOW, HIGH)]].to_numpy(float).tolist()
    return [f"{mid:.1f} ({low:.1f} to {high:.1f})" if mid >= 0 else "–" for mid, low, high in rows]


def place_html(place: pd.DataFrame, scores: Sequence[str]) -> str:
    """A tile for each score of the one place in a table, with its interval and its points' plain mean."""
    tiles = []
    for name in scores:
        estimate, _, interval = interval_texts(place, name)[0].partition(" ")
        detail = f"<br>{interval.strip('()')}<br>points’ mean {place[name].iloc[0]:.1f}" if interval else ""
        label = escape(score_quantity(name).label)
        tiles.append(f'<div class="tile"><b>{estimate}</b><div class="quiet">{label}{detail}</div></div>')
    return f'<div class="tiles scores">{"".join(tiles)}</div>'


def city_files(table: gpd.GeoDataFrame, scores: Sequence[str]) -> dict[str, bytes]:
    """`scores` for `scores_layer`, and for a large city `blank` for `blank_layer`: its streets with no data.

    Without a graphics card lines are drawn one by one, but polygons all at once.
    """
    # A criterion may be any words, so the browser knows it by its place: its score, clearness and text.
    fields = {"row": np.arange(len(table)), "n": table["n"], "name": table["name"].fillna("Unnamed")}
    for slot, name in enumerate(scores):
        fields[f"s{slot}"] = table[name + ESTIMATE].round(3).fillna(-1)
        fields[f"c{slot}"], fields[f"t{slot}"] = sides(table, name).abs(), interval_texts(table, name)
    table = gpd.GeoDataFrame(fields, geometry=table.geometry.array)
    blank = table[table["n"] == 0]
    if is_areas(table) or len(blank) < _MANY_STREETS or len(blank) == len(table):
        return {"scores": _shapes_file(table)}
    return {"scores": _shapes_file(table[table["n"] > 0]), "blank": _ribbons_file(blank)}


def blank_layer(url: str) -> pdk.Layer:
    return pdk.Layer(
        "SolidPolygonLayer",
        url,
        id="blank",
        get_polygon="-",
        position_format="'XY'",
        get_fill_color=rgb("#b0b7ba"),
        **ON_TOP,
    )


def is_areas(table: gpd.GeoDataFrame) -> bool:
    return bool(table.geom_type.str.endswith("Polygon").all())


def scores_layer(url: str, classes: Classes, *, slot: int, name: str, areas: bool, bold: bool) -> pdk.Layer:
    """Streets with no score are thin and grey, so they cannot be taken for low ones. `bold` suits a few."""
    colour, common = classes.colour_rule(slot), {"id": name, "pickable": True, **ON_TOP}
    if areas:
        triggers = {"getFillColor": [colour]}
        outline = {"get_line_color": [255] * 3, "line_width_min_pixels": 1}
        return pdk.Layer(
            "PolygonLayer",
            url,
            get_polygon="shape",
            get_fill_color=colour,
            opacity=0.7,
            update_triggers=triggers,
            **outline,
            **common,
        )
    width = f"{classes.scored_rule(slot)} ? {5 if bold else 3} : 1"
    triggers = {"getColor": [colour], "getWidth": [width]}
    return pdk.Layer(
        "PathLayer",
        url,
        get_path="shape",
        get_color=colour,
        get_width=width,
        width_units="'pixels'",
        update_triggers=triggers,
        **common,
    )


def chosen_layer(place: shapely.Geometry) -> pdk.Layer:
    """A halo to lie under the chosen street, or the edge of the chosen area."""
    edges = shapely.get_parts(place.boundary if place.geom_type.endswith("Polygon") else place)
    paths = [shapely.get_coordinates(edge).tolist() for edge in edges]
    halo = [Stroke(paths, INK, 11), Stroke(paths, "#ffffff", 7)]
    return line_layer("chosen", [Stroke(paths, INK, 4)] if place.area else halo)


def tooltip(criterion: str, slot: int) -> str:
    label = escape(score_quantity(criterion).label, quote=False).replace("{", "(").replace("}", ")")
    return f"{{name}}\n{label}: {{t{slot}}}\nPoints: {{n}}"


def _shapes_file(table: gpd.GeoDataFrame) -> bytes:
    """Lines or polygons as JSON, the scored ones last. `row` is each one's place in the table."""
    parts = table.sort_values("n", kind="stable").explode()
    parts = parts.set_geometry(shapely.simplify(parts.geometry.array, _SIMPLIFY_DEGREES))
    parts = parts[~parts.is_empty]
    if is_areas(table):
        shapes: list[object] = list(polygon_rings(parts))
    else:
        points = shapely.get_coordinates(parts.geometry.array).round(6).tolist()
        ends = np.cumsum([0, *shapely.get_num_coordinates(parts.geometry.array)]).tolist()
        shapes = [points[start:stop] for start, stop in pairwise(ends)]
    columns = {name: parts[name].tolist() for name in parts.columns.drop("geometry")} | {"shape": shapes}
    records = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return json.dumps(records, separators=(",", ":")).encode()


def _ribbons_file(streets: gpd.GeoDataFrame) -> bytes:
    """A thin rectangle along each straight run, as JSON rows of eight coordinates."""
    joined = shapely.line_merge(shapely.multilinestrings(shapely.get_parts(streets.geometry.array)))
    lines = shapely.simplify(shapely.get_parts(joined), _BLANK_HALF_DEGREES)
    points, line = shapely.get_coordinates(lines, return_index=True)
    start, end = (ends[line[1:] == line[:-1]] for ends in (points[:-1], points[1:]))
    stretch = [np.cos(np.radians(points[:, 1].mean())), 1]
    along = (end - start) * stretch
    side = along[:, ::-1] * [-1, 1] / np.hypot(*along.T).clip(1e-12)[:, None] * _BLANK_HALF_DEGREES / stretch
    corners = np.hstack([start + side, end + side, end - side, start - side]).round(5)
    return json.dumps(corners.tolist(), separators=(",", ":")).encode()
