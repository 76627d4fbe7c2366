import pytest
import torch
from torch import nn
from torch.testing import assert_close

from iceblink.models.networks import losses
from iceblink.models.networks.layers import BatchNorm, Conv1D, Dense, Dropout, MaxPool
from iceblink.models.networks.recurrent import GRU, LSTM


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def seeded(layer):
    layer.reset(torch.Generator().manual_seed(1))
    return layer


def pytorch_states(layer, member, values):
    """What PyTorch's own layer gives with this member's weights, keeping their gradient."""
    units, weights = layer.units, {}
    for weight, suffix in zip(layer.weight[member], ("l0", "l0_reverse"), strict=False):
        weights[f"weight_hh_{suffix}"] = weight[:, :units].contiguous()
        weights[f"weight_ih_{suffix}"] = weight[:, units:-1].contiguous()
        weights[f"bias_ih_{suffix}"] = weight[:, -1].contiguous()
        weights[f"bias_hh_{suffix}"] = torch.zeros(len(weight))
    kind = nn.LSTM if isinstance(layer, LSTM) else nn.GRU
    peer = kind(values.shape[-1], units, batch_first=True, bidirectional=layer.bidirectional)
    every, last = torch.func.functional_call(peer, weights, values)
    last = last[0] if kind is nn.LSTM else last
    return every if layer.sequences else torch.cat(list(last), -1)


@pytest.mark.parametrize("kind", [LSTM, GRU])
@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(("units", "steps"), [(4, 5), (4, 1), (72, 3)])
def test_recurrent_layers_and_their_gradients_match_pytorch(
    kind, sequences, bidirectional, units, steps
):
    layer = seeded(kind(3, 2, units, sequences=sequences, bidirectional=bidirectional))
    layer.weight.detach()[..., -1] += draw(*layer.weight.shape[:-1])
    values = draw(3, 16, steps, 2).requires_grad_()
    ours = layer(values)
    theirs = torch.stack([pytorch_states(layer, m, values[m]) for m in range(3)])
    assert_close(ours, theirs)
    slope = draw(*ours.shape, seed=2)
    found, expected = (
        torch.autograd.grad(y, (values, layer.weight), slope) for y in (ours, theirs)
    )
    assert_close(found, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [LSTM, GRU])
def test_bfloat16_products_keep_the_gradient_and_never_touch_predictions(kind):
    layer, values = seeded(kind(2, 2, 16)), draw(2, 8, 24, 2)
    exact = layer(values)
    (expected,) = torch.autograd.grad(exact.square().sum(), layer.weight)
    layer.training_products = torch.bfloat16
    (found,) = torch.autograd.grad(layer(values).square().sum(), layer.weight)
    assert 0 < (found - expected).norm() / expected.norm() < 0.03
    assert_close(layer.eval()(values), exact)


def test_convolution_matches_pytorch():
    layer, values = seeded(Conv1D(2, 3, 5, kernel=3)), draw(2, 4, 12, 3)
    for member, found in enumerate(layer(values)):
        weight = layer.weight[member].T.reshape(5, 3, 3)
        assert_close(found, nn.functional.conv1d(values[member].mT, weight).mT)


def test_pooling_keeps_the_newest_step():
    values = torch.tensor([9.0, 1, 3, 2, 5]).view(1, 1, 5, 1)
    assert MaxPool(2)(values).flatten().tolist() == [3, 5]


def test_batch_norm_keeps_each_members_statistics_apart():
    layer, values = BatchNorm(2, 3), draw(2, 16, 3) + torch.tensor([0, 10.0]).view(2, 1, 1)
    peers = [nn.BatchNorm1d(3) for _ in values]
    for training in (True, False):
        expected = [peer.train(training)(own) for peer, own in zip(peers, values, strict=True)]
        assert_close(layer.train(training)(values), torch.stack(expected))


def test_dropout_keeps_the_mean_and_rests_when_predicting():
    layer, ones = seeded(Dropout(0.2)), torch.ones(2, 200, 50)
    dropped = layer(ones)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.2, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.02)
    assert not torch.equal(dropped[0], dropped[1])
    assert torch.equal(layer.eval()(ones), ones)


@pytest.mark.parametrize(
    ("loss", "prediction", "target", "expected"),
    [
        (losses.squared_error, [1.0], 4.0, 9),
        (losses.absolute_error, [1.0], 4.0, 3),
        (losses.percentage_error, [1.0], 4.0, 75),
        (losses.binary_cross_entropy, [1.098612], 0.0, 1.386294),
    ],
)
def test_losses_on_worked_examples(loss, prediction, target, expected):
    found = loss(torch.tensor([[prediction]]), torch.tensor([[target]]))
    assert_close(found, torch.tensor([[float(expected)]]))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 3, 2, 1)])
def test_a_dense_layer_gives_the_same_for_any_memory_layout(order):
    layer, values = seeded(Dense(2, 3, 5)), draw(2, 4, 6, 3)
    layer.bias.detach().add_(draw(2, 1, 5))
    expected = values @ layer.weight[:, None] + layer.bias[:, None]
    assert_close(layer(values.permute(order).contiguous().permute(order)), expected)
