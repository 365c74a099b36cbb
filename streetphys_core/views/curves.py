"""Curves along a route."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd

from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.views.figures import Figure, Panel, band, line, stacked, value_axis
from streetphys_core.views.palette import ACCENT, CAUSE, GREEN, INK, MUTED, SOUND, title
from streetphys_core.views.pieces import Pieces
from streetphys_core.views.words import source_words
from streetphys_core.walk import Stretch, has_values, metres, quantity, recorded_columns

_LEAST_REACH = 0.05
_ENVIRONMENT = (("greenery", GREEN, 100, "%"), ("spl", SOUND, 1, " dB"))


def route_curves(
    walk: pd.DataFrame,
    pieces: Pieces,
    prediction: Prediction,
    targets: Sequence[str],
    *,
    other: str | None = None,
    shaded: Sequence[tuple[Stretch, str]] = (),
    position_m: float | None = None,
) -> Figure:
    """Each target with its band and any recording of it, then one more column, then the environment.

    The further column is `other`, or else the first recording that the model does not predict.
    """
    panels = []
    for target, colour in zip(targets, cycle((ACCENT, CAUSE))):
        traces = _banded(pieces, prediction, target, f"{title(target)}, predicted", colour)
        traces += _typical(walk, prediction.typical[target])
        if has_values(walk, target):
            name = f"{title(target)}, {source_words(walk, target)}"
            traces.append(_line(pieces, walk[target], name, INK, width=1))
        panels.append(Panel(traces, value_axis(target), 1.3))
    extra = [name for name in recorded_columns(walk) if name not in prediction.mean]
    drawn = (*targets, *(column for column, *_ in _ENVIRONMENT))
    for column in [name for name in (other, *extra) if name and name not in drawn and has_values(walk, name)][
        :1
    ]:
        name = f"{title(column)}, {source_words(walk, column)}"
        panels.append(Panel([_line(pieces, walk[column], name, INK, width=1.2)], value_axis(column)))
    return stacked(
        [*panels, _environment(walk, pieces)], Stretch(0, metres(walk)[-1]), shaded=shaded, cursor=position_m
    )


def scenario_curves(
    comparison: Comparison,
    pieces: Pieces,
    target: str,
    *,
    shaded: Sequence[tuple[Stretch, str]] = (),
) -> Figure:
    """A target before and after, with bands, above the environment before and after."""
    traces = [
        *_banded(pieces, comparison.today, target, "Before", MUTED),
        *_banded(pieces, comparison.proposed, target, "After", ACCENT),
        *_typical(comparison.walk, comparison.today.typical[target]),
    ]
    panels = [
        Panel(traces, value_axis(target), 1.7),
        _environment(comparison.walk, pieces, comparison.changed_walk),
    ]
    return stacked(panels, Stretch(0, metres(comparison.walk)[-1]), shaded=shaded)


def _environment(walk: pd.DataFrame, pieces: Pieces, changed: pd.DataFrame | None = None) -> Panel:
    """Greenery on the left axis and sound on the right. Beside a scenario's values, today's are dotted."""
    sides = []
    for column, colour, factor, unit in _ENVIRONMENT:
        name = f"{quantity(column).label}, {source_words(walk, column)}"
        now = _line(pieces, (walk if changed is None else changed)[column] * factor, name, colour, width=1.5)
        traces = [now]
        if changed is not None and not changed[column].equals(walk[column]):
            then = _line(pieces, walk[column] * factor, f"{quantity(column).label} before", colour, width=1)
            traces.append(then | {"line": then["line"] | {"dash": "dot"}, "showlegend": False})
        sides.append((traces, {"ticksuffix": unit, "color": colour, "hoverformat": ".0f"}))
    return Panel(sides[0][0], sides[0][1] | {"rangemode": "tozero"}, 1, *sides[1])


def _typical(walk: pd.DataFrame, level: float) -> list[Figure]:
    """A dashed line, and an unseen one that keeps the axis from magnifying a change too small to matter."""
    silent, reach = {"hoverinfo": "skip", "showlegend": False}, _LEAST_REACH * abs(level)
    trace = line([0, metres(walk)[-1]], [level, level], "Typical", MUTED, width=1)
    room = line([0, 0], [level - reach, level + reach], "", MUTED, width=0)
    return [trace | {"line": trace["line"] | {"dash": "dash"}} | silent, room | silent]


def _line(pieces: Pieces, values: pd.Series, name: str, colour: str, *, width: float) -> Figure:
    return line(*pieces.curve(values, column=str(values.name)), name, colour, width=width)


def _banded(pieces: Pieces, prediction: Prediction, target: str, name: str, colour: str) -> list[Figure]:
    (x, low), (_, high) = pieces.curve(prediction.low[target]), pieces.curve(prediction.high[target])
    return [band(x, low, high, colour), _line(pieces, prediction.mean[target], name, colour, width=2.2)]
