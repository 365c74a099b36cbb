import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.proportion import proportion_confint

from benchmarks.words import planted, random_pairs, simulated_embeddings, voted
from streetphys_core.errors import InputError
from streetphys_core.perception.refine import check_scorer, next_pairs, pair_worth, refine_scorer
from streetphys_core.perception.scorer import score_embeddings


def room(seed, *, photos, votes, right=0.3):
    random = np.random.default_rng(seed)
    x = simulated_embeddings(random, 400)
    scorer, truth = planted(random, x, right=right)
    return scorer, pd.DataFrame(x), voted(random, random_pairs(random, photos, votes), truth), truth


def scores(scorer, embeddings):
    return score_embeddings(scorer, embeddings.to_numpy())["calm"].to_numpy()


def test_votes_on_separate_photos_get_wilsons_interval():
    scorer, embeddings, _, truth = room(0, photos=2, votes=0)
    pairs = pd.DataFrame({"left": range(200), "right": range(200, 400)})
    votes = voted(np.random.default_rng(0), pairs, truth)
    own = scores(scorer, embeddings)
    right = ((own[:200] > own[200:]) == (votes["winner"] == "left")).sum()
    found = check_scorer(scorer, embeddings, votes)["calm"]
    low, high = proportion_confint(right, 200, method="wilson")
    assert (found.share, found.votes) == (right / 200, 200)
    assert low - 0.035 < found.low <= low + 0.001
    assert high - 0.001 <= found.high < high + 0.035


def test_the_interval_covers_the_truth_though_many_votes_share_few_photos():
    covered = []
    for seed in range(60):
        scorer, embeddings, votes, truth = room(seed, photos=12, votes=500)
        own = scores(scorer, embeddings)
        true_share = expit(truth[:, None] - truth)[own[:, None] > own].mean()
        found = check_scorer(scorer, embeddings, votes)["calm"]
        covered.append(found.low <= true_share <= found.high)
    assert np.mean(covered) >= 0.9


def test_many_votes_mend_wrong_words_on_photos_that_got_none():
    scorer, embeddings, votes, truth = room(1, photos=150, votes=1500, right=-0.3)
    refined = refine_scorer(scorer, embeddings[:150], votes)
    assert np.corrcoef(scores(refined, embeddings[150:]), truth[150:])[0, 1] > 0.5
    assert not refined.card.agreement["calm"].beats_chance
    assert refined.card.caveat("calm") == ""
    assert scores(refined, embeddings[:150]).mean() == pytest.approx(scores(scorer, embeddings[:150]).mean())


def test_three_votes_leave_the_words_nearly_alone_and_prove_nothing():
    scorer, embeddings, votes, _ = room(2, photos=20, votes=3)
    refined = refine_scorer(scorer, embeddings[:20], votes)
    assert np.corrcoef(scores(refined, embeddings), scores(scorer, embeddings))[0, 1] > 0.8
    assert "not shown to beat chance" in refined.card.label
    with pytest.raises(InputError, match="No vote on calm"):
        refine_scorer(scorer, embeddings, votes.assign(criterion="safe"))


def test_learning_the_voted_photos_by_heart_earns_nothing():
    scorer, embeddings, _, _ = room(3, photos=2, votes=0)
    random = np.random.default_rng(3)
    votes = voted(random, random_pairs(random, 15, 600), 3 * random.normal(size=15))
    refined = refine_scorer(scorer, embeddings[:15], votes)
    assert check_scorer(refined, embeddings, votes)["calm"].beats_chance
    assert not refined.card.refined["calm"].beats_chance


def test_twins_and_pairs_already_settled_teach_least():
    scorer, embeddings, _, _ = room(4, photos=2, votes=0)
    shown = embeddings.iloc[[0, 0, 1, 2, 3]].reset_index(drop=True)
    before = pair_worth(scorer, "calm", shown, None)
    first = next_pairs(scorer, "calm", shown, None, count=99)
    assert len(first) == 10
    assert first.iloc[-1].tolist() == [0, 1, "calm"]
    left, right, _ = first.iloc[0]
    assert before.loc[left, right] == pytest.approx(before.max(axis=None))
    after = pair_worth(scorer, "calm", shown, pd.concat([first[:1]] * 30).assign(winner="equal"))
    assert after.loc[left, right] < before.loc[left, right] / 10
