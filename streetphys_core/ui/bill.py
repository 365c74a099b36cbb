"""What a plan for a route and one for an area both show: the budget, and the bill of quantities."""

import streamlit as st

from streetphys_core.scenarios.costs import typed_budget
from streetphys_core.scenarios.planning.result import Plan
from streetphys_core.ui.choices import remembered
from streetphys_core.ui.components import offer_file, offer_layer, show_table
from streetphys_core.ui.page import heading, plain, quiet, stopping
from streetphys_core.views.budget import notes_words, tidy_bill, tidy_ruled_out
from streetphys_core.writers import table_bytes


def ask_budget(usual: float, currency: str, *, of: str) -> float:
    # Text, since a number box reads 50.000 as 50.
    typed = remembered(
        st.text_input, f"Budget in {plain(currency)}", key="budget", of=of, default=f"{max(usual, 1):,.0f}"
    )
    with stopping():
        return typed_budget(typed)


def show_bill(plan: Plan) -> None:
    """With the plan's notes, and the places that were ruled out."""
    quiet(notes_words(plan))
    if not plan.works.empty:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            heading("Bill of quantities")
            with st.popover("Download the bill", type="tertiary", icon=":material/download:"):
                offer_file("Spreadsheet", "bill.xlsx", lambda: table_bytes(plan.bill(lines=False), ".xlsx"))
                if plan.works.geometry.notna().all():
                    offer_layer(plan.bill, "bill")
        st.dataframe(tidy_bill(plan), hide_index=True)
    if len(plan.ruled_out):
        with st.expander("Where measures were ruled out, and why"):
            show_table(plan.ruled_out, key="ruled-out", shown=tidy_ruled_out(plan))
