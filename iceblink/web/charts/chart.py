"""What all figures share: their size, colours, heading, credits and mark of simulated data."""

import io
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import pandas as pd
from matplotlib import dates, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, GREEN, PINK, INK, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#1c2733", "0.55"
# Narrow enough that its text can be read on a phone.
WIDTH_INCHES, DOTS_PER_INCH = 5.4, 180
STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "font.size": 9.5,
    "grid.color": "0.9",
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 2.3,
    # Names come from users' files, and a dollar sign in one is no formula.
    "text.parse_math": False,
}
_DRAWING = Lock()


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    subtitle: str
    credits: Sequence[str]
    rows: Callable[[], pd.DataFrame]
    draw: Callable[[], Figure]


def png(chart: Chart, simulated: bool) -> bytes:
    with _DRAWING, rc_context(STYLE):
        figure = chart.draw()
        _frame(figure, chart, simulated)
        title = f"{'SIMULATED: ' if simulated else ''}{chart.title}. {chart.subtitle}"
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=DOTS_PER_INCH, metadata={"Title": title})
    return content.getvalue()


def blank(height_inches: float) -> Figure:
    return Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")


def legend_above(axes: Axes, columns: int = 3) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, ncols=columns)


def time_axis(axes: Axes, monthly: bool) -> None:
    start, end = axes.get_xlim()
    if monthly:
        step = next((n for n in (1, 2, 3, 6) if (end - start) / 30.4 / n <= 8), 12)
        axes.xaxis.set_major_locator(dates.MonthLocator(range(1, 13, step)))  # type: ignore[no-untyped-call]
    else:
        axes.xaxis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=7))  # type: ignore[no-untyped-call]
    layout = "%b\n%Y" if monthly else "%H:%M\n%d %b"
    axes.xaxis.set_major_formatter(dates.DateFormatter(layout))  # type: ignore[no-untyped-call]


def _frame(figure: Figure, chart: Chart, simulated: bool) -> None:
    """Make the figure taller by the room that its heading and credits need."""
    width, inner = figure.get_size_inches()
    scale = width / WIDTH_INCHES
    title, subtitle = textwrap.wrap(chart.title, 54), textwrap.wrap(chart.subtitle, 78)
    credit = textwrap.wrap(f"iceblink. Data: {'; '.join(chart.credits) or 'none stored'}.", 108)
    title_inches, foot = 0.2 * scale * len(title), (0.06 + 0.11 * len(credit)) * scale
    height = inner + foot + title_inches + (0.1 + 0.15 * len(subtitle)) * scale
    figure.set_size_inches(width, height)
    figure.set_layout_engine("constrained", rect=(0, foot / height, 1, inner / height))
    top, below = 1 - 0.06 / height, 1 - (0.06 + title_inches) / height
    figure.text(0.012, top, "\n".join(title), size=11 * scale, weight="bold", va="top", color=INK)
    figure.text(0.012, below, "\n".join(subtitle), size=8.5 * scale, va="top", color="0.3")
    figure.text(0.012, 0.05 / height, "\n".join(credit), size=6.3 * scale, color="0.35")
    if simulated:
        style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", "rotation": 18}
        figure.text(0.5, 0.5, "SIMULATED", size=44 * scale, color=ORANGE, alpha=0.2, **style)
