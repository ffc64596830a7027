"""Stands in front of a host. Of late history it lets through as many bytes as a file says.

If that says "cut", it deletes the file and goes.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

limit, held, turn = Path(sys.argv[1]), queue.Queue(), threading.Lock()


def pass_on(data):
    with turn:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def trickle():
    passed = 0
    for line, payload in iter(held.get, None):
        while (allowed := limit.read_text()) != "cut" and passed >= int(allowed or 0):
            time.sleep(0.02)
        if allowed == "cut":
            limit.unlink()
            os._exit(0)
        pass_on(line + payload)
        passed += len(payload)


(trickler := threading.Thread(target=trickle)).start()
for line in sys.stdin.buffer:
    frame = json.loads(line)
    payload = sys.stdin.buffer.read(frame["size"])
    if frame["kind"] == "history" and payload:
        held.put((line, payload))
    else:
        pass_on(line + payload)
held.put(None)
