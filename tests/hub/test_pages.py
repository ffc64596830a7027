"""The pages, in a real browser."""

import shutil

import pytest

from git_teleport.model.events import Diff, dump_event
from tests.hub.steps import finish, output_event, submit
from tests.stores.contract import publish
from tests.support.agents import ClaudeTranscript

pytestmark = pytest.mark.service
MARKUP = '</pre></title>"><img src=x onerror=alert(1)><script>alert(2)</script>'


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    loopback_only = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=loopback_only)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, hub):
    troubles = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("console", lambda said: "Policy" in said.text and troubles.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(hub.url) or troubles.append(sent.url))
        yield page
    assert troubles == []


def visit(page, user, path):
    page.goto(user.url + path)
    page.get_by_label("Token").fill(user.token)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="Log out").wait_for()


def test_a_sent_session_shows_its_work_and_how_to_resume_it(page, user, laptop):
    laptop.git("switch", "-qc", "fix-retry")
    laptop.write("b", "changed\n")
    laptop.commit("Count the attempts")
    laptop.make_wip()
    ClaudeTranscript(laptop.path).exchange("why does it hang?", MARKUP)
    sent = laptop.json(
        "teleport", "send", "-m", "retry logic", "--transcript", "auto", env=user.env
    )
    visit(page, user, f"/sessions/{sent['id']}")
    assert page.inner_text("h1") == "retry logic"
    assert page.inner_text("#command") == f"git teleport resume --store {user.url} {sent['id']}"
    assert all(text in page.inner_text("main") for text in ("fix-retry", "Count the attempts"))
    changed = page.locator(".diff", has=page.get_by_text("a", exact=True))
    assert changed.locator(".added td:last-child").all_inner_texts() == ["+staged", "+unstaged"]
    assert page.locator("#conversation .turn div").all_inner_texts() == [
        "why does it hang?",
        MARKUP,
    ]

    colours = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert colours == ["rgb(255, 255, 255)", "rgb(18, 22, 28)"]
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_jobs_output_and_ending_arrive_without_reloading(page, user):
    job = submit(user.store(), events=[output_event("first\n")])
    visit(page, user, f"/sessions/{job.id}")
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    page.locator("#state", has_text="running").wait_for()
    claim.store.append_events(job.id, [output_event("\n\x1b[31msec"), output_event("ond\x1b[0m ")])
    page.get_by_text("second").wait_for()
    claim.store.append_events(job.id, [output_event(MARKUP)])
    finish(claim, "failed", exit_code=3, summary=MARKUP)
    page.get_by_text("exit code 3").wait_for()
    assert page.text_content(".output") == f"first\n\nsecond {MARKUP}"
    assert page.inner_text(".summary") == MARKUP


def test_any_record_is_shown_as_text(page, user):
    named = ("branch", "head", "host", "repository_name", "operation")
    work = dict.fromkeys(named, MARKUP) | {"commits": [{"oid": MARKUP, "subject": MARKUP}]}
    patch = f"diff --git a/{MARKUP} b/{MARKUP}\n@@ -1 +1 @@\n--- {MARKUP}\n+\udcff\u202e\n"
    events = [dump_event(Diff(patch, True)), {"type": MARKUP}, {"data": {"type": "diff"}}]
    store = user.store()
    marked = publish(store, title=MARKUP, parent_id=MARKUP, metadata={"work": work}, events=events)
    opaque = publish(store, title="", metadata={"a script's own": [1]})
    visit(page, user, "/")
    assert page.locator(".sessions a").all_inner_texts() == [opaque.id, MARKUP]
    page.get_by_role("link", name=MARKUP).click()
    assert page.inner_text("h1") == page.inner_text(".diff code") == MARKUP
    assert page.inner_text(".removed td:last-child") == f"--- {MARKUP}"
    assert page.inner_text(".added td:last-child") == "+\\xff\\u202e"
    assert (page.url.endswith(marked.id), page.locator("img").count()) == (True, 0)
    assert page.goto(f"{user.url}/sessions/{opaque.id}").status == 200


def test_a_login_ends_when_asked_or_with_its_token(page, hub, user):
    from git_teleport.hub.accounts import revoke_token

    page.goto(hub.url)
    page.get_by_label("Token").fill("gtp_wrong")
    page.keyboard.press("Enter")
    assert "does not accept" in page.get_by_role("alert").inner_text()
    visit(page, user, "/")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], user.token in cookie["value"]) == (True, False)
    page.get_by_role("button", name="Log out").click()
    page.get_by_label("Token").wait_for()
    page.context.add_cookies([cookie])
    assert page.goto(hub.url).status == 401
    visit(page, user, "/")
    revoke_token(hub.database, user.token)
    assert page.goto(hub.url).status == 401
