"""What OpenStreetMap's tags mean, as its wiki defines them.

Each function takes a table with a row for each feature and a column for each of `TAGS`.
"""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

_GREEN = {
    "wood": ("wood", "forest", "orchard", "trees"),
    "scrub": ("scrub", "shrubbery", "heath", "wetland", "vineyard", "plant_nursery"),
    "grass": ("grass", "grassland", "meadow", "flowerbed", "farmland", "golf_course", "recreation_ground"),
    "park": ("park", "garden", "cemetery", "grave_yard", "allotments", "village_green", "dog_park", "common"),
}
_GROUNDS = {
    "square": ("pedestrian", "footway", "marketplace"),
    "parking": ("parking",),
    "paved": (
        *("service", "platform", "railway", "industrial", "port", "pitch"),
        *("beach", "sand", "shingle", "scree", "bare_rock"),
    ),
    "construction": ("construction",),
}
_WATER = {"water": ("water", "reservoir", "basin", "riverbank", "dock")}
GREEN, GROUNDS = tuple(_GREEN), tuple(_GROUNDS)
_FIELD_SPORTS = "soccer|football|rugby|cricket|baseball|softball|gaelic|golf|bowls|croquet|lacrosse"
_RAILS = {"tram": ("tram", "light_rail"), "train": ("rail", "subway", "narrow_gauge")}
_VENUES = ("cafe", "restaurant", "bar", "pub", "fast_food", "ice_cream", "marketplace", "playground")
_SCHOOLS = ("school", "kindergarten")
_HOMES = (
    "yes",
    "residential",
    "apartments",
    "house",
    "detached",
    "semidetached_house",
    "terrace",
    "dormitory",
)
"""Most buildings of no stated kind are homes."""
_NOT_THERE = ("no", "proposed", "planned", "razed", "demolished", "dismantled", "destroyed", "collapsed")
_WALLS_M = {"hedge": 1.5, "wall": 1.5, "noise_barrier": 3.0, "city_wall": 6.0}
"""How high each barrier is taken to be where the map does not say."""
STOREY_M = 3.2
_METRES = {"": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "feet": 0.3048, "'": 0.3048}

_NO_WALKING = ("motorway", "motorway_link", "busway", "bus_guideway", "raceway", "via_ferrata")
_CARS = ("motorcar", "motor_vehicle", "vehicle", "access")
"""The keys that say whether a car may pass. The first that a way has overrules the rest."""
_BUSES = 0.15
_TRAFFIC = {
    "no": 0.0,
    **dict.fromkeys(("agricultural", "forestry", "emergency", "military"), 0.01),
    **dict.fromkeys(("private", "permit", "delivery", "customers", "residents"), 0.1),
    **dict.fromkeys(("bus", "psv"), _BUSES),
    "destination": 0.3,
}
"""The share of a road's usual traffic that is assumed to be left under each restriction."""
_ALLOWED = ("yes", "designated", "permissive", "official", "destination", "customers")
_ACCESS_ROADS = ("service", "living_street", "pedestrian", "track")
"""Their usual traffic is local and slow already."""

_STEEP_PERCENT = 15.0
"""What an incline that is only called steep is taken to be."""
_MILE_KM = 1.609344
_FASTEST_KM_H = 130
_IMPLICIT = {
    "walk": {"": 7},
    "none": {"": _FASTEST_KM_H},
    "living_street": {"": 20, "at": 7, "de": 7, "nl": 15},
    "bicycle_road": {"": 30},
    "urban": {"": 50, "ar": 40, "be-bru": 30, "by": 60, "ph": 40, "ru": 60, "gb": 30},
    "rural": {
        "": 90,
        "gb": 60,
        **dict.fromkeys(("be-bru", "be-vlg", "se"), 70),
        **dict.fromkeys(("at", "de"), 100),
        **dict.fromkeys(("ch", "dk", "fi", "fr", "nl", "no"), 80),
    },
    "trunk": {"": 110, "at": 100, "ch": 100, "es": 90, "nl": 100, "ro": 100},
    "expressway": {"": 120},
    "motorway": {"": 130, "be": 120, "by": 110, "ch": 120, "es": 120, "no": 110, "ru": 110, "gb": 70},
    "nsl_restricted": {"gb": 30},
    "nsl_single": {"gb": 60},
    "nsl_dual": {"gb": 70},
}
"""The limit that the law sets for a kind of road, by country ("" is any other), in that country's unit."""
_SPEED_ZONES = ("zone:maxspeed", "maxspeed:type", "source:maxspeed", "zone:traffic")

