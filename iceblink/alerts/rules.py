"""Alert rules and destinations, as users write them in the settings."""

from typing import Annotated, Self

from pydantic import Field, SecretStr, model_validator

from iceblink.section import Section

Probability = Annotated[float, Field(ge=0, le=1)]
Percentile = Annotated[float, Field(ge=0, le=100)]
DEFAULT_HYSTERESIS = 0.7
THRESHOLDS = frozenset({"below", "above", "below_percentile", "above_percentile"})


class Destination(Section):
    url: SecretStr
    """An Apprise URL."""
    pictures: bool = False
    max_bytes: Annotated[int, Field(ge=900)] = 990
    """Of subject and text together. The default suits satellite mail."""


class Rule(Section):
    """An event (one of the four thresholds) and how likely it must be to alert."""

    name: Annotated[str, Field(min_length=1, max_length=80)]
    product: str
    targets: tuple[str, ...] = ()
    """All of the product's, if empty."""
    below: float | None = None
    above: float | None = None
    below_percentile: Percentile | None = None
    """Of the target's past values in the same calendar month; 0 is the record low."""
    above_percentile: Percentile | None = None
    within: Annotated[int, Field(ge=1)] | None = None
    """The longest lead considered, in the product's unit of lead."""
    probability: Annotated[float, Field(gt=0, le=1)] = 0.5
    clear_below: Probability | None = None
    worsen_by: Annotated[float, Field(gt=0, le=1)] = 0.2
    repeat_hours: Annotated[float, Field(gt=0)] | None = None
    """A standing alert is told afresh this long after its last message."""
    margin: Annotated[float, Field(ge=0)] = 0
    """By how much, in the product's unit, the threshold must be passed."""
    options: dict[str, float] = Field(default_factory=dict)
    """What only one product understands."""
    to: tuple[str, ...] = ()
    """Names of destinations; all of them, if empty."""
    enabled: bool = True

    @property
    def clears_at(self) -> float:
        if self.clear_below is None:
            return DEFAULT_HYSTERESIS * self.probability
        return self.clear_below

    @property
    def looks_low(self) -> bool:
        return self.below is not None or self.below_percentile is not None

    @property
    def percentile(self) -> float | None:
        return self.below_percentile if self.looks_low else self.above_percentile

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(getattr(self, name) is not None for name in THRESHOLDS) != 1:
            raise ValueError("give one of below, above, below_percentile and above_percentile")
        if not 0 < self.clears_at <= self.probability:
            raise ValueError("clear_below must be above 0 and at most probability")
        return self
