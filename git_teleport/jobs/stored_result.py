"""A job's result as part of its session: putting it there, and getting it back."""

from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.sections import Transcript, metadata_of
from git_teleport.model.session import Session
from git_teleport.runner.folder import Folder
from git_teleport.runner.output import open_own
from git_teleport.stores.base import NO_ROOM, Store


def store_result(store: Store, job_id: str, folder: Folder, result: Result, otherwise: str) -> bool:
    """False if the store has no room for its files. It then says where they are `otherwise`."""
    try:
        with store.draft(job_id) as draft, disk.scratch_directory(folder.path.parent) as scratch:
            transcript = None
            if result.start:
                file_id = draft.put_file(_taken_out(folder.result_seed, scratch)).id
                result = result._replace(file_id=file_id)
            if result.conversation_id and (agent := result.agent or folder.spec().context.agent):
                file_id = draft.put_file(_taken_out(folder.result_conversation, scratch)).id
                transcript = Transcript(agent, result.conversation_id, file_id)
            if result.start and store.has_pages and folder.result_preview.exists():
                preview = draft.put_if_room(_taken_out(folder.result_preview, scratch))
                result = result._replace(preview_file_id=preview)
            draft.amend(status=result.status, metadata=metadata_of(result, transcript))
        return True
    except Failure as failure:
        if failure.code not in NO_ROOM:
            raise
        note = f"its changes are only in {otherwise}: {failure.message}"
        bare = result.without_files(note)._replace(reason=result.reason or failure.code)
    with store.draft(job_id) as draft:
        draft.amend(status=result.status, metadata=metadata_of(bare))
    return False


def missing_files(folder: Folder, result: Result) -> list[Path]:
    wanted = {folder.result_seed: result.start, folder.result_conversation: result.conversation_id}
    return [path for path, is_wanted in wanted.items() if is_wanted and not path.exists()]


def download_files(store: Store, session: Session, folder: Folder, result: Result) -> None:
    stored, transcript = session.result, session.transcript
    file_ids = {
        folder.result_seed: stored and stored.file_id,
        folder.result_conversation: transcript and transcript.file_id,
    }
    for path in missing_files(folder, result):
        if not (file_id := file_ids[path]):
            message = f"'{store.location}' lacks the result of job {session.id}"
            raise Failure("no_result", message, hint="if it is a synced folder, let it finish")
        with disk.replacing(path) as file:
            file.writelines(store.read_file(file_id))


def _taken_out(path: Path, scratch: Path) -> Path:
    """A copy that a confined job cannot have turned into a link."""
    with open_own(path) as source, open(scratch / path.name, "xb") as copy:
        copy.writelines(disk.read_chunks(source))
    return scratch / path.name
