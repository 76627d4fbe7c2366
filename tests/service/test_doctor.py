import pandas as pd
import pytest
from sqlmodel import select
from support import command, free_port, run_cycle

from iceblink.service import doctor
from iceblink.service.doctor import FAILED, OK, WARNING
from iceblink.simulation import era5
from iceblink.simulation.server import Reply
from iceblink.storage.tables import Fit, Vintage

NOW = pd.Timestamp("2025-07-14")
ROOMY = {"watchdog": {"min_free_gigabytes": 0}}


def findings(home, offline=True):
    return dict(doctor.examine(home, offline))


@pytest.fixture
def ice_home(simulated_home):
    return lambda **table: simulated_home("sea-ice", NOW, **ROOMY, **table)


def test_a_sound_installation_passes_and_nothing_is_stored_or_sent(ice_home, mailbox):
    home = ice_home(destinations={"bridge": mailbox.url})
    result = command(home, "doctor")
    assert result.exit_code == 0, result.stdout
    assert "source nsidc: September extent up to 2024" in result.stdout
    assert "source era5: the key is accepted" in result.stdout
    assert home.store.all(select(Vintage)) == [] == mailbox.messages
    assert home.store.files.keys() == set()


def test_each_fault_of_a_provider_has_its_own_advice(make_home, server):
    def advice(url):
        home = make_home(enabled=["sea-ice"], sources={"nsidc": {"url": url}})
        found = findings(home, offline=False)
        assert (found["source nsidc"].level, found["source era5"].level) == (FAILED, OK)
        return found["source nsidc"].fix

    server.route("/busy", lambda call: Reply(status=503))
    server.route("/changed", lambda call: b"a,b\n1,2\n")
    assert "check the network" in advice(f"http://127.0.0.1:{free_port()}")
    assert "moved or renamed" in advice(f"{server.url}/gone")
    assert "try again later" in advice(f"{server.url}/busy")
    assert "layout has changed" in advice(f"{server.url}/changed")


def test_a_wrong_key_is_named(make_home, server):
    sources = {"era5": era5.simulate(server, NOW) | {"key": "wrong"}, "nsidc": {"url": server.url}}
    result = command(make_home(enabled=["sea-ice"], sources=sources), "doctor")
    assert result.exit_code == 1 and "check sources.era5.key" in result.stdout


def test_a_bad_setting_is_named_and_no_provider_is_asked(river_home, server):
    found = findings(river_home(products={"river": {"memroy": 1}}), offline=False)
    assert "did you mean memory" in found["settings"].text
    assert found["database"].level == OK and server.log == []


def test_destinations_that_cannot_work_are_found(river_home, mailbox):
    mailbox.refusing = True
    destinations = {"bridge": mailbox.url, "typo": "mialto://x"}
    flood = {"name": "flood", "product": "river", "above": 10}
    run_cycle(home := river_home(destinations=destinations, rules=[flood]), "river")
    found = findings(home)
    assert "a message waits" in found["destination bridge"].text
    assert "correct destinations.typo" in found["destination typo"].fix
    assert found["secrets"].level == WARNING
    (home.settings.home / "iceblink.toml").chmod(0o600)
    assert findings(home)["secrets"].level == OK
    assert findings(river_home())["destinations"].level == WARNING


def test_a_full_disk_a_lost_file_and_a_dead_database_are_found(river_home):
    run_cycle(home := river_home(watchdog={"min_free_gigabytes": 1e9}), "river")
    home.store.files.remove(home.store.first(select(Fit.file)))
    found = findings(home)
    assert found["disk"].level == FAILED and "1 of the archive's 2 files" in found["files"].text
    dead = river_home(database_url=f"postgresql://ice@127.0.0.1:{free_port()}/ice")
    assert "check database_url" in findings(dead)["database"].fix
