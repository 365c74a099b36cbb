"""Teaching an ensemble by gradient descent, so that each member responds to a street as one teacher does.

A teacher is a function, such as a draw from an additive lag fit, so it can be asked about streets that
nobody walked. The network starts with flat curves and the teacher's rough timing, whatever its gate. Adam
then teaches it the response to steady streets, which is cheap, and at last all weights through time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor
from torch.optim.adam import adam

from streetphys_core.analysis.timeline import smoothed
from streetphys_core.geo import Floats
from streetphys_core.response.forecaster import losses
from streetphys_core.response.network import CANDIDATE, FORGET, INPUT, Ensemble, carried
from streetphys_core.response.options import FitProgress, TrainingOptions

Teacher = Callable[[Floats], Floats]
"""From (walks, seconds, inputs) to (walks, seconds, members) of change. It starts in its steady state."""

PIECES = 12
"""The straight pieces in each input's curve, and so its units in the projection."""
CHAIN_CELLS = 7
# The chains to choose from, by the seconds that the first cell remembers and that each of the others does.
FIRST_MEMORIES_S, OTHER_MEMORIES_S = (1, 4, 10, 18, 30, 50, 90), (0.1, 0.5, 1, 2, 3, 4.5, 6.5, 9)
# A product cell passes its input straight on.
PRODUCT_FORGET_BIAS = -6.0

STEADY_STREETS, PROBES, PROBE_S = 768, 4, 240
WALKS, VALIDATION_WALKS, WALK_S, STRETCH_S = 24, 4, 160, 50
BATCH_WALKS, BATCH_STREETS = 3, 96
# Steady streets count for more, or else the curves would bend to make up for a blurred delay.
STEADY_WEIGHT = 10
STEADY_STEPS_PER_STEP, LEAST_STEADY_STEPS = 3, 150
CURVE_RATE, GATING_RATE = 0.7, 0.2
# As multiples of `learning_rate`. A change to a free weight compounds along the chain and over the units.
PACE_SPEED, FREE_SPEED = 40, 0.05
# A shorter lesson goes slower, as it has no time to recover from an overshoot.
FULL_SPEED_STEPS = 100
LEARNT = ("project", "project_bias", "feed", "recurrent", "bias", "read", "read_bias", "out")
CHECKS = 5
# A later step is kept unless its loss is this many times the lowest, which chance does not explain.
SETBACK = 1.2
CURVES_SHARE = 0.25
NEGLIGIBLE = 1e-9


@dataclass(frozen=True, eq=False)
class Lesson:
    teacher: Teacher
    walks: Sequence[Floats]
    """Gapless (seconds, inputs). Half of the practice comes from these, and half from anywhere in range."""
    ranges: Floats
    """(inputs, 2): the low and high ends. Beyond them a curve goes straight on."""
    pair: tuple[int, ...]
    """The two inputs that may interact, or none."""


@dataclass(frozen=True, eq=False)
class Taught:
    network: Ensemble
    steps: int
    """The optimiser steps behind its weights, on steady streets and through time."""
    misfit: float
    """Its error on steady streets, as a share of how much the teacher varies over them."""


