"""The series that are forecast: each gauge of a coast, and each region's signal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Floats
from iceblink.models.sea_level.coast import Coast, centre, distances_km, holds
from iceblink.models.sea_level.places import title
from iceblink.models.sea_level.quality import Fault, clean, with_unconfirmed_jumps
from iceblink.models.sea_level.signal import fill_short_gaps, fit_offsets, unify

LEADS = 36
HISTORY_MONTHS = 360
DORMANT_AFTER_MONTHS = 60
FEWEST_MONTHS = 12
INTERPOLATED_DAYS = 99
# Regional signals start with altimetry, as in the paper. A fixed start keeps their datum fixed.
SIGNALS_START = pd.Timestamp("1993-01-01")


@dataclass(frozen=True)
class Gauges:
    """Every gauge of a coast that ever reported, by target name."""

    sites: pd.DataFrame
    """`name, lat, lon, flagged`."""
    reported: pd.DataFrame
    """Millimetres by month, less what PSMSL flagged for attention or interpolated."""
    cleaned: pd.DataFrame
    """The same without outliers and datum jumps, over the years that the models use."""
    faults: list[Fault]
    unusable: dict[str, str]
    """Listed gauges without a value, each with the reason."""

    @property
    def places(self) -> Floats:
        return self.sites[["lat", "lon"]].to_numpy(float)


@dataclass(frozen=True)
class Records:
    """The active targets of one issue. Rows are every month up to the one before it."""

    levels: pd.DataFrame
    """Observed values only."""
    filled: pd.DataFrame
    """With short gaps filled, for models that need that. Never a truth."""
    sites: pd.DataFrame
    """`name, lat, lon, is_gauge, last_observed`."""
    members: Mapping[str, Floats]
    """The (lat, lon) of the gauges that make up each target."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Targets that get no forecast, each with the reason."""

    @property
    def issued(self) -> pd.Timestamp:
        return self.calendar[len(self.levels)]

    @property
    def gauges(self) -> list[str]:
        return list(self.sites.index[self.sites["is_gauge"]])

    @property
    def calendar(self) -> pd.DatetimeIndex:
        """The rows, and the leads after them."""
        return pd.date_range(self.levels.index[0], periods=len(self.levels) + LEADS, freq="MS")

    @cached_property
    def distances_km(self) -> Floats:
        places = self.sites[["lat", "lon"]].to_numpy(float)
        return distances_km(places, places)


def read_gauges(
    stations: pd.DataFrame, values: pd.DataFrame, coast: Coast, issued: pd.Timestamp
) -> Gauges:
    """From PSMSL's two tables. Mean tide levels count, as PSMSL has adjusted them to sea level."""
    sites = stations[holds(coast, stations["lat"], stations["lon"])].sort_values("station")
    sites = sites.set_index("gauge-" + sites["station"].astype(str)).rename_axis(None)
    values = values[values["station"].isin(sites["station"]) & (values["time"] < issued)]
    values = values[~values["attention"] & (values["missing_days"] != INTERPOLATED_DAYS)]
    if values.empty:
        raise NotEnoughData(f"no PSMSL gauge of this coast had reported by {issued:%Y-%m}")
    reported = values.pivot(index="time", columns="station", values="level_mm").astype(float)
    reported.columns = pd.Index([f"gauge-{station}" for station in reported.columns])
    unusable = sites["problem"].drop(reported.columns).replace("", "it has no usable value")
    sites = sites.loc[reported.columns, ["name", "lat", "lon", "flagged"]]
    first = min(SIGNALS_START, issued - pd.DateOffset(months=HISTORY_MONTHS))
    recent = reported.reindex(pd.date_range(first, issued, freq="MS")[:-1]).dropna(
        how="all", axis=1
    )
    places = sites.loc[recent.columns, ["lat", "lon"]].to_numpy(float)
    cleaned = clean(recent, distances_km(places, places))
    return Gauges(sites, reported, cleaned.levels, cleaned.faults, dict(unusable))


