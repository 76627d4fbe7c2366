"""The visibility product's models: the operational forecast, the paper's two and the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, unnest
from iceblink.models.contract import OPERATIONAL, Forecast, Job, Model, View, monthly
from iceblink.models.visibility import calibration, dbn, features, fits, humidity, levels, weather
from iceblink.models.visibility.calibration import LEADS
from iceblink.models.visibility.diagnosis import diagnose
from iceblink.models.visibility.issue import AreaWeights, as_grid, as_series
from iceblink.models.visibility.network import infer_level

HOUR, DAY, STEP = pd.Timedelta(hours=1), pd.Timedelta(days=1), pd.Timedelta(hours=6)
ONE_HOT = np.eye(levels.COUNT, dtype=np.float32)
CELLS_AT_ONCE = 3800
UNAIDED_TRUST = 0.5
"""The children's weight when no diagnosis corrects their overstatement."""


def weekly(issued: pd.Timestamp) -> pd.Timestamp:
    return issued.normalize() - issued.weekday() * DAY


def _analysis(view: View, time: pd.Timestamp) -> pd.DataFrame | None:
    known = view.once(weather.known_weather)
    if (held := known.analysis(time)) is None:
        return None
    rows = weather.conditions(held[1], known.cells, pd.DatetimeIndex([time]))
    return _with_humidity(rows, view.once(fits.recent_humidity)[held[0]][0])


def _with_humidity(rows: pd.DataFrame, mapping: Array) -> pd.DataFrame:
    wet = humidity.adjusted(mapping, rows[features.HUMIDITY].to_numpy())
    return rows.assign(**{features.HUMIDITY: wet})


def _bins(view: View, times: pd.DatetimeIndex) -> Array:
    shape = (len(times), len(view.once(weather.known_weather).cells), len(features.FACTORS))
    bins = np.full(shape, dbn.MISSING, np.uint8)
    for at, time in enumerate(times):
        if (rows := _analysis(view, time)) is not None:
            bins[at] = dbn.discretise(features.six_factors(rows))
    return bins


def _noons(view: View) -> pd.DatetimeIndex:
    """The days of evidence: the last 21 noons before the issue."""
    last = (view.issued - 13 * HOUR).floor("D") + 12 * HOUR
    return pd.date_range(end=last, periods=weather.EVIDENCE_DAYS, freq="D")


def _daily_evidence(view: View) -> Array:
    return _bins(view, _noons(view))


def _run_rows(view: View) -> pd.DataFrame:
    known = view.once(weather.known_weather)
    if known.run is None:
        raise NotEnoughData(f"there is no whole weather run of {view.issued:%Y-%m-%d %H} UTC")
    return weather.run_conditions(known.run, known.cells)


def _latest_rows(view: View) -> pd.DataFrame:
    """The newest weather that is no forecast."""
    known = view.once(weather.known_weather)
    if known.provider:
        first = view.once(_run_rows).query("lead == 0")
        return _with_humidity(first, view.once(fits.recent_humidity)[known.provider][0])
    if not known.analysed or (rows := _analysis(view, known.analysed[-1])) is None:
        raise NotEnoughData(f"there is no weather of the last {weather.EVIDENCE_DAYS} days")
    return rows


def _beliefs(job: Job, until: pd.Timestamp, trust: float) -> Array:
    """The DBN's belief every 6 hours after the last noon, with analyses as its only evidence."""
    view, month = job.view, job.view.issued.month - 1
    daily, fine = fits.current_dbn(job, "daily"), fits.current_dbn(job, "six_hourly")
    at_noon = dbn.predict_days(daily, month, view.once(_daily_evidence), 0, trust)[0]
    times = pd.date_range(_noons(view)[-1] + STEP, until, freq=STEP)
    evidence, transition = dbn.likelihoods(fine, _bins(view, times), trust), fine.transitions[month]
    if times[-1] == view.issued:
        evidence[-1] = 1  # The run's own first step will supply it.
    return dbn.forward(at_noon @ transition, transition, evidence)[0]


