"""Every kind of thing that the workspace stores.

A new kind is one class here, under `@stored`. Its paths, saving, listing, renaming, deleting, restoring,
export, import and merging follow from that. Add one of it to `scripts/write_workspace_fixture.py` too.
"""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import shapely
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, JsonValue, TypeAdapter

from streetphys_core.analysis.exclusions import USUAL_EXCLUSIONS, Exclusions
from streetphys_core.cards import parse_card
from streetphys_core.city.data import JOIN_WITHIN_M
from streetphys_core.errors import WorkspaceError
from streetphys_core.geo import Datum
from streetphys_core.places.corrections import LayerKind, Override
from streetphys_core.readers.files import VIDEO_SUFFIXES, safe_name
from streetphys_core.readers.osm import Bounds
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.workspace.store import Document, Id, Named, Workspace, stored

_Chosen = TypeVar("_Chosen")

ROOM_FILE = "room.sqlite"
THIS_MACHINE = "this machine"
"""What a choice belongs to if no export may take it, such as a folder's path."""


def _downward(name: str) -> str:
    if ".." in Path(name).parts:
        raise ValueError("the path leads out of its folder")
    return name


def inside(name: str) -> str:
    """A stored path, which must stay within the folder that it is joined to."""
    if Path(name).anchor:
        raise ValueError("the path is absolute")
    return _downward(name)


def _polygons(wkt: str) -> str:
    if not shapely.area(shapely.from_wkt(wkt, on_invalid="ignore")) > 0:
        raise ValueError("the boundary is no polygon")
    return wkt


@stored("maps/*/map.json", "map", "maps")
class SavedMap(Named):
    """An OpenStreetMap extract, which lies beside it."""

    bounds: Bounds
    """The part of the file that is known to hold a map."""


@stored("models/*/model.json", "model", "models", newest_by="added")
class SavedModel(Named):
    """Its card and weights lie beside it."""

    added: float = Field(default_factory=time.time)
    for_maps: bool
    """False for a forecast model, which needs a walker's own past and so cannot drive a map."""

    def check_files(self, folder: Path) -> None:
        parse_card((card := folder / "card.json").read_bytes(), str(card))


@stored("scorers/*/scorer.json", "scorer", "scorers")
class SavedScorer(Named):
    """A perception scorer that the user has trained. Its card and weights lie in the folder `model`."""

    def check_files(self, folder: Path) -> None:
        from streetphys_core.perception.scorer import load_scorer

        if not load_scorer(folder / "model").has_usual_backbone:
            raise WorkspaceError(
                f"{folder} holds a scorer with a backbone of its own, which cannot go to another "
                "machine. Delete that scorer, or move its folder out of the workspace first."
            )


class EarlierTable(BaseModel, frozen=True):
    places: Annotated[str, AfterValidator(inside)]
    datum: Datum


@stored(
    "albums/*/album.json",
    "album",
    "albums",
    refers={"scorer": SavedScorer},
    scratch=("scores.parquet.progress*",),
    on_delete="Its scores and any uploaded copies go with it. A folder of yours is left alone.",
)
class Album(Named):
    """Photos or a video, with the scores of each image."""

    source: Annotated[str, AfterValidator(_downward)]
    """A path within the album's folder, or the absolute path of images that stay where they are."""
    places: Annotated[str, AfterValidator(inside)] | None = None
    """A table of positions for photos, or a track for a video, within the album's folder."""
    datum: Datum = "wgs84"
    earlier: tuple[EarlierTable, ...] = Field((), exclude_if=lambda tables: not tables)
    """The tables given before `places`, oldest first. They place the photos that later ones leave out."""
    offset_s: float = 0.0
    """The second of the track at which a video starts."""
    scorer: Id | None = None
    segmenter: str | None = None
    criteria: dict[str, Id] = Field(default_factory=dict, exclude_if=lambda criteria: not criteria)
    """Each criterion in words, with the name of its scorer's folder under `criteria`."""
    shares_only: bool = Field(False, exclude_if=lambda only: not only)
    """Whether it is left without perception scores, which need a second and much larger network."""

    @property
    def is_video(self) -> bool:
        return self.source.lower().endswith(VIDEO_SUFFIXES)

    def portable(self) -> Self:
        uploaded = self.source == f"files/{safe_name(self.source)}"
        return self.changed(source=self.source if uploaded else "files", segmenter=None)


