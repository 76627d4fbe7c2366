"""The base of every table in the settings."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from iceblink.errors import UnknownName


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
        spelled = {str(key).lower().replace("-", "_"): value for key, value in table.items()}
        for name in spelled.keys() - cls.model_fields.keys():
            raise ValueError(str(UnknownName.among("setting", name, cls.model_fields)))
        return spelled
