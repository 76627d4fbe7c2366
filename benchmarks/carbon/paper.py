"""The paper's protocol: its subset split at random, and beside it whole years left out."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.carbon.homes import TABLE, home_with, parser, rmse
from iceblink.models.arrays import Array
from iceblink.models.carbon import ensemble, paper
from iceblink.models.carbon.features import has_all
from iceblink.models.carbon.members import Effort
from iceblink.models.carbon.observations import within
from iceblink.products.carbon import Options, setup_for

TEST_SHARE = 0.25
PRINTED = {"z1": 21.19, "z2": 22.46, "z3": 26.14}


def subset(samples: pd.DataFrame) -> pd.DataFrame:
    rows = within(samples, Options().box)
    kept = rows["time"].dt.year.between(2013, 2017) & (rows["lat"] > 66)
    return paper.usable(rows.loc[kept], "z3").reset_index(drop=True)


def errors(
    rows: pd.DataFrame, test: Array, search: paper.Search, seed: int
) -> Iterator[tuple[str, pd.Series]]:
    """Nothing but the subset's own training rows is learnt from."""
    known, asked = rows[~test], rows[test]
    state = ensemble.fit_ensemble(known, Effort(), seed)
    found = ensemble.estimate(state, asked.drop(columns="fco2_uatm"), known)
    yield "operational", found.mean - asked["fco2_uatm"]
    for variant in ("z2", "z3"):
        fitting, own = paper.usable(known, variant), asked[has_all(asked, paper.VARIANTS[variant])]
        validation = np.random.default_rng([seed, 1]).random(len(fitting)) < TEST_SHARE
        network = paper.fit_network(fitting, variant, validation, search, seed)
        yield variant, paper.estimate_network(network, own, variant).mean - own["fco2_uatm"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=5)
    sizes = "trials, executions, layers, units; the paper's are 17 5 20 512"
    arguments.add_argument("--search", nargs=4, type=int, default=(6, 2, 4, 128), help=sizes)
    given = arguments.parse_args()
    with home_with(pco2=[given.data / TABLE]) as home:
        rows = subset(setup_for(Options())(home.present_view(home.product("carbon"))).samples)
    years, search = rows["time"].dt.year.to_numpy(), paper.Search(*given.search)
    draws = [np.random.default_rng(seed).permutation(len(rows)) for seed in range(given.splits)]
    protocols = {
        "random split": [draw < TEST_SHARE * len(rows) for draw in draws],
        "years left out": [years == year for year in np.unique(years)],
    }
    print(f"{len(rows)} rows. RMSE on the test rows in uatm; the paper prints {PRINTED}")
    for protocol, tests in protocols.items():
        runs = [dict(errors(rows, test, search, seed)) for seed, test in enumerate(tests)]
        for model in runs[0]:
            each = ", ".join(f"{rmse(run[model]):.1f}" for run in runs)
            print(
                f"{protocol}, {model}: {rmse(pd.concat(run[model] for run in runs)):.2f} ({each})"
            )


if __name__ == "__main__":
    main()
