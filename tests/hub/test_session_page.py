"""A session's page, in a real browser."""

import pytest

from tests.hub.steps import finish, output_event, submit
from tests.support.agents import ClaudeTranscript
from tests.support.browser import MARKUP, visit

pytestmark = pytest.mark.service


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
