"""Each product on its simulated providers: doctor, an issue, and its rebuild from a backup.

The rebuild is the real command, in a new process and in a restored home with default settings.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.operations.world import cycle
from iceblink import plugins
from iceblink.service import doctor
from iceblink.service.home import Home
from iceblink.settings import load_settings
from iceblink.simulation.server import Server
from iceblink.simulation.world import simulated_settings
from iceblink.storage import backup

NOW = pd.Timestamp("2025-07-14 08:00")


def issue_and_rebuild(product, folder):
    with Server() as server:
        settings = simulated_settings(server, [product], NOW)
        home = Home(load_settings(folder / "first", clock=NOW, **settings))
        for subject, finding in doctor.examine(home):
            print(f"{finding.level:8}{subject}: {finding.text}", flush=True)
        if problems := cycle(home, product):
            sys.exit("\n".join(problems))
    backup.back_up(home.store, folder / "backup")
    backup.restore(folder / "backup", load_settings(folder / "second", simulated=True))
    variables = {"ICEBLINK_HOME": str(folder / "second"), "ICEBLINK_SIMULATED": "true"}
    command = [sys.executable, "-m", "iceblink", "rebuild", product, "--model", "all"]
    return subprocess.run(command, env=os.environ | variables).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("products", nargs="*", default=plugins.BUILT_IN["product"])
    failures = 0
    for product in parser.parse_args().products:
        with TemporaryDirectory() as folder:
            failures += issue_and_rebuild(product, Path(folder))
    sys.exit(failures)


if __name__ == "__main__":
    main()
