"""The Research page's adjusted effects, and its plan for a study."""

from itertools import product

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.adjusted import (
    adjusted_effects,
    findings,
    methods_of,
    names_in_words,
    with_primary,
)
from streetphys_core.analysis.power import power_words, study_power
from streetphys_core.quantities import quantity
from streetphys_core.ui.choices import recall, remembered
from streetphys_core.ui.components import show_chart, show_table
from streetphys_core.ui.page import heading, plain, quiet
from streetphys_core.ui.research.statistics import lags_of, pick_factor, pick_target
from streetphys_core.ui.street import open_extract
from streetphys_core.ui.study_picker import Selection
from streetphys_core.views.effects import forest, power_curves, power_grid, tidy_effects
from streetphys_core.views.palette import title
from streetphys_core.views.statistics import labelled
from streetphys_core.workspace.kinds import SavedRoute
from streetphys_core.workspace.routes import saved_street
from streetphys_core.workspace.store import Workspace


def show_effects(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    with panel:
        heading("Forest plot")
        target = pick_target(selection)
        remembered(
            st.selectbox,
            "Primary test",
            list(product(selection.factors, selection.targets)),
            format_func=lambda pair: f"{quantity(pair[0]).label} on {title(pair[1])}",
            key="primary",
            of=selection.study.id,
            default=None,
            placeholder="None: all are exploratory",
            help="The one test that you planned before you saw the data. The others are corrected.",
        )
    table, simulated = effects_of(selection), lags_of(selection.key, selection)[1]
    rows = table[table["target"] == target]
    if (tested := rows.dropna(subset="estimate")).empty:
        st.info(plain(rows["reason"].iloc[0]))
    else:
        st.markdown("  \n".join(map(plain, findings(rows))))
        show_chart(
            forest(rows, simulated=simulated), "Each factor's effect, adjusted and crude", key="forest"
        )
        first = tested.iloc[0]
        quiet(
            f"Walkers: {first['walkers']:.0f}. Seconds: {first['seconds']:,.0f}. "
            f"{quantity(first['factor']).label} is adjusted for {names_in_words(first['adjusted_for'])}, "
            "and the others likewise. An adjusted effect is still no proof of a cause."
        )
    show_table(labelled(table, simulated=simulated), key="effects", shown=tidy_effects(rows))
    with st.expander("Method"):
        st.markdown("\n\n".join(map(plain, methods_of(table).split("\n\n"))))


def primary_of(selection: Selection) -> tuple[str, str] | None:
    """The factor and target that the user named, while both are still chosen."""
    pair = recall("primary", tuple[str, str], None, of=selection.study.id)
    return pair if pair and pair in product(selection.factors, selection.targets) else None


def effects_of(selection: Selection) -> pd.DataFrame:
    return with_primary(_effects(selection.key, selection), primary_of(selection))


def show_power(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    study, routes = selection.study.id, {route.id: route for route in workspace.listing(SavedRoute)[0]}
    with panel:
        heading("The planned test")
        factor, target = pick_factor(selection), pick_target(selection)
        effect = remembered(
            st.number_input,
            "Effect, %",
            min_value=-90.0,
            max_value=200.0,
            step=0.5,
            format="%g",
            key="power-effect",
            of=study,
            default=3.0,
            help="The smallest change in the target worth finding, for 10 points of a share or 5 dB.",
        )
        route = remembered(
            st.selectbox,
            "Route",
            ["", *routes],
            format_func=lambda id: routes[id].name if id else "As in the pilot, or else assumed",
            key="power-route",
            of=study,
        )
        pilot = remembered(st.toggle, "This study is the pilot", key="power-pilot", of=study, default=True)
    walk = saved_street(workspace, routes[route], read_map=open_extract).walk if route else None
    others = selection.factors if pilot or route else ()
    table = _power(selection.key if pilot else "", selection, walk, (factor, *others), target, effect)
    first = table.iloc[0]
    heading(f"To find {effect:+g}% in {title(target)} per {first['per']} of {quantity(factor).label.lower()}")
    st.markdown("  \n".join(map(plain, power_words(table))))
    show_chart(power_curves(table), "Power against walkers, for three lengths of walk", key="power-curves")
    quiet(
        f"Noise {first['noise']}. The route is {first['route']}, and walkers turn back at its end. "
        f"Adjusted for {names_in_words(first['adjusted_for'])}."
    )
    show_table(table, key="power", shown=power_grid(table))


@st.cache_resource(max_entries=8, show_spinner="Fitting the mixed models…")
def _effects(key: str, _selection: Selection) -> pd.DataFrame:
    fits = lags_of(key, _selection)[0].fits
    return adjusted_effects(_selection.walks, _selection.factors, _selection.targets, fits=fits)


@st.cache_resource(max_entries=16, show_spinner="Simulating studies…")
def _power(
    pilot: str,
    _selection: Selection,
    route: pd.DataFrame | None,
    factors: tuple[str, ...],
    target: str,
    effect: float,
) -> pd.DataFrame:
    return study_power(
        _selection.walks if pilot else (), target=target, effect=effect, factors=factors, route=route
    )
