"""Every model on the issues that settings are chosen on. Nothing after 2010 is read.

For each model that is no member of `operational`, also the RMSE ratio after mixing in a fifth.
"""

from dataclasses import replace

import pandas as pd

from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import Runner
from benchmarks.sea_ice.scoring import KEY, REFERENCE, skill
from iceblink.models.contract import OPERATIONAL
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.observations import from_tables
from iceblink.models.sea_ice.published.catalogue import catalogue

END = pd.Timestamp("2011-01-01")
ISSUES = list(pd.date_range("1996-01-01", "2010-12-01", freq="MS"))
MIXED_IN = 0.2


def every_five_years(issued: pd.Timestamp) -> pd.Timestamp:
    return pd.Timestamp(issued.year - (issued.year - 1996) % 5, 1, 1)


def mixed_with_operational(forecasts: pd.DataFrame) -> pd.DataFrame:
    blend = forecasts.loc[forecasts["model"] == OPERATIONAL, [*KEY, "mean"]]
    rows = forecasts.merge(blend, on=KEY, suffixes=("", "_blend"))
    mixed = MIXED_IN * rows["mean"] + (1 - MIXED_IN) * rows["mean_blend"]
    return rows.assign(mean=rows["mean"].where(rows["model"] == REFERENCE, mixed))


def main() -> None:
    parser = data.parser(__doc__)
    parser.add_argument("--published", action="store_true", help="add the papers' nine models")
    arguments = parser.parse_args()
    nsidc = data.nsidc(arguments.data)
    published = catalogue() if arguments.published else []
    models = [*MODELS, *(replace(model, refit=every_five_years) for model in published)]
    forecasts = Runner({"nsidc": nsidc}, models).hindcast([m.name for m in models], ISSUES)
    monthly = from_tables(nsidc, END).monthly
    table = skill(forecasts, monthly)
    mixed = skill(mixed_with_operational(forecasts), monthly)["rmse"]
    table["mixed in"] = mixed[[model.name for model in published]]
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
