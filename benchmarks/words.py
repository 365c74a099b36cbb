"""What simulated votes teach a scorer from words, on chosen pairs and on random ones.

python -m benchmarks.words [--workshops 150] [--embeddings FILE.npy]

The file holds real photos' embeddings, as `score_source` saves them. Without it they are simulated too.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import spearmanr

from streetphys_core.perception.refine import next_pairs, refine_scorer
from streetphys_core.perception.scorer import ScorerCard, linear_scorer, score_embeddings
from streetphys_core.vision.hub import SIGLIP


def simulated_embeddings(random, photos, width=24):
    return random.normal(size=(photos, width)) / np.arange(1, width + 1) ** 0.5


def planted(random, x, *, right=0.3):
    """A scorer from words, and true strengths with which it correlates by `right`.

    Of the rest of the truth, half can be read from the embeddings and half cannot.
    """
    words, missed = random.normal(size=(2, x.shape[1]))
    words, missed = words / (x @ words).std(), missed / (x @ missed).std()
    rest = (x @ missed + random.normal(size=len(x))) / 2**0.5
    card = ScorerCard(
        **dict.fromkeys(("label", "data", "terms", "head", "held_out"), "Simulated"),
        backbone=SIGLIP,
        criteria={"calm": "linear"},
        spearman={},
        words={"calm": "loud"},
    )
    truth = right * x @ words + (1 - right**2) ** 0.5 * rest
    return linear_scorer(card, x.mean(0), 0.35 * words[:, None], [5]), truth


def random_pairs(random, photos, count):
    left = random.integers(photos, size=count)
    return pd.DataFrame({"left": left, "right": (left + random.integers(1, photos, count)) % photos})


def voted(random, pairs, truth):
    left_wins = random.random(len(pairs)) < expit(truth[pairs["left"]] - truth[pairs["right"]])
    return pairs.assign(winner=np.where(left_wins, "left", "right"), criterion="calm")


def workshop(seed, x=None, *, photos=60, rounds=8):
    """Spearman with the truth on photos that got no vote, as rounds of 20 votes come in."""
    random = np.random.default_rng(seed)
    x = simulated_embeddings(random, 400) if x is None else random.permutation(x)
    scorer, truth = planted(random, x)
    shown, found = pd.DataFrame(x[:photos]), {}

    def skill(one):
        return spearmanr(score_embeddings(one, x[photos:])["calm"], truth[photos:]).statistic

    for way in ("chosen", "random"):
        votes, found[way, 0] = None, skill(scorer)
        for number in range(1, rounds + 1):
            pairs = (
                next_pairs(scorer, "calm", shown, votes)
                if way == "chosen"
                else random_pairs(random, photos, 20)
            )
            votes = pd.concat([votes, voted(random, pairs, truth)], ignore_index=True)
            if number in (2, rounds // 2, rounds):
                found[way, len(votes)] = skill(refine_scorer(scorer, shown, votes))
    return pd.Series(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workshops", type=int, default=150)
    parser.add_argument("--embeddings")
    options = parser.parse_args()
    x = np.load(options.embeddings).astype(float) if options.embeddings else None
    runs = pd.DataFrame([workshop(seed, x) for seed in range(options.workshops)])
    gain = runs["chosen"] - runs["random"]
    print(runs.mean().unstack(0).assign(gain=gain.mean(), its_error=gain.sem()).rename_axis("votes").round(3))


if __name__ == "__main__":
    main()
