"""The button that downloads a route's report."""

import re

import streamlit as st

from streetphys_core.ui.street import Street
from streetphys_core.views.report.document import report_html
from streetphys_core.views.report.dossier import Dossier
from streetphys_core.workspace.reports import saved_work
from streetphys_core.workspace.store import Workspace


def offer_report(workspace: Workspace, street: Street) -> None:
    """One click gives the file. It is made only then, from what is saved at that moment."""

    def make() -> bytes:
        dossier = Dossier(
            street.walk,
            street.model,
            extract=street.backdrop.extract,
            levels=street.prediction.typical,
            **saved_work(workspace, street.route, street.walk, reverse=street.reverse),
        )
        return report_html(dossier)

    stem = re.sub(r"\W+", "-", f"{street.route.name} report{' return' * street.reverse}").strip("-")
    st.download_button(
        "Report",
        make,
        f"{stem}.html",
        "text/html",
        help="One file to print or send, with this route's saved scenarios and its workshop",
        on_click="ignore",
        icon=":material/description:",
    )
