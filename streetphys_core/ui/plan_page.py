"""The Plan page: the catalogue, the planner, and scenarios side by side."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd
import streamlit as st

from streetphys_core.errors import InputError
from streetphys_core.quantities import quantity
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.scenarios.costs import (
    catalogue_from,
    catalogue_table,
    cost_table,
    read_catalogue,
    typed_number,
)
from streetphys_core.scenarios.fit import FEATURES
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, DRAWN_AS, MAX_REDUCTION_DB, Catalogue
from streetphys_core.scenarios.options import judge, options_table
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.planning.brief import Brief, Goal
from streetphys_core.scenarios.planning.plan import plan_budget, usual_budget
from streetphys_core.scenarios.planning.result import Plan
from streetphys_core.scenarios.siting import on_route
from streetphys_core.ui.bill import ask_budget, show_bill
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import confirmed, show_chart, show_table
from streetphys_core.ui.draft import open_saved
from streetphys_core.ui.maps import ask_outcome, model_notes, show_route_map
from streetphys_core.ui.page import PAGES, by_id, explained, heading, plain, quiet, stopping
from streetphys_core.ui.report import offer_report
from streetphys_core.ui.street import Outlook
from streetphys_core.ui.uploads import read_upload
from streetphys_core.views import budget
from streetphys_core.views.headline import age_words
from streetphys_core.views.palette import title
from streetphys_core.views.plans import (
    cost_words,
    format_money,
    options_figure,
    scenario_note,
    tidy_costs,
    tidy_options,
)
from streetphys_core.views.route_map import CHANGED, RISK_ZONE, scenario_map
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import SavedCatalogue, SavedScenario, Settings
from streetphys_core.workspace.scenarios import save_as_new
from streetphys_core.workspace.store import Workspace, new_id
from streetphys_core.writers import table_bytes

# Streamlit's number cells drop an entry with a decimal comma without a word, so these are text.
_NUMBERS = {
    "cost_per_m": ("Cost a metre", "To build"),
    "upkeep_per_m": ("Upkeep", "For a metre, each year"),
    "room_m": ("Room, m", "The least width from the kerb to the buildings"),
    "greenery_points": ("Greenery", "Points of the view that it adds on a bare street"),
    "spl_db": ("dB", "The change in traffic noise; negative is quieter"),
    "birdsong_share": ("Birdsong", "The share of the time, 0 to 1"),
}
_ORDER = ("measure", "cost_per_m", "upkeep_per_m", "action", "fit")
_COLUMNS = {
    "measure": st.column_config.TextColumn("Measure", pinned=True),
    **{
        name: st.column_config.TextColumn(label, help=meaning, alignment="right")
        for name, (label, meaning) in _NUMBERS.items()
    },
    "action": st.column_config.TextColumn(
        "Action",
        help=f"What it does on a map: {', '.join(DRAWN_AS)}, or a change to the road such as speed limit 30, "
        "surface quiet, traffic change -20 or close to cars. Empty: its typed effects",
    ),
    "fit": st.column_config.TextColumn(
        "Fits where there is",
        help=f"Any of {', '.join(FEATURES)}. Put 'no' before those that rule a place out",
        width="medium",
    ),
    "drawn_as": st.column_config.SelectboxColumn(
        "Drawn as", options=DRAWN_AS, help="The features of a loaded design that it prices"
    ),
    "placeholder": st.column_config.CheckboxColumn(
        "Placeholder", disabled=True, help="Our rough figure, until you save a price of your own"
    ),
    "note": st.column_config.TextColumn("Note"),
}

_GOALS: dict[Goal, str] = {"mean": "The whole route", "risk": "Time in risk zones"}
_MAP_PX = 430
_UNSAVED = "unsaved-prices"


@dataclass(frozen=True)
class _Sheet:
    """The editor's cells, as typed."""

    rows: list[dict[str, Any]]
    currency: str

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        table = catalogue_table(catalogue).drop(columns="currency")
        return cls(
            _rows(table.assign(**{n: table[n].map(_typed, na_action="ignore") for n in _NUMBERS})),
            catalogue.currency,
        )

    @property
    def cells(self) -> pd.DataFrame:
        cells = pd.DataFrame(self.rows).reindex(columns=[*_COLUMNS, "measure_id"])
        return cells.astype({name: "boolean" if name == "placeholder" else "str" for name in cells})

    def catalogue(self) -> Catalogue:
        numbers = {
            name: [typed_number(row.get("measure") or "A row", row.get(name)) for row in self.rows]
            for name in _NUMBERS
        }
        return catalogue_from(self.cells.assign(**numbers, currency=self.currency))

    def differs_from(self, catalogue: Catalogue) -> bool:
        try:
            return self.catalogue() != catalogue
        except InputError:
            return True


