"""Timing whole processes side by side."""

import os
import statistics
import subprocess
import tempfile
import time
from typing import NamedTuple


class Way(NamedTuple):
    """One way of doing a job, as shell scripts. Only `timed` is timed; `check` must succeed."""

    name: str
    timed: str
    before: str = ":"
    check: str = ":"
    size: str = ""  # prints the bytes that it wrote or moved
    ours: bool = False


class Case(NamedTuple):
    """Our ways are compared with the first of the others."""

    name: str
    ways: list[Way]


class Result(NamedTuple):
    way: Way
    seconds: float
    spread: float
    peak_bytes: int
    size: int | None


def shell(script, cwd):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{script}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


def run_case(case, cwd, runs, budget):
    """Each round runs every way once. The first round is dropped if time allows a second."""
    samples = {way: [] for way in case.ways}
    sizes = {}
    deadline = time.monotonic() + budget
    for round_number in range(runs + 1):
        for way in case.ways[:: 1 if round_number % 2 else -1]:
            shell(f"{way.before}\nsync", cwd)
            samples[way].append(_time(way.timed, cwd))
            shell(way.check, cwd)
            sizes[way] = int(shell(way.size, cwd)) if way.size else None
        if round_number and time.monotonic() > deadline:
            break
    results = []
    for way in case.ways:
        seconds, peaks = zip(*samples[way][1:], strict=True)
        median = statistics.median(seconds)
        results.append(Result(way, median, max(seconds) - min(seconds), max(peaks), sizes[way]))
    return results


def _time(script, cwd):
    """Seconds, and the peak memory of the largest process."""
    with tempfile.NamedTemporaryFile() as peak, tempfile.TemporaryFile() as output:
        # A child of ours would start out counted as large as we are, so time(1) does the measuring.
        command = ["time", "-f", "%M", "-o", peak.name, "sh", "-ec", script]
        start = time.perf_counter()
        status = subprocess.call(
            command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        seconds = time.perf_counter() - start
        if status:
            raise RuntimeError(f"{script}\n{os.pread(output.fileno(), 4000, 0).decode()}")
        return seconds, int(peak.read()) * 1024
