"""The paper's R under its own protocol, beside twelve monthly means.

Regional signals of 1993-2020 are filled and detrended whole, then split 85/5/10 in time. The
season stays in, so R mostly measures the season. The product's own scores are in `rolling`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.sea_level import common
from iceblink.models.arrays import Floats
from iceblink.models.contract import Job
from iceblink.models.sea_level import gru
from iceblink.models.sea_level.altimetry import Altimetry
from iceblink.models.sea_level.bridge import Setting, Variances, learn_gauge_variances
from iceblink.models.sea_level.climate import calendar_means
from iceblink.models.sea_level.coast import MEDITERRANEAN, centre
from iceblink.models.sea_level.inputs import regions_of
from iceblink.models.sea_level.outlook import estimate
from iceblink.models.sea_level.published import regional_heights
from iceblink.models.sea_level.records import SIGNALS_START, Gauges, build_records, mended_signals
from iceblink.products.sea_level import Options, plan_for
from iceblink.service.issuing import Order, workshop_for

END = pd.Timestamp("2021-01-01")
LEADS = (1, 12, 24, 36)
SHARES = (0.85, 0.90)
FEWEST_MONTHS = 160
PAPER_MEAN_R = 0.63


class Detrended(Setting):
    """The protocol has taken the slow changes out, so the model is not to look for them."""

    def expected_rise(self, target: str, months: int) -> Floats:
        return np.zeros(months)


def regional_data(job: Job) -> tuple[pd.DataFrame, pd.DataFrame, Floats]:
    """The detrended signals, each region's position, and its median height."""
    plan, regions = plan_for(Options(), MEDITERRANEAN), regions_of(job)
    gauges, altimetry = plan.gauges(job.view), plan.altimetry(job.view)
    assert regions is not None and isinstance(altimetry, Altimetry)
    members = regions.gauges(gauges.sites)
    signals = mended_signals(gauges, members)[1][SIGNALS_START:]
    signals = signals.loc[:, signals.count() >= FEWEST_MONTHS]
    places = [centre(gauges.sites.loc[members[r], ["lat", "lon"]].to_numpy()) for r in signals]
    sites = pd.DataFrame(places, signals.columns, ["lat", "lon"]).assign(name="", flagged=False)
    heights = regional_heights(altimetry, regions)[signals.columns].to_numpy()[-len(signals) :]
    return signals - gru.scaled(signals.to_numpy()).line, sites, heights


def by_gru(signals: Floats, heights: Floats, design: gru.Design) -> dict[int, Floats]:
    inputs = gru.windows(
        signals, np.where(gru.heights_help(signals, heights), heights, np.nan), design.window
    )
    scaled = gru.scaled(signals)
    training, validation, _ = (
        np.where(m, scaled.values, np.nan) for m in gru.split(signals, SHARES)
    )
    weights, _ = gru.fit(inputs, training, validation, design, seed=0)
    ahead = gru.forecast(inputs, weights, design)
    return {lead: scaled.scale * np.roll(ahead[:, :, lead - 1].T, lead, axis=0) for lead in LEADS}


def by_process(
    signals: pd.DataFrame, sites: pd.DataFrame, test: np.ndarray, detrended: bool
) -> dict[int, Floats]:
    """The product's model with no delay, where it needs no altimetry. Refitted every year."""
    results = {lead: np.full(signals.shape, np.nan) for lead in LEADS}
    fits: dict[int, Variances] = {}
    for month in sorted({row - lead + 1 for row in np.nonzero(test)[0] for lead in LEADS}):
        known = signals.iloc[:month].dropna(how="all", axis=1)
        records = build_records(Gauges(sites, known, known, [], {}), {})
        setting = (Detrended if detrended else Setting)(records, None)
        if month // 12 not in fits:
            learnt = learn_gauge_variances(setting)
            fits[month // 12] = Variances(learnt.assign(trend=0, years=0) if detrended else learnt)
        mean = pd.DataFrame(
            estimate(setting, fits[month // 12]).mean, columns=setting.records.levels.columns
        )
        for lead in (lead for lead in LEADS if month + lead <= len(signals)):
            results[lead][month + lead - 1] = mean.iloc[month + lead - 1].reindex(signals.columns)
    return results


def paper_r(signals: pd.DataFrame, test: np.ndarray, forecasts: dict[int, Floats]) -> pd.DataFrame:
    """[region, lead] of sqrt(1 - SSE/SST), and 0 where that has no root."""
    truth = signals.where(test)
    if any(np.isnan(each[test]).any() for each in forecasts.values()):
        raise SystemExit("a test month has no forecast")
    errors = pd.DataFrame({lead: ((truth - each) ** 2).sum() for lead, each in forecasts.items()})
    return (1 - errors.div(((truth - truth.mean()) ** 2).sum(), axis=0)).clip(lower=0) ** 0.5


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument(
        "--windows", type=int, nargs="*", default=[12], help="the paper: 1 3 6 ... 36"
    )
    parser.add_argument("--learning-rate", type=float, default=gru.PAPER_TRAINING.learning_rate)
    given = parser.parse_args()
    with common.home_with(given.data, months_late=0) as home:
        workshop = workshop_for(home, Order("sea-level", END, "hindcast"))
        signals, sites, heights = regional_data(workshop.job(workshop.model("gru")))
    values = signals.to_numpy()
    training, validation, test = gru.split(values, SHARES)
    for name, detrended in {"pooled": False, "pooled, no slow terms": True}.items():
        r = paper_r(signals, validation, by_process(signals, sites, validation, detrended))
        print(f"On the validation months, {name}: {r.mean().mean():.3f}")
    means = calendar_means(np.where(training, values, np.nan))
    models = {
        "twelve means": dict.fromkeys(LEADS, means),
        "pooled": by_process(signals, sites, test, detrended=False),
        "pooled, no slow terms": by_process(signals, sites, test, detrended=True),
    }
    for window in given.windows:
        design = gru.Design(
            replace(gru.PAPER_TRAINING, learning_rate=given.learning_rate), window=window
        )
        models[f"gru {window}"] = by_gru(values, heights, design)
    tables = {name: paper_r(signals, test, forecasts) for name, forecasts in models.items()}
    print(pd.DataFrame({name: r.mean(axis=1) for name, r in tables.items()}).round(2).to_string())
    by_lead = pd.DataFrame({name: r.mean() for name, r in tables.items()}).T
    print(by_lead.assign(mean=by_lead.mean(axis=1), paper=PAPER_MEAN_R).round(3).to_string())


if __name__ == "__main__":
    main()
