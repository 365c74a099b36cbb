"""A city's streets, points of interest, districts and prices, from layers, tables or a map."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from types import MappingProxyType

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.geo import WGS84, Datum
from streetphys_core.quantities import CRITERIA, ELEMENT_PREFIX, ESTIMATE, HIGH, LOW, SHARES
from streetphys_core.readers.cells import Column, DecimalMark, columns_missing, columns_needed, name_key
from streetphys_core.readers.files import format_of
from streetphys_core.readers.layers import LAYER_SUFFIXES, OWN, read_layer
from streetphys_core.readers.osm import Extract, is_extract, opened, read_extract
from streetphys_core.readers.table import LAT, TABLE_SUFFIXES, header_of, headers, read_table

# Paper B's Table 1: each name, the first two digits of Amap's type code, Amap's name, and OSM's tags.
# A key alone stands for all of its values that no category names.
_TABLE = (
    ("Auto Service", "01", "汽车服务", "amenity=fuel,charging_station,car_wash,car_rental,car_sharing"),
    ("Auto Dealer", "02", "汽车销售", "shop=car,truck,caravan"),
    ("Auto Repair", "03", "汽车维修", "shop=car_repair,car_parts,tyres amenity=vehicle_inspection"),
    ("Motorcycle Service", "04", "摩托车服务", "shop=motorcycle,motorcycle_repair,scooter"),
    (
        "Food & Beverage",
        "05",
        "餐饮服务",
        "amenity=restaurant,cafe,fast_food,food_court,ice_cream,bar,pub,biergarten "
        "shop=bakery,pastry,coffee,tea",
    ),
    ("Shopping", "06", "购物服务", "shop amenity=marketplace"),
    (
        "Daily Life Service",
        "07",
        "生活服务",
        "craft amenity=post_office,parcel_locker,public_bath office=estate_agent,lawyer shop=hairdresser,"
        "beauty,massage,laundry,dry_cleaning,travel_agency,copyshop,tailor,tattoo,ticket,funeral_directors",
    ),
    (
        "Sports & Recreation",
        "08",
        "体育休闲服务",
        "leisure=sports_centre,sports_hall,fitness_centre,fitness_station,pitch,stadium,playground,ice_rink,"
        "golf_course,water_park,bowling_alley,dance,sauna,marina,amusement_arcade "
        "amenity=cinema,theatre,nightclub,casino tourism=theme_park",
    ),
    (
        "Medical Service",
        "09",
        "医疗保健服务",
        "healthcare amenity=hospital,clinic,doctors,dentist,pharmacy,veterinary",
    ),
    ("Accommodation Service", "10", "住宿服务", "tourism=hotel,hostel,motel,guest_house,apartment,camp_site"),
    (
        "Road Furniture",
        "18",
        "道路附属设施",
        "highway=traffic_signals,speed_camera,services,rest_area barrier=toll_booth",
    ),
    (
        "Tourist Attraction",
        "11",
        "风景名胜",
        "historic tourism=attraction,viewpoint,artwork,zoo,aquarium leisure=park,nature_reserve "
        "amenity=place_of_worship",
    ),
    ("Commercial House", "12", "商务住宅", "building=apartments,office,commercial,dormitory"),
    (
        "Governmental Organization & Social Group",
        "13",
        "政府机构及社会团体",
        "amenity=townhall,courthouse,police,fire_station,embassy,prison,community_centre,social_facility "
        "office=government,diplomatic,ngo,association,political_party,foundation,charity,union",
    ),
    (
        "Science/Culture & Education Service",
        "14",
        "科教文化服务",
        "amenity=school,kindergarten,college,university,library,arts_centre,research_institute,"
        "music_school,language_school,driving_school tourism=museum,gallery "
        "office=research,educational_institution",
    ),
    (
        "Transportation Service",
        "15",
        "交通设施服务",
        "amenity=parking,bus_station,ferry_terminal,taxi,bicycle_rental highway=bus_stop "
        "railway=station,halt,tram_stop,subway_entrance",
    ),
    (
        "Finance & Insurance Service",
        "16",
        "金融保险服务",
        "amenity=bank,atm,bureau_de_change office=insurance,financial,financial_advisor",
    ),
    ("Enterprises", "17", "公司企业", "office"),
    ("Place Name & Address", "19", "地名地址信息", "place=square,neighbourhood,quarter,suburb,locality"),
    (
        "Public Facility",
        "20",
        "公共设施",
        "amenity=toilets,telephone,drinking_water,shelter,post_box,recycling",
    ),
    ("Pass Facility", "99", "通行设施", "barrier=gate,lift_gate,turnstile entrance=main"),
)

CATEGORIES = tuple(name for name, *_ in _TABLE)
OSM_KEYS = (
    *("amenity", "shop", "healthcare", "tourism", "leisure", "office", "craft", "historic"),
    *("railway", "highway", "place", "barrier", "entrance", "building"),
)
"""Where a feature has several, the first that gives a category decides."""

_BY_AMAP = MappingProxyType({key: row[0] for row in _TABLE for key in row[:3]})
_BY_TAG = MappingProxyType(
    {
        (key, value): name
        for name, *_, tags in _TABLE
        for key, _, values in (tag.partition("=") for tag in tags.split())
        for value in values.split(",")
    }
)
_MOSTLY = 0.8

CITY_SUFFIXES = (*LAYER_SUFFIXES, ".pbf", ".osm")

_STREET_NAMES = ("street name", "street", "st name", "full name", "road name", "名称", "道路名称", "nimi")
_CATEGORY_NAMES = (
    *("typecode", "poi category", "main category", "大类", "类别", "类型", "poi type", "facility t"),
    *("facility type", "fclass", "class", "type", "kind"),
)
_DISTRICT_NAMES = (
    *("district", "district name", "neighbourhood", "neighborhood", "ntaname", "name"),
    *("名称", "区县", "nimi"),
    *("modzcta", "zcta", "zip", "zipcode", "postcode", "postal code", "ward", "borough", "boroname", "geoid"),
)
_AVERAGES = ("median", "mean", "average", "avg", "")
_PER_AREA = (
    *map(" ".join, product(_AVERAGES, ["price per", "price"], ["m2", "sqm", "sqft", "square foot", "area"])),
    *("price per square metre", "price per square meter", "unit price", "ppsf", "单价", "均价"),
)
_WHOLE_PRICES = (*map(" ".join, product(_AVERAGES, ["price", "sale price", "house price"])), "房价", "总价")
_FLOOR_AREAS = ("living area", "area m2", "sqm", "sqft", "sqft living", "gross square feet", "建筑面积")
_PATHS = (
    *("footway", "path", "cycleway", "steps", "bridleway", "track", "service", "platform", "bus_stop"),
    "trail",
)
_ENOUGH_DISTRICTS = 8
_RESULTS = (
    *(name + suffix for name in (*CRITERIA, "fused") for suffix in ("", ESTIMATE, LOW, HIGH)),
    *(*SHARES, "n", "coverage", "price", "price_source", "price_column", "model_label", "data_label"),
    *("geometry", "feature_number", "feature_shape"),
)
"""The columns that scored streets and districts gain, in our tables or in a GeoPackage."""


def read_streets(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> gpd.GeoDataFrame:
    """Lines with `name`: each line feature of a layer with its own columns, or the streets of an extract."""
    if _is_extract(path):
        return _of_dimension(path, streets_of(read_extract(path)), 1, "streets")
    wanted = [Column("name", _STREET_NAMES, "text")]
    layer = read_layer(path, datum=datum, columns=columns, wanted=wanted, decimal=decimal, own=True)
    lines = _of_dimension(path, layer, 1, "lines")
    names = _as_text(lines.get("name", pd.Series(index=lines.index, dtype="str")))
    return gpd.GeoDataFrame(_with_own_columns(names, lines), geometry=lines.geometry)


def read_pois(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> pd.DataFrame:
    """`lat`, `lon` and `category`, one of the paper's 21 for Amap and OSM, and otherwise as written."""
    if _is_extract(path):
        layer = _query_extract(path, _osm_filter(), OSM_KEYS)
        category = _from_osm_tags(layer)
    else:
        wanted = [Column("category", _CATEGORY_NAMES, "text")]
        layer = read_layer(path, datum=datum, columns=columns, wanted=wanted, decimal=decimal)
        category = _categories(path, layer, chosen="category" in (columns or {}))
    if category.isna().all():
        raise InputError(
            f"{path.name} has no point of interest with a category. Choose another file or column."
        )
    # A category typed in two ways is one, spelled as it first appears.
    category = category.groupby(category.astype("str").str.normalize("NFKC").str.casefold()).transform(
        "first"
    )
    return positions_of(layer).assign(category=category).dropna().reset_index(drop=True)