def observed_signals(gauges: Gauges, regions: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Each region's truth, from observed values only.

    It keeps the jumps that its other gauges cannot confirm: the next extraction may overturn
    those, which would move the datum under every forecast already issued.
    """
    signals = {}
    for region, levels in _members(gauges, regions).items():
        levels = with_unconfirmed_jumps(levels, gauges.faults)
        signals[region] = unify(levels, fit_offsets(levels))
    return pd.DataFrame(signals, gauges.cleaned.index)


def mended_signals(
    gauges: Gauges, regions: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For models: without any jump, on the truth's present datum; unfilled and filled."""
    truth, observed, filled = observed_signals(gauges, regions), {}, {}
    for region, levels in _members(gauges, regions).items():
        offsets = fit_offsets(levels)
        offsets -= (truth[region] - unify(levels, offsets)).dropna().iloc[-6:].mean()
        observed[region] = unify(levels, offsets)
        filled[region] = unify(fill_short_gaps(levels), offsets)
    return pd.DataFrame(observed, truth.index), pd.DataFrame(filled, truth.index)


def _members(gauges: Gauges, regions: Mapping[str, Sequence[str]]) -> dict[str, pd.DataFrame]:
    """A gauge whose whole record PSMSL has flagged stays out, so that it spoils no others."""
    levels = gauges.cleaned.loc[SIGNALS_START:].dropna(how="all", axis=1)
    trusted = levels.columns[~gauges.sites.loc[levels.columns, "flagged"]]
    members = {region: trusted.intersection(list(names)) for region, names in regions.items()}
    return {region: levels[names] for region, names in members.items() if len(names)}


def build_records(gauges: Gauges, regions: Mapping[str, Sequence[str]]) -> Records:
    observed, filled = mended_signals(gauges, regions)
    levels = gauges.cleaned.join(observed).iloc[-HISTORY_MONTHS:]
    groups = {name: [name] for name in gauges.cleaned.columns} | {
        r: list(regions[r]) for r in observed.columns
    }
    places = dict(zip(gauges.sites.index, gauges.places, strict=True))
    members = {target: np.array([places[name] for name in own]) for target, own in groups.items()}
    last = _last_months(gauges.reported.join(observed))
    sites = pd.DataFrame([centre(p) for p in members.values()], list(members), ["lat", "lon"])
    sites = sites.assign(
        name=gauges.sites["name"].reindex(sites.index).fillna(sites.index.to_series().map(title)),
        is_gauge=sites.index.isin(gauges.sites.index),
        last_observed=last,
    )
    no_gauge = {
        region: "no usable gauge lies in it" for region in regions if region not in observed
    }
    left_out = gauges.unusable | no_gauge | _inactive(levels, last)
    filled = fill_short_gaps(gauges.cleaned).join(filled).iloc[-HISTORY_MONTHS:]
    return _active(Records(levels, filled, sites, members, left_out))


def _last_months(levels: pd.DataFrame) -> pd.Series:
    return levels.notna().iloc[::-1].idxmax()


def _inactive(levels: pd.DataFrame, last: pd.Series) -> dict[str, str]:
    silent = last[last <= levels.index[-1] - pd.DateOffset(months=DORMANT_AFTER_MONTHS)]
    short = levels.columns[levels.count() < FEWEST_MONTHS]
    return dict.fromkeys(short, f"it has fewer than {FEWEST_MONTHS} months of data") | {
        str(name): f"dormant since {month:%Y-%m}" for name, month in silent.items()
    }


def _active(records: Records) -> Records:
    active = [name for name in records.levels if name not in records.left_out]
    if not records.sites.loc[active, "is_gauge"].any():
        raise NotEnoughData(
            f"no gauge of this coast has {FEWEST_MONTHS} months of data and a report in the "
            f"{DORMANT_AFTER_MONTHS} months before {records.issued:%Y-%m}"
        )
    return replace(
        records,
        levels=records.levels[active],
        filled=records.filled[active],
        sites=records.sites.loc[active],
    )
