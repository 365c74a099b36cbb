"""What counts as a risk zone."""

from dataclasses import dataclass, replace

import numpy as np

from streetphys_core.geo import Floats
from streetphys_core.walk import Mask, runs

_BRIDGED_M = 15.0


@dataclass(frozen=True)
class RiskRule:
    """A zone lies past an outcome's limit for at least the length.

    Its methods take `Outcome.excess` for each row, and the metres of each row.
    """

    margin_percent: float | None = None
    """How much worse than typical a model's target may be. By default it suits the model."""
    min_length_m: float = 40.0

    def zone_rows(self, excess: Floats, along: Floats) -> Mask:
        """The rows that lie in a zone."""
        inside = excess > 0
        for start, stop in runs(~inside):
            # A few better metres do not split a zone in two; a gap does.
            if start > 0 and stop < len(inside) and np.isfinite(excess[start:stop]).all():
                inside[start:stop] = along[stop] - along[start] < _BRIDGED_M
        for start, stop in runs(inside):
            inside[start:stop] = along[stop - 1] - along[start] >= self.min_length_m
        return inside

    def rows_left(self, before: Floats, after: Floats, along: Floats) -> Mask:
        """The rows that lie in a zone `after` a change.

        What is left of today's zones counts however short, so that cutting one up does not make it vanish.
        """
        zones = self.zone_rows(before, along) | self.zone_rows(after, along)
        return zones & replace(self, min_length_m=0).zone_rows(after, along)

    def seconds(self, before: Floats, after: Floats, along: Floats) -> int:
        """The seconds in a zone that are past the limit `after` a change, as in `rows_left`."""
        zones = self.zone_rows(before, along) | self.zone_rows(after, along)
        return int((after[zones] > 0).sum())


USUAL_RULE = RiskRule()
