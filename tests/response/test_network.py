import pytest
import torch

from streetphys_core.response.network import CANDIDATE, CELL_SIZE, Ensemble


def test_each_member_is_a_stock_lstm_that_has_long_been_on_the_first_street():
    generator = torch.Generator().manual_seed(0)
    network = Ensemble(members=3, inputs=2, units=4, cells=5).requires_grad_(False)
    for weights in network.parameters():
        weights.normal_(0, 0.4, generator=generator)
    inputs = torch.randn(1, 50, 2, generator=generator)
    warmed = torch.cat([inputs[:, :1].expand(1, 500, 2), inputs], dim=1)
    size = torch.ones(4, 1)
    size[CANDIDATE] = CELL_SIZE

    for member in range(3):
        lstm = torch.nn.LSTM(4, 5, batch_first=True).requires_grad_(False)
        lstm.weight_ih_l0[:] = (network.feed[member] * size[..., None]).flatten(0, 1)
        lstm.weight_hh_l0[:] = (
            (network.recurrent[member].tril(-1) * size[..., None]).flatten(0, 1) * 2 / CELL_SIZE
        )
        lstm.bias_ih_l0[:] = (network.bias[member] * size).flatten()
        lstm.bias_hh_l0.zero_()
        hidden = lstm((warmed @ network.project.T + network.project_bias).relu())[0]
        read = hidden[0, 500:] * 2 / CELL_SIZE @ network.read[member].T + network.read_bias[member]
        expected = read.relu() @ network.out[member]
        torch.testing.assert_close(network(inputs)[0, :, member], expected, atol=1e-4, rtol=1e-4)
        settled = network.settled(inputs[0, :1].numpy())
        assert settled[0, member] == pytest.approx(float(expected[0]), abs=1e-4)