def mention_unsaved() -> None:
    """For the parts of the page that use the saved prices."""
    if recall(_UNSAVED, _Sheet, None):
        st.warning("Your edits under **Measures and costs** are not saved, so they are not used here.")


def edit_catalogue(workspace: Workspace) -> None:
    unsaved: _Sheet | None = recall(_UNSAVED, _Sheet, None)
    # An editor's state is a list of changes to what it began with. `opened` shows up a save in another tab.
    if "sheet" not in st.session_state or st.session_state["sheet"][0] not in st.session_state:
        opened = workspace.load(SavedCatalogue)
        st.session_state["sheet"] = f"measures-{new_id()}", opened, unsaved or _Sheet.of(opened.catalogue)
    key, opened, begun = st.session_state["sheet"]

    def start_again() -> None:
        keep(_UNSAVED, None)
        del st.session_state["sheet"]
        st.rerun()

    def save(make: Callable[[], Catalogue]) -> None:
        with explained():
            workspace.save(opened.changed(catalogue=make()))
            st.toast("Measures saved.")
            start_again()

    cells = st.data_editor(
        begun.cells,
        column_order=list(dict.fromkeys([*_ORDER, *_COLUMNS])),
        column_config=_COLUMNS,
        num_rows="dynamic",
        hide_index=True,
        placeholder="",
        key=key,
    )
    quiet(
        "Double-click a cell to change it; the empty row adds a measure. All routes and saved scenarios use "
        "these figures. On a map, a measure with an action is worked out by the street model, and nothing "
        "goes on steps or in a tunnel. The typed effects serve where it has none, or there is no map. They "
        f"are for a bare, loud street, and take at most {MAX_REDUCTION_DB:g} dB off together."
    )
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        currency = st.text_input(
            "Currency", begun.currency, 8, f"{key}-currency", width=90, help="Nothing is converted."
        )
        sheet = _Sheet(_rows(cells), currency)
        if (edits := sheet if sheet.differs_from(opened.catalogue) else None) != unsaved:
            keep(_UNSAVED, edits)
        saving = st.button("Save measures", type="primary")
        question = "Every edit since you last saved goes."
        if confirmed("Undo my edits", question, key=f"{key}-undo", disabled=edits is None):
            start_again()
        saved = catalogue_table(opened.catalogue)
        st.download_button("Download", lambda: table_bytes(saved, ".csv"), "measures.csv", on_click="ignore")
        with st.popover("Load a table", key=f"{key}-load"):
            upload = st.file_uploader("With the columns of the download", TABLE_SUFFIXES, key=f"{key}-file")
            loaded = upload and read_upload(upload, read_catalogue)
            if loaded and st.button(f"Replace my measures with these {len(loaded.measures)}"):
                save(lambda: loaded.succeeding(opened.catalogue))
        resetting = confirmed("Reset", "The placeholders replace your measures.", key=f"{key}-reset")
    if saving or resetting:
        save(sheet.catalogue if saving else lambda: DEFAULT_CATALOGUE)


