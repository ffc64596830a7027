"""Schedules that a release made still fire."""

import json

import pytest

from tests.support.hub import User
from tests.support.repos import Repo

pytestmark = pytest.mark.samples("schedules-*")


def test_a_machines_own_runs_though_its_clone_and_name_have_changed(unpacked):
    laptop = Repo(unpacked.path / "laptop")
    laptop.git("remote", "set-url", "origin", unpacked.path / "origin.git")
    shown, job = (
        json.loads(laptop.teleport("schedule", verb, "--json", "nightly").stdout)
        for verb in ("show", "run")
    )
    assert (shown["cron"], shown["timezone"]) == ("0 0 29 2 *", "Europe/Berlin")
    assert laptop.git("show", laptop.json("teleport", "wait", job["id"])["branch"] + ":copy") == "a"


def test_a_hubs_gives_its_job_the_variable(unpacked, start_hub):
    ann = User("ann", unpacked.read("ann.token").strip(), start_hub(data=unpacked.path / "hub").url)
    assert ann.request("POST", "/v1/schedules/weekly/run").ok
    claim = ann.request("POST", "/v1/environments/gpu/claim", json={"lease": "a" * 48})
    assert claim.json()["job"]["environment_variables"] == {"KEY": "hunter2hunter2"}
