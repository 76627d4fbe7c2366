"""From maps of fCO2 to maps of partial pressure and flux, and to each sea's totals."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from iceblink.models.arrays import Array, Floats
from iceblink.models.carbon import flux
from iceblink.models.carbon.estimates import Coherence, Estimates
from iceblink.models.carbon.geography import WHOLE_BOX, position_km, sea_masks
from iceblink.models.carbon.matching import Scene
from iceblink.models.regridding import cell_areas_m2
from iceblink.models.scores import NORMAL_QUANTILES

NEEDED_FOR_FLUX = ("sst", "ice", "wind", "wind_squared")
# Over their whole range in these seas, these move the flux by a few per cent at most, and the
# temperature, which stands in only for the fugacity coefficient, moves pCO2 by 0.05%.
STAND_INS = {"sst": 4.0, "salinity": 34.5, "pressure": 1010.0}
FEWEST_YEARS_FOR_A_SPREAD = 5
USUAL_SPREAD_OF_TRANSFER = 0.2
ROWS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Exchange:
    """The gas exchange of the mapped cells. Arrays are (month, cell)."""

    scene: Scene
    months: Array
    law: flux.Transfer
    ice_shift: Floats | float = 0.0

    @cached_property
    def _given(self) -> dict[str, Floats]:
        drivers, mapped = self.scene.surface.drivers, self.scene.mapped
        given = {role: each.expected(self.months)[:, mapped] for role, each in drivers.items()}
        return given | ({"ice": given["ice"] + self.ice_shift} if "ice" in given else {})

    @cached_property
    def missing(self) -> dict[str, Array]:
        """For each driver that the flux cannot do without, the months that have none."""
        absent = np.full((len(self.months), 1), np.nan)
        return {
            role: np.isnan(self._given.get(role, absent).sum(axis=1)) for role in NEEDED_FOR_FLUX
        }

    @property
    def has_flux(self) -> Array:
        return np.asarray(~np.any(list(self.missing.values()), axis=0))

    @cached_property
    def drivers(self) -> dict[str, Floats]:
        return self._completed(self._given, len(self.months))

    @cached_property
    def air_uatm(self) -> Floats:
        xco2, at = self.scene.air.xco2_ppm(self.months)[:, None], self.drivers
        return flux.air_fugacity_uatm(xco2, at["sst"], at["salinity"], at["pressure"])

    @cached_property
    def rate(self) -> Floats:
        """The flux for each uatm of difference; NaN in the months that lack a driver."""
        return np.where(self.has_flux[:, None], self._rate(self.drivers), np.nan)

    @cached_property
    def usual_rate(self) -> Floats:
        drivers, mapped = self.scene.surface.drivers, self.scene.mapped
        usual = {role: each.usual[self.months % 12][:, mapped] for role, each in drivers.items()}
        return self._rate(self._completed(usual, len(self.months)))

    @cached_property
    def weather_is_known(self) -> Array:
        wind = self.scene.surface.drivers.get("wind")
        return np.zeros(len(self.months), bool) if wind is None else wind.has(self.months)

    def rate_departures(self, at: int) -> Floats:
        """How weather may move a month's rate: (draws, cell), whose squares sum to a variance.

        The draws are past years, so they also tell how far cells move together.
        """
        wind = self.scene.surface.drivers["wind"]
        years = wind.recent(self.months[at])
        if len(years) < FEWEST_YEARS_FOR_A_SPREAD:
            return USUAL_SPREAD_OF_TRANSFER * self.usual_rate[at : at + 1]
        rates = Exchange(self.scene, years, self.law).rate
        return np.asarray(
            np.nan_to_num(rates - rates.mean(axis=0)) / float(np.sqrt(len(years) - 1))
        )

    def _completed(self, given: Mapping[str, Floats], months: int) -> dict[str, Floats]:
        absent = np.full((months, len(self.scene.cells)), np.nan)
        drivers = {role: given.get(role, absent) for role in (*NEEDED_FOR_FLUX, *STAND_INS)}
        drivers |= {role: np.nan_to_num(drivers[role], nan=it) for role, it in STAND_INS.items()}
        drivers |= {role: drivers[role].clip(min=0) for role in ("wind", "wind_squared")}
        return drivers | {"ice": drivers["ice"].clip(0, 1), "sst": drivers["sst"].clip(min=-2)}

    def _rate(self, at: Mapping[str, Floats]) -> Floats:
        velocity = flux.transfer_cm_h(self.law, at["wind"], at["wind_squared"], at["sst"])
        water = flux.open_water_fraction(at["ice"])
        return flux.flux_mmol_m2_day(1.0, 0.0, at["sst"], at["salinity"], velocity, water)


def flux_maps(exchange: Exchange, fco2: Estimates) -> Floats:
    """The mean and the quantiles, (month, cell, 8)."""
    mean, deviation = _by_month(exchange, fco2)
    difference = mean - exchange.air_uatm
    variance = np.square(exchange.rate * deviation)
    for at in np.flatnonzero(exchange.has_flux & ~exchange.weather_is_known).tolist():
        of_rate = np.square(exchange.rate_departures(at)).sum(axis=0)
        variance[at] += of_rate * (difference[at] ** 2 + deviation[at] ** 2)
    standard = np.insert(fco2.shape, 0, 0, axis=-1)
    offsets = (np.sqrt(variance).reshape(-1, 1) * standard).reshape(*variance.shape, -1)
    return np.asarray((exchange.rate * difference)[..., None] + offsets)


def totals(exchange: Exchange, fco2: Estimates, usual: bool = False) -> pd.DataFrame:
    """`target, month, mean, deviation` in TgC a month; with `usual`, under any year's weather."""
    mean, deviation = _by_month(exchange, fco2)
    areas, correlation = sea_areas_m2(exchange.scene), _correlation(exchange.scene, fco2.coherence)
    rates, pieces = exchange.usual_rate if usual else exchange.rate, []
    for at in np.flatnonzero(exchange.has_flux).tolist():
        month = exchange.months[at]
        days = pd.Timestamp(np.datetime64(int(month), "M")).days_in_month
        tg_per_flux = flux.carbon_tg(1.0, areas.to_numpy(), days)
        per_rate = tg_per_flux * (mean[at] - exchange.air_uatm[at])[:, None]
        errors = tg_per_flux * (rates[at] * deviation[at])[:, None]
        variance = (errors * (correlation @ errors)).sum(axis=0)
        if usual or not exchange.weather_is_known[at]:
            variance += np.square(exchange.rate_departures(at) @ per_rate).sum(axis=0)
        columns = {"month": month, "mean": rates[at] @ per_rate, "deviation": np.sqrt(variance)}
        pieces.append(pd.DataFrame({"target": areas.columns, **columns}))
    empty = pd.DataFrame({"target": [], "month": [], "mean": [], "deviation": []})
    return pd.concat(pieces, ignore_index=True) if pieces else empty


