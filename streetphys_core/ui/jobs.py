"""Following a background job without holding up the page."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from streetphys_core.ui.page import explained, plain
from streetphys_core.workspace.jobs import Job, cancel_job, job_progress, list_jobs
from streetphys_core.workspace.store import Workspace


@st.fragment(run_every=1)
def follow_job(
    workspace: Workspace, job: Job, show: Callable[[list[dict[str, Any]]], None] = lambda reports: None
) -> None:
    """A running job's progress and its Cancel button. The page re-runs when the job ends."""
    if job not in list_jobs(workspace, job.kind):
        st.rerun()
    reports = job_progress(workspace, job)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        last: dict[str, Any] = reports[-1] if reports else {"done": 0.0, "label": "Starting"}
        st.progress(min(float(last["done"]), 1.0), plain(last["label"]))
        st.button("Cancel", key=f"cancel-{job.id}", on_click=explained()(cancel_job), args=(workspace, job))
    show(reports)
