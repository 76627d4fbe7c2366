"""Calibration on real 12-36 h forecasts at two Canadian airports, and a replay of the alert rule.

Each month is left out in turn. The cut for the yes/no score is chosen on the other four months,
each of which is in its turn predicted by a calibration that saw neither.
"""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.visibility.stations import parser, read_stations, show
from iceblink.alerts import changes, navigation
from iceblink.alerts.assess import Finding
from iceblink.models.visibility import calibration, chains, dbn, levels, metrics
from iceblink.models.visibility.diagnosis import fit_diagnosis
from iceblink.models.visibility.fits import Knowledge
from iceblink.products.visibility import FOG

SITES = {
    "St John's": ("testStjohn2024_1KM", "stjohns2024_predictions_withWRF", 47.62, -52.75, 16.7),
    "Yarmouth": ("testYarmouth2024_1KM", "yar2024_predictions_withWRF", 43.83, -66.09, 5.2),
}
"""The forecasts, the model's own fog, the position, and hPa from the airport down to sea level."""
CUTS = np.arange(0.2, 0.61, 0.025)
SPELL_HOURS = 6


def read_site(data, forecasts, own_fog, lat, lon, to_sea_level):
    table = pd.read_csv(data / f"visibility/wrf/{forecasts}.csv.gz")
    time = pd.to_datetime(table["Time"], format="%Y-%m-%d_%H:%M:%S")
    own = pd.read_csv(data / f"visibility/wrf/{own_fog}.csv.gz", parse_dates=["Time"])
    foggy = own.set_index("Time")["class_visWRF_binary"].reindex(time).to_numpy()
    columns = {
        "time": time,
        "lead": 12 + time.dt.hour,  # The pressure jumps at midnight, where the runs are joined.
        "relative_humidity_pct": table["RH2"],
        "air_temperature_c": table["T2"] - 273.15,
        "wind_speed_ms": np.hypot(table["U"], table["V"]),
        "wind_east_ms": table["U"],
        "wind_north_ms": table["V"],
        "pressure_hpa": table["P_sfc"] / 100 + to_sea_level,
        "model_visibility_km": 10 - 9.5 * foggy,  # Only its class is published.
        "visibility_km": table["Vis"].replace(1.0, 0.99),  # Fog is 1 km or less here.
        "visibility_capped": table["Vis"] > 24,
    }
    return pd.DataFrame(columns).assign(lat=lat, lon=lon, track=0)


def arctic_knowledge(data):
    reports = read_stations(data)
    six_hourly = dbn.fit_dbn(chains.report_chains(reports, 6), chains.paper_prior(6))[0]
    return Knowledge(
        fit_diagnosis(reports, seed=0), six_hourly, levels.monthly_frequencies(reports)
    )


def first_guess(knowledge, site):
    """The DBN steps by six hours, so the hourly rows make six interleaved chains."""
    return knowledge.guess(site.drop(columns="visibility_km"), steps=len(site) // 6)


def fog_chance(chances):
    return levels.chance_below(levels.cumulative(chances), 1)


def left_out(site, guess):
    """Each month's chances and yes/no forecast, made without that month's reports."""
    month, foggy = site["time"].dt.month.to_numpy(), site["visibility_km"].to_numpy() < 1

    @cache
    def without(*months):
        possible = levels.possible_levels(site) | np.isin(month, months)[:, None]
        return fog_chance(
            calibration.calibrate(calibration.fit_calibration(guess, possible, 0), guess)
        )

    chance, warned = np.empty(len(site)), np.empty(len(site), bool)
    for out in np.unique(month):
        others = [each for each in np.unique(month) if each != out]
        inner = np.concatenate([without(*sorted((out, each)))[month == each] for each in others])
        cut = max(CUTS, key=lambda cut: metrics.equitable_threat(inner >= cut, foggy[month != out]))
        chance[month == out] = without(out)[month == out]
        warned[month == out] = chance[month == out] >= cut
    return chance, warned


def site_scores(site, chance, warned, raw):
    foggy = site["visibility_km"].to_numpy() < 1
    usual = np.full(len(site), foggy.mean())
    return {
        "ETS": metrics.equitable_threat(warned, foggy),
        "ETS of the model's own fog": metrics.equitable_threat(
            site["model_visibility_km"] < 1, foggy
        ),
        "Brier skill": metrics.brier_skill(chance, usual, foggy),
        "Brier skill, uncalibrated": metrics.brier_skill(raw, usual, foggy),
    }


def replayed(rule, chances):
    """Each day's run through the rule: its message, if any, and the spells that it warns of."""
    told, last_message, hours = None, None, navigation.rule_options(rule)["hours"]
    for _, run in chances.groupby(chances.index.date):
        held = navigation.sustained(run[run.index.hour % 6 == 0], hours)
        if told:
            told = replace(told, hours_ago=(run.index[0] - last_message) / pd.Timedelta(hours=1))
        item = changes.news(rule, "site", Finding("site", held.max(), ""), False, told)
        if item:
            told, last_message = changes.Told(item.change, item.probability, False), run.index[0]
        standing = told is not None and told.change != changes.CLEAR
        named = navigation.spells(held, rule.probability)
        yield item and item.change, named, run.index if standing else run.index[:0]


def replay(rule, site, chance):
    foggy = pd.Series(site["visibility_km"].to_numpy() < 1, site["time"])
    days = list(replayed(rule, pd.Series(chance, site["time"])))
    alerts = [named[0] for change, named, _ in days if change in (changes.ONSET, changes.WORSE)]
    fog_hours = np.array([foggy[alert.start : alert.end].sum() for alert in alerts])
    standing = pd.Series(
        foggy.index.isin(np.concatenate([hours for *_, hours in days])), foggy.index
    )
    long = pd.Timedelta(hours=SPELL_HOURS - 1)
    spells = [spell for spell in navigation.spells(foggy, 1) if spell.end - spell.start >= long]
    return {
        "messages a month": sum(bool(change) for change, *_ in days) / len(days) * 30,
        "alerts": len(alerts),
        "with 3 h of fog": (fog_hours >= 3).sum(),
        "with 6 h": (fog_hours >= 6).sum(),
        "with none": (fog_hours == 0).sum(),
        "spells of 6 h": len(spells),
        "caught": sum(standing[spell.start : spell.end].mean() >= 0.5 for spell in spells),
        "share of days under alert": standing.mean(),
    }


def main():
    data = parser(__doc__).parse_args().data
    knowledge, scores, replays = arctic_knowledge(data), {}, {}
    for name, files in SITES.items():
        site = read_site(data, *files)
        guess = first_guess(knowledge, site)
        chance, warned = left_out(site, guess)
        raw = fog_chance(calibration.calibrate(calibration.uncalibrated(), guess))
        scores[name] = site_scores(site, chance, warned, raw)
        chances = {"calibrated": chance, "uncalibrated": raw}
        for kind, onset in product(chances, (0.3, 0.4, 0.5, 0.6)):
            rule = FOG.model_copy(update={"probability": onset, "clear_below": 0.7 * onset})
            replays[name, kind, onset] = replay(rule, site, chances[kind])
    show("Fog (1 km or less), each month left out", scores)
    show(f"The rule replayed; the default alerts at {FOG.probability}", pd.DataFrame(replays).T)


if __name__ == "__main__":
    main()
