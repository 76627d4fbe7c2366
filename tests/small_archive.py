"""An archive of all four products, built once from small made-up forecasts.

The products keep their declarations. Only their observations, and the places of the sea-level
targets, are stood in for, so that no model is fitted and no provider simulated.
"""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from iceblink import plugins
from iceblink.alerts.areas import Area, by_target, default_areas
from iceblink.alerts.changes import ONSET
from iceblink.alerts.geojson import Feature
from iceblink.models.contract import DISTRIBUTION, OPERATIONAL, Forecast
from iceblink.models.scores import NORMAL_QUANTILES
from iceblink.models.visibility.levels import BELOW, EDGES_KM, HEADLINE
from iceblink.service import verifying
from iceblink.service.home import Home
from iceblink.simulation.world import write_settings
from iceblink.storage import forecasts
from iceblink.storage.tables import HINDCAST, LIVE, Alert, Issue, Message

NOW = pd.Timestamp("2025-10-10 07:00")
MARKUP = '=1+1 <img src="//example.org/x" onerror="console.error(1)"> $x^$'
DEVIATES = dict(zip(DISTRIBUTION, (0, *NORMAL_QUANTILES), strict=True))
MONTHS = pd.date_range("1990-01", "2025-09", freq="MS")
HOURS = pd.date_range("2025-10-07", NOW, freq="6h")
ROUTE = Area(MARKUP, Feature(lines=(np.array([[70.0, 170.0], [71.0, -170.0]]),)))
WATERS = by_target([*default_areas()[4:6], ROUTE])
COAST = {
    "gauge-61": Area("MARSEILLE", Feature(points=(np.array([[43.3, 5.4]]),))),
    "region-lion": Area("Lion", Feature(polygons=(shapely.box(3, 41, 8, 44),))),
}


def level(times):
    """A seasonal cycle with a little weather."""
    return 10 + 4 * np.cos(times.month.to_numpy() / 2) + 0.3 * np.sin(times.year.to_numpy() * 7.0)


def monthly_truth(targets):
    return pd.concat(
        pd.DataFrame({"target": name, "valid": MONTHS, "value": level(MONTHS)}) for name in targets
    )


def placed_truth(field, times, values, **more):
    return pd.DataFrame(
        {"target": "ship", "valid": times, "value": values, "field": field, "lat": 70.0, **more}
    )


TRUTH = {
    "sea-ice": monthly_truth(["north", "south"]),
    "sea-level": monthly_truth(COAST),
    "carbon": placed_truth("fco2", MONTHS, 300 + level(MONTHS), lon=2.0),
    "visibility": placed_truth(
        "visibility", HOURS, np.resize([0.4, 8, 3], len(HOURS)), lon=60.0, capped=False
    ),
}


def series(targets, valid, leads, unit, middle, **extras):
    values = {name: middle + deviate / 3 for name, deviate in DEVIATES.items()}
    keys = {"valid": valid, "lead": leads, "unit": unit}
    return pd.concat(pd.DataFrame({"target": t, **keys, **values, **extras}) for t in targets)


def grid(valid, leads, lat, lon, fields):
    """The westernmost column is land."""
    sea = xr.DataArray(np.ones((len(lat), 1)) * (lon > lon[0]), {"lat": lat, "lon": lon})
    times = xr.DataArray(np.arange(len(valid)) / 10, {"valid": valid})
    pattern = (times + sea.lat / 100 + sea.lon / 1000).where(sea > 0)
    variables = {
        f"{field}_{name}": (pattern + middle + deviate / 3).assign_attrs(units=unit)
        for field, (middle, unit) in fields.items()
        for name, deviate in DEVIATES.items()
    }
    return xr.Dataset(variables | {"sea": sea.astype("int8")}).assign_coords(lead=("valid", leads))


def sea_ice(issued, miss):
    valid = pd.date_range(issued, periods=12, freq="MS")
    return series(["north", "south"], valid, range(1, 13), "million km2", level(valid) + miss), None


def sea_level(issued, miss):
    valid = pd.date_range(issued - pd.DateOffset(months=2), periods=6, freq="MS")
    usual = {"usual": level(valid) - 1, "usual_spread": 0.5, "note": MARKUP}
    return series(COAST, valid, range(-1, 5), "mm", level(valid) + miss, **usual), None