def mean_partial_pressures(exchange: Exchange, fco2: Estimates) -> pd.DataFrame:
    """The same columns for each sea's mean pCO2 in uatm."""
    coefficient = fugacity_coefficients(exchange)
    mean, deviation = (each / coefficient for each in _by_month(exchange, fco2))
    areas, correlation = sea_areas_m2(exchange.scene), _correlation(exchange.scene, fco2.coherence)
    pieces = []
    for sea, area in areas.items():
        share = area.to_numpy() / area.sum()
        variance = ((deviation * share) @ correlation * (deviation * share)).sum(axis=1)
        columns = {"month": exchange.months, "mean": mean @ share, "deviation": np.sqrt(variance)}
        pieces.append(pd.DataFrame({"target": f"{sea}-pco2", **columns}))
    return pd.concat(pieces, ignore_index=True)


def normal_quantiles(sums: pd.DataFrame) -> Floats:
    """A sum over hundreds of cells is near enough to normal."""
    mean, deviation = (sums[[name]].to_numpy(float) for name in ("mean", "deviation"))
    return np.asarray(mean + deviation * NORMAL_QUANTILES)


def fugacity_coefficients(exchange: Exchange) -> Floats:
    return flux.fugacity_coefficient(exchange.drivers["sst"], exchange.drivers["pressure"])


def sea_areas_m2(scene: Scene) -> pd.DataFrame:
    """The water of each cell (rows) that belongs to each sea in the box (columns)."""
    surface, cells = scene.surface, scene.cells
    water = (cell_areas_m2(surface.lat, surface.lon).to_numpy() * scene.sea_fraction)[scene.mapped]
    masks = sea_masks(cells["lat"].to_numpy(), cells["lon"].to_numpy())
    seas = {sea: water * mask for sea, mask in masks.items() if mask.any()}
    return pd.DataFrame(seas | {WHOLE_BOX: water})


def _by_month(exchange: Exchange, fco2: Estimates) -> tuple[Floats, Floats]:
    months = len(exchange.months)
    return fco2.mean.reshape(months, -1), fco2.deviation.reshape(months, -1)


def _correlation(scene: Scene, coherence: Coherence) -> Floats:
    """Filled a few rows at a time: whole, the largest box's intermediates take a gigabyte."""
    positions = position_km(scene.cells)
    matrix = np.empty((len(positions), len(positions)))
    for start in range(0, len(positions), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        matrix[rows] = coherence.correlation(cdist(positions[rows], positions))
    return matrix
