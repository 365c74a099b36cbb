"""What every page is made of: its start, its messages, its parts, and lists of saved things."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from streetphys_core.atomic import room_to_write
from streetphys_core.errors import InputError, StreetPhysError, true_causes
from streetphys_core.resources import ASSETS
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.server import stay_local
from streetphys_core.workspace.jobs import cancel_job, is_cancelling, job_progress, list_jobs, tidy
from streetphys_core.workspace.kinds import Job, Settings, remember
from streetphys_core.workspace.store import Named, Workspace

PAGES = {
    "Home": "app.py",
    "Route": "pages/Route.py",
    "Scenarios": "pages/Scenarios.py",
    "Plan": "pages/Plan.py",
    "Workshop": "pages/Workshop.py",
    "Area": "pages/Area.py",
    "City": "pages/City.py",
    "Recordings": "pages/Recordings.py",
    "Research": "pages/Research.py",
}
N = TypeVar("N", bound=Named)

_BASEMAP_HELP = (
    "Off: maps are drawn from your own extract and nothing leaves this machine. "
    "On: map tiles come from OpenFreeMap, which then learns the area that you are looking at."
)


def start_page(name: str) -> Workspace:
    """Draw the top bar and open the workspace. A deep link skips app.py, so each page calls this."""
    stay_local()
    st.session_state["page"] = name
    logo = ASSETS / "logo.svg"
    st.set_page_config(page_title=f"{name} · StreetPhys", page_icon=str(logo), layout="wide")
    sheets = "page.css", "legend.css", "headline.css"
    styles = [(ASSETS / "ui" / sheet).read_text(encoding="utf-8") for sheet in sheets]
    st.html(f"<style>{''.join(styles)}</style>")
    workspace = Workspace.default()
    _tidy_once(workspace)
    with stopping():
        settings = workspace.load(Settings)
    with st.container(key="bar", horizontal=True, vertical_alignment="center", gap="xsmall"):
        image = f"data:image/svg+xml;base64,{base64.b64encode(logo.read_bytes()).decode()}"
        st.html(f'<div class="brand"><img src="{image}" alt="">StreetPhys</div>', width="content")
        for label, script in PAGES.items():
            st.page_link(script, label=label)
        st.space("stretch")
        st.session_state["online"] = settings.online_basemap
        st.toggle(
            "Online basemap", key="online", help=_BASEMAP_HELP, on_change=_switch_basemap, args=(workspace,)
        )
    for message in told():
        st.toast(plain(message), duration="long")
    return workspace


def tell(message: str) -> None:
    """Keep word of what was just done, so that it shows after the re-run that follows."""
    st.session_state.setdefault("told", []).append(message)


def told() -> list[str]:
    """The messages of `tell` that have not been shown yet."""
    return list(st.session_state.pop("told", []))


def plain(text: object) -> str:
    """Text that Streamlit's Markdown shows as it is: no emphasis, links, images or formulas."""
    escaped = re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", str(text))
    # Emoji codes and web addresses are recognised after escapes are undone.
    return re.sub(r"(:|www)(?=\S)", "\\1\N{WORD JOINER}", escaped)


def quiet(text: str) -> None:
    st.html(f'<div class="quiet">{escape(text)}</div>')


def heading(text: str) -> None:
    st.html(f'<div class="heading">{escape(text)}</div>')


@contextmanager
def explained() -> Iterator[None]:
    """Show an error that the user can act on as a message, and go on after the block."""
    try:
        with true_causes(), room_to_write():
            yield
    except StreetPhysError as error:
        st.error(plain(error))


@contextmanager
def stopping() -> Iterator[None]:
    """Like `explained`, for a step that the rest of the page cannot do without."""
    with explained():
        yield
        return
    st.stop()


def pick_part(names: Iterable[str]) -> str:
    """The part in the address, so that a link can lead to it, or else the one last shown on this page."""
    parts, key = list(names), f"part-of-{st.session_state['page']}"
    last = recall(key, str, parts[0])
    part = next(wish for wish in (st.query_params.get("part"), last, parts[0]) if wish in parts)
    if part != last:
        keep(key, part)
    st.session_state["part"] = st.query_params["part"] = part
    st.segmented_control(
        "Part",
        parts,
        required=True,
        key="part",
        on_change=lambda: st.query_params.update(part=st.session_state["part"]),
        label_visibility="collapsed",
    )
    return part


def typed_path(text: str) -> Path:
    """Without the quotes that a file manager's "copy as path" adds."""
    if not (path := text.strip().strip("\"'")):
        raise InputError("Give the folder's path first.")
    return Path(expanduser(path))  # noqa: PTH111 - pathlib raises for a user who does not exist.


def by_id(listed: tuple[Sequence[N], Sequence[str]]) -> dict[str, N]:
    """What a workspace listed, after a warning for each document that could not be opened."""
    for problem in listed[1]:
        st.warning(plain(problem))
    return {one.id: one for one in listed[0]}


def pick_saved(
    workspace: Workspace,
    kind: type[N],
    label: str,
    *,
    only: Callable[[N], bool] = lambda thing: True,
    shipped: str | None = None,
    remember: bool = False,
    **widget: Any,
) -> N | None:
    """A list of the saved things of a kind. None if nothing is chosen, or the `shipped` one, which is last.

    `widget` goes to `st.selectbox`, or with `remember`, to `remembered`.
    """
    saved = {id: thing for id, thing in by_id(workspace.listing(kind)).items() if only(thing)}
    draw: Callable[..., Any] = partial(remembered, st.selectbox) if remember else st.selectbox
    chosen = draw(
        label,
        [*saved, shipped] if shipped else list(saved),
        format_func=lambda choice: saved[choice].name if choice in saved else choice,
        **widget,
    )
    return saved.get(chosen)


def choose_next(key: str, thing: Named) -> None:
    """Have this thing chosen when the remembered `pick_saved` with this key is next drawn, on any page."""
    keep(key, thing.id)


@st.fragment(run_every=1)
def follow_job(
    workspace: Workspace, job: Job, show: Callable[[list[dict[str, Any]]], None] = lambda steps: None
) -> None:
    """A running job's progress and its Cancel button. The page re-runs when the job ends."""
    if job not in list_jobs(workspace, job.kind):
        st.rerun()
    steps = job_progress(workspace, job)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        last: dict[str, Any] = steps[-1] if steps else {"done": 0.0, "label": "Starting"}
        ending = is_cancelling(workspace, job)
        st.progress(min(float(last["done"]), 1.0), "Cancelling…" if ending else plain(last["label"]))
        cancel = explained()(cancel_job)
        st.button("Cancel", key=f"cancel-{job.id}", on_click=cancel, args=(workspace, job), disabled=ending)
    show(steps)


@st.cache_resource(show_spinner=False)
def _tidy_once(workspace: Workspace) -> None:
    with suppress(StreetPhysError):  # A workspace on a read-only disk can still be looked at.
        tidy(workspace)


def _switch_basemap(workspace: Workspace) -> None:
    with explained():
        remember(workspace, online_basemap=st.session_state["online"])