class SavedLayer(Named):
    kind: LayerKind


@stored(
    "routes/*/route.json",
    "route",
    "routes",
    refers={"map": SavedMap, "album": Album},
    tables="layers/*.parquet",
    on_delete="Its corrections, scenarios, votes and proposals go with it.",
)
class SavedRoute(Named):
    """The walk table beside this document is never rewritten; estimates and corrections go on top of it."""

    pace_m_s: float | None = None
    """None for a recorded walk, which has its own times."""
    map: Id | None = None
    album: Id | None = None
    album_start_s: float = 0.0
    """For a video with no positions, the second of the walk at which it starts."""
    overrides: tuple[Override, ...] = ()
    layers: tuple[SavedLayer, ...] = ()

    def check_files(self, folder: Path) -> None:
        from streetphys_core.workshop.room import Room

        if (folder / ROOM_FILE).exists():
            Room(folder / ROOM_FILE).proposals()


@stored("routes/*/scenarios/*.json", "scenario", "scenarios", owner=SavedRoute)
class SavedScenario(Named):
    """Its stretches are measured along the outbound walk."""

    scenario: Scenario


@stored(
    "routes/*/drafts/*.json",
    "draft",
    "drafts",
    owner=SavedRoute,
    newest_by="kept_at",
    numbered=False,
    fleeting=True,
)
class SavedDraft(Named):
    """`scenario` lies along the outbound walk. `opened` is the saved scenario that it began as."""

    name: str = "Unsaved draft"
    scenario: Scenario
    opened: SavedScenario | None = None
    active: int = 0
    kept_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    in_report: bool = False
    """Kept here, so that the choice ends with the draft and does not pass to the next one."""

    @property
    def title(self) -> str:
        return f"{self.opened.name} (edited)" if self.opened else self.name


@stored("routes/*/report.json", "report", "report contents", owner=SavedRoute)
class ReportContents(Document):
    """What the user chose for a route's report. Saved scenarios start in it, and drafts do not."""

    left_out: tuple[Id, ...] = ()
    room: bool = True
    target: str | None = None

    def holds(self, one: SavedScenario | SavedDraft) -> bool:
        return one.in_report if isinstance(one, SavedDraft) else one.id not in self.left_out

    def target_among(self, targets: Sequence[str]) -> str:
        return self.target if self.target and self.target in targets else targets[0]


@stored(
    "areas/*/area.json",
    "area",
    "areas",
    refers={"map": SavedMap},
    tables="layers/*.parquet",
    scratch=("screened/*",),
    on_delete="Its counts and layers go with it. Its map, and the routes that you saved from it, stay.",
)
class SavedArea(Named):
    """What the user chose. The folder `screened` beside it is a cache of what follows from that."""

    map: Id
    boundary: Annotated[str, AfterValidator(_polygons)] | None = None
    """As WKT in WGS 84; None for the whole map."""
    layers: tuple[SavedLayer, ...] = ()
    walkers: Named | None = None
    """The user's counts of walkers."""


@stored(
    "cities/*/city.json",
    "city",
    "cities",
    refers={"map": SavedMap, "album": Album},
    tables="*.parquet",
    on_delete="Its tables go with it. Its album and map stay.",
)
class SavedCity(Named):
    parts: dict[str, Id] = Field(default_factory=dict)
    """The id of the table for each field of `City`. A table is never rewritten, so a change is atomic."""
    label: str = ""
    rescaling: str = ""
    from_map: bool = False
    album: Id | None = None
    map: Id | None = None
    mapped: tuple[str, ...] = ()
    """The parts that came from the map."""
    within_m: float = JOIN_WITHIN_M
    categories: dict[str, str] = Field(default_factory=dict, exclude_if=lambda names: not names)
    """Names for the coded categories of its points of interest."""


