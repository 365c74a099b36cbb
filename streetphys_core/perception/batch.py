"""Scoring a folder of photos or a video, of any size, in a job that can be stopped and resumed."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from streetphys_core.atomic import replacing
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.geo import Datum
from streetphys_core.perception.journal import key_of, open_journal, printable, result_parts, write_parts
from streetphys_core.perception.pipeline import Analyser, load_analyser
from streetphys_core.perception.scorer import Scorer, add_scores
from streetphys_core.perception.sources import Source, VideoSource, open_source
from streetphys_core.perception.words import scorer_from_words
from streetphys_core.perception.workers import Workers, local_workers
from streetphys_core.readers.track import Track
from streetphys_core.writers import table_bytes, write_table


class Reading(TypedDict, total=False):
    """How a source is read and placed."""

    positions: str | Path | None
    """For photos: a table of file, lat, lon and perhaps heading."""
    track: str | Path | Track | None
    """For a video. Without one, a GoPro's own GPS is used."""
    offset_s: float
    """The second of the track at which the video starts."""
    datum: Datum
    panoramas: bool | None
    """Whether 2:1 images are panoramas. By default each is judged by its tags and its edges."""


@dataclass(frozen=True)
class Progress:
    done: int
    """Photos or seconds of video, with those of an earlier run and those that could not be read."""
    total: int
    left_s: float | None
    """None until the first image of this run is done."""


@dataclass(frozen=True)
class Summary:
    images: int
    """Photos or seconds of video that have scores."""
    resumed: int
    """Those of them that an earlier run had scored."""
    rows: int
    located: int
    """Rows with a position."""
    unreadable: int
    unreadable_path: Path | None
    label: str


@dataclass(frozen=True, eq=False)
class _Finished:
    parts: Iterator[tuple[pd.DataFrame, NDArray[np.float16]]]
    unreadable: pd.DataFrame
    resumed: int


def score_source(
    source: Path | Source,
    output: Path,
    *,
    analyser: Analyser | None = None,
    backbone: str | Path | None = None,
    scorer: Path | None = None,
    segmenter: str | None = None,
    words: Mapping[str, str] | Scorer | None = None,
    embeddings: Path | None = None,
    keep: bool = False,
    scheduler: str | None = None,
    progress: Callable[[Progress], None] | None = None,
    **reading: Unpack[Reading],
) -> Summary:
    """Score a folder, zip, photo or video into `output`. After any interruption, the same call resumes.

    `source` may be one that `open_source` has opened and placed. `analyser` is one already loaded;
    otherwise see `load_analyser`. `words` adds criteria: each with its opposite, or a scorer made from them.
    `embeddings` is a .npy file for those of the rows, from which `add_scores` gives more criteria later.
    With `keep` the job's progress stays, so that the same call with other words runs no network.
    """
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give the table's own name, such as scores.csv.")
    if output.suffix:  # A format that cannot be written must be refused now, not hours from now.
        table_bytes(pd.DataFrame({"lat": [0.0], "lon": [0.0]}), output.suffix)
    images = open_source(source, **reading) if isinstance(source, Path) else source
    asked = _asked(words, backbone)
    embed = bool(asked or embeddings or keep)
    analyser = analyser or load_analyser(backbone=backbone, scorer=scorer, segmenter=segmenter, embed=embed)
    label = f"{analyser.label}. {asked.card.label}" if asked else analyser.label
    journal = output.with_name(f"{output.name}.progress")
    listed = output.with_name(f"{output.name}.unreadable.csv")
    rows = located = 0
    kept = []

    def counted(job: _Finished) -> Iterator[pd.DataFrame]:
        nonlocal rows, located
        for part, embedded in job.parts:
            rows, located = rows + len(part), located + int(part["lat"].count())
            if embeddings and embedded.size:
                kept.append(embedded)
            yield part

    with _job(images, analyser, asked, journal, scheduler, progress) as job:
        ascii_only = label.isascii() and all(images.name(n).isascii() for n in range(len(images)))
        try:
            write_parts(counted(job), output, ascii_only=ascii_only)
            if embeddings and kept:
                with replacing(embeddings) as scratch, scratch.open("wb") as file:
                    np.save(file, np.concatenate(kept))
        except OSError as error:
            raise WorkspaceError(
                f"{output.name} could not be saved ({error.strerror or error}). The scores are kept: "
                "free some space or close the file, and run the same job again."
            ) from error
    if failed := len(job.unreadable):
        # The journal stays, so that mending a few files does not mean scoring the rest again.
        write_table(job.unreadable, listed)
    else:
        listed.unlink(missing_ok=True)
        if not keep:
            journal.unlink()
    return Summary(
        len(images) - failed, job.resumed, rows, located, failed, listed if failed else None, label
    )


