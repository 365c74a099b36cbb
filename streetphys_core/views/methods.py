"""A study's methods and results in Markdown. Each figure and setting comes from the analysis itself."""

import platform
import re
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd

from streetphys_core.analysis.adjusted import LEVEL, REFERENCES, effect_figure, findings, methods_of
from streetphys_core.analysis.associations import MI_BINS
from streetphys_core.analysis.blocks import ENOUGH_WALKERS, count, walker_ids
from streetphys_core.analysis.curves import PIECES
from streetphys_core.analysis.exclusions import BY_HAND, RULES
from streetphys_core.analysis.lags import FOUND
from streetphys_core.analysis.report import Analysis
from streetphys_core.analysis.routes import FEWEST_FOR_A_ROUTE, route_ids
from streetphys_core.analysis.timeline import LONGEST_LAG_S, SHAPES
from streetphys_core.analysis.transitions import OFFSETS_S, SHORTEST_S, SIDE_S
from streetphys_core.quantities import quantity
from streetphys_core.views.palette import title
from streetphys_core.views.study_tables import counted, tidy_flow, with_and_without
from streetphys_core.walk import has_values, label_of, source_notes, source_of

_LIBRARIES = {"numpy": "NumPy", "scipy": "SciPy", "pandas": "pandas"}
_SIMULATED = "**These walks are simulated, wholly or in part. They are no evidence about people.**"
_KLECKNER = (
    "Kleckner IR, Jones RM, Wilder-Smith O, et al. (2018). Simple, transparent, and flexible automated "
    "quality assessment procedures for ambulatory electrodermal activity data. IEEE Transactions on "
    "Biomedical Engineering 65(7), 1460–1467."
)
_KILLICK = (
    "Killick R, Fearnhead P, Eckley IA (2012). Optimal detection of changepoints with a linear computational "
    "cost. Journal of the American Statistical Association 107(500), 1590–1598."
)


def methods_markdown(analysis: Analysis) -> str:
    effects = analysis["effects"]
    simulated = effects["data"].iloc[0] == "simulated"
    libraries = ", ".join(f"{name} {version(package)}" for package, name in _LIBRARIES.items())
    methods = [
        "# Methods and results",
        _SIMULATED if simulated else "",
        "## Data",
        *_data(analysis),
        "## Exclusions",
        *_exclusions(analysis),
        "## Adjusted effects",
        _text(methods_of(effects)),
        "## Other analyses",
        *_other_methods(analysis),
        "## Results",
        *_results(analysis),
        "## Software",
        f"StreetPhys {version('streetphys')} on Python {platform.python_version()}, with {libraries}. Every "
        "random draw has a fixed seed, and `reproduce.py` gives these tables again from the walk files.",
    ]
    said = "\n\n".join(filter(None, methods))
    known = (*REFERENCES, _KLECKNER, _KILLICK)
    cited = sorted(
        one for one in known if re.search(rf"\b{re.split('[ ,]', one)[0]}\b[^.]*?\.? ?\(?\d{{4}}", said)
    )
    return "\n\n".join([said, "## References", _bullets(cited)]) + "\n"


def _data(analysis: Analysis) -> Iterator[str]:
    walks = analysis.walks
    shortest, median, longest = (np.percentile([len(walk) for walk in walks], [0, 50, 100]) / 60).round(1)
    placed = np.array([has_values(walk, "lat") or bool(label_of(walk, "route")) for walk in walks])
    routes = f" on {counted(count(route_ids(walks)[placed]), 'route')}" if placed.any() else ""
    unnamed = sum(not label_of(walk, "walker") for walk in walks)
    lengths = (
        f"{shortest:g} to {longest:g} min (median {median:g})" if shortest < longest else f"{median:g} min"
    )
    said = [
        f"The study has {counted(len(walks), 'walk')} by "
        f"{counted(count(walker_ids(walks)), 'walker')}{routes},",
        f"lasting {lengths}, with one row a second.",
        f"Walks with no walker's label ({unnamed}) each count as a walker of their own." if unnamed else "",
        f"Walks with neither positions nor a route label ({(~placed).sum()}) count as one route together."
        if not placed.all()
        else "",
        *source_notes(walks, [*analysis.factors, *analysis.targets]),
    ]
    yield _text(" ".join(filter(None, said)))
    rows = []
    for role, columns in (("Target", analysis.targets), ("Factor", analysis.factors)):
        for column in columns:
            meaning = quantity(column)
            values = pd.Series(analysis.analysed.column(column))
            spread = values.quantile([0.5, 0.05, 0.95]) * (100 if meaning.is_share else 1)
            unit = "%" if meaning.is_share else meaning.unit
            source = analysis.analysed.source([column]) or source_of(walks, [column])
            usual = "{:.3g} ({:.3g} to {:.3g})".format(*spread) if values.count() else "none"
            rows.append((role, title(column), column, unit, source, usual))
    headings = ["Role", "Quantity", "Column", "Unit", "Source", "Median (5% to 95%), after exclusions"]
    yield _table(pd.DataFrame(rows, columns=headings))
    yield (
        "*This account starts from the walk tables. They do not record the participants, the devices or how "
        "the signals were processed, so add those yourself.*"
    )


