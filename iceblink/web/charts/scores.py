"""Skill by lead, and reliability."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from iceblink.products.product import Product
from iceblink.service.home import Home
from iceblink.storage.queries import Query
from iceblink.web import words
from iceblink.web.charts.chart import BLUE, GREEN, INK, PINK, Chart, blank, legend_above
from iceblink.web.editions import CHANCES, GRAVEST, Edition, edition
from iceblink.web.records import MEASURES, Record, record

MARKERS = {BLUE: "o", GREEN: "s", PINK: "^"}
DASHES = {"live": "-", "hindcast": "--"}
FEW_CASES = 12


def skill(home: Home, query: Query) -> Chart:
    past, shown = record(home, query), edition(home, Query(query.product, model=query.model))
    draw = partial(_draw_skill, shown.product, past)
    title = f"{shown.product.title}: skill by lead"
    return Chart(title, _scope(shown, past), shown.credits, lambda: past.by_lead, draw)


def reliability(home: Home, query: Query) -> Chart:
    past, shown = record(home, query), edition(home, Query(query.product, model=query.model))
    title, draw = f"{shown.product.title}: reliability", partial(_draw_reliability, past)
    return Chart(title, _scope(shown, past), shown.credits, lambda: past.reliability, draw)


def _scope(shown: Edition, past: Record) -> str:
    target, *others = past.targets
    subject = "all targets" if others else shown.names.get(target, target)
    span = " to ".join(f"{date:%Y-%m-%d}" for date in (past.first, past.last))
    return f"{words.capitalised(past.query.model)}, {subject}; issues of {span}"


def _draw_skill(product: Product, past: Record) -> Figure:
    figure, measure, first = blank(3.6), past.measure, product.baselines[0]
    axes, own = figure.subplots(), past.query.model
    colours = dict(zip(product.baselines[1:], cycle((GREEN, PINK)))) | {own: BLUE}
    axes.axhline(0, color=INK, linewidth=1, label=f"{first} (the baseline)")
    for (model, kind, _), rows in past.by_lead.groupby(["model", "kind", "unit"]):
        if model in colours and rows[measure].notna().any():
            _draw_curve(axes, rows, measure, colours[str(model)], str(kind))
    few = past.by_lead[past.by_lead["count"].lt(FEW_CASES) & past.by_lead["model"].eq(own)]
    axes.plot(few["lead"], few[measure], "o", color=BLUE, markerfacecolor="white", markersize=4.5)
    caution = f"; hollow: under {FEW_CASES} cases" if len(few) else ""
    axes.set_xlabel(f"Lead ({product.calendar.lead_unit}){caution}")
    axes.set_ylabel(f"Gain in {MEASURES[measure]}")
    axes.set_ylim(*np.clip(axes.get_ylim(), -1, 1))
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 1.2, 2, 3, 6, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    legend_above(axes, columns=2)
    return figure


def _draw_curve(axes: Axes, rows: pd.DataFrame, measure: str, colour: str, kind: str) -> None:
    style, label = MARKERS[colour] + DASHES[kind], f"{rows['model'].iloc[0]}, {kind}"
    axes.plot(rows["lead"], rows[measure], style, color=colour, markersize=3.5, label=label)
    low, high = rows.reindex(columns=[f"{measure}_low", f"{measure}_high"]).to_numpy(float).T
    if colour == BLUE and (low < high).any():
        axes.fill_between(rows["lead"], low, high, fc=BLUE, alpha=0.15, label="90% interval")


def _draw_reliability(past: Record) -> Figure:
    figure = blank(3.6)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=INK, linewidth=1, label="Perfect")
    for kind, rows in past.reliability.groupby("kind"):
        cases = rows["count"].sum() if past.of_events else rows["count"].iloc[0]
        style, label = f"o{DASHES[str(kind)]}", f"{words.capitalised(str(kind))}, {cases:,} cases"
        axes.plot(rows["forecast"], rows["observed"], style, color=BLUE, markersize=4, label=label)
        for _, row in rows.iterrows() if past.of_events else ():
            at = row["forecast"], row["observed"]
            axes.annotate(f"{row['count']:,}", at, (4, -9), textcoords="offset points", size=7)
    if past.of_events:
        event = f"under {CHANCES[GRAVEST]:g} km"
        axes.set(xlabel=f"Forecast chance of {event}, with cases", ylabel="How often it happened")
    else:
        axes.set(xlabel="Forecast quantile", ylabel="Observations below it")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid()
    legend_above(axes)
    return figure
