"""Going back and forward around a login, in the browser that keeps the most of a page."""

import pytest

from tests.stores.contract import publish
from tests.support.firefox import firefox
from tests.support.hub import eventually

pytestmark = pytest.mark.service


def test_history_keeps_no_token_no_form_to_send_again_and_nothing_after_logging_out(user, tmp_path):
    session = publish(user.store(), title="private work")
    with firefox(tmp_path / "profile") as browser:

        def shows(text):
            """A page that was the answer to a POST would now be Firefox's own error."""
            eventually(lambda: text in (browser.evaluate("document.body?.innerText") or ""), 60)
            assert browser.evaluate("document.documentURI").startswith(user.url)
            assert not browser.evaluate("document.getElementById('token')?.value")

        def log_in(token):
            browser.type("#token", token)
            browser.click(".login button")

        browser.do("Navigate", url=f"{user.url}/?q=private")
        log_in("gtp_wrong")
        shows("does not accept")
        log_in(user.token)
        shows("private work")
        assert browser.evaluate("location.search") == "?q=private"
        browser.click(".sessions a")
        shows("git teleport resume")
        for step, text in (
            ("Back", "Open lines"),
            ("Back", "You are logged in"),
            ("Back", "Open lines"),  # where the login was first asked for
            ("Forward", "You are logged in"),
            ("Forward", "Open lines"),
            ("Forward", "git teleport resume"),
        ):
            browser.do(step)
            shows(text)

        browser.click("header button")
        shows("Token")
        for _ in range(2):
            browser.do("Back")
            shows("Token")
            assert "private work" not in browser.evaluate("document.documentElement.outerHTML")
        browser.do("Forward")
        log_in(user.token)
        shows("private work")
        assert browser.evaluate("location.pathname") == f"/sessions/{session.id}"
