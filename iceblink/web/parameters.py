"""What an address may ask for. A mistyped parameter is refused, not ignored."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, model_validator

from iceblink.archive import parse_query
from iceblink.errors import UnknownName
from iceblink.models.contract import OPERATIONAL
from iceblink.service.home import Home
from iceblink.storage.queries import ALL, LATEST, Query

MOST_ROWS = 20_000


def _text(default: str | None, description: str) -> Any:
    return Field(default, max_length=200, pattern=r"^[^\x00]*$", description=description)


def _home(request: Request) -> Home:
    home: Home = request.app.state.home
    return home


TheHome = Annotated[Home, Depends(_home)]


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _names_are_known(cls, given: dict[str, Any]) -> dict[str, Any]:
        for name in given.keys() - cls.model_fields.keys():
            raise ValueError(str(UnknownName.among("parameter", name[:60], cls.model_fields)))
        # A form sends its empty boxes too.
        return {name: value for name, value in given.items() if value != ""}

    def query(self, product: str) -> Query:
        asked = {"target", "model", "issued", "valid", "at"}
        return parse_query(product, **self.model_dump(include=asked))


class Choice(Parameters):
    target: str | None = _text(None, "One series, or with `at` one field of the grid.")
    model: str = _text(OPERATIONAL, "A model's name, or `all`.")
    issued: str = _text(LATEST, "A date, FIRST..LAST, `latest` or `all`.")
    valid: str | None = _text(None, "A date or time, in UTC.")
    at: str | None = _text(None, "LAT,LON of a point of the grid.")


class Paged(Parameters):
    format: Literal["json", "csv"] = "json"
    limit: int | None = Field(None, ge=1, le=MOST_ROWS, description="The rows of one page.")
    offset: int = Field(0, ge=0, le=10**9, description="The rows to skip.")


class Forecasts(Paged, Choice):
    format: Literal["json", "csv", "netcdf"] = "json"  # type: ignore[assignment]


class Issues(Paged):
    model: str = _text(OPERATIONAL, "A model's name, or `all`.")
    issued: str = _text(ALL, "A date, FIRST..LAST, `latest` or `all`.")


class Observations(Paged):
    target: str | None = _text(None, "One series.")


class Skill(Paged):
    by: str = _text("target,lead", "The columns to group by.")
    target: str | None = _text(None, "One series or field.")
    model: str = _text(ALL, "One model, beside the baselines.")
    issued: str = _text(ALL, "A date, FIRST..LAST or `all`.")
