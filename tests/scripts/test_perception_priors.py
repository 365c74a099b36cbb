import numpy as np
import pandas as pd

from scripts.perception_priors import joint_weights, share_weights


def test_a_true_prior_lets_few_photos_find_a_law_among_many_features():
    random, city = np.random.default_rng(0), np.arange(60) % 3
    x, law = random.normal(size=(60, 400)), random.normal(size=(400, 1)) / 20
    y = x @ law * [1, -1] + city[:, None] - 1 + random.normal(0, 0.5, (60, 2))

    def agreement(sources):
        return np.corrcoef(joint_weights(x, y, pd.Series(city), sources)[:, 1], -law[:, 0])[0, 1]

    assert agreement([]) < 0.5 < 0.9 < agreement([law])


def test_place_pulse_says_that_greenery_is_beautiful_and_not_depressing(real_data):
    places = pd.read_csv(real_data / "place-pulse" / "shares_with_scores.csv.gz")
    beautiful, _, depressing, *_ = share_weights(places)[0]
    assert depressing < 0 < beautiful
