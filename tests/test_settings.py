import pytest
from support import run_cycle

from iceblink.errors import BadInput
from iceblink.service.home import Home

RULE = '[[rules]]\nname = "low"\nproduct = "sea-ice"\n'


def checked(folder, text):
    (folder / "iceblink.toml").write_text(f'enabled = ["sea-ice"]\n{text}', encoding="utf-8-sig")
    home = Home.open(folder)
    home.check_settings()
    return home


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("clock = soon", "not valid TOML.*line 2"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("[downlod]", "did you mean download"),
        ("[download]\ntries = 0", "download.tries"),
        ("[sources.nsdic]", "did you mean nsidc"),
        ('[sources.nsidc]\nverison = "4"', "sources.nsidc.*did you mean version"),
        ("[products.seaice]", "did you mean sea-ice"),
        ('[schedules]\nsea-ice = "daily"', "schedules.sea-ice.*cron"),
        (RULE, "give one of below"),
        (RULE + "below = 4\nprobability = 50", "rules.1.probability"),
        (RULE + "below = 4\nclear_below = 0.9", "clear_below"),
        (RULE + 'below = 4\ntargets = ["barent"]', "did you mean barents"),
        (RULE + 'below = 4\nto = ["bridge"]', "unknown destination 'bridge'"),
        (RULE + 'below = 4\nto = ["slack://s3cret"]', "name it under"),
        (2 * (RULE + "below = 4\n"), "another sea-ice rule"),
        ('[destinations.mail]\naddress = "mailto://s3cret"', "destinations.mail"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_setting_is_named_and_its_value_is_not(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause) as caught:
        checked(tmp_path, text)
    assert "s3cret" not in str(caught.value)


def test_variables_win_over_the_file_key_by_key(tmp_path, monkeypatch):
    monkeypatch.setenv("ICEBLINK_PRODUCTS__SEA_ICE__RUN_DAY", "7")
    monkeypatch.setenv("ICEBLINK_SOURCES__NSIDC__VERSION", "5.0")
    monkeypatch.setenv("ICEBLINK_DESTINATIONS__CHAT", "slack://s3cret")
    monkeypatch.setenv("ICEBLINK_DOWNLOAD__TRIES", "2")
    home = checked(
        tmp_path, "[products.sea-ice]\nrun_day = 4\nwait_days = 1\n[download]\ntries = 9"
    )
    assert (home.options("sea-ice").run_day, home.options("sea-ice").wait_days) == (7, 1)
    assert (home.source("nsidc")[1].version, home.settings.download.tries) == ("5.0", 2)
    assert home.settings.destinations["chat"].url.get_secret_value() == "slack://s3cret"


def test_a_rule_of_a_default_rules_name_changes_it(tmp_path):
    named = RULE.replace("low", "sea-ice-record-low")
    home = checked(tmp_path, named + "probability = 0.9")
    (rule,) = home.rules(home.product("sea-ice"))
    assert (rule.probability, rule.below_percentile, rule.within) == (0.9, 0, 3)
    home = checked(tmp_path, named + "enabled = false")
    assert home.rules(home.product("sea-ice")) == []


def test_a_misnamed_file_is_not_ignored(tmp_path):
    (tmp_path / "iceblink.toml.txt").write_text("catch_up = 1")
    with pytest.raises(BadInput, match=r"rename it to iceblink\.toml"):
        Home.open(tmp_path)


def test_one_products_broken_file_stops_no_other(river_home):
    home = river_home(
        enabled=["sea-level", "river"], products={"sea-level": {"coast": "gone.json"}}
    )
    assert run_cycle(home, "river") == []
    with pytest.raises(BadInput, match=r"gone\.json"):
        run_cycle(home, "sea-level")


def test_keywords_may_be_in_any_case(tmp_path):
    carbon = 'published = "Small"\ntransfer = "WANNINKHOF"\nfirst_year = "Recent"\n'
    others = '[products.sea-level]\ncoast = "Norway"\nregions_from = "SLA"\n'
    home = checked(
        tmp_path, f'device = "CPU"\n[products.carbon]\n{carbon}date_order = "Day first"\n{others}'
    )
    carbon, sea = home.options("carbon"), home.options("sea-level")
    assert (carbon.published, carbon.transfer) == ("small", "wanninkhof")
    assert (carbon.first_year, carbon.date_order) == ("recent", "day-first")
    assert (sea.coast, sea.regions_from, home.settings.device) == ("norway", "sla", "cpu")
