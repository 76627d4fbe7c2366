"""Inputs that would fill the memory or the disk, each read under a memory cap. Linux only."""

import gzip
import io
import os
import resource
import struct
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from socketserver import StreamRequestHandler
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import psutil
import xlsxwriter

from benchmarks.operations.world import forked, serving
from iceblink import plugins
from iceblink.alerts.geojson import read_features
from iceblink.errors import BadInput
from iceblink.service import ingest
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation.server import Reply, Server

CAP_BYTES, LARGEST_DOWNLOAD_MEGABYTES = 800_000_000, 20
PIECE, PIECES = b" " * 4_000_000, 510
EXPANDED_BYTES = len(PIECE) * PIECES
SHEET = "xl/worksheets/sheet1.xml"


@cache
def deflated():
    """Two gigabytes of spaces in two megabytes. After a full flush, a block can be repeated."""
    packer = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (packer.compress(PIECE) + packer.flush(zlib.Z_FULL_FLUSH)) * PIECES + packer.flush()


def gzipped():
    return gzip.compress(b"")[:10] + deflated() + struct.pack("<II", 0, EXPANDED_BYTES)


def zipped(name, declared, others):
    """An archive whose last member expands to two gigabytes, whatever size it declares."""
    with ZipFile(packed := io.BytesIO(), "w") as archive:
        for other in others.keys() - {name}:
            archive.writestr(other, others[other])
        archive.writestr(name, deflated())
        member = archive.getinfo(name)
        member.compress_type, member.file_size = ZIP_DEFLATED, declared
        end = packed.tell()
        packed.seek(member.header_offset)
        packed.write(member.FileHeader(zip64=False))
        packed.seek(end)
    return packed.getvalue()


def workbook(far_cell=False):
    """One stray cell makes a sheet of 90 million cells from a file of 5 kB."""
    with xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("Barents-Extent-km^2")
        sheet.write("A1", 1)
        sheet.write("CL1000000" if far_cell else "B2", 1)
    return packed.getvalue()


def workbook_parts():
    with ZipFile(io.BytesIO(workbook())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


class Endless(StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while True:
                self.wfile.write(PIECE)


def home_in(folder, **sources):
    download = {"tries": 1, "max_megabytes": LARGEST_DOWNLOAD_MEGABYTES}
    return Home(load_settings(folder, enabled=[], download=download, sources=sources))


def download(reply, folder):
    with Server() as server, serving(Endless) as endless:
        server.route("/data", lambda call: reply())
        server.route("/endless", lambda call: Reply(status=302, headers={"Location": endless}))
        return ingest.pull(home_in(folder, socat={"url": f"{server.url}/data"}), "socat").problems


def load(source, name, content, folder):
    (folder / name).write_bytes(content())
    return ingest.load_files(home_in(folder), source, [folder / name]).problems


def read_area(text, folder):
    (folder / "area.geojson").write_text(text)
    try:
        read_features(folder / "area.geojson")
    except BadInput as error:
        return [str(error)]
    return []


def cases():
    packed = {"Content-Encoding": "gzip"}
    replies = {
        "announced as 1 TB": lambda: Reply(b"x", headers={"Content-Length": str(10**12)}),
        "without end": lambda: Reply(status=302, headers={"Location": "/endless"}),
        "that expands": lambda: Reply(gzipped(), headers=packed),
        "that expands twice": lambda: Reply(
            gzip.compress(gzipped()), headers={"Content-Encoding": "gzip, gzip"}
        ),
        "whose redirect expands": lambda: Reply(gzipped(), 302, packed | {"Location": "/none"}),
    }
    found = {f"download {name}": partial(download, reply) for name, reply in replies.items()}
    for source in ("reports", "icoads"):
        found[f"{source} gzip"] = partial(load, source, "data.gz", gzipped)
    for source, name, member, others in (
        ("psmsl", "rlr_monthly.zip", "filelist.txt", {}),
        ("era5", "data.zip", "data.nc", {}),
        ("nsidc", "N_Sea_Ice_Index_Regional_Daily_Data.xlsx", SHEET, workbook_parts()),
        ("reports", "reports.xlsx", SHEET, workbook_parts()),
    ):
        for label, size in {"ZIP": EXPANDED_BYTES, "ZIP that understates its size": 999}.items():
            content = partial(zipped, member, size, others)
            found[f"{source} {label}"] = partial(load, source, name, content)
        if others:
            found[f"{source} workbook with a far cell"] = partial(
                load, source, name, partial(workbook, far_cell=True)
            )
    nested = '{"type":"GeometryCollection","geometries":['
    found["GeoJSON of 2,000,000 brackets"] = partial(read_area, "[" * 2_000_000)
    found["GeoJSON of 50,000 collections"] = partial(read_area, nested * 50_000 + "]}" * 50_000)
    return found


@dataclass(frozen=True)
class Outcome:
    message: str
    seconds: float
    megabytes: float

    @property
    def is_refusal(self):
        return bool(self.message) and "MemoryError" not in self.message


def capped(case, folder):
    """Run a case in a process whose memory may grow only by the cap."""

    def run():
        limit = psutil.Process().memory_info().vms + CAP_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        return 0 * (folder / "said").write_text("; ".join(case(folder)))

    before = psutil.Process().memory_info().rss
    _, status, usage = os.wait4(forked(run), 0)
    message = "" if status else (folder / "said").read_text()
    growth = max(usage.ru_maxrss * 1024 - before, 0) / 1e6
    return Outcome(message, usage.ru_utime + usage.ru_stime, growth)


@cache
def warm_up():
    """So that no case pays for imports."""
    deflated()
    for name in ("socat", "reports", "icoads", "psmsl", "era5", "nsidc"):
        plugins.module("source", name)
    with TemporaryDirectory() as folder:
        home_in(Path(folder)).store.engine.dispose()


def main():
    warm_up()
    outcomes = []
    for name, case in cases().items():
        with TemporaryDirectory() as folder:
            outcomes.append(outcome := capped(case, Path(folder)))
        verdict = outcome.message[-110:] if outcome.is_refusal else f"NOT REFUSED {outcome.message}"
        cost = f"{outcome.seconds:5.1f} CPU-s{outcome.megabytes:5.0f} MB"
        print(f"{name:40}{cost}  {verdict}", flush=True)
    sys.exit(not all(outcome.is_refusal for outcome in outcomes))


if __name__ == "__main__":
    main()
