import numpy as np
import pytest
import torch

from streetphys_core.response.network import CANDIDATE, CELL_SIZE, ROWS_AT_ONCE, Ensemble
from streetphys_core.response.teach import LEARNT, Carried

MEMBERS, UNITS, CELLS = 3, 4, 5


@pytest.fixture
def network():
    rng = np.random.default_rng(0)
    network = Ensemble.blank(members=MEMBERS, inputs=2, units=UNITS, cells=CELLS)
    for name in LEARNT:
        getattr(network, name)[:] = rng.normal(0, 0.4, getattr(network, name).shape)
    return network


def as_tensors(network):
    return Ensemble(**{name: torch.tensor(one, requires_grad=True) for name, one in vars(network).items()})


def stock(network, walks):
    """(walks, seconds, members) from PyTorch's own LSTM, which is first kept long on the first street."""
    warmed = torch.cat([walks[:, :1].expand(-1, 500, -1), walks], dim=1)
    size = torch.ones(4, 1)
    size[CANDIDATE] = CELL_SIZE
    links = network.recurrent.tril(-1) * size[..., None] * 2 / CELL_SIZE
    lstm, members = torch.nn.LSTM(UNITS, CELLS, batch_first=True), []
    for member in range(MEMBERS):
        weights = {
            "weight_ih_l0": (network.feed[member] * size[..., None]).flatten(0, 1),
            "weight_hh_l0": links[member].flatten(0, 1),
            "bias_ih_l0": (network.bias[member] * size).flatten(),
            "bias_hh_l0": torch.zeros(4 * CELLS),
        }
        projected = (warmed @ network.project.T + network.project_bias).relu()
        hidden = torch.func.functional_call(lstm, weights, projected)[0][:, 500:]
        read = hidden * 2 / CELL_SIZE @ network.read[member].T + network.read_bias[member]
        members.append(read.relu() @ network.out[member])
    return torch.stack(members, dim=-1)


@pytest.mark.parametrize(
    ("count", "seconds"), [(1, 1), (7, 1), (1, 2), (3, 50), (5, 777), (ROWS_AT_ONCE + 1, 1)]
)
def test_each_member_is_a_stock_lstm_that_has_long_been_on_the_first_street(network, count, seconds):
    walks = np.random.default_rng(1).normal(size=(count, seconds, 2))
    expected = stock(as_tensors(network), torch.tensor(walks).float()).detach().numpy()
    assert network.along(walks) == pytest.approx(expected, abs=1e-4)
    assert network.settled(walks[:, 0]) == pytest.approx(expected[:, 0], abs=1e-4)


def test_training_gets_the_gradients_of_a_stock_lstm(network):
    walks = torch.randn(3, 50, 2, generator=torch.Generator().manual_seed(0))
    ours, theirs = as_tensors(network), as_tensors(network)
    ours.bounds = ours.bounds.detach()
    ours.forward(
        walks.flatten(0, 1), torch.arange(150) % 50 == 0, torch, Carried.apply
    ).square().mean().backward()
    stock(theirs, walks).square().mean().backward()
    for name in LEARNT:
        torch.testing.assert_close(getattr(ours, name).grad, getattr(theirs, name).grad, atol=1e-4, rtol=1e-3)


def test_a_street_or_a_walk_is_answered_alike_whatever_is_beside_it(network):
    walks = np.random.default_rng(1).normal(size=(5, 37, 2))
    walks[2, 0] = np.nan
    assert np.array_equal(network.along(walks)[3], network.along(walks[3:4])[0])
    assert np.isfinite(network.settled(walks[:, 0])).all(axis=1).tolist() == [True, True, False, True, True]
    assert network.settled(walks[:0, 0]).shape == (0, MEMBERS)


def test_an_input_far_out_of_range_gives_a_number(network):
    assert np.isfinite(network.along(np.array([[[1e6, -1e6], [0, 0], [-1e6, 1e6]]]))).all()
