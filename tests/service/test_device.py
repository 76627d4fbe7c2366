from dataclasses import replace

import numpy as np
import pytest
from support import run_cycle

from iceblink.errors import BadInput
from iceblink.models.contract import Model
from iceblink.models.networks import trainer
from iceblink.models.networks.device import DEVICE
from iceblink.models.networks.layers import mlp
from iceblink.models.networks.samples import Feed, Samples
from iceblink.settings import load_settings


def test_the_device_setting_reaches_any_products_network(river_home, monkeypatch):
    asked = []

    def feed(samples, members, device):
        asked.append(device)
        return Feed(samples, members, "cpu")

    def fit(job):
        samples = Samples(np.ones((4, 1)), np.ones(4))
        return trainer.train(mlp(1, [1, 1]), samples, trainer.Training(1), seed=0).weights

    monkeypatch.setattr(trainer, "Feed", feed)
    home = river_home(device="cpu:0")
    product = home.product("river")
    models = [*product.models(), Model("network", lambda job: job.weights("network"), fit)]
    home._products["river"] = replace(product, models=lambda: models)
    run_cycle(home, "river")
    assert set(asked) == {"cpu:0"} and DEVICE.get() == "cpu"


def test_an_unknown_device_is_refused(tmp_path):
    with pytest.raises(BadInput, match="bad setting device"):
        load_settings(tmp_path, device="gpu")