def score_table(
    source: str | Path | Source,
    *,
    analyser: Analyser | None = None,
    backbone: str | Path | None = None,
    scorer: str | Path | Scorer | None = None,
    segmenter: str | None = None,
    words: Mapping[str, str] | Scorer | None = None,
    progress: Callable[[Progress], None] | None = None,
    **reading: Unpack[Reading],
) -> pd.DataFrame:
    """The rows of `score_source`, with nothing saved. `attrs["unreadable"]` lists each failure's message."""
    images = open_source(source, **reading) if isinstance(source, str | Path) else source
    asked = _asked(words, backbone)
    analyser = analyser or load_analyser(
        backbone=backbone, scorer=scorer, segmenter=segmenter, embed=bool(asked)
    )
    with _job(images, analyser, asked, None, None, progress) as job:
        table = pd.concat([part for part, _ in job.parts], ignore_index=True)
    table.attrs["unreadable"] = job.unreadable["cause"].tolist()
    return table


def find_shares(source: str | Path) -> pd.DataFrame:
    """`score_table` without the scores, in half the time."""
    return score_table(source, analyser=load_analyser(scores=False))


def _asked(words: Mapping[str, str] | Scorer | None, backbone: str | Path | None) -> Scorer | None:
    if isinstance(words, Scorer):
        return words
    return scorer_from_words(words, backbone=backbone) if words else None


@contextmanager
def _job(
    images: Source,
    analyser: Analyser,
    asked: Scorer | None,
    journal_path: Path | None,
    scheduler: str | None,
    progress: Callable[[Progress], None] | None,
) -> Iterator[_Finished]:
    first = analyser.analyse(_probe_image())
    probe = dict(first.values)
    if first.embedding is not None:
        probe["embedding"] = float(first.embedding.sum())
        if asked:  # Words that cannot be added must be refused now, not hours from now.
            add_scores(pd.DataFrame([first.values]).assign(model_label=""), asked, first.embedding[None])
    tell = progress or (lambda _: None)
    total = len(images)
    causes = {}
    with open_journal(journal_path, analyser.label, probe) as journal:
        keys = np.fromiter((key_of(images.identity(number)) for number in range(total)), np.int64)
        waiting = np.flatnonzero([not journal.get(int(key)) for key in keys])
        resumed = total - len(waiting)
        tell(Progress(resumed, total, None))
        with (
            _workers(analyser, scheduler) as workers,
            closing(images.readers(map(int, waiting), analyser.side_px)) as readers,
        ):
            started_s = time.monotonic()
            for count, (number, outcome) in enumerate(workers.outcomes(readers), start=1):
                if isinstance(outcome, InputError):
                    causes[number] = printable(str(outcome))
                else:
                    journal.add(int(keys[number]), outcome)
                left_s = (time.monotonic() - started_s) / count * (len(waiting) - count)
                tell(Progress(resumed + count, total, left_s))
        if len(causes) < total:
            failed = sorted(causes)
            unreadable = pd.DataFrame({"file": [printable(images.name(number)) for number in failed]})
            if isinstance(images, VideoSource):
                unreadable["t"] = failed
            unreadable["cause"] = [causes[number] for number in failed]
            parts = result_parts(images, keys, journal, values=list(first.values), label=analyser.label)
            if asked:
                parts = ((add_scores(part, asked, embedded), embedded) for part, embedded in parts)
            yield _Finished(parts, unreadable, resumed)
            return
    raise InputError(causes[0] if total == 1 else f"None of the {total:,} images could be read. {causes[0]}")


def _workers(analyser: Analyser, scheduler: str | None) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return local_workers(analyser)
    from streetphys_core.perception.cluster import cluster_workers  # Dask is optional.

    return cluster_workers(analyser, scheduler)


def _probe_image() -> Image.Image:
    """Always the same, with enough in it that two models will not agree on it."""
    fractal = Image.effect_mandelbrot((256, 256), (-2, -1, 1, 1), 50)
    return Image.merge("RGB", (fractal, Image.radial_gradient("L"), Image.linear_gradient("L")))
