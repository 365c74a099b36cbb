"""Checking and saving walks: one at a time, a study's folder at once, or as a route's mean map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.exclusions import exclude
from streetphys_core.analysis.routes import shared_routes
from streetphys_core.quantities import CIRCUMSTANCES, TARGETS, quantity
from streetphys_core.readers.sensors.log import AUDIO
from streetphys_core.recordings.combine import MeanRoute, combine_walks
from streetphys_core.recordings.field_walk import Placed, align, place_streams, quality
from streetphys_core.recordings.manifest import ONLY_A_TRACK
from streetphys_core.recordings.process import KINDS, EegStream, Stream
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import Slider, live_sliders, offer_layer, show_chart, show_table
from streetphys_core.ui.maps import show_route_map
from streetphys_core.ui.page import (
    PAGES,
    explained,
    follow_job,
    plain,
    quiet,
    stopping,
    typed_path,
)
from streetphys_core.ui.recordings.streams import (
    Confirmed,
    FieldFile,
    ask_timezone,
    clear_files,
    mark_sound_types,
)
from streetphys_core.ui.street import any_backdrop
from streetphys_core.ui.study_picker import OpenStudy, ask_study_name, ask_to_add, turn_to_study
from streetphys_core.ui.uploads import ask_map
from streetphys_core.views.palette import title
from streetphys_core.views.panels import usable_html
from streetphys_core.views.recordings import (
    STATISTICS,
    mean_curves,
    mean_map,
    raw_figure,
    timeline,
    values_figure,
)
from streetphys_core.views.route_map import column_map
from streetphys_core.views.statistics import tidy_intake
from streetphys_core.walk import (
    Stretch,
    columns_in,
    has_values,
    observed_columns,
    source_notes,
    value_columns,
    without_assumed,
)
from streetphys_core.workspace.jobs import list_jobs
from streetphys_core.workspace.kinds import THIS_MACHINE, Job
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import (
    INTAKE,
    add_walks,
    drafted_manifest,
    intake_checks,
    intake_walks,
    save_recorded_walk,
    start_intake,
    with_labels,
)
from streetphys_core.writers import table_bytes

_RAW_WINDOW_S = {"ecg": 10, "eeg": 10, "rr": 120}
_LAYOUT = """my-study/
  P01/   walk.gpx   ecg.edf   meter.csv   notes.txt
  P02/river/   walk.fit   polar_RR.txt   meter.csv
  P02/park/    walk.fit   polar_RR.txt   meter.csv"""


def show_alignment(
    track: pd.DataFrame | None, confirmed: Confirmed
) -> tuple[pd.DataFrame | None, list[Placed]]:
    """The timeline and each stream's usable share. Gives the walk, unless a question or an error is open."""
    if track is None:
        st.info("Add the walk's GPS track (GPX, TCX, FIT or a table) to line its recordings up on a map.")
        return None, []
    with explained():
        placed: list[Placed] = place_streams(
            track, confirmed.streams, timezone=confirmed.timezone, log=confirmed.log
        )
        show_chart(timeline(track, placed), "Each stream's span and gaps", key="timeline")
        walk = align(track, placed)
        st.html(usable_html(quality(track, placed)))
        if not placed and not observed_columns(walk):
            st.warning(ONLY_A_TRACK)
        return walk, placed
    return None, []


def show_evidence(
    workspace: Workspace, walk: pd.DataFrame | None, confirmed: Confirmed, files: Sequence[FieldFile]
) -> None:
    """The measured response on the map, the signals behind it, or the player for marking sound types."""
    streams = [stream for stream, _ in confirmed.streams]
    media = [file.upload for file in files if file.device.format == AUDIO]
    mapped = walk is not None and has_values(walk, "lat") and bool(_columns(walk))
    possible = {"Map": mapped, "Signals": bool(streams), "Mark sound types": True}
    views = [view for view in possible if possible[view]]
    with st.container(horizontal=True, vertical_alignment="center"):
        view = remembered(
            st.segmented_control, "Show", views, key="evidence", required=True, label_visibility="collapsed"
        )
        choice = st.container(horizontal=True)
    if view == "Map" and walk is not None:
        column = remembered(
            choice.selectbox,
            "Column",
            _columns(walk),
            key="evidence-column",
            format_func=lambda name: quantity(name).label,
            label_visibility="collapsed",
            width=220,
        )
        backdrop = any_backdrop(workspace, walk)
        with st.container(key="map-frame"):
            show_route_map(backdrop, column_map(backdrop.shape_of(walk), column), height_px=380)
    elif view == "Signals":
        names = [f"{KINDS[stream.kind]} · {stream.device.name}" for stream in streams]
        stream = streams[_pick_among(choice, "Stream", names)]
        leads = [lead.name for lead in stream.channels] if isinstance(stream, EegStream) else []
        lead = _pick_among(choice, "Lead", leads, width=140) if len(leads) > 1 else 0
        _show_signal(stream, lead)
    elif media:
        mark_sound_types(media[_pick_among(choice, "Recording", [upload.name for upload in media])])
    else:
        st.info(
            "Drop the walk's audio or video to mark traffic, birdsong, talk and construction as it plays."
        )


