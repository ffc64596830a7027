"""Steps that the hub's tests share."""

import pytest

from git_teleport.errors import Failure
from git_teleport.model.events import Output, dump_event
from git_teleport.model.session import Session, SessionContext, Source, new_session_id, timestamp


def submit(store, environment="gpu", variables=None, path=None, events=()):
    job = Session(new_session_id(), "a job", timestamp(), "job", "queued", None, environment)
    job = job._replace(
        session_context=SessionContext((Source("/a/repository"),), command=("true",))
    )
    with store.draft(job.id) as draft:
        job = job._replace(file_ids=(draft.put_file(path).id,) if path else ())
        draft.publish(job, events, variables)
    named = job.session_context._replace(write_only_names=tuple(sorted(variables or ())))
    return job._replace(session_context=named)


def output_event(text):
    return dump_event(Output(text))


def finish(claim, status="completed", **result):
    with claim.store.draft(claim.session.id) as draft:
        return draft.amend(status=status, metadata={"result": result})


def code_of(action, *arguments, **options):
    """The code of the failure that `action` must raise."""
    with pytest.raises(Failure) as raised:
        action(*arguments, **options)
    assert raised.value.hint
    return raised.value.code
