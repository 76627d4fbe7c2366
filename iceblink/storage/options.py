"""A product's options as an issue records them, with the files that they name kept too."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from iceblink.storage.files import Files, key_for

AREA, PREFIX = "options", "archive:"


def recorded(options: BaseModel, files: Files | None = None) -> dict[str, Any]:
    """Those that differ from the defaults. Given `files`, what they name is stored there."""

    def by_content(value: Any) -> Any:
        if not (isinstance(value, Path) and value.is_file()):
            return value
        # The name is kept, since an area without one takes its file's.
        suffix = f"/{value.name}"
        key = files.put_copy(AREA, suffix, value) if files else key_for(AREA, value, suffix)
        return PREFIX + key

    return dict(to_jsonable_python(_each(options.model_dump(exclude_defaults=True), by_content)))


def restored(options: dict[str, Any], files: Files) -> dict[str, Any]:
    """Recorded options as settings, naming the archive's copies of their files."""
    return dict(_each(options, lambda v: str(files.path(key)) if (key := _key_in(v)) else v))


def file_keys(options: Mapping[str, Any]) -> set[str]:
    keys: set[str] = set()
    _each(options, lambda value: keys.add(_key_in(value)))
    return keys - {""}


def _key_in(value: Any) -> str:
    named = isinstance(value, str) and value.startswith(f"{PREFIX}{AREA}/")
    return value.removeprefix(PREFIX) if named else ""


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _each(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_each(item, change) for item in value]
    return change(value)
