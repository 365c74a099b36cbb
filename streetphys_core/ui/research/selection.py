"""Which of a study's columns the Research page treats as factors and as targets."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from streetphys_core.recordings.study import columns_in
from streetphys_core.ui.study_picker import OpenStudy
from streetphys_core.views.palette import title
from streetphys_core.walk import INPUTS, quantity


@dataclass(frozen=True, eq=False)
class Selection:
    key: str
    """Changes whenever anything else here does, so it can stand for the selection in a cache."""
    study: OpenStudy
    walks: list[pd.DataFrame]
    factors: tuple[str, ...]
    targets: tuple[str, ...]


def pick_columns(study: OpenStudy) -> Selection:
    columns = columns_in(study.walks)
    others = [name for name in columns if name not in INPUTS]
    targets = st.multiselect("Targets", others, others[:3], title, key=f"targets-{study.key}")
    rest = [name for name in columns if name not in targets]
    usual = [name for name in rest if name in INPUTS]
    factors = st.multiselect(
        "Factors", rest, usual, lambda name: quantity(name).label, key=f"factors-{study.key}"
    )
    return Selection(f"{study.key}-{factors}-{targets}", study, study.walks, tuple(factors), tuple(targets))
