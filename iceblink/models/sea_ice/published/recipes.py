"""The nine models by name: as their papers have them, and in the stronger form that is issued."""

from dataclasses import replace
from typing import Literal

from iceblink.models.networks.trainer import Training
from iceblink.models.sea_ice.published.fitting import Method, Recipe
from iceblink.models.sea_ice.published.gaussian_process import GaussianProcess
from iceblink.models.sea_ice.published.grnn import GeneralRegression
from iceblink.models.sea_ice.published.hmm import HiddenMarkov
from iceblink.models.sea_ice.published.linear import BayesianLinear, LeastSquares
from iceblink.models.sea_ice.published.networks import Network, ali_lstm, bilstm, cnn_lstm, lstm
from iceblink.models.sea_ice.published.rows import Form

_ALI = Form("levels", window=1, leads=6, pooled=False, leads_together=False)
_SUREJA = Form("levels", pooled=False, weather=False)
_SUREJA_TRAINING = Training(epochs=50, batch_size=8, learning_rate=1e-4)
VAGUE_PRIOR = 1000.0
_EXACT = 1000  # More rows than the paper's table has.

PAPER = {
    "mlr": Recipe(LeastSquares(), _ALI),
    # The paper gives neither this network's widths nor its training.
    "ali-lstm": Recipe(Network(ali_lstm, 64, 3, Training(300, 32, 3e-3, patience=40)), _ALI),
    "grnn": Recipe(GeneralRegression(widths=(0.01,), relevance=False), _ALI),
    "hmm": Recipe(
        HiddenMarkov(iterations=100),
        Form("changes", leads=6, pooled=False, weather=False),
    ),
    "gpr": Recipe(
        GaussianProcess(
            noise=0.1, isotropic=True, restarts=10, iterations=25, block=_EXACT, inducing=_EXACT
        ),
        _ALI,
    ),
    "blr": Recipe(BayesianLinear(priors=(VAGUE_PRIOR,)), _ALI),
    "cnn-lstm": Recipe(Network(cnn_lstm, 64, 1, _SUREJA_TRAINING, hold_out=False), _SUREJA),
    "bilstm": Recipe(Network(bilstm, 128, 1, _SUREJA_TRAINING, hold_out=False), _SUREJA),
    "lstm": Recipe(Network(lstm, 128, 1, _SUREJA_TRAINING, hold_out=False), _SUREJA),
}

_TRAINING = Training(14, 128, 1e-2, patience=8, weight_decay=0.1, anneal=True)
_METHODS: dict[str, Method] = {
    "mlr": LeastSquares(),
    "ali-lstm": Network(ali_lstm, 32, 3, _TRAINING),
    "grnn": GeneralRegression(),
    "hmm": HiddenMarkov(),
    "gpr": GaussianProcess(),
    "blr": BayesianLinear(),
    "cnn-lstm": Network(cnn_lstm, 32, 3, _TRAINING),
    "bilstm": Network(bilstm, 32, 2, _TRAINING),
    "lstm": Network(lstm, 32, 3, _TRAINING),
}

Size = Literal["full", "small"]


def stronger(size: Size = "full") -> dict[str, Recipe]:
    """The issued recipes. Small ones fit in a moment, for the demo and the tests."""
    return {name: Recipe(_sized(method, size), Form()) for name, method in _METHODS.items()}


def _sized(method: Method, size: Size) -> Method:
    if size == "full":
        return method
    if isinstance(method, Network):
        brief = replace(method.training, epochs=1, batch_size=256, learning_rate=0.03)
        return replace(method, units=8, members=1, training=brief)
    if isinstance(method, GaussianProcess):
        return replace(method, block=64, blocks=4, inducing=32)
    return replace(method, iterations=5) if isinstance(method, HiddenMarkov) else method
