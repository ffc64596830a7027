"""The imitated week of tests/lines, for longer and with other seeds.

.venv/bin/pytest tests/proofs/long_weeks.py
"""

import contextlib

import pytest

from tests.lines.syncing_week import SyncingWeek
from tests.lines.test_week import store_variables
from tests.lines.week import Week


@pytest.mark.parametrize("seed", range(100, 124))
def test_a_long_week(origin, tmp_path, seed):
    kind = {0: "remote", 1: "hub"}.get(seed % 8, "directory")
    with contextlib.ExitStack() as stack:
        Week(seed, origin, tmp_path, store_variables(kind, tmp_path, stack)).live(200)


@pytest.mark.parametrize("seed", range(200, 224))
def test_a_long_week_of_syncing(origin, tmp_path, seed):
    kind = {0: "remote", 1: "hub"}.get(seed % 8, "directory")
    with contextlib.ExitStack() as stack:
        SyncingWeek(seed, origin, tmp_path, store_variables(kind, tmp_path, stack)).live(150)
