import io
import re
import stat

import pytest
from PIL import Image

from iceblink.errors import BadInput, IceblinkError
from iceblink.service.home import Home


@pytest.fixture
def settings_file(tmp_path, monkeypatch, command):
    monkeypatch.setenv("ICEBLINK_HOME", str(tmp_path / "new"))
    command("init")
    return tmp_path / "new" / "iceblink.toml"


def test_init_writes_private_settings_that_change_nothing(settings_file):
    home = Home.open()
    home.check_settings()
    assert home.settings.model_dump(exclude_defaults=True) == {"home": settings_file.parent}
    assert stat.S_IMODE(settings_file.stat().st_mode) == 0o600


def test_every_example_of_init_is_valid(settings_file):
    settings_file.write_text(re.sub(r"(?m)^#(?=\S)", "", settings_file.read_text()))
    home = Home.open()
    home.check_settings()
    assert "low-arctic-ice" in [rule.name for rule in home.rules(home.product("sea-ice"))]
    assert set(home.settings.destinations) == {"team", "bridge"}


def test_init_never_overwrites(settings_file, command):
    settings_file.write_text("mine")
    with pytest.raises(BadInput, match="is there already"):
        command("init")
    assert settings_file.read_text() == "mine"


@pytest.mark.parametrize(
    ("limit", "kept"), [(1000, {"target", "lead"}), (20, {"lead"}), (5, set())]
)
def test_skill_pools_a_long_table_unless_asked_not_to(
    small_home, command, monkeypatch, limit, kept
):
    def groups(*options):
        printed = command("skill", "sea-ice", *options).decode()
        return {"target", "lead"}.intersection(re.findall(r"\w+", printed))

    monkeypatch.setattr("iceblink.service.skill.ROWS_AT_A_GLANCE", limit)
    assert groups() == kept
    assert groups("--by=target,lead") == groups("--format=csv") == {"target", "lead"}


def test_skill_gives_a_products_own_scores_on_request(small_home, command):
    assert b"brier_skill_1km" not in command("skill", "visibility")
    assert b"brier_skill_1km" in command("skill", "visibility", "--by=lead")


def test_plot_draws_the_main_figure_to_standard_output(small_home, command):
    picture = Image.open(io.BytesIO(command("plot", "sea-level")))
    assert picture.info["Title"].startswith("SIMULATED: Coastal sea level, Oct 2025")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (["sea-ice", "fann"], "did you mean fan"),
        (["sea-ice", "map"], "no grid"),
        (["sea-ice", "places"], "no places"),
        (["sea-ice", "--issued=all"], "one issue of one model"),
        (["sea-ice", "--output=ice.pdf"], "ice.png"),
        (["carbon", "--target=flax"], "did you mean flux"),
        (["carbon", "--at=70,-2"], "on land"),
        (["carbon", "map", "--valid=2020-01"], "run from Oct 2025 to Nov 2025"),
    ],
)
def test_plot_says_why_there_is_no_figure(small_home, command, asked, message):
    with pytest.raises(IceblinkError, match=message):
        command("plot", *asked)


def test_web_will_not_listen_beyond_loopback_without_a_password(command, monkeypatch):
    monkeypatch.setenv("ICEBLINK_SERVER__HOST", "0.0.0.0")
    monkeypatch.setattr("iceblink.flows.server.listen", lambda *_: pytest.fail("it listened"))
    with pytest.raises(BadInput, match="needs a password"):
        command("web")
