"""The button that downloads a route's report."""

import streamlit as st

from streetphys_core.scenarios.options import options_table
from streetphys_core.ui.street import Street
from streetphys_core.views.report.document import report_html
from streetphys_core.workspace.catalogue import load_catalogue
from streetphys_core.workspace.scenarios import list_scenarios
from streetphys_core.workspace.store import Workspace


def offer_report(workspace: Workspace, street: Street) -> None:
    """One click gives the file. It is made only then, from what is saved at that moment."""

    def make() -> bytes:
        scenarios = {
            one.name: one.scenario.flipped(street.shape.length_m) if street.reverse else one.scenario
            for one in list_scenarios(workspace, street.route)[0]
        }
        catalogue, target = load_catalogue(workspace).catalogue, street.model.targets[0]
        return report_html(
            street.route.name, options_table(street.walk, scenarios, street.model, catalogue, target)
        )

    st.download_button(
        "Report", make, "report.html", "text/html", on_click="ignore", icon=":material/description:"
    )
