"""A static copy of the pages: each product's latest issue, as files that any host can serve."""

import re
import shutil
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from iceblink import exports
from iceblink.errors import BadInput
from iceblink.service.home import Home
from iceblink.storage import queries
from iceblink.storage.queries import LATEST, Query
from iceblink.web import alerts, gallery, pages
from iceblink.web.app import STATIC
from iceblink.web.links import parameters

MANIFEST = ".iceblink-site"
FRONT = "index.html"


@dataclass
class _Links:
    """Gives each page and figure a file, and so learns which files there must be."""

    files: dict[str, tuple[str, Query | None]] = field(default_factory=dict)

    def __call__(self, name: str, query: Query | None) -> str:
        self.files.setdefault(file := _file_name(name, query), (name, query))
        return file

    def each(self) -> Iterator[tuple[str, tuple[str, Query | None]]]:
        """Also those that are linked to on the way."""
        done = 0
        while waiting := list(self.files.items())[done:]:
            yield from waiting
            done += len(waiting)


def publish(home: Home, folder: Path) -> int:
    """Returns the number of files. Only what an earlier copy wrote is replaced or removed."""
    manifest, _ = folder / MANIFEST, home.store
    if folder.exists() and not manifest.exists() and any(folder.glob("[!.]*")):
        raise BadInput(f"{folder} holds other files; choose an empty folder or an earlier copy")
    folder.mkdir(parents=True, exist_ok=True)
    earlier = set(manifest.read_text().split() if manifest.exists() else ())
    with TemporaryDirectory(dir=folder, prefix=".draft") as draft:
        files = _write(home, Path(draft))
        manifest.write_text("\n".join(sorted({*earlier, *files})))
        # The front page last, so that it never leads to a file that is not there yet.
        for file in reversed(files):
            shutil.move(Path(draft, file), folder / file)
    for file in earlier - set(files):
        (folder / Path(file).name).unlink(missing_ok=True)
    manifest.write_text("\n".join(files))
    return len(files)


def _write(home: Home, folder: Path) -> list[str]:
    links = _Links()
    site = pages.Site(home, links, is_served=False)
    links("front", None)
    for file, (name, query) in tqdm(links.each(), "Publishing", unit=" files", disable=None):
        content = _content(site, name, query)
        (folder / file).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(links.files)


def _file_name(name: str, query: Query | None) -> str:
    """A page's name holds no date, so that a link to it outlasts the issue."""
    if query is None:
        return FRONT if name == "front" else name
    stem, _, suffix = name.partition(".")
    parts = [query.product, stem, *parameters(replace(query, issued=LATEST)).values()]
    plain = re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")
    if query.target and not re.fullmatch(r"[a-z0-9-]+", query.target):
        plain += f"-{zlib.crc32(query.target.encode()):08x}"
    return f"{plain}.{suffix or 'html'}"


def _content(site: pages.Site, name: str, query: Query | None) -> str | bytes:
    home, (stem, _, suffix) = site.home, name.partition(".")
    if name == "front":
        return pages.front(site)
    if query is None:
        return alerts.as_geojson(home) if stem == "alerts" else (STATIC / name).read_bytes()
    if not suffix:
        return pages.PRODUCT_PAGES[name](site, query)
    if stem == "forecasts":
        return exports.to_csv(queries.forecasts(home.store, query))
    if suffix == "png":
        return gallery.picture(home, stem, query)
    return exports.to_csv(gallery.numbers(home, stem, query))
