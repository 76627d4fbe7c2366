"""Keeping what is costly to work out for as long as the archive stays as it is."""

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
_MARKS = func.max(Issue.id), func.max(Vintage.id), func.count(Verification.issue_id)  # type: ignore[arg-type]
_STATE = select(*(select(mark).scalar_subquery() for mark in _MARKS))


def remembered(entries: int) -> Callable[[F], F]:
    """For a function of a home and hashable arguments. Treat what it returns as read-only."""
    return cast(Callable[[F], F], cached(TTLCache(entries, KEPT_SECONDS), _key, Lock()))


def _key(home: Home, *arguments: Hashable) -> Hashable:
    with home.store.engine.connect() as connection:
        return home.settings.home, *connection.execute(_STATE).one(), *arguments
