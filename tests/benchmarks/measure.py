"""Timing whole processes side by side."""

import math
import os
import statistics
import subprocess
import tempfile
import time
from typing import NamedTuple

from tests.support.delay_link import Traffic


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


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the processes that the script waited for, so not a server's
    peak_bytes: int
    traffic: Traffic


class Result(NamedTuple):
    way: Way
    samples: list[Sample]
    size: int | None

    @property
    def seconds(self):
        return self.median(lambda sample: sample.seconds)

    @property
    def spread(self):
        seconds = [sample.seconds for sample in self.samples]
        return max(seconds) - min(seconds)

    def median(self, measure):
        return statistics.median(map(measure, self.samples))


def shell(script, cwd):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{script}\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout.strip()


def run_case(case, cwd, runs, budget=math.inf, links=()):
    """Each round runs every way once, in alternating order. A first round is dropped."""
    samples = {way: [] for way in case.ways}
    sizes = {}
    deadline = time.monotonic() + budget
    for round_number in range(runs + 1):
        for way in case.ways[:: 1 if round_number % 2 else -1]:
            shell(f"{way.before}\nsync -f .", cwd)
            samples[way].append(_sample(way.timed, cwd, links))
            shell(way.check, cwd)
            sizes[way] = int(shell(way.size, cwd)) if way.size else None
        if round_number and time.monotonic() > deadline:
            break
    return [Result(way, samples[way][1:], sizes[way]) for way in case.ways]


def _traffic(links):
    return Traffic(*map(sum, zip(Traffic(), *(link.traffic for link in links), strict=True)))


def _sample(script, cwd, links):
    with tempfile.NamedTemporaryFile() as usage, tempfile.TemporaryFile() as output:
        # A child of ours would start out counted as large as we are, so time(1) does the measuring.
        command = ["time", "-f", "%M %U %S", "-o", usage.name, "sh", "-ec", script]
        before, start = _traffic(links), time.perf_counter()
        status = subprocess.call(
            command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        seconds, traffic = time.perf_counter() - start, _traffic(links).since(before)
        if status:
            raise RuntimeError(f"{script}\n{os.pread(output.fileno(), 4000, 0).decode()}")
        peak, *cpu = usage.read().split()
        return Sample(seconds, sum(map(float, cpu)), int(peak) * 1024, traffic)
