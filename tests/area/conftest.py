import pytest

from streetphys_core.area.screen import screen_area
from tests.area.planted import TOWN
from tests.places.town import write_town


@pytest.fixture(scope="session")
def town_map(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("town") / "town.osm.pbf", *TOWN)


@pytest.fixture(scope="session")
def screened(town_map, model):
    return screen_area(town_map, model=model)
