"""Keeping what is costly to work out for as long as the archive stays as it is."""

import weakref
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar, cast

from cachetools import TTLCache, cached
from sqlmodel import func, select

from iceblink.service.home import Home
from iceblink.storage.tables import Issue, Verification, Vintage

F = TypeVar("F", bound=Callable[..., Any])
# Scores that are replaced after a revision change no count, so nothing is kept for long.
KEPT_SECONDS = 600
# Issues are counted because on PostgreSQL a lower id may be committed after a higher one.
_MARKS = (
    select(func.count()).select_from(Issue),
    select(func.max(Vintage.id)),
    select(func.count()).select_from(Verification),
)
_STATE = select(*(mark.scalar_subquery() for mark in _MARKS))


def remembered(room: int, size: Callable[[Any], int] | None = None) -> Callable[[F], F]:
    """For a function of a home and hashable arguments. Treat what it returns as read-only.

    `room` is the number of results kept, or their total `size`.
    """
    cache: TTLCache[Hashable, Any] = TTLCache(room, KEPT_SECONDS, getsizeof=size)
    return cast(Callable[[F], F], cached(cache, _key, Lock()))


def _key(home: Home, *arguments: Hashable) -> Hashable:
    # Not the home's folder: it may have been emptied and filled again before it was reopened.
    with home.store.engine.connect() as connection:
        return weakref.ref(home.store), *connection.execute(_STATE).one(), *arguments
