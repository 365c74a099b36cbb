"""A made-up design for the first sample route, as a CAD drawing. Nobody has proposed it."""

import io
import json

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.ops import substring

from streetphys_core.geo import WGS84
from streetphys_core.places.surroundings import on_globe, positions
from streetphys_core.resources import ASSETS
from streetphys_core.sample.routes import sample_routes

EXAMPLE_NAME = "Example design.dxf"
EXAMPLE_CRS = "EPSG:3879"
_MM = 1000


def is_example_route(walk: pd.DataFrame) -> bool:
    """Whether a walk passes each stop of the route that the example is drawn for."""
    stops = next(iter(json.loads((ASSETS / "sample.json").read_bytes())["routes"].values()))
    offsets = on_globe(*positions(walk))[:, None] - on_globe(*np.transpose(stops))
    return bool((np.linalg.norm(offsets, axis=2) < 30).any(axis=0).all())


def example_dxf() -> bytes:
    """Trees, a barrier, a hedge, a bed and other layers, in millimetres on Helsinki's grid."""
    import ezdxf.filemanagement

    lon_lat = next(iter(sample_routes().values()))
    line = gpd.GeoSeries([lon_lat], crs=WGS84).to_crs(EXAMPLE_CRS).iloc[0]

    def beside(start_m: float, end_m: float, left_m: float) -> shapely.LineString:
        return substring(line, start_m, end_m).simplify(0.3).offset_curve(left_m, join_style="mitre")

    def corners(shape: shapely.Geometry) -> list[tuple[float, float]]:
        return [(x * _MM, y * _MM) for x, y in shapely.get_coordinates(shape).tolist()]

    document = ezdxf.filemanagement.new(units=4)
    sheet = document.modelspace()
    document.blocks.new("Lime").add_circle((0, 0), 3.5 * _MM)
    row = beside(410, 580, -1.5)
    for at in corners(row.interpolate(np.arange(0, row.length, 10))):
        sheet.add_blockref("Lime", at, dxfattribs={"layer": "Proposed trees"}).add_attrib("HEIGHT", "11")
    for layer, shape in (
        ("Noise barrier", beside(312, 402, -1.3)),
        ("Hedge", beside(750, 820, -2)),
        ("Kerb", beside(312, 590, -1.8)),
    ):
        sheet.add_lwpolyline(corners(shape), dxfattribs={"layer": layer})
    bed = beside(620, 680, -4).buffer(1.5, cap_style="flat")
    sheet.add_hatch(dxfattribs={"layer": "Planting"}).paths.add_polyline_path(corners(bed))
    sheet.add_text("An example, not a real proposal", dxfattribs={"layer": "Text", "insert": corners(row)[0]})
    text = io.StringIO()
    document.write(text)
    return text.getvalue().encode()
