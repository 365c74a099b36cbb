"""The scenario that a tab is editing. Until the user saves it, the workspace keeps it as a draft."""

from collections import deque
from dataclasses import dataclass, field, replace
from threading import Lock, Timer
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.errors import StreetPhysError
from streetphys_core.scenarios.changed import on_street
from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.interventions import Intervention, Scenario, paper_scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.ui.choices import keep, recall
from streetphys_core.ui.levers import first_step
from streetphys_core.ui.page import plain, stopping
from streetphys_core.ui.street import Outlook
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import SavedCatalogue, SavedDraft, SavedScenario, Settings
from streetphys_core.workspace.scenarios import DraftFile
from streetphys_core.workspace.store import Workspace

NEW, PRESET = "New scenario", "Preset: the paper's three stretches"

_PAUSE_S = 0.4
_MOST_UNDOS = 200


@dataclass
class DraftKeeper:
    """Writes in the background once the edits pause, so that a drag is not written move by move.

    The first write is made at once, so that a full disk is told before the user relies on the draft.
    """

    file: DraftFile
    source: SavedDraft | None = None
    """The kept draft that this one goes on from."""
    problem: str = ""
    """Why the last write failed."""
    _held: SavedDraft | None = field(init=False)
    _timer: Timer | None = None
    _lock: Lock = field(default_factory=Lock)

    def __post_init__(self) -> None:
        self._held = self.source

    @property
    def id(self) -> str | None:
        """Of the file in which a reload finds the draft."""
        if self._held is None:
            return None
        return self._held.id if self._held is self.source else self.file.id

    def hold(self, draft: SavedDraft | None) -> None:
        """Have the workspace keep this draft, or with None forget it."""
        if _content(draft) == _content(self._held) and not self.problem:
            return
        if self._timer:
            self._timer.cancel()
        first, self._held = self._held in (None, self.source), draft
        if first or draft is None:
            self._write()
        else:
            self._timer = Timer(_PAUSE_S, self._write)
            self._timer.daemon = False  # So that quitting waits for it.
            self._timer.start()

    def _write(self) -> None:
        with self._lock:
            try:
                self.file.keep(self._held, replacing=self.source)
                self.problem = ""
            except StreetPhysError as error:
                self.problem = str(error)