def read_districts(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> gpd.GeoDataFrame:
    """Polygons with a `name` in text, and a layer's own columns.

    Those that share a name are one district, which lists their values where they differ.
    """
    if _is_extract(path):
        areas = _administrative_areas(path)
    else:
        wanted = [Column("name", (*_DISTRICT_NAMES, "label", "code", "id"), "text")]
        layer = read_layer(path, datum=datum, columns=columns, wanted=wanted, decimal=decimal, own=True)
        areas = _of_dimension(path, layer, 2, "polygons")
        if "name" not in areas and _fields(layer):
            raise columns_needed(path, "has no column for the districts' name", ["name"], _fields(layer))
    numbered = "Unnamed area " + pd.Series(areas.index + 1).astype("str")
    names = _as_text(areas.get("name", numbered)).fillna(numbered)
    shapes = areas.make_valid(method="structure", keep_collapsed=False)
    districts = gpd.GeoDataFrame(_with_own_columns(names, areas), geometry=shapes)[~shapes.is_empty]
    for column in districts.columns.drop(["name", "geometry"]):
        if (districts.groupby("name")[column].nunique() > 1).any():
            text = districts[column].astype("str").dropna().groupby(districts["name"])
            districts[column] = districts["name"].map(text.agg(lambda cells: "; ".join(cells.unique())))
    return districts.dissolve("name", sort=False).reset_index()


def read_prices(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> pd.DataFrame:
    """`price` with `lat` and `lon` for single sales, or else with `district` in text.

    A price per area is preferred. `attrs["price"]` says which the file gave. Prices of 0 are left out.
    """
    columns = columns or {}
    wanted = [
        Column("district", _DISTRICT_NAMES, "text"),
        Column("price per area", _PER_AREA, "number"),
        Column("price", _WHOLE_PRICES, "number"),
        Column("floor area", _FLOOR_AREAS),
    ]
    try:
        table = read_layer(path, datum=datum, columns=columns, wanted=wanted, decimal=decimal)
        sales = "district" not in columns and ("district" not in table or (table.geom_type == "Point").all())
    except ColumnsNeeded as error:
        if format_of(path, LAYER_SUFFIXES) not in TABLE_SUFFIXES or set(error.missing) != {"lat", "lon"}:
            raise
        table, sales = read_table(path, wanted=[LAT, *wanted], columns=columns, decimal=decimal), False
        if "lat" in table:
            raise
    name = "price per area" if "price per area" in table and "price" not in columns else "price"
    if missing := [ours for ours in ([name] if sales else ["district", name]) if ours not in table]:
        raise columns_missing(path, missing, _fields(table))
    price, source = table[name].astype(float), header_of(table, name)
    if (
        sales
        and name == "price"
        and "floor area" in table
        and ("price" not in columns or "floor area" in columns)
    ):
        area = pd.to_numeric(table["floor area"], errors="coerce")
        price, source = price / area.where(area > 0), f"{source} / {header_of(table, 'floor area')}"
    where = positions_of(table) if sales else pd.DataFrame({"district": _as_text(table["district"])})
    prices = where.assign(price=price.where((price > 0) & np.isfinite(price))).dropna().reset_index(drop=True)
    if prices.empty:
        raise InputError(f"{path.name} has no price above 0 in '{source}'. Choose another file or column.")
    prices.attrs = {"price": source}
    return prices


def with_category_names(pois: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Points of interest with these names in place of coded categories. Codes of one name become one."""
    return pois.assign(category=pois["category"].replace(dict(names)))


def streets_of(extract: Extract) -> gpd.GeoDataFrame:
    """The streets in the open air. Nameless pavements and driveways would draw photos off their street."""
    ways = extract.streets
    ways = ways[~ways["enclosed"] & (ways["name"].notna() | ~ways["highway"].isin(_PATHS))]
    return gpd.GeoDataFrame({"name": ways["name"].array}, geometry=ways.geometry.array)


def positions_of(layer: gpd.GeoDataFrame) -> pd.DataFrame:
    """`lat` and `lon` of each feature; a line or an area is stood for by a point on it."""
    shapes = layer.geometry.to_numpy().copy()
    wide = shapely.get_type_id(shapes) != shapely.GeometryType.POINT
    shapes[wide] = shapely.point_on_surface(shapes[wide])
    return pd.DataFrame({"lat": shapely.get_y(shapes), "lon": shapely.get_x(shapes)}, layer.index)


def _is_extract(path: Path) -> bool:
    return is_extract(path) or format_of(path, CITY_SUFFIXES) == ".pbf"


def _of_dimension(path: Path, layer: gpd.GeoDataFrame, dimension: int, kind: str) -> gpd.GeoDataFrame:
    """The features that are lines (dimension 1) or polygons (2), with no part of another dimension."""
    layer = layer[shapely.get_dimensions(layer.geometry.to_numpy()) == dimension].reset_index(drop=True)
    if layer.empty:
        raise InputError(f"{path.name} holds no {kind}. Choose a file that has them.")
    shapes = layer.geometry.to_numpy().copy()
    for row in np.flatnonzero(layer.geom_type == "GeometryCollection"):
        parts = shapely.get_parts(shapely.get_parts(shapes[row]))
        together = shapely.multilinestrings if dimension == 1 else shapely.multipolygons
        shapes[row] = together(parts[shapely.get_dimensions(parts) == dimension])
    return layer.set_geometry(shapes, crs=WGS84)


def _as_text(cells: pd.Series) -> pd.Series:
    """Names and keys that compare equal whether a file stored 10001, 10001.0 or "10001"."""
    text = cells.astype("str").str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return text.where(text != "")


def _with_own_columns(names: pd.Series, layer: pd.DataFrame) -> pd.DataFrame:
    """`name`, then the file's columns. One that is called like a result of ours gets a suffix."""
    own = {name.removeprefix(OWN): layer[name] for name in layer if name.startswith(OWN)}
    if "name" in own and own["name"].astype("str").equals(names):
        del own["name"]
    columns = {"name": names}
    taken = {header.casefold() for header in own}
    for header, cells in own.items():
        kept = header
        if header == "name" or header.casefold() in _RESULTS or header.startswith(ELEMENT_PREFIX):
            kept = f"original_{header}"
            while kept.casefold() in taken:
                kept = f"original_{kept}"
        columns[kept] = cells
    return pd.DataFrame(columns)


def _query_extract(
    path: Path, wanted: Mapping[str, bool | list[str]], tags: Sequence[str]
) -> gpd.GeoDataFrame:
    with opened(path) as reader:
        found = reader.get_data_by_custom_criteria(dict(wanted), tags_as_columns=list(tags))
    if found is None:
        found = gpd.GeoDataFrame(geometry=[], crs=WGS84)
    return found.reindex(columns=[*tags, "geometry"])


def _osm_filter() -> dict[str, bool | list[str]]:
    """The tags that give a category, in the form that pyrosm asks for."""
    return {
        key: (key, "") in _BY_TAG or [value for other, value in _BY_TAG if other == key] for key in OSM_KEYS
    }


def _from_osm_tags(tags: pd.DataFrame) -> pd.Series:
    """The category of each row of a table with a column for each key; missing where it has none."""
    found = pd.Series(index=tags.index, dtype="str")
    for key in (key for key in OSM_KEYS if key in tags):
        values = tags[key].astype("str")
        known = {value: _of_tag(key, value) for value in values.dropna().unique()}
        found = found.fillna(values.map(known).astype("str"))
    return found


def _of_tag(key: str, value: str) -> str | None:
    if value in ("no", "vacant"):
        return None
    return _BY_TAG.get((key, value.partition(";")[0])) or _BY_TAG.get((key, ""))


def _categories(path: Path, layer: gpd.GeoDataFrame, *, chosen: bool) -> pd.Series:
    header = header_of(layer, "category")
    if chosen and header in OSM_KEYS:
        tagged = _from_osm_tags(pd.DataFrame({header: layer["category"]}))
        if tagged.notna().any():
            return tagged
    # In an export from OSM, `type` only tells a node from a way.
    stated = chosen or ("category" in layer and name_key(header) == "category")
    if not stated and ("amenity" in layer or "shop" in layer):
        tagged = _from_osm_tags(layer)
        if tagged.notna().any():
            return tagged
    if "category" not in layer:
        raise columns_missing(path, ["category"], _fields(layer))
    return _from_text(_as_text(layer["category"]))


def _fields(layer: pd.DataFrame) -> list[str]:
    return [header for header in headers(layer) if header != "geometry" and not header.startswith(OWN)]


def _from_text(values: pd.Series) -> pd.Series:
    """Our categories, if most values are Amap's codes or names or tags like `amenity=cafe`; else the text."""
    ours = values.map({value: _of_text(value) for value in values.dropna().unique()}).astype("str")
    return ours if ours.count() >= _MOSTLY * values.count() else values


def _of_text(text: str) -> str | None:
    if "=" in text:
        return _of_tag(*text.split("=", 1))
    # Amap puts a bar between several types, and a semicolon between the levels of one.
    first = text.partition("|")[0].partition(";")[0].strip()
    if first.isdigit():  # A spreadsheet drops the zero that half of the codes start with.
        return _BY_AMAP.get(first.zfill(6)[:2]) if len(first) in (5, 6) else None
    return _BY_AMAP.get(first)


def _administrative_areas(path: Path) -> gpd.GeoDataFrame:
    """The coarsest level that has enough districts to compare, or else the level with the most."""
    found = _query_extract(path, {"boundary": ["administrative"]}, ("name", "admin_level"))
    found["admin_level"] = pd.to_numeric(found["admin_level"], errors="coerce")
    areas = _of_dimension(path, found.dropna(subset=["name", "admin_level"]), 2, "whole district boundaries")
    counts = areas.groupby("admin_level")["name"].nunique()
    level = counts.clip(upper=_ENOUGH_DISTRICTS).idxmax()
    return areas[areas["admin_level"] == level].reset_index(drop=True)
