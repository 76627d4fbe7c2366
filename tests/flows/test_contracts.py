"""What the tasks and deployments rely on in Prefect."""

import json
import os
import subprocess
import sys

import pytest
import yaml
from support import ROOT

# Prefect reads its settings as it is imported, so this needs a process of its own.
SCRIPT = """
import json
from datetime import UTC, datetime, timedelta

import pandas as pd

from iceblink.flows.environment import connect
from iceblink.service.home import Home

connect((home := Home.open()).settings)

from prefect import get_client, states

from iceblink.flows import cycle, schedules
from iceblink.tasks import artifacts, runs

then = datetime.now(UTC) - timedelta(days=1)
with get_client(sync_client=True) as client:

    def late_run(state=None):
        run = client.create_flow_run(cycle.issue, state=states.Scheduled(scheduled_time=then))
        if state:
            client.set_flow_run_state(run.id, state, force=True)
        return run.id

    begun = [late_run(states.Running()) for _ in range(3)]
    for _ in range(3):
        late_run()
    seen = {}
    for hours in (6, 0):
        runs.clear_dead(timedelta(hours=hours))
        seen[hours] = [client.read_flow_run(each).state_name for each in begun]
    runs.drop_missed_ticks()
    seen["ticks"] = client.read_flow_runs(
        flow_run_filter=runs.FlowRunFilter(state={"type": {"any_": ["SCHEDULED"]}})
    )
    artifacts._show(home, pd.DataFrame({"mean": [1.0]}), "river-My_model v1.2", "")
    seen["keys"] = [artifact.key for artifact in client.read_artifacts()]
seen["deployments"] = [
    [each.entrypoint, each.name, each.parameters, each.schedules[0].schedule.cron]
    for each in schedules.deployments(home)
]
print(json.dumps(seen))
"""


@pytest.mark.long
def test_runs_artifacts_and_deployments_against_a_real_server(make_home):
    home = make_home(enabled=["sea-ice", "visibility", "carbon", "sea-level"])
    variables = {"ICEBLINK_HOME": str(home.settings.home), "PREFECT_SERVER_API_DEFAULT_LIMIT": "2"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | variables, capture_output=True, timeout=600
    )
    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    assert seen["6"] == 3 * ["Running"], "they were due a day ago, but have only just begun"
    assert seen["0"] == 3 * ["Crashed"] and seen["ticks"] == [], "there is more than one page"
    assert seen["keys"] == ["river-my-model-v1-2"]
    written = yaml.safe_load((ROOT / "deployments" / "prefect.yaml").read_text())["deployments"]
    assert seen["deployments"] == [
        [each["entrypoint"], each["name"], each.get("parameters", {}), each["schedules"][0]["cron"]]
        for each in written
    ]
