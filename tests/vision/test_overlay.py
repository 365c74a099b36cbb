import numpy as np
from PIL import ExifTags, Image, ImageColor

from streetphys_core.vision.overlay import class_colours, overlay
from streetphys_core.vision.shares import Segmentation, load_share_head

SKY_OVER_ROAD = Segmentation(("road", "sky"), np.float32([[[0, 1]], [[1, 0]]]))


def test_a_sideways_photo_is_tinted_upright_in_the_legends_colours():
    photo = Image.new("RGB", (60, 40))
    photo.getexif()[ExifTags.Base.Orientation] = 6
    tinted = overlay(photo, SKY_OVER_ROAD)
    assert tinted.size == (40, 60)
    colours = class_colours(SKY_OVER_ROAD.classes)
    for name, row in (("sky", 28), ("road", 31)):
        assert np.allclose(
            tinted.getpixel((20, row)), np.multiply(ImageColor.getrgb(colours[name]), 0.6), atol=1
        )


def test_a_large_photo_is_shrunk_and_the_original_left_alone():
    photo = Image.new("RGB", (2048, 512))
    assert overlay(photo, SKY_OVER_ROAD).size == (1024, 256)
    assert photo.size == (2048, 512)


def test_every_class_has_a_colour_of_its_own_whatever_the_others_are():
    classes = (*load_share_head().card.classes, "awning", "bench")
    colours = class_colours(classes)
    assert len(set(colours.values())) == len(classes)
    assert class_colours(["bench"]) == {"bench": colours["bench"]}
