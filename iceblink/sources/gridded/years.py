"""Which years of a monthly record to download. Each year is stored as one part."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from iceblink.errors import ProviderError
from iceblink.models.box import Box
from iceblink.sources.source import Remote, Request, Want

USUAL_YEARS = 10
# Providers replace their preliminary values within this time.
REVISED_WITHIN = pd.DateOffset(months=4)


def wanted(request: Request[Any], source: str, roles: Collection[str]) -> list[tuple[Box, Want]]:
    """The products' wants of any of these roles, each cut down to them, with its box."""
    found = []
    for want in request.wants:
        asked = tuple(role for role in roles if role in (want.variables or roles))
        if want.source == source and asked and want.box and not want.series:
            found.append((want.box, replace(want, variables=asked)))
    return found


def last_whole_month(moment: pd.Timestamp) -> pd.Timestamp:
    """The newest month that has ended by then."""
    return pd.Timestamp(moment.year, moment.month, 1) - pd.DateOffset(months=1)


def first_wanted(request: Request[Any], want: Want) -> pd.Timestamp:
    if request.period:
        return request.period[0]
    return want.since or request.now - pd.DateOffset(years=USUAL_YEARS)


def due_years(
    request: Request[Any], want: Want, series: str, first: pd.Timestamp, newest: pd.Timestamp
) -> list[pd.DatetimeIndex]:
    """The months of each year to pull, newest year first, for a record from `first` to `newest`.

    These are the years of a backfill, or else those not yet stored whole. While new months
    come, so does the year before for as long as it may have been revised.
    """
    start, end = first_wanted(request, want), request.period[1] if request.period else newest
    record = pd.date_range(first, newest, freq="MS")
    years = [record[record.year == year] for year in range(end.year, start.year - 1, -1)]
    years = [months for months in years if len(months)]
    if request.period:
        return years
    stored = request.stored(want.source, series)
    due = {m[0].year for m in years if (stored.get(str(m[0].year)) or pd.Timestamp.min) < m[-1]}
    if newest.year in due:
        due.add((newest - REVISED_WITHIN).year)
    return [months for months in years if months[0].year in due]


def due_steps(
    request: Request[Any], want: Want, series: str, times: pd.DatetimeIndex, daily: bool
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """The same for a provider whose time axis is known: each year, with its places on the axis."""
    ahead = pd.DateOffset(days=1) if daily else pd.DateOffset(months=1)
    newest = last_whole_month(min(times[-1] + ahead, request.now))
    stamps = times.to_period("M")
    for months in due_years(request, want, series, stamps[0].to_timestamp(), newest):
        if (steps := np.flatnonzero(stamps.isin(months.to_period("M")))).size:
            yield months[0].year, steps


def each_despite_failures(pulls: Iterable[Iterator[Remote]]) -> Iterator[Remote]:
    """One dataset being down does not stop the others; the failures are raised at the end."""
    failures = []
    for pull in pulls:
        try:
            yield from pull
        except ProviderError as error:
            failures.append(str(error))
    if failures:
        raise ProviderError("; ".join(failures))
