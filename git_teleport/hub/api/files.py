"""/v1/files, in the shape of Anthropic's public Files API, and uploads that can be continued."""

import contextlib
import itertools
import mimetypes
import re
import tempfile
from typing import IO, Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub import accounts, files, garbage, uploads
from git_teleport.hub.accounts import Caller
from git_teleport.hub.api.access import JobReader, JobWriter, Reader, RequestKey, ThisHub, Writer
from git_teleport.hub.api.bodies import limited, reply
from git_teleport.hub.api.multipart import UploadForm
from git_teleport.hub.api.openapi import content, documented, gives
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import DAY, Hub
from git_teleport.model.session import Collected
from git_teleport.stores.hub import wire
from git_teleport.units import KIB

router = APIRouter(prefix="/v1", tags=["files"])
DraftId = Annotated[str, Path(pattern=wire.DRAFT_ID)]
_LONGEST_LIFE = 90 * DAY
_FORM_OVERHEAD = 64 * KIB
_BYTES = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": _BYTES,
        "expires_in_seconds": {"type": "integer", "minimum": 1, "maximum": _LONGEST_LIFE},
    },
}


@router.post("/files", **documented(content(wire.File), content(_FORM, "multipart/form-data")))
async def upload_file(hub: ThisHub, caller: Writer, request: Request, key: RequestKey) -> Response:
    """Store a file in one request."""
    declared = int(request.headers.get("Content-Length", 0))
    await run_in_threadpool(_require_room, hub, caller, max(0, declared - _FORM_OVERHEAD))
    body = limited(request, hub.limits.file_size + _FORM_OVERHEAD, uploads.too_large(hub))
    with tempfile.SpooledTemporaryFile(disk.CHUNK_SIZE) as spool:
        form = UploadForm(spool)
        await form.read(request.headers.get("Content-Type", ""), body.stream())
        name = re.split(r"[/\\]", form.filename or "")[-1] or "unnamed"
        kind = form.mime_type or mimetypes.guess_type(name)[0] or uploads.OCTETS
        lifetime = _lifetime(form.fields.get(b"expires_in_seconds"))
        arguments = (hub, caller, spool, (name, kind), lifetime, key)
        return reply(await run_in_threadpool(uploads.store_whole, *arguments))


@router.get("/files", **gives(wire.FilePage))
def list_files(
    hub: ThisHub,
    caller: Reader,
    ids: Annotated[list[str], Query(alias="ids[]", max_length=1000, default_factory=list)],
    limit: Annotated[int | None, Query(ge=1, le=1000)] = None,
    page: Annotated[int | None, Query(ge=0, le=1 << 53)] = None,
) -> Response:
    """The caller's own files, newest first."""
    return reply(files.page(hub, caller, ids, page, limit or len(ids) or 20))


@router.get("/files/{file_id}", **gives(wire.File))
def describe_file(hub: ThisHub, caller: JobReader, file_id: str) -> Response:
    with hub.database.reading() as db:
        return reply(files.described(files.find(db, file_id, files.readable(caller))))


@router.get(
    "/files/{file_id}/content",
    response_class=Response,
    **documented(content(_BYTES, uploads.OCTETS)),
)
def download_file(
    hub: ThisHub,
    caller: JobReader,
    file_id: str,
    wanted: Annotated[str, Header(alias="Range")] = "",
) -> Response:
    """The bytes, or with `Range: bytes=N-` the rest of them."""
    with hub.database.reading() as db:
        file = files.find(db, file_id, files.readable(caller))
    if file.state == "damaged":
        files.reexamine(hub, file)
    rest = re.fullmatch(r"bytes=([0-9]{1,18})-", wanted)
    offset = int(rest[1]) if rest else 0
    headers = {
        wire.DIGEST_HEADER: file.sha256,
        "Accept-Ranges": "bytes",
        "Content-Disposition": "attachment",
        "Content-Length": str(file.size - offset),
    }
    if rest:
        if offset >= file.size:
            raise Failure("bad_range", "the file ends before that range", hint="ask for less")
        headers["Content-Range"] = f"bytes {offset}-{file.size - 1}/{file.size}"
    chunks = files.content(hub, file, offset)
    first = next(chunks, b"")  # while a failure can still be told as one
    status = 206 if rest else 200
    if offset + len(first) == file.size:
        return Response(first, status, headers, uploads.OCTETS)
    return StreamingResponse(itertools.chain([first], chunks), status, headers, uploads.OCTETS)


