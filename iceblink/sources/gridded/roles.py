"""The roles that a field can play: their names in files, their units and possible values."""

import re
from dataclasses import dataclass

import xarray as xr

from iceblink.errors import UnknownName


@dataclass(frozen=True)
class Unit:
    name: str
    spellings: str = ""
    scale: float = 1
    offset: float = 0
    telling: bool = True
    """Whether values alone can show that a field is in this unit."""

    def is_spelled(self, label: str) -> bool:
        return plain(label) in {plain(self.name), *self.spellings.split()}


@dataclass(frozen=True)
class Role:
    name: str
    names: str
    """Variable and standard names."""
    units: tuple[Unit, ...]
    """The first is the one stored."""
    limits: tuple[float, float]
    peak: tuple[float, float]
    """Where the largest magnitudes lie. A unit wrong by a factor falls outside."""
    mislabels: str = ""
    """Labels that providers are known to put on this role, and that say nothing."""

    def unit(self, label: str) -> Unit | None:
        return next((unit for unit in self.units if unit.is_spelled(label)), None)


def plain(label: str) -> str:
    """`m s**-1`, `m.s^-1` and `M S-1` are all `ms-1`."""
    return re.sub(r"[\s_*^()]|(?<=[a-z])\.|degrees?|deg|°", "", label.lower().replace("²", "2"))


_TEMPERATURE = (
    Unit("degC", "celsius centigrade"),
    Unit("K", "kelvin kelvins", offset=-273.15),
    Unit("degF", "fahrenheit", 5 / 9, -160 / 9, telling=False),
)
_DIFFERENCE = (Unit("K", "kelvin c celsius"),)
_SHARE = (Unit("1", "fraction 0-1 proportion"), Unit("%", "percent percentage", 0.01))
_METRES = Unit("m", "metre metres meter meters")
_HEIGHT = (
    _METRES,
    Unit("cm", "centimetres centimeters centimeter", 0.01),
    Unit("mm", "millimetres millimeters millimeter", 0.001),
)
_SALINITY = (
    Unit("1e-3", "psu pss pss-78 pss78 0.001 1 g/kg gkg-1 ppt practicalsalinityunits"),
    Unit("kg kg-1", "kg/kg", 1000),
)
_PIGMENT = (
    Unit("mg m-3", "mg/m3 milligramm-3 milligramsm-3 ug/l µg/l ugl-1 mgchl/m3"),
    Unit("kg m-3", "kg/m3", 1e6),
)
_METRES_A_SECOND = "m/s ms-1 m/sec meterspersecond metrespersecond meter/second meters/second"
_SPEED = (
    Unit("m s-1", _METRES_A_SECOND, telling=False),
    Unit("knots", "knot kt kts kn", 1852 / 3600, telling=False),
    Unit("km h-1", "km/h kph", 1 / 3.6, telling=False),
)
_SQUARED = (Unit("m2 s-2", "m2/s2 m/s2"),)
_PRESSURE = (
    Unit("hPa", "mb mbar millibar millibars hectopascal hectopascals"),
    Unit("Pa", "pascal pascals n/m2 nm-2", 0.01),
    Unit("kPa", "", 10),
    Unit("atm", "", 1013.25, telling=False),
)
_NAMES = {
    "sst": "sst sst_mean analysed_sst tos thetao temperature sea_surface_temperature "
    "sea_surface_foundation_temperature sea_water_potential_temperature sea_water_temperature",
    "sst_error": "err analysis_error",
    "ice": "icec siconc sic ci ice_conc sea_ice_fraction sea_ice_fraction_mean "
    "sea_ice_area_fraction sea_ice_concentration",
    "sla": "sea_surface_height_above_sea_level sea_level_anomaly altimetry",
    "ssh": "zos adt sea_surface_height_above_geoid",
    "salinity": "sss so sos salt salinity_mean sea_surface_salinity sea_water_salinity",
    "mld": "mlotst mixed_layer mixed_layer_depth ocean_mixed_layer_thickness "
    "ocean_mixed_layer_thickness_defined_by_sigma_theta",
    "chl": "chla chlor_a chlorophyll mass_concentration_of_chlorophyll_a_in_sea_water",
    "wind": "wspd si10 windspeed wind_speed sfcwind wind_speed_cor_mean",
    "wind_squared": "wind_speed_cor_moment_2 wind_second_moment",
    "pressure": "msl slp psl pmsl prmsl ps air_pressure_at_mean_sea_level "
    "air_pressure_at_sea_level",
    "land": "lsm land_proportion land_fraction land_area_fraction land_binary_mask",
}
_ANY = (float("-inf"), float("inf"))
ROLES = {
    name: Role(name, f"{name} {_NAMES.get(name, '')}", units, limits, peak, mislabels)
    for name, units, limits, peak, mislabels in (
        ("sst", _TEMPERATURE, (-5, 40), (0, 40), ""),
        ("sst_error", _DIFFERENCE, (0, 10), (0, 10), ""),
        ("ice", _SHARE, (-0.001, 1.001), (0.0101, 1.001), ""),
        ("sla", _HEIGHT, (-3, 3), (0.005, 3), ""),
        ("ssh", _HEIGHT, (-4, 4), (0.005, 4), ""),
        ("salinity", _SALINITY, (0.01, 50), (2, 50), ""),
        ("mld", (_METRES, Unit("cm", "", 0.01, telling=False)), (0, 6000), (2, 6000), ""),
        ("chl", _PIGMENT, (0, 1000), (0.005, 1000), ""),
        ("chl_model", _PIGMENT, (0, 1000), (0.005, 1000), ""),
        ("wind", _SPEED, (0, 45), (1, 35), ""),
        ("wind_squared", _SQUARED, (0, 2000), (25, 2000), _METRES_A_SECOND),
        ("pressure", _PRESSURE, (500, 1100), (900, 1100), ""),
        ("land", _SHARE, (-0.001, 1.001), (0.0101, 1.001), ""),
        ("other", (), _ANY, _ANY, ""),
    )
}


def role_named(name: str) -> Role:
    """A role by its own name or by a usual name of its variable."""
    if role := _known_as(re.sub(r"[\s-]+", "_", name.strip())):
        return role
    raise UnknownName.among("role", name, ROLES)


def role_of(variable: xr.DataArray) -> Role | None:
    """The role that a variable's name, or else its standard name, announces."""
    name, label = str(variable.name), str(variable.attrs.get("units", ""))
    role = _known_as(name) or _known_as(str(variable.attrs.get("standard_name", "")))
    # `U` is the speed in carbon work, and a component everywhere else, where it is never squared.
    if ROLES["wind_squared"].unit(label) and (name.lower() == "u" or role is ROLES["wind"]):
        return ROLES["wind_squared"]
    return role


def _known_as(name: str) -> Role | None:
    return next((role for role in ROLES.values() if name.lower() in role.names.split()), None)