def _exclusions(analysis: Analysis) -> Iterator[str]:
    screened, rules = analysis.screened, []
    for target, limits in screened.limits.items():
        applied = [RULES[name].said(limit, target) for name, limit in limits.items() if limit is not None]
        if quantity(target).contact and limits["least_median"] == quantity(target).contact:
            applied[0] += ", as having no skin contact (the floor of Kleckner et al. 2018)"
        rules.append(f"{title(target)}: {'; '.join(applied) or 'no rule'}.")
    by_hand = screened.by_walk[screened.by_walk["step"] == BY_HAND]
    yield (
        "Each target was screened on its own before any analysis. "
        + ("After the exclusions by hand, these" if len(by_hand) else "Nothing was excluded by hand. These")
        + " rules left out, in this order:"
    )
    yield _bullets(rules)
    used = {
        name for limits in screened.limits.values() for name, limit in limits.items() if limit is not None
    }
    remarks = {
        "fastest_m_s": "Speed is the walk's own column, or else the mean of the last 10 s of its track.",
        "off_route_m": f"Detours were sought only on routes that {FEWEST_FOR_A_ROUTE} walks or more kept to.",
    }
    yield " ".join(
        [*(words for name, words in remarks.items() if name in used), "The surroundings were not screened."]
    )
    yield _table(tidy_flow(screened.flow))
    if len(by_hand):
        yield "Left out by hand:"
        yield _bullets(
            f"Walk {row.walk}, {title(row.target)}, {row.seconds_out:,} s: {row.reason}"
            for row in by_hand.itertuples()
        )
    if screened.summary():
        logs = (
            " A logarithm still leaves out values of zero or less."
            if "%" in set(analysis["effects"]["unit"])
            else ""
        )
        yield f"The adjusted model was also fitted with nothing excluded, at the same lags and scale.{logs}"


def _other_methods(analysis: Analysis) -> Iterator[str]:
    blocks = analysis["associations"]["blocks"].max()
    walkers = analysis["exclusions"].groupby("target")["walkers"].last()
    twice = f" With {ENOUGH_WALKERS} walkers or more, each was left out too, and the wider interval stands."
    yield (
        "All of these are exploratory. Neighbouring seconds are alike, and so are walks past one place, so "
        "their errors come from leaving out each block in turn. A block is a route or a stretch of one, with "
        f"every walk that crosses it.{twice if walkers.max() >= ENOUGH_WALKERS else ''} The associations had "
        + (f"up to {blocks} blocks." if analysis["associations"]["p"].notna().any() else "no test.")
    )
    yield (
        "**Associations** (`associations.csv`) relate one factor to one target in the same second, within "
        f"walkers, by Pearson's r, Kendall's tau-b and mutual information ({MI_BINS} quantile bins a side). "
        "Each walk's linear trend was removed for the tests, which were corrected for the false discovery "
        "rate within each measure (Benjamini and Hochberg 1995). They are adjusted for nothing else."
    )
    held = " and ".join(quantity(name).label.lower() for name in analysis.effort)
    lags = [
        "**Lags and dose-response curves** (`lags.csv`, `dose_response.csv`, `build_up.csv`) come from one",
        "additive distributed-lag fit for each target, with whitened noise. Each factor passed through a",
        f"penalised spline of {PIECES} pieces, and then through the best of {len(SHAPES)} shapes of response",
        f"at lags of 0 to {LONGEST_LAG_S} s.",
        f"So did {held}, as a covariate." if held else "",
        "Whatever had a detectable effect was held fixed for the rest. A lag is the time to half of the",
        "effect. Its p allows for the search, but not for the number of pairs. Where blocks were few, this",
        "fit cut them finer, and it also left out periods of time in turn.",
        "An RMSSD over 60 s adds about 30 s to its lags, and nothing was subtracted."
        if "rmssd" in analysis.targets
        else "",
    ]
    yield " ".join(filter(None, lags))
    yield (
        f"**Transitions** (`transitions.csv`) are abrupt changes in a factor, at least {SHORTEST_S} s apart. "
        "PELT (Killick et al. 2012) proposed them, and none was edited. "
        f"Each target was followed for {OFFSETS_S[-1]} s against the {SIDE_S} s before."
    )
    if "sound_groups" in analysis:
        yield (
            "**Sound types** (`sound_groups.csv`) group the seconds by the types that filled half of them "
            "or more. Groups that were not rare were compared in pairs, with Bonferroni's correction."
        )


