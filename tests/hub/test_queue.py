import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from git_teleport import __version__
from git_teleport.errors import NotFound
from git_teleport.model.events import Input, dump_event
from git_teleport.stores.hub.connection import LeaseLost
from tests.hub.steps import code_of, finish, output_event, submit
from tests.stores.contract import content_of, event, file_with
from tests.support.flaky_proxy import Answer, Buffer, CutResponse
from tests.support.hub import eventually

pytestmark = pytest.mark.slow


def is_stream(seen):
    return seen.headers["Accept"] == "text/event-stream"


def working(user):
    queue = user.queue()
    queue.register("gpu")
    return queue


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as pool:
        yield pool


def test_a_job_goes_from_submitter_to_worker_and_back(hubs, pool, tmp_path):
    user = hubs[0].user()
    store, worker = user.store(), working(hubs[1].user(user.name, ["worker"]))
    waiting = pool.submit(worker.claim, "gpu")
    job = submit(store, "gpu", {"K": "v"}, file_with(tmp_path, b"seed"), [event(0)])
    followed = pool.submit(lambda: list(user.queue().follow(job.id)))
    claim = waiting.result()
    assert (claim.session, claim.owner) == (job._replace(status="running"), user.name)
    assert claim.environment_variables == {"K": "v"}
    assert content_of(claim.store, job.file_ids[0]) == b"seed"
    assert list(claim.store.events(job.id)) == [event(0)]
    assert not claim.heartbeat().cancel_requested
    claim.store.append_events(job.id, [output_event("hello\n")])
    with claim.store.draft(job.id) as draft:
        result = draft.put_file(file_with(tmp_path, b"result"))
        draft.amend(status="completed", metadata={"result": {"exit_code": 0}})
    assert followed.result() == [event(0), output_event("hello\n")]
    assert store.session(job.id).metadata == {"result": {"exit_code": 0}}
    assert content_of(store, result.id) == b"result"


def test_two_workers_never_get_one_job(hubs, pool):
    user = hubs[0].user()
    workers = [working(user.at(hubs[n % 2])) for n in range(6)]
    jobs = [submit(user.store()).id for _ in range(18)]

    def drain(queue):
        return [claim.session.id for claim in iter(lambda: queue.claim("gpu", wait=0), None)]

    claimed = list(pool.map(drain, workers))
    assert sorted(job for ids in claimed for job in ids) == sorted(jobs)
    assert all(ids == sorted(ids, key=jobs.index) for ids in claimed)


def test_lost_answers_neither_lose_nor_double_a_job(user, proxy):
    worker = working(user.at(proxy))
    first, second = (submit(user.store(), variables={"K": "v"}) for _ in range(2))
    proxy.fail(CutResponse())
    claim = worker.claim("gpu")
    assert (claim.session.id, claim.environment_variables) == (first.id, {"K": "v"})
    assert user.store().session(second.id).status == "queued"
    proxy.fail(CutResponse())
    assert finish(claim).status == "completed"


def test_a_worker_that_left_while_waiting_takes_no_job(user):
    queue, body = working(user), {"lease": "l" * 16, "wait": 20}
    with pytest.raises(requests.Timeout):
        headers = {"x-api-key": user.token}
        requests.post(
            f"{user.url}/v1/environments/gpu/claim", json=body, headers=headers, timeout=0.2
        )
    job = submit(user.store())
    time.sleep(0.1)
    assert queue.claim("gpu", wait=0).session.id == job.id


def test_another_users_worker_needs_both_to_agree(hub, user):
    host = hub.user()
    worker = working(host)
    submit(user.store(), "gpu")
    job = submit(user.store(), f"{host.name}/gpu")
    assert worker.claim("gpu", wait=0) is None
    assert user.queue().environments() == []
    worker.register("gpu", [user.name])
    assert [each.id for each in user.queue().environments()] == [f"{host.name}/gpu"]
    assert worker.claim("gpu", [user.name], wait=0).session.id == job.id
    assert worker.claim("gpu", [user.name], wait=0) is None


def test_environments_are_listed_until_removed(user):
    queue = working(user)
    (listed,) = queue.environments()
    assert (listed.id, listed.version, listed.online) == ("gpu", __version__, True)
    queue.claim("gpu", wait=0)
    assert queue.environments()[0].last_seen_at > listed.last_seen_at
    queue.remove("gpu")
    assert queue.environments() == []
    with pytest.raises(NotFound):
        queue.claim("gpu", wait=0)
    assert code_of(queue.register, "a/b") == "bad_name"


def test_a_queued_job_is_cancelled_at_once(user):
    queue, job = working(user), submit(user.store())
    assert queue.cancel(job.id).status == "cancelled"
    assert queue.claim("gpu", wait=0) is None
    assert list(queue.follow(job.id)) == []