@dataclass
class Draft:
    """Stretches are kept along the outbound walk, and shown and edited in the direction of `street`."""

    outlook: Outlook
    outbound: Scenario
    keeper: DraftKeeper
    opened: SavedScenario | None = None
    active: int = 0
    edits: int = 0
    """Counts changes other than slider moves, so that a late move cannot land on another stretch."""
    offered: Scenario | None = None
    """The app's own suggestion or preset, if it began as one."""
    loose: bool = False
    """Whether nothing is tuned on the active stretch yet, so that a click on the map may move it."""
    catalogue: Catalogue = DEFAULT_CATALOGUE
    history: deque[tuple[Scenario, int]] = field(default_factory=lambda: deque(maxlen=_MOST_UNDOS))
    """What `outbound` and `active` were before each step."""
    _drag: object = None
    _today: tuple[object, Scenario] | None = None

    @property
    def scenario(self) -> Scenario:
        return self.outlook.street.turned(self.outbound)

    @property
    def today(self) -> Scenario:
        """The scenario with its measures, designs and streets as they now stand."""
        given = self.outlook, self.outbound, self.catalogue
        if self._today is None or self._today[0] != given:  # A slider's move asks six times.
            self._today = given, on_street(self.outlook.street, self.scenario.in_catalogue(self.catalogue))
        return self._today[1]

    @property
    def judged(self) -> Scenario:
        """The part of the scenario that the model in use can judge."""
        return self.today.limited_to(
            self.outlook.model.inputs, mapped=self.outlook.street.extract is not None
        )

    @property
    def costs(self) -> pd.DataFrame:
        return cost_table(self.outlook.street, self.scenario, self.catalogue)

    @property
    def current(self) -> Intervention:
        return self.today.interventions[self.active]

    @property
    def unsaved(self) -> bool:
        return self.outbound != (self.opened.scenario if self.opened else self.offered)

    @property
    def suggested(self) -> bool:
        """Whether all of it is the app's own doing."""
        return self.opened is None and not self.unsaved

    @property
    def document(self) -> SavedDraft:
        return SavedDraft(scenario=self.outbound, opened=self.opened, active=self.active)

    @property
    def title(self) -> str:
        """Its name on screen and in downloads, which tells a saved scenario from an edited one."""
        if self.unsaved:
            return self.document.title
        if self.opened:
            return self.opened.name
        return PRESET if len(self.outbound.interventions) > 1 else "Suggestion"

    def open(self, saved: SavedScenario) -> None:
        self._begin(saved.scenario, opened=saved)

    def offer(self, scenario: Scenario) -> None:
        """Begin with a scenario that the user did not make."""
        outbound = self.outlook.street.turned(scenario)
        self._begin(outbound, offered=outbound)
        self.loose = len(scenario.interventions) == 1

    def resume(self, kept: SavedDraft) -> None:
        self._begin(kept.scenario, opened=kept.opened)
        self.keeper = DraftKeeper(DraftFile(self.keeper.file.workspace, self.outlook.route), kept)
        self.select(kept.active)

    def leave(self, *, keep: bool) -> None:
        """Before another scenario is opened. Unsaved edits stay in the list of drafts, or are discarded."""
        if not keep:
            self.keeper.hold(None)
        self.keeper = DraftKeeper(DraftFile(self.keeper.file.workspace, self.outlook.route))

    def select(self, index: int) -> None:
        self.active = min(index, len(self.outbound.interventions) - 1)
        self.edits, self.loose, self._drag = self.edits + 1, False, None

    def edit(self, *, drag: object = None, **fields: Any) -> None:
        """Change the active intervention. Edits that name the same `drag` are one step of Undo."""
        if "stretch" in fields:
            fields["stretch"] = self.outlook.street.turned(fields["stretch"])
        interventions = list(self.outbound.interventions)
        interventions[self.active] = replace(interventions[self.active], **fields)
        if tuple(interventions) != self.outbound.interventions:
            self._step(Scenario(tuple(interventions), years=self.outbound.years), drag)

    def add(self, intervention: Intervention) -> None:
        added = self.outlook.street.turned(Scenario((intervention,))).interventions
        self._step(Scenario((*self.outbound.interventions, *added), years=self.outbound.years))
        self.select(len(self.outbound.interventions) - 1)
        self.loose = True

    def remove(self) -> None:
        kept = tuple(one for index, one in enumerate(self.outbound.interventions) if index != self.active)
        self._step(Scenario(kept, years=self.outbound.years))
        self.select(max(self.active - 1, 0))

    def revert(self) -> None:
        """Go back to the saved scenario. Undo brings the edits back."""
        if self.opened:
            self._step(self.opened.scenario)
            self.select(self.active)

    def undo(self) -> None:
        if self.history:
            self.outbound, active = self.history.pop()
            self.select(active)

    def _step(self, outbound: Scenario, drag: object = None) -> None:
        if drag is None or drag != self._drag:
            self.history.append((self.outbound, self.active))
        self.outbound, self.loose, self._drag = outbound, False, drag

    def _begin(
        self, outbound: Scenario, *, opened: SavedScenario | None = None, offered: Scenario | None = None
    ) -> None:
        self.outbound, self.opened, self.offered = outbound, opened, offered
        self.history.clear()
        self.select(0)


def current_draft(workspace: Workspace, outlook: Outlook) -> Draft:
    """This tab's draft for the route, on the scenario that `open_saved` named if no edits would be lost."""
    key = f"draft-{outlook.route.id}"
    if key not in st.session_state:
        st.session_state[key] = _first_draft(workspace, outlook)
    draft: Draft = st.session_state[key]
    with stopping():
        draft.outlook, draft.catalogue = outlook, workspace.load(SavedCatalogue).catalogue
    saved = {one.id: one for one in workspace.all(SavedScenario, outlook.route.id)}
    if opened := draft.opened:
        stored = saved.get(opened.id)
        if stored is None:
            draft.opened = draft.offered = None  # It was deleted, so all that is left of it is unsaved.
        elif stored.scenario == opened.scenario:
            draft.opened = stored  # It may have been renamed.
    if (wish := st.session_state.pop(f"opening-{outlook.route.id}", None)) in saved:
        if draft.unsaved:
            st.session_state["leaving-for"] = wish
        else:
            draft.leave(keep=False)
            draft.open(saved[wish])
    return draft