WANTED = {
    **dict.fromkeys(("building", "building:part", "highway", "railway", "shop"), True),
    **dict.fromkeys(("natural", "landuse", "landcover", "leisure"), True),
    "amenity": ["parking", "grave_yard", *_VENUES, *_SCHOOLS],
    "waterway": ["riverbank", "dock"],
    "barrier": list(_WALLS_M),
    "wall": ["noise_barrier"],
    "fence_type": ["noise_barrier"],
}
"""The features that are read: each key, with any value or with these."""
TAGS = (
    *WANTED,
    *("height", "min_height", "building:levels", "building:min_level", "roof:levels", "diameter_crown"),
    *("layer", "level", "tunnel", "covered", "cutting", "indoor", "location", "parking"),
    *("name", "area", "surface", "sport", "intermittent", "service", "junction", "oneway"),
    *("foot", "motorroad", "bus", "psv", *_CARS, "lanes", "lanes:forward", "lanes:backward"),
    *("bridge", "footway", "wheelchair", "incline"),
    *("maxspeed", "maxspeed:forward", "maxspeed:backward", *_SPEED_ZONES),
)


def metres(values: pd.Series) -> pd.Series:
    """Lengths such as 12, "12,5 m", "40 ft" and 7'4", in metres."""

    def read(text: str) -> float:
        found = re.match(r"(\d*\.?\d+) ?(cm|mm|ft|feet|'|) ?(?:(\d+) ?(?:\"|''|in))?", text)
        return float(found[1]) * _METRES[found[2]] + float(found[3] or 0) * 0.0254 if found else np.nan

    return _each(values, read)


def numbers(values: pd.Series) -> pd.Series:
    """The number that each value starts with, as in "2;3"."""
    return _each(
        values, lambda text: float(found[0]) if (found := re.match(r"-?\d*\.?\d+", text)) else np.nan
    )


def _each(values: pd.Series, read: Callable[[str], float]) -> pd.Series:
    """A map has few distinct values, so each is read once."""
    codes, distinct = values.factorize()
    found = [read(text.strip().lower().replace(",", ".")) for text in distinct]
    return pd.Series(np.array([*found, np.nan])[codes], values.index)


def _is_set(values: pd.Series) -> pd.Series:
    return values.notna() & (values != "no")


def enclosed(tags: pd.DataFrame) -> pd.Series:
    """Indoors or under the ground. An archway is neither, and `layer` alone only says what crosses above."""
    tunnel = _is_set(tags["tunnel"]) & ~tags["tunnel"].isin(["building_passage", "passage"])
    buried = tags["location"].isin(["underground", "underwater"])
    top_level = _each(tags["level"], lambda text: max(map(float, re.findall(r"(?<!\d)-?\d+", text) or [0])))
    decked_over = (numbers(tags["layer"]) < 0) & (_is_set(tags["covered"]) | (top_level < 0))
    return tunnel | _indoor(tags) | buried | decked_over


def _indoor(tags: pd.DataFrame) -> pd.Series:
    return _is_set(tags["indoor"]) | (tags["highway"] == "corridor") | (tags["location"] == "indoor")


def at_street_level(tags: pd.DataFrame) -> pd.Series:
    return ~enclosed(tags) & ~tags["location"].isin(["roof", "rooftop"])


def is_highway_area(tags: pd.DataFrame) -> pd.Series:
    """A closed road or path is a loop, whatever else it encloses, unless it is mapped as an area."""
    return (tags["area"] == "yes") | (tags["osm_type"] == "relation") | (tags["highway"] == "platform")


def area_kinds(tags: pd.DataFrame) -> pd.Series:
    """What covers the ground of each area: one of GREEN or GROUNDS, water, or NaN."""
    kind = _kinds(tags["highway"].where(is_highway_area(tags)), _GROUNDS)
    # What grows or lies on an area says more than what the area is for.
    for key in ("natural", "landcover", "waterway", "landuse", "leisure", "amenity"):
        kind = kind.fillna(_kinds(tags[key], _WATER | _GREEN | _GROUNDS))
    field = (tags["leisure"] == "pitch") & tags["sport"].str.contains(_FIELD_SPORTS) & tags["surface"].isna()
    kind = kind.mask(field | (kind.isin(GROUNDS) & (tags["surface"] == "grass")), "grass")
    kind = kind.mask(kind.isna() & (tags["barrier"] == "hedge") & (tags["area"] == "yes"), "scrub")
    unseen_water = (kind == "water") & (_is_set(tags["covered"]) | (tags["intermittent"] == "yes"))
    unseen_parking = (kind == "parking") & tags["parking"].isin(["underground", "rooftop"])
    return kind.where(at_street_level(tags) & ~unseen_water & ~unseen_parking)


