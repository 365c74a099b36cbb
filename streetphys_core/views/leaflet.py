"""A folium map that opens with no network."""

import base64
from collections.abc import Sequence
from html import escape
from typing import cast

import folium
from branca.element import Element, Figure

from streetphys_core.readers.osm import Bounds
from streetphys_core.resources import ASSETS
from streetphys_core.views.context import GROUND
from streetphys_core.views.legend import LEGEND_CSS

_PAGE_CSS = (
    f".leaflet-container{{background:{GROUND}!important}}.leaflet-tooltip{{white-space:pre}}"
    ".about{position:fixed;z-index:1000;left:10px;bottom:64px;display:grid;gap:6px;font-family:sans-serif}"
    ".mark{position:absolute;white-space:nowrap;font:11px sans-serif}"
)


class _Verbatim(Element):
    """HTML that folium must not read as a template, since it holds the user's own words."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.html = html

    def render(self, **kwargs: object) -> str:
        return self.html


def offline_map(name: str, bounds: Bounds, notes: Sequence[str], legend: str) -> folium.Map:
    """An empty map of `bounds`, with its name, notes and legend in a corner."""
    web_map = folium.Map(tiles=None, control_scale=True, prefer_canvas=True, zoom_snap=0.25, max_zoom=20)
    _embed_leaflet(web_map)
    west, south, east, north = bounds
    web_map.fit_bounds([(south, west), (north, east)], padding_top_left=(280, 20))
    about = f"<b>{escape(name)}</b>" + "".join(f"<div>{escape(note)}</div>" for note in notes if note)
    page = cast(Figure, web_map.get_root())
    page.header.add_child(_Verbatim(f"<title>{escape(name)}</title><style>{LEGEND_CSS}{_PAGE_CSS}</style>"))
    page.html.add_child(_Verbatim(f'<div class="about"><div class="legend">{about}</div>{legend}</div>'))
    return web_map


def html_of(web_map: folium.Map) -> bytes:
    return str(web_map.get_root().render()).encode()


def inert(text: str) -> str:
    """folium puts text into a script and then into a template; entities mean nothing in either."""
    return "".join(char if char.isalnum() or char == " " else f"&#{ord(char)};" for char in text)


def _embed_leaflet(web_map: folium.Map) -> None:
    def data_url(name: str, kind: str) -> list[tuple[str, str]]:
        content = base64.b64encode((ASSETS / "leaflet" / name).read_bytes()).decode()
        return [(name, f"data:{kind};base64,{content}")]

    web_map.default_js = data_url("leaflet.js", "text/javascript")
    web_map.default_css = data_url("leaflet.css", "text/css")