def teach(
    lesson: Lesson, gate: Floats, steps: int, options: TrainingOptions, follower: FitProgress
) -> Taught:
    """An ensemble that follows the lesson's teacher, after so many `steps` through time."""
    rng = np.random.default_rng(options.seed)
    seen = np.concatenate(lesson.walks)
    streets = np.vstack([rng.choice(seen, STEADY_STREETS // 3), _anywhere(lesson, STEADY_STREETS, rng)])
    answers = lesson.teacher(streets[:, None])[:, 0]
    read, pair = _what_matters(lesson, streets[-STEADY_STREETS // 6 :])
    ensemble = Ensemble.blank(
        members=answers.shape[1],
        inputs=len(gate),
        units=PIECES * len(read),
        cells=len(pair) + CHAIN_CELLS if read else 0,
    )
    ensemble.gate[:] = gate
    if not read:
        return Taught(ensemble, 0, 0.0)
    # The tensors share the arrays' memory, so what they learn is in the ensemble too.
    network = Ensemble(**{name: torch.from_numpy(values) for name, values in vars(ensemble).items()})
    network.centre[:] = torch.tensor(streets.mean(axis=0))
    network.spread[read] = _tensor(streets.std(axis=0)[read])
    network.target_spread[:] = 2 * np.sqrt(answers.var(axis=0).mean())
    network.offset[:] = torch.tensor(-answers.mean(axis=0))

    # Knots lie closer together where the walks spent more time.
    crowded = np.quantile(np.vstack([seen, lesson.ranges.T]), np.linspace(0, 1, PIECES + 1), axis=0)
    low, high = lesson.ranges.T
    knots = (np.linspace(low, high, PIECES + 1) + crowded.clip(low, high)) / 2
    to_units = _start_projection(network, knots, read)
    pair_read = [read.index(one) for one in pair]
    entries = _start_chain(network, *_step_responses(lesson, read, rng), pair_read)
    school = _School(network, _tensor(streets), _tensor(answers), options, follower)
    steady_steps = max(STEADY_STEPS_PER_STEP * steps, LEAST_STEADY_STEPS)
    school.learn_curves(to_units, entries, pair_read, steady_steps)
    walks = _practice_walks(lesson, rng)
    kept = school.learn_through_time(_tensor(walks), _tensor(lesson.teacher(walks)), steps, rng)
    misfit = np.square(ensemble.settled(streets) - answers).mean() / answers.var(axis=0).mean()
    return Taught(ensemble, kept, float(np.sqrt(misfit)))


def _anywhere(lesson: Lesson, count: int, rng: np.random.Generator) -> Floats:
    """(count, inputs) that cover each range evenly, and independently of the others."""
    low, high = lesson.ranges.T
    return rng.permuted(np.linspace(low, high, count), axis=0)


def _practice_walks(lesson: Lesson, rng: np.random.Generator) -> Floats:
    """(walks, seconds, inputs): by turns a piece of a real walk, and one whose inputs jump at random."""
    walks = []
    for _ in range((WALKS + VALIDATION_WALKS) // 2):
        real = lesson.walks[int(rng.integers(len(lesson.walks)))]
        start = rng.integers(max(len(real) - WALK_S, 1))
        stretch = np.cumsum(rng.random((WALK_S, real.shape[1])) < 1 / STRETCH_S, axis=0, dtype=int)
        walks.append(real.take(range(start, start + WALK_S), axis=0, mode="clip"))
        walks.append(np.take_along_axis(_anywhere(lesson, WALK_S + 1, rng), stretch, axis=0))
    return np.array(walks)


def _what_matters(lesson: Lesson, streets: Floats) -> tuple[list[int], tuple[int, ...]]:
    """The inputs that move any of the teachers, and the pair if it interacts for any."""

    def swapped(*inputs: int) -> Floats:
        chosen = np.isin(range(streets.shape[1]), inputs)
        return lesson.teacher(np.where(chosen, streets[::-1], streets)[:, None])

    before = swapped()
    least = NEGLIGIBLE * abs(before).max()
    moves = [swapped(one) - before for one in range(streets.shape[1])]
    together = swapped(*lesson.pair) - before - sum(moves[one] for one in lesson.pair)
    read = [one for one, move in enumerate(moves) if abs(move).max() > least]
    return read, lesson.pair if abs(together).max() > least else ()


def _step_responses(lesson: Lesson, read: list[int], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each input that is `read`, how its effect builds up from 0 to 1, and the size of that effect."""
    shapes, sizes = [], []
    for one in read:
        walks = _anywhere(lesson, PROBES, rng)[:, None].repeat(PROBE_S + 1, axis=1)
        walks[:, 1:, one] = lesson.ranges[one].mean()
        answers = lesson.teacher(walks)
        changes = (answers[:, 1:] - answers[:, :1]).transpose(1, 0, 2).reshape(PROBE_S, -1)
        sizes.append(np.linalg.norm(changes[-1]))
        shapes.append(changes @ changes[-1] / sizes[-1] ** 2 if sizes[-1] else np.ones(PROBE_S))
    return np.array(shapes), np.array(sizes)


def _start_projection(network: Ensemble, knots: Floats, read: list[int]) -> Tensor:
    """Give each input a unit that bends at each of its inner `knots`, with a weight of one.

    Returns (inputs, units, knots): the units' weights for a curve that is one at a knot and zero at the
    others, were the gate open. Learning those heights is far quicker than learning the weights themselves.
    """
    standard = ((_tensor(knots) - network.centre) / network.spread).T[read]
    bends = standard[:, [1, *range(1, PIECES)]]
    signs = torch.tensor([-1.0] + [1.0] * (PIECES - 1))
    network.project[:] = torch.kron(torch.eye(len(network.gate))[read], signs[:, None])
    network.project_bias[:] = (-signs * bends * network.gate[read, None]).flatten()
    at_knots = (signs * (standard[:, :, None] - bends[:, None])).relu()
    return torch.nn.functional.pad(at_knots, (0, 1), value=1).inverse()[:, :PIECES]


def _start_chain(network: Ensemble, shapes: Floats, sizes: Floats, pair: list[int]) -> Tensor:
    """Link the cells in a chain towards the readout, with the memories that best give these step responses.

    An input that enters the chain further from the readout acts later. Returns (inputs, chain): the share of
    each input that enters at each cell. The cells that multiply the `pair` come before the chain.
    """
    best = np.inf
    for first, other in product(FIRST_MEMORIES_S, OTHER_MEMORIES_S):
        memories = [first] + [other] * (CHAIN_CELLS - 1)
        responses = [np.ones(PROBE_S)]
        for passed, memory in enumerate(reversed(memories)):
            # Passing from cell to cell takes a second.
            responses.append(smoothed(np.r_[0, responses[-1][:-1]] if passed else responses[-1], memory))
        fits = [nnls(np.transpose(responses[:0:-1]), shape) for shape in shapes]
        if (misfit := float(np.linalg.norm(sizes * [residual for _, residual in fits]))) < best:
            best, forget, shares = misfit, _tensor(np.log(memories)), np.array([share for share, _ in fits])
    entries = _tensor((shares + NEGLIGIBLE) / (shares + NEGLIGIBLE).sum(axis=1, keepdims=True))

    chain = slice(len(pair), None)
    network.bias[:, FORGET, : len(pair)] = PRODUCT_FORGET_BIAS
    network.bias[:, FORGET, chain], network.bias[:, INPUT, chain] = forget, -forget
    network.recurrent[:, CANDIDATE, chain, chain] = torch.ones(CHAIN_CELLS - 1).diag(-1)
    network.recurrent[:, CANDIDATE, chain, : len(pair)] = entries[pair].T
    # ReLU(x) - ReLU(-x) is x.
    network.read[:, :, -1] = network.out[:] = torch.tensor([1.0, -1.0])
    return entries


class Carried(torch.autograd.Function):
    """`carried` for tensors."""

    @staticmethod
    def forward(ctx: Any, kept: Tensor, added: Tensor) -> Tensor:
        state = torch.from_numpy(carried(kept.numpy(), added.numpy()))
        ctx.save_for_backward(kept, state)
        return state

    @staticmethod
    def backward(ctx: Any, later: Tensor) -> tuple[Tensor, Tensor]:
        kept, state = ctx.saved_tensors
        of_added = torch.from_numpy(carried(kept.numpy(), later.numpy(), backwards=True))
        return of_added * state.roll(1), of_added


@dataclass
class _School:
    """Trains the tensors in place and counts the steps. `answers` are the teacher's on steady `streets`."""

    network: Ensemble
    streets: Tensor
    answers: Tensor
    options: TrainingOptions
    follower: FitProgress
    step: int = 0

    def learn_curves(self, to_units: Tensor, entries: Tensor, pair: list[int], steps: int) -> None:
        """Learn the weights from the projection to the cells. On a steady street the chain just adds up.

        A product cell takes a curve of one input of the `pair`, and its input gate a curve of the other.
        """
        network, members = self.network, len(self.network.offset)
        units = torch.unflatten(network.projected(self.streets), 1, (-1, PIECES))
        usual = units.mean(dim=0)
        knots = torch.einsum("siu,iuk->isk", units - usual, to_units)
        every, carrying, opening = knots.transpose(0, 1).flatten(1), knots[pair], knots[pair[::-1]]
        wanted = (self.answers + network.offset) / network.target_spread
        heights = torch.zeros(len(knots), PIECES + 1, members, requires_grad=True)
        passed = torch.zeros(len(pair), PIECES + 1, members, requires_grad=True)
        gating = torch.linspace(-1, 1, PIECES + 1)[:, None].expand_as(passed).clone().requires_grad_()
        level = torch.zeros(members, requires_grad=True)

        def loss() -> Tensor:
            products = (opening @ gating).sigmoid() * (carrying @ passed)
            return losses(
                every @ heights.flatten(0, 1) + products.sum(0) + level - wanted, self.options
            ).mean()

        groups = [(CURVE_RATE, [heights, passed]), (GATING_RATE, [gating, level])]
        for done in self._descend(loss, steps, groups):
            self.follower.reached(CURVES_SHARE * done, self.step, STEADY_WEIGHT * loss().item())

        with torch.no_grad():
            feed = torch.unflatten(network.feed, 3, (-1, PIECES))
            feed[:, CANDIDATE, len(pair) :] = torch.einsum("iuk,ikm,ic->mciu", to_units, heights, entries)
            for cell, (one, other) in enumerate(zip(pair, pair[::-1], strict=True)):
                feed[:, CANDIDATE, cell, one] = (to_units[one] @ passed[cell]).T
                feed[:, INPUT, cell, other] = (to_units[other] @ gating[cell]).T
            network.bias.sub_(network.feed @ usual.flatten())
            network.bias[:, CANDIDATE, -1] += level

    def learn_through_time(self, walks: Tensor, answers: Tensor, steps: int, rng: np.random.Generator) -> int:
        """Learn every weight, and return the number of the step that is kept. The last few `walks` judge it.

        Opening a cell's input gate as far as its forget gate closes changes its pace and not its steady
        state, so such a change can be learnt much faster than any other.
        """
        network = self.network
        members, _, cells, units = network.feed.shape
        pace = torch.zeros(members, 1, cells, units, requires_grad=True)
        pace_bias = torch.zeros(members, 1, cells, requires_grad=True)
        read = network.project.any(dim=0)  # An input with no effect must not pick one up.
        against = torch.zeros(4, cells)
        against[INPUT, -CHAIN_CELLS:], against[FORGET, -CHAIN_CELLS:] = 1, -1

        def paced() -> Ensemble:
            return replace(
                network,
                project=network.project * read,
                feed=network.feed + pace / PIECES * against[..., None],
                bias=network.bias + pace_bias * against,
            )

        def error(chosen: slice | NDArray[np.intp], rows: slice | NDArray[np.intp]) -> Tensor:
            """On the `chosen` walks and on some `rows` of the steady streets, in one pass."""
            inputs = torch.cat([walks[chosen].flatten(0, 1), self.streets[rows]])
            wanted = torch.cat([answers[chosen].flatten(0, 1), self.answers[rows]])
            row = torch.arange(len(inputs))
            steady = row >= len(inputs) - len(self.streets[rows])
            given = paced().forward(inputs, steady | (row % WALK_S == 0), torch, Carried.apply)
            errors = losses((given - wanted) / network.target_spread, self.options)
            return errors[~steady].mean() + STEADY_WEIGHT * errors[steady].mean()

        def loss() -> Tensor:
            batch = rng.choice(WALKS, BATCH_WALKS, replace=False)
            return error(batch, rng.choice(len(self.streets), BATCH_STREETS, replace=False))

        rate, best = self.options.learning_rate * min(steps / FULL_SPEED_STEPS, 1), np.inf
        free = [getattr(network, name).requires_grad_() for name in LEARNT]
        for done in self._descend(
            loss, steps, [(PACE_SPEED * rate, [pace, pace_bias]), (FREE_SPEED * rate, free)]
        ):
            with torch.no_grad():
                seen, unseen = (
                    float(error(side, slice(None))) for side in (slice(VALIDATION_WALKS), slice(WALKS, None))
                )
                weights = {name: values.clone() for name, values in vars(paced()).items()}
            if not np.isfinite(seen + unseen):  # Too high a learning rate.
                break
            if unseen <= SETBACK * (best := min(best, unseen)):
                kept, state = self.step, weights
            self.follower.reached(CURVES_SHARE + (1 - CURVES_SHARE) * done, self.step, seen, unseen)
        with torch.no_grad():
            network.load_state_dict(state)
        return kept

    def _descend(
        self, loss: Callable[[], Tensor], steps: int, groups: Sequence[tuple[float, Sequence[Tensor]]]
    ) -> Iterator[float]:
        """Adam, with a rate for each group of weights, slowing to a halt.

        Yields the share that is done, at the start and a few times after.
        """
        weights = [one for _, group in groups for one in group]
        rates = [rate for rate, group in groups for _ in group]
        moments = [([torch.zeros_like(w)], [torch.zeros_like(w)], [torch.zeros(())]) for w in weights]
        yield 0.0
        for step in range(steps):
            self.follower.alive()
            torch.autograd.backward(loss())
            torch.nn.utils.clip_grad_norm_(weights, self.options.clip_norm)
            for one, rate, (mean, square, count) in zip(weights, rates, moments, strict=True):
                if one.grad is not None:
                    # The class `Adam` would import torch's compiler, which takes longer than the lesson.
                    adam(
                        [one.data], [one.grad], mean, square, [], count, lr=rate * (1 - step / steps) ** 2,
                        beta1=0.8, beta2=0.99, eps=1e-8, weight_decay=0, fused=True, amsgrad=False,
                        maximize=False,
                    )  # fmt: skip
                one.grad = None
            self.step += 1
            if (steps - step - 1) % max(steps // CHECKS, 1) == 0:
                yield (step + 1) / steps


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
