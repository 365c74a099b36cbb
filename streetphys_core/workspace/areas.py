"""Areas: a map, perhaps a boundary, and the user's counts and layers. A screening is kept only as a cache."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import geopandas as gpd
import shapely

from streetphys_core.area.paths import walk_on
from streetphys_core.area.survey import check_boundary, read_area_map
from streetphys_core.atomic import replacing
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.places.corrections import Layer
from streetphys_core.places.traffic import with_counts
from streetphys_core.readers.osm import Extract
from streetphys_core.resources import ASSETS
from streetphys_core.walk import DEFAULT_PACE_M_S
from streetphys_core.workspace import routes
from streetphys_core.workspace.kinds import SavedArea, SavedLayer, SavedMap, SavedRoute
from streetphys_core.workspace.maps import WHOLE_MAP_MB, map_path
from streetphys_core.workspace.store import Named, Workspace, clean_name


def save_area(workspace: Workspace, saved: SavedArea, boundary: shapely.Geometry | None) -> SavedArea:
    """Store an area with this boundary, which must lie on its map."""
    if boundary is not None:
        check_boundary(boundary, workspace.load(SavedMap, saved.map).bounds)
    wkt = None if boundary is None else shapely.to_wkt(boundary, rounding_precision=-1)
    return workspace.save(saved.changed(boundary=wkt))


def boundary_of(workspace: Workspace, saved: SavedArea) -> shapely.Geometry | None:
    """Of a map that is too large to read whole, only the part that is known to be there."""
    if saved.boundary is not None:
        return shapely.from_wkt(saved.boundary)
    with workspace.opening(path := map_path(workspace, saved.map)):
        large = path.stat().st_size > WHOLE_MAP_MB * 1e6
    return shapely.box(*workspace.load(SavedMap, saved.map).bounds) if large else None


def area_map(workspace: Workspace, saved: SavedArea) -> Extract:
    """The map in and around an area, with the user's traffic counts on its roads."""
    boundary = boundary_of(workspace, saved)
    extract, _ = read_area_map(map_path(workspace, saved.map), boundary.bounds if boundary else None)
    return with_counts(extract, area_layers(workspace, saved))


def area_layers(workspace: Workspace, saved: SavedArea) -> tuple[Layer, ...]:
    return tuple(Layer(one.kind, one.name, _table(workspace, saved, one)) for one in saved.layers)


def walker_counts(workspace: Workspace, saved: SavedArea) -> gpd.GeoDataFrame | None:
    return None if saved.walkers is None else _table(workspace, saved, saved.walkers)


def add_layer(workspace: Workspace, saved: SavedArea, layer: Layer) -> SavedArea:
    entry = SavedLayer(name=clean_name(layer.name), kind=layer.kind)
    return _with_table(workspace, saved.changed(layers=(*saved.layers, entry)), entry, layer.features)


def add_walkers(workspace: Workspace, saved: SavedArea, name: str, counts: gpd.GeoDataFrame) -> SavedArea:
    """These counts take the place of any earlier ones."""
    entry = Named(name=clean_name(name))
    changed = _with_table(workspace, saved.changed(walkers=entry), entry, counts)
    if saved.walkers is not None:
        workspace.remove(_table_path(workspace, saved, saved.walkers))
    return changed


def remove_table(workspace: Workspace, saved: SavedArea, entry: Named) -> SavedArea:
    """Take away a layer, or the counts of walkers."""
    layers = tuple(one for one in saved.layers if one != entry)
    walkers = None if saved.walkers == entry else saved.walkers
    changed = workspace.save(saved.changed(layers=layers, walkers=walkers))
    workspace.remove(_table_path(workspace, saved, entry))
    return changed


def save_as_route(workspace: Workspace, saved: SavedArea, name: str, line: shapely.LineString) -> SavedRoute:
    """A line through an area as a route with its map and layers. A line that is saved already stays one."""
    walk = walk_on(line)
    with workspace.writing():
        if (route := routes.route_holding(workspace, walk)) is None:
            route = routes.add_route(workspace, name, walk, pace_m_s=DEFAULT_PACE_M_S)
            route = workspace.save(route.changed(map=saved.map))
            for layer in area_layers(workspace, saved):
                with suppress(InputError):  # It has nothing near this line.
                    route = routes.add_layer(workspace, route, layer)
    return route


def screening_key(workspace: Workspace, saved: SavedArea) -> str:
    """It changes with all that a screening depends on: the map, the boundary, the layers and the program."""
    with workspace.opening(path := map_path(workspace, saved.map)):
        file = path.stat()
    layers = [one.id for one in saved.layers]
    facts = saved.map, file.st_size, file.st_mtime_ns, saved.boundary, layers, _program()
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def kept_screening(
    workspace: Workspace, saved: SavedArea, screen: Callable[[], Mapping[str, bytes]]
) -> Mapping[str, bytes]:
    """The files that `screen` makes, from the cache if it holds them. A damaged cache is made anew."""
    path = workspace.folder(saved) / "screened" / f"{screening_key(workspace, saved)}.zip"
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
    files = screen()
    with suppress(WorkspaceError), workspace.writing():  # On a full disk it is screened each time.
        if workspace.find(SavedArea, saved.id):
            workspace.remove(path.parent)
            with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
    return files


@cache
def _program() -> str:
    digest = hashlib.sha256()
    for path in sorted([*Path(__file__).parents[1].rglob("*.py"), *ASSETS.glob("*/*.json")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _with_table(workspace: Workspace, saved: SavedArea, entry: Named, table: gpd.GeoDataFrame) -> SavedArea:
    path = _table_path(workspace, saved, entry)
    with workspace.adding(workspace.folder(saved), path):
        with replacing(path) as scratch:
            table.to_parquet(scratch)
        return workspace.save(saved)


def _table(workspace: Workspace, saved: SavedArea, entry: Named) -> gpd.GeoDataFrame:
    with workspace.opening(path := _table_path(workspace, saved, entry)):
        return gpd.read_parquet(path)


def _table_path(workspace: Workspace, saved: SavedArea, entry: Named) -> Path:
    return workspace.folder(saved) / "layers" / f"{entry.id}.parquet"
