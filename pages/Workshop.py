"""One screen for a projector, and the room's proposals and votes."""

import streamlit as st

from streetphys_core.ui.maps import ask_outcome
from streetphys_core.ui.page import pick_part, start_page
from streetphys_core.ui.report import offer_report
from streetphys_core.ui.workshop import projector
from streetphys_core.ui.workshop.hosting import offer_offline, offer_sharing, pick_workshop
from streetphys_core.ui.workshop.widgets import use_styles

workspace = start_page("Workshop")
use_styles("room", "projector")

with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
    part = pick_part(("Street", "Proposals", "Photos"))
    workshop = pick_workshop(workspace)
    outcome = ask_outcome(workshop.outlook, "Colour by", key="room-colouring")
    offer_offline(workshop)
    offer_sharing(workshop)
    with st.popover("Answers"):
        projector.offer_answers(workshop.room)
    offer_report(workspace, workshop.outlook)

if part == "Street":
    projector.show_street(workshop, outcome)
elif part == "Proposals":
    projector.show_proposals(workshop, outcome)
else:
    projector.show_photos(workshop)
