"""Each year's fCO2 in the box from earlier years only, unfiltered, by the product's own steps.

Settings were chosen with `--years 2008 2015`.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.carbon.homes import TABLE, home_with, parser, rmse, samples_in_box
from iceblink.models.carbon.baseline import estimate_baseline
from iceblink.models.carbon.catalogue import estimate_rows
from iceblink.models.carbon.estimates import Estimates
from iceblink.models.carbon.geography import position_km
from iceblink.models.carbon.observations import BASELINE
from iceblink.models.contract import OPERATIONAL, QUANTILES
from iceblink.models.scores import NORMAL_QUANTILES, crps
from iceblink.products.carbon import Options, setup_for
from iceblink.service.fitting import Workshop
from iceblink.service.home import Home
from iceblink.service.issuing import Order, workshop_for
from iceblink.storage.points import sample

FIELDS = ("sst_ersstv5_2010_2020.nc", "sss_woa18_clim.nc", "land_fraction_1deg.nc")


def january(home: Home, year: int) -> Workshop:
    return workshop_for(home, Order("carbon", pd.Timestamp(year, 1, 1), "hindcast"))


def scored(name: str, rows: pd.DataFrame, found: Estimates) -> pd.DataFrame:
    quantiles = dict(zip(QUANTILES, found.quantiles.T, strict=True))
    table = rows.assign(case=name, mean=found.mean, deviation=found.deviation, **quantiles)
    for _, month in table.groupby("time"):
        places, deviation = position_km(month), month["deviation"].to_numpy()
        variance = deviation @ found.coherence.correlation(cdist(places, places)) @ deviation
        error = (month["fco2_uatm"] - month["mean"]).sum()
        table.loc[month.index[0], "together"] = error / np.sqrt(variance)
        table.loc[month.index[0], "apart"] = error / np.linalg.norm(deviation)
    return table


def from_the_table(workshop: Workshop, rows: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """What `iceblink estimate` gives with the month's predictors, and with nothing of the month."""
    setup, job = setup_for(Options()), workshop.job(workshop.model(OPERATIONAL))
    given = rows.drop(columns="fco2_uatm")
    blind = rows[["time", "lat", "lon"]].assign(xco2_ppm=np.nan)
    yield scored("mapping", rows, estimate_rows(setup, job, given))
    yield scored("forecast, table only", rows, estimate_rows(setup, job, blind))
    yield scored(BASELINE, rows, estimate_baseline(workshop.weights(BASELINE), rows))


def from_the_issue(workshop: Workshop, rows: pd.DataFrame) -> pd.DataFrame:
    """The maps of January's issue, leads 1 to 12, from forecast fields."""
    model = workshop.model(OPERATIONAL)
    assert model.predict is not None
    grid = model.predict(workshop.job(model)).grid
    assert grid is not None
    found = sample(grid, rows.assign(valid=rows["time"], field="fco2"))
    return rows.join(found[["mean", *QUANTILES]], how="inner").assign(case="forecast, issued maps")


def summary(rows: pd.DataFrame) -> pd.Series:
    errors, truth = rows["mean"] - rows["fco2_uatm"], rows["fco2_uatm"]
    scores = {
        "rows": len(rows),
        "rmse": rmse(errors),
        "bias": errors.mean(),
        "crps": crps(rows[list(QUANTILES)].to_numpy(), truth.to_numpy()).mean(),
        "80% covers": 100 * truth.between(rows["q10"], rows["q90"]).mean(),
    }
    for name in ("together", "apart"):
        scores[f"month sums, {name}"] = (
            100 * (rows[name].dropna().abs() < NORMAL_QUANTILES[-2]).mean()
        )
    return pd.Series(scores | errors.groupby(rows["time"].dt.year).agg(rmse).to_dict())


def measure(data: Path, years: range) -> pd.DataFrame:
    samples, table = samples_in_box(data), [data / TABLE]
    by_year = {year: samples[samples["time"].dt.year == year] for year in years}
    with home_with(pco2=table) as home:
        parts = [it for year in years for it in from_the_table(january(home, year), by_year[year])]
    with home_with(pco2=table, grid=[data / "carbon/grids" / name for name in FIELDS]) as home:
        parts += [from_the_issue(january(home, year), by_year[year]) for year in years]
    cases = pd.concat(parts, ignore_index=True).groupby("case", sort=False)
    return pd.DataFrame({case: summary(rows) for case, rows in cases})


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--years", nargs=2, type=int, default=(2016, 2020))
    given = arguments.parse_args()
    print(measure(given.data, range(given.years[0], given.years[1] + 1)).round(2).to_string())


if __name__ == "__main__":
    main()
