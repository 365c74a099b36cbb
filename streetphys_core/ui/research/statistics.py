"""The Research page's statistics: associations, sound types, lags and cumulative effects."""

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.associations import (
    PRESENT_SHARE,
    SoundGroups,
    associations,
    levelled_pair,
    sound_type_groups,
)
from streetphys_core.analysis.cumulative import exposure_response, side_names, usual_threshold
from streetphys_core.analysis.lags import Lags, find_lags
from streetphys_core.analysis.routes import shared_routes
from streetphys_core.errors import InputError
from streetphys_core.quantities import SOUND_TYPES, quantity
from streetphys_core.recordings.out_and_back import OutAndBack, out_and_back
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import step_responses, step_table
from streetphys_core.ui.choices import remembered
from streetphys_core.ui.components import show_chart, show_table
from streetphys_core.ui.page import heading, plain, quiet
from streetphys_core.ui.street import open_model
from streetphys_core.ui.study_picker import Selection
from streetphys_core.views.figures import Figure
from streetphys_core.views.lags import (
    build_up_figure,
    dose_response_figure,
    lag_curve,
    peak_grid,
    step_curve,
    step_words,
)
from streetphys_core.views.palette import format_value, title
from streetphys_core.views.statistics import (
    METHOD_NAMES,
    duration_figure,
    group_means,
    heatmaps,
    in_words,
    labelled,
    out_and_back_figure,
    scatter,
)
from streetphys_core.walk import any_simulated, source_of
from streetphys_core.workspace.store import Workspace


