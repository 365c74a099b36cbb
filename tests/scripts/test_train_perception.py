import numpy as np
import pandas as pd
import pytest

from scripts.train_perception import TYPED, Photos, calibration, rating_weights
from streetphys_core.quantities import CRITERIA

RATED = [*CRITERIA, *TYPED]


def test_ratings_teach_a_planted_law_and_not_the_look_of_their_city():
    random, city = np.random.default_rng(0), np.arange(90) % 3
    x = np.c_[random.normal(size=(90, 9)), city - 1] / 3
    ratings = 3 * x[:, :1] + 2 * city[:, None] + random.normal(0, 0.5, (90, len(RATED)))
    weights = rating_weights(x, Photos(pd.DataFrame(ratings, columns=RATED).assign(city=city), x))[:, 0]
    assert np.abs(weights[1:-1]).max() < weights[0] / 4
    assert weights[-1] < np.linalg.lstsq(x, ratings - ratings.mean())[0][-1, 0] / 4


def test_calibration_finds_a_planted_slope_and_error():
    random = np.random.default_rng(0)
    predicted = random.normal(size=(2000, 1))
    table = pd.DataFrame({"safe": 5 + 0.5 * predicted[:, 0] + random.normal(0, 0.8, 2000)})
    found = calibration(Photos(table.assign(city=table.index % 4), predicted), predicted, ["safe"])
    assert np.ravel(found) == pytest.approx([0.5, 0.8], abs=0.04)
