"""Albums of photos or video, and the user's own scorers."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import InputError
from streetphys_core.geo import Datum
from streetphys_core.perception.scorer import Scorer, add_scores, criteria_in, load_scorer, save_scorer
from streetphys_core.quantities import ERROR
from streetphys_core.readers.files import VIDEO_SUFFIXES, safe_name
from streetphys_core.readers.photos import PHOTO_SUFFIXES, Photo, find_photos, photo_positions
from streetphys_core.vision.images import VIEWS_DEG, cut_views
from streetphys_core.workspace.cities import save_city, update_city
from streetphys_core.workspace.jobs import list_jobs, start_job
from streetphys_core.workspace.kinds import Album, EarlierTable, Job, SavedCity, SavedScorer, inside
from streetphys_core.workspace.maps import map_covering
from streetphys_core.workspace.packed import packed, unpacked
from streetphys_core.workspace.store import Workspace, clean_name, new_id

if TYPE_CHECKING:
    from streetphys_core.perception.sources import Source

SOURCE_SUFFIXES = (*PHOTO_SUFFIXES, *VIDEO_SUFFIXES, ".zip")

_SHOWN_PX = 640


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
    home = workspace.folder(album)
    with workspace.adding(home):
        for file, content in named.items():
            write_bytes(home / ("files" if file in images else "places") / file, content)
        album = workspace.save(album)
    start_scoring(workspace, album)
    return album


def scorer_folder(workspace: Workspace, scorer_id: str) -> Path:
    return workspace.path(SavedScorer, scorer_id).with_name("model")


def add_scorer(workspace: Workspace, name: str, scorer: Scorer) -> SavedScorer:
    saved = SavedScorer(name=clean_name(name))
    folder = scorer_folder(workspace, saved.id)
    with workspace.adding(folder.parent):
        save_scorer(scorer, folder)
        return workspace.save(saved)


def import_scorer(workspace: Workspace, files: Mapping[str, bytes]) -> SavedScorer:
    """Add the scorer in a zip of `scorer_files`, under the zip's name, or in a card and its weights."""
    with unpacked(files, "scorer") as folder:
        scorer = load_scorer(folder)
    if not scorer.has_usual_backbone:
        raise InputError("This scorer names a backbone of its own. Use it with `streetphys score --scorer`.")
    name = next((Path(name).stem for name in files if name.lower().endswith(".zip")), "My scorer")
    return add_scorer(workspace, name, scorer)


def scorer_files(workspace: Workspace, saved: SavedScorer) -> bytes:
    """A zip of the folder that `streetphys score --scorer` takes."""
    return packed(scorer_folder(workspace, saved.id))


def open_album(workspace: Workspace, album: Album) -> "Source":
    """The images with their places. Of a photo, the newest table that names it counts."""
    from streetphys_core.perception.sources import PhotoSource

    home = workspace.folder(album)
    images = _open(workspace, album, home / album.places if album.places else None)
    if not isinstance(images, PhotoSource) or album.places is None:
        return images
    names, places = [photo.name for photo in images.photos], images.places
    for table in reversed(album.earlier):
        with suppress(InputError):  # Its photos may have left the folder since.
            places = places.fillna(photo_positions(home / table.places, names, datum=table.datum))
    if (scores := album_scores(workspace, album)) is not None:
        # An album that kept only its last table has the other positions nowhere else.
        known = scores.drop_duplicates("file").set_index("file").reindex(names).reset_index()
        places = places.fillna(known[["lat", "lon", "heading"]])
    return replace(images, places=places)


def place_album(
    workspace: Workspace, album: Album, file: Path | None = None, *, datum: Datum, offset_s: float = 0.0
) -> Album:
    """Place the images by a new table or track, or read their own afresh, with no need to score them again.

    A photo that the table does not name stays where it was. Cities that use the album follow.
    """
    _check_idle(workspace, album)
    home = workspace.folder(album)
    if file is None and album.places is None:
        raise InputError(f"Give a table or track to place {album.name}. An image's own GPS is always WGS 84.")
    new = album.changed(datum=datum, offset_s=offset_s)
    images = _open(workspace, new, file or home / str(album.places))
    if (scores := album_scores(workspace, album)) is not None:
        by = "t" if album.is_video else "file"
        names = images.places["t"] if album.is_video else map(images.name, range(len(images)))
        stated = images.places.set_axis(list(names)).reindex(scores[by]).set_axis(scores.index)
        scores = _placed(scores, stated, keep=not album.is_video)
    if file is not None:
        new = new.changed(places=_unused_place(home, safe_name(file.name)))
        if album.places and not album.is_video:
            new = new.changed(earlier=(*album.earlier, EarlierTable(places=album.places, datum=album.datum)))
    with workspace.writing():
        if file is not None:
            write_bytes(home / str(new.places), file.read_bytes())
        new = workspace.save(new)
        if album.is_video and album.places not in (None, new.places):
            workspace.remove(home / str(album.places))
        if scores is not None:
            write_bytes(scores_path(workspace, album), scores.to_parquet())
            refresh_cities(workspace, new)
    if scores is None:
        start_scoring(workspace, new)
    return new


