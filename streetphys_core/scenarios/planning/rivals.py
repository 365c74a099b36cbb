"""Two rules of thumb to hold a plan against. Each is given its best mix of measures."""

from collections.abc import Sequence

import numpy as np

from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.planning.site import Site
from streetphys_core.walk import Mask

EVENLY, WORST_FIRST = "Spending evenly", "Worst stretch first"

_MIXES = 5


def rival_layouts(site: Site, measures: Sequence[Measure]) -> dict[str, Mask]:
    """Layouts within the budget for each rule: one mix on evenly spaced lots, or on the worst ones."""
    lots, single = len(site.lots), np.eye(len(measures), dtype=bool)
    everywhere = single[:, None].repeat(lots, axis=1)
    gains = site.sign * (site.predict(everywhere, measures) - site.today)[:, site.known].mean(axis=1)
    by_value = single[np.argsort(-gains / site.cost(everywhere, measures))]
    mixes = np.vstack([np.logical_or.accumulate(by_value), by_value[1:_MIXES]])
    today = (site.sign * site.today[0] * site.known[0]) @ site.rows.T
    counts = (site.rows & site.known[0]).sum(axis=1)
    worst = np.argsort(np.divide(today, counts, out=np.full(lots, np.inf), where=counts > 0))
    rank, index = np.argsort(worst), np.arange(lots)
    taken = np.arange(lots + 1)[:, None]
    patterns = {
        EVENLY: np.floor((index + 1) * taken / lots + 0.5) > np.floor(index * taken / lots + 0.5),
        WORST_FIRST: rank < taken,
    }

    def most_lots(pattern: Mask, mix: Mask) -> Mask:
        layouts = pattern[:, :, None] & mix
        return np.asarray(layouts[site.cost(layouts, measures) <= site.brief.budget][-1])

    return {name: np.array([most_lots(pattern, mix) for mix in mixes]) for name, pattern in patterns.items()}
