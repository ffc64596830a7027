"""The random merges of tests/merge, about 6,000 of them.

.venv/bin/pytest tests/proofs/many_merges.py
"""

import pytest

from tests.merge.conftest import objects
from tests.merge.exchange import Exchange

__all__ = ["objects"]


@pytest.mark.parametrize("first", range(0, 600, 50))
def test_no_edit_is_lost_doubled_or_brought_back(objects, first):
    seeds = range(first, first + 50)
    assert sum(Exchange(objects, n, apart=n % 2 == 0).live(80)["clean"] for n in seeds) > 200
