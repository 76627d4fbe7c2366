"""Training time of our LSTM and GRU ensembles beside neuralforecast's.

    python -m benchmarks.networks.training PEERS/bin/python [--peer-bfloat16]

Both sides train five networks of one architecture on the same windows, with the same batch size,
loss, optimiser and number of steps. Times are CPU seconds on one thread, without imports.
"""

import argparse
import json
import subprocess
import time
from dataclasses import replace

import pandas as pd
import torch
from torch import nn

from benchmarks.networks import cases
from iceblink.models.networks import recurrent
from iceblink.models.networks.layers import Dense
from iceblink.models.networks.samples import Samples
from iceblink.models.networks.trainer import Training, predict, train


def network(case: cases.Case) -> nn.Module:
    """neuralforecast's architecture, for a horizon as long as the window."""
    cell, widths = getattr(recurrent, case.cell), [1] + [case.units] * (case.layers - 1)
    layers = [cell(cases.MEMBERS, inputs, case.units, sequences=True) for inputs in widths]
    return nn.Sequential(*layers, Dense(cases.MEMBERS, case.units, 1))


def ours(case: cases.Case, training: Training) -> tuple[float, float]:
    """The CPU seconds of the ensemble's fit, and its members' mean squared error."""
    inputs, targets = cases.windows(case)
    train(network(case), Samples(inputs[: case.batch], targets[: case.batch]), training, seed=0)
    start = time.process_time()
    weights = train(network(case), Samples(*cases.windows(case)), training, seed=0).weights
    seconds = time.process_time() - start
    errors = predict(network(case), weights, inputs[::10])[..., 0] - targets[::10]
    return seconds, float((errors**2).mean())


def theirs(python: str, case: cases.Case, precision: str) -> list[float]:
    command = [python, "-m", "benchmarks.networks.peer", str(cases.CASES.index(case)), precision]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return list(json.loads(printed.splitlines()[-1]))


def compare(python: str, case: cases.Case, peer_bfloat16: bool) -> dict[str, object]:
    training = Training(case.epochs, case.batch, cases.LEARNING_RATE)
    seconds, error = ours(case, training)
    peer_seconds, peer_error = theirs(python, case, "32-true")
    row = {"case": case.name, "steps": case.steps, "ours s": seconds, "peer s": peer_seconds}
    row["ratio"] = peer_seconds / seconds
    row["ours in float32"] = peer_seconds / ours(case, replace(training, precision="float32"))[0]
    if peer_bfloat16:
        row["peer in bfloat16"] = theirs(python, case, "bf16-mixed")[0] / seconds
    return row | {"our MSE": error, "peer MSE": peer_error}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python of the peers' environment")
    parser.add_argument("--peer-bfloat16", action="store_true", help="time mixed precision too")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    rows = [compare(arguments.python, case, arguments.peer_bfloat16) for case in cases.CASES]
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
