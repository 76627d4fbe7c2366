"""One peer's hindcast. `peers` runs this in the peers' own environment.

Arguments: the peer, a CSV of monthly extent, the file to write, and the issue dates. Prints the
CPU seconds, which leave out imports and the loading of weights.
"""

import logging
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

LEADS = 12
LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
COLUMNS = ["mean", *(f"q{round(100 * level):02}" for level in LEVELS)]
REFIT_YEARS = 4
Forecaster = Callable[[pd.DataFrame], Any]
"""From the months before an issue to (series, lead, mean and quantiles)."""


def statistical(name: str) -> Forecaster:
    from statsforecast import models

    model = getattr(models, name)(season_length=12)
    keys = ["mean", "lo-90", "lo-80", "lo-50", "mean", "hi-50", "hi-80", "hi-90"]

    def forecast(past: pd.DataFrame) -> Any:
        found = (model.forecast(values, LEADS, level=[50, 80, 90]) for values in past.to_numpy().T)
        return [np.column_stack([each[key] for key in keys]) for each in found]

    return forecast


def chronos(_: str) -> Forecaster:
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")

    def forecast(past: pd.DataFrame) -> Any:
        series = list(past.to_numpy(np.float32).T.copy())
        quantiles, means = pipeline.predict_quantiles(series, LEADS, LEVELS)
        return [np.column_stack([m[0], q[0]]) for m, q in zip(means, quantiles, strict=True)]

    return forecast


def neural(name: str) -> Forecaster:
    from neuralforecast import NeuralForecast, models
    from neuralforecast.losses.pytorch import MQLoss

    fits: dict[int, Any] = {}

    def forecast(past: pd.DataFrame) -> Any:
        long = past.reset_index(names="ds").melt("ds", var_name="unique_id", value_name="y")
        period = past.index[-1].year // REFIT_YEARS
        if period not in fits:
            model = getattr(models, name)(
                h=LEADS, input_size=60, loss=MQLoss(quantiles=LEVELS), max_steps=500,
                mlp_units=3 * [[128, 128]], windows_batch_size=256, scaler_type="standard",
                logger=False, enable_progress_bar=False, enable_model_summary=False,
            )  # fmt: skip
            fits[period] = NeuralForecast([model], freq="MS")
            fits[period].fit(long)
        found = fits[period].predict(long).set_index("unique_id").drop(columns="ds")
        quantiles = np.sort([found.loc[target].to_numpy() for target in past])
        return np.concatenate([quantiles[..., [3]], quantiles], axis=-1)

    return forecast


PEERS = {"MSTL": statistical, "AutoETS": statistical, "Chronos-2": chronos, "NHITS": neural}


def rows(past: pd.DataFrame, issued: pd.Timestamp, values: Any) -> pd.DataFrame:
    """Peers know no bounds, so they are given ours."""
    bounded = np.clip(values, 0, past.max().to_numpy()[:, None, None])
    index = pd.MultiIndex.from_product(
        [past.columns, range(1, LEADS + 1)], names=["target", "lead"]
    )
    table = pd.DataFrame(bounded.reshape(-1, len(COLUMNS)), index, COLUMNS).reset_index()
    valid = np.tile(pd.date_range(issued, periods=LEADS, freq="MS"), past.shape[1])
    return table.assign(issued=issued, valid=valid)


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    name, source, output, *dates = sys.argv[1:]
    monthly = pd.read_csv(source, index_col=0, parse_dates=True).interpolate(limit_area="inside")
    pasts = {pd.Timestamp(date): monthly[monthly.index < date] for date in dates}
    forecaster = PEERS[name](name)
    start = time.process_time()
    found = {issued: forecaster(past) for issued, past in pasts.items()}
    seconds = time.process_time() - start
    pd.concat(rows(pasts[issued], issued, found[issued]) for issued in pasts).to_csv(
        output, index=False
    )
    print(seconds)


if __name__ == "__main__":
    main()
