"""The Climate Data Store's job protocol, with its refusals on demand."""

import json
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import pandas as pd

from iceblink.simulation.reanalysis import published_times, result
from iceblink.simulation.server import Call, Reply, Server

KEY = "5e11ab1e-0000-4000-8000-51d0c0ffee00"
PATH = "/cds/api"
CACHE = "/cds/cache/"


@dataclass
class Store:
    server: Server
    now: pd.Timestamp
    queued_polls: int = 0
    """How often a job is still running when asked after."""
    refusal: str = ""
    """The title of a 403 for every new job, such as `required licences not accepted`."""
    outcome: str = "successful"
    """How every job ends: or `failed`, or `rejected`."""
    jobs: dict[str, dict[str, Any]] = field(default_factory=dict)
    expired: set[str] = field(default_factory=set)
    foreign: set[str] = field(default_factory=set)
    """The jobs of another account."""

    def publish(self) -> dict[str, Any]:
        self.server.route(PATH, self._answer)
        return {"url": self.server.url + PATH, "key": KEY}

    def _answer(self, call: Call) -> Reply:
        words = call.path.removeprefix(f"{PATH}/").split("/")
        if words[0] == "catalogue":
            return _json({"messages": []})
        if (key := call.headers.get("private-token")) != KEY:
            return _json({"title": "Authentication failed", "detail": f"unknown token {key}"}, 401)
        match words[2:]:
            case ["processes", _, "execution"]:
                return self._submit(json.loads(call.body)["inputs"])
            case ["jobs", job, *_] if job in self.foreign:
                return _json({"title": "permission denied"}, 403)
            case ["jobs", job, *rest] if job in self.jobs:
                return self._results(job) if rest else self._status(job)
            case ["jobs", *_]:
                return _json({"title": "job not found"}, 404)
        return _json({"id": words[-1]})

    def _submit(self, inputs: dict[str, Any]) -> Reply:
        if self.refusal:
            return _json({"title": self.refusal}, 403)
        if published_times(inputs, self.now).empty:
            return _json({"title": "None of the data you have requested is available yet"}, 400)
        self.jobs[job := str(uuid4())] = inputs
        return _json({"jobID": job, "status": "accepted", "links": self._links(job)}, 201)

    def _status(self, job: str) -> Reply:
        self.queued_polls -= 1
        status = "running" if self.queued_polls >= 0 else self.outcome
        return _json({"jobID": job, "status": status, "links": self._links(job)})

    def _results(self, job: str) -> Reply:
        if self.outcome != "successful":
            return _json({"title": f"The job has ended as {self.outcome}"}, 400)
        if job in self.expired:
            return _json({"title": "results expired"}, 404)
        content = self.server.files[f"{CACHE}{job}.nc"] = result(self.jobs[job], self.now)
        asset = {"href": f"{self.server.url}{CACHE}{job}.nc", "file:size": len(content)}
        return _json({"asset": {"value": asset | {"type": "application/netcdf"}}})

    def _links(self, job: str) -> list[dict[str, str]]:
        address = f"{self.server.url}{PATH}/retrieve/v1/jobs/{job}"
        return [{"rel": relation, "href": address} for relation in ("self", "monitor")]


def simulate(server: Server, now: pd.Timestamp) -> dict[str, Any]:
    return Store(server, now).publish()


def _json(body: dict[str, Any], status: int = 200) -> Reply:
    return Reply(json.dumps(body).encode(), status, {"Content-Type": "application/json"})
