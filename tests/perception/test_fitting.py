from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from streetphys_core.cli.perception import HeadName
from streetphys_core.perception.fitting import METHODS
from streetphys_core.perception.tables import RatedSet, held_out_predictions, paper_tables, spearman


@pytest.fixture(scope="module")
def planted():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 4)) / 2
    scores = (5 + 3 * x[:, 0] + random.normal(0, 0.3, 300)).clip(0, 9.9)
    return x[:200], scores[:200], x[200:], scores[200:]


@pytest.mark.parametrize("name", get_args(HeadName))
def test_every_head_finds_a_planted_law(planted, name):
    x, scores, new, truth = planted
    assert spearmanr(METHODS[name].fit(x, scores)(new), truth).statistic > 0.8


@pytest.mark.parametrize("levels", [2, 10])
def test_the_papers_head_as_arrays_equals_scikit_learn(planted, levels):
    x, scores, new, _ = planted
    head = METHODS[f"paper-{levels}"].fit(x, scores)
    classifier = LogisticRegression(C=10, max_iter=1000).fit(x, (scores * levels / 10).astype(int))
    assert np.allclose(head.probabilities(new)[:, classifier.classes_], classifier.predict_proba(new))
    forest = RandomForestRegressor(156, max_depth=6, bootstrap=False, random_state=0)
    assert np.allclose(head(new), forest.fit(head.probabilities(x), scores).predict(head.probabilities(new)))


def test_svm_confidence_rises_with_scikit_learns_margin(planted):
    x, scores, new, _ = planted
    margin = SVC(gamma=1 / x.var(0).sum()).fit(x, scores > np.median(scores)).decision_function(new)
    assert spearmanr(METHODS["svm"].fit(x, scores)(new), margin).statistic == pytest.approx(1)


@pytest.mark.parametrize("name", ["svm", "paper-2", "forest-10"])
def test_ratings_that_barely_vary_still_give_scores(planted, name):
    assert np.isfinite(METHODS[name].fit(planted[0][:20], np.r_[np.full(19, 3.0), 4])(planted[2])).all()


def test_spearman_within_groups_matches_scipy():
    truth, predicted = np.random.default_rng(0).integers(6, size=(2, 40))
    table = pd.DataFrame({"truth": truth, "predicted": predicted, "group": np.arange(40) // 20})
    expected = np.mean([spearmanr(one["truth"], one["predicted"])[0] for _, one in table.groupby("group")])
    assert spearman(table.assign(head="h", criterion="c")).loc["h", "c"] == pytest.approx(expected)


def test_knowing_only_the_city_earns_nothing():
    random, city = np.random.default_rng(0), np.repeat([0, 1, 2], 100)
    descriptors = (3 * np.eye(3)[city] + random.normal(size=(300, 3))).astype(np.float32)
    scores = pd.DataFrame({"safe": 2 + 3 * city + random.normal(0, 0.3, 300)})
    rated = RatedSet(descriptors, scores, "net", pd.Series(city))
    tables = paper_tables(rated, held_out_predictions(rated, ["ridge", "svm"]))
    assert tables["spearman"]["safe"].abs().max() < 0.15
    assert tables["mae"]["safe"].min() > 2
    assert tables["accuracy"]["method"].tolist() == ["SVM confidence"]
    assert all((table["backbone"] == "net (frozen)").all() for table in tables.values())


def test_random_ratings_of_few_photos_score_about_zero():
    random = np.random.default_rng(1)
    descriptors = random.normal(size=(24, 4)) @ random.normal(size=(4, 60)) + random.normal(size=(24, 60))
    rated = RatedSet(descriptors.astype(np.float32), pd.DataFrame(random.normal(5, 1, (24, 30))), "net")
    predictions = held_out_predictions(rated, ["ridge"])
    assert abs(spearman(predictions).mean(axis=None)) < 0.15
    assert spearman(predictions.drop(columns="usual")).mean(axis=None) < -0.25
