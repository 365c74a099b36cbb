"""The budget planner against exhaustive search and the rule of the worst first, and its time.

Usage: python -m benchmarks.plan [MAP...]
"""

import sys
import time
from itertools import product
from pathlib import Path

import pandas as pd

from streetphys_core.area.plan import plan_area
from streetphys_core.area.screen import screen_area
from streetphys_core.area.survey import read_area_map, survey_area
from streetphys_core.response.model import load_model
from streetphys_core.sample.routes import route_walks, sample_extract
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import plan_budget
from streetphys_core.street import Street
from tests.scenarios.small_plans import ON_THE_MAP, exhaustive_benefit, small_area, small_route

SEEDS = range(1000, 1004)


def against_exhaustive(model):
    for goal, seed in product(("mean", "risk"), SEEDS):
        walk, catalogue, brief, sited = small_route(seed, model, goal=goal)
        if (best := exhaustive_benefit(sited, brief.budget)) > 0:
            yield {
                "case": f"route, {goal}",
                "share": plan_budget(walk, model, brief, catalogue).benefit / best,
            }
    for seed in SEEDS:
        area, extract, budget, sited = small_area(seed, model, ("rmssd", "pleasantness")[seed % 2])
        if (best := exhaustive_benefit(sited, budget)) > 0:
            yield {"case": "area", "share": plan_area(area, extract, budget, ON_THE_MAP).benefit / best}


def timed(place, make, *arguments):
    began = time.process_time()
    plan = make(*arguments)
    (rival,) = plan.rivals.values()
    figures = {
        "benefit": plan.benefit,
        "worst first": rival / plan.benefit,
        "CPU s": time.process_time() - began,
    }
    return {"place": place, "budget": plan.brief.budget} | figures


def on_real_maps(model, maps):
    for name, walk in route_walks():
        yield timed(name, plan_budget, Street(walk, extract=sample_extract()), model, Brief(100_000))
    for path in maps:
        extract, _ = read_area_map(path)
        area = screen_area(survey_area(extract), model=model)
        for budget in (200_000, 1_000_000):
            yield timed(path.name, plan_area, area, extract, budget)


def main():
    model = load_model()
    print("The plan's benefit as a share of the best layout's")
    print(
        pd.DataFrame(against_exhaustive(model))
        .groupby("case")["share"]
        .agg(["count", "min", "mean"])
        .round(3)
    )
    print(pd.DataFrame(on_real_maps(model, map(Path, sys.argv[1:]))).round(3).to_string())


if __name__ == "__main__":
    main()