def offer_saving(
    workspace: Workspace, walk: pd.DataFrame | None, placed: Sequence[Placed], files: Sequence[FieldFile]
) -> None:
    demo = any(file.is_demo for file in files)
    why_not = "This walker is simulated. Drop your own files to save a walk." if demo else None
    with st.container(horizontal=True, horizontal_alignment="right"):
        pressed = st.button("Save the walk", type="primary", disabled=demo or walk is None, help=why_not)
        if pressed and walk is not None:
            _save_dialog(workspace, walk, placed)
        st.download_button(
            "CSV",
            lambda: table_bytes(walk, ".csv"),
            "simulated_walk.csv" if demo else "walk.csv",
            on_click="ignore",
            disabled=walk is None,
            icon=":material/download:",
        )


def ask_folder(workspace: Workspace) -> None:
    jobs = list_jobs(workspace, INTAKE)
    last = jobs[0].arguments if jobs else {"folder": "", "timezone": None}
    folder = remembered(
        st.text_input,
        "The study's folder on this machine",
        key="study-folder",
        of=THIS_MACHINE,
        default=last["folder"],
        placeholder="Paste its path",
    )
    timezone = ask_timezone(
        "Time zone of the devices' clocks",
        last["timezone"] or "",
        placeholder="Needed if any writes local times",
    )
    with explained():
        map_id = ask_map(
            workspace, "A map, to estimate greenery and sound where not measured", key="study", remember=True
        )
        busy = any(job.state == "running" for job in jobs)
        if st.button("Check the walks", type="primary", disabled=busy):
            start_intake(workspace, typed_path(folder or ""), timezone=timezone, map_id=map_id)
            st.rerun()
    quiet("The files stay where they are. Nothing joins a study until you have seen the result.")


def show_intake(workspace: Workspace) -> None:
    """The last folder's progress or checks, or else how to lay one out."""
    job = next(iter(list_jobs(workspace, INTAKE)), None)
    if job is not None and job.state == "running":
        follow_job(workspace, job)
    elif job is not None and job.state == "done":
        with explained():
            _show_checks(workspace, job)
    else:
        if job is not None and job.message:
            st.error(plain(job.message))
        st.info(
            "Give a folder with a subfolder for each walker. Files are recognised, and strays passed over."
        )
        st.code(_LAYOUT, None)
        quiet("A folder within a walker's names the route. If there is a manifest.csv, that is followed.")


def pick_mean_route(study: OpenStudy) -> MeanRoute:
    """Which route and column to average, and over what length."""
    routes = _routes(study.key, study.walks)
    if not routes:
        st.info("A mean map needs walks with positions and values. Add some, or choose another study.")
        st.stop()
    route = remembered(
        st.selectbox,
        "Route",
        routes,
        key="shown-route",
        of=study.id,
        format_func=lambda name: f"{name} · {len(routes[name])} walks",
    )
    column = remembered(
        st.selectbox,
        "Column",
        sorted(columns_in(without_assumed(routes[route])), key=CIRCUMSTANCES.__contains__),
        format_func=title,
        key="mean-column",
        of=study.id,
    )
    stretch_m = remembered(
        st.select_slider,
        "Stretch length",
        (10, 25, 50, 100),
        key="mean-stretch",
        of=study.id,
        default=25,
        format_func="{} m".format,
    )
    level = remembered(
        st.toggle,
        "Level each walk first",
        default=column not in CIRCUMSTANCES,
        of=study.id,
        key=f"level-{column}",
        help="Moves each walk to the common mean, so that the spread shows the street and not the people.",
    )
    with stopping():
        walks = routes[route]
        if column not in CIRCUMSTANCES:
            # The first minute stays, or the map would begin with a gap.
            rules = study.exclusions.rules | {f"{column}:settle_s": None}
            screened = exclude(study.walks, [column], study.exclusions.model_copy(update={"rules": rules}))
            walks = shared_routes(screened.walks)[route]
            for line in screened.summary():
                quiet(line)
        mean = combine_walks(walks, column, stretch_m=stretch_m, level=level)
    quiet(f"The thinnest stretch has {mean.stretches['walks'].min()} of the {len(routes[route])} walks.")
    for line in source_notes(routes[route], [column]):
        quiet(line)
    with st.container(horizontal=True):
        offer_layer(mean.as_layer, "mean")
    return mean


def show_mean_route(workspace: Workspace, mean: MeanRoute, stage: DeltaGenerator) -> None:
    backdrop = any_backdrop(workspace, mean.reference)
    with stage:
        with st.container(key="map-frame"):
            with st.container(key="map-controls"):
                statistic = remembered(
                    st.segmented_control,
                    "Colour by",
                    list(STATISTICS),
                    key="statistic",
                    default="mean",
                    format_func=STATISTICS.__getitem__,
                    required=True,
                    label_visibility="collapsed",
                )
            show_route_map(
                backdrop, mean_map(backdrop.shape_of(mean.reference), mean, statistic), height_px=430
            )
        show_chart(mean_curves(mean), "Mean, spread and count along the route", key="mean-curves")


