"""The DBN alone on days 1-5, against station reports at 12 UTC; fitted to 2012, scored after."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.visibility.stations import climatology, parser, read_stations, show, split
from iceblink.models.visibility import chains, dbn, features, levels, metrics
from iceblink.models.visibility.network import fit_network, infer_level

DAYS, WINDOWS = 5, (10, 21)
ONE_HOT = np.eye(levels.COUNT)


def cases(scored):
    """For each noon report followed by five more: the rows of the 21 days to it and the next 5."""
    noon = chains.on_the_hour(scored, 24).reset_index(drop=True)
    index = pd.MultiIndex.from_frame(noon[["station", "time"]])
    shifted = [
        pd.MultiIndex.from_arrays([noon["station"], noon["time"] + pd.Timedelta(days=day)])
        for day in range(1 - max(WINDOWS), DAYS + 1)
    ]
    rows = np.array([index.get_indexer(each) for each in shifted])
    rows = rows[:, (rows[-DAYS:] >= 0).all(0)]
    return noon, rows[:-DAYS], rows[-DAYS:]


def predicted(model, noon, past):
    bins = dbn.discretise(features.six_factors(noon))
    bins = np.where(past[..., None] < 0, dbn.MISSING, bins[past])
    month = noon["time"].dt.month.to_numpy()[past[-1]] - 1
    chances = np.empty((DAYS, past.shape[1], levels.COUNT))
    for number in np.unique(month):
        own = month == number
        chances[:, own] = dbn.predict_days(model, number, bins[:, own], DAYS)[1:]
    return chances


def table(forecasts, truth, usual):
    rows = {}
    for name, chances in forecasts.items():
        for day in range(DAYS):
            below, reference = (levels.cumulative(p[day]) for p in (chances, usual))
            hits, error = metrics.level_errors(chances[day], truth[day])
            fog = metrics.outcomes(truth[day])[:, 3]
            rows[name, day + 1] = {
                "hits": hits,
                "relative error": error,
                "RPS": metrics.ranked_probability(below, truth[day]),
                "Brier skill 1 km": metrics.brier_skill(below[:, 3], reference[:, 3], fog),
            }
    return pd.DataFrame(rows).T


def papers_protocol(fitted, noon, past, future):
    """Trained on the network's levels and scored against them, with one fixed matrix."""
    network, rows = fit_network(fitted, seed=0), chains.on_the_hour(fitted, 24)
    labelled = chains.chains_of(rows, ONE_HOT[infer_level(network, rows)] > 0, 24)
    model = dbn.fit_dbn(labelled, replace(chains.paper_prior(24), seasonal=False))[0]
    inferred = ONE_HOT[infer_level(network, noon)]
    forecasts = {f"DBN, {days} days": predicted(model, noon, past[-days:]) for days in WINDOWS}
    usual = np.broadcast_to(ONE_HOT[infer_level(network, rows)].mean(0), (*future.shape, 10))
    forecasts |= {"climatology": usual, "persistence": inferred[[past[-1]] * DAYS]}
    scores = table(forecasts, inferred[future] > 0, usual)[["hits", "relative error"]]
    show("The paper's protocol: against the network's own levels", scores.unstack())


def main():
    options = parser(__doc__)
    options.add_argument("--tuning", action="store_true", help="use the years to 2012 only")
    arguments = options.parse_args()
    fitted, scored = split(read_stations(arguments.data), arguments.tuning)
    training, prior = chains.report_chains(fitted, 24), chains.paper_prior(24)
    seasonal = dbn.fit_dbn(training, prior)[0]
    fixed = dbn.fit_dbn(training, replace(prior, seasonal=False))[0]
    noon, past, future = cases(scored)
    seen, usual = levels.possible_levels(noon), climatology(fitted, noon)[future]
    forecasts = {f"DBN, {days} days": predicted(seasonal, noon, past[-days:]) for days in WINDOWS}
    forecasts["DBN, one matrix"] = predicted(fixed, noon, past)
    forecasts |= {"climatology": usual, "persistence": seen[[past[-1]] * DAYS] * 1.0}
    show(f"Against {past.shape[1]} runs of noon reports", table(forecasts, seen[future], usual))
    papers_protocol(fitted, noon, past, future)
    numbers = range(1, levels.COUNT + 1)
    show("Our transitions over the year", pd.DataFrame(fixed.transitions[0], numbers, numbers))
    show("The paper's Table 5", pd.DataFrame(dbn.PAPER_TRANSITIONS, numbers, numbers))


if __name__ == "__main__":
    main()
