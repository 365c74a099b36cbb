"""Scoring an album, as a job."""

import time

from streetphys_core.gpu import card_notice
from streetphys_core.perception.batch import Progress, score_source
from streetphys_core.perception.pipeline import load_analyser
from streetphys_core.workspace.albums import (
    embeddings_path,
    open_album,
    refresh_cities,
    scorer_folder,
    scores_path,
)
from streetphys_core.workspace.jobs import Tell, run_job
from streetphys_core.workspace.kinds import Album, Job
from streetphys_core.workspace.routes import refresh_routes
from streetphys_core.workspace.store import Workspace


def score_album(workspace: Workspace, job: Job, tell: Tell) -> None:
    album = workspace.load(Album, job.arguments["album"])
    reported = 0.0

    def progress(step: Progress) -> None:
        nonlocal reported
        if time.monotonic() - reported > 1:
            reported = time.monotonic()
            left = "" if step.left_s is None else f", about {max(step.left_s / 60, 1):.0f} min left"
            label = f"{step.done:,} of {step.total:,} images{left}"
            tell({"done": step.done / step.total, "label": ". ".join(filter(None, [label, card_notice()]))})

    # A scorer of the user's own may need no SigLIP, which is then not fetched until words ask for it.
    embeddings = embeddings_path(workspace, album)
    score_source(
        open_album(workspace, album),
        scores_path(workspace, album),
        analyser=load_analyser(scores=False) if album.shares_only else None,
        scorer=scorer_folder(workspace, album.scorer) if album.scorer else None,
        segmenter=album.segmenter,
        embeddings=embeddings if album.criteria or not album.scorer or embeddings.exists() else None,
        progress=progress,
    )
    album = workspace.load(Album, album.id)  # Words may have been typed meanwhile.
    refresh_cities(workspace, album)
    refresh_routes(workspace, album)


if __name__ == "__main__":
    run_job(score_album)
