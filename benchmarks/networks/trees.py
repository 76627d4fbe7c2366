"""Prediction time of stored trees beside the scikit-learn models they came from, on one thread.

python -m benchmarks.networks.trees
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from iceblink.models.trees import predict_trees, store_trees


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    random = np.random.default_rng(0)
    rows = random.normal(size=(100_000, 10))
    target = np.sin(rows).sum(axis=1) + rows[:, 0] * rows[:, 1] + random.normal(size=len(rows))
    for model in (
        HistGradientBoostingRegressor(max_iter=200, early_stopping=False),
        ExtraTreesRegressor(50, min_samples_leaf=5, random_state=0),
    ):
        arrays = store_trees(model.fit(rows[:10_000], target[:10_000]))
        ours = seconds(partial(predict_trees, arrays, rows))
        theirs = seconds(partial(model.predict, rows))
        print(f"{type(model).__name__}: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
