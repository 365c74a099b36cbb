"""One budget spent across the area."""

from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.area.plan import plan_area, usual_area_budget
from streetphys_core.names import file_stem
from streetphys_core.places.corrections import with_inventories
from streetphys_core.scenarios.measures import Catalogue
from streetphys_core.scenarios.outcomes import FROM_MAP
from streetphys_core.scenarios.planning.result import Plan
from streetphys_core.ui.area.opened import OpenArea, ask_ranking, show_area_map
from streetphys_core.ui.bill import ask_budget, show_bill
from streetphys_core.ui.components import offer_file, show_chart
from streetphys_core.ui.page import PAGES, plain, quiet
from streetphys_core.views import budget
from streetphys_core.views.area_map import WALKABLE
from streetphys_core.views.deck import line_layer
from streetphys_core.views.palette import legend_html
from streetphys_core.workspace.kinds import SavedCatalogue
from streetphys_core.workspace.store import Workspace

_HEIGHT_PX = 560
_KEPT = 6
_STEPS = (
    "Finding where each measure fits…",
    "Tracing the sound of each road…",
    "Trying each measure in the street model…",
    "Choosing the works…",
    "Drawing the plan…",
)


def show_budget(workspace: Workspace, opened: OpenArea, panel: DeltaGenerator) -> None:
    area, catalogue = opened.area, workspace.load(SavedCatalogue).catalogue
    with panel:
        ask_ranking(opened)
        amount = ask_budget(usual_area_budget(area, catalogue), catalogue.currency, of=opened.saved.id)
    with st.container():
        plan = _planned(opened, amount, catalogue)
        if plan.works.empty:
            st.info(plain(f"{budget.nothing_words(plan)} Try another budget."))
        else:
            st.html(budget.plan_tiles(plan))
    with st.container(key="map-frame"):
        st.container(key="map-controls")
        marks = budget.work_marks(plan)
        show_area_map(
            opened,
            None,
            [line_layer("works", budget.work_strokes(marks))],
            legend=legend_html([], [*marks, WALKABLE]),
            notes=[
                f"Inputs and walkers {FROM_MAP}" if area.counts is None else f"Inputs {FROM_MAP}",
                plan.model_label,
            ],
            height_px=_HEIGHT_PX,
        )
    show_bill(plan)
    with panel:
        if not plan.works.empty:
            show_chart(budget.budget_figure(plan), "Benefit against budget", key="area-budget")
            show_chart(budget.spending_figure(plan), "What is spent on each measure", key="area-spending")
        name = f"{file_stem(opened.saved.name)} report.html"
        offer_file("Report with this plan", name, lambda: replace(opened.report(), plan=plan).html())
        st.page_link(PAGES["Plan"], label="Prices and measures are on Plan", icon=":material/payments:")
        quiet("A first sketch: the map shows no pipes, driveways, loading bays or ownership.")


def _planned(opened: OpenArea, amount: float, catalogue: Catalogue) -> Plan:
    """The last few plans are kept by hand, since a cached function could not show progress."""
    kept, key = _plans(), (opened.area, amount, catalogue)
    if (plan := kept.get(key)) is None:
        bar = st.progress(0.0, "Reading the map…")

        def show(done: int, total: int) -> None:
            bar.progress((done + 1) / (total + 1), _STEPS[done])

        try:
            extract = with_inventories(opened.screening.extract, opened.screening.layers)
            plan = kept[key] = plan_area(opened.area, extract, amount, catalogue, progress=show)
        finally:
            bar.empty()
        for old in list(kept)[:-_KEPT]:
            kept.pop(old, None)
    return plan


@st.cache_resource(show_spinner=False)
def _plans() -> dict[object, Plan]:
    return {}
