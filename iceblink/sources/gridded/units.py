"""Fill values masked and units converted, trusting a label only as far as the values agree."""

import logging
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from iceblink.errors import BadInput
from iceblink.sources.gridded.roles import ROLES, Role, Unit, plain

log = logging.getLogger(__name__)

HUGE = 1e9
FILLS = (99, 99.9, 99.99, 999, 999.9, 9999, 9999.9, 99999, 999999, 32767, 32768, 65535)
MOST_IMPOSSIBLE = 0.01
NO_LABEL = {"", "none", "unitless", "dimensionless", "unknown", "n/a", "-", "~"}


def without_fills(field: xr.DataArray) -> xr.DataArray:
    """Mask the fill values that the file does not declare.

    999 is a fill among temperatures and a fair pressure in hPa, so it counts only where it
    stands well apart from all the other values.
    """
    raw = field.to_numpy()
    values = np.where(np.abs(raw) < HUGE, raw, np.nan).astype(np.float32)
    for extreme in (np.fmin, np.fmax, np.fmin):
        if _is_fill(suspect := extreme.reduce(values, None), values):
            values[values == suspect] = np.nan
    return field.copy(data=values)


def in_stored_unit(field: xr.DataArray, role: Role, given: str | None = None) -> xr.DataArray:
    """The field in the role's unit. A `given` unit replaces the file's and is never overruled."""
    label = given or str(field.attrs.get("units", ""))
    if not role.units:
        return field.rename(role.name).drop_attrs(deep=False).assign_attrs(units=label)
    unit = _unit_of(field, role, label, insisted=given is not None)
    values = field.to_numpy() * np.float32(unit.scale) + np.float32(unit.offset)
    impossible = (values < role.limits[0]) | (values > role.limits[1])
    if impossible.any():
        log.warning("%s: %d impossible values left out", field.name, impossible.sum())
    values = np.where(impossible, np.nan, values)
    values = values.clip(0, 1) if role.units[0].name == "1" else values
    attrs = {"units": role.units[0].name}
    return xr.DataArray(values, field.coords, field.dims, name=role.name, attrs=attrs)


def _is_fill(suspect: float, values: NDArray[Any]) -> bool:
    size = abs(suspect)
    # 99 is also a fair percentage.
    if not np.isclose(size, FILLS, rtol=1e-6).any() or 0 < suspect < 100:
        return False
    rest = values[np.isfinite(values) & (values != suspect)]
    if rest.size == 0:
        return bool(suspect < 0 or size > 1000)
    low, high = rest.min(), rest.max()
    gap = min(abs(suspect - low), abs(suspect - high))
    return bool(gap > max((high - low) / 2, size / 2))


def _unit_of(field: xr.DataArray, role: Role, label: str, insisted: bool) -> Unit:
    values = field.to_numpy()
    values = values[np.isfinite(values)]
    stated = _stated(field, role, label, insisted)
    sample = values[:: 1 + len(values) // 200_000]
    if stated and _fits(sample, role, stated):
        return stated
    likely = [unit for unit in role.units if unit.telling and _fits(sample, role, unit)]
    if stated and not likely and _possible(sample, role, stated) is not None:
        return stated
    if len(likely) == 1 and not insisted:
        said = f"is labelled {label!r}" if label else "has no unit"
        log.warning("%s %s; its values are in %s", field.name, said, _shown(likely[0]))
        return likely[0]
    raise BadInput(_complaint(str(field.name), values, role, stated, likely))


def _stated(field: xr.DataArray, role: Role, label: str, insisted: bool) -> Unit | None:
    if unit := role.unit(label):
        return unit
    if plain(label) in {*NO_LABEL, *role.mislabels.split()} and not insisted:
        return None
    others = [other.name for other in ROLES.values() if other.unit(label)]
    hint = f"; it would suit --role {' or '.join(others)}" if others else ""
    raise BadInput(
        f"{label!r} is not a unit of {role.name} for {field.name}: "
        f"give --unit as one of {_listed(role.units)}{hint}"
    )


def _possible(values: NDArray[Any], role: Role, unit: Unit) -> NDArray[Any] | None:
    """The converted values within the role's limits, unless too many fall outside."""
    converted = values * unit.scale + unit.offset
    possible = converted[(converted >= role.limits[0]) & (converted <= role.limits[1])]
    return possible if len(possible) >= (1 - MOST_IMPOSSIBLE) * len(values) else None


def _fits(values: NDArray[Any], role: Role, unit: Unit) -> bool:
    if (possible := _possible(values, role, unit)) is None:
        return False
    sizes = np.abs(possible[possible != 0])
    return not sizes.size or bool(role.peak[0] <= np.percentile(sizes, 99) <= role.peak[1])


def _complaint(
    name: str, values: NDArray[Any], role: Role, stated: Unit | None, likely: list[Unit]
) -> str:
    span = f"{name} runs from {values.min():.6g} to {values.max():.6g}"
    if stated is None and any(_fits(values, role, unit) for unit in role.units):
        return f"{span} and has no unit; give --unit as one of {_listed(likely or role.units)}"
    cause = f"{span}, which cannot be {role.name}" + (f" in {_shown(stated)}" if stated else "")
    if likely:
        return f"{cause}; it looks like {_listed(likely)}: give that as --unit"
    return f"{cause}; check its role, its unit and its fill value"


def _shown(unit: Unit) -> str:
    return {"1": "fraction", "1e-3": "psu"}.get(unit.name, unit.name)


def _listed(units: list[Unit] | tuple[Unit, ...]) -> str:
    return ", ".join(map(_shown, units))
