import numpy as np
import pandas as pd
import pytest

from iceblink.models.visibility import calibration, humidity, metrics

FOG, CLEAR = np.eye(10)[[2, 8]]


def forecasts(seed, runs=300):
    """A guess that is always sure, and right at first but no better than luck at 72 hours."""
    random = np.random.default_rng(seed)
    lead = np.tile(calibration.LEADS, runs)
    start = pd.date_range("2020", periods=runs).repeat(len(calibration.LEADS))
    said = random.random(len(lead)) < 0.3
    foggy = np.where(random.random(len(lead)) < lead / 72, random.random(len(lead)) < 0.3, said)
    weather = pd.DataFrame({"time": start + pd.to_timedelta(lead, unit="h"), "lead": lead})
    weather = weather.assign(track=start.day_of_year, relative_humidity_pct=80 + 20 * said)
    usual = np.tile(0.3 * FOG + 0.7 * CLEAR, (len(lead), 1))
    guess = calibration.Guess(weather, np.where(said[:, None], FOG, CLEAR), usual)
    return guess, np.where(foggy[:, None], FOG, CLEAR) > 0


def fog_by_lead(fitted, guess):
    said = guess.chances[:, 2] == 1
    fog = calibration.calibrate(fitted, guess)[:, :4].sum(1)
    return pd.Series(fog[said]).groupby(guess.weather["lead"].to_numpy()[said]).mean()


def test_until_there_are_enough_pairs_the_spread_widens_with_lead():
    guess, possible = forecasts(0, runs=40)
    fitted = calibration.fit_calibration(guess, possible, 0)
    assert (fitted["pairs"], fitted["waiting"]) == (0, 520)
    fog = fog_by_lead(fitted, guess)
    assert (fog.diff().dropna() < 0).all() and fog[0] < 1 and fog[72] < 0.8


def test_pairs_teach_how_far_each_lead_can_be_trusted():
    fitted = calibration.fit_calibration(*forecasts(0), seed=0, effort=0.3)
    guess, possible = forecasts(1)
    fog, chances = fog_by_lead(fitted, guess), calibration.calibrate(fitted, guess)
    assert fitted["pairs"] == 3900 and chances.sum(1) == pytest.approx(1)
    assert fog[0] > 0.85 and fog[72] < 0.5
    assert metrics.reliability_error(chances[:, :4].sum(1), possible[:, 2]) < 0.003


def test_a_moist_model_is_dried_as_far_as_the_pairs_warrant():
    observed = np.random.default_rng(0).uniform(60, 94, 5000)
    shifts = [
        humidity.adjusted(humidity.fit_humidity(observed[:count] + 6, observed[:count]), 90) - 90
        for count in (10, 100, 5000)
    ]
    assert shifts == pytest.approx([0, -3, -6], abs=0.15)


def test_the_adjustment_keeps_order_when_the_model_is_mostly_saturated():
    random = np.random.default_rng(0)
    mapping = humidity.fit_humidity(
        random.uniform(85, 120, 900).clip(max=100), random.uniform(70, 99, 900)
    )
    mapped = humidity.adjusted(mapping, np.linspace(0, 100, 201))
    assert (np.diff(mapped) >= 0).all() and mapped[0] >= 0 and mapped[-1] <= 100
