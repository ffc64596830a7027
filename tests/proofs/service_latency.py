"""With the service on both sides of a slow link, an edit arrives within 2 s of settling.

python -m tests.proofs.service_latency [--edits N] [--port N --through N]

The link has 50 ms of round trip and 50 Mbit/s. To use a relay of your own instead, have it listen
on `--through`, and pass on to `--port`.
"""

import contextlib
import statistics
import time

from tests.proofs.hub_rig import conclude, parse_arguments, sealed_folder
from tests.proofs.service_rig import following_pair
from tests.support.delay_link import DelayLink
from tests.support.hub import HubProcess, eventually
from tests.support.service import service_process

SETTLE = 1


def delay_of(edit, writer, reader):
    writer.write("a", edit)
    written = time.monotonic()

    def has_arrived():
        with contextlib.suppress(FileNotFoundError):
            return reader.read("a") == edit

    eventually(has_arrived)
    return time.monotonic() - written - SETTLE


def main():
    arguments = parse_arguments(__doc__, has_hub=False, edits=30, port=0, through=0)
    with sealed_folder() as folder, contextlib.ExitStack() as stack:
        hub = HubProcess(folder / "hub")
        hub.port = arguments.port
        stack.enter_context(hub)
        url = f"http://127.0.0.1:{arguments.through}"
        url = url if arguments.through else stack.enter_context(DelayLink(hub.port)).url
        pair = list(following_pair(folder, hub.user()._replace(url=url).env, SETTLE))
        for repo in pair:
            stack.enter_context(service_process(repo))
            eventually((repo.path / ".git/teleport/current").exists)
        delays = []
        for number in range(arguments.edits):
            time.sleep(1.5)  # as a person would take to change machines
            delays.append(delay_of(f"edit {number}", *pair[:: 1 if number // 2 % 2 else -1]))
        print(f"{len(delays)} edits: median {statistics.median(delays):.2f} s after settling,")
        print(f"slowest {max(delays):.2f} s")
    conclude(max(delays) < 2)


if __name__ == "__main__":
    main()
