"""The 21 kinds of point of interest in paper B's Table 1, from Amap's types and OpenStreetMap's tags."""

from types import MappingProxyType

import pandas as pd

# In the paper's order: its name, the first two digits of Amap's type code, Amap's name, and OSM's tags.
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


def osm_filter() -> dict[str, bool | list[str]]:
    """The tags that give a category, in the form that pyrosm asks for."""
    return {
        key: (key, "") in _BY_TAG or [value for other, value in _BY_TAG if other == key] for key in OSM_KEYS
    }


def from_osm_tags(tags: pd.DataFrame) -> pd.Series:
    """The category of each row of a table with a column for each key; missing where it has none."""
    found = pd.Series(index=tags.index, dtype="str")
    for key in (key for key in OSM_KEYS if key in tags):
        values = tags[key].astype("str")
        known = {value: _of_tag(key, value) for value in values.dropna().unique()}
        found = found.fillna(values.map(known).astype("str"))
    return found


def from_text(values: pd.Series) -> pd.Series:
    """Our categories, if most values are Amap's codes or names or tags like `amenity=cafe`; else the text."""
    ours = values.map({value: _of_text(value) for value in values.dropna().unique()}).astype("str")
    return ours if ours.count() >= _MOSTLY * values.count() else values


def _of_tag(key: str, value: str) -> str | None:
    if value in ("no", "vacant"):
        return None
    return _BY_TAG.get((key, value.partition(";")[0])) or _BY_TAG.get((key, ""))


def _of_text(text: str) -> str | None:
    if "=" in text:
        return _of_tag(*text.split("=", 1))
    # Amap puts a bar between several types, and a semicolon between the levels of one.
    first = text.partition("|")[0].partition(";")[0].strip()
    if first.isdigit():  # A spreadsheet drops the zero that half of the codes start with.
        return _BY_AMAP.get(first.zfill(6)[:2]) if len(first) in (5, 6) else None
    return _BY_AMAP.get(first)
