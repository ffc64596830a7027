"""Steps that the hub's tests share."""

import pytest

from git_teleport.errors import Failure
from git_teleport.model.counts import Counts
from git_teleport.model.descent import Descent
from git_teleport.model.events import Output, dump_event
from git_teleport.model.job import instructions
from git_teleport.model.sections import metadata_of
from git_teleport.model.session import Session, SessionContext, Source, new_session_id, timestamp
from git_teleport.model.work import Work
from tests.stores.contract import publish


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


def post_job(user, title="a job", prompt=None, environment="gpu", metadata=None, **context):
    """As a script would. Returns its id."""
    task = {"agent": "claude"} if prompt else {"command": ["true"]}
    body = {
        "title": title,
        "environment_id": environment,
        "session_context": {"sources": [{"url": "/a/flask.git"}], **task, **context},
        "events": instructions(prompt, None) if prompt else [],
        "metadata": metadata,
    }
    return user.request("POST", "/v1/sessions", json=body).json()["id"]


def publish_in_line(store, title, version, branch="main", repository="flask", **fields):
    """The first name in `version` is its replica."""
    descent = Descent(f"refs/heads/{branch}", version, next(iter(version)), has_wip=True)
    work = Work(branch, repository_name=repository, host="laptop", counts=Counts(1, 0, 2))
    metadata, keys = metadata_of(work, descent), (f"url:host/{repository}",)
    return publish(store, title=title, metadata=metadata, repository_keys=keys, **fields)
