"""Inputs of any size for the timings, written into the current folder. Size 1 is the usual one."""

import math
import struct
import zlib
from functools import cached_property
from pathlib import Path

import edfio
import ezdxf
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image
from pyrosm.proto import fileformat_pb2, osmformat_pb2
from shapely.ops import substring

from benchmarks.city import simulated_city
from streetphys_core.geo import WGS84
from streetphys_core.places.fill import with_exposure
from streetphys_core.places.paths import shortest_path
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.readers.track import Track
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.sample.cohort import simulate_cohort
from streetphys_core.sample.field_day import write_day_along
from streetphys_core.sample.routes import sample_extract
from streetphys_core.walk import DEFAULT_PACE_M_S
from tests.places.town import blob

MINUTES, TREES, WALKS, PHOTOS, POINTS = 10, 500, 8, 10, 43_000
GRID = "EPSG:3879"
ENDS = (60.1660, 25.0285), (60.1760, 25.0400)
"""Two places on the first copy of the map, about 1.3 km apart."""
_ID_STEP = 10**11


class Inputs:
    """Each property writes its files on first use."""

    def __init__(self, size):
        self.size = size
        west, _, east, _ = sample_extract().bounds
        # The first copy lies clear of the sample itself, so that no saved map covers the route by chance.
        self.shifts = (east - west) * np.arange(5, 5 + math.ceil(size))

    @cached_property
    def map(self):
        """Central Helsinki, repeated eastward."""
        pd.to_pickle(ENDS, "ends.pickle")
        header, *blocks = _messages(sample_extract_path().read_bytes())
        top = osmformat_pb2.HeaderBlock.FromString(header)
        top.bbox.left += int(self.shifts[0] * 1e9)
        top.bbox.right += int(self.shifts[-1] * 1e9)
        copies = [
            _moved(block, shift, n * _ID_STEP) for block in blocks for n, shift in enumerate(self.shifts)
        ]
        Path("map.osm.pbf").write_bytes(
            blob("OSMHeader", top) + b"".join(blob("OSMData", one) for one in copies)
        )

    @cached_property
    def line(self):
        """In metres on the city's grid: the shortest way across each copy of the map."""
        west, south, east, north = sample_extract().bounds
        across = shortest_path(sample_extract(), [((south + north) / 2, lon) for lon in (west, east)])
        corners = np.vstack([shapely.get_coordinates(across) + np.array([shift, 0]) for shift in self.shifts])
        whole = gpd.GeoSeries([shapely.LineString(corners)], crs=WGS84).to_crs(GRID).iloc[0]
        return substring(whole, 0, 60 * MINUTES * self.size * DEFAULT_PACE_M_S)

    @cached_property
    def route(self):
        drawn = gpd.GeoSeries([self.line], crs=GRID).to_crs(WGS84)
        drawn.to_file("route.kml", driver="KML")
        return walk_from_track(Track.from_line("route", drawn.iloc[0]))

    @cached_property
    def walk(self):
        _ = self.map
        extract = read_extract("map.osm.pbf")
        walk = with_exposure(self.route, extract)
        pd.to_pickle((walk, extract), "street.pickle")
        return walk

    @cached_property
    def drawing(self):
        """Tree symbols scattered beside the route, with a hedge and a barrier along a fifth of it each."""
        rng, count = np.random.default_rng(0), round(TREES * self.size)
        document = ezdxf.new()
        document.blocks.new("Tree").add_circle((0, 0), 3)
        sheet = document.modelspace()
        along = shapely.get_coordinates(self.line.interpolate(rng.random(count), normalized=True))
        for at in along + rng.normal(0, 25, (count, 2)):
            tree = sheet.add_blockref("Tree", at, dxfattribs={"layer": "Proposed trees"})
            tree.add_attrib("HEIGHT", f"{rng.uniform(6, 16):.1f}")
        for layer, start in (("Hedge", 0.1), ("Noise barrier", 0.5)):
            beside = substring(self.line, start, start + 0.2, normalized=True).offset_curve(3)
            sheet.add_lwpolyline(shapely.get_coordinates(beside), dxfattribs={"layer": layer})
        document.saveas("design.dxf")

    @cached_property
    def day(self):
        day = write_day_along(self.walk, Path())
        day.track.rename("track.gpx")
        day.sound.rename("meter.csv")
        for name, other in (("ecg.edf", "EEG Fp1"), ("eeg.edf", "ECG")):
            recording = edfio.read_edf(day.physiology)
            recording.drop_signals(other)
            recording.write(name)

    @cached_property
    def study(self):
        count = round(WALKS * self.size)
        walks = [
            walk.assign(walker=walk["walker"] + f"/{seed}")
            for seed in range(math.ceil(count / 32))
            for walk in simulate_cohort(seed=seed)
        ][:count]
        Path("walks").mkdir()
        for number, walk in enumerate(walks):
            walk.to_csv(f"walks/{number:03}.csv", index=False)
        pd.to_pickle(walks, "walks.pickle")
        return walks

    @cached_property
    def photos(self):
        """Blurred noise, which costs a network what a street does."""
        rng = np.random.default_rng(0)
        Path("photos").mkdir()
        for number in range(round(PHOTOS * self.size)):
            blots = Image.fromarray(rng.integers(256, size=(60, 80, 3), dtype=np.uint8))
            blots.resize((1600, 1200)).save(f"photos/{number:04}.jpg")

    @cached_property
    def city(self):
        city = simulated_city(self.size / 10)
        parts = {name: getattr(city, name) for name in ("points", "streets", "pois", "districts", "prices")}
        for name, table in parts.items():
            if isinstance(table, gpd.GeoDataFrame):
                table.to_file(f"{name}.gpkg")
            else:
                pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
        return parts


def _messages(content):
    while content:
        (length,) = struct.unpack(">I", content[:4])
        end = 4 + length + fileformat_pb2.BlobHeader.FromString(content[4 : 4 + length]).datasize
        yield zlib.decompress(fileformat_pb2.Blob.FromString(content[4 + length : end]).zlib_data)
        content = content[end:]


def _moved(message, east_deg, id_step):
    """Each list of ids is stored as differences, so moving its first moves them all."""
    block = osmformat_pb2.PrimitiveBlock.FromString(message)
    block.lon_offset += int(east_deg * 1e9)
    for group in block.primitivegroup:
        for element in (*group.ways, *group.relations):
            element.id += id_step
        for ids in (
            group.dense.id,
            *(way.refs for way in group.ways),
            *(one.memids for one in group.relations),
        ):
            if ids:
                ids[0] += id_step
    return block
