"""A session's page opens about as fast with ten times the log, files or turns. Linux only.

With --screenshot 1 it instead makes the picture in docs/hub-pages.md.
"""

import statistics
import time
from pathlib import Path

import requests

from git_teleport.units import MIB
from tests.hub.steps import output_event, submit
from tests.proofs.hub_large_file import peak_megabytes
from tests.proofs.hub_rig import conclude, logged_errors, parse_arguments, rig
from tests.support import browser
from tests.support.agents import ClaudeTranscript
from tests.support.repos import Repo

_PICTURE = Path(__file__).parents[2] / "docs/images/hub-session.png"
_LINE = "tests/test_retry.py::test_backoff \x1b[32mPASSED\x1b[0m" + " " * 30 + "[ 42%]\n"
_RETRY = """import time


def fetch(client, url, attempts=3):
    for attempt in range(attempts):
        if response := client.get(url):
            return response
        time.sleep(1)
"""
_FIX = r"""sed -i 's/sleep(1)/sleep(2**attempt)  # back off/' retry.py
printf 'checking retry.py \033[32mfixed\033[0m\n\033[1m1 file changed\033[0m\n'
"""


def checkout(folder, user, files):
    repo = Repo.init(folder).with_history()
    for name, content in files.items():
        repo.write(name, content)
    repo.commit()
    clone = Repo.clone(folder, folder.with_name(f"{folder.name}-clone"))
    clone.env |= user.env
    return clone


def milliseconds(visitor, url):
    times = []
    for _ in range(5):
        started = time.monotonic()
        visitor.get(url).raise_for_status()
        times.append(time.monotonic() - started)
    return round(statistics.median(times) * 1000)


def measure(folder, user, scale):
    visitor, pages = requests.Session(), f"{user.url}/sessions"
    visitor.post(f"{user.url}/login", {"token": user.token})
    job, piece = submit(user.store()), output_event(_LINE * (MIB // 16 // len(_LINE)))
    user.store().append_events(job.id, [piece] * 160 * scale)
    print(f"{10 * scale} MiB of log: page {(log := milliseconds(visitor, f'{pages}/{job.id}'))} ms")

    names = [f"src/{number // 100}/{number}.py" for number in range(500 * scale)]
    repo = checkout(folder / f"repo{scale}", user, {name: f"# {name}\n{_RETRY}" for name in names})
    for name in names:
        repo.write(name, f"# {name}\n{_RETRY}".replace("(1)", "(2)"))
    talk = ClaudeTranscript(repo.path).exchange("why?", "It **retries**:\n\n```py\nf()\n```")
    talk.path.write_text(talk.path.read_text() * 500 * scale)
    url = f"{pages}/{repo.json('teleport', 'send', '--transcript', 'auto')['id']}"
    parts = ("", f"/changes/work/{len(names) - 1}", "/conversation")
    page, file, turns = (milliseconds(visitor, url + part) for part in parts)
    print(
        f"{len(names)} files: page {page} ms, one diff {file} ms; {1000 * scale} turns: {turns} ms"
    )
    return log


def screenshot(folder, user):
    repo = checkout(folder / "source", user, {"retry.py": _RETRY, "fix.sh": _FIX})
    repo.write("README.md", "# Client\n")
    job = repo.json("teleport", "run", "-m", "Back off between retries", "sh", "fix.sh")
    with browser.chromium() as program, browser.open_page(program, user.url, "desktop") as page:
        page.set_viewport_size({"width": 820, "height": 1000})
        browser.visit(page, user, f"/sessions/{job['id']}")
        page.locator("#log", has_text="changed").wait_for()
        page.screenshot(path=_PICTURE)


def main():
    given = parse_arguments(__doc__, screenshot=0)
    with rig(given.cluster) as (folder, hubs):
        if given.screenshot:
            return screenshot(folder, hubs[0].user("me"))
        small, large = (measure(folder, hubs[0].user(), scale) for scale in (1, 10))
        print(f"the hub's peak memory: {peak_megabytes(hubs[0].process.pid):.0f} MB")
        return conclude(large < 3 * small and not logged_errors(hubs))


if __name__ == "__main__":
    main()
