"""The client on a bad network."""

import random
import time
from email.utils import formatdate

import pytest

from git_teleport import notices
from git_teleport.errors import NotFound
from git_teleport.model.session import Session, new_session_id, timestamp
from git_teleport.stores.hub import retry, transfer
from git_teleport.stores.hub.retry import Transient
from tests.hub.steps import code_of
from tests.stores.contract import content_of, event, file_with, publish
from tests.support.flaky_proxy import Answer, CutRequest, CutResponse, FlakyProxy
from tests.support.hub import eventually

CONTENT = random.Random(1).randbytes(3_000_000)


def has_body(seen):
    return seen.size > 0


@pytest.fixture
def store(user, proxy):
    return user.at(proxy).store()


@pytest.fixture
def sleeps(monkeypatch):
    slept = []
    monkeypatch.setattr(retry, "time", type("Clock", (), {"sleep": slept.append}))
    return slept


def test_a_small_send_and_its_resume_take_two_requests_each(store, proxy, tmp_path):
    publish(store, file_with(tmp_path, b"seed"), repository_keys=("k",))
    assert content_of(store, next(store.sessions(["k"])).file_ids[0]) == b"seed"
    assert [seen.method for seen in proxy.seen] == ["PUT", "POST", "GET", "GET"]
    assert proxy.connections == 1


def test_content_that_the_hub_has_is_not_sent_again(store, proxy, tmp_path):
    path = file_with(tmp_path, CONTENT)
    first, second = store.upload(path), store.upload(path)
    assert (first.uploaded_bytes, second) == (len(CONTENT), first._replace(uploaded_bytes=0))
    assert proxy.bytes_up == len(CONTENT)


def test_another_users_copy_does_not_count(hub, store, tmp_path):
    path = file_with(tmp_path, CONTENT)
    store.upload(path)
    assert hub.user().store().upload(path).uploaded_bytes == len(CONTENT)


@pytest.mark.parametrize("seed", range(3))
def test_a_send_through_drops_and_503s_arrives_whole_and_once(user, proxy, tmp_path, seed):
    chance = random.Random(seed)
    faults = [Answer(503), CutRequest(700_000), CutResponse(), CutResponse(20), None, None]
    proxy.fault = lambda seen: chance.choice(faults)
    store = user.at(proxy).store(retries=40, retryDelay=0)
    session = publish(store, file_with(tmp_path, CONTENT), events=[event(0)])
    store.append_events(session.id, [event(1)])
    assert content_of(store, session.file_ids[0]) == CONTENT
    assert list(user.store().sessions()) == [session]
    assert list(user.store().events(session.id)) == [event(0), event(1)]
    assert len(user.request("GET", "/v1/files").json()["data"]) == 1


def test_an_upload_goes_on_from_each_break(user, proxy, tmp_path):
    proxy.fault = lambda seen: CutRequest(400_000) if seen.size > 400_000 else None
    stored = user.at(proxy).store(retryDelay=0.1).upload(file_with(tmp_path, CONTENT))
    assert content_of(user.store(), stored.id) == CONTENT
    assert proxy.bytes_up < 1.5 * len(CONTENT)


def test_a_later_command_continues_an_upload(user, proxy, tmp_path):
    path = file_with(tmp_path, CONTENT)
    proxy.fail(CutRequest(2_000_000), when=has_body)
    with pytest.raises(Transient):
        publish(user.at(proxy).store(retries=0), path)
    asked = proxy.seen[0].path
    eventually(lambda: user.request("PUT", asked).json()["received"] > 1_000_000)
    stored = user.store().upload(path)
    assert 0 < stored.uploaded_bytes < 2_000_000
    assert content_of(user.store(), stored.id) == CONTENT


def test_parts_may_go_to_different_processes(hubs, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "PART_SIZE", 1_000_000)
    with FlakyProxy(hubs[0]) as balancer:
        balancer.fault = lambda _: setattr(
            balancer, "target_port", hubs[len(balancer.seen) % 2].port
        )
        store = hubs[0].user().at(balancer).store()
        stored = store.upload(file_with(tmp_path, CONTENT))
        balancer.fail(CutResponse(1_500_000))
        assert content_of(store, stored.id) == CONTENT


def test_a_download_goes_on_from_each_break(store, proxy, tmp_path):
    stored, reports = store.upload(file_with(tmp_path, CONTENT)), []
    proxy.fault = lambda seen: CutResponse(400_000)
    assert b"".join(store.read_file(stored.id, lambda *report: reports.append(report))) == CONTENT
    assert proxy.bytes_down < 1.2 * len(CONTENT)
    assert reports[-1] == ("Receiving", len(CONTENT), len(CONTENT))


