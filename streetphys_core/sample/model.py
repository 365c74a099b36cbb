"""The shipped response model, from the simulated cohort."""

from dataclasses import replace

from streetphys_core.response.model import ResponseModel
from streetphys_core.response.train import join_caveats, train_model
from streetphys_core.sample import law
from streetphys_core.sample.cohort import simulate_cohort

DESCRIPTION = (
    "Simulated walkers on four routes in central Helsinki (map data © OpenStreetMap contributors, ODbL). "
    "The scores show how well the simulation's law was learnt, and nothing about real people."
)


def train_sample_model() -> ResponseModel:
    """Train as on any other walks, then say on the card what the law rests on."""
    model = train_model(
        simulate_cohort(), targets=list(law.LAW), name="Sample model", reference=law.ORDINARY_STREET
    )
    card = model.card
    notes = {
        "data": card.data.model_copy(update={"description": DESCRIPTION}),
        "evidence": {name: law.EVIDENCE.get(name, law.NO_EVIDENCE) for name in card.inputs},
        "assumed": law.ASSUMED,
        "targets": {
            name: target.model_copy(update={"caveat": join_caveats(law.CAVEATS.get(name, ""), target.caveat)})
            for name, target in card.targets.items()
        },
    }
    return replace(model, card=card.model_copy(update=notes))
