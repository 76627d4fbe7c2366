"""neuralforecast's side of the training benchmark. `training` runs it in the peers' environment.

It gets every help: no validation, scaler, logger, checkpoint or progress bar, and a warm-up fit.
"""

import json
import logging
import sys
import time
import warnings

import numpy as np
import pandas as pd
import torch
from neuralforecast import models
from neuralforecast.losses.pytorch import MSE
from neuralforecast.tsdataset import TimeSeriesDataset

from benchmarks.networks import cases


def fit(case: cases.Case, steps: int, seed: int, precision: str) -> tuple[float, float]:
    """The CPU seconds of one member's fit, and its mean squared error on all windows."""
    model = getattr(models, case.cell)(
        h=case.horizon, input_size=case.window, encoder_hidden_size=case.units,
        encoder_n_layers=case.layers, decoder_layers=1, loss=MSE(), max_steps=steps,
        learning_rate=cases.LEARNING_RATE, windows_batch_size=case.batch, scaler_type="identity",
        training_data_availability_threshold=1.0, random_seed=seed, precision=precision,
        logger=False, enable_checkpointing=False, enable_progress_bar=False,
        enable_model_summary=False, accelerator="cpu",
    )  # fmt: skip
    ids, months = np.indices((cases.SERIES, cases.MONTHS)).reshape(2, -1)
    table = pd.DataFrame({"unique_id": ids, "ds": months, "y": cases.series().ravel()})
    dataset = TimeSeriesDataset.from_df(table)[0]
    start = time.process_time()
    model.fit(dataset)
    return time.process_time() - start, error(model, case)


@torch.no_grad()
def error(model: torch.nn.Module, case: cases.Case) -> float:
    inputs, targets = (torch.tensor(part[::10]) for part in cases.windows(case))
    batch = {"insample_y": inputs, "futr_exog": None, "hist_exog": None, "stat_exog": None}
    return float((model.eval()(batch)[..., 0] - targets).square().mean())


def main() -> None:
    """Print the seconds and mean error of the ensemble of the case whose number is given."""
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    case, precision = cases.CASES[int(sys.argv[1])], sys.argv[2]
    fit(case, 3, 0, precision)
    fits = np.array([fit(case, case.steps, seed, precision) for seed in range(cases.MEMBERS)])
    print(json.dumps([fits[:, 0].sum(), fits[:, 1].mean()]))


if __name__ == "__main__":
    main()
