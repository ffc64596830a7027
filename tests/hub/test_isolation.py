"""Every route, tried by someone who should not reach the data. A new route fails until listed."""

import hashlib

import pytest
import requests

from git_teleport.errors import NotFound
from git_teleport.hub.pages import lists, schedules
from git_teleport.model.session import new_session_id
from tests.hub.steps import code_of, submit
from tests.schedules.steps import body as schedule_body
from tests.stores.contract import content_of, event, file_with, publish

SECRET = b"only the owner's"
LEASE = "a-lease-of-the-other-user"
# The scope that each needs, its body, and what it answers another user. 200 is their own data.
ROUTES = {
    "GET /healthz": (None, None, 200),
    "GET /metrics": (None, None, 200),
    "GET /v1/me": ("", None, 200),
    "POST /v1/collect": ("write", None, 200),
    "POST /v1/files": ("write", None, 400),
    "GET /v1/files": ("read", None, 200),
    "GET /v1/files/{file_id}": ("read", None, 404),
    "GET /v1/files/{file_id}/content": ("read", None, 404),
    "DELETE /v1/files/{file_id}": ("write", None, 404),
    "PUT /v1/uploads/{sha256}": ("write", None, 200),
    "PUT /v1/drafts/{draft_id}/files/{file_id}": ("write", None, 404),
    "DELETE /v1/drafts/{draft_id}": ("write", None, 200),
    "POST /v1/sessions": ("write", lambda names: {"file_ids": [names["file_id"]]}, 404),
    "POST /v1/sessions/batch": (
        "write",
        lambda names: {"sessions": [{"file_ids": [names["file_id"]]}]},
        404,
    ),
    "GET /v1/session-ids": ("read", None, 200),
    "POST /v1/session-ids/delete": ("write", lambda names: {"ids": names["session_id"]}, 200),
    "GET /v1/sessions": ("read", None, 200),
    "GET /v1/sessions/{session_id}": ("read", None, 404),
    "PATCH /v1/sessions/{session_id}": ("write", {"status": "failed"}, 404),
    "DELETE /v1/sessions/{session_id}": ("write", None, 404),
    "POST /v1/sessions/{session_id}/cancel": ("write", None, 404),
    "POST /v1/sessions/{session_id}/rerun": ("write", None, 404),
    "POST /v1/sessions/{session_id}/messages": ("write", {"text": "go on"}, 404),
    "POST /v1/sessions/{session_id}/heartbeat": ("worker", None, 403),
    "PUT /v1/sessions/{session_id}/shares/{user}": ("write", None, 404),
    "DELETE /v1/sessions/{session_id}/shares/{user}": ("write", None, 404),
    "GET /v1/sessions/{session_id}/events": ("read", None, 404),
    "POST /v1/sessions/{session_id}/events": ("write", {"events": [{}]}, 404),
    "GET /v1/environments": ("", None, 200),
    "POST /v1/environments": ("worker", {"name": "other"}, 200),
    "DELETE /v1/environments/{name}": ("worker", None, 404),
    "POST /v1/environments/{name}/claim": ("worker", {"lease": LEASE}, 404),
    "GET /v1/schedules": ("read", None, 200),
    "GET /v1/schedules/{name}": ("read", None, 404),
    "DELETE /v1/schedules/{name}": ("write", None, 404),
    "POST /v1/schedules/{name}/pause": ("write", None, 404),
    "POST /v1/schedules/{name}/resume": ("write", None, 404),
    "POST /v1/schedules/{name}/merged": ("write", {"session_ids": []}, 404),
    "POST /v1/schedules/{name}/run": ("write", None, 404),
    "POST /v1/schedules": ("write", schedule_body("gpu"), 200),
    "PUT /v1/schedules/{name}": ("write", schedule_body("gpu"), 200),
}


class Owner:
    """A user with one of everything."""

    def __init__(self, hub, tmp_path):
        self.user = hub.user()
        self.store, self.queue = self.user.store(), self.user.queue()
        self.queue.register("gpu")
        path = file_with(tmp_path, SECRET)
        self.job = submit(self.store, "gpu", {"K": SECRET.decode()}, path, [event(0)])
        schedule = schedule_body("gpu", command=[SECRET.decode()])
        self.schedule = self.user.request("POST", "/v1/schedules", json=schedule).json()
        self.draft = self.store.draft(new_session_id())
        draft = self.draft.__enter__()
        self.held = draft.put_file(file_with(tmp_path, b"held")).id
        self.names = {
            "session_id": self.job.id,
            "file_id": self.job.file_ids[0],
            "sha256": hashlib.sha256(SECRET).hexdigest(),
            "draft_id": draft.id,
            "name": "gpu",
        }

    def try_route(self, route, other, headers=None):
        method, path = route.format(**self.names, user=other.name).split()
        body = ROUTES[route][1]
        query = {"size": len(SECRET), "ids[]": self.names["file_id"], "draft_id": "a" * 8}
        body = body(self.names) if callable(body) else body
        answer = other.request(method, path, headers, params=query, json=body)
        if answer.ok and "uploads" in route:
            assert answer.json()["file"] is None
        return answer

    def shows_in(self, answer):
        traces = (SECRET.decode(), self.job.id, self.job.file_ids[0], f'"{self.user.name}"')
        return answer.ok and any(trace in answer.text for trace in traces)

    def assert_untouched(self):
        assert self.user.request("GET", "/v1/schedules").json()["data"] == [self.schedule]
        assert list(self.store.sessions()) == [self.job]
        assert list(self.store.events(self.job.id)) == [event(0)]
        assert content_of(self.store, self.job.file_ids[0]) == SECRET
        assert content_of(self.store, self.held) == b"held"
        assert self.queue.claim("gpu", wait=0).environment_variables == {"K": SECRET.decode()}