def test_a_worker_hears_of_a_cancellation(hubs, pool):
    user = hubs[0].user()
    job = submit(user.store())
    claim = working(user.at(hubs[1])).claim("gpu")
    heard = pool.submit(claim.heartbeat, wait=True)
    assert user.queue().cancel(job.id).status == "running"
    assert heard.result().cancel_requested
    assert finish(claim, "cancelled").status == "cancelled"


def test_deleting_a_job_ends_its_lease(user):
    job = submit(user.store())
    claim = working(user).claim("gpu")
    user.store().delete_session(job.id)
    assert code_of(claim.heartbeat) == "lease_lost"


def test_a_job_that_its_owner_started_goes_to_no_worker(user):
    queue, job = working(user), submit(user.store())
    for status in ("running", "queued"):
        with user.store().draft(job.id) as draft:
            assert draft.amend(status=status).status == status
        assert queue.claim("gpu", wait=0) is None


def test_a_status_only_moves_forward(user):
    queue, job = working(user), submit(user.store())
    claim = queue.claim("gpu")
    assert code_of(finish, claim, "queued") == "bad_status"
    finish(claim, "failed")
    assert code_of(finish, claim, "completed") == "job_finished"
    assert queue.cancel(job.id).status == "failed"


@pytest.mark.parametrize("ending", ["finished", "cancelled", "deleted"])
def test_variables_leave_the_disk_when_the_job_ends(hub, user, ending):
    def is_on_disk():
        return any(value.encode() in path.read_bytes() for path in hub.data.glob("hub.sqlite*"))

    queue, value = working(user), f"write-only-{user.name}"
    job = submit(user.store(), variables={"K": value})
    assert is_on_disk()
    if ending == "finished":
        finish(queue.claim("gpu"))
    else:
        (queue.cancel if ending == "cancelled" else queue.store.delete_session)(job.id)
    assert not is_on_disk()


def test_only_a_silent_workers_job_fails_even_across_a_restart(start_hub, pool):
    hub = start_hub("--lease", "2")
    user = hub.user()
    queue = working(user)
    lost, alive = submit(user.store()), submit(user.store())
    silent, beating = queue.claim("gpu"), queue.claim("gpu")
    hub.kill()
    time.sleep(1)
    hub.start()
    while queue.store.session(lost.id).status == "running":
        assert not beating.heartbeat(wait=True).cancel_requested
    failed = queue.store.session(lost.id)
    assert (failed.status, failed.metadata["result"]["reason"]) == ("failed", "lease_expired")
    with pytest.raises(LeaseLost):
        silent.heartbeat()
    assert code_of(finish, silent) == "job_finished"
    assert finish(silent, "failed", summary="what it left").result.summary == "what it left"
    assert queue.claim("gpu", wait=0) is None
    assert finish(beating).id == alive.id


@pytest.mark.parametrize("fault", [None, Buffer(), CutResponse(300), Answer(502)], ids=repr)
def test_following_loses_and_repeats_nothing(user, proxy, pool, fault):
    job = submit(user.store(), events=[event(0), event(1)])
    claim, seen = working(user).claim("gpu"), []
    proxy.fault = lambda request: fault if is_stream(request) else None
    follower = user.at(proxy).queue(httpTimeout=1.5 if fault else 60)
    following = pool.submit(lambda: [seen.append(each) for each in follower.follow(job.id, 1)])
    for number in range(2, 8):
        claim.store.append_events(job.id, [event(number)])
        eventually(lambda number=number: len(seen) >= number)
    finish(claim)
    following.result()
    assert seen == [event(number) for number in range(1, 8)]
    assert all(map(is_stream, proxy.seen)) == (fault is None)


def test_shutting_down_finishes_requests_and_followers_carry_on(start_hub, pool):
    hub = start_hub()
    user = hub.user()
    queue, job = working(user), submit(user.store(), "other", events=[event(0)])
    follower = user.queue(retries=12, retryDelay=0.05).follow(job.id)
    assert next(follower) == event(0)
    rest = pool.submit(list, follower)
    seen = queue.environments()
    waiting = pool.submit(user.queue(retries=0).claim, "gpu")
    eventually(lambda: queue.environments() != seen)
    assert hub.stop() == 0
    assert waiting.result() is None
    hub.start()
    user.store().append_events(job.id, [event(1)])
    queue.cancel(job.id)
    assert rest.result() == [event(1)]
    assert '"level": "error"' not in hub.log.read_text()


def test_a_worker_gets_input_until_it_has_moved_past_it(hubs):
    worker, typed = working(user := hubs[0].user()), dump_event(Input("typed"))
    submit(user.store(), events=[typed])
    claim = worker.claim("gpu")
    _, controls, cursor = claim.heartbeat(after=0)
    assert controls == (typed,) and not claim.heartbeat(after=cursor).controls
    assert "typed" not in str(claim.heartbeat(after=0))
