"""Made-up maps, drawn in metres and written as real .osm.pbf files."""

import itertools
import tempfile
import zlib
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyrosm.proto import fileformat_pb2, osmformat_pb2

from streetphys_core.geo import WGS84, LocalPlane
from streetphys_core.readers.osm import read_extract

PLANE = LocalPlane(-33.9, -70.7)


def at(*xy):
    lat, lon = PLANE.to_degrees(np.array(xy, dtype=float))
    return pd.DataFrame({"lat": lat, "lon": lon})


def walk_along(*corners):
    """A walk at one metre a second."""
    line = shapely.LineString(corners)
    t = np.arange(int(line.length) + 1)
    return at(*shapely.get_coordinates(line.interpolate(t))).assign(t=t, distance=t * 1.0)


def features(shapes, **columns):
    return gpd.GeoDataFrame(columns, geometry=list(shapes), crs=PLANE.crs).to_crs(WGS84)


def way(*xy, **tags):
    return xy, tags


def area(west, south, east, north, **tags):
    return way((west, south), (east, south), (east, north), (west, north), (west, south), **tags)


def street(highway="residential", y=0, **tags):
    return way((-450, y), (0, y), (450, y), highway=highway, **tags)


def canyon(half_width=10, height="20"):
    return [
        area(-400, half_width, 400, half_width + 15, building="yes", height=height),
        area(-400, -half_width - 15, 400, -half_width, building="yes", height=height),
    ]


def blob(kind, message):
    raw = message.SerializeToString()
    body = fileformat_pb2.Blob(raw_size=len(raw), zlib_data=zlib.compress(raw)).SerializeToString()
    header = fileformat_pb2.BlobHeader(type=kind, datasize=len(body)).SerializeToString()
    return len(header).to_bytes(4, "big") + header + body


def write_town(path, *things, half_size=500):
    """Each thing is (positions, tags); one position makes a node. `half_size=None` states no bounds."""
    header = osmformat_pb2.HeaderBlock(required_features=["OsmSchema-V0.6", "DenseNodes"])
    if half_size:
        corners = (at((-half_size, -half_size), (half_size, half_size)) * 1e9).astype(int)
        header.bbox.bottom, header.bbox.top = corners["lat"]
        header.bbox.left, header.bbox.right = corners["lon"]
    words = ["", *{word for _, tags in things for word in itertools.chain(*tags.items())}]
    places = {xy: {} for positions, _ in things for xy in positions}
    places |= {positions[0]: tags for positions, tags in things if len(positions) == 1}
    ids = {xy: number for number, xy in enumerate(places, start=1)}
    nodes, ways = osmformat_pb2.PrimitiveBlock(), osmformat_pb2.PrimitiveBlock()
    for block in (nodes, ways):
        block.stringtable.s.extend(word.encode() for word in words)
    dense, lines = nodes.primitivegroup.add().dense, ways.primitivegroup.add().ways
    dense.id.extend([1] * len(places))
    for axis, degrees in at(*places).items():
        getattr(dense, axis).extend(np.diff((degrees * 1e7).round().astype(int), prepend=0))
    for tags in places.values():
        dense.keys_vals.extend([*map(words.index, itertools.chain(*tags.items())), 0])
    for number, (positions, tags) in enumerate(things, start=1):
        if len(positions) > 1:
            refs = np.diff([ids[xy] for xy in positions], prepend=0)
            lines.add(id=number, keys=map(words.index, tags), vals=map(words.index, tags.values()), refs=refs)
    path.write_bytes(blob("OSMHeader", header) + blob("OSMData", nodes) + blob("OSMData", ways))
    return path


def town(*things, half_size=500):
    with tempfile.TemporaryDirectory() as folder:
        return read_extract(write_town(Path(folder) / "town.osm.pbf", *things, half_size=half_size))
