"""Drawing logs and marking up text, whatever they hold; and getting a job's log to the hub."""

import html
import os
import random
import re

import pytest
import requests

from git_teleport import caller
from git_teleport.agents import conversation
from git_teleport.jobs import reconcile
from git_teleport.jobs.state import JobState
from git_teleport.model.events import EndOfLog, Output, bytes_of, parse_event
from tests.hub.steps import output_event, submit
from tests.support.agents import CodexTranscript
from tests.support.hub import eventually
from tests.support.repos import sealed_environment
from tests.support.sshd import sshd

__all__ = ["sshd"]
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def logged_in(user):
    browser = requests.Session()
    browser.post(f"{user.url}/login", {"token": user.token})
    return browser


def plain(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (b"long line\rshort\r\n", "shortline\n"),
        (b"long line\r\x1b[Kshort", "short\n"),
        (b"ab*\b \bc\x07\x00", "abc\n"),
        (b"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b(B\x1b[?25l\x1b[>4;2m\x1b[4:3m", "link\n"),
        (b"1\n2\n3\n\x1b[2F\x1b[Jx\x1b[4Gy", "1\nx  y\n"),
        (b"\x1b]0;never ended\nnext \xff\xe2\x80\xae", "0;never ended\nnext \ufffd\\u202e\n"),
    ],
)
def test_escapes_are_obeyed_or_dropped(output, shown):
    from git_teleport.hub.pages.session.terminal import Terminal

    assert plain(Terminal(output).html()) == shown


def test_no_output_draws_much_more_than_itself():
    from git_teleport.hub.pages.session.terminal import Terminal

    assert len(Terminal(b"\x1b[999999Cx\n\x1b[99999B" * 5000).html()) < 250_000
    chance, pieces = random.Random(1), [b"\x1b[", b"\x1b", b"38", b"999", *b"; : 2 5 m <".split()]
    pieces += [bytes([each]) for each in b"ABCDEFGHJK]\r\n\b\xe2"]
    for _ in range(300):
        drawn = Terminal(b"".join(chance.choices(pieces, k=100))).html()
        assert not re.search(r"\x1b|<(?!/?span)", drawn)


@pytest.mark.slow
def test_text_that_takes_too_long_is_left_plain():
    from git_teleport.hub.pages.session.typesetter import Passage, Typesetter

    typesetter, short = Typesetter(), Passage(None, "*a*")
    slow = [Passage("a.py", f"{number} " + "a+" * 90_000) for number in range(50)]
    assert typesetter.html_of([*slow, short])[-2:] == [None, "<p><em>a</em></p>\n"]
    assert typesetter.html_of([short]) == ["<p><em>a</em></p>\n"]


def test_a_line_longer_than_a_stretch_is_cut_between_characters(user):
    text = "\x1b[31m" + "é━\x1b[1m" * 70_000
    job = submit(user.store(), events=[output_event(text[:100_003]), output_event(text[100_003:])])
    browser = logged_in(user)
    query, shown = "", ""
    while query is not None:
        part = browser.get(f"{user.url}/sessions/{job.id}/log{query}").text
        shown = plain("".join(re.findall(r"<samp>(.*?)</samp>", part, re.S))).strip() + shown
        query = (found := re.search(r'/log(\?.*?)"', part)) and html.unescape(found[1])
    assert shown == "é━" * 70_000


@pytest.mark.slow
def test_a_local_jobs_log_reaches_the_hub_once(user, laptop, desktop, tmp_path):
    laptop.env |= user.env
    job = laptop.json("teleport", "run", "sh", "-c", r"printf 'one \303\251\n'; echo two >&2")
    state = JobState(job["id"])

    def on_hub():
        events = [*map(parse_event, user.store().events(state.id))]
        log = b"".join(bytes_of(each.text) for each in events if type(each) is Output)
        return log, events[-1]

    eventually(lambda: state.is_settled)
    assert on_hub() == (state.output.read_bytes(), EndOfLog())
    elsewhere = sealed_environment(tmp_path / "other", os.environ["PATH"]) | user.env
    assert desktop.teleport("logs", state.id, env=elsewhere).stdout.startswith("one é\n")
    # As if its sender had been killed with a piece on its way.
    (state.path / "log-sent").write_text("")
    state.streams.write(b"three\n")
    with caller.acting_in(laptop.path, os.environ | user.env):
        reconcile.settle_with_log(state)
    assert on_hub() == (state.output.read_bytes(), EndOfLog())


@pytest.mark.service
def test_an_ssh_job_has_a_log_and_changes_but_not_the_commits_held_back(user, laptop, sshd):
    laptop.env |= user.env | {"GIT_SSH_COMMAND": sshd.ssh_command}
    laptop.git("config", "--global", "teleport-env.box.host", sshd.host)
    laptop.write("private.py", f"token = '{TOKEN}'\n")
    laptop.write("beside it", "in the same commit\n")
    laptop.commit()
    laptop.write("a", "edited\n")
    job = laptop.json("teleport", "run", "--env=box", "sh", "-c", "echo far | tee made")
    eventually(lambda: JobState(job["id"]).is_settled)
    shown = plain(logged_in(user).get(f"{user.url}/sessions/{job['id']}").text)
    assert re.search(r"Log.*far.*What the job changed.*made.*sent to it.*edited", shown, re.S)
    assert "beside it" not in shown and "in the commits are left out" in shown


def test_a_long_conversation_is_read_once_and_paged_without_a_gap(laptop, tmp_path):
    from git_teleport.hub.pages.session import turns
    from git_teleport.hub.pages.session.typesetter import Typesetter

    talk = CodexTranscript(laptop.path)
    for number in range(400):
        talk.user(f"{number} {'é' * (90_000 if number % 50 < 5 else 1)}")
    packed = conversation.pack(conversation.find(talk.id, laptop.path), tmp_path / "talk")
    chunks, seen, before = iter([packed.path.read_bytes()]), [], None
    while before != 0:
        before, shown, problem = turns.excerpt(
            turns.unpacked(talk.id, chunks), before, Typesetter()
        )
        seen[:0] = (int(turn.text.split()[0]) for turn, _ in shown)
        assert shown and not problem
    assert seen == list(range(400))
