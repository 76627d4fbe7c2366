"""Prefect flows. They only order tasks."""

import os

from iceblink.collector import collect_less_often

# Prefect's server and the scheduled runs are processes that no command of ours starts.
collect_less_often()
# Prefect reads these as it is imported, and reports usage unless they say otherwise.
os.environ.update(
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
)
os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "iceblink")
