"""Fit ISO pleasantness to people's ratings, and write the line with its card.

python scripts/fit_pleasantness.py DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from streetphys_core.atomic import write_bytes
from streetphys_core.geo import Floats
from streetphys_core.places.pleasantness import PLEASANTNESS_CARD, PleasantnessCard, line_terms

NAMES = ("intercept", "level_db", "traffic_rating", "natural_rating")
SITES_OUTSIDE_LONDON = {
    "Granada": ("CampoPrincipe", "CarloV", "MiradorSanNicolas", "PlazaBibRambla"),
    "Groningen": ("Noorderplantsoen",),
    "Venice": ("MonumentoGaribaldi", "SanMarco"),
}
SINGAPORE_LEVELS_DB = {"ROOF": 64, "GND": 58}


def terms_of(survey: pd.DataFrame) -> Floats:
    shares = {"traffic": (survey["traffic"] - 1) / 4, "birdsong": (survey["natural"] - 1) / 4}
    return line_terms(pd.DataFrame({"spl": survey["laeq"], **shares}))


def fit(terms: Floats, rated: Floats) -> Floats:
    return np.asarray(np.linalg.lstsq(terms, rated)[0])


def site_means(values: Floats, sites: pd.Series) -> Floats:
    """Each row replaced by the mean of its site."""
    return pd.DataFrame(values).groupby(sites.to_numpy()).transform("mean").to_numpy().reshape(values.shape)


def held_out(terms: Floats, rated: Floats, groups: pd.Series) -> Floats:
    """Each rating as predicted by a fit that never saw its group."""
    predicted = np.empty(len(rated))
    for group in groups.unique():
        inside = (groups == group).to_numpy()
        predicted[inside] = terms[inside] @ fit(terms[~inside], rated[~inside])
    return predicted


def scores(predicted: Floats, rated: Floats, sites: pd.Series) -> dict[str, float]:
    people = pd.DataFrame({"predicted": predicted, "rated": rated})
    places = people.groupby(sites.to_numpy()).mean()
    found = {"ratings": len(people), "sites": len(places), "spearman": spearmanr(predicted, rated)[0]}
    for name, table in {"people": people, "sites": places}.items():
        squared_miss = ((table["predicted"] - table["rated"]) ** 2).mean()
        if len(table) > 4:
            found[f"r2_{name}"] = 1 - squared_miss / table["rated"].var(ddof=0)
    return found | {"site_error": np.sqrt(((places["predicted"] - places["rated"]) ** 2).mean())}


def covariance(terms: Floats, rated: Floats, sites: pd.Series, within: Floats, site_error: float) -> Floats:
    """How far the line of an unsurveyed site may lie from the fitted one. Three doubts add up.

    The fit's own error comes from a jackknife over sites, since people at one site are not independent. A
    site's level misses the line by `site_error`. And a change to one street may act only as differences
    within a site do, so those slopes lie one standard deviation from the fitted ones.
    """
    without = np.array([fit(terms[sites != site], rated[sites != site]) for site in sites.unique()])
    of_fit = (len(without) - 1) * np.cov(without.T, ddof=0)
    gap = within - fit(terms, rated)[1:]
    turn = np.r_[-gap @ terms[:, 1:].mean(axis=0), gap]  # The line turns about the survey's mean.
    return np.asarray(of_fit + np.diag([site_error**2, 0, 0, 0]) + np.outer(turn, turn))


def singapore(data: Path, line: Floats, spread: Floats) -> dict[str, dict[str, float]]:
    """The effect of playing natural sounds, as measured and as predicted from the sources that were heard."""
    trial = pd.read_csv(data / "soundscape" / "singapore_amss.csv")
    checks = {}
    for site, level in SINGAPORE_LEVELS_DB.items():
        groups = trial[trial["site"] == site].groupby("condition")
        change = groups.mean(numeric_only=True).loc[["AMB", "AMSS"]].diff().iloc[1]
        step = np.array([0, 0, 2 * change["dom_noise"], 2 * change["dom_natural"]])  # From -1..1 to 1..5.
        checks[f"Singapore trial, {level} dB site"] = {
            "measured": change["ISOPL"],
            "measured_standard_error": np.sqrt((groups["ISOPL"].sem() ** 2).sum()),
            "predicted": step @ line,
            "predicted_standard_error": np.sqrt(step @ spread @ step),
        }
    return checks


def make_card(data: Path) -> PleasantnessCard:
    everyone = pd.read_csv(data / "soundscape" / "isd.csv").dropna(
        subset=["traffic", "natural", "iso_pleasant"]
    )
    survey = everyone.dropna(subset="laeq")
    terms, rated, sites = terms_of(survey), survey["iso_pleasant"].to_numpy(), survey["location"]
    city_of = {site: city for city, names in SITES_OUTSIDE_LONDON.items() for site in names}
    cities = sites.map(city_of).fillna("London")

    line = fit(terms, rated)
    within = fit((terms - site_means(terms, sites))[:, 1:], rated - site_means(rated, sites))
    by_city = held_out(terms, rated, cities)
    found = {
        "held-out sites": scores(held_out(terms, rated, sites), rated, sites),
        "held-out sites, level alone": scores(held_out(terms[:, :2], rated, sites), rated, sites),
        "held-out cities": scores(by_city, rated, sites),
    }
    for city in sorted(cities.unique()):
        inside = (cities == city).to_numpy()
        found[f"held-out {city}"] = scores(by_city[inside], rated[inside], sites[inside])
    unmeasured = everyone[~everyone["location"].isin(sites)].assign(laeq=survey["laeq"].mean())
    found["sites with no level, given the mean level"] = scores(
        terms_of(unmeasured) @ line, unmeasured["iso_pleasant"].to_numpy(), unmeasured["location"]
    )
    spread = covariance(terms, rated, sites, within, found["held-out sites"]["site_error"])
    found |= singapore(data, line, spread)
    return PleasantnessCard(
        model="ISO 12913-3 pleasantness (-1 to 1): least squares on LAeq and two sources rated from 1 to 5",
        data=f"{len(survey):,} ratings on the spot at {sites.nunique()} sites in {cities.nunique()} cities",
        credit="Mitchell, Oberman, Aletta et al., International Soundscape Database",
        source="github.com/MitchellAcoustics/Soundscapy",
        terms="CC BY 4.0 (second-hand)",
        assumed="A source that is heard for a share of the time is rated 1 + 4 × share, and birdsong stands "
        "for all natural sound.",
        coefficients=dict(zip(NAMES, line.round(5), strict=True)),
        covariance=spread.round(10).tolist(),
        slopes_within_sites=dict(zip(NAMES[1:], within.round(5), strict=True)),
        scores={test: {name: round(value, 3) for name, value in row.items()} for test, row in found.items()},
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder, which holds soundscape/")
    card = make_card(parser.parse_args().data).model_dump_json(indent=2) + "\n"
    write_bytes(PLEASANTNESS_CARD, card.encode())
    print(card)
