"""Opening ZIP archives, with damage and size reported as bad input."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from iceblink.errors import BadInput


@contextmanager
def open_zip(path: Path, most_files: int, megabytes: float, setting: str = "") -> Iterator[ZipFile]:
    """`setting` names the one that holds the limit on the expanded size, if any does."""
    try:
        with ZipFile(path) as archive:
            files = files_in(archive)
            if not 0 < len(files) <= most_files:
                raise BadInput(f"{path.name} holds {len(files)} files; 1 to {most_files} are read")
            if sum(file.file_size for file in files) > megabytes * 1e6:
                raise BadInput(
                    f"{path.name} expands beyond {setting or 'the limit'} ({megabytes:g} MB)"
                )
            # A stated size may be a lie, and only deflate can be stopped part of the way.
            if any(file.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for file in files):
                raise BadZipFile("it is not packed with deflate")
            yield archive
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BadInput(f"{path.name} is not a readable ZIP archive: {error}") from None


def files_in(archive: ZipFile) -> list[ZipInfo]:
    """Without folders, or the hidden files that macOS adds."""
    entries = archive.infolist()
    return [each for each in entries if not each.is_dir() and not bare_name(each).startswith(".")]


def bare_name(member: ZipInfo) -> str:
    return member.filename.replace("\\", "/").rpartition("/")[2]
