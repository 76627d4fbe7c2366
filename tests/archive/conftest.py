import pytest
from small_archive import small_home as small_home
from typer.testing import CliRunner

from iceblink import Archive
from iceblink.cli.main import app


@pytest.fixture
def archive(small_home):
    return Archive(small_home.settings.home)


@pytest.fixture
def command():
    """Runs a command in this process, and returns what it printed."""

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout_bytes

    return run
