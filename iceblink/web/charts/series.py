"""One series or point: its fan chart, and how the forecast for one date changed."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from iceblink.errors import NotEnoughData
from iceblink.models.contract import QUANTILES
from iceblink.service.home import Home
from iceblink.storage import queries
from iceblink.storage.queries import ALL, Query
from iceblink.web import words
from iceblink.web.charts.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    Chart,
    blank,
    legend_above,
    time_axis,
)
from iceblink.web.editions import CHANCES, Edition, edition, settled
from iceblink.web.timelines import USUAL, observed, timeline

BANDS = (("q05", "q95"), ("q10", "q90"), ("q25", "q75"))
CHANCE_LINES = ((ORANGE, "-", 2.0), (GREEN, "--", 1.3), (GREY, ":", 1.5))
DISTANCE_TICKS = (0.1, 0.3, 1, 3, 10, 30)


def fan(home: Home, query: Query) -> Chart:
    shown = edition(home, query)
    query = replace(settled(shown, query), valid=None)
    rows = timeline(home, query)
    draw = partial(_draw_fan, shown, rows.set_index("valid"))
    return Chart(_subject(shown, query, rows), issue_line(shown), shown.credits, lambda: rows, draw)


def evolution(home: Home, query: Query) -> Chart:
    shown = edition(home, query)
    query = settled(shown, query)
    valid = query.valid or shown.first_ahead
    rows = queries.forecasts(home.store, replace(query, issued=ALL, valid=valid))
    if len(rows) < 2:
        raise NotEnoughData(f"only one issue has forecast {shown.when(valid)} so far")
    # The first issue to forecast a time had not seen it, and so is scored on it.
    seen = observed(home, replace(query, issued=rows["issued"].iloc[0]))
    rows = rows.assign(observed=seen.get(valid, np.nan))
    subtitle = f"The {query.model} forecast for {shown.when(valid)}, from issue to issue"
    draw = partial(_draw_evolution, shown, rows)
    return Chart(_subject(shown, query, rows), subtitle, shown.credits, lambda: rows, draw)


def issue_line(shown: Edition) -> str:
    issue = shown.issue
    kind = "forecast" if issue.kind == "live" else issue.kind
    line = f"{issue.model} {kind} of {shown.when(pd.Timestamp(issue.issued))}"
    return words.capitalised(line) + ("; inputs incomplete" if issue.degraded else "")


def _subject(shown: Edition, query: Query, rows: pd.DataFrame) -> str:
    if query.at is None:
        return f"{shown.product.title}: {shown.names[str(query.target)]}"
    cell = words.position(*rows[["lat", "lon"]].dropna().iloc[0])
    return f"{words.capitalised(shown.fields[str(query.target)])} at {cell}"


def _draw_fan(shown: Edition, rows: pd.DataFrame) -> Figure:
    unit = words.unit(rows["unit"].dropna().iloc[0])
    has_chances, has_usual = set(CHANCES) <= set(rows), bool(rows["usual"].count())
    figure = blank(4.3 if has_chances or has_usual else 3.2)
    panels = figure.subplots(1 + (has_chances or has_usual), sharex=True, squeeze=False)[:, 0]
    if has_chances:
        _draw_chances(panels[0], rows, unit)
    elif has_usual:
        values = [*QUANTILES, "observed", *USUAL]
        _draw_values(panels[1], rows[values].sub(rows["usual"], axis=0), shown)
        panels[1].set_ylabel(f"From usual\n({unit})")
    main = panels[int(has_chances)]
    _draw_values(main, rows, shown)
    _scale(main, unit, has_chances)
    legend_above(main, columns=3 if has_chances else 2)
    time_axis(panels[-1], words.is_monthly(shown.product))
    if not words.is_monthly(shown.product):
        panels[-1].set_xlabel("UTC")
    figure.align_ylabels()
    return figure


def _draw_values(axes: Axes, rows: pd.DataFrame, shown: Edition) -> None:
    times, ahead = rows.index, rows["q50"].notna()
    if rows["usual"].notna().any():
        edges = rows["usual_low"], rows["usual_high"]
        axes.fill_between(times, *edges, color="0.86", linewidth=0, label="Usual (8 years in 10)")
        for edge in edges:
            axes.plot(times, edge.where(ahead), ":", color="0.3", linewidth=0.6)
    for low, high in BANDS:
        label = "50, 80 and 90% ranges" if low == "q05" else "_"
        axes.fill_between(times, rows[low], rows[high], color=BLUE, alpha=0.22, lw=0, label=label)
    axes.plot(times, rows["q50"], color=BLUE, linewidth=1.8, label="Median")
    if (before := rows["observed"].mask(ahead)).notna().any():
        axes.plot(times, before, ".-", color=INK, linewidth=1, markersize=3, label="Observed")
    if (later := rows["observed"].where(ahead)).notna().any():
        axes.plot(
            times, later, "o", color=ORANGE, mec="white", mew=0.6, ms=5, label="Observed later"
        )
    if times[0] < shown.issue.issued:
        issued: Any = shown.issue.issued
        axes.axvline(issued, color=GREY, linewidth=0.8, linestyle="--")
    axes.grid(zorder=0)
    axes.set_axisbelow(True)
    axes.margins(x=0.015)


def _draw_chances(axes: Axes, rows: pd.DataFrame, unit: str) -> None:
    for (name, limit), (colour, dashes, width) in zip(CHANCES.items(), CHANCE_LINES, strict=True):
        label = f"Under {limit:g} {unit}"
        axes.plot(rows.index, 100 * rows[name], dashes, color=colour, linewidth=width, label=label)
    axes.set(ylim=(0, 100), ylabel="Chance (%)")
    axes.grid()
    legend_above(axes)


def _scale(axes: Axes, unit: str, logarithmic: bool) -> None:
    """Where low values are the hazard, they get the room."""
    axes.set_ylabel(unit)
    if logarithmic:
        axes.set_yscale("log")
        axes.set_yticks(DISTANCE_TICKS, [f"{tick:g}" for tick in DISTANCE_TICKS])
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set_ylim(0.04, 80)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))


def _draw_evolution(shown: Edition, rows: pd.DataFrame) -> Figure:
    figure = blank(3.3)
    axes, times, width = figure.subplots(), rows["issued"], min(9, 150 / len(rows))
    for low, high in BANDS:
        label = "50, 80 and 90% ranges" if low == "q05" else "_"
        axes.vlines(times, rows[low], rows[high], BLUE, linewidth=width, alpha=0.25, label=label)
    for kind, own in rows.groupby("kind"):
        face = BLUE if kind == "live" else "white"
        axes.plot(
            own["issued"], own["q50"], "o", color=BLUE, mfc=face, ms=5, label=f"Median, {kind}"
        )
    if pd.notna(truth := rows["observed"].iloc[0]):
        axes.axhline(truth, color=ORANGE, label="Observed")
    _scale(axes, words.unit(rows["unit"].iloc[0]), set(CHANCES) <= set(rows))
    monthly = words.is_monthly(shown.product)
    time_axis(axes, monthly)
    if not monthly and len(rows) <= 7:
        axes.set_xticks(times)
    axes.set_xlabel("Issue" if monthly else "Issue (UTC)")
    axes.grid(axis="y")
    legend_above(axes, columns=2)
    return figure
