"""The base of every table in the settings."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator

from iceblink.errors import UnknownName


def _from_home(path: Path, info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("home", ""), path.expanduser())


HomePath = Annotated[Path, AfterValidator(_from_home)]
"""A path in the settings; a relative one starts from the home folder."""


def spelled(table: dict[str, Any]) -> dict[str, Any]:
    return {str(key).lower().replace("-", "_"): value for key, value in table.items()}


class Section(BaseModel):
    """Frozen, and strict about names. Keep keys in `SecretStr`."""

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
        return table
