"""`streetphys score`."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note

if TYPE_CHECKING:
    from streetphys_core.perception.batch import Progress


def score(
    source: Annotated[
        Path, typer.Argument(metavar="FOLDER_OR_VIDEO", help="A folder or zip of photos, a photo or a video.")
    ],
    output: options.Output,
    positions: Annotated[
        Path | None, typer.Option(help="For photos: a table of file, lat, lon and perhaps heading.")
    ] = None,
    track: Annotated[Path | None, typer.Option(help="For a video: a track with times.")] = None,
    offset: Annotated[float, typer.Option(help="The second of the track at which the video starts.")] = 0,
    datum: options.Datum = "wgs84",
    panoramas: Annotated[
        bool | None, typer.Option(help="Whether 2:1 images are panoramas [default: judged for each].")
    ] = None,
    scorer: Annotated[Path | None, typer.Option(help="A scorer's folder [default: the shipped one].")] = None,
    segmenter: Annotated[
        str | None, typer.Option(help="A Hugging Face segmentation model, by name or folder.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="A folder with a copy of the backbone, instead of a download.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Shares of the view and six perception scores for each photo, or each second of a video."""
    keep_inputs(output, source, positions, track)
    from streetphys_core.perception.batch import score_source

    with showing_progress() as progress:
        summary = score_source(
            source,
            output,
            positions=positions,
            track=track,
            offset_s=offset,
            datum=datum,
            panoramas=panoramas,
            scorer=scorer,
            segmenter=segmenter,
            backbone=backbone,
            scheduler=scheduler,
            progress=progress,
        )
    resumed = f" ({summary.resumed:,} in an earlier run)" if summary.resumed else ""
    note(
        f"Images scored: {summary.images:,}{resumed}. "
        f"Rows with a position: {summary.located:,} of {summary.rows:,}."
    )
    if summary.unreadable:
        note(f"Could not be read: {summary.unreadable:,}. See {summary.unreadable_path}.")
    note(f"{summary.label}.")


@contextmanager
def showing_progress() -> Iterator[Callable[["Progress"], None]]:
    """One line that changes on a terminal, or a line every half minute in a log."""
    terminal = sys.stderr.isatty()
    shown_s = -math.inf

    def show(progress: "Progress") -> None:
        nonlocal shown_s
        if progress.done < progress.total and time.monotonic() - shown_s < (0.5 if terminal else 30):
            return
        shown_s = time.monotonic()
        left = f", {timedelta(seconds=math.ceil(progress.left_s))} left" if progress.left_s else ""
        line = f"{progress.done:,} of {progress.total:,} images{left}"
        typer.echo(f"\r{line:60}" if terminal else line, err=True, nl=not terminal)

    try:
        yield show
    finally:
        if terminal and shown_s > -math.inf:
            note("")