def _kinds(values: pd.Series, kinds: dict[str, tuple[str, ...]]) -> pd.Series:
    return values.map({value: kind for kind, own in kinds.items() for value in own}).astype("str")


def rail_kinds(tags: pd.DataFrame) -> pd.Series:
    """Tram or train for a running line in the open; NaN for the rest, since sidings are mostly silent."""
    return _kinds(tags["railway"], _RAILS).where(~enclosed(tags) & tags["service"].isna())


def is_venue(tags: pd.DataFrame) -> pd.Series:
    shop = _is_set(tags["shop"]) & (tags["shop"] != "vacant")
    return shop | tags["amenity"].isin(_VENUES) | tags["leisure"].isin(_VENUES)


def destination_kinds(tags: pd.DataFrame) -> pd.Series:
    """What people walk to: a school, playground, station, stop or shop, which takes in cafés; else NaN."""
    kinds = {
        "school": tags["amenity"].isin(_SCHOOLS) | tags["building"].isin(_SCHOOLS),
        "playground": tags["leisure"] == "playground",
        "station": tags["railway"].isin(["station", "halt"]),
        "stop": tags["railway"].isin(["tram_stop", "subway_entrance"]) | (tags["highway"] == "bus_stop"),
        "shop": is_venue(tags),
    }
    kind = pd.Series(np.select(list(kinds.values()), list(kinds), ""), tags.index, dtype="str")
    return kind.where(kind != "")


def wall_heights(tags: pd.DataFrame) -> pd.Series:
    """The metres of each free-standing wall or hedge; NaN for one that only holds back earth or water."""
    against_noise = (tags["wall"] == "noise_barrier") | (tags["fence_type"] == "noise_barrier")
    usual = tags["barrier"].mask(against_noise, "noise_barrier").map(_WALLS_M).astype(float)
    stated = metres(tags["height"])
    # The height of a walled building is the building's.
    height = stated.where(stated.between(0.1, 30) & tags["building"].isna(), usual)
    return height.where(usual.notna() & ~tags["wall"].isin(["retaining_wall", "seawall"]) & ~enclosed(tags))


def building_sizes(tags: pd.DataFrame) -> pd.DataFrame:
    """`height_m` (NaN if unknown), `base_m`, `part` and `home` of buildings and parts with walls in sight."""
    storeys = numbers(tags["building:levels"]) + numbers(tags["roof:levels"]).fillna(0) / 2
    height = metres(tags["height"]).fillna(storeys.where(storeys > 0) * STOREY_M + 1)
    base = metres(tags["min_height"]).fillna(numbers(tags["building:min_level"]) * STOREY_M)
    kind = tags["building"].where(_is_set(tags["building"]), tags["building:part"])
    kind = kind.mask(kind.isna() & (tags["parking"] == "multi-storey"), "parking")
    base = base.fillna((kind == "bridge") * 1.5 * STOREY_M).clip(0, 900)
    # Mappers seldom say "underground" of a garage or station: they give it a low layer and no storeys.
    below = (numbers(tags["layer"]) < 0) | (tags["parking"] == "underground") | (storeys == 0)
    sunken = (tags["location"] == "underground") | (below & height.isna() & tags["location"].isna())
    open_sided = kind.isin(["roof", "carport", "balcony"]) | (tags["wall"] == "no")
    height = height.where(height.between(1, 900))
    part = _is_set(tags["building:part"]) & ~_is_set(tags["building"])
    stands = kind.notna() & ~kind.isin(_NOT_THERE) & ~sunken & ~open_sided
    return pd.DataFrame({"height_m": height, "base_m": base, "part": part, "home": kind.isin(_HOMES)})[stands]


def is_way(tags: pd.DataFrame) -> pd.Series:
    """A road or path that is there today."""
    no_way = (*_NOT_THERE, "abandoned", "disused", "construction", "elevator", "services", "rest_area")
    return tags["highway"].notna() & ~tags["highway"].isin(no_way)


