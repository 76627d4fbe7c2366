"""`iceblink init`: a first iceblink.toml."""

import os
from importlib.resources import files

import typer

from iceblink.errors import BadInput


def init() -> None:
    """Write a commented iceblink.toml into the home folder, unless it has one."""
    from iceblink.settings import FILE_NAME, default_home

    path = default_home().absolute() / FILE_NAME
    path.parent.mkdir(parents=True, exist_ok=True)
    template = files("iceblink.cli").joinpath(FILE_NAME).read_bytes()
    try:
        # For its owner alone, since keys and destinations will go into it.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(template)
    except FileExistsError:
        raise BadInput(f"{path} is there already, and was left as it is") from None
    typer.echo(f"Wrote {path}")
