"""A design from GIS or CAD, and where on earth it lies."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer
from pyproj.aoi import AreaOfInterest
from pyproj.database import query_crs_info
from pyproj.enums import PJType
from pyproj.exceptions import ProjError

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Datum, Floats
from streetphys_core.readers import files
from streetphys_core.readers.layers import FEATURE_SUFFIXES, Layer, in_wgs84, stored_layers

DESIGN_SUFFIXES = (".dxf", *FEATURE_SUFFIXES)
MAX_DESIGN_MB = 30
MAX_FEATURES = 100_000
NEAR_M = 300
"""A drawing lies on a route if some of it is this near."""

_UNITS = {"metres": 1.0, "millimetres": 0.001, "centimetres": 0.01}
_SAME_PLACE_M = 2.0
_DATUM_SHIFT_M = 2000
_SAMPLE = 400


@dataclass(frozen=True)
class Placement:
    """A coordinate system, and the unit in which the drawing gives its coordinates."""

    crs: str
    name: str
    unit: str
    scale: float
    """From the drawing's unit to the system's own."""

    def __str__(self) -> str:
        return f"{self.name} ({self.crs}), drawn in {self.unit}"

    def applied(self, features: pd.DataFrame) -> pd.DataFrame:
        """All features in WGS 84. What cannot lie on earth, as a title block may not, loses its shape."""
        back = Transformer.from_crs(self.crs, WGS84, always_xy=True)
        shapes, loose = features["geometry"].to_numpy(object, copy=True), ~features["placed"].to_numpy()
        xy, shape = shapely.get_coordinates(shapes[loose], return_index=True)
        lon_lat = np.column_stack(back.transform(*(xy * self.scale).T))
        lost = ~(np.abs(lon_lat) <= [180, 90]).all(axis=1)
        shapes[loose] = shapely.set_coordinates(shapes[loose], np.where(lost[:, None], 0, lon_lat))
        shapes[np.flatnonzero(loose)[shape[lost]]] = None
        return features.assign(geometry=shapes, placed=True)


def read_design(path: Path, *, datum: Datum = "wgs84") -> pd.DataFrame:
    """A row per shape, with its fields, `layer` and `geometry`. Where `placed`, that is in WGS 84.

    The other rows, as those of a DXF, name no coordinate system and need a `Placement`.
    """
    if files.suffix_of(path) in (".dwg", ".dgn"):
        raise InputError(f"{path.name} is in a CAD program's own format. Export it from there as DXF.")
    cad = files.format_of(path, DESIGN_SUFFIXES) == ".dxf"
    files.read_head(path, 1, limit=MAX_DESIGN_MB * files.MB)
    layers: dict[str, Layer]
    if cad:
        from streetphys_core.readers.dxf import read_dxf  # ezdxf is slow to import.

        layers = {"": (read_dxf(path, most=MAX_FEATURES), None)}
    else:
        layers = stored_layers(path, folders=True)
    files.check_limit(path, sum(len(table) for table, _ in layers.values()), MAX_FEATURES, "features")
    tables = []
    for name, (table, crs) in layers.items():
        if not len(table):
            continue
        table = _in_lower_case(table)
        shapes = shapely.force_2d(table["geometry"].to_numpy(object))
        stated = crs is not None and (crs.is_geographic or crs.is_projected)
        xy = shapely.get_coordinates(shapes)
        # A drawing near a site's origin also has small numbers, but is more than one unit across.
        placed = stated or bool((np.abs(xy) <= 180).all() and (not cad or (np.abs(xy - xy[:1]) < 1).all()))
        table = table.assign(geometry=shapes, placed=placed)[shapely.get_num_coordinates(shapes) > 0]
        own = table.get("layer", pd.Series(index=table.index, dtype="str")).astype("str")
        table = table.assign(layer=own.fillna(Path(name).name or files.stem_of(path)))
        tables.append(in_wgs84(path, table, crs, datum) if placed else table)
    if not sum(map(len, tables)):
        raise InputError(
            f"{path.name} holds no points, lines or areas. Export it again with its features"
            f"{', from model space and with external references bound' if cad else ''}."
        )
    features = pd.concat(tables)
    return features.set_axis(pd.RangeIndex(1, len(features) + 1))


def placements(shapes: np.ndarray, route: Floats, *, crs: str | None = None) -> list[Placement]:
    """The ways to read these shapes' coordinates that put them on a route of (lon, lat), the nearest first.

    Every EPSG system for the route's area is tried, unless `crs` names one. The unit that a DXF states is
    often left at its template's, so each is tried. Of systems that agree, the most local one is kept.
    """
    xy = shapely.get_coordinates(shapely.centroid(shapes))
    xy, route = (points[:: len(points) // _SAMPLE + 1] for points in (xy, route))
    found: list[tuple[float, Floats, Placement]] = []
    for system in [_named(crs)] if crs else _systems_at(*route[len(route) // 2].round(2).tolist()):
        axis = system.axis_info[0]
        units = {unit: size / axis.unit_conversion_factor for unit, size in _UNITS.items()}
        units |= {"feet": 1.0, "inches": 1 / 12} if "foot" in axis.unit_name else {}
        for unit, scale in units.items():
            # The first, rough test takes the route's box, and skips the slow search for a change of datum.
            if _away_m(xy * scale, route, system, rough=True).min() < NEAR_M + _DATUM_SHIFT_M:
                away_m = _away_m(xy * scale, route, system, rough=False)
                if away_m.min() < NEAR_M and not any(
                    np.abs(away_m - other).max() < _SAME_PLACE_M for _, other, _ in found
                ):
                    placement = Placement(system.to_string(), system.name, unit, scale)
                    found.append((float(np.minimum(away_m, NEAR_M).mean()), away_m, placement))
    return [placement for _, _, placement in sorted(found, key=lambda fit: fit[0])]


def _in_lower_case(table: pd.DataFrame) -> pd.DataFrame:
    """Fields that differ only in case, as those of merged exports do, become one."""
    fields: dict[str, pd.Series] = {}
    for name, cells in table.items():
        key = str(name).lower()
        fields[key] = fields[key].astype(object).fillna(cells) if key in fields else cells
    return pd.DataFrame(fields)


def _named(crs: str) -> CRS:
    try:
        system = CRS.from_user_input(crs.strip())
    except ProjError as error:
        raise InputError(
            f"{crs} is not a coordinate system that we know. Write it like EPSG:27700."
        ) from error
    if not system.is_projected:
        raise InputError(f"{crs} is not a map grid in metres or feet. Give the one that the drawing uses.")
    return system


def _systems_at(lon: float, lat: float) -> list[CRS]:
    """Projected systems for a place, the most local first."""
    found = query_crs_info("EPSG", PJType.PROJECTED_CRS, AreaOfInterest(lon, lat, lon, lat))
    found.sort(
        key=lambda info: (
            shapely.box(*info.area_of_use.bounds).area if info.area_of_use else np.inf,
            -int(info.code),
        )
    )
    return [CRS.from_epsg(info.code) for info in found]


def _away_m(xy: Floats, route: Floats, system: CRS, *, rough: bool) -> Floats:
    try:
        line = np.column_stack(_onto(system.srs, rough).transform(*route.T))
    except ProjError:  # PROJ lacks the formulas of a few systems.
        return np.full(len(xy), np.inf)
    if not np.isfinite(line).all():
        return np.full(len(xy), np.inf)
    walked = shapely.LineString(line)
    away = shapely.distance(shapely.points(xy), walked.envelope if rough else walked)
    return np.asarray(away * system.axis_info[0].unit_conversion_factor)


@lru_cache(maxsize=512)
def _onto(crs: str, rough: bool) -> Transformer:
    return Transformer.from_crs(CRS(crs).geodetic_crs if rough else WGS84, crs, always_xy=True)