def keep_draft(draft: Draft) -> None:
    """See that a reload finds what is on screen: in the workspace, and by way of the address."""
    draft.keeper.hold(draft.document if draft.unsaved else None)
    for name, id in (("scenario", draft.opened.id if draft.opened else None), ("draft", draft.keeper.id)):
        if id is None:
            st.query_params.pop(name, None)
        elif st.query_params.get(name) != id:
            st.query_params[name] = id
    _remember_open(draft)
    if draft.keeper.problem:
        st.warning(f"A reload would lose this draft. {plain(draft.keeper.problem)}")


def open_saved(outlook: Outlook, saved: SavedScenario) -> None:
    """Have the Scenarios page open this when it is next drawn. It asks first if edits are unsaved."""
    st.session_state[f"opening-{outlook.route.id}"] = saved.id


def start_afresh(workspace: Workspace, draft: Draft, choice: str = NEW) -> None:
    """Begin with the preset, or with greenery on the first risk zone's cause, so as to open on a result."""
    outlook = draft.outlook
    if choice == PRESET:
        draft.offer(paper_scenario(outlook.walk))
        return
    zones = outlook.zones(outlook.model.targets[0], workspace.load(Settings))
    third = round(outlook.shape.length_m / 3)
    stretch, place = (
        (zones[0].origin, place_of(outlook, zones[0].origin)) if zones else (Stretch(third, 2 * third), "")
    )
    draft.offer(Scenario((first_step(outlook.model, stretch, place),)))


def work_on(workspace: Workspace, outlook: Outlook, stretch: Stretch) -> None:
    """Make this stretch the active one, keeping whatever the user has already drafted."""
    draft, place = current_draft(workspace, outlook), place_of(outlook, stretch)
    stretches = [one.stretch for one in draft.scenario.interventions]
    if stretch in stretches:
        draft.select(stretches.index(stretch))
    elif draft.suggested and len(stretches) == 1:
        draft.edit(stretch=stretch, place=place)
    else:
        draft.add(first_step(outlook.model, stretch, place))


def named_places(outlook: Outlook) -> list[tuple[str, Stretch]]:
    """Each street that the route follows, and then the whole of it."""
    return [*outlook.named_stretches, ("Whole route", Stretch(0, int(outlook.shape.length_m) + 1))]


def place_of(outlook: Outlook, stretch: Stretch) -> str:
    """The street that most of a stretch lies on. Unlike a zone's number, it holds in both directions."""
    if outlook.shape.names is None:
        return ""
    return str(next(iter(outlook.shape.names[stretch.rows(outlook.walk)].mode()), ""))


def _first_draft(workspace: Workspace, outlook: Outlook) -> Draft:
    """What the address names, or else what was last open, or else the latest draft, or else a suggestion."""
    draft = Draft(outlook, Scenario(), DraftKeeper(DraftFile(workspace, outlook.route)))
    kept = {one.id: one for one in workspace.all(SavedDraft, outlook.route.id)}
    saved = {one.id: one for one in workspace.all(SavedScenario, outlook.route.id)}
    own, linked = st.query_params.get("draft", ""), st.query_params.get("scenario", "")
    last, active = recall("scenario", tuple[str, int], ("", 0), of=outlook.route.id)
    if own and own not in kept:
        st.toast("This tab's draft has since been edited, saved or discarded in another tab.")
    if own in kept:
        draft.resume(kept[own])
    elif opened := saved.get(linked) or saved.get(last):
        draft.open(opened)
        draft.select(active if opened.id == last else 0)
    elif last == PRESET:
        start_afresh(workspace, draft, PRESET)
        draft.select(active)
    elif kept and last != NEW:
        draft.resume(next(iter(kept.values())))
        st.toast("Going on with your unsaved draft.")
    else:
        start_afresh(workspace, draft)
    return draft


def _remember_open(draft: Draft) -> None:
    """Which scenario is open, and its active stretch. An unsaved one is found among the drafts instead."""
    route = draft.outlook.route
    began = draft.opened.id if draft.opened else PRESET if draft.title == PRESET else NEW
    shown = ("", 0) if draft.unsaved else (began, draft.active)
    if shown != recall("scenario", tuple[str, int], (NEW, 0), of=route.id):
        keep("scenario", shown, of=route.id)


def _content(draft: SavedDraft | None) -> object:
    return draft and (draft.scenario, draft.opened, draft.active)
