"""schemathesis, given the OpenAPI document, provokes no 5xx and no answer of another shape."""

import subprocess

from tests.hub.steps import submit
from tests.proofs.hub_rig import conclude, logged_errors, parse_arguments, rig
from tests.stores.contract import event, file_with

# Real ids take requests past the 404s, and a long poll would only spend the time.
REAL_IDS = """
[parameters]
"path.session_id" = "{job.id}"
"path.file_id" = "{job.file_ids[0]}"
"path.name" = "gpu"
"path.user" = "{other.name}"
"""
NO_WAITING = """
"query.wait" = 0
"body.wait" = 0
"""


def fuzz(folder, user, settings, given, *options):
    (folder / "schemathesis.toml").write_text(settings + NO_WAITING)
    command = ["schemathesis", "run", f"{user.url}/openapi.json", "--seed", str(given.seed)]
    command += ["--checks", "not_a_server_error,response_schema_conformance"]
    command += ["--max-examples", str(given.examples), "--request-timeout", "40"]
    command += ["--header", f"Authorization: Bearer {user.token}", *options]
    return subprocess.run(command, cwd=folder, timeout=1200).returncode == 0


def main():
    given = parse_arguments(__doc__, examples=50, seed=1)
    with rig(given.cluster) as (folder, hubs):
        user, other = hubs[0].user(), hubs[0].user()
        user.queue().register("gpu")
        job = submit(user.store(), path=file_with(folder, b"seed"), events=[event(0)])
        real = REAL_IDS.format(job=job, other=other)
        holds = fuzz(folder, user, real, given, "--exclude-method", "DELETE")
        holds &= fuzz(folder, user, "[parameters]", given)
        errors = logged_errors(hubs)
    print(
        f"{len(errors)} errors in the hub's log", *(error[-600:] for error in errors[:6]), sep="\n"
    )
    conclude(holds and not errors)


if __name__ == "__main__":
    main()
