from tests.jobs.conftest import agent_path
from tests.support.hub import hub, postgres, start_hub
from tests.support.machines import machines
from tests.support.secret_service import secret_service

__all__ = ["agent_path", "hub", "machines", "postgres", "secret_service", "start_hub"]
