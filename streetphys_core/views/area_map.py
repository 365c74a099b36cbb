"""An area's network on a map, coloured by its priority, its walkers or any outcome, and the ways through it.

Segments are polygons, as wide as their kind of way: without a graphics card, lines are drawn one by one, but
polygons all at once. They travel to the browser once, and a colouring is then one digit for each.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import pydeck as pdk
import shapely

from streetphys_core.area.routes import Routes
from streetphys_core.area.screen import WORST_PART_M, Area, mean_outcomes
from streetphys_core.area.survey import Survey
from streetphys_core.geo import Floats, in_degrees
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import Extract, widened
from streetphys_core.scenarios.outcomes import FROM_MAP, STREET_OUTCOMES
from streetphys_core.views.base_map import BaseMap, context_files, polygon_rings
from streetphys_core.views.deck import ON_TOP
from streetphys_core.views.palette import INK, Key, Scale, diverging, legend_html, rgb
from streetphys_core.views.route_map import Label, Stroke
from streetphys_core.views.shape import Path

PRIORITY, WALKERS = "priority", "walkers"
UNRANKED = Key("Thin map or tunnel: not ranked", "#b4bbbe")
WALKABLE = Key("Walkable", "#b9cbca")
BOUNDARY = Key("Boundary", INK, dashed=True)
WAY_COLOURS = ("#4f5b61", "#0072b2", "#d55e00", "#a3499b")
"""Of the shortest way, and of the others in turn."""

_MIDDLE = "#dfcb8e"
_STEPS = 9
"""With a tenth for grey, a colour is one digit."""
_WIDTHS_M = {"crossing": 2.5, "path": 3.5, "pavement": 4.0, "road": 8.0}
_DRIVEWAY_M = 3.0
_TRUE_WIDTHS_UP_TO_M = 3500
"""In a larger area, ways are drawn wider than they are, so that they still show."""
_MOST_BUILDINGS = 25_000
_AROUND_M = 600
_WHOLE_AREA_PX = 700


@dataclass(frozen=True, eq=False)
class Colouring:
    """A value for each segment, NaN where it is grey, with its scale and what it rests on."""

    values: Floats
    scale: Scale
    notes: tuple[str, ...]

    @classmethod
    def of(cls, area: Area, name: str) -> Self:
        segments = area.segments
        values = segments[name].where(segments[PRIORITY].notna()).to_numpy(float)
        known = values[np.isfinite(values)]
        if name in (PRIORITY, WALKERS):
            judged = _basis_words(area, area.outcome)[:1] if name == PRIORITY else []
            return cls(values, _busy_scale(area, name, known), (_walkers_words(area), *judged))
        ends = np.percentile(known, [2, 98]) if len(known) else np.zeros(2)
        # A difference that is too small to matter must not fill the ramp.
        half = max(np.ptp(ends), mean_outcomes(area.model)[name].span(ends.mean())) / 2
        low = max(ends.mean() - half, quantity(name).low)
        scale = Scale.of_column(name, np.repeat([low, low + 2 * half], 10))
        # A pale, thin line would be lost on the ground, so both ends are strong and the middle is sandy.
        first, second, _, fourth, last = diverging(name)
        words = quantity(name).when_lower, quantity(name).when_higher
        scale = replace(scale, ramp=(first, second, _MIDDLE, fourth, last), ends=words)
        return cls(values, scale, (f"Inputs {FROM_MAP}", *_basis_words(area, name)))

    @property
    def colours(self) -> list[str]:
        """Of each step, and last the grey."""
        middles = np.interp(np.linspace(0, 2, _STEPS), [0, 1, 2], self.scale.levels)
        return [*self.scale.hex_colours(middles), UNRANKED.colour]

    @property
    def steps(self) -> np.ndarray:
        """Each segment's place in `colours`."""
        steps = np.rint(np.interp(self.values, self.scale.levels, [0, (_STEPS - 1) / 2, _STEPS - 1]))
        return np.nan_to_num(steps, nan=_STEPS).astype(np.uint8)

    @property
    def keys(self) -> list[Key]:
        return [UNRANKED] if np.isnan(self.values).any() else []

    def legend(self, *keys: Key) -> str:
        return legend_html([self.scale], [*self.keys, *keys])


def colourings(area: Area) -> dict[str, str]:
    """What a map can be coloured by, with a label for each."""
    return {name: quantity(name).label for name in (PRIORITY, *area.settled, WALKERS)}


def about(walkers: float) -> str:
    """With two figures, which is more than an estimate deserves."""
    return f"{float(f'{walkers:.2g}'):,.0f}"


def ground_files(extract: Extract, boundary: shapely.Geometry, *, under_network: bool) -> dict[str, bytes]:
    """The map in and around a boundary, for `context_layers`. It leaves out what a network would cover."""
    streets = extract.streets
    if under_network:
        covered = streets["walkable"] & shapely.covers(boundary, streets.geometry.to_numpy())
        streets = streets[~covered].assign(name=None)
    bare = replace(extract, streets=streets, trees=extract.trees.iloc[:0])
    bounds = widened(boundary.bounds, _AROUND_M)
    return context_files(bare, boundary.envelope.exterior, bounds, most=_MOST_BUILDINGS)


