"""Who may send a page's form, and what sending it twice does."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from git_teleport.hub.pages import actions, schedules
from git_teleport.model.events import Say, dump_event, parse_event
from git_teleport.model.job import JobSpec
from git_teleport.runner.steering import acknowledgement
from tests.hub.steps import code_of, finish, output_event, post_job, publish_in_line
from tests.stores.contract import file_with, publish


class Login:
    def __init__(self, user):
        self.url, self.browser = user.url, requests.Session()
        self.browser.post(f"{user.url}/login", {"token": user.token}, timeout=30)

    def get(self, path):
        return self.browser.get(self.url + path, timeout=30)

    def stamp(self, path):
        return re.search(r'name="stamp" value="(.*?)"', self.get(path).text)[1]

    def post(self, path, headers=None, **fields):
        options = {"headers": headers, "allow_redirects": False, "timeout": 60}
        return requests.post(self.url + path, fields, cookies=self.browser.cookies, **options)


def test_every_action_needs_the_owner_the_scope_and_the_hubs_own_form(hub, user):
    job, colleague = post_job(user, prompt="fix it"), hub.user()
    user.store().share(job, colleague.name)
    jobs = [
        {"environment_id": "gpu", "session_context": {"sources": [{"url": "/r"}], "command": ["x"]}}
    ]
    user.request("POST", "/v1/schedules", json={"name": "s", "cron": "0 3 1 1 *", "jobs": jobs})

    def state():
        paths = ("/v1/sessions", f"/v1/sessions/{job}/events", "/v1/schedules")
        return [user.request("GET", path).json() for path in paths], list(
            colleague.store().sessions()
        )

    owner, reader, other = map(Login, (user, hub.user(user.name, ["read"]), colleague))
    own, others = owner.stamp("/workers"), other.stamp(f"/sessions/{post_job(colleague)}")
    before, fields = state(), {"text": "go on", "revoke": colleague.name, "risk": "none"}
    routes = [
        r for module in (actions, schedules) for r in module.router.routes if "POST" in r.methods
    ]
    assert len(routes) == 8
    for path in (route.path.format(session_id=job, name="s") for route in routes):
        for login, stamp, headers in (
            (owner, "", None),
            (owner, others, None),
            (owner, own, {"Sec-Fetch-Site": "same-site"}),
            (owner, own, {"Origin": "http://elsewhere.invalid"}),
            (owner, own, {"Origin": "null"}),
        ):
            assert login.post(path, headers, stamp=stamp, **fields).status_code == 403, path
        assert "write" in reader.post(path, stamp=own, **fields).text
        assert other.post(path, stamp=others, **fields).status_code in (403, 404), path
        assert requests.post(hub.url + path, {"stamp": own}, timeout=30).status_code == 401
    assert state() == before
    for login in (reader, other):
        assert login.get(f"/sessions/{job}").text.count('method="post"') == 1  # to log out
        assert login.get(f"/sessions/{job}/delete").status_code == 403
    assert all("stamp" not in reader.get(path).text for path in ("/workers", "/schedules"))


def test_a_form_sent_twice_counts_once(hubs):
    login, store = Login(user := hubs[0].user()), user.store()
    job, tip = post_job(user, prompt="fix it"), publish_in_line(store, "work", {"a": 1})

    def twice(path, **fields):
        stamp, origin = login.stamp("/workers"), {"Origin": user.url}
        with ThreadPoolExecutor(2) as pool:
            answers = pool.map(lambda _: login.post(path, origin, stamp=stamp, **fields), "12")
        [(status, _)] = {(each.status_code, each.headers.get("Location")) for each in answers}
        assert status == 303

    twice(f"/sessions/{job}/message", text="go on")
    assert [parse_event(each).text for each in store.events(job)] == ["fix it", "go on"]
    twice(f"/sessions/{job}/rerun")
    twice(f"/sessions/{job}/cancel")
    twice(f"/sessions/{tip.id}/delete", risk="only_tip")
    assert [each.status for each in store.sessions()] == ["closed", "queued", "cancelled"]
    again = next(each for each in store.sessions() if each.status == "queued")
    assert [parse_event(each).text for each in store.events(again.id)] == ["fix it"]


def test_deleting_takes_only_the_risk_that_was_told(user):
    login, store = Login(user), user.store()
    older, newer = (publish_in_line(store, "work", {"a": number}) for number in (1, 2))
    stamp = login.stamp(path := f"/sessions/{older.id}/delete")
    store.delete_session(newer.id)
    assert login.post(path, stamp=stamp, risk="none").headers["Location"] == f"{path}?done=changed"
    publish_in_line(store, "diverged", {"b": 1})
    assert "No other tip" in login.get(path).text
    sealed = publish(store, metadata={"sealed": {"version": 1}})
    assert "cannot read this" in login.get(f"/sessions/{sealed.id}/delete").text
    path = f"/sessions/{post_job(user)}/delete"
    assert login.post(path, stamp=stamp, risk="none").status_code == 409
    user.queue().register("gpu")
    finish(user.queue().claim("gpu"), start="a" * 40, tip="b" * 40)
    assert "Unless you have pulled" in login.get(path).text


@pytest.mark.parametrize("ending", ["completed", "cancelled"])
def test_a_message_that_comes_too_late_is_not_lost(user, tmp_path, ending):
    job = post_job(user, prompt="fix it", outcomes=[{"git_info": {}}])
    user.queue().register("gpu")
    claim, path = user.queue().claim("gpu"), f"/v1/sessions/{job}/messages"
    with ThreadPoolExecutor() as pool, claim.store.draft(job) as draft:
        result = {"start": "a" * 40, "file_id": draft.put_file(file_with(tmp_path, b"x")).id}
        answer = pool.submit(user.request, "POST", path, json={"text": "one more thing"})
        while not claim.heartbeat(wait=True, after=0).controls:
            assert not answer.done()
        draft.amend(status=ending, metadata={"result": result})
    if ending == "cancelled":
        assert "before its agent had" in answer.result().json()["error"]["message"]
    else:
        turn = user.store().session(answer.result().json()["id"])
        assert (turn.parent_id, JobSpec(turn).branch) == (job, f"teleport/{job}")


@pytest.mark.parametrize("variables", [{}, {"KEY": "value"}])
def test_a_message_outlives_the_request_that_brought_it(user, tmp_path, variables):
    job, store = post_job(user, prompt="fix it", environment_variables=variables), user.store()
    for text in ("heard", "one <more>", "and another"):
        assert user.request("POST", f"/v1/sessions/{job}/messages", json={"text": text}).ok
    store.append_events(job, [dump_event(Say("its sender looks after this", id="12ab"))])
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    forged = [dump_event(Say("from the worker", id="hub1"))]
    assert code_of(claim.store.append_events, job, forged) == "forbidden"
    heard = parse_event(claim.heartbeat(after=0).controls[0])
    claim.store.append_events(job, [output_event(acknowledgement(heard).decode())])
    with claim.store.draft(job) as draft:
        result = {"start": "a" * 40, "file_id": draft.put_file(file_with(tmp_path, b"x")).id}
        draft.amend(status="completed", metadata={"result": result})
    finish(claim, **result)  # as a worker repeats what was answered in vain
    turns, page = [s for s in store.sessions() if s.id != job], Login(user).get(f"/sessions/{job}")
    if variables:
        assert not turns and "one &lt;more&gt;\n\nand another</textarea>" in page.text
    else:
        [turn] = turns
        assert [parse_event(e).text for e in store.events(turn.id)] == ["one <more>\n\nand another"]
        assert f'/sessions/{turn.id}"' in page.text and "and another</textarea>" not in page.text


def test_a_result_that_comes_late_starts_no_turn(user, tmp_path):
    job = post_job(user, prompt="fix it")
    user.request("POST", f"/v1/sessions/{job}/messages", json={"text": "long ago"})
    user.queue().register("gpu")
    finish(claim := user.queue().claim("gpu"), "failed", reason="lease_expired")
    with claim.store.draft(job) as draft:
        result = {"start": "a" * 40, "file_id": draft.put_file(file_with(tmp_path, b"x")).id}
        draft.amend(status="failed", metadata={"result": result})
    assert user.store().session_ids() == {job}


def test_what_the_hub_cannot_repeat_is_refused_with_the_command_that_can(user):
    elsewhere = post_job(user, prompt="x", metadata={"placement": {"kind": "local"}})
    secret = post_job(user, prompt="x", environment_variables={"KEY": "value"})
    typed = post_job(user, takes_input=True)
    user.queue().cancel(secret)
    for job, action, hint in (
        (elsewhere, "rerun", f"git teleport rerun {elsewhere}"),
        (elsewhere, "messages", f"git teleport say {elsewhere}"),
        (secret, "rerun", f"git teleport rerun {secret} -e KEY"),
        (secret, "messages", f"git teleport rerun {secret}"),
        (typed, "rerun", f"git teleport rerun {typed}"),
        (typed, "messages", "git teleport run --agent"),
    ):
        answer = user.request("POST", f"/v1/sessions/{job}/{action}", json={"text": "go on"})
        assert hint in answer.json()["error"]["hint"]
    assert len(user.store().session_ids()) == 3


@pytest.mark.parametrize(
    ("name", "has_changes", "is_reused", "keeps_name"),
    [
        ("teleport/nightly", False, False, False),
        ("mine", True, False, False),
        ("mine", False, False, True),
        ("mine", True, True, True),
    ],
)
def test_a_job_that_is_run_again_takes_no_other_results_branch(
    user, name, has_changes, is_reused, keeps_name
):
    outcomes = [{"git_info": {"branches": [name]}}]
    job = post_job(user, outcomes=outcomes, reuse_outcome_branches=is_reused)
    user.queue().register("gpu")
    finish(user.queue().claim("gpu"), start="a" * 40, tip="b" * 40 if has_changes else None)
    again = user.store().session(user.request("POST", f"/v1/sessions/{job}/rerun").json()["id"])
    assert JobSpec(again).branch == (name if keeps_name else f"teleport/{again.id}")


def test_the_token_that_a_refusal_suggests_can_do_all_that_this_one_can(hub, user):
    reader = hub.user(user.name, ["read"])
    refusal = reader.request("DELETE", f"/v1/sessions/{post_job(user)}").json()["error"]
    assert "--scope read,write'" in refusal["hint"]