@pytest.fixture
def owner(hub, tmp_path):
    return Owner(hub, tmp_path)


def test_every_route_is_listed_here(hub):
    paths = requests.get(f"{hub.url}/openapi.json", timeout=30).json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} == set(ROUTES)
    for module in (lists, schedules):  # test_forms.py tries every action
        shown = {route.path for route in module.router.routes if "GET" in route.methods}
        assert shown <= {"/", "/workers", "/schedules"}  # tried below


def test_no_route_reaches_another_users_data(hubs, tmp_path):
    owner, other = Owner(hubs[0], tmp_path), hubs[1].user()
    for route, (_, _, status) in ROUTES.items():
        answer = owner.try_route(route, other)
        assert (answer.status_code, owner.shows_in(answer)) == (status, False), route
    owner.assert_untouched()


def test_every_route_needs_a_token_and_its_scope(hub, owner):
    scopes = {"read", "write", "worker"}
    lacking = {scope: hub.user(owner.user.name, scopes - {scope}) for scope in scopes}
    for route, (scope, _, _) in ROUTES.items():
        if scope is not None:
            assert owner.try_route(route, owner.user._replace(token="")).status_code == 401, route
        if route == "DELETE /v1/environments/{name}":  # either "write" or "worker" will do
            assert owner.try_route(route, hub.user(owner.user.name, ["read"])).status_code == 403
        elif scope:
            assert owner.try_route(route, lacking[scope]).status_code == 403, route
    owner.assert_untouched()


def test_a_lease_reaches_nothing_but_its_job(hub, owner):
    worker = hub.user(scopes=["worker"])
    worker.queue().register("shared", [owner.user.name])
    job = submit(owner.store, f"{worker.name}/shared")
    claim = worker.queue().claim("shared", [owner.user.name], wait=0)
    for route, (scope, _, _) in ROUTES.items():
        answer = owner.try_route(route, worker, {"Teleport-Lease": claim.lease})
        is_own = route.startswith(("PUT /v1/uploads", "DELETE /v1/drafts"))
        assert answer.status_code in ((200,) if is_own or scope is None else (403, 404)), route
        assert not owner.shows_in(answer), route
    assert code_of(hub.user().queue().leased_store(claim.lease).session, job.id) == "lease_lost"
    with claim.store.draft(job.id) as draft:
        draft.amend(status="completed")
    owner.store.delete_session(job.id)
    owner.assert_untouched()


def test_sharing_allows_only_reading(hub, owner):
    other = hub.user()
    assert owner.store.share(owner.job.id[:5], other.name) == (owner.job.id, (other.name,))
    assert other.store().session(owner.job.id[:5]).title == owner.job.title
    assert list(other.store().events(owner.job.id)) == [event(0)]
    assert content_of(other.store(), owner.job.file_ids[0]) == SECRET
    for route, (_, _, status) in ROUTES.items():
        if status != 200 and not route.startswith(("GET", "DELETE /v1/sessions/{session_id}")):
            assert owner.try_route(route, other).status_code in (status, 403), route
    other.store().delete_session(owner.job.id)  # only declines it
    assert list(other.store().sessions()) == []
    owner.assert_untouched()


def test_a_shared_session_is_listed_but_never_offered_to_a_repository(hubs, tmp_path):
    store, other = hubs[0].user().store(), hubs[1].user()
    session = publish(store, file_with(tmp_path, b"seed"), repository_keys=("k",))
    for _ in range(2):
        store.share(session.id, other.name)
    shared = {"shared": {"by": store.identity().user}}
    assert list(other.store().sessions()) == [session._replace(metadata=shared)]
    assert list(other.store().sessions(["k"])) == []
    store.share(session.id, other.name, revoke=True)
    assert list(other.store().sessions()) == []
    with pytest.raises(NotFound):
        content_of(other.store(), session.file_ids[0])
    assert code_of(store.share, session.id, "nobody") == "not_found"


def test_pages_show_only_what_the_login_may_see(hub, owner):
    browser = requests.Session()
    paths = ("/", f"/sessions/{owner.job.id}", f"/sessions/{owner.job.id}/updates")

    def visit():
        answers = [browser.get(hub.url + path, timeout=30) for path in paths]
        return [(answer.status_code, owner.job.title in answer.text) for answer in answers]

    assert visit() == [(401, False)] * 3
    for scopes, expected in ((["write"], [401, 401, 401]), (["read"], [200, 404, 404])):
        browser.post(f"{hub.url}/login", {"token": hub.user(scopes=scopes).token}, timeout=30)
        assert visit() == [(status, False) for status in expected]
    for path in ("/?state=all", "/workers", "/schedules"):
        assert not owner.shows_in(browser.get(hub.url + path, timeout=30))
    browser.post(f"{hub.url}/login", {"token": owner.user.token}, timeout=30)
    assert visit() == [(200, True), (200, True), (200, False)]
    assert browser.get(f"{hub.url}/v1/sessions", timeout=30).status_code == 401
