"""Table 2 of Ali et al. 2022 beside our rerun, and the same methods in their stronger form.

python -m benchmarks.papers_sea_ice.ali [DATA]
"""

import numpy as np
import pandas as pd

from benchmarks.papers_sea_ice import printed
from benchmarks.papers_sea_ice.protocols import (
    ALI_LEADS,
    ALI_TARGETS,
    ali_observations,
    ali_scores,
)
from benchmarks.sea_ice import data
from iceblink.models.sea_ice.observations import Observations
from iceblink.models.sea_ice.published.fitting import Recipe, fit, forecast
from iceblink.models.sea_ice.published.recipes import PAPER, stronger


def rerun(recipe: Recipe, ice: Observations) -> pd.DataFrame:
    """Fit once on the months before the test targets, then forecast each target at each lead."""
    weights = fit(recipe, ice.before(ALI_TARGETS[0]), seed=0)
    targets = ice.monthly.index.get_indexer(ALI_TARGETS)
    by_lead = [
        forecast(recipe, weights, ice, targets - lead).mean[:, lead - 1, 0]
        for lead in range(1, ALI_LEADS + 1)
    ]
    return ali_scores(ice, np.column_stack(by_lead))


def main() -> None:
    ice = ali_observations(data.parser(__doc__).parse_args().data)
    last_year = ice.monthly.shift(12).loc[ALI_TARGETS].to_numpy()
    baseline = ali_scores(ice, last_year.repeat(ALI_LEADS, axis=1))
    tables = {("same month last year", ""): baseline}
    for name, figures in printed.ALI.items():
        tables[name, "printed"] = pd.DataFrame(figures, baseline.index, baseline.columns)
        if name == "gpr":
            notebook = [printed.ALI_GPR_NOTEBOOK]
            tables[name, "notebook"] = pd.DataFrame(notebook, pd.Index(["RMSE"]), baseline.columns)
        tables[name, "rerun"] = rerun(PAPER[name], ice)
        tables[name, "stronger"] = rerun(stronger()[name], ice)
    for metric, table in pd.concat(tables).groupby(level=2, sort=False):
        by_lead = table.droplevel(2).assign(mean=table.mean(axis=1).to_numpy())
        print(f"\n{metric} by lead\n{by_lead.round(4).to_string()}")


if __name__ == "__main__":
    main()
