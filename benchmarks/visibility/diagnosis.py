"""Skill of the diagnosis on station reports, fitted to 2012 and scored after."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.visibility.stations import (
    climatology,
    parser,
    read_stations,
    show,
    split,
    station_climatology,
)
from iceblink.models.visibility import levels, metrics
from iceblink.models.visibility.diagnosis import diagnose, fit_diagnosis
from iceblink.models.visibility.network import fit_network, infer_level


def skill(chances, reference, scored):
    possible = levels.possible_levels(scored)
    below, usual = levels.cumulative(chances), levels.cumulative(reference)
    row = {
        f"Brier skill {km:g} km": metrics.brier_skill(
            levels.chance_below(below, km),
            levels.chance_below(usual, km),
            scored["visibility_km"].to_numpy() < km,
        )
        for km in levels.HEADLINE
    }
    loss, usual_loss = (metrics.ranked_probability(each, possible) for each in (below, usual))
    hits, error = metrics.level_errors(chances, possible)
    return row | {"RPS skill": 1 - loss / usual_loss, "hits": hits, "relative error": error}


def variants(fitted, scored, model, chances):
    weather, usual = scored.drop(columns="visibility_km"), climatology(fitted, scored)
    alone = weather.assign(station=np.arange(len(weather)).astype(str))
    paper = np.eye(levels.COUNT)[infer_level(fit_network(fitted, seed=0), weather)]
    return {
        "diagnosis": skill(chances, usual, scored),
        "  over each station's own climatology": skill(
            chances, station_climatology(fitted, scored), scored
        ),
        "  as on the grid: no local habits": skill(diagnose(model, weather, False), usual, scored),
        "  each row alone": skill(diagnose(model, alone), usual, scored),
        "the paper's network": skill(paper, usual, scored),
        "climatology": skill(usual, usual, scored),
    }


def by_group(fitted, scored, chances):
    season = np.array(metrics.SEASONS)[scored["time"].dt.month % 12 // 3]
    groups = scored.groupby(season).indices | scored.groupby("station").indices
    usual = climatology(fitted, scored)
    return {name: skill(chances[at], usual[at], scored.iloc[at]) for name, at in groups.items()}


def left_out(fitted, scored):
    """The model and the climatology both come from the other stations."""
    for station, rows in scored.groupby("station"):
        others = fitted[fitted["station"] != station]
        chances = diagnose(fit_diagnosis(others, seed=0), rows.drop(columns="visibility_km"))
        yield station, skill(chances, climatology(others, rows), rows)


def draw_reliability(chances, scored, path):
    figure = Figure(figsize=(4.6, 4.4), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    for km, colour in zip(levels.HEADLINE, ("#0072B2", "#D55E00", "#009E73"), strict=True):
        chance = levels.chance_below(levels.cumulative(chances), km)
        table = metrics.reliability(chance, scored["visibility_km"].to_numpy() < km)
        show(f"Reliability below {km:g} km", table)
        table = table[table["count"] >= 20]
        axes.plot(table["forecast"], table["observed"], "o-", color=colour, label=f"< {km:g} km")
    axes.set(xlabel="Diagnosed chance", ylabel="Observed frequency", xlim=(0, 1), ylim=(0, 1))
    axes.set_title("Three stations, 2013-2022 (bins of 20 or more)", fontsize=10)
    axes.legend()
    figure.savefig(path, dpi=90)


def main():
    options = parser(__doc__)
    options.add_argument("--tuning", action="store_true", help="use the years to 2012 only")
    options.add_argument("--diagram", type=Path, help="where to draw the reliability diagram")
    arguments = options.parse_args()
    fitted, scored = split(read_stations(arguments.data), arguments.tuning)
    model = fit_diagnosis(fitted, seed=0)
    chances = diagnose(model, scored.drop(columns="visibility_km"))
    title = f"{len(fitted)} reports fitted, {len(scored)} scored, over monthly climatology"
    show(title, pd.DataFrame(variants(fitted, scored, model, chances)).T)
    show("By season and station", pd.DataFrame(by_group(fitted, scored, chances)).T)
    if not arguments.tuning:
        show("Each station left out", pd.DataFrame(dict(left_out(fitted, scored))).T)
    if arguments.diagram:
        draw_reliability(chances, scored, arguments.diagram)


if __name__ == "__main__":
    main()
