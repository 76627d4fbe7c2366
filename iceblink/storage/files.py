"""Files that never change, named by their content: in a folder, and at an fsspec URL if set."""

import hashlib
import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from iceblink.errors import IceblinkError
from iceblink.storage.failures import ArchiveError

HASH_LENGTH = 32


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def key_for(area: str, path: Path, suffix: str) -> str:
    return f"{area}/{hash_file(path)[:HASH_LENGTH]}{suffix}"


def is_key(name: str) -> bool:
    return re.search(f"/[0-9a-f]{{{HASH_LENGTH}}}", name) is not None


def check_intact(key: str, path: Path) -> None:
    if f"/{hash_file(path)[:HASH_LENGTH]}" not in key:
        raise IceblinkError(f"the file {key} is damaged: its content does not match its name")


def move_durably(draft: Path, target: Path) -> None:
    """After a power cut, `target` is whole if anything committed later names it."""
    _flush(draft)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft.replace(target)
    _flush(target.parent)


def _flush(path: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class Files:
    folder: Path
    """With a URL, this is only a cache."""
    scratch: Path
    url: SecretStr | None = None

    def put(self, area: str, suffix: str, write: Callable[[Path], object]) -> str:
        """Store what `write` writes, whole or not at all, and return its key."""
        with self._drafting(area, f"draft{suffix.replace('/', '-')}") as draft:
            write(draft)
            key = key_for(area, draft, suffix)
            self._keep(draft, key)
        return key

    def put_copy(self, area: str, suffix: str, original: Path) -> str:
        return self.put(area, suffix, partial(shutil.copyfile, original))

    def adopt(self, key: str, original: Path) -> None:
        """Store another archive's file under the key that it has there."""
        with self._drafting(key, "copy") as draft:
            check_intact(key, shutil.copyfile(original, draft))
            self._keep(draft, key)

    def path(self, key: str) -> Path:
        if not (self.folder / key).exists():
            if self.url is None or not self.holds(key):
                raise IceblinkError(f"the archive's file {key} is missing; restore a backup")
            with self._drafting(key, "copy") as copy:
                with self._remote(f"read {key}") as (system, root):
                    system.get_file(f"{root}/{key}", str(copy))
                check_intact(key, copy)
                move_durably(copy, self.folder / key)
        return self.folder / key

    def holds(self, key: str) -> bool:
        if self.url is None:
            return (self.folder / key).exists()
        with self._remote(f"look for {key}") as (system, root):
            return bool(system.exists(f"{root}/{key}"))

    def keys(self) -> set[str]:
        if self.url is None:
            found = (path for path in self.folder.rglob("*") if path.is_file())
            return {path.relative_to(self.folder).as_posix() for path in found}
        with self._remote("list the files") as (system, root):
            return {path.removeprefix(f"{root}/") for path in system.find(root)}

    def written_at(self, key: str) -> float:
        """When the folder's copy was last stored, in Unix seconds; infinity if there is none."""
        try:
            return (self.folder / key).stat().st_mtime
        except FileNotFoundError:
            return math.inf

    def remove(self, key: str) -> None:
        if self.url is not None:
            with self._remote(f"remove {key}") as (system, root), suppress(FileNotFoundError):
                system.rm_file(f"{root}/{key}")
        (self.folder / key).unlink(missing_ok=True)

    def temporary_folder(self) -> TemporaryDirectory[str]:
        # Inside the home, so that a rename into the folder is atomic.
        self.scratch.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(dir=self.scratch)

    @contextmanager
    def _drafting(self, subject: str, name: str) -> Iterator[Path]:
        try:
            with self.temporary_folder() as scratch:
                yield Path(scratch) / name
        # The NetCDF library reports a full disk as a RuntimeError.
        except (OSError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ArchiveError(f"could not store {subject} in {self.folder}: {cause}") from error

    def _keep(self, draft: Path, key: str) -> None:
        if self.url is not None:
            with self._remote(f"write {key}") as (system, root):
                _upload(system, draft, f"{root}/{key}")
        move_durably(draft, self.folder / key)

    @contextmanager
    def _remote(self, action: str) -> Iterator[tuple[Any, str]]:
        """The fsspec file system and the root in it."""
        from fsspec.core import url_to_fs

        assert self.url is not None
        try:
            # Other machines write there too, so no listing may be remembered.
            system, root = url_to_fs(self.url.get_secret_value(), use_listings_cache=False)
            yield system, root.rstrip("/")
        except ImportError:
            raise ArchiveError(
                "files_url needs its fsspec package; the `scale` extra has that for S3"
            ) from None
        except Exception as error:
            # Back ends put the URL, and so perhaps a password, in their messages.
            raise ArchiveError(f"could not {action} at files_url: {type(error).__name__}") from None


def _upload(system: Any, draft: Path, target: str) -> None:
    # A shared folder is not written atomically, so a file in use must not be written again.
    if system.exists(target) and system.size(target) == draft.stat().st_size:
        return
    # Object stores have no folders, and would take the call as an order for a new bucket.
    if not system.async_impl:
        system.makedirs(target.rpartition("/")[0], exist_ok=True)
    system.put_file(str(draft), target)
