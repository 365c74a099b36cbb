"""Cities: scored points and streets, with any points of interest, districts and prices."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import geopandas as gpd
import pandas as pd

from streetphys_core.atomic import replacing
from streetphys_core.city.data import City
from streetphys_core.city.estimate import estimated_points
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84
from streetphys_core.perception.from_shares import FROM_MAP_LABEL
from streetphys_core.readers.city_layers import read_pois, streets_of, with_category_names
from streetphys_core.readers.osm import read_extract
from streetphys_core.readers.scored_points import label_of
from streetphys_core.workspace.kinds import SavedCity, SavedMap
from streetphys_core.workspace.maps import map_path
from streetphys_core.workspace.store import Workspace, new_id

_WITH_GEOMETRY = ("streets", "districts")


def save_city(workspace: Workspace, saved: SavedCity, parts: Mapping[str, pd.DataFrame]) -> SavedCity:
    """Store these tables in place of any that the city had for the same parts."""
    if "points" not in {*saved.parts, *parts}:
        raise InputError("A city needs scored points, an album or a map. Add one first.")
    folder, fresh = workspace.folder(saved), {name: new_id() for name in parts}
    with workspace.adding(folder):
        for name, table in parts.items():
            with replacing(folder / f"{fresh[name]}.parquet") as scratch:
                table.to_parquet(scratch)
        result = workspace.save(saved.changed(parts=saved.parts | fresh))
        for name in saved.parts.keys() & fresh.keys():
            workspace.remove(folder / f"{saved.parts[name]}.parquet")
    return result


def update_city(
    workspace: Workspace, saved: SavedCity, given: Mapping[str, pd.DataFrame], **fields: Any
) -> SavedCity:
    """Save a city with new tables and fields. Its map gives what it lacks, afresh if the map changes."""
    city, parts = saved.changed(**fields), dict(given)
    if "pois" in given:
        city = city.changed(categories={})
    mapped = set(saved.mapped) - given.keys()
    needed = {"streets", "pois", "points"} - {*saved.parts, *given}
    needed |= mapped if city.map != saved.map else mapped & {"points"} if "streets" in given else set()
    if city.map is not None and needed:
        path = map_path(workspace, city.map)
        extract = read_extract(path, bounds=workspace.load(SavedMap, city.map).bounds)
        if "streets" in needed:
            parts["streets"] = streets_of(extract)
        if "pois" in needed:
            with suppress(InputError):  # A map may have none.
                parts["pois"] = read_pois(path)
        if "points" in needed:
            streets = parts["streets"] if "streets" in parts else load_city(workspace, saved).streets
            parts["points"] = estimated_points(streets, extract)
            city = city.changed(from_map=True, label=FROM_MAP_LABEL)
    return save_city(
        workspace, city.changed(mapped=tuple(sorted(mapped | (parts.keys() - given.keys())))), parts
    )


def load_city(workspace: Workspace, saved: SavedCity) -> City:
    """A city that was given no streets has an empty layer of them."""
    tables = {"streets": gpd.GeoDataFrame({"name": pd.Series(dtype="str")}, geometry=[], crs=WGS84)}
    for name, id in saved.parts.items():
        with workspace.opening(path := workspace.folder(saved) / f"{id}.parquet"):
            tables[name] = gpd.read_parquet(path) if name in _WITH_GEOMETRY else pd.read_parquet(path)
    if "pois" in tables and saved.categories:
        tables["pois"] = with_category_names(tables["pois"], saved.categories)
    label = FROM_MAP_LABEL if saved.from_map else label_of(tables["points"]) or saved.label
    return City(**tables, label=label, from_map=saved.from_map)


def coded_categories(workspace: Workspace, saved: SavedCity) -> list[str]:
    """The categories of its points of interest that are mere numbers, in order."""
    if "pois" not in saved.parts:
        return []
    with workspace.opening(path := workspace.folder(saved) / f"{saved.parts['pois']}.parquet"):
        categories = pd.read_parquet(path, columns=["category"])["category"].astype("str").unique()
    return sorted(filter(str.isdecimal, categories), key=int)
