"""A scenario as a folium map: one HTML file that opens with no network."""

import base64
from html import escape
from typing import Any, cast

import folium
import shapely
from branca.element import Element, Figure

from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.osm import CREDIT, Extract
from streetphys_core.resources import ASSETS
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.views.context import FILLS, GROUND, drawn_streets, nearby
from streetphys_core.views.legend import LEGEND_CSS, legend_html
from streetphys_core.views.palette import INK
from streetphys_core.views.route_map import VIEWS, RouteMap, scenario_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import inputs_words

_PAGE_CSS = (
    f".leaflet-container{{background:{GROUND}!important}}.leaflet-tooltip{{white-space:pre}}"
    ".about{position:fixed;z-index:1000;left:10px;bottom:40px;display:grid;gap:6px;font-family:sans-serif}"
)


class _Verbatim(Element):
    """HTML that folium must not read as a template, since it holds the user's own words."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.html = html

    def render(self, **kwargs: object) -> str:
        return self.html


def scenario_web_map(
    comparison: Comparison, target: str, *, name: str, extract: Extract | None = None
) -> folium.Map:
    """Before, after and difference as layers to switch between, over the extract's streets and buildings."""
    shape = RouteShape(comparison.walk)
    views = {view: scenario_map(shape, comparison, target, view) for view in VIEWS}
    web_map = folium.Map(tiles=None, control_scale=True, prefer_canvas=True, zoom_snap=0.25, max_zoom=20)
    _embed_leaflet(web_map)
    if extract is not None:
        _add_context(web_map, extract, shape)
    for key, paths in views["After"].marks.items():
        if paths:
            style = {"weight": 18, "dash_array": "2 8", "line_cap": "butt"} if key.dashed else {"weight": 32}
            lines = [[point[::-1] for point in path] for path in paths]
            folium.PolyLine(
                lines, color=key.colour, opacity=0.3 if key.dashed else 0.8, interactive=False, **style
            ).add_to(web_map)
    folium.GeoJson(shape.line, control=False, color=INK, weight=11, interactive=False).add_to(web_map)
    for view, route_map in views.items():
        _ribbon(route_map, view).add_to(web_map)
    folium.LayerControl(collapsed=False).add_to(web_map)
    west, south, east, north = bounds_around(shape.walk, 40)
    web_map.fit_bounds([(south, west), (north, east)])

    card = comparison.model.card
    stretches = [f"{i.stretch}: {i.description}" for i in comparison.scenario.interventions]
    notes = [*stretches, "Predicted. " + inputs_words(shape.walk, comparison.model.inputs), card.label]
    notes += [card.targets[target].caveat, CREDIT if extract is not None else ""]
    about = f'<div class="legend"><b>{escape(name)}</b>' + "".join(
        f"<div>{escape(n)}</div>" for n in notes if n
    )
    legend = legend_html([views[view].ribbons[0].scale for view in VIEWS[1:]], views["After"].keys)
    page = cast(Figure, web_map.get_root())
    page.header.add_child(_Verbatim(f"<title>{escape(name)}</title><style>{LEGEND_CSS}{_PAGE_CSS}</style>"))
    page.html.add_child(_Verbatim(f'<div class="about">{about}</div>{legend}</div>'))
    return web_map


def _embed_leaflet(web_map: folium.Map) -> None:
    def data_url(name: str, kind: str) -> list[tuple[str, str]]:
        content = base64.b64encode((ASSETS / "leaflet" / name).read_bytes()).decode()
        return [(name, f"data:{kind};base64,{content}")]

    web_map.default_js = data_url("leaflet.js", "text/javascript")
    web_map.default_css = data_url("leaflet.css", "text/css")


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


def _ribbon(route_map: RouteMap, name: str) -> folium.FeatureGroup:
    group = folium.FeatureGroup(name, overlay=False, show=name == "After")
    ribbon = route_map.ribbons[0]
    colours = ribbon.scale.colours(ribbon.values)
    for path, colour, tip in zip(route_map.shape.pieces.paths, colours, route_map.tips, strict=True):
        # folium puts a tooltip into a script and then into a template; entities are inert in both.
        inert = "".join(char if char.isalnum() or char == " " else f"&#{ord(char)};" for char in tip)
        line = [point[::-1] for point in path]
        folium.PolyLine(line, color="rgb({},{},{})".format(*colour), weight=8, tooltip=inert).add_to(group)
    return group
