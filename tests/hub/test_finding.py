"""Searches, pages of a list, and the tips of lines, through the API."""

import random

import pytest

from git_teleport.model.descent import joined
from git_teleport.model.search import Search
from git_teleport.session.find import matching_sessions
from git_teleport.session.lines.tips import Tip, tips_among
from git_teleport.stores.directory.store import DirectoryStore
from tests.hub.steps import post_job, publish_in_line
from tests.stores.contract import publish


def listed(user, **query):
    return user.request("GET", "/v1/sessions", params=query).json()


def titles(answer):
    return [each["title"] for each in answer["data"]]


def test_the_hub_itself_searches_and_text_stays_text(hubs):
    user, colleague = hubs[0].user(), hubs[0].user()
    store = user.store()
    odd = ["100% done", "snake_case", 'it\'s "so"', "a\0b", "Straße", "CAFE\u0301", "a/b\\c"]
    for title in odd:
        publish(store, title=title)
    retry = publish_in_line(store, "Count attempts", {"a": 1}, "fix-retry", "requests")
    post_job(user, "lint")
    store.share(retry.id, colleague.name)
    for q, expected in zip(["%", "_", "'s \"", "\0", "STRASSE", "café", "/B\\"], odd, strict=True):
        assert titles(listed(user, q=q)) == [expected]
    for q in ("RETRY", "requests count", retry.id):
        assert titles(listed(user, q=q)) == titles(listed(colleague, q=q)) == ["Count attempts"]
    assert titles(listed(user, q="flask")) == titles(listed(user, state="queued")) == ["lint"]
    assert titles(listed(user, q="lint", state=["sent", "failed"])) == []
    assert titles(listed(colleague, q="lint")) == titles(listed(colleague, open="true")) == []
    for bad in ({"q": "x" * 201}, {"state": "a\0"}):
        assert listed(user, **bad)["error"]["code"] == "bad_search"

    with store.draft(retry.id) as draft:
        draft.amend(metadata={"work": {"branch": "renamed"}})
    assert [each.id for each in store.search(None, Search("renamed"))] == [retry.id]
    assert titles(listed(user, q="retry")) == []


def test_a_search_is_paged_both_ways(hubs):
    store = (user := hubs[0].user()).store()
    for number in range(10):
        publish(store, title=f"{'odd' if number % 2 else 'even'} {number}")
    pages = [listed(user, q="odd", limit=2)]
    while cursor := pages[-1]["next_page"]:
        pages.append(listed(user, q="odd", limit=2, page=cursor))
    assert list(map(titles, pages)) == [["odd 9", "odd 7"], ["odd 5", "odd 3"], ["odd 1"]]
    back = [listed(user, q="odd", limit=2, page=each["previous_page"]) for each in pages[1:]]
    assert (back, pages[0]["previous_page"]) == (pages[:2], None)


def test_the_tips_are_the_clients_in_whatever_order_sessions_come_and_go(hubs):
    user, chance = hubs[0].user(), random.Random(18)
    store, versions, planned = user.store(), {name: {} for name in "abc"}, []
    for number in range(24):
        name, other = chance.choice("abc"), chance.choice("abc")
        version = joined(versions[name], versions[other] if chance.random() < 0.4 else {})
        versions[name] = {name: 0} | version | {name: version.get(name, 0) + 1}
        planned.append((str(number), versions[name]))
    present = {}

    def check():
        expected = {tip.id for tip in tips_among(map(Tip.of, present.values()), {})}
        assert {each["id"] for each in listed(user, open="true")["data"]} == expected
        return sorted(expected, key=lambda each: present[each].title)

    for title, version in chance.sample(planned, len(planned)):
        session = publish_in_line(store, title, version)
        present[session.id] = session
        check()
    while tips := check():
        store.delete_session(gone := chance.choice(tips if chance.random() < 0.7 else [*present]))
        del present[gone]


@pytest.mark.parametrize("kind", ["hub", "directory"])
def test_a_search_marks_only_the_tips_as_current(user, tmp_path, kind):
    store = user.store() if kind == "hub" else DirectoryStore(tmp_path / "store")
    publish_in_line(store, "wanted, and still the tip", {"a": 1}, "side")
    publish_in_line(store, "wanted, and superseded", {"b": 1})
    publish_in_line(store, "its descendant", {"b": 2})
    found = matching_sessions(store, None, Search("wanted"), None, pytest.fail)
    assert [(each.branch, each.current) for each in found] == [("main", False), ("side", True)]
