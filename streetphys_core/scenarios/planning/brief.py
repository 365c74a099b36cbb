"""What a plan is asked to do."""

import math
from dataclasses import dataclass
from typing import Literal

from streetphys_core.cards import ModelCard
from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.quantities import SHARES
from streetphys_core.scenarios.measures import USUAL_YEARS, Catalogue, Measure, check_years
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.walk import Stretch

Goal = Literal["mean", "risk"]


@dataclass(frozen=True)
class Brief:
    """The target is any outcome. The goal is a better figure (`mean`), or less time in its `risk` zones."""

    budget: float
    target: str = "rmssd"
    goal: Goal = "mean"
    keep: tuple[Stretch, ...] = ()
    """Stretches that must not be touched."""
    both_ways: bool = False
    with_assumed: bool = False
    """Whether to count on effects that the model only assumes."""
    better: Literal["higher", "lower"] | None = None
    """For a target of the user's own, which way is good."""
    rule: RiskRule = USUAL_RULE
    step_m: float | None = None
    """The shortest length to build along a route. By default it grows with the route."""
    years: float = USUAL_YEARS
    """The age of new trees for which the plan is made."""

    def __post_init__(self) -> None:
        if not 0 < self.budget < math.inf:
            raise InputError(f"The budget is {self.budget:g}. Give an amount above 0.")
        if self.step_m is not None and not self.step_m >= 1:
            raise InputError(f"The step is {self.step_m:g} m. Give 1 m or more.")
        check_years(self.years)

    def sign(self, card: ModelCard) -> int:
        """+1 if the target should rise and -1 if it should fall."""
        known = outcome(self.target, card).better
        if not known and self.goal == "risk":
            raise InputError(f"{self.target} has no good direction, and so no risk zones. Plan for its mean.")
        if not known and self.better is None:
            raise OptionNeeded(f"Is a higher or a lower {self.target} better? Say which.", "better")
        return known or (1 if self.better == "higher" else -1)

    def distrusted(self, card: ModelCard) -> tuple[str, ...]:
        """The inputs whose effect on the target is only assumed, and is not to be counted on."""
        return card.assumed if self.target in card.targets and not self.with_assumed else ()

    def columns_counted(self, card: ModelCard) -> list[str]:
        """The columns that measures change and that the plan may count on."""
        used = set(outcome(self.target, card).inputs) - set(self.distrusted(card))
        moved = {"greenery": SHARES, "spl": ("spl",), "birdsong": ("birdsong",)}
        counted = [column for column, inputs in moved.items() if used.intersection(inputs)]
        return ["shade"] if self.target == "shade" and self.target not in card.targets else counted

    def left_out(self, catalogue: Catalogue, card: ModelCard) -> dict[Measure, str]:
        """The measures that cannot help, each with the reason."""
        one, counted, reasons = outcome(self.target, card), self.columns_counted(card), {}
        for measure in catalogue.measures:
            if measure.columns.intersection(counted) or ("shade" in counted and measure.grows):
                continue
            if not one.is_target:
                reasons[measure] = "it does not change this outcome"
            elif measure.columns.intersection(one.inputs):
                reasons[measure] = "the model only assumes its effect"
            else:
                reasons[measure] = "the model finds no effect of it"
        return reasons
