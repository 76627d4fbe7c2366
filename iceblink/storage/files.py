"""Files that never change, named by their content: in a folder, and at an fsspec URL if set."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from iceblink.errors import IceblinkError


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Files:
    folder: Path
    """With a URL, this is only a cache."""
    scratch: Path
    url: SecretStr | None = None

    def put(self, area: str, suffix: str, write: Callable[[Path], object]) -> str:
        """Store what `write` writes, whole or not at all, and return its key."""
        with self.temporary_folder() as scratch:
            draft = Path(scratch) / f"draft{suffix}"
            write(draft)
            key = f"{area}/{hash_file(draft)[:32]}{suffix}"
            self._transfer(key, draft, upload=True)
            self._keep(draft, key)
        return key

    def path(self, key: str) -> Path:
        if not (self.folder / key).exists():
            if self.url is None:
                raise IceblinkError(f"the archive's file {key} is missing; restore a backup")
            with self.temporary_folder() as scratch:
                self._transfer(key, Path(scratch) / "copy", upload=False)
                self._keep(Path(scratch) / "copy", key)
        return self.folder / key

    def temporary_folder(self) -> TemporaryDirectory[str]:
        # Inside the home, so that a rename into the folder is atomic.
        self.scratch.mkdir(parents=True, exist_ok=True)
        return TemporaryDirectory(dir=self.scratch)

    def remote(self) -> tuple[Any, str] | None:
        """The fsspec file system and the root in it."""
        if self.url is None:
            return None
        from fsspec.core import url_to_fs

        system, root = url_to_fs(self.url.get_secret_value())
        return system, root.rstrip("/")

    def _keep(self, draft: Path, key: str) -> None:
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(self.folder / key)

    def _transfer(self, key: str, local: Path, upload: bool) -> None:
        try:
            if remote := self.remote():
                system, root = remote
                if upload:
                    system.makedirs(f"{root}/{key}".rpartition("/")[0], exist_ok=True)
                    system.put_file(str(local), f"{root}/{key}")
                else:
                    system.get_file(f"{root}/{key}", str(local))
        except Exception as error:
            # Back ends put the URL, and so perhaps a password, in their messages.
            verb = "write" if upload else "read"
            raise IceblinkError(
                f"could not {verb} {key} at files_url: {type(error).__name__}"
            ) from None
