"""All that guests are given of a route: the street, the model and the map, and nothing about any walker."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.quantities import CIRCUMSTANCES, INPUTS
from streetphys_core.response.model import ResponseModel, load_model, save_model
from streetphys_core.response.predict import Prediction, predict
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.street import Street, walk_of
from streetphys_core.walk import Stretch, source_column

Place = tuple[str, Stretch]


@dataclass(frozen=True, eq=False)
class Snapshot:
    street: Street
    model: ResponseModel
    places: tuple[Place, ...]
    """The stretches that are offered by name."""
    map_files: Mapping[str, bytes]

    @property
    def walk(self) -> pd.DataFrame:
        return self.street.walk

    @cached_property
    def today(self) -> Prediction:
        return predict(self.street, self.model)

    def compare(self, scenario: Scenario, outcome: str | None = None) -> Comparison:
        """What the model can say of a scenario: of its first target, and of `outcome`."""
        judged = scenario.limited_to(self.model.inputs, mapped=self.street.extract is not None)
        first = self.model.targets[0]
        return compare(self.street, judged, self.model, today=self.today, only=(first, outcome or first))


def take_snapshot(
    street: Street,
    model: ResponseModel,
    *,
    places: Sequence[Place],
    map_files: Mapping[str, bytes] | None = None,
) -> Snapshot:
    """The outbound street, with only the columns that are known to describe it, and no file's name.

    A model's other inputs could be physiology, so they are assumed to have their usual values.
    """
    public = [name for name in CIRCUMSTANCES if name in (*INPUTS, *model.inputs)]
    columns = ["t", "distance", "lat", "lon", *public, *map(source_column, public)]
    kept = walk_of(street.outbound, model.card).filter(columns)
    kept.attrs = {}
    layers = tuple(replace(layer, name="") for layer in street.layers)
    shared = Street(
        walk_of(kept, model.card), extract=street.extract, layers=layers, overrides=street.overrides
    )
    return Snapshot(
        shared, ResponseModel(_without_names(model.card), model.networks), tuple(places), map_files or {}
    )


def _without_names(card: ModelCard) -> ModelCard:
    unlisted = dict.fromkeys(("training", "validation", "walks", "unused"), ())
    targets = {
        name: target.model_copy(update={"held_out": target.held_out.model_copy(update=unlisted)})
        for name, target in card.targets.items()
    }
    data = card.data.model_copy(update={"description": "", "left_out": ()})
    return card.model_copy(update={"name": "The workshop's model", "data": data, "targets": targets})


def save_snapshot(snapshot: Snapshot, folder: Path) -> None:
    """Write it into a private, temporary folder, to hand it to a process that this one starts."""
    save_model(snapshot.model, folder)
    (folder / "street.pickle").write_bytes(
        pickle.dumps((snapshot.street, snapshot.places, snapshot.map_files))
    )


def load_snapshot(folder: Path) -> Snapshot:
    """Only for what `save_snapshot` has just written, since a pickle can run code."""
    street, places, map_files = pickle.loads((folder / "street.pickle").read_bytes())
    return Snapshot(street, load_model(folder), places, map_files)
