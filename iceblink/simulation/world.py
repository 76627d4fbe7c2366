"""A home whose providers are all simulated."""

import shutil
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from iceblink import plugins
from iceblink.errors import BadInput
from iceblink.settings import FILE_NAME
from iceblink.simulation.server import Server

MARKER = ".iceblink-demo"


def simulated_settings(
    server: Server, products: Sequence[str], now: pd.Timestamp
) -> dict[str, Any]:
    """Publish the products' inputs as of `now`, and return the settings that lead there."""
    modules = {name: plugins.module("product", name) for name in products}
    options = {name: getattr(module, "DEMO", {}) for name, module in modules.items()}
    declared = [module.declare(module.Options(**options[name])) for name, module in modules.items()]
    sources = dict.fromkeys(source for product in declared for source in product.sources)
    simulators = {name: f"iceblink.simulation.{name}" for name in sources}
    return {
        "simulated": True,
        "enabled": list(products),
        "products": options,
        "sources": {
            name: import_module(simulator).simulate(server, now)
            for name, simulator in simulators.items()
            if find_spec(simulator)
        },
    }


def clear_demo_home(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        if not (folder / MARKER).exists():
            raise BadInput(f"{folder} is in use and is no demo's home; choose an empty folder")
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()


def write_settings(folder: Path, settings: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FILE_NAME).write_text(tomli_w.dumps(settings), encoding="utf-8")
