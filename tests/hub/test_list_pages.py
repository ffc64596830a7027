"""Finding things, in a real browser."""

import re
import shlex

import pytest

from git_teleport import shapes
from git_teleport.session.lines.tips import Tip
from git_teleport.session.retention import ending_of
from tests.hub.steps import finish, post_job, publish_in_line
from tests.support.browser import MARKUP, look, visit

pytestmark = pytest.mark.service
HEBREW = "תיקון הניסיון החוזר (retry)!"


def titles(page, within="main"):
    return page.locator(f"{within} .sessions li > a").all_inner_texts()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).click()


def test_the_front_page_has_each_repositorys_open_lines_and_running_jobs(page, hub, user):
    store, colleague = user.store(), hub.user()
    for number in (1, 2, 3):
        publish_in_line(store, f"Automatic save {number}", {"a": number})
    publish_in_line(store, "Count the attempts", {"b": 1}, "fix-retry")
    publish_in_line(store, HEBREW, {"c": 1}, repository="requests")
    deleted = publish_in_line(store, "Deleted branch", {"d": 1}, "gone")
    user.request("POST", "/v1/sessions", json=shapes.to_json(ending_of([Tip.of(deleted)])))
    user.queue().register("gpu")
    post_job(user, "ruff check")
    finish(user.queue().claim("gpu"), "failed", exit_code=1)
    post_job(user, "pytest -x")
    user.queue().claim("gpu")
    colleague.store().share(publish_in_line(colleague.store(), "A review", {"e": 1}).id, user.name)

    visit(page, user, "/")
    look(page, "front")
    assert page.locator(".repository h2").all_inner_texts() == ["flask", "requests"]
    open_work = ["pytest -x", "Count the attempts", "Automatic save 3", HEBREW]
    assert titles(page, ".repository") == open_work
    assert (titles(page, "#ended"), titles(page, "#shared")) == (["ruff check"], ["A review"])
    title = page.get_by_role("link", name=HEBREW)
    assert title.evaluate("link => getComputedStyle(link).direction") == "rtl"
    page.emulate_media(color_scheme="dark")
    look(page, "front-dark")
    for name, expected in (("Failed", ["ruff check"]), ("Running", ["pytest -x"])):
        follow(page, name)
        assert titles(page) == expected
    follow(page, "All")
    assert (len(titles(page)), "Closed" in titles(page)) == (9, False)


def test_searching_and_paging_by_keyboard(page, user):
    bodies = [{"title": f"50% & more {number}"} for number in range(52)] + [{"title": "50 other"}]
    user.request("POST", "/v1/sessions/batch", json={"sessions": bodies})
    visit(page, user, "/")

    def search(text):
        page.get_by_role("searchbox").fill(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    search("50% &")
    first = titles(page)
    assert (len(first), first[0]) == (50, "50% & more 51")
    follow(page, "Older")
    assert titles(page) == ["50% & more 1", "50% & more 0"]
    assert (page.input_value("[name=q]"), page.locator("[rel=next]").count()) == ("50% &", 0)
    look(page, "search")
    follow(page, "Newer")
    assert (titles(page), page.locator("[rel=prev]").count()) == (first, 0)

    page.goto(f"{user.url}/?q=other&page=1_1")
    assert "The list ends before this page" in page.inner_text("main")
    look(page, "past-the-end")
    follow(page, "Start from the newest")
    assert titles(page) == ["50 other"]
    search(MARKUP)
    assert (page.input_value("[name=q]"), titles(page)) == (MARKUP, [])


def test_the_empty_page_says_all_that_it_takes_to_send(page, user, laptop, tmp_path):
    laptop.git("config", "--global", "teleport.store", tmp_path / "an earlier store")
    laptop.make_wip()
    visit(page, user, "/")
    look(page, "empty")
    login, send = map(shlex.split, page.locator(".command code").all_inner_texts())
    without_keyring = re.search(r"no keyring, add (\S+)\.", page.inner_text("main"))[1]
    laptop.run(*login, without_keyring, input=user.token)
    laptop.run(*send)
    page.reload()
    assert titles(page, ".repository") == [next(user.store().sessions()).title]


def test_an_unknown_address_is_a_page_for_a_browser_and_json_for_a_program(page, user):
    visit(page, user, "/")
    for path, status in (
        ("/nowhere", 404),
        ("/static/x", 404),
        ("/logout", 405),
        ("/?page=x", 400),
    ):
        answer = page.context.request.get(user.url + path, headers={"Accept": "text/html"})
        assert (answer.status, "<h1>This page cannot" in answer.text()) == (status, True)
    page.goto(f"{user.url}/nowhere")
    look(page, "unknown")
    assert "nothing at this address" in page.get_by_role("alert").inner_text()
    assert user.request("GET", "/nowhere/v1/me").json()["error"]["code"] == "not_found"