@router.delete("/files/{file_id}", **gives(wire.Deleted))
def delete_file(hub: ThisHub, caller: Writer, file_id: str, key: RequestKey) -> Response:
    """A file that sessions need lasts until the last of them is deleted."""
    files.withdraw(hub, caller, file_id, key)
    return reply(wire.Deleted(file_id, "file_deleted"))


@router.put(
    "/uploads/{sha256}", **documented(content(wire.Upload), content(_BYTES, uploads.OCTETS))
)
async def upload_part(
    hub: ThisHub,
    caller: JobWriter,
    request: Request,
    sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")],
    size: Annotated[int, Query(ge=0)],
    offset: Annotated[int, Query(ge=0)] = 0,
    draft_id: Annotated[str | None, Query(pattern=wire.DRAFT_ID)] = None,
    filename: str = "unnamed",
) -> Response:
    """Send a file's bytes from `offset`, or none to ask how many the hub has.

    Go on from `received` until the answer has a `file`. What arrives of a broken request is kept.
    With a `draft_id` the file lasts for a day unless a session comes to need it.
    """
    if caller.job_pk is not None and not draft_id:
        raise bad_request("a worker's files need a 'draft_id'")
    wanted = uploads.Wanted(sha256, size, filename, draft_id)
    has_bytes = request.headers.get("Content-Length") != "0"
    opened = await run_in_threadpool(uploads.open_upload, hub, caller, wanted, has_bytes=has_bytes)
    if opened.file.state == "whole" or offset > opened.file.received:
        return reply(uploads.progress_of(opened.file))
    body = limited(request, size - offset, bad_request("it goes on past 'size'"))
    with tempfile.SpooledTemporaryFile(disk.CHUNK_SIZE) as part:
        await _receive(body, part, skip=opened.file.received - offset)
        if not part.tell() and size:
            return reply(uploads.progress_of(opened.file))
        return reply(await run_in_threadpool(uploads.add_part, hub, caller, wanted, opened, part))


@router.put("/drafts/{draft_id}/files/{file_id}", **gives(wire.File))
def hold_file(hub: ThisHub, caller: JobWriter, draft_id: DraftId, file_id: str) -> Response:
    """Keep a file for a day, for a session that is yet to be created. The client picks the id."""
    return reply(files.reuse(hub, caller, draft_id, file_id))


@router.delete("/drafts/{draft_id}", **gives(wire.Deleted))
def release_draft(hub: ThisHub, caller: JobWriter, draft_id: DraftId) -> Response:
    files.release_draft(hub, caller, draft_id)
    return reply(wire.Deleted(draft_id, "draft_deleted"))


@router.post("/collect", **gives(Collected))
def collect_garbage(hub: ThisHub, caller: Writer) -> Response:
    """Delete the caller's expired files now. The hub also does this by itself."""
    return reply(garbage.collect(hub, caller.user_pk))


async def _receive(body: Request, part: IO[bytes], skip: int) -> None:
    with contextlib.suppress(ClientDisconnect):
        async for chunk in body.stream():
            part.write(memoryview(chunk)[skip:])
            skip = max(0, skip - len(chunk))


def _require_room(hub: Hub, caller: Caller, size: int) -> None:
    uploads.check_size(hub, size)
    with hub.database.reading() as db:
        accounts.require_room(hub, db, caller.user_pk, size)


def _lifetime(field: bytes | None) -> int | None:
    if field is None:
        return None
    digits = re.fullmatch(b"[0-9]{1,9}", field)
    if digits and 1 <= int(digits[0]) <= _LONGEST_LIFE:
        return int(digits[0])
    raise bad_request(f"'expires_in_seconds' is not between 1 and {_LONGEST_LIFE}")