def _calibrated(job: Job, rows: pd.DataFrame, fitted: Arrays) -> Array:
    """A run's chances, as (leads, cells, levels). A block of cells at a time bounds the memory."""
    start, knowledge = (
        _beliefs(job, job.view.issued, fits.CHILDREN_TRUST)[-1],
        fits.Knowledge.of(job),
    )
    chances = np.empty((len(LEADS), *start.shape), np.float32)
    for _, block in rows.groupby(rows["track"] // CELLS_AT_ONCE):
        cells = block["track"].unique()
        guess = knowledge.guess(block, len(LEADS), start[cells])
        chances[:, cells] = calibration.calibrate(fitted, guess).reshape(len(LEADS), len(cells), -1)
    return chances


@dataclass(frozen=True)
class _Issuer:
    area_weights: AreaWeights
    notes: tuple[str, ...]

    def areas(self, view: View) -> Mapping[str, tuple[Array, Array]]:
        cells = view.once(weather.known_weather).cells
        return self.area_weights(cells.lat, cells.lon, cells.sea)

    def forecast(self, view: View, chances: Array, leads: Array = LEADS) -> Forecast:
        known, areas = view.once(weather.known_weather), view.once(self.areas)
        cells, covered = known.cells, {name: each for name, each in areas.items() if len(each[0])}
        chances = np.asarray(chances, np.float32).reshape(-1, len(cells), levels.COUNT)
        observed = view.issued if known.provider else max(known.analysed, default=None)
        ice = (
            features.numbers(view.once(_latest_rows), weather.ICE) if observed else np.array(np.nan)
        )
        uncovered = ", ".join(sorted(areas.keys() - covered.keys()))
        lacking = (f"No forecast, for want of sea cells: {uncovered}.",) if uncovered else ()
        return Forecast(
            series=as_series(chances, cells, view.issued, leads, covered),
            last_observed=observed or view.once(weather.all_reports)["time"].max(),
            grid=as_grid(chances, cells, view.issued, leads, ice),
            notes=(*self.notes, *lacking),
        )

    def climatology(self, job: Job) -> Forecast:
        months = (job.view.issued + weather.STEPS).month.to_numpy() - 1
        usual = job.weights("climatology")["levels"][months if np.ptp(months) else months[:1]]
        cells = job.view.once(weather.known_weather).cells
        return self.forecast(job.view, usual.repeat(len(cells), axis=0))

    def persistence(self, job: Job) -> Forecast:
        rows = job.view.once(_latest_rows)
        return self.forecast(job.view, diagnose(job.weights("diagnosis"), rows, local=False))

    def gfs(self, job: Job) -> Forecast:
        km = features.numbers(job.view.once(_run_rows), calibration.MODEL_VISIBILITY)
        if np.isnan(km).any():
            raise NotEnoughData("this weather run has no visibility of its own")
        return self.forecast(job.view, ONE_HOT[levels.level_of(km)])

    def network(self, job: Job) -> Forecast:
        rows, provider = job.view.once(_run_rows), job.view.once(weather.known_weather).provider
        rows = _with_humidity(rows, job.view.once(fits.recent_humidity)[str(provider)][0])
        return self.forecast(job.view, ONE_HOT[infer_level(job.weights("network"), rows)])

    def dbn(self, job: Job) -> Forecast:
        """As in the paper: daily steps from the last noon, with no forecast weather."""
        view, model = job.view, fits.current_dbn(job, "daily")
        days = dbn.predict_days(model, view.issued.month - 1, view.once(_daily_evidence), 4)
        leads = int((_noons(view)[-1] - view.issued) / HOUR) + 24 * np.arange(len(days))
        within = np.isin(leads, LEADS)
        return self.forecast(view, days[within], leads[within])

    def operational(self, job: Job) -> Forecast:
        view, provider = job.view, job.view.once(weather.known_weather).provider
        if provider is None:
            return self.dbn_alone(job)
        fitted = unnest(provider, job.weights("calibration"))
        mapping, matched = view.once(fits.recent_humidity)[provider]
        pairs = int(fitted["pairs"])
        rows = _with_humidity(view.once(_run_rows), fitted["humidity"] if pairs else mapping)
        forecast = self.forecast(view, _calibrated(job, rows, fitted))
        note = f"Calibrated on {pairs} forecast-report pairs." if pairs else (
            f"Not calibrated yet ({int(fitted['waiting'])} forecast-report pairs): "
            "the spread widens with lead instead."
        )  # fmt: skip
        details = _details(view, pairs) | {"humidity_pairs": pairs or matched}
        return replace(forecast, notes=(note, *forecast.notes), details=details)

    def dbn_alone(self, job: Job) -> Forecast:
        view, valid = job.view, job.view.issued + weather.STEPS
        beliefs = _beliefs(job, valid[-1], UNAIDED_TRUST)[-len(valid) :]
        usual = job.weights("climatology")["levels"][valid.month - 1][:, None]
        share = calibration.trust(LEADS + 24)[:, None, None]
        forecast = self.forecast(view, share * beliefs + (1 - share) * usual)
        note = "No forecast weather: the DBN alone made this forecast, with a wider spread."
        notes = (note, *forecast.notes)
        return replace(forecast, notes=notes, degraded=True, details=_details(view, 0))


def _details(view: View, pairs: int) -> dict[str, object]:
    known = view.once(weather.known_weather)
    sources = [held[0] for noon in _noons(view) if (held := known.analysis(noon))]
    evidence = {name: sources.count(name) for name in dict.fromkeys(sources)}
    return {"weather": known.provider, "calibration_pairs": pairs, "evidence_days": evidence}


def catalogue(area_weights: AreaWeights, effort: float, notes: tuple[str, ...] = ()) -> list[Model]:
    issuer, diagnosis = _Issuer(area_weights, notes), partial(fits.fit_reports, effort=effort)
    return [
        Model("diagnosis", None, diagnosis, monthly, fits.score_diagnosis),
        Model("calibration", None, partial(fits.fit_calibrations, effort=effort), weekly),
        Model("climatology", issuer.climatology, fits.fit_climatology, monthly),
        Model("persistence", issuer.persistence),
        Model("gfs", issuer.gfs),
        Model("network", issuer.network, partial(fits.fit_networks, effort=effort), monthly),
        Model("dbn", issuer.dbn, fits.fit_dbns, monthly),
        Model(OPERATIONAL, issuer.operational),
    ]
