"""A route's workshop: its room, the photos that it votes on, and what the day needs offline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
from PIL import Image

from streetphys_core.errors import InputError, StreetPhysError
from streetphys_core.names import free_name
from streetphys_core.perception.scorer import Scorer
from streetphys_core.readers.photos import PHOTO_SUFFIXES, find_photos
from streetphys_core.workshop.room import SIDE_PX, Proposal, Room, RoomResults, bare_jpeg
from streetphys_core.workspace.albums import album_image, album_scores, criterion_scorers
from streetphys_core.workspace.kinds import ROOM_FILE, Album, SavedRoute, SavedScenario, remember
from streetphys_core.workspace.maps import map_covering, map_path, read_covering
from streetphys_core.workspace.models import load_saved, model_in_use
from streetphys_core.workspace.routes import stored_walk
from streetphys_core.workspace.scenarios import save_scenario
from streetphys_core.workspace.store import Workspace


@dataclass(frozen=True)
class Check:
    need: str
    ready: bool
    detail: str


def route_room(workspace: Workspace, route: SavedRoute) -> Room:
    return Room(workspace.folder(route) / ROOM_FILE)


def room_results(workspace: Workspace, route: SavedRoute) -> RoomResults | None:
    """What the route's workshop proposed and voted; None if it has done neither."""
    room = route_room(workspace, route)
    results = room.results() if room.path.exists() else None
    return results if results and (results.proposals or len(results.scores)) else None


def add_photos(room: Room, source: Path) -> list[str]:
    """Give the room a photo, or those in a folder or a zip. Returns why any was left out."""
    return _add_each(room, [(one.name, partial(one.open, side_px=SIDE_PX)) for one in find_photos(source)])


def add_album_photos(workspace: Workspace, room: Room, album: Album, count: int) -> list[str]:
    """Give the room up to `count` images, spread evenly through an album. Returns why any was left out."""
    if (scores := album_scores(workspace, album)) is None:
        raise InputError(f"{album.name} has not been scored to the end. Finish that on the City page.")
    chosen = np.linspace(0, len(scores) - 1, min(count, len(scores))).round().astype(int)
    rows = [row for _, row in scores.iloc[chosen].iterrows()]
    return _add_each(room, [(_image_name(row), partial(album_image, workspace, album, row)) for row in rows])


def album_words(workspace: Workspace) -> dict[str, Scorer]:
    """The criteria in words that any album has. Of two with one name, the first album's counts."""
    albums = reversed(workspace.all(Album))
    return {name: scorer for album in albums for name, scorer in criterion_scorers(workspace, album).items()}


def ask_in_words(room: Room, scorer: Scorer) -> None:
    """Put a scorer's criterion to the room. The votes are to test the words alone, even if it was refined."""
    from streetphys_core.perception.words import scorer_from_words

    (criterion,) = scorer.card.words
    if (known := room.words.scorer(criterion)) is None or known.card.words != scorer.card.words:
        room.words.add(scorer_from_words(scorer.card.words) if scorer.card.refined else scorer)
    embed_room(room)
    room.ask(criterion)


def embed_room(room: Room) -> None:
    """Have the model look at those of the room's photos that it has not seen."""
    names = room.photo_names()
    known = room.words.embeddings(names)
    if new := {name: room.jpeg(photo) for photo, name in names.items() if name not in known.index}:
        from streetphys_core.perception.words import embed_images

        room.words.keep_embeddings(names, pd.concat([known, embed_images(new)]))


def keep_proposal(workspace: Workspace, route: SavedRoute, proposal: Proposal) -> SavedScenario:
    """The proposal as a saved scenario, numbered if another design has its name."""
    with workspace.writing():
        saved = {one.name: one for one in workspace.all(SavedScenario, route.id)}
        others = {name for name, one in saved.items() if one.scenario != proposal.scenario}
        name = free_name(proposal.name, others)
        return saved.get(name) or save_scenario(workspace, route, name, proposal.scenario)


def prepare_offline(workspace: Workspace, route: SavedRoute) -> Iterator[Check]:
    """Fetch the backbone, and open each thing to see that it works. One failure does not stop the rest."""
    steps: dict[str, Callable[[], str]] = {
        "The route's map": lambda: _own_map(workspace, route),
        "The model": lambda: load_saved(workspace, model_in_use(workspace)).card.label,
        "Scoring new photos": _own_backbone,
        "Maps on other pages": lambda: _basemap_off(workspace),
        "Photos to vote on": lambda: _enough_photos(route_room(workspace, route)),
    }
    for need, step in steps.items():
        try:
            yield Check(need, True, step())
        except StreetPhysError as error:
            yield Check(need, False, str(error))


def map_at_hand(workspace: Workspace, route: SavedRoute) -> str | None:
    """The id of the route's own map, or else of another that covers it, if its file is on this machine."""
    covering = map_covering(workspace, stored_walk(workspace, route))
    ids = route.map, covering.id if covering else None
    return next((one for one in ids if one and map_path(workspace, one).exists()), None)


def _add_each(room: Room, photos: Sequence[tuple[str, Callable[[], Image.Image]]]) -> list[str]:
    left_out = []
    for number, (name, read) in enumerate(photos):
        try:
            jpeg = bare_jpeg(read())
        except InputError as unreadable:
            left_out.append(str(unreadable))
            continue
        try:
            room.add_photo(name, jpeg)
        except InputError as full:
            return [f"{full} Not added: {len(photos) - number:,} of these {len(photos):,}.", *left_out]
    return left_out


def _image_name(row: pd.Series) -> str:
    """A photo keeps its name, so that votes on it can be trained on with its album."""
    file = PurePosixPath(row["file"])
    frame = "" if file.suffix.lower() in PHOTO_SUFFIXES else f" at {row['t']:.1f} s"
    view = f" facing {row['view']:.0f}" if pd.notna(row.get("view")) else ""
    return str(file.with_name(f"{file.stem}{frame}{view}.jpg") if frame or view else file)


def _own_map(workspace: Workspace, route: SavedRoute) -> str:
    if (map_id := map_at_hand(workspace, route)) is None:
        raise InputError("It is not on this machine. Download it above, or upload one under Today's street.")
    read_covering(map_path(workspace, map_id), stored_walk(workspace, route))
    if map_id == route.map:
        return "Already on this machine"
    workspace.save(route.changed(map=map_id))
    return "The route now uses a saved map that covers it"


def _own_backbone() -> str:
    from streetphys_core.vision.backbone import load_backbone  # Loads torch.
    from streetphys_core.vision.siglip import fetch_siglip

    load_backbone()
    fetch_siglip()
    return "The image networks are on this machine"


def _basemap_off(workspace: Workspace) -> str:
    remember(workspace, online_basemap=False)
    return "The online basemap is off"


def _enough_photos(room: Room) -> str:
    if (count := len(room.photo_names())) < 2:
        raise InputError("If the room is to vote, add at least two under Photos.")
    return f"{count} photos"
