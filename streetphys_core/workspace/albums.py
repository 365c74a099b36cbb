"""Albums: photos or a video, with the scores of each image."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from PIL import Image
from pydantic import AfterValidator

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import InputError
from streetphys_core.geo import Datum
from streetphys_core.readers.files import safe_name
from streetphys_core.readers.photos import PHOTO_SUFFIXES, Photo, find_photos
from streetphys_core.readers.video import VIDEO_SUFFIXES, frame_at
from streetphys_core.vision.panorama import VIEWS_DEG, cut_views
from streetphys_core.workspace.jobs import Job, delete_job, list_jobs, start_job
from streetphys_core.workspace.store import Id, Named, Workspace, clean_name

SOURCE_SUFFIXES = (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES, ".zip")

_SHOWN_PX = 640


def _downward(name: str) -> str:
    if ".." in Path(name).parts:
        raise ValueError("the path leads out of its folder")
    return name


def _within(name: str) -> str:
    if Path(name).anchor:
        raise ValueError("the path is absolute")
    return _downward(name)


class Album(Named):
    source: Annotated[str, AfterValidator(_downward)]
    """A path within the album's folder, or the absolute path of images that stay where they are."""
    places: Annotated[str, AfterValidator(_within)] | None = None
    """A table of positions for photos, or a track for a video, within the album's folder."""
    datum: Datum = "wgs84"
    scorer: Id | None = None
    segmenter: str | None = None


class _User(Named):
    """A route or a city, as far as it may use an album."""

    album: str | None = None


def album_folder(workspace: Workspace, album: Album) -> Path:
    return workspace.root / "albums" / album.id


def list_albums(workspace: Workspace) -> tuple[list[Album], list[str]]:
    """The saved albums, and a message for each one that cannot be opened."""
    return workspace.load_all("albums/*/album.json", Album)


def add_album(
    workspace: Workspace, name: str, files: Mapping[str, bytes], *, folder: Path | None = None, **options: Any
) -> Album:
    """Keep uploaded files, or refer to a `folder`, and start scoring. A file that is no image places them."""
    named = {safe_name(name): content for name, content in files.items()}
    images = [name for name in named if name.lower().endswith(SOURCE_SUFFIXES)]
    whole = [name for name in images if not name.lower().endswith(PHOTO_SUFFIXES)]
    places = [name for name in named if name not in images]
    if len(places) > 1 or (whole and len(images) > 1) or bool(images) == bool(folder):
        raise InputError(
            "Give photos, or one zip, video or folder, and at most one table or track to place them."
        )
    if folder is not None and not folder.exists():
        raise InputError(f"{folder} does not exist on this machine. Check the path.")
    source = str(folder.resolve()) if folder else f"files/{whole[0]}" if whole else "files"
    album = Album(
        name=clean_name(name), source=source, places=f"places/{places[0]}" if places else None, **options
    )
    home = album_folder(workspace, album)
    with workspace.adding(home):
        for file, content in named.items():
            write_bytes(home / ("files" if file in images else "places") / file, content)
        album = workspace.save_listed(home / "album.json", album)
    start_scoring(workspace, album)
    return album


def start_scoring(workspace: Workspace, album: Album) -> None:
    """Score an album in the background, going on from wherever an earlier job stopped."""
    if earlier := scoring_job(workspace, album):
        if earlier.state == "running":
            return
        delete_job(workspace, earlier)
    job = Job(name=album.name, kind="scoring", arguments={"album": album.id})
    start_job(workspace, job, "streetphys_core.workspace.scoring")


def scoring_job(workspace: Workspace, album: Album) -> Job | None:
    return next((job for job in list_jobs(workspace, "scoring") if job.arguments["album"] == album.id), None)


def scores_path(workspace: Workspace, album: Album) -> Path:
    return album_folder(workspace, album) / "scores.parquet"


def album_scores(workspace: Workspace, album: Album) -> pd.DataFrame | None:
    """A row for each image; None until scoring has finished."""
    with workspace.opening(path := scores_path(workspace, album)):
        return pd.read_parquet(path) if path.exists() else None


def unreadable_files(workspace: Workspace, album: Album) -> list[str]:
    """Why each image that has no scores could not be read."""
    listed = album_folder(workspace, album) / "scores.parquet.unreadable.csv"
    return list(pd.read_csv(listed)["cause"]) if listed.exists() else []


def album_image(workspace: Workspace, album: Album, row: pd.Series) -> Image.Image:
    """The photo, frame or panorama view behind a row of scores."""
    source = album_folder(workspace, album) / album.source
    if not source.exists():
        raise InputError(
            f"The images of {album.name} have been moved, or are on another machine. Their scores still "
            "work; to see the images, add them again."
        )
    with workspace.opening(scores_path(workspace, album)):
        name = _within(row["file"])
    panoramic = pd.notna(row.get("view"))
    if source.is_dir():
        image = Photo(name, source).open(side_px=_SHOWN_PX * (2 if panoramic else 1))
    elif source.suffix.lower() in VIDEO_SUFFIXES:
        image = frame_at(source, row["t"])
    else:
        photo = next((photo for photo in find_photos(source) if photo.name == name), None)
        if photo is None:
            raise InputError(f"{source.name} no longer holds {name}. Put it back, or score it again.")
        image = photo.open(side_px=_SHOWN_PX)
    image = cut_views(image)[VIEWS_DEG.index(int(row["view"]))] if panoramic else image
    image.thumbnail((_SHOWN_PX, _SHOWN_PX))
    return image


def delete_album(workspace: Workspace, album: Album) -> None:
    """Remove the scores and any uploaded copies. A folder that was only referred to is left alone."""
    for kind, pattern in (("route", "routes/*/route.json"), ("city", "cities/*/city.json")):
        for user in workspace.load_all(pattern, _User)[0]:
            if user.album == album.id:
                raise InputError(f"The {kind} {user.name} uses {album.name}. Change or delete that first.")
    if job := scoring_job(workspace, album):
        if job.state == "running":
            raise InputError(f"{album.name} is still being scored. Stop that first.")
        delete_job(workspace, job)
    workspace.delete(album_folder(workspace, album))
