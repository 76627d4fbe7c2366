"""Each product's own comparison with its peers, run as its page in docs/ says."""

import subprocess
import sys
from pathlib import Path

from benchmarks.speed import report

COMPARISONS = {
    "flux": "carbon.speed --peers {peers}",
    "dbn": "visibility.speed {data} --peers {peers}",
    "imma": "imma.speed {data} --peers {peers}",
    "psmsl": "sea_level.reading {data}",
    "tables": "tables.speed {data}",
    "trees": "networks.trees",
    "networks": "networks.training {peers}",
    "sea-ice": "sea_ice.peers {data} --python {peers} --every 7",
}


def run(name: str, peers: str, data: Path) -> bool:
    """Prints its ratios, and returns whether it ran to its end."""
    module, *words = (word.format(peers=peers, data=data) for word in COMPARISONS[name].split())
    report.heading(f"Beside the peers: benchmarks.{module}")
    return subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *words]).returncode == 0
