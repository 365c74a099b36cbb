"""What the room sees: the street, its proposals, and the photos that it votes on."""

from html import escape

import streamlit as st

from streetphys_core.atomic import room_to_write
from streetphys_core.errors import StreetPhysError
from streetphys_core.perception.scorer import Scorer
from streetphys_core.quantities import quantity
from streetphys_core.readers.photos import PHOTO_SUFFIXES
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.outcomes import Verdict
from streetphys_core.ui.choices import keep, keep_at_rest, recall
from streetphys_core.ui.components import confirmed, offer_file
from streetphys_core.ui.draft import open_saved
from streetphys_core.ui.levers import ask_metres, first_step
from streetphys_core.ui.page import PAGES, explained, plain, quiet, stopping
from streetphys_core.ui.uploads import on_disk
from streetphys_core.ui.workshop import questions, widgets
from streetphys_core.ui.workshop.hosting import Workshop, the_host
from streetphys_core.ui.workshop.widgets import Scene, Sketch
from streetphys_core.views.headline import headline_html
from streetphys_core.views.panels import (
    agreement_html,
    link_html,
    pair_html,
    proposals_html,
    question_html,
    tallies_html,
)
from streetphys_core.workshop.room import (
    HANDS,
    MAX_HANDS,
    MAX_PHOTOS,
    Pair,
    Room,
    photo_scores,
    photos_zip,
)
from streetphys_core.workspace.albums import is_scored
from streetphys_core.workspace.kinds import Album
from streetphys_core.workspace.scenarios import save_scenario
from streetphys_core.workspace.workshops import add_album_photos, add_photos, keep_proposal
from streetphys_core.writers import table_bytes

_HANDS = {"left": "Hands for A", "equal": "The same", "right": "Hands for B"}


@st.fragment
def show_street(workshop: Workshop, outcome: str) -> None:
    """A map, a stretch, three sliders and three tiles."""
    route, (place, stretch) = workshop.outlook.route.id, workshop.scene.snapshot.places[0]
    kept = recall("sketch", Intervention, first_step(workshop.scene.snapshot.model, stretch, place), of=route)
    sketch = widgets.current_sketch(workshop.scene, kept)
    if sketch.current != kept:
        keep_at_rest("sketch", sketch.current, of=route)
    stage, panel = st.columns([2, 1], gap="medium")
    with stage, stopping():
        widgets.show_outcome(sketch, outcome)
    with panel, st.container(key="controls"):
        st.html('<div class="question"><b>Where?</b></div>')
        widgets.pick_place(sketch)
        ask_metres(
            sketch.current.stretch,
            sketch.scene.shape.length_m,
            lambda stretch: sketch.edit(stretch=stretch, place=""),
            key="room-metres",
        )
        widgets.show_group(sketch, _ask_group(sketch.scene))
        with st.container(key="large", horizontal=True):
            if st.button("Save", type="primary", width="stretch"):
                _save_dialog(workshop, sketch)
            st.button("Reset", on_click=sketch.reset, width="stretch")


def _ask_group(scene: Scene) -> str:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.html('<div class="question"><b>What changes?</b></div>')
        if len(scene.groups) == 1:
            return scene.groups[0]
        return st.segmented_control(
            "Levers",
            scene.groups,
            default=scene.groups[0],
            required=True,
            key="room-group",
            label_visibility="collapsed",
        )


@st.dialog("Save as a scenario")
def _save_dialog(workshop: Workshop, sketch: Sketch) -> None:
    with st.form("save", border=False):
        name = st.text_input("Name")
        quiet("It will be on the Scenarios page and in the report.")
        if st.form_submit_button("Save scenario", type="primary"):
            with explained():
                saved = save_scenario(workshop.workspace, workshop.outlook.route, name, sketch.scenario)
                st.toast(f"Saved {plain(saved.name)}.")
                st.rerun()


