"""The city that the page shows."""

from dataclasses import dataclass

from streetphys_core.city.data import City, StreetScores


@dataclass(frozen=True, eq=False)
class OpenCity:
    key: str
    """Changes whenever anything else here does, so it can stand for the city in a cache."""
    name: str
    city: City
    scored: StreetScores
