"""The exact BLR posterior beside the sampler that Ali et al. used: NUTS, 500 draws a lead.

python -m benchmarks.papers_sea_ice.mcmc [DATA]
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from pyro import infer

from benchmarks.papers_sea_ice.protocols import (
    ALI_LEADS,
    ALI_TARGETS,
    ali_observations,
)
from benchmarks.sea_ice import data
from iceblink.models.arrays import Arrays, Floats
from iceblink.models.baselines import Normal
from iceblink.models.sea_ice.published.fitting import Recipe, fit, forecast
from iceblink.models.sea_ice.published.linear import design
from iceblink.models.sea_ice.published.recipes import PAPER, VAGUE_PRIOR
from iceblink.models.sea_ice.published.rows import Rows


def sample(inputs: Floats, target: Floats, prior: float, draws: int, seed: int) -> Floats:
    """Draws of the coefficients and, last, the log of the noise's standard deviation."""
    rows, outcomes = torch.tensor(inputs), torch.tensor(target)

    def potential(state: dict[str, torch.Tensor]) -> torch.Tensor:
        coefficients, log_noise = state["all"][:-1], state["all"][-1]
        misfit = (outcomes - rows @ coefficients).square().sum()
        misfit = misfit + coefficients.square().sum() / prior**2
        return sum(rows.shape) * log_noise + misfit * torch.exp(-2 * log_noise) / 2

    start = {"all": torch.zeros(rows.shape[1] + 1, dtype=torch.float64)}
    untyped: Any = infer
    kernel = untyped.NUTS(potential_fn=potential, full_mass=True)
    chain = untyped.MCMC(kernel, draws, min(draws, 300), initial_params=start, disable_progbar=True)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        chain.run()
    return np.asarray(chain.get_samples()["all"])


@dataclass(frozen=True)
class Sampled:
    """The model of `BayesianLinear` for one lead, with no use of its closed form."""

    prior: float
    draws: int = 500

    def fit(self, rows: Rows, seed: int) -> Arrays:
        return {"draws": sample(design(rows), rows.targets[:, 0], self.prior, self.draws, seed)}

    def predict(self, fitted: Arrays, rows: Rows) -> Normal:
        means = design(rows) @ fitted["draws"][:, :-1].T
        variance = means.var(axis=1, keepdims=True) + np.exp(2 * fitted["draws"][:, -1]).mean()
        return Normal(means.mean(axis=1, keepdims=True), np.sqrt(variance))


def main() -> None:
    ice, recipe = ali_observations(data.parser(__doc__).parse_args().data), PAPER["blr"]
    origins = ice.monthly.index.get_indexer(ALI_TARGETS) - 1
    exact, sampled = (
        forecast(each, fit(each, ice.before(ALI_TARGETS[0]), seed=0), ice, origins)
        for each in (recipe, Recipe(Sampled(VAGUE_PRIOR), recipe.form))
    )
    table = {
        "largest gap between the means": np.abs(sampled.mean - exact.mean).max(axis=(0, 2)),
        "exact spread": exact.spread.mean(axis=(0, 2)),
        "sampled spread": sampled.spread.mean(axis=(0, 2)),
    }
    print(pd.DataFrame(table, index=range(1, ALI_LEADS + 1)).T.round(4).to_string())


if __name__ == "__main__":
    main()