@st.fragment(run_every=2)
def show_proposals(workshop: Workshop, outcome: str) -> None:
    """The room's proposals, ranked as they arrive."""
    scene = workshop.scene
    with stopping():
        judged = {
            id: (proposal, _verdict(scene.key, proposal.scenario, outcome, scene))
            for id, proposal in workshop.room.proposals().items()
        }
    ranked = dict(sorted(judged.items(), key=lambda item: item[1][1].rank, reverse=True))
    if not ranked:
        if link := the_host(workshop.workspace).link:
            widgets.show_empty("Scan, change the street and send your proposal", "It will appear here.")
            st.html(link_html(link))
        else:
            widgets.show_empty(
                "No proposals yet", "Press Invite the room, and guests can send theirs from their phones."
            )
        return
    chosen = recall("proposal", int, -1, of=workshop.outlook.route.id)
    chosen = chosen if chosen in ranked else next(iter(ranked))
    proposal, _ = ranked[chosen]
    stage, panel = st.columns([5, 3], gap="medium")
    with stage:
        comparison = scene.snapshot.compare(proposal.scenario, outcome)
        widgets.show_map(scene, comparison, outcome)
        st.html(headline_html(comparison, comparison.stretch_rows, "on its stretch"))
    with panel:
        count = f"{len(ranked)} proposal{'s' * (len(ranked) > 1)}"
        goal = escape(quantity(outcome).label.lower())
        st.html(f'<div class="question"><b>{count}</b></div><div class="lead">By {goal} over the route</div>')
        widgets.show_choices(
            proposals_html(ranked, chosen),
            key="proposals",
            on_choice=lambda choice: keep("proposal", int(choice), of=workshop.outlook.route.id),
        )
        # Keyed by proposal, so that a press cannot land on one that has just taken the lead.
        with st.container(key="large", horizontal=True), explained():
            if st.button("Open as a scenario", key=f"open-{chosen}", type="primary", width="stretch"):
                route = workshop.outlook.route
                open_saved(workshop.outlook, keep_proposal(workshop.workspace, route, proposal))
                st.switch_page(PAGES["Scenarios"], query_params={"route": route.id})
            if confirmed("Remove", f"“{proposal.name}” goes for good.", key=f"remove-{chosen}", large=True):
                workshop.room.remove_proposal(chosen)
                st.rerun()


@st.cache_resource(max_entries=1000, show_spinner=False, hash_funcs={Scenario: repr})
def _verdict(key: str, scenario: Scenario, outcome: str, _scene: Scene) -> Verdict:
    return _scene.snapshot.compare(scenario, outcome).verdict(outcome)


def show_photos(workshop: Workshop) -> None:
    """Pairs of photos, a show of hands, and the live scores."""
    room = workshop.room
    with stopping():
        criterion, photos = room.criterion(), room.photo_names()
    if len(photos) < 2:
        widgets.show_empty(
            "Let the room rate some places",
            "Add two or more street photos, from an album or your own files. About ten work well.",
        )
        with st.container(key="large", horizontal_alignment="center"):
            if st.button("Add photos", type="primary", icon=":material/add_photo_alternate:"):
                _photos_dialog(workshop)
        return
    stage, panel = st.columns([8, 3], gap="medium")
    with stage:
        questions.keep_up_with_photos(room, criterion)
        st.html(question_html(criterion))
        pair = widgets.current_pair(room, HANDS, criterion)
        if pair is None:
            widgets.show_empty("Every pair has had its show of hands", "Ask another question, or add photos.")
        else:
            _ask_hands(room, pair)
    with panel, explained():
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            questions.pick_question(workshop.workspace, room, criterion)
            if st.button("Photos…"):
                _photos_dialog(workshop)
        scorer = room.words.scorer(criterion)
        _tallies(room, criterion, scorer)
        if scorer:
            questions.offer_refining(workshop.workspace, room, scorer)


def _ask_hands(room: Room, pair: Pair) -> None:
    with st.container(key="pair"):
        widgets.show_choices(pair_html(widgets.pair_urls(room, pair)), key="shown-pair")
    # The form is not cleared, so a double click sends the same count twice and the second replaces the first.
    with (
        st.form(f"hands-{pair}", border=False),
        st.container(key="large", horizontal=True, vertical_alignment="bottom", wrap=False),
    ):
        hands = {
            side: st.number_input(label, 0, MAX_HANDS, None, placeholder="0", key=f"{side}-{pair}") or 0
            for side, label in _HANDS.items()
        }
        counted = st.form_submit_button("Count", type="primary", width="stretch")
        skipped = st.form_submit_button("Skip", width="stretch")
    if counted and not any(hands.values()):
        st.toast("Enter the number of hands first, or skip this pair.")
    elif counted or skipped:
        with explained():
            if counted:
                room.vote(HANDS, pair, hands)
            widgets.put_pair(room, room.next_pair(HANDS, pair.criterion, besides=pair))
            st.rerun()


