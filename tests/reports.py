"""A street and a room with known answers, for the report's tests."""

import pandas as pd
from PIL import Image

from streetphys_core.perception.scorer import Agreement
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.walk import Stretch
from streetphys_core.workshop.room import Proposal, RoomResults, bare_jpeg, photo_scores
from tests.streets import between, straight_street

TYPED = '<img src=x onerror="alert(1)">'


def loud_street(**columns):
    return straight_street(spl=between(200, 400, 75, 58), **columns)


def room():
    """Two guests gave the same name, the second asks for most, and one photo wins all three votes."""
    proposals = tuple(
        Proposal(name, Scenario((Intervention(Stretch(200, 400), greenery_points=points),)))
        for name, points in ((TYPED, -5), ("Table 1", 10), ("Table 1", 20))
    )
    votes = pd.DataFrame({"left": [TYPED] * 3, "right": "road.jpg", "winner": "left", "criterion": "safe"})
    photos = {name: bare_jpeg(Image.new("RGB", (80, 60), "green")) for name in (TYPED, "road.jpg")}
    return RoomResults(
        proposals, photo_scores(votes), photos, {"safe": Agreement(share=1, low=0.21, high=1, votes=3)}
    )
