"""The hub as other programs see it."""

import json
import re

import pytest
import requests
from sqlalchemy import update

from git_teleport.errors import NotFound
from git_teleport.hub import janitor
from git_teleport.hub.settings import Limits
from git_teleport.hub.state import open_hub
from git_teleport.hub.storage import schema
from git_teleport.model.session import new_session_id
from tests.hub.steps import code_of, submit
from tests.stores.contract import content_of, event, file_with, publish
from tests.support.hub import HubProcess, eventually


@pytest.fixture(scope="module")
def small_hub(tmp_path_factory):
    data = tmp_path_factory.mktemp("small") / "data"
    with HubProcess(data, "--max-file-size", "100k", "--quota", "250k") as hub:
        yield hub


def error_of(answer):
    body = answer.json()
    assert (body["type"], body["request_id"]) == ("error", answer.headers["request-id"])
    return answer.status_code, body["error"]["code"]


@pytest.mark.slow
def test_the_anthropic_sdk_uploads_pages_downloads_and_deletes(user):
    anthropic = pytest.importorskip("anthropic")
    files = anthropic.Anthropic(base_url=user.url, api_key=user.token).files
    sent = [files.upload(file=(f"dir/{n}.txt", b"same", "text/plain")) for n in range(5)]
    assert (sent[0].filename, sent[0].mime_type, sent[0].size_bytes) == ("0.txt", "text/plain", 4)
    assert len(files.list(limit=2).data) == 2
    assert list(files.list(limit=2)) == sent[::-1]
    assert list(files.list(ids=[sent[1].id, sent[3].id])) == [sent[3], sent[1]]
    assert files.retrieve_metadata(sent[2].id) == sent[2]
    assert files.delete(sent[0].id).type == "file_deleted"
    assert files.download(sent[1].id).read() == b"same"
    with pytest.raises(anthropic.NotFoundError):
        files.download(sent[0].id)
    assert files.upload(file=b"brief", expires_in_seconds=3600).expires_at


def test_a_session_in_the_designs_shape_needs_no_id_or_file_list(user):
    file_id = user.request("POST", "/v1/files", files={"file": b"seed"}).json()["id"]
    body = {
        "title": "by hand",
        "environment_id": "gpu",
        "session_context": {
            "sources": [{"type": "git_repository", "url": "https://example.com/o/r"}],
            "seed_bundle_file_id": file_id,
            "command": ["pytest", "-x"],
            "github_pr": {"owner": "o", "repo": "r", "number": 7},
            "environment_variables": {"K": "write-only"},
        },
        "events": [event(0)],
    }
    answer = user.request("POST", "/v1/sessions", json=body)
    session = answer.json()
    assert (session["kind"], session["status"]) == ("job", "queued")
    assert session["session_url"] == f"{user.url}/sessions/{session['id']}"
    assert "write-only" not in answer.text
    user.store().delete_file(file_id)
    assert content_of(user.store(), file_id) == b"seed"
    assert list(user.store().events(session["id"])) == [event(0)]


def test_a_post_repeated_with_its_key_creates_nothing_twice(user):
    def twice(path, **options):
        key = {"Idempotency-Key": "one"}
        first, second = (user.request("POST", path, key, **options).json() for _ in range(2))
        assert first == second
        return first

    twice("/v1/files", files={"file": b"seed"})
    session = twice("/v1/sessions", json={})
    assert twice(f"/v1/sessions/{session['id']}/events", json={"events": [{}]}) == {"cursor": 1}
    assert len(user.request("GET", "/v1/files").json()["data"]) == 1
    assert len(list(user.store().sessions())) == 1


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b'{"id": "../x"}',
        b'{"created_at": "yesterday"}',
        b'{"status": "\\u0000"}',
        b'{"metadata": {"n": NaN}}',
        b'{"metadata": {"n": 1e999}}',
        b'{"metadata": ' + b'{"a":' * 30 + b"1" + b"}" * 31,
        b'{"events": [1]}',
        b'{"environment_id": "a b"}',
        b'{"environment_id": "e", "session_context": {"environment_variables": {"=": "secret"}}}',
        b'{"session_context": {"environment_variables": {"K": ["secret"]}}}',
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_malformed_session_is_refused_without_quoting_it(user, body):
    answer = user.request("POST", "/v1/sessions", data=body)
    assert error_of(answer)[0] == 400
    assert "secret" not in answer.text
    assert list(user.store().sessions()) == []


@pytest.mark.parametrize("ending", [b"", b"\r\n--b\r\n", b"\r\n--b\r\n" + b"x" * 99_000], ids=len)
def test_a_form_that_is_cut_short_stores_nothing(user, ending):
    form = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nhalf' + ending
    kind = {"Content-Type": "multipart/form-data; boundary=b"}
    assert error_of(user.request("POST", "/v1/files", kind, data=form)) == (400, "bad_request")
    assert user.request("GET", "/v1/files").json()["data"] == []


def test_any_text_is_stored_as_it_came(hubs):
    store, text = hubs[0].user().store(), "\0 \udcff %_' \U0001f680"
    session = publish(store, title=text, repository_keys=(text,), events=[{text: text}])
    assert list(store.sessions([text])) == [session]
    assert list(store.events(session.id)) == [{text: text}]


