"""The rows of the tables that only a report has."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from streetphys_core.places.names import street_stretches
from streetphys_core.scenarios.interventions import Intervention
from streetphys_core.scenarios.measures import Measure
from streetphys_core.views.palette import format_value, title
from streetphys_core.views.report.dossier import Dossier
from streetphys_core.views.words import source_words
from streetphys_core.walk import Source, Stretch, mean_of, quantity, runs, sources

_MAX_STREETS = 10
_SHORTEST_STREET_M = 25
_MAX_LISTED_STRETCHES = 3


@dataclass(frozen=True)
class InputRow:
    """An input's mean on the route, and for each source a phrase on how much of the route it covers."""

    column: str
    mean: str
    sources: list[tuple[str, str]]


def street_table(dossier: Dossier) -> pd.DataFrame:
    """The route's longest visits to a street, in walking order, with the means on each."""
    walk, names, target = dossier.walk, dossier.shape.names, dossier.targets[0]
    visits = [] if names is None else street_stretches(walk, names)
    longest = sorted(visits, key=lambda visit: visit[1].start - visit[1].end)[:_MAX_STREETS]
    shown = [v for v in visits if v in longest and v[1].end - v[1].start >= _SHORTEST_STREET_M]
    columns = {
        f"{quantity(name).label}, {source_words(walk, name)}": walk[name] for name in ("greenery", "spl")
    }
    columns[f"{title(target)}, predicted"] = dossier.today.mean[target]
    return pd.DataFrame(
        {"Street": name, "Stretch": str(stretch)}
        | {
            heading: format_value(values.name, mean_of(values[stretch.rows(walk)]))
            for heading, values in columns.items()
        }
        for name, stretch in [*shown, ("Whole route", Stretch(0, dossier.shape.length_m + 1e-6))]
    )


def input_rows(dossier: Dossier) -> list[InputRow]:
    walk, rows = dossier.walk, []
    for column in dict.fromkeys(("greenery", "spl", *dossier.model.inputs)):
        origin = sources(walk, column).fillna("gap")
        covered = [
            (name, _extent(walk, origin == name))
            for name in (*map(str, Source), "gap")
            if (origin == name).any()
        ]
        rows.append(InputRow(column, format_value(column, mean_of(walk[column])), covered))
    return rows


def priced_measures(dossier: Dossier) -> list[Measure]:
    """The catalogue's entries that some scenario's or proposal's cost rests on."""
    used = {name for one in (*dossier.options, *dossier.proposals) for name in one.costs["measure"]}
    return [measure for measure in dossier.catalogue.measures if measure.name in used]


def effect_words(measure: Measure) -> str:
    """A measure's effects, in the words of a slider's."""
    sliders = Intervention(Stretch(), measure.greenery_points, measure.spl_db, measure.birdsong_share)
    return sliders.description if measure.effects else "none"


def by_statement(statements: Mapping[str, str]) -> dict[str, str]:
    """Each statement once, with the names of the columns that it is about."""
    return {
        said: ", ".join(quantity(column).label for column in statements if statements[column] == said)
        for said in filter(None, statements.values())
    }


def _extent(walk: pd.DataFrame, rows: pd.Series) -> str:
    if rows.all():
        return "all along"
    spans, share = runs(rows), f"{np.clip(rows.mean(), 0.01, 0.99):.0%} of the time"
    if len(spans) > _MAX_LISTED_STRETCHES or walk["distance"][rows].isna().any():
        return share
    return f"{share}: {', '.join(str(Stretch.of_rows(walk, *span)) for span in spans)}"
