"""The fitted parts of the visibility product, each learnt from one view."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, nest, unnest
from iceblink.models.contract import Job, View
from iceblink.models.visibility import (
    calibration,
    chains,
    dbn,
    features,
    humidity,
    levels,
    network,
    weather,
)
from iceblink.models.visibility.diagnosis import FEWEST_REPORTS, diagnose, fit_diagnosis
from iceblink.models.visibility.metrics import ranked_probability

DBN_SHARE, CHILDREN_TRUST = 0.1, 0.75
HISTORY_CELLS, HISTORY_DAYS, PAIRED_DAYS, MOST_PAIRED_CELLS = 24, 3 * 365, 365, 200
STEP_HOURS = {"daily": 24, "six_hourly": 6}
TRANSITION_MEMORY = 300
JUDGED_DAYS, LARGEST_JUDGED_SHARE = 30, 0.2


@dataclass(frozen=True)
class Knowledge:
    """What turns forecast weather into a first guess."""

    diagnosis: Arrays
    six_hourly: dbn.Dbn
    climatology: Array

    @classmethod
    def of(cls, job: Job) -> "Knowledge":
        six_hourly = current_dbn(job, "six_hourly")
        return cls(job.weights("diagnosis"), six_hourly, job.weights("climatology")["levels"])

    def guess(
        self, rows: pd.DataFrame, steps: int, start: Array | None = None
    ) -> calibration.Guess:
        """`rows` hold all tracks' first step, then their second. `start` is the belief before."""
        month = rows["time"].dt.month.to_numpy() - 1
        bins = dbn.discretise(features.six_factors(rows)).reshape(steps, -1, len(features.FACTORS))
        evidence = dbn.likelihoods(self.six_hourly, bins, CHILDREN_TRUST)
        first_month = month[: evidence.shape[1]]
        start = self.six_hourly.start[first_month] if start is None else start
        for number in np.unique(first_month):
            own, transition = first_month == number, self.six_hourly.transitions[number]
            evidence[:, own] = dbn.smooth(start[own], transition, evidence[:, own])[0]
        chances = (1 - DBN_SHARE) * diagnose(self.diagnosis, rows, local=False)
        chances += DBN_SHARE * evidence.reshape(chances.shape)
        return calibration.Guess(rows, chances, self.climatology[month])


def _split_recent(view: View) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The reports to learn from, and the last month's to judge by, if they can be spared."""
    reports = view.once(weather.all_reports)
    recent = reports["time"] > view.issued - pd.Timedelta(days=JUDGED_DAYS)
    recent &= recent.mean() <= LARGEST_JUDGED_SHARE
    return reports[~recent], reports[recent]


def fit_reports(job: Job, effort: float) -> Arrays:
    return fit_diagnosis(_split_recent(job.view)[0], job.seed, effort)


def score_diagnosis(job: Job, fitted: Arrays) -> float:
    recent = _split_recent(job.view)[1]
    if len(recent) < FEWEST_REPORTS:
        raise NotEnoughData("there are too few recent reports to compare two fits")
    below = levels.cumulative(diagnose(fitted, recent))
    return ranked_probability(below, levels.possible_levels(recent))


def fit_climatology(job: Job) -> Arrays:
    return {"levels": levels.monthly_frequencies(job.view.once(weather.all_reports))}


def fit_networks(job: Job, effort: float) -> Arrays:
    members = max(2, round(network.MEMBERS * effort))
    return network.fit_network(job.view.once(weather.all_reports), job.seed, members)


def fit_dbns(job: Job) -> Arrays:
    reports = job.view.once(weather.all_reports)
    fitted = {"until": np.array(reports["time"].max().value)}
    for name, hours in STEP_HOURS.items():
        parts = [chains.report_chains(reports, hours), *(_history(job) if hours == 24 else [])]
        model = dbn.fit_dbn(dbn.Chains.joined(parts), chains.paper_prior(hours))[0]
        fitted |= nest(name, model.arrays())
    return fitted


def _history(job: Job) -> list[dbn.Chains]:
    """Chains of ERA5 at a sample of sea cells, labelled by draws from the diagnosis.

    The paper labels them with its network's level, but that mean is hardly ever fog.
    """
    random, since = (
        np.random.default_rng(job.seed),
        job.view.issued - pd.Timedelta(days=HISTORY_DAYS),
    )
    tables, cells = [], None
    for field in weather.fields(job.view, "era5", weather.ANALYSES["era5"], since):
        if not cells:
            cells = weather.forecast_cells(field)
            sea = np.flatnonzero(cells.sea[cells.row, cells.column])
            cells = cells.take(random.permutation(sea)[:HISTORY_CELLS])
        tables.append(weather.conditions(field, cells, pd.DatetimeIndex([weather.time_of(field)])))
    if not cells or not tables:
        return []
    rows = pd.concat(tables, ignore_index=True).dropna(subset=features.HUMIDITY)
    below = levels.cumulative(diagnose(job.weights("diagnosis"), rows, local=False))
    drawn = (below < random.random((len(rows), 1))).sum(1)
    return [chains.chains_of(rows, drawn[:, None] == np.arange(levels.COUNT), 24)]


