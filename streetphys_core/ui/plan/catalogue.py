"""Editing the catalogue of measures."""

from collections.abc import Callable

import streamlit as st

from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.scenarios.files import catalogue_from, catalogue_table, read_catalogue
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, DRAWN_AS, MAX_REDUCTION_DB, Catalogue
from streetphys_core.ui.page import explained, quiet
from streetphys_core.ui.uploads import read_upload
from streetphys_core.workspace.catalogue import SavedCatalogue, load_catalogue, save_catalogue
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_number = st.column_config.NumberColumn
_COLUMNS = {
    "measure": st.column_config.TextColumn("Measure", required=True),
    "cost_per_m": _number("Cost a metre", required=True, format="localized"),
    "greenery_points": _number("Greenery", help="Points of the view that it adds on a bare street"),
    "spl_db": _number("dB", help="The change in traffic noise; negative is quieter"),
    "birdsong_share": _number("Birdsong", help="The share of the time, 0 to 1"),
    "drawn_as": st.column_config.SelectboxColumn(
        "Prices", options=DRAWN_AS, help="The features of a loaded design that it prices"
    ),
    "placeholder": st.column_config.CheckboxColumn(
        "Placeholder", disabled=True, help="Our rough figure, until you save a price of your own"
    ),
    "note": st.column_config.TextColumn("Note"),
}


def edit_catalogue(workspace: Workspace) -> None:
    # The copy that the editor was opened on, so that a save in another tab is noticed.
    if (
        "catalogue" not in st.session_state
        or f"measures-{st.session_state['catalogue'].revision}" not in st.session_state
    ):
        st.session_state["catalogue"] = load_catalogue(workspace)
    opened: SavedCatalogue = st.session_state["catalogue"]

    def save(make: Callable[[], Catalogue]) -> None:
        with explained():
            st.session_state["catalogue"] = save_catalogue(workspace, opened, make())
            st.toast("Measures saved.")
            st.rerun()

    table = catalogue_table(opened.catalogue)
    edited = st.data_editor(
        table,
        column_order=list(_COLUMNS),
        column_config=_COLUMNS,
        num_rows="dynamic",
        hide_index=True,
        key=f"measures-{opened.revision}",
    )
    quiet(
        "Effects are for a bare street that is loud with traffic. Together, measures green only what is "
        f"not green yet, take at most {MAX_REDUCTION_DB:g} dB off traffic, and leave the city's "
        "background noise. All routes and saved scenarios use these figures."
    )
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        currency = st.text_input(
            "Currency", opened.catalogue.currency, 8, width=90, help="Nothing is converted."
        )
        saving = st.button("Save measures", type="primary")
        st.download_button("Download", lambda: table_bytes(table, ".csv"), "measures.csv", on_click="ignore")
        with st.popover("Load a table"):
            upload = st.file_uploader("With the columns of the download", TABLE_SUFFIXES)
            loaded = upload and read_upload(upload, read_catalogue)
            if loaded and st.button(f"Replace my measures with these {len(loaded.measures)}"):
                save(lambda: loaded)
        with st.popover("Reset", type="tertiary"):
            if st.button("Yes, replace my measures with the placeholders"):
                save(lambda: DEFAULT_CATALOGUE)
    if saving:
        save(lambda: catalogue_from(edited.assign(currency=currency)))