def pick_target(outlook: Outlook) -> str:
    heading("Goal")
    return ask_outcome(outlook, "Target", key="plan-target")


def ask_brief(workspace: Workspace, outlook: Outlook, catalogue: Catalogue, target: str) -> Brief:
    of = outlook.route.id
    brief = Brief(1, target, rule=workspace.load(Settings).risk)
    if quantity(target).better:
        goal = remembered(
            st.radio, "Improve", list(_GOALS), format_func=_GOALS.get, key="goal", of=of, horizontal=True
        )
        brief = replace(brief, goal=goal)
    else:
        better = remembered(
            st.radio, "Better is", ["higher", "lower"], key=f"better-{target}", horizontal=True
        )
        brief = replace(brief, better=better)
    heading("Limits")
    amount = ask_budget(usual_budget(outlook.walk, catalogue), catalogue.currency, of=of)
    kept = _ask_keep(outlook)
    both_ways = remembered(st.toggle, "For both walking directions", key="both-ways", of=of, default=False)
    assumed = ", ".join(quantity(name).label.lower() for name in outlook.model.card.assumed)
    with_assumed = bool(assumed) and remembered(
        st.toggle,
        f"Count on {plain(assumed)}",
        key="with-assumed",
        of=of,
        default=False,
        help="The model only assumes this effect, so a plan leaves it out unless you ask.",
    )
    return replace(brief, budget=amount, keep=kept, both_ways=both_ways, with_assumed=with_assumed)


def make_plan(outlook: Outlook, brief: Brief, catalogue: Catalogue) -> Plan:
    with stopping():
        plan: Plan = _plan(outlook, brief, catalogue)
    return plan


def show_plan(workspace: Workspace, outlook: Outlook, plan: Plan, catalogue: Catalogue) -> None:
    target, shape = plan.brief.target, outlook.shape
    comparison = judge(outlook.street, plan.scenario, outlook.model, catalogue, today=outlook.prediction)
    if plan.works.empty:
        st.info(plain(f"{budget.nothing_words(plan)} Try another goal or budget."))
    else:
        st.html(budget.plan_tiles(plan))
    with st.container(key="map-frame"):
        after = scenario_map(shape, comparison, target, "After", workspace.load(Settings).risk)
        marks = {key: paths for key, paths in after.marks.items() if key not in (CHANGED, RISK_ZONE)}
        route_map = replace(after, marks=marks | budget.work_marks(plan, shape.pixel_m), badges=[])
        show_route_map(outlook.backdrop, route_map, height_px=_MAP_PX, notes=model_notes(outlook, [target]))
    if not plan.works.empty:
        where, worth = st.columns(2)
        with where:
            whole = Stretch(0, shape.length_m + 1)
            show_chart(budget.layout_figure(plan, whole), "What is built where", key="layout")
        with worth:
            show_chart(budget.budget_figure(plan), "Benefit against budget", key="budget")
    show_bill(plan)


def offer_plan(workspace: Workspace, outlook: Outlook, plan: Plan) -> None:
    """Save the plan as an ordinary scenario and go to it, or report on it as it is."""
    name = f"Plan for {format_money(plan.brief.budget, plan.currency)}"
    with st.container(horizontal=True, gap="xsmall"):
        opening = st.button("Open as a scenario", type="primary", disabled=not plan.scenario.interventions)
        offer_report(workspace, outlook, plan=(name, plan.scenario))
    if guessed := budget.unknown_ground_words(plan, outlook.walk, outlook.model.card):
        st.info(f"{guessed} Add a map or measurements under **Today's street**.")
    if opening:
        with explained():
            open_saved(
                outlook, save_as_new(workspace, outlook.route, name, outlook.street.turned(plan.scenario))
            )
            st.switch_page(PAGES["Scenarios"], query_params={"route": outlook.route.id})


