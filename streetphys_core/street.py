"""A route with all that describes it: what pages, commands, the workshop and the report work on."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

import pandas as pd

from streetphys_core.analysis.effort import with_effort
from streetphys_core.cards import ModelCard
from streetphys_core.notebook import tables_html
from streetphys_core.places.corrections import LAYER_KINDS, Layer, LayerKind, Override
from streetphys_core.places.fill import with_exposure
from streetphys_core.places.names import street_names
from streetphys_core.places.traffic import with_counts
from streetphys_core.quantities import EFFORT, INPUTS, mean_of
from streetphys_core.readers.osm import Extract
from streetphys_core.recordings.build import Note, read_sources
from streetphys_core.recordings.track import read_walk, reverse_walk
from streetphys_core.walk import Source, has_values, metres, source_of, with_values

if TYPE_CHECKING:
    from streetphys_core.response.model import ResponseModel
    from streetphys_core.views.svg import Picture
    from streetphys_core.views.web_map import Page


_MAP_MARGIN_M = 600
"""The map is kept this far around a route, which is enough to picture it."""


class _OnRoute(Protocol):
    """What lies on metres of a route: a stretch or a scenario."""

    def flipped(self, length_m: float, /) -> Self: ...


_Placed = TypeVar("_Placed", bound=_OnRoute)


@dataclass(frozen=True, eq=False)
class Street:
    """A route with its walk table, map, layers, corrections and direction. `Street.read` makes one."""

    outbound: pd.DataFrame
    """The walk from the route's first point to its last, with every input."""
    _: KW_ONLY
    name: str = "Street"
    extract: Extract | None = None
    layers: tuple[Layer, ...] = ()
    overrides: tuple[Override, ...] = ()
    reverse: bool = False
    """Whether it is walked from its last point back to its first."""
    origins: tuple[tuple[str, str], ...] = ()
    """What the inputs were taken from, as a kind of source and its name."""

    @classmethod
    def read(
        cls,
        path: Path | str,
        *,
        osm: Path | str | None = None,
        layers: Mapping[LayerKind, Path | str] | None = None,
        photos: Path | str | None = None,
        reverse: bool = False,
        note: Note | None = None,
        **reading: Any,
    ) -> Self:
        """The street in a walk table or a recorded or drawn route. `reading` goes to `read_walk`.

        Inputs that the file lacks come from `photos`, the `osm` map and `layers`, or else are assumed.
        `note`, such as `print`, is told which traffic counts matched a road.
        """
        walk = read_walk(Path(path), **reading)
        return cls.from_walk(
            walk, name=Path(path).stem, osm=osm, layers=layers, photos=photos, reverse=reverse, note=note
        )

    @classmethod
    def from_walk(
        cls,
        walk: pd.DataFrame,
        *,
        name: str = "Street",
        osm: Path | str | None = None,
        layers: Mapping[LayerKind, Path | str] | None = None,
        photos: Path | str | None = None,
        reverse: bool = False,
        note: Note | None = None,
    ) -> Self:
        """`read` for an outbound walk that is already in hand."""
        extract, own, views = read_sources(walk, osm, layers, photos, margin_m=_MAP_MARGIN_M, note=note)
        files = {"Map": osm, "Photos or video": photos}
        origins = tuple((kind, Path(path).name) for kind, path in files.items() if path)
        return cls.make(
            walk, name=name, extract=extract, layers=own, views=views, reverse=reverse, origins=origins
        )

    @classmethod
    def make(
        cls,
        walk: pd.DataFrame,
        *,
        name: str,
        extract: Extract | None = None,
        layers: tuple[Layer, ...] = (),
        views: pd.DataFrame | None = None,
        overrides: tuple[Override, ...] = (),
        reverse: bool = False,
        origins: tuple[tuple[str, str], ...] = (),
    ) -> Self:
        """Give an outbound walk its inputs, from sources that were read from files or a workspace."""
        extract = extract and with_counts(extract, layers)
        return cls(
            with_exposure(walk, extract, layers=layers, views=views, overrides=overrides),
            name=name,
            extract=extract,
            layers=layers,
            overrides=overrides,
            reverse=reverse,
            origins=(*origins, *((LAYER_KINDS[layer.kind], layer.name) for layer in layers)),
        )

    @cached_property
    def walk(self) -> pd.DataFrame:
        """A row for each second, in the direction that the street is walked."""
        return reverse_walk(self.outbound) if self.reverse else self.outbound

    @cached_property
    def length_m(self) -> float:
        return float(metres(self.walk)[-1])

    @cached_property
    def names(self) -> pd.Series | None:
        """The street name at each row of the walk, where there is a map."""
        return None if self.extract is None else street_names(self.walk, self.extract)

    def turned(self, placed: _Placed) -> _Placed:
        """A stretch or scenario as `walk` meets it, given it on the outbound walk; or the other way round."""
        return placed.flipped(self.length_m) if self.reverse else placed

    def map(self, column: str | None = None, *, model: "ResponseModel | None" = None) -> "Page":
        """A map of one column or, given a model, of a predicted target."""
        from streetphys_core.views.show import show_map

        return show_map(self, column, model=model)

    def curves(self, column: str | None = None, *, model: "ResponseModel | None" = None) -> "Picture":
        """What `map` shows, drawn along the route."""
        from streetphys_core.views.show import show_curves

        return show_curves(self, column, model=model)

    def _repr_html_(self) -> str:
        rows = [
            {"input": name, "mean": mean_of(self.walk[name]), "source": source_of([self.walk], [name])}
            for name in INPUTS
        ]
        return tables_html({f"{self.name}, {len(self.walk):,} s": pd.DataFrame(rows)})


def has_map(street: Street | pd.DataFrame) -> bool:
    return isinstance(street, Street) and street.extract is not None


def walk_of(street: Street | pd.DataFrame, card: ModelCard | None = None) -> pd.DataFrame:
    """The walk of a street, or the table itself, with any further inputs that a model's `card` names.

    Speed and slope are worked out. Another input that the walk lacks is assumed to be at its usual value.
    """
    extra = [name for name in (card.inputs if card else ()) if name not in INPUTS]
    walk = street.walk if isinstance(street, Street) else street
    if card is None or not extra:
        return walk
    if isinstance(street, Street) and street.reverse:
        walk = reverse_walk(street.outbound, keep=extra)
    if set(EFFORT) & set(extra):
        walk = with_effort(walk)
    described = walk.reindex(columns=["spl"])["spl"].notna().to_numpy()
    for name in extra:
        if not has_values(walk, name):
            walk = with_values(walk, name, card.inputs[name].reference, Source.ASSUMED, rows=described)
    return walk
