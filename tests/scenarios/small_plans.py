"""Planning cases small enough to enumerate, for the tests and the benchmark."""

from itertools import product

import numpy as np
from scipy.ndimage import gaussian_filter1d

from streetphys_core.area.plan import AreaSite
from streetphys_core.area.screen import screen_area
from streetphys_core.area.survey import survey_area
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import RouteSite
from tests.places.town import area, town, way
from tests.streets import straight_street

ON_THE_MAP = Catalogue(
    tuple(map(DEFAULT_CATALOGUE.named, ("Street trees", "Quiet paving", "Traffic calming")))
)


def small_route(seed, model, *, goal):
    """A random street, catalogue and brief with at most 512 layouts, and its site."""
    random = np.random.default_rng(seed)
    lots, count = [(3, 3), (4, 2)][seed % 2]
    step = int(random.integers(50, 80))
    wave = gaussian_filter1d(random.normal(size=(2, lots * step)), 25) * 9
    walk = straight_street(lots * step, greenery=(0.08 + 0.1 * wave[0]).clip(0, 0.6), spl=67 + 5 * wave[1])
    effects = [{"greenery_points": random.uniform(3, 20)}, {"spl_db": -random.uniform(2, 10)}]
    effects += [{"greenery_points": random.uniform(2, 10), "spl_db": -random.uniform(1, 4)}]
    measures = tuple(Measure(f"M{n}", random.integers(50, 500), **effects[n]) for n in range(count))
    budget = random.uniform(0.2, 0.7) * lots * step * sum(measure.cost_per_m for measure in measures)
    brief = Brief(budget, goal=goal, both_ways=seed % 3 == 1, step_m=step)
    return walk, Catalogue(measures), brief, RouteSite(walk, model, brief, measures)


def small_area(seed, model, outcome="rmssd"):
    """Three random streets, end to end between houses: the area, map, budget and site."""
    random, things, west = np.random.default_rng(seed), [], 0
    for name in ("First Street", "Second Street", "Third Street"):
        east, half_m = west + int(random.integers(60, 120)), int(random.integers(9, 16))
        highway = str(random.choice(["primary", "secondary", "tertiary"]))
        things += [way((west, 0), (east, 0), highway=highway, name=name, maxspeed="50")]
        for x, side in product(range(west, east - 10, 20), (1, -1)):
            things += [area(x, side * half_m, x + 19, side * (half_m + 40), building="yes", height="15")]
        west = east
    extract = town(*things)
    screened = screen_area(survey_area(extract), model=model, outcome=outcome)
    brief = Brief(random.uniform(0.25, 0.6) * west * 670, outcome)
    return screened, extract, brief.budget, AreaSite(screened, extract, brief, ON_THE_MAP.measures)


def exhaustive_benefit(sited, budget):
    """The best benefit of all layouts that leave no money for a further work, each judged in full."""
    site = sited.site
    prices = np.outer(site.ground.lots["length_m"], [one.cost_per_m for one in site.measures])[site.fits]
    best = 0
    for chosen in map(np.array, product([False, True], repeat=len(prices))):
        if 0 <= budget - prices @ chosen < prices[~chosen].min(initial=np.inf):
            built = np.zeros_like(site.fits)
            built[site.fits] = chosen
            best = max(best, sited.judge(built, [10])[0].benefit)
    return best
