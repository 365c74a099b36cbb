"""A route as it is today, on the Route page and on Home."""

from collections.abc import Sequence
from dataclasses import dataclass

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.places.completeness import lack_words
from streetphys_core.places.surroundings import off_map_m
from streetphys_core.quantities import CIRCUMSTANCES, quantity
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import RiskZone, margin_of, risk_is_known, worst_first
from streetphys_core.ui.choices import keep_at_rest, recall
from streetphys_core.ui.components import Slider, live_sliders, show_chart
from streetphys_core.ui.draft import work_on
from streetphys_core.ui.maps import ask_outcome, ask_three_d, model_notes, show_route_map
from streetphys_core.ui.page import PAGES, explained, heading, quiet
from streetphys_core.ui.report import offer_report
from streetphys_core.ui.street import Outlook
from streetphys_core.views.deck import dot_layer
from streetphys_core.views.figures import route_curves
from streetphys_core.views.headline import headline_html, street_html
from streetphys_core.views.palette import CAUSE, RISK, rgba
from streetphys_core.views.panels import facts_html, zone_html
from streetphys_core.views.route_map import column_map, response_map
from streetphys_core.views.words import all_assumed, limit_words, no_zone_words
from streetphys_core.walk import has_values, value_columns
from streetphys_core.workspace.albums import album_image
from streetphys_core.workspace.kinds import Settings, remember
from streetphys_core.workspace.store import Workspace

_DUAL, _DUAL_TARGETS = "EEG + HRV", ("rmssd", "beta_alpha")
_COLUMN = "column:"
_MAP_PX = 376
_CHART_PX = 192


@dataclass(frozen=True)
class Colouring:
    """What the map shows: outcomes, unless the user chose a column of the walk."""

    targets: tuple[str, ...]
    column: str | None
    three_d: bool


def pick_colouring(outlook: Outlook) -> Colouring:
    """The controls that lie on the map."""
    targets, walk = outlook.model.targets, outlook.walk
    more = {_DUAL: _DUAL} if set(_DUAL_TARGETS) <= set(targets) else {}
    for name in sorted(value_columns(walk), key=lambda name: name in CIRCUMSTANCES):
        if has_values(walk, name) and name not in ("spl", "greenery"):
            more[_COLUMN + name] = quantity(name).label + ("" if name in CIRCUMSTANCES else ", recorded")
    with st.container(key="map-controls", horizontal=True, gap="xsmall"):
        chosen, three_d = ask_outcome(outlook, "Colour by", key="colouring", more=more), ask_three_d()
    if chosen.startswith(_COLUMN):
        return Colouring(targets[:1], chosen.removeprefix(_COLUMN), three_d)
    return Colouring(_DUAL_TARGETS if chosen == _DUAL else (chosen,), None, three_d)


def show_headline(outlook: Outlook) -> None:
    st.html(headline_html(outlook.today))


def show_figures(outlook: Outlook) -> None:
    st.html(street_html(outlook.today))


@st.fragment
def show_walk(
    workspace: Workspace,
    outlook: Outlook,
    colouring: Colouring,
    zones: Sequence[RiskZone],
    *,
    frame: DeltaGenerator,
    readout: DeltaGenerator,
) -> None:
    """The map, the curves and the readout, which share one position along the route."""
    shape, key = outlook.shape, f"position-{outlook.route.id}"
    position = min(recall("position", float, 0.0, of=outlook.route.id), shape.length_m)

    def go_to(distance_m: float) -> None:
        keep_at_rest("position", distance_m, of=outlook.route.id)

    if colouring.column is None:
        route_map = response_map(shape, outlook.today, colouring.targets, zones)
    else:
        route_map = column_map(shape, colouring.column)
    with frame:
        show_route_map(
            outlook.backdrop,
            route_map,
            height_px=_MAP_PX,
            three_d=colouring.three_d,
            notes=[] if colouring.column else model_notes(outlook, colouring.targets),
            on_click=go_to,
            extra=[dot_layer("position", [shape.place_at(position)])],
        )
    shaded = [(zone.origin, rgba(CAUSE, 0.1)) for zone in zones] + [
        (z.stretch, rgba(RISK, 0.1)) for z in zones
    ]
    figure = route_curves(
        outlook.walk,
        shape.pieces,
        outlook.today,
        colouring.targets,
        other=colouring.column,
        shaded=shaded,
        position_m=position,
        height_px=_CHART_PX,
    )
    show_chart(figure, "Response and environment along the route", key="curves", on_click=go_to)
    with readout:
        heading(f"At {shape.label_at(position)}")
        if view := outlook.view_at(shape.row_at(position)):
            with explained():
                st.image(album_image(workspace, *view), width=230, alt="The view from here")
        st.html(facts_html(outlook.walk, outlook.prediction, shape.row_at(position)))
    slider = Slider("at", "Position", 0, round(shape.length_m), 1, position, " m", signed=False)
    scope = f"{key}-{shape.length_m}"
    live_sliders([slider], lambda moved: go_to(moved["at"]), key="position", scope=scope, inline=True)


