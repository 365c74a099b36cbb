"""Reading an uploaded file, and asking what the file itself cannot say."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

import streamlit as st

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.geo import Datum
from streetphys_core.readers.files import safe_name
from streetphys_core.readers.table import TABLE_SUFFIXES, read_table
from streetphys_core.ui.page import plain

T = TypeVar("T")

_DATUMS: dict[Datum, str] = {
    "wgs84": "WGS 84, or as the file states",
    "gcj02": "GCJ-02 (Amap, Tencent Maps)",
    "bd09": "BD-09 (Baidu Maps)",
}
_QUESTIONS: dict[str, tuple[str, dict[Any, str]]] = {
    "day_first": ("Dates are written", {True: "day first", False: "month first"}),
    "decimal": ("The decimal mark is", {".": "a point", ",": "a comma"}),
}


class Upload(Protocol):
    """An uploaded file, or one of ours that stands in for it."""

    @property
    def name(self) -> str: ...
    @property
    def file_id(self) -> str: ...
    def getvalue(self) -> bytes: ...


@contextmanager
def on_disk(upload: Upload) -> Iterator[Path]:
    """The upload under its own name, in a private folder that goes when the block ends."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / safe_name(upload.name)
        path.write_bytes(upload.getvalue())
        yield path


def ask_datum(key: str) -> Datum:
    return st.selectbox(
        "Coordinates",
        list(_DATUMS),
        format_func=_DATUMS.__getitem__,
        key=key,
        help="Chinese map services shift positions by hundreds of metres, and their files do not say so.",
    )


def read_upload(upload: Upload, read: Callable[..., T], **options: Any) -> T | None:
    """Call `read(path, **options)`, asking for columns and other options until it succeeds.

    Gives None while a question is open or the file is refused. The last result is kept between re-runs.
    """
    prefix = f"upload-{upload.file_id}-{read.__name__}"
    needs: dict[str, Any] = st.session_state.setdefault(f"{prefix}-needs", {})
    for question, (option, need) in needs.items():
        answer = _ask(option, need, key=f"{prefix}-{question}")
        if answer is not None:
            options[option] = options.get(option, {}) | answer if option == "columns" else answer
    kept = st.session_state.get(f"{prefix}-result")
    if kept is not None and kept[0] == options:
        return kept[1]  # type: ignore[no-any-return]
    try:
        with st.spinner("Reading the file…"), on_disk(upload) as path:
            result = read(path, **options)
    except (ColumnsNeeded, OptionNeeded) as need:
        if isinstance(need, OptionNeeded):
            option = question = need.option
        else:
            option, question = "columns", need.missing[-1]
        if question not in needs:
            needs[question] = option, need
            _ask(option, need, key=f"{prefix}-{question}")
        st.info(plain(need))
        return None
    except InputError as error:
        st.error(plain(error))
        return None
    st.session_state[f"{prefix}-result"] = options, result
    return result


def renamed_columns(upload: Upload, ours: Sequence[str]) -> dict[str, str]:
    """For a table, let the user point out any of our columns that go by other names."""
    if not upload.name.lower().endswith(TABLE_SUFFIXES) or not st.toggle("My columns have other names"):
        return {}
    headers = read_upload(upload, _headers)
    return {} if headers is None else pick_columns(ours, headers, key=f"columns-{upload.file_id}")


def _headers(path: Path, **options: Any) -> list[str]:
    return list(read_table(path, **options).columns)


def pick_columns(ours: Sequence[str], theirs: Sequence[str], *, key: str) -> dict[str, str]:
    """Let the user say which of a file's columns holds each of ours."""
    chosen = {}
    with st.container(horizontal=True):
        for name in ours:
            pick = st.selectbox(
                plain(name), theirs, None, key=f"{key}-{name}", placeholder="Column", width=160
            )
            if pick is not None:
                chosen[name] = pick
    return chosen


def _ask(option: str, need: InputError, *, key: str) -> Any:
    if isinstance(need, ColumnsNeeded):
        return pick_columns(need.missing, need.available, key=key)
    if option in _QUESTIONS:
        question, answers = _QUESTIONS[option]
        return st.radio(question, list(answers), None, answers.__getitem__, key=key, horizontal=True)
    return st.text_input(option.replace("_", " ").capitalize(), key=key) or None
