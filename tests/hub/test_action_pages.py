"""Doing things, in a real browser."""

import pytest

from git_teleport.model.events import Say, parse_event
from git_teleport.runner.steering import acknowledgement
from tests.hub.steps import finish, output_event, post_job, publish_in_line
from tests.stores.contract import file_with
from tests.support.browser import MARKUP, SCREENS, look, visit
from tests.support.hub import eventually

pytestmark = pytest.mark.service
CONTROLS = "button, .button, input, textarea, nav a"


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).click()


def inspect(page, name):
    look(page, name)
    if page.viewport_size["width"] < 600:
        own = page.locator(f":is(header, .actions, .question, .queue, .schedule) :is({CONTROLS})")
        boxes = filter(None, (each.bounding_box() for each in own.all()))
        assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_a_job_is_cancelled_and_run_again_with_its_variables(page, user):
    job = post_job(user, "pytest -x", environment_variables={"API_KEY": "first"})
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    visit(page, user, f"/sessions/{job}")
    inspect(page, "running")
    assert not page.get_by_role("link", name="Run again").is_visible()
    press(page, "Cancel job")
    assert claim.heartbeat().cancel_requested
    assert "asked to stop" in page.inner_text(".done")
    finish(claim, "cancelled")
    press(page, "Run again", "link")  # which appears by itself
    page.get_by_label("API_KEY").fill("two\nlines")
    inspect(page, "rerun")
    press(page, "Run again")
    again = user.queue().claim("gpu")
    assert again.environment_variables == {"API_KEY": "two\nlines"}
    assert page.url.endswith(again.session.id) and again.session.id != job


def test_an_agent_is_sent_messages_while_it_runs_and_afterwards(page, user, tmp_path):
    job = post_job(user, "Fix the retry logic", prompt="fix it")
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    visit(page, user, f"/sessions/{job}")
    page.get_by_label("Next message").fill(MARKUP)
    with page.expect_navigation():
        page.get_by_role("button", name="Interrupt and send").click(no_wait_after=True)
        [event] = eventually(lambda: claim.heartbeat(after=0).controls)
        said = parse_event(event)
        assert said == Say(MARKUP, True, said.id)
        claim.store.append_events(job, [output_event(acknowledgement(said).decode())])
    inspect(page, "agent")

    with claim.store.draft(job) as draft:
        seed = draft.put_file(file_with(tmp_path, b"its result")).id
        draft.amend(status="completed", metadata={"result": {"start": "a" * 40, "file_id": seed}})
    page.get_by_role("button", name="Interrupt and send").wait_for(state="hidden")
    page.get_by_label("Next message").fill(leak := f"\nuse {user.token}")
    press(page, "Send")
    assert "would be recorded" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Next message").input_value() == leak
    inspect(page, "message-refused")
    page.get_by_label("Next message").fill("now add a test")
    press(page, "Send")
    turn = user.queue().claim("gpu").session
    assert (turn.parent_id, turn.session_context.seed_bundle_file_id) == (job, seed)
    assert page.inner_text("h1") == "now add a test"


def test_sharing_and_deleting_need_no_script(browser, hub, user, screen):
    store, colleague = user.store(), hub.user()
    older, tip = (publish_in_line(store, f"Save {n}", {"a": n}, "fix-retry") for n in (1, 2))
    publish_in_line(store, "Another project's", {"z": 1}, "fix-retry", "requests")
    with browser.new_context(**SCREENS[screen], java_script_enabled=False) as context:
        visit(page := context.new_page(), user, f"/sessions/{tip.id}")
        press(page, "Share", "link")
        for name in ("nobody", colleague.name):
            page.get_by_role("textbox", name="User").fill(name)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            assert page.get_by_role("alert").count() == (name == "nobody")
        assert colleague.store().session(tip.id).title == "Save 2"
        inspect(page, "share")
        press(page, "Stop sharing")
        assert list(colleague.store().sessions()) == []

        page.goto(f"{user.url}/sessions/{older.id}/delete")
        assert page.locator(".warning").count() == 0
        page.goto(f"{user.url}/sessions/{tip.id}")
        press(page, "Delete", "link")
        assert "the only tip of fix-retry" in page.inner_text(".warning")
        inspect(page, "delete")
        press(page, "Delete")
        assert page.locator(".sessions a").all_inner_texts() == ["Another project's"]
    assert [each.status for each in store.sessions(["url:host/flask"])] == ["closed", "sent"]


def test_workers_and_their_queues(page, user):
    user.queue().register("gpu", agent="claude")
    first, second = post_job(user, "pytest -x"), post_job(user, "make docs")
    post_job(user, "train.py", environment="cluster")
    user.queue().claim("gpu")
    visit(page, user, "/")
    press(page, "Workers", "link")
    inspect(page, "workers")
    assert page.locator(".queue h2").all_inner_texts() == ["gpu online", "cluster no worker"]
    assert page.locator(".sessions .status").all_inner_texts() == ["running", "queued", "queued"]
    press(page, f"Cancel {second}")
    assert page.locator(".sessions a").all_inner_texts() == ["pytest -x", "train.py"]
    assert [user.store().session(each).status for each in (first, second)] == [
        "running",
        "cancelled",
    ]


def test_a_schedule_is_paused_and_run_now(page, user):
    context = {"sources": [{"url": "/a/flask.git"}], "command": ["pytest", "--slow"]}
    jobs = [{"environment_id": "gpu", "session_context": context}]
    user.request(
        "POST", "/v1/schedules", json={"name": "nightly", "cron": "0 3 1 1 *", "jobs": jobs}
    )
    visit(page, user, "/schedules")
    for action, standing in (("Pause", "paused"), ("Resume", "active")):
        press(page, action)
        assert page.inner_text(".schedule h2") == f"nightly {standing}"
        assert bool(user.request("GET", "/v1/schedules/nightly").json()["paused"]) == (
            action == "Pause"
        )
    press(page, "Run now")
    [job] = user.store().sessions()
    assert page.url.endswith(job.id)
    assert "fired by the schedule nightly" in page.inner_text("main")
    press(page, "Schedules", "link")
    assert page.inner_text(".firings a") == job.id
    inspect(page, "schedules")
    press(page, "Run now")
    assert job.id in page.get_by_role("alert").inner_text()
    inspect(page, "refused")
    user.store().delete_session(job.id)
    press(page, "Schedules", "link")
    assert f"{job.id} (deleted)" in page.inner_text(".firings")
    assert not page.locator(".firings a").count()


def test_a_job_that_ran_elsewhere_names_the_command(page, user):
    job = post_job(user, environment="box", metadata={"placement": {"kind": "ssh"}})
    visit(page, user, f"/sessions/{job}")
    inspect(page, "elsewhere")
    assert f"git teleport cancel {job}" in page.inner_text(".actions")
    assert page.locator(".actions button").count() == 0