def refresh_cities(workspace: Workspace, album: Album) -> None:
    """Give the cities that were made from an album its points as they are now."""
    with workspace.writing():
        for city in workspace.all(SavedCity):
            if city.album == album.id:
                save_city(workspace, city, {"points": album_points(workspace, album)})


def map_album(workspace: Workspace, album: Album) -> SavedCity:
    """A city of the album's photos: the one that there is, or a new one on any saved map that covers them."""
    if city := next((city for city in workspace.all(SavedCity) if city.album == album.id), None):
        return city
    points = album_points(workspace, album)
    covering = map_covering(workspace, points)
    fields = {"album": album.id, "map": covering.id if covering else None}
    return update_city(workspace, SavedCity(name=album.name), {"points": points}, **fields)


def set_criterion(workspace: Workspace, album: Album, scorer: Scorer) -> Album:
    """Score the album on one criterion in words, in place of any of that name. Its cities follow."""
    (criterion,) = scorer.card.words
    if criterion in load_scorer(scorer_folder(workspace, album.scorer) if album.scorer else None).heads:
        raise InputError(
            f"{album.name} already has scores for “{criterion}”. Use other words, such as “very {criterion}”."
        )
    with workspace.writing():
        album, folder = workspace.load(Album, album.id), _criterion_folder(workspace, album, new_id())
        with workspace.adding(folder):
            save_scorer(scorer, folder)
            changed = workspace.save(album.changed(criteria=album.criteria | {criterion: folder.name}))
        _forget_scorer(workspace, changed, album.criteria.get(criterion))
    return changed


def remove_criterion(workspace: Workspace, album: Album, criterion: str) -> None:
    with workspace.writing():
        album = workspace.load(Album, album.id)
        kept = {name: id for name, id in album.criteria.items() if name != criterion}
        _forget_scorer(workspace, workspace.save(album.changed(criteria=kept)), album.criteria.get(criterion))


def criterion_scorers(workspace: Workspace, album: Album) -> dict[str, Scorer]:
    return {name: load_scorer(_criterion_folder(workspace, album, id)) for name, id in album.criteria.items()}


def start_scoring(workspace: Workspace, album: Album) -> None:
    """Score an album in the background, going on from wherever an earlier job stopped."""
    if earlier := scoring_job(workspace, album):
        if earlier.state == "running":
            return
        workspace.delete(earlier)
    job = Job(name=album.name, kind="scoring", arguments={"album": album.id})
    start_job(workspace, job, "streetphys_core.workspace.scoring")


def why_score_again(album: Album, scores: pd.DataFrame) -> str:
    """What `score_in_full` would mend in the album's `all_scores`, if anything."""
    if not criteria_in(scores.columns):
        return "Only the shares of the view were measured. Perception scores need another look at the images."
    if album.scorer is None and "safe" in scores and "safe" + ERROR not in scores:
        return (
            "These scores come from an earlier scorer, which is for research only. Today’s ranks better, "
            "takes your own words and may be used in paid work. Its scores would replace those below."
        )
    if album.criteria.keys() - set(scores):
        return "To be scored on your words, these photos must be looked at once more."
    return ""


def score_in_full(workspace: Workspace, album: Album) -> None:
    start_scoring(workspace, workspace.save(album.changed(shares_only=False)))


def scoring_job(workspace: Workspace, album: Album) -> Job | None:
    return next((job for job in list_jobs(workspace, "scoring") if job.arguments["album"] == album.id), None)


def scores_path(workspace: Workspace, album: Album) -> Path:
    return workspace.folder(album) / "scores.parquet"


def embeddings_path(workspace: Workspace, album: Album) -> Path:
    """What the model saw in each image, from which any words are scored at once."""
    return workspace.folder(album) / "embeddings.npy"


def is_scored(workspace: Workspace, album: Album) -> bool:
    return scores_path(workspace, album).exists()


def album_scores(workspace: Workspace, album: Album) -> pd.DataFrame | None:
    """A row for each image; None until scoring has finished."""
    with workspace.opening(path := scores_path(workspace, album)):
        return pd.read_parquet(path) if path.exists() else None


def all_scores(workspace: Workspace, album: Album) -> pd.DataFrame | None:
    """`album_scores` with the criteria in words. An album with no embeddings must be scored again first."""
    scores, path = album_scores(workspace, album), embeddings_path(workspace, album)
    if scores is not None and album.criteria and path.exists():
        with workspace.opening(path):
            embeddings = np.load(path)
        if len(embeddings) == len(scores):  # A job may have stopped between saving the two.
            for scorer in criterion_scorers(workspace, album).values():
                scores = add_scores(scores, scorer, embeddings)
    return scores