def carbon(issued, miss):
    valid, leads = pd.date_range(issued, periods=2, freq="MS"), [1, 2]
    fields = {"fco2": (310 + miss, "uatm"), "flux": (-0.7, "mmol m-2 day-1")}
    rows = [series(["box"], valid, leads, "TgC", -3), series(["box-pco2"], valid, leads, "uatm", 3)]
    return pd.concat(rows), grid(valid, leads, np.arange(68.0, 73), np.arange(-2.0, 6), fields)


def visibility(issued, miss):
    leads = np.array([0, 24, 48, 72])
    valid, lon = issued + pd.to_timedelta(leads, unit="h"), np.arange(-180.0, 180, 10)
    data = grid(valid, leads, np.arange(65.0, 91, 5), lon, {"visibility": (1 + miss, "km")})
    for name, km in zip(BELOW, EDGES_KM, strict=True):
        data[name] = (km / (km + data["visibility_q50"])).assign_attrs(units="1")
    data["ice_fraction"] = 0 * data[BELOW[0]]
    chances = {name: km / (km + 2) for km, name in HEADLINE.items()}
    return series(WATERS, valid, leads, "km", 2, **chances), data


def store(home, product, issued, rows, data=None, model=OPERATIONAL, kind=LIVE, **about):
    earlier = [
        each for each in forecasts.issues_of(home.store, product, issued) if each.model == model
    ]
    usual = {"degraded": False, "notes": [], "details": {}, "options": {}, "vintages": []}
    issue = Issue(
        product=product, model=model, issued=issued, kind=kind, run_time=issued,
        first_valid=rows["valid"].min(), last_valid=rows["valid"].max(),
        last_observed=issued - pd.Timedelta(seconds=1), model_version="1", code_version="0",
        seed=1, revision=len(earlier), inputs="none", fits={}, **usual | about,
    )  # fmt: skip
    forecasts.append(home.store, [(issue, Forecast(rows, issued, data))], [])


ISSUES = {
    "sea-ice": (sea_ice, pd.date_range("2025-05", "2025-10", freq="MS")),
    "sea-level": (sea_level, pd.date_range("2025-09", "2025-10", freq="MS")),
    "carbon": (carbon, pd.date_range("2025-09", "2025-10", freq="MS")),
    "visibility": (visibility, pd.date_range("2025-10-09", "2025-10-10")),
}


def raise_alert(home, product, target, rule):
    with home.store.writing() as session:
        times = {"created": NOW, "expires": NOW, "state": "recorded"}
        message = Message(
            reference="r", topic=product, destination="", subject="", body="", **times
        )
        session.add(message)
        session.flush()
        about = {"change": ONSET, "probability": 0.6, "text": MARKUP, "degraded": False}
        keys = {"product": product, "destination": "", "rule": rule, "target": target}
        session.add(Alert(**keys, **about, message_id=message.id))


@cache
def built(folder):
    write_settings(folder, {"simulated": True, "clock": NOW.isoformat(), "enabled": list(ISSUES)})
    home = Home.open(folder)
    for product, (make, dates) in ISSUES.items():
        for issued in dates:
            kind = LIVE if issued >= dates[-2] else HINDCAST
            for model, miss in ((OPERATIONAL, 0.1), (home.product(product).baselines[0], 0.8)):
                made = make(issued, miss)
                store(home, product, issued, *made, model=model, kind=kind, notes=[MARKUP])
        verifying.verify(home, product)
    for target in WATERS:
        raise_alert(home, "visibility", target, MARKUP)
    raise_alert(home, "sea-ice", "north", "low")
    return folder


@contextmanager
def stand_ins():
    def declaring(name, declare):
        places = {"sea-level": COAST, "visibility": WATERS}
        changes = {"areas": lambda view: places[name]} if name in places else {}
        return lambda options: replace(declare(options), observe=lambda _: TRUTH[name], **changes)

    with pytest.MonkeyPatch.context() as patch:
        for name in TRUTH:
            module = plugins.module("product", name)
            patch.setattr(module, "declare", declaring(name, module.declare))
        yield patch


@pytest.fixture
def small_home(tmp_path_factory):
    """Not to be changed: all tests share it. It is also the home of the commands."""
    with stand_ins() as patch:
        folder = built(tmp_path_factory.getbasetemp() / "small-archive")
        patch.setenv("ICEBLINK_HOME", str(folder))
        yield Home.open(folder)