def show_associations(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    table, simulated = _associations(selection.key, selection)
    show_chart(heatmaps(table, simulated=simulated), "Associations by three methods", key="associations-map")
    with panel:
        heading("Scatter plot")
        factor, target = pick_factor(selection), pick_target(selection)
        quiet(
            f"Tests rest on up to {table['blocks'].max()} independent blocks, not on "
            f"{table['seconds'].max():,} seconds. An association is not a cause."
        )
    fit = table.set_index(["method", "factor", "target"], drop=False).loc["pearson", factor, target]
    if pd.isna(fit["slope"]):
        st.info(f"{plain(fit['reason'])} Choose another pair for the scatter plot.")
    else:
        figure = _scatter(f"{selection.key}-{factor}-{target}", selection, fit, simulated)
        show_chart(figure, "The chosen pair and its linear fit", key="associations-scatter")
    table = labelled(table, simulated=simulated)
    rounded = table.round(dict.fromkeys(("value", "low", "high", "pooled", "adjusted_r2"), 3))
    shown = in_words(rounded.assign(method=table["method"].map(METHOD_NAMES)))
    show_table(table, key="associations", shown=shown)


def show_sound_types(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    if not source_of(selection.walks, SOUND_TYPES):
        st.info("No sound types were recorded in these walks. Import or mark them on the Recordings page.")
        return
    found, simulated = _sound_groups(selection.key, selection)
    with panel:
        target = pick_target(selection)
        quiet(f"Sound types are {source_of(selection.walks, SOUND_TYPES)}.")
        quiet(f"A type counts as heard in a second if it fills {PRESENT_SHARE:.0%} of it or more.")
    groups, pairs = (table[table["target"] == target] for table in (found.groups, found.pairs))
    show_chart(group_means(groups, simulated=simulated), "The mean in each group", key="sound-type-means")
    if pairs.empty:
        st.info("Fewer than two groups are common enough to test. Add walks with more varied sounds.")
    else:
        differing = (pairs["p_bonferroni"] < 0.05).sum()
        heading(f"Pairs that differ after Bonferroni correction: {differing} of {len(pairs)}")
        pairs = labelled(pairs.sort_values("p"), simulated=simulated)
        show_table(pairs, key="sound-type-pairs", shown=in_words(pairs))
    heading("Groups")
    groups = labelled(groups, simulated=simulated)
    show_table(groups, key="sound-type-groups", shown=in_words(groups))


def show_lags(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    lags, simulated = lags_of(selection.key, selection)
    with panel:
        heading("Curves")
        factor, target = pick_factor(selection), pick_target(selection)
        quiet(
            "A lag is the time to half of the effect. RMSSD covers the last 60 s, "
            "which by itself adds about 30 s to its lag."
        )
        quiet("Bands are of 95%, for the average walker, with the other detected factors held fixed.")
    _show_effect(lags, factor, target, simulated=simulated)
    in_walks, in_model = st.columns(2)
    with in_walks:
        _show_curve(lags, factor, target, simulated=simulated)
    with in_model:
        model = open_model(workspace)
        _show_step(model, factor, target)
    heading(f"Lags in the {'simulated ' if simulated else ''}walks, with 95% intervals")
    show_table(labelled(lags.peaks, simulated=simulated), key="lags", shown=peak_grid(lags.peaks))
    with st.expander("Dose-response and build-up: tables"):
        for key, table in (("dose_response", lags.dose_response), ("build_up", lags.build_up)):
            show_table(labelled(table, simulated=simulated), key=key)
    heading(f"The model’s answer to a step · {model.card.label}")
    steps = _steps(model)
    show_table(steps.assign(model=model.card.label), key="step-response-times", shown=step_words(steps))


@st.cache_resource(max_entries=8, show_spinner="Finding lags…")
def lags_of(key: str, _selection: Selection) -> tuple[Lags, bool]:
    walks, factors, targets = _selection.walks, _selection.factors, _selection.targets
    return find_lags(walks, factors, targets), any_simulated(walks, (*factors, *targets))


def show_exposure(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    with panel:
        target = pick_target(selection, "Response")
    heading("Duration of exposure")
    _show_duration(selection, target, panel)
    heading("Out and back")
    _show_out_and_back(selection, target, panel)


@st.cache_resource(max_entries=8, show_spinner="Measuring associations…")
def _associations(key: str, _selection: Selection) -> tuple[pd.DataFrame, bool]:
    walks, factors, targets = _selection.walks, _selection.factors, _selection.targets
    return associations(walks, factors, targets), any_simulated(walks, (*factors, *targets))


@st.cache_resource(max_entries=32, show_spinner=False)
def _scatter(key: str, _selection: Selection, _fit: pd.Series, simulated: bool) -> Figure:
    x, y = levelled_pair(_selection.walks, _fit["factor"], _fit["target"])
    return scatter(x, y, _fit, simulated=simulated)


@st.cache_resource(max_entries=8, show_spinner="Comparing sound types…")
def _sound_groups(key: str, _selection: Selection) -> tuple[SoundGroups, bool]:
    found = sound_type_groups(_selection.walks, _selection.targets)
    return found, any_simulated(_selection.walks, (*found.types, *_selection.targets))


def _show_effect(lags: Lags, factor: str, target: str, *, simulated: bool) -> None:
    by_dose, by_second = (_pair(table, factor, target) for table in (lags.dose_response, lags.build_up))
    if by_dose.empty:
        return
    left, right = st.columns(2)
    with left:
        figure = dose_response_figure(by_dose, simulated=simulated)
        show_chart(figure, "The settled change at each dose, with its 95% band", key="dose-response")
    with right:
        if by_second.empty:
            st.info(
                "No effect was detected, so there is no build-up. The grey band shows what the walks allow."
            )
        else:
            figure = build_up_figure(by_second, simulated=simulated)
            show_chart(figure, "The change in each second after a step, with its 95% band", key="build-up")


def _show_curve(lags: Lags, factor: str, target: str, *, simulated: bool) -> None:
    curve = _pair(lags.curves, factor, target)
    if curve.empty:
        st.info("These two do not vary together for long enough to give a curve. Choose another pair.")
        return
    figure = lag_curve(curve, _pair(lags.peaks, factor, target).iloc[0], simulated=simulated)
    show_chart(figure, "Correlation at each lag, with its 95% band", key="lag-curve")


def _show_step(model: ResponseModel, factor: str, target: str) -> None:
    timing = _pair(_steps(model), factor, target)
    if timing.empty:
        st.info("The model in use does not have this pair. Train one on these walks under Training.")
        return
    figure = step_curve(step_responses(model, factor)[target], timing.iloc[0], model.card.label)
    show_chart(figure, "The model’s answer to a step up and back down", key="step-response")


def pick_factor(selection: Selection, label: str = "Factor") -> str:
    factor: str = remembered(
        st.selectbox,
        label,
        selection.factors,
        format_func=lambda name: quantity(name).label,
        key="shown-factor",
        of=selection.study.id,
    )
    return factor


def pick_target(selection: Selection, label: str = "Target") -> str:
    target: str = remembered(
        st.selectbox, label, selection.targets, format_func=title, key="shown-target", of=selection.study.id
    )
    return target


def _pair(table: pd.DataFrame, factor: str, target: str) -> pd.DataFrame:
    return table[(table["factor"] == factor) & (table["target"] == target)]


@st.cache_resource(
    max_entries=6, show_spinner=False, hash_funcs={ResponseModel: lambda model: model.card.model_dump_json()}
)
def _steps(model: ResponseModel) -> pd.DataFrame:
    return step_table(model)


def _show_duration(selection: Selection, target: str, panel: DeltaGenerator) -> None:
    with panel:
        factor = pick_factor(selection, "Surroundings")
    below, above = side_names(factor)
    unit, scale = ("%", 100) if quantity(factor).is_share else (quantity(factor).unit, 1)
    typed = remembered(
        panel.number_input,
        plain(f"{above} is above ({unit})" if unit else f"{above} is above"),
        default=float(usual_threshold(selection.walks, factor) * scale),
        step=1.0,
        format="%.4g",
        key=f"threshold-{factor}",
        of=selection.study.id,
        help="Starts at the study's median.",
    )
    table = _durations(selection.key, selection.walks, factor, target, typed / scale)
    if table.empty:
        limit = format_value(factor, typed / scale)
        st.info(plain(f"No walk with this response crosses {limit} and stays there. Try another threshold."))
        return
    show_chart(duration_figure(table), "Response against time in the surroundings", key="exposure-duration")
    with st.expander(plain(f"{below} and {above.lower()} spells, with 95% intervals: table")):
        show_table(table, key="exposure-by-duration")


def _show_out_and_back(selection: Selection, target: str, panel: DeltaGenerator) -> None:
    routes = _routes(selection.key, selection.walks)
    if not routes:
        st.info("Direction is found from positions, and these walks have none. Add walks with lat and lon.")
        return
    route = remembered(
        panel.selectbox,
        "Route",
        routes,
        format_func=lambda name: f"{name} · {len(routes[name])} walks",
        key="shown-route",
        of=selection.study.id,
    )
    try:
        both = _both_ways(selection.key, route, routes[route], target)
    except InputError as error:
        st.info(plain(error))
        return
    show_chart(
        out_and_back_figure(both.stretches), "Both directions and their difference", key="out-and-back"
    )
    out, back = both.stretches[["out_walkers", "back_walkers"]].max()
    who = f"{out} walkers, each against themselves" if both.paired else f"Walkers: {out} out, {back} back"
    quiet(f"{who}; 95% interval. Each walk is first moved to the common mean.")
    with st.expander("Table"):
        show_table(both.stretches, key="out-and-back-stretches")


@st.cache_resource(max_entries=16, show_spinner="Timing the spells…")
def _durations(
    key: str, _walks: list[pd.DataFrame], factor: str, target: str, threshold: float
) -> pd.DataFrame:
    return exposure_response(_walks, factor, target, threshold=threshold)


@st.cache_resource(max_entries=3, show_spinner="Matching the routes…")
def _routes(key: str, _walks: list[pd.DataFrame]) -> dict[str, list[pd.DataFrame]]:
    return shared_routes(_walks)


@st.cache_resource(max_entries=16, show_spinner="Matching the directions…")
def _both_ways(key: str, route: str, _walks: list[pd.DataFrame], target: str) -> OutAndBack:
    return out_and_back(_walks, target)
