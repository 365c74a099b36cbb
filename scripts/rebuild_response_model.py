"""Teach both shipped models their laws, and write them with their cards.

python scripts/rebuild_response_model.py
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from streetphys_core.geo import Floats
from streetphys_core.quantities import INPUTS, SHARES, SOUND_TYPES
from streetphys_core.response.model import PAPER_MODEL, SHIPPED_MODEL, ResponseModel, save_model
from streetphys_core.response.train import teach_model
from streetphys_core.sample.cohort import LOUDEST_DB, QUIETEST_DB, simulate_cohort
from streetphys_core.sample.laws import EVIDENCE, ORDINARY_STREET, PAPER, Law

STEPS = 600
RANGES = dict.fromkeys((*SHARES, *SOUND_TYPES), (0.0, 1.0)) | {"spl": (QUIETEST_DB, LOUDEST_DB)}
SCORES = (
    "The gate and the scores come from simulated walkers on four routes in central Helsinki (map data "
    "© OpenStreetMap contributors, ODbL), so they say nothing about real people."
)


@dataclass(frozen=True)
class Shipped:
    folder: Path
    name: str
    law: Law
    description: str
    evidence: dict[str, str]
    otherwise: str
    """What is said of the inputs that have no effect."""
    caveats: dict[str, str]


MODELS = (
    Shipped(
        SHIPPED_MODEL,
        "Published evidence",
        EVIDENCE,
        description="It saw no recording. Six networks were taught by gradient descent to follow six draws "
        "from a law that weighs published findings, so its range is that of the evidence.",
        evidence={
            "greenery": "A meta-analysis of walks in nature suggests about 15% (2 to 30%) more RMSSD in a "
            "park than on a main road. Greenery is assumed to give half of that, with most of the gain where "
            "the view is bare, and less of it in loud noise.",
            "spl": "Assumed to give the other half of that 15%. One study of 110 adults found a steeper fall "
            "in heart rate variability with noise, and another found an immediate rise and a later fall.",
            "birdsong": "In one study of 15 people, natural sound changed RMSSD by +2% (−6 to +11%), so it "
            "may do nothing. That birdsong acts likewise is an assumption.",
        },
        otherwise="We found no published effect of this input on its own, so the model gives it none.",
        caveats=dict.fromkeys(
            ("beta_alpha", "theta_beta"),
            "Unclear: the size is assumed, and studies disagree on the direction",
        ),
    ),
    Shipped(
        PAPER_MODEL,
        "Paper A",
        PAPER,
        description="It saw no recording. Six networks were taught by gradient descent to reproduce the "
        "scenarios in section 3.5 of paper A. Those effects are far larger than trials have found. The "
        "paper gives no intervals, so the range rests on a nominal doubt of a tenth of each effect.",
        evidence={
            "greenery": "Rests on one study's model, in which 10 points more greenery raised RMSSD by 11% on "
            "one stretch and by 54% on another. This model follows the smaller figure.",
            "spl": "Rests on one scenario of one study's model, which leaves about 18% more RMSSD for 10 dB "
            "less. Evidence from outside that study is weaker.",
            "birdsong": "An assumption: constant birdsong raises RMSSD by 3% and leaves EEG alone. "
            "The study never changed birdsong on its own.",
        },
        otherwise="The study's scenarios do not change this input, so the model gives it no effect.",
        caveats={"rmssd": "One paper's effects, far larger than trials have found"}
        | dict.fromkeys(
            ("beta_alpha", "theta_beta"), "Weak evidence: the paper's EEG model explains 2% of the variance"
        ),
    ),
)


def under_each_draw(law: Law, target: str, inputs: Floats) -> Floats:
    """From (walks, seconds, `INPUTS`) to (walks, seconds, draws) of change."""
    read = [INPUTS.index(name) for name in ORDINARY_STREET]
    return law.felt(target, inputs[..., read]) @ law.responses[target].draws().T


def taught(shipped: Shipped) -> ResponseModel:
    model = teach_model(
        simulate_cohort(shipped.law),
        {target: partial(under_each_draw, shipped.law, target) for target in shipped.law.responses},
        inputs=INPUTS,
        name=shipped.name,
        reference=ORDINARY_STREET,
        ranges=RANGES,
        steps=STEPS,
    )
    card = model.card
    notes = {
        "data": card.data.model_copy(update={"description": f"{shipped.description} {SCORES}"}),
        "evidence": {name: shipped.evidence.get(name, shipped.otherwise) for name in card.inputs},
        "assumed": ("birdsong",),
        "targets": {
            name: target.model_copy(update={"caveat": shipped.caveats.get(name, "")})
            for name, target in card.targets.items()
        },
    }
    return replace(model, card=card.model_copy(update=notes))


if __name__ == "__main__":
    for shipped in MODELS:
        save_model(taught(shipped), shipped.folder)
        print(f"Wrote {shipped.folder}")