def show_side_by_side(workspace: Workspace, outlook: Outlook, catalogue: Catalogue, target: str) -> None:
    saved = by_id(workspace.listing(SavedScenario, outlook.route.id)).values()
    if not saved:
        st.info("This route has no saved scenario yet. Open a plan as a scenario, or save one of your own.")
        st.page_link(PAGES["Scenarios"], label="Go to Scenarios", icon=":material/tune:")
        return
    scenarios = {each.name: outlook.street.turned(each.scenario) for each in saved}
    if (years := recall("years", float, None, of=outlook.route.id)) is not None:
        scenarios = {name: replace(each, years=years) for name, each in scenarios.items()}
    with stopping():
        rule = workspace.load(Settings).risk
        options = options_table(
            outlook.street, scenarios, outlook.model, catalogue, target, rule=rule, today=outlook.prediction
        ).sort_values("benefit_per_100k", ascending=False)
    one = outcome(target, outlook.model.card)
    show_chart(options_figure(options, one), "Benefit, cost and benefit per cost", key="options")
    notes = [
        f"Benefit is the predicted gain in {title(target)} over the whole route",
        "" if years is None else f"Age of any trees, as on Scenarios: {age_words(years).lower()}",
        *model_notes(outlook, [target]),
    ]
    quiet(" · ".join(filter(None, notes)))
    show_table(options, key="scenarios", shown=tidy_options(options, one))
    if options["cost"].isna().any():
        quiet("A scenario has no price if a part of it has none. Add that part under Measures and costs.")
    for number, name in enumerate(options["scenario"]):
        with st.expander(f"Costs of {plain(name)}"):
            costs = cost_table(outlook.street, scenarios[name], catalogue)
            show_table(costs, key=f"costs-{number + 1}", shown=tidy_costs(costs))
            quiet(f"{cost_words(costs)} {scenario_note(outlook.street, scenarios[name], costs)}")


def _ask_keep(outlook: Outlook) -> tuple[Stretch, ...]:
    """Stretches are remembered along the outbound walk, so that they hold when the direction changes."""
    turned, of = outlook.street.turned, outlook.route.id
    stored: tuple[Stretch, ...] = recall("keep", tuple[Stretch, ...], (), of=of)
    kept = tuple(map(turned, stored))
    labels = {stretch: f"{name} · {stretch}" for name, stretch in outlook.named_stretches}
    labels |= {stretch: str(stretch) for stretch in kept if stretch not in labels}
    by_label = {label: stretch for stretch, label in labels.items()}

    def chosen() -> None:
        try:
            picked = [by_label.get(label) or Stretch.parse(label) for label in st.session_state["keep"]]
            keep("keep", [turned(on_route(outlook.walk, one)) for one in dict.fromkeys(picked)], of=of)
        except InputError as error:  # Shown from a callback, it would land above the top bar.
            st.session_state["keep-refused"] = error

    st.session_state["keep"] = [labels[stretch] for stretch in kept]
    st.multiselect(
        "Do not touch",
        list(by_label),
        key="keep",
        on_change=chosen,
        placeholder="Choose streets, or type metres: 100-250",
        accept_new_options=True,
    )
    if refused := st.session_state.pop("keep-refused", None):
        st.error(plain(refused))
    return kept


@st.cache_resource(
    max_entries=32, show_spinner="Trying measures along the route…", hash_funcs={Outlook: hash}
)
def _plan(outlook: Outlook, brief: Brief, catalogue: Catalogue) -> Plan:
    return plan_budget(outlook.street, outlook.model, brief, catalogue, levels=outlook.prediction.typical)


def _rows(cells: pd.DataFrame) -> list[dict[str, Any]]:
    """With None for an empty cell, as they are stored."""
    return list(json.loads(cells.to_json(orient="records")))


def _typed(number: float) -> str:
    """With a fourth decimal where three could be taken for thousands."""
    text = f"{number:.15g}"
    return f"{text}0" if len(text.partition(".")[2]) == 3 else text
