"""A 1 GiB file goes up and comes back with under 150 MB of memory on either side. Linux only."""

import hashlib
import os
import re
import time
from pathlib import Path

from git_teleport.stores.base import file_digest
from git_teleport.units import MIB
from tests.proofs.hub_rig import conclude, parse_arguments, rig


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1.024e-3


def main():
    given = parse_arguments(__doc__, mebibytes=1024)
    with rig(given.cluster) as (folder, hubs):
        with open(folder / "large", "wb") as file:
            file.writelines(os.urandom(MIB) for _ in range(given.mebibytes))
        user, arrived = hubs[0].user(), hashlib.sha256()
        started = time.monotonic()
        stored = user.store().upload(folder / "large")
        sent = time.monotonic()
        for chunk in user.at(hubs[-1]).store().read_file(stored.id):
            arrived.update(chunk)
        print(f"up in {sent - started:.1f} s, down in {time.monotonic() - sent:.1f} s")
        is_whole = arrived.hexdigest() == file_digest(folder / "large")
        client, hub = peak_megabytes("self"), max(peak_megabytes(hub.process.pid) for hub in hubs)
    print(f"peak memory: client {client:.0f} MB (with this script's libraries), hub {hub:.0f} MB")
    conclude(is_whole and max(client, hub) < 150)


if __name__ == "__main__":
    main()
