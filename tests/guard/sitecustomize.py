"""Runs at the start of every Python process that a test starts: only loopback is allowed."""

import atexit
import gc
import os
import sys

LOOPBACK = {"127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost", None}


def refuse_other_hosts(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOOPBACK:
        raise OSError(f"tests may not reach {host}")


sys.addaudithook(refuse_other_hosts)
# As in `iceblink.collector`, which Prefect's and Dask's own processes do not import.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

if webhook := os.environ.get("TEST_SLACK_WEBHOOK"):
    from apprise.plugins.slack import NotifySlack

    NotifySlack.webhook_url = webhook
