"""Fit the six scores on the four shares of Place Pulse photos, and write the model as its card.

python scripts/fit_share_scores.py DATA_FOLDER
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.model_selection import GroupKFold

from streetphys_core.atomic import write_bytes
from streetphys_core.geo import Floats
from streetphys_core.perception.from_shares import SHARE_SCORES_CARD, Curve, HeldOut, ShareCard, bent
from streetphys_core.quantities import CRITERIA, SHARES
from streetphys_core.readers.share_table import read_shares

BENDS = (0.0, 1.0, 3.0, 9.0)
OUTER_FOLDS, INNER_FOLDS = 10, 5


def shares_of(places: pd.DataFrame) -> Floats:
    return np.column_stack([places[name] for name in SHARES])


def least_squares(places: pd.DataFrame, bend: float) -> Curve:
    terms = np.column_stack([np.ones(len(places)), bent(shares_of(places), bend)])
    intercept, *weights = np.linalg.lstsq(terms, places["score"].to_numpy())[0].round(4)
    return Curve(bend=bend, intercept=intercept, weights=dict(zip(SHARES, weights, strict=True)))


def by_unseen_city(places: pd.DataFrame, fit: Callable[[pd.DataFrame], Curve], folds: int) -> Floats:
    """Each place's score from a fit without its city."""
    predicted = np.empty(len(places))
    for seen, unseen in GroupKFold(folds).split(places, groups=places["city"]):
        predicted[unseen] = fit(places.iloc[seen])(shares_of(places)[unseen])
    return predicted


def planting_never_lowers(curve: Curve) -> bool:
    """Whether greenery's least slope outweighs the steepest loss from what it hides, in any view."""
    least_gain = curve.weights["greenery"] / (1 + curve.bend)
    hidden = [curve.weights[name] for name in SHARES if name != "greenery"]
    return least_gain >= max(0, *hidden) * (1 + curve.bend)


def best_curve(places: pd.DataFrame, criterion: str) -> Curve:
    """The fit whose bend does best on unseen cities among `places`."""
    curves = [least_squares(places, bend) for bend in BENDS]
    if criterion == "beautiful":
        curves = [curve for curve in curves if planting_never_lowers(curve)]

    def error(curve: Curve) -> float:
        predicted = by_unseen_city(places, partial(least_squares, bend=curve.bend), INNER_FOLDS)
        return float(np.square(places["score"] - predicted).mean())

    return min(curves, key=error)


def held_out(places: pd.DataFrame, criterion: str) -> HeldOut:
    predicted = by_unseen_city(places, partial(best_curve, criterion=criterion), OUTER_FOLDS)
    both = pd.DataFrame({"score": places["score"], "predicted": predicted})
    within = [city.corr("spearman").to_numpy()[0, 1] for _, city in both.groupby(places["city"])]
    return HeldOut(
        places=len(places),
        r2=round(r2_score(both["score"], predicted), 3),
        rmse=round(float(np.sqrt(np.square(both["score"] - predicted).mean())), 2),
        spearman=round(both.corr("spearman").to_numpy()[0, 1], 3),
        spearman_within_city=round(float(np.mean(within)), 3),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    table = read_shares(parser.parse_args().data / "place-pulse" / "shares_with_scores.csv.gz")
    table = table.rename(columns={"score_safety": "score_safe"})
    rated = {
        name: table[["city", *SHARES]].assign(score=10 * table[f"score_{name}"]).dropna() for name in CRITERIA
    }
    card = ShareCard(
        format=1,
        label="Rough estimate from the map",
        data=f"{len(table):,} street photos from {table['city'].nunique()} cities in Place Pulse 2.0, with "
        "shares labelled by an ADE20K segmenter and Elo scores that rest on about three votes each.",
        credit="Dubey et al. 2016; Jeffrey Mu; DYSA-OS",
        terms="Fitted on Place Pulse 2.0 data (Dubey et al. 2016; Jeffrey Mu; DYSA-OS), for research use.",
        scale="Ten times the source's Elo score, which runs from 0 to 1.",
        method="Least squares on s(1 + bend) / (1 + bend s) of each share s. Held-out figures are from "
        f"{OUTER_FOLDS} folds of whole cities, with the bend chosen inside each fold. They are for shares "
        "measured in photos; shares estimated from a map add error of their own.",
        held_out={name: held_out(places, name) for name, places in rated.items()},
        coefficients={name: best_curve(places, name) for name, places in rated.items()},
    )
    SHARE_SCORES_CARD.parent.mkdir(exist_ok=True)
    write_bytes(SHARE_SCORES_CARD, f"{card.model_dump_json(indent=2)}\n".encode())
    print(pd.DataFrame(card.model_dump()["held_out"]).T.to_string())


if __name__ == "__main__":
    main()
