"""A scenario as a folium map: one HTML file that opens with no network."""

from typing import Any

import folium
import shapely

from streetphys_core.geo import LocalPlane
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.osm import CREDIT, Extract
from streetphys_core.scenarios.compare import Comparison, summarise
from streetphys_core.views.context import FILLS, drawn_streets, nearby, street_labels
from streetphys_core.views.leaflet import inert, offline_map
from streetphys_core.views.legend import legend_html
from streetphys_core.views.palette import INK, format_percent
from streetphys_core.views.route_map import VIEWS, RouteMap, scenario_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import inputs_words


def scenario_web_map(
    comparison: Comparison, target: str, *, name: str, extract: Extract | None = None
) -> folium.Map:
    """Before, after and difference as layers to switch between, over the extract's streets and buildings."""
    shape = RouteShape(comparison.walk)
    views = {view: scenario_map(shape, comparison, target, view) for view in VIEWS}
    card = comparison.model.card
    stretches = [
        f"{part.name}: {part.description}. {format_percent(change.percent)}, {change.words}"
        for part in summarise(comparison)
        for change in part.changes
        if part.kind != "carry-over" and change.target == target
    ]
    notes = [*stretches, "Predicted. " + inputs_words(shape.walk, comparison.model.inputs), card.label]
    notes += [card.targets[target].caveat, CREDIT if extract is not None else ""]
    legend = legend_html([views[view].ribbons[0].scale for view in VIEWS[1:]], views["After"].keys)
    web_map = offline_map(name, bounds_around(shape.walk, 40), notes, legend)
    if extract is not None:
        _add_context(web_map, extract, shape)
    for key, paths in views["After"].marks.items():
        if paths and not key.width_px:
            style = {"weight": 18, "dash_array": "2 8", "line_cap": "butt"} if key.dashed else {"weight": 32}
            lines = [[point[::-1] for point in path] for path in paths]
            folium.PolyLine(
                lines, color=key.colour, opacity=0.3 if key.dashed else 0.8, interactive=False, **style
            ).add_to(web_map)
    folium.GeoJson(shape.line, control=False, color=INK, weight=11, interactive=False).add_to(web_map)
    for view, route_map in views.items():
        _ribbon(route_map, view).add_to(web_map)
    _add_marks(web_map, views["After"])
    folium.LayerControl(collapsed=False).add_to(web_map)
    return web_map


def _add_context(web_map: folium.Map, extract: Extract, shape: RouteShape) -> None:
    bounds = bounds_around(shape.walk, 300)
    styles: dict[str, Any] = {
        name: {"stroke": False, "fill_color": fill, "fill_opacity": 1} for name, fill in FILLS.items()
    }
    for layer, style in (
        (extract.water, styles["water"]),
        (extract.green, styles["green"]),
        (drawn_streets(extract), {"color": "white", "weight": 5}),
        (extract.buildings, styles["buildings"]),
    ):
        shapes = shapely.get_parts(nearby(layer, shape.line, bounds).geometry.array)
        together = shapely.transform(shapely.GeometryCollection(list(shapes)), lambda points: points.round(6))
        folium.GeoJson(together, control=False, interactive=False, **style).add_to(web_map)
    streets = nearby(drawn_streets(extract), shape.line, bounds).explode()
    for label in street_labels(streets, shape.line, LocalPlane.around(shape.walk["lat"], shape.walk["lon"])):
        _add_text(web_map, label["name"], label["at"], "color:#6b757b", turn=-label["angle"])


def _add_marks(web_map: folium.Map, route_map: RouteMap) -> None:
    for paths, colour, width_px in route_map.drawn:
        lines = [[point[::-1] for point in path] for path in paths]
        folium.PolyLine(lines, color=colour, weight=width_px, interactive=False).add_to(web_map)
    for at, bearing in route_map.shape.arrows:
        _add_text(web_map, "▲", at, f"color:{INK};text-shadow:0 0 2px white", turn=bearing)
    for text, at, colour in route_map.labels:
        _add_text(
            web_map, text, at, f"top:-20px;padding:2px 6px;border-radius:8px;color:white;background:{colour}"
        )


def _add_text(web_map: folium.Map, text: str, at: list[float], style: str, *, turn: float = 0) -> None:
    style += f";transform:translate(-50%,-50%) rotate({turn:.0f}deg)"
    html = f'<div class="mark" style="{style}">{inert(text)}</div>'
    folium.Marker(at[::-1], icon=folium.DivIcon(html, icon_size=(0, 0)), interactive=False).add_to(web_map)


def _ribbon(route_map: RouteMap, name: str) -> folium.FeatureGroup:
    group = folium.FeatureGroup(name, overlay=False, show=name == "After")
    ribbon = route_map.ribbons[0]
    colours = ribbon.scale.colours(ribbon.values)
    for path, colour, tip in zip(route_map.shape.pieces.paths, colours, route_map.tips, strict=True):
        line = [point[::-1] for point in path]
        folium.PolyLine(line, color="rgb({},{},{})".format(*colour), weight=8, tooltip=inert(tip)).add_to(
            group
        )
    return group
