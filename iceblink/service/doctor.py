"""Checks of an installation from the user's own machine, each saying what to fix."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

from sqlmodel import update

from iceblink.alerts import outbox
from iceblink.errors import IceblinkError, NotPublished, ProviderError, describe
from iceblink.service import status
from iceblink.service.home import Home
from iceblink.service.ingest import request_for
from iceblink.settings import FILE_NAME
from iceblink.sources.download import Unreachable
from iceblink.storage.backup import named_files
from iceblink.storage.failures import ArchiveError
from iceblink.storage.tables import Identity

OK, WARNING, FAILED = "ok", "warning", "FAILED"
PROBE_PATIENCE_SECONDS, PROBE_TRIES = 20, 2
GIGABYTE = 1e9


@dataclass(frozen=True)
class Finding:
    level: str
    text: str
    fix: str = ""


Check = Callable[[Home], Finding]


def examine(home: Home, offline: bool = False) -> Iterator[tuple[str, Finding]]:
    """Each subject with its finding, as soon as it is known. No alert is sent."""
    settings = _safely(_settings, home)
    yield "settings", settings
    checks: dict[str, Check] = {"secrets": _secrets, "disk": _disk, "database": _database}
    checks |= {"files": _files, **_destination_checks(home)}
    if settings.level != FAILED and not offline:
        checks |= {f"source {name}": partial(_provider, name=name) for name in _providers(home)}
    for subject, check in checks.items():
        yield subject, _safely(check, home)


def _safely(check: Check, home: Home) -> Finding:
    try:
        return check(home)
    except Exception as error:
        return Finding(FAILED, describe(error))


def _settings(home: Home) -> Finding:
    home.check_settings()
    home.settings.server.check_exposure()
    if home.settings.clock is not None and not home.settings.simulated:
        return Finding(WARNING, f"time stands still at {home.now()}", "remove the setting `clock`")
    marked = ", on SIMULATED data" if home.settings.simulated else ""
    return Finding(OK, f"{', '.join(home.enabled) or 'no product'} in {home.settings.home}{marked}")


def _secrets(home: Home) -> Finding:
    path = home.settings.home / FILE_NAME
    if os.name == "posix" and path.exists() and path.stat().st_mode & 0o004:
        words = "password", "key", "destinations", "_url", "@"
        if any(word in path.read_text("utf-8").lower() for word in words):
            text = f"every user of this machine can read {FILE_NAME}, which may hold secrets"
            return Finding(WARNING, text, f"chmod 600 {path}")
    return Finding(OK, f"no {FILE_NAME} shows them to other users")


def _disk(home: Home) -> Finding:
    home.settings.home.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(home.settings.home).free / GIGABYTE
    if free < home.settings.watchdog.min_free_gigabytes:
        fix = "free some space, or lower keep_days and run `iceblink prune`"
        return Finding(FAILED, f"only {free:.1f} GB are free", fix)
    return Finding(OK, f"{free:.0f} GB are free")


def _database(home: Home) -> Finding:
    try:
        with home.store.lock("doctor"), home.store.writing() as session:
            session.exec(update(Identity).values(id=Identity.id))
    except ArchiveError as error:
        server = "check database_url, and that the server runs and has that database"
        embedded = "check the home's permissions and space; if it is damaged, restore a backup"
        return Finding(FAILED, str(error), server if home.settings.database_url else embedded)
    return Finding(OK, f"{home.store.engine.dialect.name} can be read and written")


def _files(home: Home) -> Finding:
    files, content = home.store.files, uuid4().bytes
    try:
        files.remove(files.put("doctor", ".bin", lambda path: path.write_bytes(content)))
    except ArchiveError as error:
        remote = "check files_url, that its bucket or folder exists, and the credentials for it"
        return Finding(FAILED, str(error), remote if files.url else "check the home's permissions")
    named = named_files(home.store)
    if missing := sorted(named - files.keys()):
        text = (
            f"{len(missing)} of the archive's {len(named)} files are missing, such as {missing[0]}"
        )
        return Finding(FAILED, text, "restore a backup; after a change of files_url too")
    return Finding(OK, f"they can be written, and all {len(named)} are there")


def _destination_checks(home: Home) -> dict[str, Check]:
    if names := home.settings.destinations:
        return {f"destination {name}": partial(_destination, name=name) for name in names}
    fix = f"add an Apprise URL under [destinations] in {FILE_NAME}"
    return {"destinations": lambda _: Finding(WARNING, "none is set, so alerts reach nobody", fix)}


def _destination(home: Home, name: str) -> Finding:
    if (client := outbox.client_for(home.settings.destinations[name])) is None:
        fix = f"correct destinations.{name}; special characters in a password are %-encoded"
        return Finding(FAILED, outbox.NOT_UNDERSTOOD, fix)
    trial = f"`iceblink alerts test {name}`"
    with suppress(IceblinkError):  # The database has a finding of its own.
        stuck = [m for m in status.undelivered(home) if m.destination == name and m.error]
        if stuck:
            text = f"a message waits since {stuck[0].created:%Y-%m-%d %H:%M}: {stuck[0].error}"
            return Finding(FAILED, text, f"check its address and password, then run {trial}")
    services = ", ".join(str(service.service_name) for service in client)
    return Finding(OK, f"a valid {services} URL; {trial} sends to it")


def _providers(home: Home) -> list[str]:
    wanted = (source for name in home.enabled for source in home.product(name).sources)
    return [name for name in dict.fromkeys(wanted) if home.source(name)[0].remotes is not None]


def _provider(home: Home, name: str) -> Finding:
    with request_for(_impatient(home), name) as (source, request):
        if source.probe is None:
            return Finding(WARNING, "it has no quick check", f"run `iceblink ingest {name}`")
        try:
            return Finding(OK, source.probe(request))
        except Exception as error:
            return Finding(FAILED, describe(error), _advice(error, name))


def _impatient(home: Home) -> Home:
    usual = home.settings.download
    limits = {
        "timeout_seconds": min(usual.timeout_seconds, PROBE_PATIENCE_SECONDS),
        "deadline_seconds": min(usual.deadline_seconds, 3 * PROBE_PATIENCE_SECONDS),
        "tries": min(usual.tries, PROBE_TRIES),
    }
    return Home(home.settings.model_copy(update={"download": usual.model_copy(update=limits)}))


def _advice(error: Exception, name: str) -> str:
    table = f"[sources.{name}]"
    if isinstance(error, Unreachable):
        return f"check the network, HTTPS_PROXY and the firewall, or set a mirror under {table}"
    if isinstance(error, NotPublished):
        return f"the provider may have moved or renamed its files; set their address under {table}"
    if isinstance(error, ProviderError):
        return f"check the address and any key under {table}; if they are right, try again later"
    return f"check {table}; if it is right, the provider's layout has changed: upgrade iceblink"
