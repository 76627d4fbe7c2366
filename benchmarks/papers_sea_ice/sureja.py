"""Tables 1 and 2 of Sureja 2024 beside our rerun, and the same networks in their stronger form.

python -m benchmarks.papers_sea_ice.sureja [DATA]
"""

import numpy as np
import pandas as pd

from benchmarks.papers_sea_ice import printed
from benchmarks.papers_sea_ice.protocols import (
    SUREJA_ISSUES,
    SUREJA_MONTHS,
    SUREJA_TRAINING_ENDS,
    sureja_observations,
    sureja_scores,
)
from benchmarks.sea_ice import data
from iceblink.models.sea_ice.observations import Observations
from iceblink.models.sea_ice.published.fitting import Recipe, fit, forecast
from iceblink.models.sea_ice.published.recipes import PAPER, stronger

ORIGINS = SUREJA_MONTHS.get_indexer(SUREJA_ISSUES) - 1


def rerun(recipe: Recipe, ice: Observations, training_ends: pd.Timestamp) -> pd.DataFrame:
    weights = fit(recipe, ice.before(training_ends), seed=0)
    return sureja_scores(ice, forecast(recipe, weights, ice, ORIGINS).mean.clip(min=0))


def last_ten_years(ice: Observations) -> pd.DataFrame:
    """The baseline: the mean of each calendar month over the ten years before."""
    means = np.mean([ice.monthly.shift(12 * years) for years in range(1, 11)], axis=0)
    return sureja_scores(ice, means[ORIGINS[:, None] + np.arange(1, 13)])


def main() -> None:
    ice = sureja_observations(data.parser(__doc__).parse_args().data)
    baseline = last_ten_years(ice)
    tables = {("mean of ten years", ""): baseline}
    for name, figures in printed.SUREJA.items():
        tables[name, "printed"] = pd.DataFrame(figures, baseline.index, baseline.columns)
        tables[name, "rerun"] = rerun(PAPER[name], ice, SUREJA_TRAINING_ENDS)
        # This form holds out its own validation months, so it is given the paper's too.
        tables[name, "stronger"] = rerun(stronger()[name], ice, SUREJA_ISSUES[0])
    for metric, table in pd.concat(tables).groupby(level=2, sort=False):
        print(f"\n{metric}, mean over leads\n{table.droplevel(2).round(3).to_string()}")


if __name__ == "__main__":
    main()
