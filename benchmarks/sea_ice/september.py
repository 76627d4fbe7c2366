"""RMSE of the Arctic's September mean, beside the groups of Bushuk et al. (2024).

Only forecasts that cover all twenty years are ranked. Our settings were chosen on issues before
2011, so 2011-2020 is shown apart.
"""

import pandas as pd

from benchmarks.sea_ice import data
from benchmarks.sea_ice.memory import Runner
from benchmarks.sea_ice.scoring import with_outcomes
from iceblink.models.contract import OPERATIONAL
from iceblink.models.sea_ice.catalogue import MODELS
from iceblink.models.sea_ice.observations import from_tables

YEARS = range(2001, 2021)
STARTS = (6, 7, 8, 9)
COMBINATIONS = ("median_bc", "median_bc_stat")


def ours(nsidc: dict[str, pd.DataFrame]) -> pd.DataFrame:
    issues = [pd.Timestamp(year, month, 1) for year in YEARS for month in STARTS]
    forecasts = Runner({"nsidc": nsidc}, MODELS).hindcast([OPERATIONAL], issues)
    rows = with_outcomes(forecasts, from_tables(nsidc, pd.Timestamp("2021-01-01")).monthly)
    rows = rows[(rows["target"] == "north") & (rows["valid"].dt.month == 9)]
    issued = rows["issued"].dt
    return rows.assign(group="iceblink", year=issued.year, start=issued.month)


def groups(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[(table["group"] != "MM") | table["model"].isin(COMBINATIONS)]
    return rows[rows["year"].isin(YEARS)].assign(
        start=rows["init"].str[:2].astype(int),
        squared=(rows["forecast_mkm2"] - rows["observed_mkm2"]) ** 2,
    )


def rmse(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.pivot_table("squared", ["group", "model"], "start") ** 0.5


def main() -> None:
    folder = data.parser(__doc__).parse_args().data
    published = groups(pd.read_csv(folder / "sea-ice" / "bushuk2024_september_forecasts.csv"))
    rows = pd.concat([ours(data.nsidc(folder)), published], ignore_index=True)
    rows = rows[rows.groupby(["model", "start"])["year"].transform("nunique") == len(YEARS)]
    table = pd.concat(
        {"2001-2020": rmse(rows), "2011-2020": rmse(rows[rows["year"] > 2010])}, axis=1
    )
    print(table.sort_values(("2001-2020", 8)).round(3).to_string(na_rep=""), end="\n\n")
    single = table.drop(["MM", "reference"])
    ranks = pd.DataFrame({"rank": single.rank().loc["iceblink", OPERATIONAL], "of": single.count()})
    print(ranks.astype(int).T.to_string())


if __name__ == "__main__":
    main()
