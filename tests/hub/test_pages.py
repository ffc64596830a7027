"""The pages, in a real browser."""

import pytest

from tests.stores.contract import publish
from tests.support.browser import MARKUP, visit

pytestmark = pytest.mark.service


def test_any_record_is_shown_as_text(page, user):
    named = ("branch", "head", "host", "repository_name", "operation")
    work = dict.fromkeys(named, MARKUP) | {"commits": [{"oid": MARKUP, "subject": MARKUP}]}
    store = user.store()
    marked = publish(store, title=MARKUP, parent_id=MARKUP, metadata={"work": work})
    opaque = publish(store, title="", metadata={"a script's own": [1]})
    visit(page, user, "/?state=all")
    assert page.locator(".sessions a").all_inner_texts() == [opaque.id, MARKUP]
    page.get_by_role("link", name=MARKUP).click()
    assert page.inner_text("h1") == MARKUP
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
