import pytest

from tests.support.agents import AGENTS, Machine


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


@pytest.fixture
def here(tmp_path, monkeypatch):
    return Machine(tmp_path / "here", monkeypatch)


@pytest.fixture
def there(tmp_path, monkeypatch):
    return Machine(tmp_path / "there", monkeypatch)