def list_zones(workspace: Workspace, outlook: Outlook, targets: Sequence[str]) -> list[RiskZone]:
    """The risk zones of these outcomes, each with its cause and a way to work on it."""
    settings = workspace.load(Settings)
    with st.container(horizontal=True, vertical_alignment="center"):
        heading("Risk zones")
        with st.popover("Adjust", type="tertiary"):
            margin = usual = margin_of(settings.risk, outlook.model, targets[0])
            if targets[0] in outlook.model.targets:
                margin = st.slider("Worse than typical by", 0.5, 50.0, float(usual), 0.5, format="%g%%")
            else:
                quiet(f"A zone has {limit_words(outlook.today, targets[0], settings.risk)}.")
            length = st.slider("For at least", 10, 300, round(settings.risk.min_length_m), 10, format="%d m")
    if (
        rule := RiskRule(settings.risk.margin_percent if margin == usual else margin, length)
    ) != settings.risk:
        with explained():
            settings = remember(workspace, risk=rule)
    zones = worst_first(zone for target in targets for zone in outlook.zones(target, settings))
    if not zones:
        quiet(_why_no_zone(outlook, targets[0], rule))
    with st.container(height=250 if len(zones) > 3 else "content", border=False):
        for number, zone in enumerate(zones, 1):
            with st.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
                st.html(zone_html(number, zone, outlook.shape, outlook.today))
                if st.button(
                    "Improve", key=f"improve-{number}", help="Try a change where this zone is caused"
                ):
                    work_on(workspace, outlook, zone.origin)
                    st.switch_page(PAGES["Scenarios"])
    return zones


def _why_no_zone(outlook: Outlook, target: str, rule: RiskRule) -> str:
    if not quantity(target).better:
        return "Neither direction is known to be better, so there are no zones."
    if all_assumed(outlook.walk, outlook.model.card, target):
        return "Not known: today's street is only assumed."
    if not risk_is_known(outlook.walk, outlook.model.card, target, 0):
        return "Not known: the map is too thin."
    return no_zone_words(outlook.today, target, rule)


def show_overview(workspace: Workspace, outlook: Outlook) -> None:
    """The route's length and timing, its report, and what to do if it has no map."""
    pace, minutes = outlook.route.pace_m_s, len(outlook.walk) / 60
    timing = "as recorded" if pace is None else f"at {pace:g} m/s"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        quiet(f"{outlook.shape.length_m:,.0f} m, {minutes:.0f} min {timing}")
        offer_report(workspace, outlook)
    if outlook.backdrop.extract is not None and (off_m := off_map_m(outlook.walk, outlook.backdrop.extract)):
        quiet(f"{off_m:,.0f} m of it lie off the map, where unmeasured inputs are assumed.")
    if lacks := lack_words(outlook.walk, outlook.backdrop.extract):
        st.info(f"{lacks} Add photos or a fuller map under **Today's street**.")
    if outlook.backdrop.extract is None:
        st.info(
            "No map yet, so unmeasured inputs are assumed. Download or upload one under **Today's street**."
        )