def test_bodies_past_the_limit_are_refused(user):
    chunked = (b" " * (1 << 20) for _ in range(9))
    large, crowded = {"title": "x" * (1 << 20)}, {"events": [{"a": [0] * 200_000}]}
    for data in (b" " * (9 << 20), chunked, json.dumps(large), json.dumps(crowded)):
        assert error_of(user.request("POST", "/v1/sessions", data=data)) == (413, "too_large")
    assert user.request("POST", "/v1/sessions", json={"events": [{"a": '",' * 300_000}]}).ok


def test_a_file_past_the_limit_is_refused(small_hub, tmp_path):
    user, content = small_hub.user(), bytes(100 * 1024 + 1)
    assert code_of(user.store().upload, file_with(tmp_path, content)) == "too_large"
    for data in (content, content * 50):
        answer = user.request("POST", "/v1/files", files={"file": data})
        assert error_of(answer) == (413, "too_large")
    assert user.store().upload(file_with(tmp_path, content[1:])).size == 100 * 1024


def test_the_quota_counts_files_and_events_and_is_given_back(small_hub, tmp_path):
    user = small_hub.user()
    store, paths = user.store(), [file_with(tmp_path, bytes([n]) * 100_000) for n in range(3)]
    first, second = publish(store, paths[0]), publish(store, paths[1])
    assert code_of(publish, store, paths[2]) == "quota_exceeded"
    assert code_of(store.append_events, first.id, [{"x": "x" * 99_000}]) == "quota_exceeded"
    answer = user.request("POST", "/v1/files", files={"file": paths[2].read_bytes()})
    assert error_of(answer) == (413, "quota_exceeded")
    again = publish(store, paths[0])
    store.delete_session(second.id)
    for session in (first, again, publish(store, paths[2], events=[event(0)])):
        store.delete_session(session.id)
    with small_hub.database.reading() as db:
        users = db.execute(schema.users.select().where(schema.users.c.name == user.name))
        assert users.one().used_bytes == 0


def test_failed_logins_are_limited_but_lock_nobody_out(small_hub):
    user = small_hub.user()
    stranger = user._replace(token="gtp_wrong")
    codes = [code_of(stranger.store().identity) for _ in range(11)]
    assert codes == ["unauthorized"] * 10 + ["too_many_failed_logins"]
    assert stranger.request("GET", "/v1/me").headers["Retry-After"] == "60"
    assert user.store().identity().user == user.name


def test_what_has_expired_is_deleted(hub, user, tmp_path):
    store, before = user.store(), hub.blob_files()
    brief = user.request("POST", "/v1/files", files={"file": b"x"}, data={"expires_in_seconds": 1})
    crashed = store.draft(new_session_id())
    abandoned = crashed.__enter__().put_file(file_with(tmp_path, b"half"))
    with hub.database.writing() as db:
        pk = schema.files.select().where(schema.files.c.id == abandoned.id)
        hold = schema.holds.c.file_pk == db.execute(pk).one().pk
        db.execute(update(schema.holds).where(hold).values(expires_at=0))
    eventually(lambda: hub.blob_files() <= before)
    for file_id in (brief.json()["id"], abandoned.id):
        assert code_of(content_of, store, file_id) == "not_found"


def test_retention_spares_recent_sessions_and_waiting_jobs(small_hub, tmp_path):
    store = small_hub.user().store()
    old, waiting = publish(store, file_with(tmp_path, b"old")), submit(store)
    with small_hub.database.writing() as db:
        db.execute(update(schema.sessions).values(changed_at=0))
    recent = publish(store, created_at="2001-01-01T00:00:00Z")
    with open_hub(small_hub.place, Limits(retention=3600)) as opened:
        janitor.tidy(opened)
    assert list(store.sessions()) == [waiting, recent]
    with pytest.raises(NotFound):
        content_of(store, old.file_ids[0])


def test_health_metrics_and_log_tell_of_requests_but_no_secrets(hub, user):
    submit(user.store(), variables={"K": "write-only"})
    assert requests.get(f"{hub.url}/healthz", timeout=30).json()["status"] == "ok"
    metrics = requests.get(f"{hub.url}/metrics", timeout=30).text
    assert 'teleport_requests_total{method="POST",route="/v1/sessions",status="200"}' in metrics
    assert re.search(r"^teleport_jobs_queued [1-9]", metrics, re.M)
    proxied = requests.get(f"{hub.url}/metrics", headers={"X-Forwarded-For": "::1"}, timeout=30)
    assert proxied.status_code == 401
    log = hub.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()[:-1]]
    assert any(
        (line.get("user"), line.get("path")) == (user.name, "/v1/sessions") for line in lines
    )
    assert user.token not in log
    assert "write-only" not in log


def test_the_data_is_private_and_holds_no_token(start_hub, tmp_path):
    hub = start_hub()  # other tests write into the shared one's folder
    user = hub.user()
    publish(user.store(), file_with(tmp_path, b"seed"))
    for path in [hub.data, *hub.data.rglob("*")]:
        assert path.stat().st_mode & 0o077 == 0, path
        assert path.is_dir() or user.token.encode() not in path.read_bytes()