def way_columns(tags: pd.DataFrame) -> pd.DataFrame:
    """The columns of `Extract.streets`."""
    highway, roundabout = tags["highway"], tags["junction"].isin(["roundabout", "circular"])
    implied = tags["oneway"].isna() & (roundabout | (highway == "motorway"))
    oneway = implied | tags["oneway"].isin(["yes", "true", "1", "-1", "reversible", "alternating"])
    lanes = numbers(tags["lanes"]).fillna(numbers(tags["lanes:forward"]) + numbers(tags["lanes:backward"]))
    return pd.DataFrame(tags[["name", "highway", "footway", "surface"]]).assign(
        walkable=_walkable(tags),
        enclosed=enclosed(tags),
        indoor=_indoor(tags),
        cutting=_is_set(tags["cutting"]),
        bridge=_is_set(tags["bridge"]),
        no_wheelchair=tags["wheelchair"] == "no",
        incline_percent=_each(tags["incline"], _incline_percent),
        oneway=oneway,
        roundabout=roundabout,
        motor=_motor(tags),
        lanes=lanes.clip(1, 12),
        speed_km_h=_speed_km_h(tags, oneway),
    )


def _incline_percent(text: str) -> float:
    """How steep, up or down, from values such as "-12%" and "10°"; NaN for "up" and "down"."""
    if found := re.match(r"[-+<>~ ]*(\d*\.?\d+) ?(°?)", text):
        return float(100 * np.tan(np.radians(float(found[1])))) if found[2] else float(found[1])
    return _STEEP_PERCENT if "steep" in text else np.nan


def _walkable(tags: pd.DataFrame) -> pd.Series:
    barred = tags["highway"].isin(_NO_WALKING) | (tags["motorroad"] == "yes")
    barred |= tags["access"].isin(["no", "private", "permit", "military", "emergency"])
    barred |= tags["foot"].isin(["no", "private", "permit", "use_sidepath"])
    return ~barred | tags["foot"].isin(_ALLOWED)


def _motor(tags: pd.DataFrame) -> pd.Series:
    def left(text: str) -> float:
        return max(_TRAFFIC.get(who.strip(), 1.0) for who in text.split(";"))

    share = _each(_first_stated(tags, _CARS), left).fillna(1)
    share = share.mask((share >= _TRAFFIC["private"]) & tags["highway"].isin(_ACCESS_ROADS), 1)
    buses = _first_stated(tags, ("bus", "psv")).isin(_ALLOWED)
    return share.clip(lower=buses * _BUSES).mask(tags["highway"] == "busway", 1)


def _first_stated(tags: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    found = tags[keys[0]]
    for key in keys[1:]:
        found = found.fillna(tags[key])
    return found


def _speed_km_h(tags: pd.DataFrame, oneway: pd.Series) -> pd.Series:
    """The limit, as a mean over the directions that are driven. A sign overrules the zone that it is in."""
    limit = _each(tags["maxspeed"], _limit_km_h)
    for key in _SPEED_ZONES:
        limit = limit.fillna(_each(tags[key], _limit_km_h).mask(tags["highway"].isin(_ACCESS_ROADS)))
    against = tags["oneway"] == "-1"
    forward = _each(tags["maxspeed:forward"], _limit_km_h).fillna(limit).mask(against)
    backward = _each(tags["maxspeed:backward"], _limit_km_h).fillna(limit).mask(oneway & ~against)
    return ((forward + backward) / 2).fillna(forward).fillna(backward).clip(5, _FASTEST_KM_H)


def _limit_km_h(text: str) -> float:
    """From values such as 50, "20 mph", "DE:zone30", "GB:nsl_single" and "walk"; NaN for "signals"."""
    region, _, rule = re.sub("^uk:", "gb:", text).partition(":") if ":" in text else ("", "", text)
    country = region.partition("-")[0]
    if stated := re.match(r"(?:zone:?)?([1-9]\d{0,2}(?:\.\d+)?) ?(mph|km/?h|kph|) ?(?:$|;)", rule):
        limit, unit = float(stated[1]), stated[2]
    else:
        by_country = _IMPLICIT.get(rule, {})
        limit, unit = by_country.get(region, by_country.get(country, by_country.get("", np.nan))), ""
        country = country if country in by_country else ""
    return limit * _MILE_KM if unit == "mph" or (not unit and country in ("gb", "us")) else limit
