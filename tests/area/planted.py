"""A town with three ways from (-300, 0) to (300, 0): a loud one, a quiet one and a green one."""

from tests.places.town import area, at, way

WEST, EAST = (-300, 0), (300, 0)


def place(xy):
    return tuple(at(xy).iloc[0])


def along(y, **tags):
    return way(*((x, y) for x in range(-300, 301, 100)), **tags)


TOWN = [
    along(0, highway="primary", name="High Street", maxspeed="50"),
    along(8, highway="footway", footway="sidewalk"),
    along(-8, highway="footway", footway="sidewalk"),
    along(-50, highway="residential", name="=Back <b>Lane</b>"),
    along(55, highway="footway", name="Park Walk"),
    *(way((x, -50), (x, -8), (x, 0), (x, 8), (x, 30), highway="footway") for x in (-300, 300)),
    way((-300, 30), (-300, 55), highway="steps"),
    way((300, 30), (300, 55), highway="footway"),
    way((300, 0), (340, 0), highway="steps"),
    way((340, 0), (450, 0), highway="footway", name="The Terrace"),
    way((0, -50), (0, -120), highway="footway", tunnel="yes", name="Underpass"),
    way((-200, -400), (200, -400), highway="footway", name="Island Path"),
    area(-290, 12, 290, 28, building="apartments", height="20"),
    area(-290, -42, 290, -12, building="apartments", height="20"),
    area(-290, -75, -10, -58, building="apartments", height="20"),
    area(-320, 32, 320, 160, natural="wood"),
    area(230, -180, 280, -140, building="school", amenity="school"),
    *(way((x, 11), shop="bakery") for x in range(-250, 251, 50)),
]