def names_file(extract: Extract, survey: Survey) -> bytes:
    """The names of the main streets, spaced for a view of the whole area."""
    streets = extract.streets[shapely.intersects(survey.boundary, extract.streets.geometry.to_numpy())]
    base = BaseMap(replace(extract, streets=streets), survey.boundary.centroid, survey.boundary.bounds)
    return json.dumps(base.street_names(_size_m(survey) / _WHOLE_AREA_PX)).encode()


def network_file(survey: Survey) -> bytes:
    """Each segment as JSON: its number `i`, its `rings` and its `tip`."""
    network, segments = survey.network, survey.segments
    wide_m = _widths_m(segments) * max(_size_m(survey) / _TRUE_WIDTHS_UP_TO_M, 1)
    bands = shapely.buffer(
        shapely.simplify(network.lines, 1.0, preserve_topology=False),
        wide_m / 2,
        cap_style="square",
        join_style="mitre",
        mitre_limit=1.5,
    )
    order = np.argsort(wide_m, kind="stable")
    parts, owner = shapely.get_parts(bands[order], return_index=True)
    parts = in_degrees(parts, network.plane)
    tips = _tips(segments).tolist()
    records = [
        {"i": number, "rings": rings, "tip": tips[number]}
        for number, rings in zip(
            order[owner].tolist(), polygon_rings(gpd.GeoDataFrame(geometry=parts)), strict=True
        )
    ]
    return json.dumps(records, separators=(",", ":")).encode()


def network_layer(url: str, colouring: Colouring | None) -> pdk.Layer:
    """With no colouring, the network is one pale colour."""
    rule = f"{rgb(WALKABLE.colour)}"
    if colouring is not None:
        digits = (colouring.steps + ord("0")).tobytes().decode()
        rule = f"({[rgb(colour)[:3] for colour in colouring.colours]})[('{digits}')[i]]"
    return pdk.Layer(
        "SolidPolygonLayer",
        url,
        id="network",
        get_polygon="rings",
        get_fill_color=rule,
        update_triggers={"getFillColor": [zlib.crc32(rule.encode())]},
        pickable=True,
        **ON_TOP,
    )


def network_strokes(survey: Survey, colouring: Colouring, *, pixel_m: float) -> list[Stroke]:
    """The network for print: roads and paths, without the pavements that a road's own line stands for."""
    segments = survey.segments
    wide_m, colours = _widths_m(segments), colouring.colours
    road_m = (
        segments["length_m"].where(segments["role"] == "road", 0).groupby(segments["street"]).transform("sum")
    )
    all_m = segments["length_m"].groupby(segments["street"]).transform("sum")
    shown = (segments["role"] != "crossing") & ~((segments["role"] == "pavement") & (road_m > all_m / 5))
    groups = segments.geometry[shown].groupby([wide_m[shown], colouring.steps[shown]])
    return [
        Stroke(paths_in(lines), colours[step], max(width_m / pixel_m, width_m / 5.5))
        for (width_m, step), lines in groups
    ]


def paths_in(lines: Sequence[shapely.Geometry] | gpd.GeoSeries) -> list[Path]:
    """Lines as few paths of [lon, lat]."""
    joined = shapely.line_merge(shapely.multilinestrings(shapely.get_parts(np.asarray(lines))))
    return [shapely.get_coordinates(line).round(6).tolist() for line in shapely.get_parts(joined)]


def boundary_stroke(boundary: shapely.Geometry) -> Stroke:
    return Stroke(paths_in([boundary.boundary]), BOUNDARY.colour, 1.5, dashed=True)


def rank_labels(area: Area, count: int) -> list[Label]:
    """The first ranks, each on the worst segment of its street that is clear of the earlier ones."""
    network, labels, taken = area.survey.network, [], np.empty(0, object)
    street, priority = (area.segments[name].to_numpy() for name in ("street", PRIORITY))
    for rank, number in area.streets[["rank", "street"]].head(count).to_numpy():
        own = np.flatnonzero((street == number) & (priority > 0))
        own = own[np.argsort(-priority[own], kind="stable")]
        middles = shapely.centroid(network.lines[own])
        clear_m = shapely.distance(middles[:, None], taken).min(axis=1, initial=_size_m(area.survey) / 25)
        taken = np.append(taken, middles[clear_m.argmax()])
        at = area.segments.geometry[own[clear_m.argmax()]].centroid
        labels.append(Label(str(rank), [at.x, at.y], INK, (0, 0)))
    return labels[::-1]


