"""Air-sea CO2 exchange as pure functions. Arguments broadcast; uptake by the sea is negative."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from iceblink.models.arrays import Floats, retain_freed_memory

Values: TypeAlias = Floats | float
Transfer: TypeAlias = Literal["nightingale", "wanninkhof"]

ZERO_CELSIUS_K = 273.15
HPA_PER_ATM = 1013.25
GAS_CONSTANT_CM3_ATM = 82.05736
CARBON_G_PER_MOL = 12.011
MOST_ICE_SHELTER = 0.9
WEIBULL_MOMENT_RATIO = 1.18
"""Mean square over squared mean of speeds with a Weibull shape of 2.5, usual over open sea."""
# cm/h to m/day is 0.24; mol/L times uatm/atm is mmol/m3 as it stands.
CM_H_TO_M_DAY = 0.24
CELLS_IN_CACHE = 8192

_WEISS_PER_LITRE = (-58.0931, 90.5069, 22.2940, 0.027766, -0.025888, 0.0050578)
_WEISS_PER_KG = (-60.2409, 93.4517, 23.3585, 0.023517, -0.023656, 0.0047036)
_SCHMIDT_2014 = (0.0007555, -0.092307, 4.7353, -136.25, 2116.8)
_SCHMIDT_1992 = (-0.043219, 3.6276, -125.62, 2073.1)


def _weiss(constants: tuple[float, ...], sst_c: Values, sss: Values) -> Floats:
    a1, a2, a3, b1, b2, b3 = constants
    hectokelvin = (np.asarray(sst_c) + ZERO_CELSIUS_K) * 0.01
    salting_out = sss * (b1 + hectokelvin * (b2 + b3 * hectokelvin))
    return np.asarray(np.exp(a1 + a2 / hectokelvin + a3 * np.log(hectokelvin) + salting_out))


def solubility_mol_l_atm(sst_c: Values, sss: Values) -> Floats:
    """Weiss (1974), per litre: a flux needs a concentration by volume."""
    return _weiss(_WEISS_PER_LITRE, sst_c, sss)


def solubility_mol_kg_atm(sst_c: Values, sss: Values) -> Floats:
    return _weiss(_WEISS_PER_KG, sst_c, sss)


def vapour_pressure_atm(sst_c: Values, sss: Values) -> Floats:
    """Of water over the sea, Weiss and Price (1980)."""
    hectokelvin = (np.asarray(sst_c) + ZERO_CELSIUS_K) / 100
    exponent = 24.4543 - 67.4509 / hectokelvin - 4.8489 * np.log(hectokelvin) - 0.000544 * sss
    return np.asarray(np.exp(exponent))


def fugacity_coefficient(sst_c: Values, pressure_hpa: Values) -> Floats:
    """Fugacity over partial pressure of CO2 in air, Weiss (1974)."""
    kelvin = np.asarray(sst_c) + ZERO_CELSIUS_K
    virial_cm3_mol = np.polyval((3.16528e-5, -3.27957e-2, 12.0408, -1636.75), kelvin)
    cross_virial_cm3_mol = 57.7 - 0.118 * kelvin
    excess = pressure_hpa / HPA_PER_ATM * (virial_cm3_mol + 2 * cross_virial_cm3_mol)
    return np.asarray(np.exp(excess / (GAS_CONSTANT_CM3_ATM * kelvin)))


def fugacity_uatm(pco2_uatm: Values, sst_c: Values, pressure_hpa: Values) -> Floats:
    return pco2_uatm * fugacity_coefficient(sst_c, pressure_hpa)


def partial_pressure_uatm(fco2_uatm: Values, sst_c: Values, pressure_hpa: Values) -> Floats:
    return fco2_uatm / fugacity_coefficient(sst_c, pressure_hpa)


def air_fugacity_uatm(xco2_ppm: Values, sst_c: Values, sss: Values, pressure_hpa: Values) -> Floats:
    """From the mole fraction in dry air; the air that touches the sea is saturated."""
    dry_air_atm = pressure_hpa / HPA_PER_ATM - vapour_pressure_atm(sst_c, sss)
    return fugacity_uatm(xco2_ppm * dry_air_atm, sst_c, pressure_hpa)


def schmidt_number(sst_c: Values, fit: Literal[1992, 2014] = 2014) -> Floats:
    """Of CO2 in sea water, by either of Wanninkhof's fits."""
    return np.asarray(np.polyval(_SCHMIDT_2014 if fit == 2014 else _SCHMIDT_1992, sst_c))


def wind_second_moment_m2_s2(wind_ms: Values, ratio: float = WEIBULL_MOMENT_RATIO) -> Floats:
    """The mean squared speed from the mean speed. The square alone would leave out the storms."""
    return np.asarray(ratio * np.square(wind_ms))


def nightingale_cm_h(wind_ms: Values, wind_squared_m2_s2: Values, schmidt: Values) -> Floats:
    """Nightingale et al. (2000), restated for a Schmidt number of 660."""
    return np.asarray((0.212 * wind_squared_m2_s2 + 0.318 * wind_ms) * np.sqrt(660 / schmidt))


def wanninkhof_cm_h(wind_squared_m2_s2: Values, schmidt: Values, scale: float = 0.251) -> Floats:
    """Wanninkhof (2014). Other quadratic laws differ only in `scale`."""
    return np.asarray(scale * wind_squared_m2_s2 * np.sqrt(660 / schmidt))


def transfer_cm_h(
    law: Transfer, wind_ms: Values, wind_squared_m2_s2: Values, sst_c: Values
) -> Floats:
    schmidt = schmidt_number(sst_c)
    if law == "nightingale":
        return nightingale_cm_h(wind_ms, wind_squared_m2_s2, schmidt)
    return wanninkhof_cm_h(wind_squared_m2_s2, schmidt)


def open_water_fraction(ice_fraction: Values, most_shelter: float = MOST_ICE_SHELTER) -> Floats:
    """One less the ice cover, which is capped because even full pack has leads."""
    return np.asarray(1 - np.minimum(ice_fraction, most_shelter))


def flux_mmol_m2_day(
    sea_uatm: Values,
    air_uatm: Values,
    sst_c: Values,
    sss: Values,
    transfer_velocity_cm_h: Values,
    open_water: Values = 1.0,
) -> Floats:
    """The bulk flux. Sea and air must both be fugacities, or both partial pressures."""
    return in_blocks(_bulk, sea_uatm, air_uatm, sst_c, sss, transfer_velocity_cm_h, open_water)


def _bulk(
    sea: Floats, air: Floats, sst_c: Floats, sss: Floats, velocity: Floats, water: Floats
) -> Floats:
    return CM_H_TO_M_DAY * velocity * water * solubility_mol_l_atm(sst_c, sss) * (sea - air)


def in_blocks(function: Callable[..., Floats], *arguments: Values) -> Floats:
    """A cell-by-cell function, in blocks whose temporaries stay in the processor's cache."""
    retain_freed_memory()
    operands: list[Any] = [*map(np.asarray, arguments), None]
    with np.nditer(
        operands,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[np.float64] * len(operands),
        buffersize=CELLS_IN_CACHE,
    ) as blocks:
        for *inputs, output in blocks:
            output[...] = function(*inputs)
        return blocks.operands[-1]


def carbon_tg(flux_mmol_m2_day: Values, area_m2: Values, days: Values) -> Floats:
    return np.asarray(flux_mmol_m2_day * area_m2 * days * CARBON_G_PER_MOL * 1e-15)
