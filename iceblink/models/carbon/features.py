"""The predictors of fCO2, and the sets of them that a cell may have.

Rows are tables with `time` (a month's 1st), `lat`, `lon`, `co2_ppm` (the air's, without its
season) and every predictor, NaN where unknown. Samples are rows with `fco2_uatm` too.
"""

import numpy as np
import pandas as pd

from iceblink.errors import NotEnoughData
from iceblink.models.arrays import Array, Arrays, Floats
from iceblink.models.carbon.geography import position_km

SATELLITE_CHLOROPHYLL = "chl_mg_m3"
GAP_FREE_CHLOROPHYLL = "chl_model_mg_m3"
PREDICTORS = ("sst_c", "sss", "mld_m", SATELLITE_CHLOROPHYLL, GAP_FREE_CHLOROPHYLL)
LOGARITHMIC = ("mld_m", SATELLITE_CHLOROPHYLL, GAP_FREE_CHLOROPHYLL)
SMALLEST_LOGGED = 1e-3
MOST_DEVIATIONS = 5.0
FOLDS = 5
FEWEST_SAMPLES = 100
HALF_LIFE_MONTHS = 120


def transformed(name: str, values: Floats) -> Floats:
    """Depth and chlorophyll span orders of magnitude, so they are used as logarithms."""
    return np.log10(np.maximum(values, SMALLEST_LOGGED)) if name in LOGARITHMIC else values


def restored(name: str, values: Floats) -> Floats:
    return 10**values if name in LOGARITHMIC else values


def predictor_matrix(rows: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    columns = [transformed(name, rows[name].to_numpy(float)) for name in names]
    return np.column_stack([np.empty((len(rows), 0)), *columns])


def as_month_numbers(times: object) -> Array:
    """Months since January 1970, of one time or many."""
    return np.asarray(times, "datetime64[M]").astype(int)


def as_times(months: Array) -> Array:
    return months.astype("datetime64[M]").astype("datetime64[ns]")


def month_number(rows: pd.DataFrame) -> Array:
    return as_month_numbers(rows["time"].to_numpy())


def season(rows: pd.DataFrame, harmonic: int = 1) -> Floats:
    angle = harmonic * (month_number(rows) % 12) * np.pi / 6
    return np.column_stack([np.sin(angle), np.cos(angle)])


def smooth_inputs(rows: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    return np.hstack([position_km(rows), season(rows), predictor_matrix(rows, names)])


def has_all(rows: pd.DataFrame, names: tuple[str, ...]) -> Array:
    return np.asarray(rows[list(names)].notna().to_numpy(bool).all(axis=1))


def assign_folds(samples: pd.DataFrame) -> Array:
    """Whole years, as a cruise's cells are no test of one another; months in a short record."""
    months = month_number(samples)
    groups = months // 12 if len(np.unique(months // 12)) >= FOLDS else months
    return np.unique(groups, return_inverse=True)[1] % FOLDS


def recency(samples: pd.DataFrame) -> Floats:
    months = month_number(samples)
    return np.asarray(0.5 ** ((months.max() - months) / HALF_LIFE_MONTHS))


def is_enough(samples: pd.DataFrame) -> bool:
    return len(samples) >= FEWEST_SAMPLES and samples["time"].nunique() >= FOLDS


def require_enough(samples: pd.DataFrame, who: str) -> None:
    if not is_enough(samples):
        raise NotEnoughData(
            f"{who} needs {FEWEST_SAMPLES} fCO2 samples from {FOLDS} or more months in or near "
            f"the box, and has {len(samples)} from {samples['time'].nunique()}"
        )


def fit_scaling(inputs: Floats) -> Arrays:
    deviation = inputs.std(axis=0)
    return {"centre": inputs.mean(axis=0), "deviation": np.where(deviation > 1e-9, deviation, 1)}


def scaled(scaling: Arrays, inputs: Floats) -> Floats:
    """Clipped, so that a fjord's salinity cannot send a network far beyond its samples."""
    standard = (inputs - scaling["centre"]) / scaling["deviation"]
    return np.asarray(standard.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS))
