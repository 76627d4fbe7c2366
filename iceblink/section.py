"""The base of every table in the settings."""

from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from iceblink.errors import UnknownName


def _from_home(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("home", ""), path.expanduser())


HomePath = Annotated[Path, AfterValidator(_from_home)]
"""A path in the settings; a relative one starts from the home folder."""


def _plain(word: object) -> str:
    return str(word).strip().lower().replace("-", "_").replace(" ", "_")


def same_word(first: object, second: object) -> bool:
    """Whatever their letter case, and whether dashes, underscores or spaces join their parts."""
    return _plain(first) == _plain(second)


def spelled(table: dict[str, Any]) -> dict[str, Any]:
    return {_plain(key): value for key, value in table.items()}


def keyword(pattern: str) -> StringConstraints:
    """For the words that no `Literal` can list."""
    return StringConstraints(strip_whitespace=True, to_lower=True, pattern=f"(?i)^{pattern}$")


def _keywords(annotation: Any) -> list[Any]:
    parts = list(get_args(annotation))
    if get_origin(annotation) is Literal:
        return parts
    return [keyword for part in parts for keyword in _keywords(part)]


def _as_keyword(value: Any, annotation: Any) -> Any:
    if not isinstance(value, str):
        return value
    return next((word for word in _keywords(annotation) if same_word(word, value)), value)


class Section(BaseModel):
    """Frozen, and strict about names. Keywords may be in any case. Keep keys in `SecretStr`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _names_are_known(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = spelled(table)
        for name in table.keys() - cls.model_fields.keys():
            raise ValueError(str(UnknownName.among("setting", name, cls.model_fields)))
        return {
            name: _as_keyword(value, cls.model_fields[name].annotation)
            for name, value in table.items()
        }
