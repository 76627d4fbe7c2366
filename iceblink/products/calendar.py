"""When a product is issued, and what each issue may see."""

from dataclasses import dataclass, field

import pandas as pd
from pandas.tseries.frequencies import to_offset

JUST_BEFORE = pd.Timedelta(seconds=-1)
TIME_TO_RUN = pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Calendar:
    frequency: str
    """The pandas frequency of issue dates: `MS`, `24h`, `6h`."""
    cron: str
    """When the issue flow runs, in UTC."""
    runs_after: pd.Timedelta
    """From an issue's date until it is due. Hindcasts see what was published by then."""
    waits: pd.Timedelta = field(default_factory=lambda: pd.Timedelta(0))
    """How much longer a live issue waits for late inputs."""
    observes_until: pd.Timedelta = JUST_BEFORE
    """From an issue's date to the last time that it may see."""
    pull_cron: str | None = "10 17 * * *"
    """When inputs are pulled between issues."""
    lead_unit: str = "months"

    def cutoff(self, issued: pd.Timestamp) -> pd.Timestamp:
        return issued + self.observes_until

    def due_at(self, issued: pd.Timestamp) -> pd.Timestamp:
        return issued + self.runs_after

    def floor(self, time: pd.Timestamp) -> pd.Timestamp:
        """The last issue date at or before `time`."""
        step = to_offset(self.frequency)
        if isinstance(step, pd.offsets.Tick | pd.offsets.Day):
            return time.floor(self.frequency)
        return pd.Timestamp(step.rollback(time.normalize()))

    def latest_due(self, now: pd.Timestamp) -> pd.Timestamp:
        return self.floor(now - self.runs_after)

    def following(self, issued: pd.Timestamp) -> pd.Timestamp:
        return issued + to_offset(self.frequency)

    def between(self, first: pd.Timestamp, last: pd.Timestamp) -> list[pd.Timestamp]:
        dates = pd.date_range(self.floor(first), last, freq=self.frequency)
        return [date for date in dates if date >= first]

    def overdue_at(self, issued: pd.Timestamp) -> pd.Timestamp:
        return self.due_at(issued) + self.waits + TIME_TO_RUN

    def superseded_at(self, issued: pd.Timestamp) -> pd.Timestamp:
        """When the next issue must be out, so that this one's alerts expire."""
        return self.overdue_at(self.following(issued))

    def label(self, time: pd.Timestamp) -> str:
        return f"{time:%Y-%m}" if self.lead_unit == "months" else f"{time:%Y-%m-%d %H:%M} UTC"
