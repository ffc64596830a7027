"""Steps that the hub's tests share."""

import pytest

from git_teleport.errors import Failure
from git_teleport.model.session import Session, new_session_id, timestamp


def submit(store, environment="gpu", variables=None, path=None, events=()):
    job = Session(new_session_id(), "a job", timestamp(), "job", "queued", None, environment)
    with store.draft(job.id) as draft:
        job = job._replace(file_ids=(draft.put_file(path).id,) if path else ())
        draft.publish(job, events, variables)
    return job


def finish(claim, status="completed", **result):
    with claim.store.draft(claim.session.id) as draft:
        return draft.amend(status=status, metadata={"result": result})


def code_of(action, *arguments, **options):
    """The code of the failure that `action` must raise."""
    with pytest.raises(Failure) as raised:
        action(*arguments, **options)
    assert raised.value.hint
    return raised.value.code
