"""A session's log and conversation, in a real browser."""

import re

import pytest

from git_teleport.agents import conversation
from git_teleport.model.events import Output, dump_event, parse_event
from git_teleport.model.result import Result
from git_teleport.model.sections import metadata_of
from git_teleport.runner.steering import acknowledgement
from tests.hub.steps import finish, output_event, post_job, submit
from tests.support.agents import ClaudeTranscript, CodexTranscript
from tests.support.browser import MARKUP, look, visit

pytestmark = [pytest.mark.service, pytest.mark.slow]
ANSWER = f"""## The cause

It **retries** `forever`; see [the docs](https://example.com/retry), not [this](javascript:alert(1)).
![tracker](http://example.com/pixel.png) {MARKUP}

| tries | seconds |
|---|--:|
| 3 | 14 |

```python
for attempt in range(3):
    send()
```"""


def logged(page):
    return "".join(page.locator("#log pre").all_text_contents())


def is_on_screen(locator):
    box = locator.bounding_box()
    return 0 <= box["y"] <= locator.page.viewport_size["height"] - box["height"]


def test_a_log_is_drawn_live_as_a_terminal_would(page, user):
    job = submit(user.store(), events=[output_event("first\n")])
    visit(page, user, f"/sessions/{job.id}")
    assert page.title().startswith("queued · a job")
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    page.locator("#state", has_text="running").wait_for()

    def write(*texts, until):
        claim.store.append_events(job.id, [*map(output_event, texts)])
        page.locator("#log", has_text=until).wait_for()

    write("\nbegun \x1b[3", until="begun")
    write("1mred caf\udcc3", until="red caf")
    write("\udca9\x1b[0m \x1b[38;2;255;135;0morange\x1b[m\n", "  0%", until="0%")
    write(*(f"\r{n / 10:5}% \x1b[32m{'━' * (n // 50)}\x1b[m" for n in range(1001)), until="100.0%")
    write("\none: waiting\ntwo: waiting\n", until="two")
    write(f"\x1b[2A\x1b[2Kone: pulled\n\n\x1b]0;title\x07{MARKUP}", until="pulled")
    finish(claim, "failed", exit_code=3, summary=MARKUP)
    page.get_by_text("exit code 3").wait_for()
    bar = f"100.0% {'━' * 20}"
    whole = f"first\n\nbegun red café orange\n{bar}\none: pulled\ntwo: waiting\n{MARKUP}\n"
    assert (logged(page), page.inner_text(".summary")) == (whole, MARKUP)
    colours = [
        page.get_by_text(text, exact=True).evaluate("span => getComputedStyle(span).color")
        for text in ("red café", "orange")
    ]
    assert colours == ["rgb(255, 133, 133)", "rgb(255, 135, 0)"]
    page.wait_for_function("() => document.title.startsWith('failed · a job')")
    look(page, "terminal")


def test_a_long_log_opens_at_its_end_and_keeps_notices_in_view(page, hub, user):
    from git_teleport.hub.accounts import revoke_token

    text = "".join(f"line {n}\n" for n in range(5000))
    job = submit(
        user.store(), events=[output_event(text[n : n + 999]) for n in range(0, 49000, 999)]
    )
    visit(page, user, f"/sessions/{job.id}")
    at_end = "() => log.scrollHeight - log.scrollTop - log.clientHeight < 2"
    assert page.evaluate(at_end) and text.endswith(logged(page)) and len(logged(page)) < 25_000
    user.store().append_events(job.id, [output_event(more := "more\n" * 3000 + "last\n")])
    page.locator("#log", has_text="last").wait_for()
    assert page.evaluate(at_end)
    while (earlier := page.get_by_role("button", name="Show earlier output")).count():
        button = earlier.last.element_handle()
        button.press("Enter")
        button.wait_for_element_state("hidden")
    assert logged(page) == text + more == page.request.get(f"{page.url}/log.txt").text()
    look(page, "long-log")
    page.get_by_role("button", name="Go to the end").click()
    assert page.evaluate(at_end)

    page.get_by_role("link", name="End", exact=True).click()
    revoke_token(hub.database, user.token)
    hub.user(user.name).store().append_events(job.id, [output_event("unseen\n")])
    (notice := page.get_by_text("You have been logged out")).wait_for()
    assert is_on_screen(notice) and is_on_screen(page.locator("#state"))
    assert "logged out" in page.title() and "unseen" not in logged(page)
    look(page, "logged-out")


