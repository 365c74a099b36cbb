"""Opening the walk and the model that `predict`, `plan` and `report` work on."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import pandas as pd

    from streetphys_core.response.model import ResponseModel

Walk = Annotated[Path, typer.Argument(help="A walk table, or a recorded or drawn route.")]
Model = Annotated[Path | None, typer.Option(help="A model's folder [default: the shipped model].")]
CatalogueFile = Annotated[
    Path | None, typer.Option("--catalogue", help="A table of measures and costs [default: placeholders].")
]


def open_street(
    walk: Path, osm: Path | None, model: Path | None, *, reverse: bool = False, **reading: Any
) -> tuple["pd.DataFrame", "ResponseModel"]:
    """The walk with every input that the model needs, and the model. `reading` goes to `open_walk`."""
    from streetphys_core.cli.walks import open_walk

    table = open_walk(walk, reading.pop("line", None), reading.pop("pace", None), **reading)

    # The model imports torch, which a refused file should not have to wait for.
    from streetphys_core.recordings.build import with_exposure_from
    from streetphys_core.recordings.track import reverse_walk
    from streetphys_core.response.model import load_model
    from streetphys_core.scenarios.inputs import with_model_inputs

    loaded = load_model(model)
    table = with_exposure_from(reverse_walk(table, keep=loaded.inputs) if reverse else table, osm)
    return with_model_inputs(table, loaded.card), loaded