def place_html(area: Area, segment: int) -> str:
    """The figures of a segment's street if that is ranked, and otherwise the segment's own."""
    here = area.segments.iloc[segment]
    if (rank := area.rank_of(segment)) is not None:
        row = area.streets.iloc[rank - 1]
        part = f"; figures for its worst {WORST_PART_M} m" if row["length_m"] > WORST_PART_M else ""
        name, words = (
            row["name"],
            f"Rank {rank:,} of {len(area.streets):,}. {round(row['length_m'], -1):,.0f} m{part}.",
        )
    else:
        row, name, words = here, _names(area.segments.iloc[[segment]]).iloc[0], _why_unranked(here)
    facts = [(quantity(column).label, one.text(row[column])) for column, one in area.outcomes.items()]
    facts = [] if np.isnan(row[PRIORITY]) else facts
    counted = row["walkers_source"] == "counted"
    walkers = f"{row[WALKERS]:,.0f}" if counted else f"about {about(row[WALKERS])}"
    facts.append((f"Walkers a day, {row['walkers_source']}", walkers))
    cells = "".join(
        f"<span>{escape(label)}</span><b>{escape(text)}</b><span></span>" for label, text in facts
    )
    return f'<b>{escape(name)}</b><div class="quiet">{words}</div><div class="facts">{cells}</div>'


def way_strokes(routes: Routes) -> list[Stroke]:
    """The preferred way is the widest. It lies lowest, so that the others show where they share it."""
    ways = [
        Stroke(paths_in([route.line]), colour, 8 if route is routes.best else 3.5)
        for route, colour in zip(routes.offered, WAY_COLOURS, strict=False)
    ]
    ways.sort(key=lambda way: -way.width_px)
    return [part for way in ways for part in (Stroke(way.paths, "#ffffff", way.width_px + 2), way)]


def way_keys(routes: Routes) -> list[Key]:
    return [Key(route.name, colour) for route, colour in zip(routes.offered, WAY_COLOURS, strict=False)]


def way_html(key: Key) -> str:
    return f'<i class="swatch" style="border-color:{key.colour}"></i><b>{escape(key.label)}</b>'


def ways_html(routes: Routes) -> str:
    """The ways side by side."""
    table = routes.in_words()
    head = "".join(f"<th>{escape(heading)}</th>" for heading in ["", *table])
    rows = "".join(
        f"<tr><td>{way_html(key)}</td>{''.join(f'<td>{escape(cell)}</td>' for cell in cells)}</tr>"
        for key, cells in zip(way_keys(routes), table.to_numpy(), strict=True)
    )
    return f'<table class="listed ways"><tr>{head}</tr>{rows}</table>'


def _walkers_words(area: Area) -> str:
    counted = area.segments["walkers_source"] == "counted"
    if not counted.any():
        return f"Walkers {FROM_MAP}"
    return "Walkers counted" if counted.all() else f"Walkers counted, or else {FROM_MAP}"


def _basis_words(area: Area, name: str) -> list[str]:
    """What an outcome rests on, besides the map."""
    outcome = mean_outcomes(area.model)[name]
    if outcome.is_target:
        return [f"Steady state: {outcome.rests_on}", area.model.card.targets[name].caveat]
    return ["For a midsummer afternoon"] if name == "shade" else [outcome.rests_on.capitalize()]


def _busy_scale(area: Area, name: str, known: Floats) -> Scale:
    """Most segments have few walkers, so half of the ramp goes to the lowest quarter."""
    high = float(f"{np.percentile(known, 98):.2g}") if len(known) else 0.0
    high = high or float(known.max(initial=1.0))
    levels, ramp = (0, high / 4, high), Scale.of_column(name, []).ramp
    if name == WALKERS:
        return Scale("Walkers a day", levels, ramp, ("0", about(high / 4), f"≥ {about(high)}"))
    return Scale(
        f"Priority, judged on {quantity(area.outcome).label.lower()}", levels, ramp, ("low", "", "urgent")
    )


def _size_m(survey: Survey) -> float:
    west, south, east, north = survey.boundary.bounds
    return float(np.ptp(survey.network.plane.to_metres([south, north], [west, east]), axis=0).max())


def _widths_m(segments: gpd.GeoDataFrame) -> Floats:
    return np.where(segments["highway"] == "service", _DRIVEWAY_M, segments["role"].map(_WIDTHS_M))


def _names(segments: gpd.GeoDataFrame) -> pd.Series:
    return segments["name"].fillna("Unnamed " + segments["role"].mask(segments["steps"], "steps"))


def _tips(segments: gpd.GeoDataFrame) -> pd.Series:
    def written(column: str, digits: int) -> pd.Series:
        values = segments[column].round(digits)
        return values.map({value: STREET_OUTCOMES[column].text(value) for value in values.unique()})

    figures = written("spl", 0) + ", " + written("greenery", 2) + " green, " + written("shade", 2) + " shade"
    figures = figures.mask(segments["thin"], "The map is too thin here").mask(segments["tunnel"], "Tunnel")
    # deck.gl would run a text that starts with @@ as an expression.
    return "\N{ZERO WIDTH SPACE}" + _names(segments) + "\n" + figures


def _why_unranked(segment: pd.Series) -> str:
    if segment["thin"]:
        return "Not ranked: the map lacks buildings or land cover here."
    if segment["tunnel"]:
        return "Not ranked: it is under cover."
    if segment[PRIORITY] == 0:
        return "It needs no work, or nobody walks it."
    return "Paths and driveways with no name are not in the list."
