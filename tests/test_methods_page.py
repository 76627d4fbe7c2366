"""All that docs/methods.md names is there."""

import re
from pkgutil import resolve_name

from support import ROOT

PAGE = (ROOT / "docs" / "methods.md").read_text()
ROWS = [line.split("|") for line in PAGE.splitlines() if line.startswith("| ")][1:]


def named(column):
    cells = [re.findall(r"`([\w.]+)`", row[column]) for row in ROWS]
    assert cells and all(cells)
    return {name for cell in cells for name in cell}


def test_every_function_exists():
    assert all(callable(resolve_name(f"iceblink.models.{name}")) for name in named(3))


def test_every_test_exists():
    code = "".join(path.read_text() for path in (ROOT / "tests" / "models").rglob("test_*.py"))
    assert named(4) <= set(re.findall(r"^def (test_\w+)", code, re.MULTILINE))
