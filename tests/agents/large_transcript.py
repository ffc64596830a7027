"""Time and memory for a large conversation: `python -m tests.agents.large_transcript [FILE]`.

Without a FILE it writes 200 MB of turns that read this Python's standard library.
"""

import itertools
import json
import os
import resource
import sys
import tempfile
import time
import uuid
from pathlib import Path

from git_teleport.agents import conversation


def write_transcript(path, size=200_000_000):
    sources = itertools.cycle(sorted(Path(os.__file__).parent.glob("*.py")))
    parent = None
    with open(path, "w") as file:
        while file.tell() < size:
            source, call = next(sources), uuid.uuid4().hex
            use = {"type": "tool_use", "id": call, "name": "Read", "input": {"path": str(source)}}
            text = source.read_text()[:8000]
            result = {"type": "tool_result", "tool_use_id": call, "content": text}
            for role, block in (("assistant", use), ("user", result)):
                record = {"type": role, "parentUuid": parent, "uuid": (parent := str(uuid.uuid4()))}
                record["message"] = {"id": call, "role": role, "content": [block]}
                print(json.dumps(record), file=file)
    return path


def main(scratch, given=None):
    os.environ["CLAUDE_CONFIG_DIR"] = os.environ["CODEX_HOME"] = str(scratch / "agent")
    path = Path(given or write_transcript(scratch / "large.jsonl"))
    found, packed = conversation.find(str(path), scratch), scratch / "packed"

    def arrive():
        with conversation.receive(packed) as arrival:
            conversation.install(arrival, scratch)

    for label, step in {
        "pack for an encrypted store": lambda: conversation.pack(found, packed, encrypted=True),
        "pack, looking for secrets": lambda: conversation.pack(found, packed, redact=True),
        "check and install": arrive,
        "check and install again": arrive,
        "read every turn": lambda: sum(1 for _ in conversation.turns(packed)),
    }.items():
        wall, cpu = time.perf_counter(), time.process_time()
        step()
        print(f"{label}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s CPU")
    print(f"{path.stat().st_size / 1e6:.0f} MB packs to {packed.stat().st_size / 1e6:.0f} MB")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"peak memory: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