def _pick_among(place: DeltaGenerator, label: str, names: Sequence[str], **widget: Any) -> int:
    """The index of the chosen name. Names may repeat."""
    options = list(enumerate(names))
    chosen = remembered(
        place.selectbox,
        label,
        options,
        format_func=lambda option: option[1],
        key=f"shown-{label}",
        of=THIS_MACHINE,
        label_visibility="collapsed",
        **widget,
    )
    return options.index(chosen)


def _columns(walk: pd.DataFrame) -> list[str]:
    present = [name for name in value_columns(walk) if has_values(walk, name)]
    return sorted(present, key=lambda name: (name != "rmssd", name not in TARGETS, name in CIRCUMSTANCES))


@st.fragment
def _show_signal(stream: Stream, lead: int) -> None:
    key, length = f"window-{stream.kind}-{stream.device.name}", _RAW_WINDOW_S.get(stream.kind, 10)
    last = max(np.ceil(stream.duration_s - length), 1)
    start = min(st.session_state.get(key, 0.0), last)

    def go_to(start_s: float) -> None:
        st.session_state[key] = max(round(start_s), 0)

    window = Stretch(start, start + length, "s")
    raw = raw_figure(stream, window, channel=lead)
    if raw is not None:
        show_chart(raw, "The raw signal, with what was found and rejected", key="raw")
    figure = values_figure(stream, None if raw is None else window)
    show_chart(figure, "The stream's values", key="values", on_click=lambda at_s: go_to(at_s - length / 2))
    if raw is not None:
        slider = Slider("from", "From", 0, last, 1, start, " s", signed=False)
        live_sliders(
            [slider], lambda moved: go_to(moved["from"]), key="window", scope=f"{key}-{last}", inline=True
        )


@st.dialog("Save the walk")
def _save_dialog(workspace: Workspace, walk: pd.DataFrame, placed: Sequence[Placed]) -> None:
    walker = st.text_input("Walker", placeholder="A code such as P01, not a name")
    route = st.text_input(
        "Route", recall("walked-route", str, ""), placeholder="The same for every walk of this route"
    )
    study = ask_study_name(workspace)
    if st.session_state.get("next-walker"):
        clear_files(workspace)
        st.rerun()
    with explained():
        # Until both labels are typed there is nothing to repeat, and Save says what is missing.
        typed = [with_labels(walk, walker=walker, route=route)] if walker.strip() and route.strip() else []
        if (replace := ask_to_add(workspace, study, typed, "Save")) is not None:
            labelled = with_labels(walk, walker=walker, route=route)
            saved = save_recorded_walk(workspace, labelled, study=study, placed=placed, replace=replace)
            keep("walked-route", route)
            turn_to_study(workspace, study)
            st.success(f"Saved in {plain(study)}.")
            st.button("Next walker", key="next-walker", icon=":material/add:")
            st.page_link(PAGES["Research"], label="Analyse the study", icon=":material/insights:")
            if saved is not None:
                st.page_link(
                    PAGES["Route"],
                    label="See it beside the prediction",
                    icon=":material/route:",
                    query_params={"route": saved.id},
                )


def _show_checks(workspace: Workspace, job: Job) -> None:
    checks = intake_checks(workspace, job)
    ready = int(checks["file"].count())
    whole = int(checks["problem"].isna().sum())
    partial = (
        f" {ready - whole} more can be added as they are, with the problems below." if ready > whole else ""
    )
    st.write(f"**{plain(job.name)}**: {whole} of {len(checks)} walks are whole.{partial}")
    if ready:
        name = ask_study_name(workspace)
        walks = _walks(workspace, job.id, job)
        if (replace := ask_to_add(workspace, name, walks)) is not None:
            with st.spinner("Saving the walks…"):
                add_walks(workspace, name, walks, replace=replace)
            turn_to_study(workspace, name)
            st.switch_page(PAGES["Research"])
    problems = checks.dropna(subset="problem")
    if len(problems):
        with st.container(height=190 if len(problems) > 3 else "content", border=False):
            st.warning(
                "  \n".join(f"**{plain(r.walker)}**: {plain(r.problem)}" for r in problems.itertuples())
            )
    show_table(checks, key="report", shown=tidy_intake(checks))
    quiet("Usable is the share of a walk with a value. To see why one is low, drop its files under One walk.")
    if draft := drafted_manifest(workspace, job):
        quiet("To name routes, choose files or correct a clock, edit this and put it in the study's folder.")
        st.download_button(
            "manifest.csv", draft, "manifest.csv", on_click="ignore", icon=":material/download:"
        )


@st.cache_resource(max_entries=1, show_spinner="Opening the walks…")
def _walks(workspace: Workspace, job_id: str, _job: Job) -> list[pd.DataFrame]:
    return intake_walks(workspace, _job)


@st.cache_resource(max_entries=3, show_spinner="Matching the routes…")
def _routes(key: str, _walks: list[pd.DataFrame]) -> dict[str, list[pd.DataFrame]]:
    return {
        name: walks for name, walks in shared_routes(_walks).items() if columns_in(without_assumed(walks))
    }
