import numpy as np

from iceblink.models.networks.trainer import Training
from iceblink.models.sea_level import gru

MONTH = np.arange(240)[:, None]
RANDOM = np.random.default_rng(0)
WEATHER = RANDOM.normal(0, 10, (240, 2))
SIGNALS = 80 * np.sin(MONTH * np.pi / 6 + np.array([0, 2])) + 0.3 * MONTH + WEATHER


def test_the_network_is_the_papers():
    design = gru.Design(gru.PAPER_TRAINING)
    recurrent, dropout, _ = design.network(regions=2)
    assert (len(recurrent.weight), recurrent.units) == (2 * 5, 80)
    assert type(dropout).__name__ == "Dropout"


def test_each_region_learns_its_own_season():
    design = gru.Design(Training(40, 64, 2e-2), units=8, window=6, repetitions=2, horizon=6)
    inputs = gru.windows(SIGNALS, np.full_like(SIGNALS, np.nan), design.window)
    targets = gru.scaled(SIGNALS).values
    training, validation, test = gru.split(SIGNALS, (0.85, 0.9))
    assert [part[:, 0].sum() for part in (training, validation, test)] == [204, 12, 24]
    parts = (np.where(part, targets, np.nan) for part in (training, validation))
    weights, _ = gru.fit(inputs, *parts, design, seed=0)
    six_ahead = gru.forecast(inputs[:, 215:-6], weights, design)[..., 5].T
    assert np.sqrt(np.mean((six_ahead - targets[221:]) ** 2)) < 0.35


def test_heights_that_say_nothing_fall_back_to_the_gauges():
    heights = SIGNALS - WEATHER * [0, 1] + RANDOM.normal(0, 3, (240, 2))
    assert gru.heights_help(SIGNALS, heights).tolist() == [True, False]
    assert not gru.heights_help(SIGNALS, heights * np.nan).any()
