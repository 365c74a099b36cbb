"""Choosing what goes into a route's report, and downloading it."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from streetphys_core.names import file_stem
from streetphys_core.quantities import quantity
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.ui.page import by_id, explained, plain, quiet, stopping
from streetphys_core.ui.street import Outlook
from streetphys_core.views.report.document import report_html
from streetphys_core.views.report.dossier import saved_dossier
from streetphys_core.workspace.kinds import ReportContents, SavedDraft, SavedScenario
from streetphys_core.workspace.scenarios import change_report, put_in_report, save_as_new
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.workshops import room_results


def offer_report(workspace: Workspace, outlook: Outlook, *, plan: tuple[str, Scenario] | None = None) -> None:
    """Every page gives the same report. A named `plan` that is on screen goes in only if the user adds it."""
    if st.button("Report", icon=":material/description:", help="One file to print or send"):
        _report_dialog(workspace, outlook, plan)


def draft_label(kept: SavedDraft) -> str:
    return f"{kept.title}, {kept.kept_at.astimezone():%d %b %H:%M:%S}"


@st.dialog("What goes in the report?")
def _report_dialog(workspace: Workspace, outlook: Outlook, plan: tuple[str, Scenario] | None) -> None:
    route, targets = outlook.route, list(outlook.today.outcomes)
    with stopping():
        contents, room = workspace.load(ReportContents, route.id), room_results(workspace, route)
    saved = by_id(workspace.listing(SavedScenario, route.id)).values()
    drafts = workspace.all(SavedDraft, route.id)
    quiet("It always shows today's street: its maps, its risk zones and what they rest on.")
    listed: list[SavedScenario | SavedDraft] = [*saved, *drafts]
    for one in listed:
        label = draft_label(one) if isinstance(one, SavedDraft) else one.name
        _tick(label, one.id, partial(put_in_report, workspace, route, one), ticked=contents.holds(one))
    if room:
        _tick(
            "The workshop's proposals and votes",
            "room",
            lambda wanted: change_report(workspace, route, room=wanted),
            ticked=contents.room,
        )
    if plan and plan[1].interventions:
        name, outbound = plan[0], outlook.street.turned(plan[1])
        if all(one.scenario != outbound for one in saved):

            @explained()
            def add() -> None:
                save_as_new(workspace, route, name, outbound)

            st.button(f"Save and add {plain(name)}", icon=":material/add:", on_click=add)
    elif not (saved or drafts):
        quiet("Save a scenario on Scenarios or Plan to add it here.")
    st.session_state["report-target"] = contents.target_among(targets)
    st.selectbox(
        "Judge on",
        targets,
        format_func=lambda name: quantity(name).label,
        key="report-target",
        on_change=explained()(
            lambda: change_report(workspace, route, target=st.session_state["report-target"])
        ),
    )

    def make() -> bytes:
        return report_html(saved_dossier(workspace, route, outlook.street, outlook.model))

    stem = file_stem(route.name + (" report return" if outlook.street.reverse else " report"))
    st.download_button("Download the report", make, f"{stem}.html", on_click="ignore", type="primary")


def _tick(label: str, id: str, choose: Callable[[bool], None], *, ticked: bool) -> None:
    key = f"report-{id}"
    st.session_state[key] = ticked
    st.checkbox(plain(label), key=key, on_change=explained()(lambda: choose(st.session_state[key])))
