"""Settings, from `iceblink.toml` in the home folder and from ICEBLINK_* variables, which win."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Annotated, Any

from cronsim import CronSim, CronSimError
from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from iceblink.alerts.rules import Destination
from iceblink.errors import BadInput, UnknownName
from iceblink.section import Section, keyword

FILE_NAME = "iceblink.toml"
LARGEST_FILE_BYTES = 1_000_000


def as_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _from_date(value: Any) -> Any:
    return datetime.combine(value, time()) if type(value) is date else value


def _from_url(value: Any) -> Any:
    return {"url": value} if isinstance(value, str) else value


def _checked_cron(expression: str) -> str:
    try:
        CronSim(expression, datetime.min)
    except CronSimError as error:
        raise ValueError(f"not a cron expression such as '0 18 3 * *': {error}") from None
    return expression


UtcTime = Annotated[datetime, BeforeValidator(_from_date), AfterValidator(as_utc)]
Port = Annotated[int, Field(ge=1, le=65535)]


class DownloadSettings(Section):
    timeout_seconds: Annotated[float, Field(gt=0)] = 60
    deadline_seconds: Annotated[float, Field(gt=0)] = 3600
    tries: Annotated[int, Field(ge=1, le=10)] = 4
    pause_seconds: Annotated[float, Field(ge=0)] = 2
    max_megabytes: Annotated[float, Field(gt=0)] = 1000


class ServerSettings(Section):
    host: str = "127.0.0.1"
    prefect_port: Port = 4200
    web_port: Port = 8200
    password: Annotated[SecretStr, Field(min_length=8)] | None = None
    runs_at_once: Annotated[int, Field(ge=1)] = 3
    work_pool: str | None = None

    def check_exposure(self) -> None:
        if self.password is None and not re.fullmatch(r"localhost|::1|127(\.\d+){3}", self.host):
            raise BadInput(
                f"listening on {self.host} needs a password: set ICEBLINK_SERVER__PASSWORD"
            )


class WatchdogSettings(Section):
    to: tuple[str, ...] = ()
    dead_man_url: SecretStr | None = None
    min_free_gigabytes: Annotated[float, Field(ge=0)] = 5


class Settings(Section):
    home: Path
    clock: UtcTime | None = None
    simulated: bool = False
    enabled: tuple[str, ...] | None = None
    catch_up: Annotated[int, Field(ge=0)] = 36
    keep_days: Annotated[int, Field(ge=1)] = 90
    dask: Annotated[int, Field(ge=1)] | str | None = Field(None, union_mode="left_to_right")
    device: Annotated[str, keyword(r"(cpu|cuda|mps|xpu)(:\d+)?")] = "cpu"
    database_url: SecretStr | None = None
    files_url: SecretStr | None = None
    schedules: dict[str, Annotated[str, AfterValidator(_checked_cron)]] = Field({})
    download: DownloadSettings = DownloadSettings()
    server: ServerSettings = ServerSettings()
    watchdog: WatchdogSettings = WatchdogSettings()
    destinations: dict[str, Annotated[Destination, BeforeValidator(_from_url)]] = Field({})
    # These three are checked against what each product and source declares.
    rules: tuple[dict[str, Any], ...] = Field((), repr=False)
    products: dict[str, dict[str, Any]] = Field({}, repr=False)
    sources: dict[str, dict[str, Any]] = Field({}, repr=False)

    def now(self) -> datetime:
        return self.clock or as_utc(datetime.now(UTC)).replace(microsecond=0)


class _Variables(BaseSettings, Settings):
    model_config = {"env_prefix": "ICEBLINK_", "env_nested_delimiter": "__"}


def default_home() -> Path:
    return Path(os.environ.get("ICEBLINK_HOME") or user_data_path("iceblink")).expanduser()


def load_settings(home: Path | str | None = None, **overrides: Any) -> Settings:
    folder = Path(home or default_home()).expanduser().absolute()
    try:
        variables = EnvSettingsSource(_Variables, env_ignore_empty=True)()
    except SettingsError as error:
        raise BadInput(f"an ICEBLINK_ variable is wrong: {error}") from None
    table = merged(merged(_read_file(folder / FILE_NAME), variables), overrides)
    with explained():
        return Settings.model_validate(table | {"home": folder})


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {
        key: merged(base[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | over | both


@contextmanager
def explained(*table: str) -> Iterator[None]:
    """Turn a failed validation into a message that names the setting and not its value."""
    try:
        yield
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, (*table, *fault['loc']))) or FILE_NAME}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise BadInput(f"bad setting {'; '.join(faults)}") from None
    except UnknownName as error:
        raise BadInput(f"bad setting {'.'.join(table)}: {error}") from None


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        for other in path.parent.glob("[Ii]*"):
            if other.name.lower() in (FILE_NAME, f"{FILE_NAME}.txt"):
                raise BadInput(f"{other} is not read; rename it to {FILE_NAME}")
        return {}
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise BadInput(f"{path} is larger than {LARGEST_FILE_BYTES} bytes")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8, as TOML must be; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
