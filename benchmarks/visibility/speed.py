"""The DBN's inference beside pgmpy's, and its EM beside hmmlearn's, in CPU time on one thread."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from pgmpy.inference import VariableElimination
from threadpoolctl import threadpool_limits

from benchmarks.visibility.stations import parser, read_stations
from iceblink.models.visibility import chains, dbn, features, graph, levels

CELLS, DAYS, AHEAD, PGMPY_CELLS, JULY, ITERATIONS = 51 * 720, 21, 3, 40, 6, 20


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def inference(reports):
    model = dbn.fit_dbn(chains.report_chains(reports, 24), chains.paper_prior(24))[0]
    bins = np.random.default_rng(0).integers(dbn.BINS, size=(DAYS, CELLS, 6), dtype=np.uint8)
    ours, seconds = timed(lambda: dbn.predict_days(model, JULY, bins, AHEAD)[-1])
    # Elimination on the unrolled network is far faster than pgmpy's own DBNInference.
    engine = VariableElimination(graph.unrolled_graph(model, JULY, DAYS + AHEAD))

    def ask(cell):
        seen = np.ndenumerate(bins[:, cell])
        evidence = {f"{features.FACTORS[child]}_{day}": int(bin_) for (day, child), bin_ in seen}
        return engine.query([f"{graph.LEVEL}_{DAYS - 1 + AHEAD}"], evidence).values

    theirs, peer_seconds = timed(lambda: [ask(cell) for cell in range(PGMPY_CELLS)])
    rate, peer_rate = CELLS / seconds, PGMPY_CELLS / peer_seconds
    print(
        f"Inference: {rate:,.0f} cells/s, pgmpy {peer_rate:.1f}: {rate / peer_rate:,.0f}x; "
        f"largest difference {np.abs(ours[:PGMPY_CELLS] - theirs).max():.1e}"
    )


def expectation_maximisation(reports, python, slices):
    """hmmlearn has one child and no labels, seasons or priors, so both fit humidity alone."""
    bins = dbn.discretise(features.six_factors(reports.dropna().sort_values(["station", "time"])))
    symbols = bins[: len(bins) // slices * slices, 0].reshape(-1, slices).T
    emissions = np.random.default_rng(0).dirichlet(np.full(dbn.BINS, 5), levels.COUNT).T
    prior = dbn.Prior(dbn.PAPER_TRANSITIONS, strength=0, emission_strength=0, seasonal=False)
    start = np.full(levels.COUNT, 1 / levels.COUNT)
    first = dbn.Dbn(np.stack([start] * 12), np.stack([prior.transitions] * 12), emissions[None])
    unknown = np.ones((*symbols.shape, levels.COUNT), bool)
    data = dbn.Chains(symbols[..., None], unknown, np.zeros(symbols.shape[1], int))
    (ours, _), seconds = timed(lambda: dbn.fit_dbn(data, prior, ITERATIONS, 0, first))
    problem = {"start": start, "transitions": prior.transitions, "emissions": emissions}
    theirs = run_peer(python, problem | {"symbols": symbols, "iterations": ITERATIONS})
    print(
        f"EM on {symbols.shape[1]} chains of {slices}: {seconds:.2f} s, hmmlearn "
        f"{theirs['seconds']:.2f}: {theirs['seconds'] / seconds:.1f}x; largest difference "
        f"{np.abs(ours.transitions[0] - theirs['transitions']).max():.1e}"
    )


def run_peer(python, problem):
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "problem.npz"), Path(folder, "result.npz")
        np.savez(given, **problem)
        subprocess.run([python, Path(__file__).with_name("peer.py"), given, result], check=True)
        return dict(np.load(result))


def main():
    options = parser(__doc__)
    options.add_argument("--peers", required=True, help="a Python that has hmmlearn")
    arguments = options.parse_args()
    reports = read_stations(arguments.data)
    with threadpool_limits(1):
        inference(reports)
        for slices in (chains.SLICES, 365):
            expectation_maximisation(reports, arguments.peers, slices)


if __name__ == "__main__":
    main()
