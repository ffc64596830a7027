"""Jobs, when their worker is killed or their hub is unwell. tests/proofs has the long versions."""

import os
import signal
import threading
import time
from types import SimpleNamespace

import pytest

from git_teleport.errors import Failure
from git_teleport.hub import janitor, rejections
from git_teleport.hub.settings import Limits, Storage
from git_teleport.hub.state import open_hub
from git_teleport.stores.hub import retry
from tests.hub.steps import submit
from tests.jobs.contract import is_alive, output, started
from tests.jobs.test_hub import worker
from tests.support.flaky_proxy import Answer
from tests.support.hub import eventually


@pytest.fixture
def pool(user, proxy, laptop, tmp_path):
    """Starts a worker that reaches the hub through `proxy`, and retries once."""
    laptop.env |= user.env
    impatient = {"GIT_CONFIG_PARAMETERS": "'teleport.retries=1' 'teleport.retryDelay=0.001'"}
    through = SimpleNamespace(env=user.at(proxy).env | impatient, queue=user.queue)
    return lambda *options: worker(through, tmp_path / "worker", os.environ["PATH"], *options)


@pytest.mark.slow
def test_a_wrapped_job_stops_with_its_worker_whose_successor_delivers_it(pool, laptop):
    with pool("--wrapper", "nice") as process:
        job = started(laptop, "echo x >new; echo $$; exec sleep 100", "--env", "gpu")
        process.kill()
    eventually(lambda: not is_alive(output(job)))
    with pool():
        ended = laptop.json("teleport", "wait", job["id"], check=False)
    assert (ended["status"], laptop.git("show", f"{ended['branch']}:new")) == ("failed", "x")
    assert ended["summary"] == "its worker was lost"


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
@pytest.mark.slow
def test_what_a_lost_worker_kept_reaches_its_owner_when_it_returns(
    start_hub, laptop, tmp_path, how
):
    laptop.env |= (user := start_hub("--lease", "2").user()).env
    script = "trap 'echo saved | tee last; exit' TERM; echo began; sleep 100 & wait"
    with worker(user, tmp_path / "worker", os.environ["PATH"]) as process:
        job = started(laptop, script, "--env", "gpu")
        process.send_signal(how)
        lost = laptop.json("teleport", "wait", job["id"], check=False)
        assert (lost["reason"], lost["branch"]) == ("lease_expired", None)
        assert laptop.json("teleport", "gc", "--older-than=0s")["deleted"] == []
        process.send_signal(signal.SIGCONT)
        with worker(user, tmp_path / "worker", os.environ["PATH"]):
            [late] = eventually(lambda: laptop.json("teleport", "inbox"))
    assert (late["status"], late["reason"], output(job)) == (
        "failed",
        "lease_expired",
        "began\nsaved\n",
    )
    assert (
        laptop.git("show", laptop.json("teleport", "pull", job["id"])["branch"] + ":last")
        == "saved"
    )


@pytest.mark.slow
def test_a_job_outwaits_outages_that_its_retries_would_not(pool, proxy, laptop):
    refusals = {"/content": 4, "/events": 4, "/v1/uploads": 4}

    def fault(seen):
        for part, left in refusals.items():
            if left and part in seen.path:
                refusals[part] -= 1
                return Answer(503)
        return None

    proxy.fault = fault
    with pool():
        ended = laptop.json("teleport", "run", "--env", "gpu", "--", "sh", "-c", "echo x | tee new")
    assert (laptop.git("show", f"{ended['branch']}:new"), output(ended)) == ("x", "x\n")
    assert not any(refusals.values())


@pytest.mark.slow
def test_heartbeats_never_sleep_through_a_lease(user, proxy, monkeypatch):
    queue, slept = user.at(proxy).queue(retryDelay="1h"), []
    queue.register("gpu")
    submit(user.store())
    claim = queue.claim("gpu")
    monkeypatch.setattr(retry, "time", SimpleNamespace(sleep=slept.append))
    proxy.fail(Answer(503))
    assert not claim.heartbeat().cancel_requested
    assert max(slept) < claim.lease_seconds / 2


@pytest.mark.slow
def test_leases_do_not_expire_just_after_a_full_disk(tmp_path, monkeypatch):
    expired = threading.Event()
    monkeypatch.setattr(janitor, "INTERVAL", 0.01)
    monkeypatch.setattr(janitor.queue, "expire_leases", lambda hub: expired.set())
    with open_hub(Storage(tmp_path / "hub", None, None), Limits(lease=0.4)) as hub:
        with janitor.running(hub):
            time.sleep(0.1)
            full = time.monotonic()
            with pytest.raises(Failure), hub.database.writing():
                raise rejections.disk_full()
            expired.clear()
            assert expired.wait(30)
        assert time.monotonic() - full >= hub.limits.lease


@pytest.mark.parametrize(("options", "notices"), [((), 1), (("-q",), 0)])
@pytest.mark.slow
def test_retry_notices_respect_quiet(user, proxy, laptop, options, notices):
    laptop.git("config", "teleport.retryDelay", "0.01")
    proxy.fail(Answer(503))
    said = laptop.teleport("list", *options, env=user.at(proxy).env).stderr
    notice = f"warning: {proxy.url} answered 503 Service Unavailable; trying again in 0 s\n"
    assert said.count(notice) == said.count("warning") == notices