def current_dbn(job: Job, name: str) -> dbn.Dbn:
    """The month's fit, with its transitions updated by the reports that have come since."""
    fitted, reports = job.weights("dbn"), job.view.once(weather.all_reports)
    fresh = reports[reports["time"] > pd.Timestamp(int(fitted["until"]))]
    model, recent = dbn.Dbn(**unnest(name, fitted)), chains.report_chains(fresh, STEP_HOURS[name])
    return dbn.updated(model, job.view.issued.month - 1, recent, TRANSITION_MEMORY)


def beside_reports(view: View, run: xr.Dataset) -> pd.DataFrame | None:
    """A run's weather at all leads in the cells that have a report, with the report, if any."""
    start, reports = weather.time_of(run), view.once(weather.synoptic_reports)
    reports = reports[reports["time"].between(start, start + weather.STEPS[-1])]
    cells = weather.forecast_cells(run)
    reports = reports.assign(track=cells.holding(reports)).query("track >= 0")
    busiest = np.sort(reports["track"].value_counts().index[:MOST_PAIRED_CELLS])
    if not len(busiest):
        return None
    rows = weather.run_conditions(run, cells.take(busiest))
    seen = reports.rename(columns={features.HUMIDITY: "observed_humidity"})
    seen = seen[["track", "time", "visibility_km", "visibility_capped", "observed_humidity"]]
    rows["track"] = busiest[rows["track"]]
    return rows.merge(seen.drop_duplicates(["track", "time"]), how="left", on=["track", "time"])


def fit_pairs(
    knowledge: Knowledge, runs: Iterable[pd.DataFrame], seed: int, effort: float
) -> Arrays:
    """One provider's humidity adjustment and calibration."""
    rows = pd.concat(dict(enumerate(runs)), names=["run"]).reset_index("run")
    rows["track"] = rows.groupby(["run", "track"]).ngroup()
    rows = rows.sort_values(["lead", "track"], ignore_index=True)
    modelled = rows[features.HUMIDITY].to_numpy()
    mapping = humidity.fit_humidity(modelled, rows["observed_humidity"].to_numpy())
    rows[features.HUMIDITY] = humidity.adjusted(mapping, modelled)
    # An hour without a report allows every level, as a report capped at nothing would.
    possible = levels.possible_levels(rows.fillna({"visibility_km": 0, "visibility_capped": True}))
    guess = knowledge.guess(rows, len(weather.STEPS))
    return calibration.fit_calibration(guess, possible, seed, effort) | {"humidity": mapping}


def fit_calibrations(job: Job, effort: float) -> Arrays:
    """Each provider has biases of its own, and so a calibration of its own."""
    fitted, since = Arrays(), job.view.issued - pd.Timedelta(days=PAIRED_DAYS)
    for provider in weather.FORECASTERS:
        paired = (
            beside_reports(job.view, run) for run in weather.whole_runs(job.view, provider, since)
        )
        runs = [rows for rows in paired if rows is not None]
        own = fit_pairs(Knowledge.of(job), runs, job.seed, effort) if runs else None
        fitted |= nest(provider, own or calibration.uncalibrated())
    return fitted


def recent_humidity(view: View) -> dict[str, tuple[Array, int]]:
    """For each provider, the adjustment from its recent analyses, and the pairs behind it."""
    known, reports = view.once(weather.known_weather), view.once(weather.synoptic_reports)
    reports = reports[reports["time"].isin(known.analysed)].dropna(subset=features.HUMIDITY)
    reports = reports.assign(cell=known.cells.holding(reports)).query("cell >= 0")
    found = {}
    for provider, analyses in known.analyses.items():
        pairs = [np.empty((2, 0))]
        for _, seen in reports[reports["time"].isin(list(analyses))].groupby("time"):
            cells, time = (
                known.cells.take(seen["cell"].to_numpy()),
                pd.DatetimeIndex(seen["time"][:1]),
            )
            rows = weather.conditions(analyses[time[0]], cells, time)
            pairs.append(np.array([rows[features.HUMIDITY], seen[features.HUMIDITY]]))
        modelled, observed = np.hstack(pairs)
        found[provider] = (
            humidity.fit_humidity(modelled, observed),
            int(np.isfinite(modelled).sum()),
        )
    return found
