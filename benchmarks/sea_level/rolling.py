"""Monthly hindcasts by the product's own code, with the gauges' usual delay and with none."""

import pandas as pd
from tqdm import tqdm

from benchmarks.sea_level import common
from iceblink.alerts.assess import usual_level
from iceblink.models.contract import QUANTILES
from iceblink.models.scores import probability_beyond
from iceblink.products.sea_level import HIGH_WATER, RAREST
from iceblink.service.verifying import observations

GAP_MONTHS = 15


def eligible(truth: pd.DataFrame, first: pd.Timestamp) -> pd.Index:
    """Eight years of data before the first origin, and six after."""
    before, after = truth[truth.index < first].count(), truth[truth.index >= first].count()
    return truth.columns[(before >= 96) & (after >= 72)]


def alerts(rows: pd.DataFrame) -> pd.DataFrame:
    """How often the default rule's event is called at lead 1, and how often it then happens."""
    rows = rows[(rows["model"] == "operational") & (rows["lead"] == 1)]
    level = usual_level(rows, HIGH_WATER.percentile or 0, RAREST).to_numpy()
    chance = probability_beyond(rows[list(QUANTILES)].to_numpy(), level, below=False)
    called, happened = chance >= HIGH_WATER.probability, rows["observed"] > level
    table = pd.DataFrame({"called": called, "happened": happened, "right": happened.where(called)})
    by_quarter = table.astype(float).groupby(rows["valid"].dt.quarter.rename("quarter")).mean()
    return pd.concat([by_quarter, table.astype(float).mean().to_frame("all").T]).round(3)


def report(rows: pd.DataFrame, gauges: pd.Index, delay: int) -> None:
    at_gauges = rows[rows["target"].isin(gauges)]
    print(f"\nGauges, {delay} months late\n{common.scores(at_gauges).to_string()}")
    if delay:
        last = common.scores(at_gauges[at_gauges["lead"] == 0], ["model"])
        print(f"\nThe last month of the gap alone\n{last.to_string()}")
    if len(regions := rows[rows["target"].str.startswith("region-")]):
        print(f"\nRegions\n{common.scores(regions).to_string()}")
    if "operational" in set(rows["model"]):
        print(f"\nThe default alert\n{alerts(at_gauges).to_string()}", flush=True)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--coast", choices=common.HEIGHTS, default="mediterranean")
    parser.add_argument("--from", dest="first", type=pd.Timestamp, default="2011-01")
    parser.add_argument("--to", dest="last", type=pd.Timestamp, default="2021-12")
    parser.add_argument("--score-until", default="2100", help="the last year or month scored")
    parser.add_argument("--every", type=int, default=1, help="months between origins")
    parser.add_argument("--delay", type=int, nargs="+", default=(0, GAP_MONTHS))
    parser.add_argument("--model", nargs="+", default=("damped-persistence", "operational"))
    given = parser.parse_args()
    path, origins = common.extraction(given.data), pd.date_range(given.first, given.last, freq="MS")
    truth = common.reported(path)
    for delay in given.delay:
        with common.home_with(given.data, months_late=delay, coast=given.coast) as home:
            issues = tqdm(origins[:: given.every], disable=None)
            rows = pd.concat([common.forecasts(home, issued, given.model) for issued in issues])
            seen = observations(home, "sea-level").pivot(
                index="valid", columns="target", values="value"
            )
        gauges, regions = eligible(truth, given.first), seen.filter(like="region-")
        both = truth[gauges].join(regions[eligible(regions, given.first)])[: given.score_until]
        report(common.with_truth(rows, both, both), gauges, delay)


if __name__ == "__main__":
    main()
