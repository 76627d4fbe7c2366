"""The examples of docs/archive.md, run as they are written."""

import re
import shlex
import sqlite3
from contextlib import closing

import pytest
from fastapi.testclient import TestClient
from support import ROOT

from iceblink import plugins
from iceblink.web import gallery
from iceblink.web.app import create_app

MANUAL = (ROOT / "docs" / "archive.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("line", "".join(blocks("sh")).splitlines())
def test_shell(line, small_home, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program, *words = shlex.split(line)
    if words[0] == "publish":
        # Drawing its fifty figures would add nothing to the tests of the pages.
        monkeypatch.setattr(gallery, "picture", lambda *_: b"picture")
    if program == "curl":
        printed = TestClient(create_app()).get(*words).raise_for_status().content
    else:
        printed = command(*words)
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(b"".join([printed, *written])) > 200


def test_python(small_home):
    names = {}
    exec("".join(blocks("python")), names)
    for name in ("september", "strait", "flux", "notes", "observed", "skill"):
        assert len(names[name]) > 0


def test_sql(small_home, archive):
    with closing(sqlite3.connect(small_home.settings.home / "archive.sqlite")) as database:
        september, scores = (database.execute(block).fetchall() for block in blocks("sql"))
    expected = archive.query("sea-ice", "north", issued="all", valid="2025-09")
    assert [row[3] for row in september] == list(expected["q50"])
    assert len(scores) == 4


def test_every_provider_is_credited():
    page = (ROOT / "docs" / "credits.md").read_text()
    for name in plugins.BUILT_IN["source"]:
        source = plugins.module("source", name).SOURCE
        assert f"`{name}`" in page and (source.remotes is None or source.credit in page)