def test_a_conversation_shows_who_said_what_newest_first(page, user, laptop):
    talk = ClaudeTranscript(laptop.path)
    for number in range(80):
        talk.exchange(f"question {number}", f"answer {number}")
    talk.user(f"why does *it* hang?\n{MARKUP}").call("1", "make test")
    output = "".join(f"error {n}\n" for n in range(30))
    talk.user([{"type": "tool_result", "tool_use_id": "1", "content": output, "is_error": True}])
    talk.user("<bash-input>ls</bash-input>")
    talk.user("<bash-stdout>a &amp; b</bash-stdout><bash-stderr></bash-stderr>")
    talk.user("<task-notification><status>completed</status><summary>Built</summary>")
    talk.assistant(ANSWER)
    sent = laptop.json("teleport", "send", "--transcript", "auto", env=user.env)
    visit(page, user, f"/sessions/{sent['id']}")
    (answer := page.locator(".prose", has_text="The cause")).wait_for()
    assert (
        page.locator("[data-role=user] .said").last.inner_text() == f"why does *it* hang?\n{MARKUP}"
    )
    roles = page.locator(".turn").evaluate_all("all => all.slice(-6).map(e => e.dataset.role)")
    assert roles == [*["tool_call", "tool_result"] * 2, "notice", "assistant"]
    assert page.locator("[data-role=tool_result]").last.inner_text() == "a & b"
    assert [answer.locator(name).inner_text() for name in ("strong", "td.right")] == [
        "retries",
        "14",
    ]
    assert answer.locator("pre .k").inner_text() == "for" and MARKUP in answer.inner_text()
    links = answer.locator("a").evaluate_all("all => all.map(each => each.protocol)")
    assert (links, page.locator("img").count()) == (["https:", "http:"], 0)
    page.get_by_role("link", name="End", exact=True).click()
    look(page, "conversation")

    failed = page.locator(".turn.failed")
    assert "Failed" in failed.inner_text() and "error 29" not in failed.inner_text()
    failed.locator("summary").press("Enter")
    assert "error 29" in failed.inner_text()
    assert not page.get_by_text("question 0", exact=True).count()
    page.get_by_role("button", name="Show earlier turns").click()
    page.get_by_text("question 0", exact=True).wait_for()
    assert page.locator(".turn").count() == 167


def test_an_agents_turns_appear_without_reloading(page, user, laptop, tmp_path):
    job = user.store().session(post_job(user, prompt="fix it"))
    user.request("POST", f"/v1/sessions/{job.id}/messages", json={"text": "and\n*test* it"})
    user.queue().register("gpu")
    claim = user.queue().claim("gpu")
    visit(page, user, f"/sessions/{job.id}")
    page.get_by_role("link", name="Reply").click()
    assert "yet to take this up" in page.inner_text("#unheard")
    heard = acknowledgement(parse_event(claim.heartbeat(after=0).controls[0])).decode()
    log = [
        Output("Setting up: make\n", is_stderr=True),
        Output(f"{ANSWER}\n```\n> quoted: code\n```\n> run: make\n  fail"),
        Output("ed: exit status 2\n"),
        Output(f"{heard} and\n  | *test* it\na warning\n", is_stderr=True),
    ]
    claim.store.append_events(job.id, [*map(dump_event, log)])
    page.locator("#live .failed", has_text="exit status 2").wait_for()
    roles = page.locator(".turn").evaluate_all("all => all.map(each => each.dataset.role)")
    assert roles == ["user", "assistant", "tool_call", "tool_result", "user"]
    assert page.locator(".turn .said").all_inner_texts() == ["fix it", "and\n*test* it"]
    assert page.inner_text("#live strong") == "retries" and not page.locator("img").count()
    assert is_on_screen(page.get_by_label("Next message"))
    look(page, "live-turns")
    talk = CodexTranscript(laptop.path).user("fix it").call("1", "make")
    talk.result("1", "Wall time: 1 s\nProcess exited with code 2\nOutput:\nno rule").assistant(
        "Done"
    )
    packed = conversation.pack(conversation.find(talk.id, laptop.path), tmp_path / "talk")
    with claim.store.draft(job.id) as draft:
        section = packed.section(draft.put_file(packed.path).id)
        result = Result("completed", 0, "It is **done**", agent="codex", conversation_id=talk.id)
        draft.amend(status="completed", metadata=metadata_of(section, result))
    page.locator(".prose", has_text=re.compile("Done")).wait_for()
    assert page.inner_text(".summary strong") == "done"
    assert page.inner_text(".turn.failed") == "Failed no rule"
    assert page.locator(".turn").count() == 4