def album_points(workspace: Workspace, album: Album) -> pd.DataFrame:
    """The scores that have a position, as a city's points."""
    scores = all_scores(workspace, album)
    if scores is None or scores["lat"].isna().all():
        raise InputError(f"No image of {album.name} has a position. Give them one under Photos > Positions.")
    if not criteria_in(scores.columns):
        raise InputError(f"{album.name} has only shares of the view. Press Score them again under Photos.")
    return scores.dropna(subset="lat").reset_index(drop=True)


def unreadable_files(workspace: Workspace, album: Album) -> list[str]:
    """Why each image that has no scores could not be read."""
    listed = workspace.folder(album) / "scores.parquet.unreadable.csv"
    return list(pd.read_csv(listed)["cause"]) if listed.exists() else []


def album_source(workspace: Workspace, album: Album) -> Path:
    """The folder, zip or video."""
    source = workspace.folder(album) / album.source
    if not source.exists():
        raise InputError(
            f"The images of {album.name} have been moved, or are on another machine. Their scores still "
            "work. To see the images, say where they are under City > Photos > Folder."
        )
    return source


def has_own_images(workspace: Workspace, album: Album) -> bool:
    """Whether its images were uploaded, and so lie in the workspace."""
    return (workspace.folder(album) / "files").exists()


def point_album(workspace: Workspace, album: Album, source: Path) -> str:
    """Read an album's images from the folder, zip or video where they now are. Says how many are there."""
    _check_idle(workspace, album)
    if not source.exists():
        raise InputError(f"{source} does not exist on this machine. Check the path.")
    moved = album.changed(source=str(source.resolve()))
    there = {source.name} if moved.is_video else {photo.name for photo in find_photos(source)}
    scores = album_scores(workspace, album)
    wanted = there if scores is None else set(scores["file"])
    if wanted and not wanted & there:
        raise InputError(
            f"{source} holds none of the images of {album.name}, such as {min(wanted)}. "
            "Give the folder, zip or video that was scored."
        )
    workspace.save(moved)
    return f"Found {len(wanted & there):,} of the {len(wanted):,} files of “{album.name}”."


def album_image(workspace: Workspace, album: Album, row: pd.Series) -> Image.Image:
    """The photo, frame or panorama view behind a row of scores."""
    source = album_source(workspace, album)
    with workspace.opening(scores_path(workspace, album)):
        name = inside(row["file"])
    panoramic = pd.notna(row.get("view"))
    if source.is_dir():
        image = Photo(name, source).open(side_px=_SHOWN_PX * (2 if panoramic else 1))
    elif source.suffix.lower() in VIDEO_SUFFIXES:
        from streetphys_core.readers.media import frame_at  # Loads the video decoders.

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
    """Delete the scores and any uploaded copies. A folder that was only referred to is left alone."""
    _check_idle(workspace, album)
    workspace.delete(album)
    if job := scoring_job(workspace, album):
        workspace.delete(job)


def _open(workspace: Workspace, album: Album, places: Path | None) -> "Source":
    from streetphys_core.perception.sources import open_source

    source = album_source(workspace, album)
    if places is None:
        return open_source(source)
    if album.is_video:
        return open_source(source, track=places, datum=album.datum, offset_s=album.offset_s)
    return open_source(source, positions=places, datum=album.datum)


def _criterion_folder(workspace: Workspace, album: Album, scorer_id: str) -> Path:
    return workspace.folder(album) / "criteria" / scorer_id


def _forget_scorer(workspace: Workspace, album: Album, scorer_id: str | None) -> None:
    """Follow a change in the album's criteria, which has left this scorer unused."""
    refresh_cities(workspace, album)
    if scorer_id:
        workspace.remove(_criterion_folder(workspace, album, scorer_id))


def _unused_place(home: Path, name: str) -> str:
    """A corrected table often has the name of the first, which must not be overwritten."""
    names = chain([f"places/{name}"], (f"places/({number}) {name}" for number in count(2)))
    return next(one for one in names if not (home / one).exists())


def _placed(scores: pd.DataFrame, stated: pd.DataFrame, *, keep: bool) -> pd.DataFrame:
    """`stated` holds a row of a source's `places` for each row of scores. `keep` fills its gaps."""
    stated = stated.reindex(columns=["lat", "lon", "heading", "time"]).astype(float)
    stated["heading"] = (stated["heading"] + scores["view"].fillna(0)) % 360
    stated["time"] = pd.to_datetime((stated["time"] * 1000).round(), unit="ms", utc=True).dt.as_unit("us")
    return scores.assign(**(stated.fillna(scores) if keep else stated))


def _check_idle(workspace: Workspace, album: Album) -> None:
    if (job := scoring_job(workspace, album)) and job.state == "running":
        raise InputError(f"{album.name} is still being scored. Stop that first.")