@st.fragment(run_every=2)
def _tallies(room: Room, criterion: str, scorer: Scorer | None) -> None:
    with stopping():
        votes = room.votes().query("criterion == @criterion")
        urls = {name: widgets.photo_url(room, photo) for photo, name in room.photo_names().items()}
        if scorer:
            st.html(agreement_html(room.agreement().get(criterion)))
    st.html(
        f'<div class="lead">Wins in 10 against an average photo, from {len(votes):,} '
        f"vote{'s' if len(votes) != 1 else ''}</div>"
    )
    if votes.empty:
        widgets.show_empty("No votes yet", "Count hands, or invite the room to vote by phone.")
    else:
        widgets.show_choices(tallies_html(photo_scores(votes), urls), key="tallies")


@st.dialog("The room's photos", width="large", on_dismiss="rerun")
def _photos_dialog(workshop: Workshop) -> None:
    room = workshop.room
    quiet("Guests see these as soon as they are here: small copies, with no file name, position or time.")
    files, albums = st.columns(2, gap="medium")
    with files:
        _from_files(room)
    with albums:
        _from_album(workshop)
    with st.container(horizontal=True), explained():
        for photo in room.photo_names():
            with st.container(width=132, gap=None):
                st.image(room.jpeg(photo), width=132)
                if confirmed("Remove", "The votes on it go too.", key=f"remove-{photo}"):
                    room.remove_photo(photo)
                    st.rerun(scope="fragment")
    if st.button("Done", type="primary"):
        st.rerun()


def _from_files(room: Room) -> None:
    uploads = st.file_uploader("Photos, or a zip of them", [*PHOTO_SUFFIXES, ".zip"], True)
    # Each upload is read once, whatever comes of it. Reading it again would bring removed photos back.
    left_out: dict[str, list[str]] = st.session_state.setdefault("room-uploaded", {})
    for upload in uploads:
        if upload.file_id not in left_out:
            with st.spinner("Reading…"):
                try:
                    with room_to_write(), on_disk(upload) as path:
                        left_out[upload.file_id] = add_photos(room, path)
                except StreetPhysError as error:
                    left_out[upload.file_id] = [str(error)]
    _show_left_out([reason for upload in uploads for reason in left_out[upload.file_id]])


def _show_left_out(reasons: list[str]) -> None:
    if reasons:
        with st.container(height=200 if len(reasons) > 3 else "content", border=False):
            st.warning("\n\n".join(["**Left out**", *map(plain, reasons)]))


def _from_album(workshop: Workshop) -> None:
    workspace = workshop.workspace
    albums = {one.id: one for one in workspace.all(Album) if is_scored(workspace, one)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        chosen = st.selectbox(
            "Or from an album",
            list(albums),
            format_func=lambda id: albums[id].name,
            placeholder="None yet: make one on the City page",
            disabled=not albums,
        )
        count = st.number_input("How many", 1, MAX_PHOTOS, 10, width=120)
        pressed = st.button("Add", disabled=not albums)
    if pressed and chosen:
        with explained(), st.spinner("Reading…"):
            _show_left_out(add_album_photos(workspace, workshop.room, albums[chosen], count))


def offer_answers(room: Room) -> None:
    """The votes and their photos as training reads them, the scores, and a fresh start."""
    offer_file("Votes (CSV)", "votes.csv", lambda: table_bytes(room.votes(), ".csv"))
    offer_file("Their photos (zip)", "photos.zip", lambda: photos_zip(room.results().photos))
    offer_file("Scores (CSV)", "scores.csv", lambda: table_bytes(photo_scores(room.votes()), ".csv"))
    with st.expander("Start again", type="compact"), explained():
        # A new key closes the question, which would otherwise stay open over the next votes.
        starts = st.session_state.get("starts", 0)
        question = "Every vote and proposal on this route goes for good. The photos stay."
        if confirmed("Delete all votes and proposals", question, key=f"start-again-{starts}"):
            room.clear()
            st.session_state["starts"] = starts + 1
            st.toast("Deleted the votes and proposals.")
            st.rerun()
