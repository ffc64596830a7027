"""The hub's refusals, and the HTTP status of each."""

from git_teleport.errors import Failure

STATUSES = {
    "bad_request": 400,
    "bad_record": 400,
    "bad_name": 400,
    "bad_job": 400,
    "bad_search": 400,
    "bad_prompt": 400,
    "secret_found": 400,
    "variables_needed": 400,
    "unsupported_format": 400,
    "ambiguous_id": 400,
    "checksum_mismatch": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "id_taken": 409,
    "job_finished": 409,
    "bad_status": 409,
    "not_an_agent": 409,
    "lease_lost": 409,
    "name_taken": 409,
    "job_running": 409,
    "no_work": 409,
    "schedule_key": 409,
    "variables_lost": 409,
    "corrupt_file": 410,
    "too_large": 413,
    "quota_exceeded": 413,
    "bad_range": 416,
    "too_many_failed_logins": 429,
    "internal": 500,
    "database_unavailable": 503,
    "blob_store_unavailable": 503,
    "hub_disk_full": 507,
}


def bad_request(reason: object) -> Failure:
    return Failure(
        "bad_request", f"the request is malformed: {reason}", hint="see the hub's /openapi.json"
    )


def disk_full() -> Failure:
    return Failure(
        "hub_disk_full", "the hub's disk is full", hint="ask its operator to free some space"
    )
