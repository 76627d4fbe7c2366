"""The archive's tables. A change here needs a migration. Times are UTC, without a zone."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, DateTime, Double, Index, UniqueConstraint
from sqlmodel import Field, SQLModel

LIVE, HINDCAST = "live", "hindcast"


def _time(**options: Any) -> Any:
    return Field(sa_type=DateTime, **options)


def _number(**options: Any) -> Any:
    return Field(sa_type=Double, **options)


def _json() -> Any:
    return Field(sa_type=JSON)


def _id() -> Any:
    return Field(default=None, primary_key=True)


class Identity(SQLModel, table=True):
    """One row, which keeps simulated and real data apart."""

    id: int = _id()
    simulated: bool


class Vintage(SQLModel, table=True):
    __table_args__ = (Index("vintage_by_part", "source", "series", "part", "available"),)

    id: int = _id()
    source: str
    series: str
    part: str
    digest: str
    file: str
    origin: str
    available: datetime = _time()
    first_time: datetime | None = _time()
    last_time: datetime | None = _time()
    delay_seconds: int


class Download(SQLModel, table=True):
    """What makes the next request for a file conditional."""

    key: str = Field(primary_key=True)
    conditions: dict[str, str] = _json()
    file_hash: str


class Refusal(SQLModel, table=True):
    source: str = Field(primary_key=True)
    file: str = Field(primary_key=True)
    origin: str
    reason: str
    refused: datetime = _time()


class Pull(SQLModel, table=True):
    """How each source's last pull went."""

    source: str = Field(primary_key=True)
    pulled: datetime = _time()
    problems: list[str] = _json()
    stale_after_seconds: int | None


class Fit(SQLModel, table=True):
    __table_args__ = (UniqueConstraint("product", "model", "version", "refit", "inputs"),)

    id: int = _id()
    product: str
    model: str
    version: str
    refit: datetime = _time()
    inputs: str
    seed: int
    code_version: str
    vintages: list[int] = _json()
    file: str


class Promotion(SQLModel, table=True):
    candidate_id: int = Field(primary_key=True, foreign_key="fit.id")
    incumbent_id: int = Field(primary_key=True, foreign_key="fit.id")
    candidate_loss: float | None = _number()
    incumbent_loss: float | None = _number()
    promoted: bool


class Issue(SQLModel, table=True):
    """One model's forecast for one issue date. The database refuses to change it."""

    __table_args__ = (
        UniqueConstraint("product", "model", "issued", "revision"),
        Index("issue_by_span", "product", "model", "last_valid", "first_valid"),
        Index("issue_by_date", "product", "issued"),
    )

    id: int = _id()
    product: str
    model: str
    issued: datetime = _time()
    revision: int
    kind: str
    run_time: datetime = _time()
    first_valid: datetime = _time()
    last_valid: datetime = _time()
    last_observed: datetime = _time()
    degraded: bool
    notes: list[str] = _json()
    details: dict[str, Any] = _json()
    model_version: str
    code_version: str
    seed: int
    inputs: str
    options: dict[str, Any] = _json()
    vintages: list[int] = _json()
    fits: dict[str, int] = _json()
    grid_file: str | None


class Distribution(SQLModel):
    issue_id: int = Field(primary_key=True, foreign_key="issue.id")
    target: str = Field(primary_key=True)
    valid: datetime = _time(primary_key=True)
    lead: int
    unit: str
    mean: float = _number()
    q05: float = _number()
    q10: float = _number()
    q25: float = _number()
    q50: float = _number()
    q75: float = _number()
    q90: float = _number()
    q95: float = _number()
    extras: str | None
    """A JSON object of the product's further columns."""


class Prediction(Distribution, table=True):
    """A row of a series forecast. The database refuses to change it."""


class Score(Distribution, table=True):
    place: str = Field(primary_key=True)
    """Where a grid was compared with an observation; empty for a series."""
    observed: float = _number()
    crps: float = _number()


class Verification(SQLModel, table=True):
    """A digest of the observations that an issue was last scored against."""

    issue_id: int = Field(primary_key=True, foreign_key="issue.id")
    observations: str


class Gap(SQLModel, table=True):
    """A forecast that was due and could not be made."""

    product: str = Field(primary_key=True)
    model: str = Field(primary_key=True)
    issued: datetime = _time(primary_key=True)
    reason: str
    hopeless_with: str
    """The version and inputs that are not worth another try; empty if a retry may work."""


class Message(SQLModel, table=True):
    """The outbox. A destination is stored by name, never by URL."""

    id: int = _id()
    reference: str
    topic: str
    destination: str
    subject: str
    body: str
    picture_file: str | None = None
    created: datetime = _time()
    expires: datetime = _time()
    state: str = Field(default="pending", index=True)  # or sent, expired, recorded
    attempts: int = 0
    last_attempt: datetime | None = _time(default=None)
    error: str | None = None


class Alert(SQLModel, table=True):
    """What one destination was last told about one rule and target."""

    product: str = Field(primary_key=True)
    destination: str = Field(primary_key=True)
    rule: str = Field(primary_key=True)
    target: str = Field(primary_key=True)
    change: str
    probability: float = _number()
    text: str
    degraded: bool
    message_id: int = Field(foreign_key="message.id")