@stored(
    "studies/*/study.json",
    "study",
    "studies",
    tables="*.parquet",
    on_delete="Its walks go with it. Routes and models that were made from them stay.",
)
class SavedStudy(Named):
    walks: tuple[Id, ...] = ()
    """The ids of its walk tables. One that is not listed here was never wholly added."""
    exclusions: Exclusions = Field(USUAL_EXCLUSIONS, exclude_if=lambda chosen: chosen == USUAL_EXCLUSIONS)


@stored("studies/*/transitions/*.json", "transitions", "transitions", owner=SavedStudy, on_sample=True)
class TransitionEdits(Document):
    """Kept under the id of their walk."""

    marks: dict[int, str] | None = None
    """Names by second. They replace the detected transitions, unless this is None."""


@stored(
    "jobs/*/job.json",
    "comparison",
    "comparisons",
    newest_by="started",
    numbered=False,
    scratch=("running", "cancel", "progress.jsonl", "walks/*"),
)
class Job(Named):
    kind: str
    arguments: dict[str, Any]
    study: str | None = None
    """The id of the study that it trains on. Format 1 has only the study's name, within `name`."""
    started: float = Field(default_factory=time.time)
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    message: str = ""

    @property
    def travels(self) -> bool:
        """Only a finished comparison has results of its own."""
        return self.kind == "comparison" and self.state == "done"

    @property
    def study_name(self) -> str:
        """Of a comparison that has no `study`."""
        return self.name.rpartition(", ")[0]

    def renumbered(self, ids: Mapping[str, str]) -> Self:
        return self.changed(study=self.study and ids.get(self.study, self.study))


@stored("catalogue.json", "catalogue", "measures and prices")
class SavedCatalogue(Document):
    """The measures that all routes share: the placeholders, until the user has saved their own."""

    catalogue: Catalogue = DEFAULT_CATALOGUE


@stored("choices.json", "choices", "choices on the pages")
class Choices(Document):
    """What was last chosen on the pages."""

    made: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """By the id of the thing that they belong to, which is empty for the whole workspace, and then by key."""

    def value(self, of: str, key: str, kind: type[_Chosen]) -> _Chosen | None:
        """A choice as that type; None if none of that type was made."""
        try:
            return TypeAdapter(kind).validate_python(self.made.get(of, {}).get(key))
        except ValueError:
            return None

    def choosing(self, of: str, key: str, value: JsonValue) -> Self:
        own = {name: one for name, one in (self.made.get(of, {}) | {key: value}).items() if one is not None}
        return self.changed(made={owner: made for owner, made in (self.made | {of: own}).items() if made})

    def without(self, of: str) -> Self:
        return self.changed(made={owner: made for owner, made in self.made.items() if owner != of})

    def portable(self) -> Self:
        return self.without(THIS_MACHINE)

    def renumbered(self, ids: Mapping[str, str]) -> Self:
        def follow(made: dict[str, JsonValue]) -> dict[str, JsonValue]:
            return {key: ids.get(one, one) if isinstance(one, str) else one for key, one in made.items()}

        return self.changed(made={ids.get(of, of): follow(made) for of, made in self.made.items()})


@stored(
    "settings.json",
    "settings",
    "model in use and risk rule",
    refers={"route": SavedRoute, "model": SavedModel},
)
class Settings(Document):
    """Choices that the dashboard remembers."""

    online_basemap: bool = False
    route: str | None = None
    model: str | None = None
    """A saved model's id, or "paper", which no id can equal; None for the default."""
    risk: RiskRule = USUAL_RULE

    def portable(self) -> Self:
        return self.changed(online_basemap=False)


def remember(workspace: Workspace, **choices: object) -> Settings:
    """Store these choices and keep the others."""
    with workspace.writing():
        return workspace.save(workspace.load(Settings).changed(**choices))
