"""One screen for a projector, and the room's proposals and votes."""

import streamlit as st

from streetphys_core.ui.page import start_page
from streetphys_core.ui.parts import pick_part
from streetphys_core.ui.report import offer_report
from streetphys_core.ui.workshop import photos_part, proposals_part, street_part
from streetphys_core.ui.workshop.dialogs import offer_offline, offer_sharing
from streetphys_core.ui.workshop.hosting import pick_workshop
from streetphys_core.ui.workshop.photo_picker import offer_answers
from streetphys_core.ui.workshop.widgets import use_styles

PARTS = {"Street": street_part.show, "Proposals": proposals_part.show, "Photos": photos_part.show}

workspace = start_page("Workshop")
use_styles("room", "projector")

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
    part = pick_part(PARTS)
    workshop = pick_workshop(workspace)
    offer_offline(workshop)
    offer_sharing(workshop)
    with st.popover("Answers"):
        offer_answers(workshop.room)
    offer_report(workspace, workshop.street)

PARTS[part](workshop)
