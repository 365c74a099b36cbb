import itertools
import sys
from typing import get_args

import numpy as np
import pandas as pd
import platformdirs
import pytest
from PIL import Image
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.cli.city import HeadName
from streetphys_core.errors import InputError
from streetphys_core.perception import descriptors
from streetphys_core.perception.scorer import load_scorer, save_scorer
from streetphys_core.perception.training import (
    METHODS,
    RatedSet,
    held_out_predictions,
    paper_tables,
    rated_set,
    spearman,
    train_scorer,
)
from streetphys_core.quantities import CRITERIA
from streetphys_core.vision.backbone import Features, load_inception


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


def colour_features(colour):
    return Features(np.full((1, 1, 1, 3), colour, np.float32), np.array([colour], np.float32))


@pytest.fixture(autouse=True)
def seen(monkeypatch, tmp_path):
    """The images given to a backbone that sees only their mean colour."""
    images = []

    def backbone(batch):
        images.extend(batch)
        return [colour_features(pixels.mean((0, 1))) for pixels in batch]

    monkeypatch.setattr(descriptors, "load_named_backbone", lambda name: backbone)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    return images


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(24):
        Image.new("RGB", (40, 30), (90, 10 * number, 90)).save(tmp_path / "photos" / f"p{number}.png")
    return tmp_path / "photos"


@pytest.fixture
def scores():
    return pd.DataFrame({"safe": np.arange(24) / 3}, [f"p{number}.png" for number in range(24)])


@pytest.mark.parametrize("head", ["ridge", "svm", "paper-5"])
def test_a_saved_scorer_prefers_what_the_raters_did(photos, scores, tmp_path, head):
    save_scorer(train_scorer(rated_set(photos, scores), head=head).scorer, tmp_path / "own")
    grey, green = (load_scorer(tmp_path / "own")(colour_features((90, g, 90)), {}) for g in (25, 205))
    assert grey["safe"] < 3 < 5 < green["safe"]


def test_rate_learns_from_votes_that_name_photos_without_suffixes(photos, tmp_path):
    rows = [f"P{a},P{b},right,calm" for a, b in itertools.combinations(range(24), 2)]
    (tmp_path / "votes.csv").write_text("\n".join(["left,right,winner,criterion", *rows]))
    arguments = ["rate", photos, "--votes", tmp_path / "votes.csv", "-o", tmp_path / "own"]
    CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert load_scorer(tmp_path / "own").card.spearman["calm"] > 0.95


def test_a_scorer_from_random_ratings_says_that_it_may_be_chance(photos, scores):
    both = scores.assign(lively=np.random.default_rng(0).uniform(0, 10, 24))
    card = train_scorer(rated_set(photos, both)).scorer.card
    assert card.label.endswith("not shown to beat chance on lively")
    assert [card.caveat(name) for name in both] == ["", "not shown to beat chance"]
    assert card.error["safe"] < 0.5 < 2 < card.error["lively"]


def test_a_question_with_three_ratings_does_not_block_another(photos, scores):
    card = train_scorer(rated_set(photos, scores.assign(calm=scores["safe"][:3]))).scorer.card
    assert list(card.criteria) == ["safe"]
    assert "too few to learn calm" in card.label


def test_only_a_changed_photo_passes_the_backbone_again(photos, scores, seen):
    rated_set(photos, scores)
    Image.new("RGB", (40, 30), "red").save(photos / "p3.png")
    rated_set(photos.rename(photos.with_name("moved")), scores)
    assert len(seen) == 25


def test_missing_and_damaged_photos_are_listed(photos, scores):
    (photos / "p1.png").unlink()
    (photos / "p2.png").write_text("no photo")
    assert rated_set(photos, scores).left_out == ("p1.png is not among the photos.", "p2.png cannot be read.")


def test_a_name_that_fits_two_photos_is_refused(photos, scores):
    (photos / "p1.jpg").write_bytes((photos / "p1.png").read_bytes())
    with pytest.raises(InputError, match="could be any of"):
        rated_set(photos, scores.rename({"p1.png": "p1"}))


def test_too_few_photos_are_refused_before_any_is_read(photos, scores, seen):
    with pytest.raises(InputError, match="has 5 photos rated on safe"):
        rated_set(photos, scores.head(5))
    assert not seen


def test_a_damaged_or_newer_scorer_is_refused(tmp_path):
    save_scorer(load_scorer(), tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"other")
    with pytest.raises(InputError, match="damaged"):
        load_scorer(tmp_path)
    (tmp_path / "card.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer"):
        load_scorer(tmp_path)


def test_another_kind_of_model_is_never_overwritten(tmp_path):
    (tmp_path / "card.json").write_text('{"format": 1, "mode": "response"}')
    with pytest.raises(InputError, match="another model"):
        save_scorer(load_scorer(), tmp_path)


def test_the_shipped_scorer_reads_no_shares_and_allows_paid_work():
    card = load_scorer().card
    assert tuple(card.criteria) == tuple(card.error) == CRITERIA
    assert card.shares == ()
    assert "paid work" in card.terms
    assert "research" not in card.model_dump_json()


def test_inception_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match="pip install timm"):
        load_inception()