def _results(analysis: Analysis) -> Iterator[str]:
    effects, without = analysis["effects"], analysis["effects_without_exclusions"]
    yield "Effects are settled changes with 95% intervals. They are associations, and do not prove a cause."
    yield _bullets(findings(effects))
    shown = with_and_without(effects, without)
    shown.insert(2, "Crude", [effect_figure(row, crude=True) for _, row in effects.iterrows()])
    lags = zip(effects["lag_s"], effects["lag"], strict=True)
    shown.insert(2, "Lag", [kind and f"{lag_s:.0f} s, {kind}" for lag_s, kind in lags])
    yield _table(shown if analysis.screened.summary() else shown.iloc[:, :-2])
    notes = [
        f"{quantity(row.factor).label} on {title(row.target)} was not tested. {row.reason}"
        for row in effects[effects["reason"] != ""].itertuples()
    ]
    left = analysis["exclusions"].groupby("target")["seconds"].last()
    for row in effects.dropna(subset="p").drop_duplicates("target").itertuples():
        if row.seconds < left[row.target]:
            notes.append(
                f"{title(row.target)}: the model used the {row.seconds:,.0f} seconds that had all of its "
                f"factors, from {counted(row.walkers, 'walker')}."
            )
    if analysis.screened.summary():
        turned = effects[effects["q"].notna() & ((effects["q"] < LEVEL) != (without["q"] < LEVEL))]
        notes += [
            f"Whether {quantity(row.factor).label.lower()} on {title(row.target)} is significant depends on "
            "the exclusions."
            for row in turned.itertuples()
        ] or [f"No test changes its verdict at {LEVEL:g} when nothing is excluded."]
    if notes:
        yield _text(" ".join(notes))
    found = analysis["lags"][analysis["lags"]["verdict"] == FOUND]
    if len(found):
        yield (
            f"A lag was found for {len(found)} of {counted(len(analysis['lags']), 'pair')}. Each is the "
            "median over all shapes of response, so it can differ from the best shape's in the table."
        )
        yield _bullets(
            f"{title(row.target)} follows {quantity(row.factor).label.lower()} by {row.lag_s:.0f} s "
            f"({row.low_s:.0f} to {row.high_s:.0f})."
            for row in found.itertuples()
        )
    else:
        yield "No lag was found."
    if disagreements := list(_disagreements(analysis)):
        yield "Where the analyses disagree:"
        yield _bullets(disagreements)


def _disagreements(analysis: Analysis) -> Iterator[str]:
    """Each table can be cited on its own, so say where another does not bear it out."""
    keys, related = ["factor", "target"], analysis["associations"]
    pairs = analysis["effects"].dropna(subset="p").set_index(keys)
    correlated = related[related["q"] < LEVEL].set_index(keys).index
    alone = (pairs["crude_p"] < LEVEL) | pairs.index.isin(correlated)
    stands, curves = pairs["q"] < LEVEL, analysis["dose_response"]
    detected = pairs.index.isin(curves[curves["detected"].astype(bool)].set_index(keys).index)
    timed = pairs.index.isin(analysis["lags"].dropna(subset="lag_s").set_index(keys).index)
    cases = {
        "{target} goes with {factors} when nothing is held fixed (crude, or in the associations), but not in "
        "the adjusted model.": alone & ~detected & (pairs["p"] >= LEVEL),
        "For {target}, the lag fit detected {factors}, which the adjusted model did not confirm. Treat the "
        "lags and curves as tentative.": detected & ~stands,
        "For {target}, the lag fit, which also allows for curves, did not detect {factors}, so the adjusted "
        "result depends on the model.": stands & ~detected,
        "For {target}, the lag of {factors} in the table is only the best that was tried. It did not pass "
        "the test for a lag.": (pairs["lag"] == "own") & ~timed,
    }
    for words, chosen in cases.items():
        for target, rows in pairs[chosen].reset_index().groupby("target", sort=False):
            factors = ", ".join(quantity(name).label.lower() for name in rows["factor"])
            yield words.format(target=title(str(target)), factors=factors)


def _text(words: object) -> str:
    """Words that Markdown shows as they are. They hold the user's names and reasons."""
    return re.sub(r"[\\`*\[\]|$~]|[<&](?=\S)|(?<!\w)_|_(?!\w)", r"\\\g<0>", str(words))


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(' '.join(line.split()))}" for line in lines)


def _table(table: pd.DataFrame) -> str:
    rows = [
        [_text(" ".join(str(cell).split())) for cell in row] for row in (table.columns, *table.to_numpy())
    ]
    rows.insert(1, ["---"] * table.shape[1])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
