"""Turn observations into the rows that every published method learns from.

A row belongs to one series and one origin, the last month that it sees.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from iceblink.models.arrays import Array, Floats
from iceblink.models.baselines import ratio
from iceblink.models.sea_ice.observations import Observations
from iceblink.models.sea_ice.published.anomalies import climate
from iceblink.models.sea_ice.regions import SOUTHERN, TARGETS

# ERA5's mean of a month appears after the next month's forecast is due.
WEATHER_DELAY_MONTHS = 1
# At full size, nine numbers that every region shares let a network recognise the month by heart.
WEATHER_SCALE = 0.1
# Beyond any target on record. A series that starts to vary has a unit near zero, and would swamp
# the others in a pooled fit.
LARGEST_TARGET = 20.0


@dataclass(frozen=True)
class Form:
    """How a method sees the data. The defaults are the stronger form, which is issued.

    `values` are standardised anomalies with month-end extent and the season; the papers' min-max
    scaled levels; or fractional changes over one, two and three months.
    """

    values: Literal["anomalies", "levels", "changes"] = "anomalies"
    window: int = 12
    leads: int = 12
    pooled: bool = True
    leads_together: bool = True
    weather: bool = True


@dataclass(frozen=True)
class Rows:
    """Inputs and targets along a first axis of rows. Inputs that a form lacks have width 0."""

    origin: Array
    series: Array  # The place in TARGETS.
    window: Floats  # (row, month, channel); the first channel is the series itself.
    summary: Floats  # The window in a few numbers, for the methods that take a flat row.
    season: Floats  # The origin on the unit circle, half a year on in the south.
    weather: Floats
    targets: Floats  # (row, lead). Extent is `centre + unit * target`.
    centre: Floats
    unit: Floats
    scatter: Floats  # The usual size of a target, which is small for a sea that is empty or full.

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Array | slice, leads: slice = slice(None)) -> "Rows":
        """Some of the rows, with some of their leads."""
        parts = {field.name: getattr(self, field.name)[rows] for field in fields(self)}
        by_lead = {name: parts[name][:, leads] for name in ("targets", "centre", "unit", "scatter")}
        return Rows(**(parts | by_lead))

    @property
    def flat(self) -> Floats:
        """Every input as one row of numbers."""
        return np.hstack([self.summary, self.season, self.weather])

    def complete(self) -> "Rows":
        """The rows with no unknown input or target."""
        known = np.isfinite(self.window).all(axis=(1, 2)) & np.isfinite(self.targets).all(axis=1)
        return self.take(np.flatnonzero(known))

    def split(self, months: int) -> tuple["Rows", "Rows"]:
        """Rows for fitting, and the last `months` origins. No target is in both."""
        first = self.origin.max() - months + 1
        fitting = self.origin + self.targets.shape[1] <= first
        return self.take(fitting), self.take(self.origin >= first)


def make_rows(ice: Observations, form: Form, origins: Array, weather: Sequence[str]) -> Rows:
    """A row for each origin and series, in that order, with the named weather variables."""
    extent = ice.monthly.to_numpy(float)
    conditions = ice.weather.reindex(index=ice.monthly.index, columns=list(weather)).to_numpy(float)
    if form.values == "anomalies":
        parts = _anomaly_parts(ice, conditions, form, origins)
    else:
        parts = _paper_parts(extent, conditions, form, origins)
    targets = (_ahead(extent, form, origins) - parts["centre"]) / parts["unit"]
    limit = LARGEST_TARGET if form.values == "anomalies" else np.inf
    parts["targets"] = np.where(np.abs(targets) <= limit, targets, np.nan)
    parts["origin"], parts["series"] = np.meshgrid(
        origins, [TARGETS.index(target) for target in ice.targets], indexing="ij"
    )
    count = parts["origin"].size
    return Rows(**{name: part.reshape(count, *part.shape[2:]) for name, part in parts.items()})


def _months(values: Floats, months: Array) -> Floats:
    """(origin, series, month, ...) for months of (origin, month); NaN outside the record."""
    padded = np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])
    return padded[np.where((months >= 0) & (months < len(values)), months, -1)].swapaxes(1, 2)


def _ahead(values: Floats, form: Form, origins: Array) -> Floats:
    return _months(values, origins[:, None] + np.arange(1, form.leads + 1))


def _behind(values: Floats, form: Form, origins: Array) -> Floats:
    return _months(values, origins[:, None] + np.arange(1 - form.window, 1))


def _paper_parts(extent: Floats, weather: Floats, form: Form, origins: Array) -> dict[str, Array]:
    """Levels, or changes as fractions of the origin's extent."""
    shape = (len(origins), extent.shape[1], form.leads)
    own, centre, unit = extent, np.zeros(shape), np.ones(shape)
    if form.values == "changes":
        earlier = _months(extent, np.arange(len(extent))[:, None] - [1, 2, 3])
        own = ratio(extent[..., None], earlier) - 1
        centre = unit = np.where(extent > 0, extent, np.nan)[origins, :, None] * unit
    shared = np.broadcast_to(weather[:, None], (*extent.shape, weather.shape[1]))
    window = _behind(np.dstack([own, shared]), form, origins)
    absent = np.zeros((*shape[:2], 0))
    inputs = {"window": window, "summary": window.reshape(*shape[:2], -1)}
    scales = {"centre": centre, "unit": unit, "scatter": np.ones(shape)}
    return inputs | scales | {"season": absent, "weather": absent}


def _anomaly_parts(
    ice: Observations, weather: Floats, form: Form, origins: Array
) -> dict[str, Array]:
    extent, ends = ice.monthly.to_numpy(float), ice.month_end.to_numpy(float)
    usual = climate(extent)
    monthly, month_end = usual.standardise(extent), climate(ends).standardise(ends)
    channels = np.dstack([monthly, np.where(np.isnan(month_end), monthly, month_end)])
    window = np.nan_to_num(_behind(channels, form, origins))
    window[np.isnan(monthly[origins])] = np.nan  # An older hole is taken as usual; not the origin.
    means = [window[:, :, -months:, :1].mean(axis=2) for months in (3, form.window)]
    southern = np.isin(ice.targets, ("south", *SOUTHERN))
    angle = 2 * np.pi * (origins[:, None] / 12 + southern / 2)
    return {
        "window": window,
        "summary": np.dstack([window[:, :, -1], *means]),
        "season": np.dstack([np.cos(angle), np.sin(angle)]),
        "weather": _weather_anomalies(weather, origins)[:, None] * ~southern[:, None],
        "centre": _ahead(usual.expected, form, origins),
        "unit": _ahead(usual.unit, form, origins),
        "scatter": _ahead(usual.scatter / usual.unit, form, origins),
    }


def _weather_anomalies(weather: Floats, origins: Array) -> Floats:
    """The newest month that a live issue has. What is missing is taken as usual."""
    anomalies = WEATHER_SCALE * climate(weather).standardise(weather)
    return np.nan_to_num(_months(anomalies, origins[:, None] - WEATHER_DELAY_MONTHS)[..., 0])
