"""Small files that stand for vast ones. Run as a module, it reads each under a cap on memory and time."""

import gzip
import json
import struct
import sys
import time
import zipfile
import zlib
from pathlib import Path

import ezdxf
import psutil
import pyarrow as pa
import pyarrow.parquet
import xlsxwriter

from streetphys_core.errors import InputError
from streetphys_core.readers.design import read_design
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.table import read_table
from streetphys_core.recordings.process import read_stream, usable_values
from streetphys_core.recordings.track import read_walk, read_walks
from tests.file_kinds import kml, read_photos, zipped

MB = 2**20
SPARE_MEMORY = 700 * MB
CPU_S = 60


def hollow(size):
    def write(path):
        with path.open("wb") as file:
            file.truncate(size)

    return write


def packed(piece, times):
    return lambda path: path.write_bytes(gzip.compress(piece) * times)


def text(content):
    return lambda path: path.write_text(content)


def vast_member(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("doc.kml", kml(""))
        archive.getinfo("doc.kml").file_size = 501 * MB


def understated_member(path):
    """Stored as it is, then relabelled as 2 GB of deflated zeros that claim to be 1 kB."""
    packer = zlib.compressobj(wbits=-15)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("doc.kml", (packer.compress(bytes(MB)) + packer.flush(zlib.Z_FULL_FLUSH)) * 2048)
        member = archive.getinfo("doc.kml")
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, 1000


def vast_png(path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )


def sheet(cells):
    def write(path):
        with xlsxwriter.Workbook(path) as book:
            page = book.add_worksheet()
            for cell in cells:
                page.write(*cell)

    return write


def repeated_parquet(path):
    column = pa.DictionaryArray.from_arrays(pa.array([0] * 20_000, pa.int32()), ["x" * 500_000])
    pyarrow.parquet.write_table(pa.table({"note": column}), path, store_schema=False)


def nested_blocks(path):
    drawing = ezdxf.new()
    drawing.blocks.new("0").add_point((0, 0))
    for level in range(1, 8):
        block = drawing.blocks.new(str(level))
        for place in range(20):
            block.add_blockref(str(level - 1), (place, level))
    drawing.modelspace().add_blockref("7", (0, 0))
    drawing.saveas(path)


def sound(path):
    return usable_values(read_stream(path, "sound"))


LAUGHS = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(10))
LONG_LINE = "<Placemark><LineString><coordinates>24.9,60.1 2.3,48.8</coordinates></LineString></Placemark>"
SPARSE = "".join(f"{n},{hour * 3600},{60 + hour / 50},24.9\n" for n in range(70) for hour in range(0, 48, 5))
CASES = {
    "large.csv": (hollow(501 * MB), read_walk, "500 MB"),
    "large.edf": (hollow(4097 * MB), lambda path: read_stream(path, "ecg"), "4,096 MB"),
    "large.dxf": (hollow(31 * MB), read_design, "30 MB"),
    "large.gpx": (hollow(201 * MB), read_walk, "200 MB"),
    "large.jpg": (hollow(201 * MB), read_photos, "200 MB"),
    "unpacked.csv.gz": (packed(b"0" * MB, 5000), read_walk, "500 MB unpacked"),
    "unpacked.kmz": (vast_member, read_walk, "500 MB unpacked"),
    "understated.kmz": (understated_member, read_walk, "damaged"),
    "unpacked.parquet": (repeated_parquet, read_table, "500 MB unpacked"),
    "unpacked.xlsx": (
        sheet([(row, 0, "x" * 32_000) for row in range(20_000)]),
        read_table,
        "500 MB unpacked",
    ),
    "members.zip": (
        lambda path: zipped(path, dict.fromkeys(map(str, range(10_001)), "")),
        read_layer,
        "10,000",
    ),
    "pixels.png": (vast_png, read_photos, "135 megapixels"),
    "rows.csv.gz": (packed(b"1\n" * MB, 10), read_walk, "10,000,000 rows"),
    "columns.csv": (text(("1," * 200_000 + "1\n") * 3), read_walk, "2,000 columns"),
    "cells.xlsx": (sheet([(0, 0, "a"), (1_000_000, 16_000, 1)]), read_table, "cells in a sheet"),
    "route.kml": (text(kml(LONG_LINE)), read_walk, "hours, past the limit of 48"),
    "walks.csv": (text("walker,t,lat,lon\n" + SPARSE), lambda path: read_walks([path]), "seconds of walking"),
    "years.csv": (text("t (s),LAeq\n0,60\n1,61\n2,62\n200000000,60\n"), sound, "days"),
    "nested.kml": (text(kml("<Folder>" * 100_000 + "</Folder>" * 100_000)), read_walk, "256 levels"),
    "nested.geojson": (text("[" * 100_000 + "]" * 100_000), read_layer, "not a readable"),
    "nested.csv": (
        text(f"a,wkt\n1,{'GEOMETRYCOLLECTION(' * 50_000}POINT(1 1){')' * 50_000}\n"),
        read_layer,
        "WKT",
    ),
    "nested.dxf": (nested_blocks, read_design, "100,000 features"),
    "entities.gpx": (text(f'<!DOCTYPE gpx [<!ENTITY a0 "ha">{LAUGHS}]><gpx>&a10;</gpx>'), read_walk, "entit"),
}


def main(folder):
    import resource  # Windows has none, and imports this module for its cases.

    for name, (write, _, _) in CASES.items():
        write(folder / name)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + SPARE_MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))
    for name, (_, read, _) in CASES.items():
        start_s, message = time.process_time(), "accepted"
        try:
            read(folder / name)
        except InputError as error:
            message = str(error)
        print(json.dumps([name, message, round(time.process_time() - start_s, 2)]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
