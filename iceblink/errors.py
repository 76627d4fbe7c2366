"""Failures that users can act on. Commands print these as one line, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_NAMES_LISTED = 25


class IceblinkError(Exception):
    """The message names the cause and holds no secret."""


class BadInput(IceblinkError):
    """A file, setting or argument is wrong."""


class UnknownName(BadInput):
    """A name that is not among the valid ones; the message offers the nearest."""

    @classmethod
    def among(cls, kind: str, name: str, valid: Iterable[str]) -> "UnknownName":
        names = sorted(set(valid))
        if nearest := get_close_matches(name.lower(), names):
            return cls(f"unknown {kind} {name!r}; did you mean {' or '.join(nearest)}?")
        listed = ", ".join(names[:MOST_NAMES_LISTED]) or "none"
        more = ", ..." if len(names) > MOST_NAMES_LISTED else ""
        return cls(f"unknown {kind} {name!r}; valid: {listed}{more}")


class ProviderError(IceblinkError):
    """A provider could not be reached, or refused the request."""


class NotPublished(ProviderError):
    """The provider has no such file."""


class NotEnoughData(IceblinkError):
    """The stored data cannot support this model, issue or query."""


def describe(error: BaseException) -> str:
    """One line for a report; an unforeseen error is named by its type."""
    return str(error) if isinstance(error, IceblinkError) else f"{type(error).__name__}: {error}"
