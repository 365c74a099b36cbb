"""Planning cases small enough to enumerate, for the tests and the benchmark."""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streetphys_core.scenarios.measures import Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.search import Site
from tests.streets import straight_street


def small_case(seed, *, goal, target="rmssd"):
    """A random street, catalogue and brief with at most 4,096 layouts."""
    random = np.random.default_rng(seed)
    lots, count = [(4, 3), (6, 2), (3, 4)][seed % 3]
    step = int(random.integers(25, 70))
    wave = gaussian_filter1d(random.normal(size=(2, lots * step)), 25) * 9
    walk = straight_street(lots * step, greenery=(0.08 + 0.1 * wave[0]).clip(0, 0.6), spl=67 + 5 * wave[1])
    effects = [{"greenery_points": random.uniform(3, 20)}, {"spl_db": -random.uniform(2, 10)}]
    effects += [{"greenery_points": random.uniform(2, 10), "spl_db": -random.uniform(1, 4)}]
    effects += [{"greenery_points": random.uniform(3, 20)}]
    measures = tuple(Measure(f"M{n}", random.integers(50, 500), **effects[n]) for n in range(count))
    budget = random.uniform(0.1, 0.7) * lots * step * sum(measure.cost_per_m for measure in measures)
    return walk, Catalogue(measures), Brief(budget, target, goal, both_ways=seed % 2 == 1, step_m=step)


def exhaustive_benefit(walk, model, catalogue, brief):
    """The best benefit of all layouts within the budget, each run through the model."""
    site = Site(walk, model, brief)
    shape = len(site.lots), len(catalogue.measures)
    layouts = np.array(list(product([False, True], repeat=shape[0] * shape[1]))).reshape(-1, *shape)
    within = layouts[site.cost(layouts, catalogue.measures) <= brief.budget]
    return site.benefit(site.predict(within, catalogue.measures)).max()
