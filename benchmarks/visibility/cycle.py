"""A new home's first scheduled run, at full size, against loopback providers. Linux only."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd

from iceblink.archive import Archive
from iceblink.simulation import ecmwf, gfs, ghcnh, icoads
from iceblink.simulation.server import Server

NOW, PATIENCE_SECONDS = pd.Timestamp("2025-07-14 08:00"), 1500


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def variables(server, home):
    settings = {
        "enabled": ["visibility"],
        "server": {"prefect_port": free_port(), "web_port": free_port()},
        "sources": {
            "gfs": gfs.simulate(server, NOW, resolution=0.25),
            "ecmwf": ecmwf.simulate(server, NOW, resolution=0.25),
            "ghcnh": ghcnh.simulate(server, NOW, full=True),
            "icoads": icoads.simulate(server, NOW),
        },
        "destinations": {
            "bridge": {"url": server.url.replace("http", "json") + "/bridge", "pictures": True}
        },
    }
    given = {name: json.dumps(value) for name, value in settings.items()}
    given |= {"home": str(home), "clock": NOW.isoformat()}
    return os.environ | {f"ICEBLINK_{name.upper()}": value for name, value in given.items()}


def usage(pid):
    """Resident megabytes, with shared pages counted in full, and CPU seconds of a process tree."""
    with suppress(OSError):
        stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks = int(stat[11]) + int(stat[12])
        yield int(stat[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from usage(child)


def watch(service, received):
    samples, deadline = [], time.monotonic() + PATIENCE_SECONDS
    while not received:
        if service.poll() is not None or time.monotonic() > deadline:
            sys.exit("no alert was delivered")
        samples.append(list(usage(service.pid)))
        time.sleep(0.1)
    return samples


def measure(home):
    home.mkdir(parents=True, exist_ok=True)
    (home / "iceblink.toml").write_text("simulated = true\n")
    received = []
    with Server() as server:
        server.route("/bridge", lambda call: received.append(json.loads(call.body)) or b"")
        command = [Path(sys.executable).with_name("iceblink"), "serve"]
        with subprocess.Popen(command, env=variables(server, home)) as service:
            try:
                samples = watch(service, received)
            finally:
                service.terminate()
    print(f"{received[0]['title']}\n{received[0]['message']}\n")
    print(f"Attachments: {len(received[0]['attachments'])}")
    stored = Archive(home).dataset("visibility")
    print(f"Stored grid: {dict(stored.sizes)}")
    print(f"Downloaded: {server.bytes_sent / 1e6:.0f} MB")
    print(f"Peak memory of all processes: {max(sum(m for m, _ in s) for s in samples):.0f} MB")
    print("At the end: " + "; ".join(f"{m:.0f} MB, {cpu:.0f} CPU s" for m, cpu in samples[-1]))


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--home", type=Path, help="an empty folder in which to keep the home")
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.parse_args().home or Path(scratch))


if __name__ == "__main__":
    main()