def test_a_proxy_may_ignore_ranges(store, proxy, tmp_path):
    stored = store.upload(file_with(tmp_path, CONTENT))
    proxy.fault = lambda seen: None if seen.headers.pop("Range", None) else CutResponse(400_000)
    assert content_of(store, stored.id) == CONTENT


def test_a_delete_whose_answer_was_lost_has_succeeded(store, proxy, tmp_path):
    session, stored = publish(store), store.upload(file_with(tmp_path, b"x"))
    proxy.fail(CutResponse())
    store.delete_session(session.id)
    proxy.fail(CutResponse())
    store.delete_file(stored.id)
    with pytest.raises(NotFound):
        store.delete_session(session.id)


def test_retries_wait_2_4_8_and_16_seconds(user, proxy, sleeps):
    proxy.fail(Answer(408), Answer(429), Answer(500), CutResponse(), Answer(503))
    with notices.listening((told := []).append):
        assert code_of(user.at(proxy).store(retryDelay="2s").identity) == "hub_unavailable"
    assert sleeps == pytest.approx([2, 4, 8, 16], rel=0.15)
    assert sleeps != [2, 4, 8, 16]
    assert str(told).count("trying again") == 4
    assert user.token not in str(told)


def test_retry_after_is_obeyed(store, proxy, sleeps):
    date = formatdate(time.time() + 100, usegmt=True)
    proxy.fail(*(Answer(429, [("Retry-After", value)]) for value in ("7", date, "soon")))
    store.identity()
    assert 7 <= sleeps[0] < 8
    assert 70 < sleeps[1] < 101
    assert sleeps[2] < 1


@pytest.mark.parametrize("status", [400, 401, 403, 404, 409, 413, 422])
def test_other_refusals_are_not_retried(store, proxy, status):
    proxy.fail(Answer(status))
    assert code_of(store.identity) == ("too_large" if status == 413 else "not_a_hub")
    assert len(proxy.seen) == 1


def test_a_page_in_the_hubs_place_is_named(store, proxy):
    proxy.fail(Answer(200))
    assert code_of(store.identity) == "not_a_hub"


def test_a_silent_hub_times_out(user, proxy):
    proxy.fault = lambda seen: time.sleep(2)
    assert code_of(user.at(proxy).store(httpTimeout=0.1, retries=1).identity) == "hub_unreachable"
    eventually(lambda: len(proxy.seen) == 2)


def test_bytes_that_do_not_match_their_digest_are_not_kept(user):
    answer = user.request("PUT", f"/v1/uploads/{'0' * 64}?size=4", data=b"seed")
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, "checksum_mismatch")
    assert user.request("PUT", f"/v1/uploads/{'0' * 64}?size=4").json()["received"] == 0


@pytest.mark.parametrize("damage", ["altered", "cut", "lost"])
def test_a_damaged_file_is_refused_and_mended_by_sending_again(hub, user, tmp_path, damage):
    store, path, before = user.store(), file_with(tmp_path, CONTENT), hub.blob_files()
    stored = store.upload(path)
    (blob,) = hub.blob_files() - before
    blob.write_bytes({"altered": b"!" + CONTENT[1:], "cut": CONTENT[:-1], "lost": b""}[damage])
    if damage == "lost":
        blob.unlink()
    assert code_of(content_of, store, stored.id) == "corrupt_file"
    with store.draft(new_session_id()) as draft:
        assert not draft.reuse_file(stored.id)
    assert content_of(store, store.upload(path).id) == CONTENT
    blob.write_bytes(CONTENT)
    assert content_of(store, stored.id) == CONTENT


def test_an_id_is_never_taken_over(store):
    session = publish(store)
    with store.draft(session.id) as draft:
        assert code_of(draft.publish, Session(session.id, "other", timestamp())) == "id_taken"
    assert store.session(session.id) == session


def test_long_lists_and_logs_come_in_pages(hubs):
    store, moment = hubs[0].user().store(), timestamp()
    sent = [publish(store, created_at=moment, repository_keys=("a", "b")) for _ in range(27)]
    assert list(store.sessions(["a", "b"])) == list(store.sessions()) == sent[::-1]
    log = [event(n) for n in range(1200)] + [{"big": str(n) * 3_000_000} for n in range(3)]
    store.append_events(sent[0].id, log)
    assert list(store.events(sent[0].id, after=5)) == log[5:]
