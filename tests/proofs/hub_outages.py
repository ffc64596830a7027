"""While PostgreSQL or S3 is away, commands fail clearly. Then all is well, with no restart."""

import contextlib
import time

import requests

from tests.jobs.contract import output, started
from tests.proofs.hub_kills import Worker
from tests.proofs.hub_rig import parse_arguments, sealed_folder
from tests.proofs.trial import Trial, conclude_from
from tests.support.flaky_proxy import Answer, CutRequest
from tests.support.hub import S3, FlakyProxy, HubProcess, Postgres, eventually

LEASE = 3


@contextlib.contextmanager
def stopped(postgres):
    postgres.stop()
    yield
    postgres.start()


@contextlib.contextmanager
def failing(proxy, fault):
    proxy.fault = lambda seen: fault
    yield
    proxy.fail()


@contextlib.contextmanager
def job_across(outage, trial, user, seconds):
    """A job ends during the outage, which outlasts its lease and its worker's retries."""
    worker, go = Worker(trial.folder / "worker", user, retries=1), trial.folder / "go"
    script = f"echo before; until [ -e {go} ]; do sleep 0.1; done; echo during | tee out"
    worker.start()
    try:
        eventually(user.queue().environments)
        job = started(trial.laptop, script, "--env", "pool")
        with outage:
            go.touch()
            over = time.monotonic() + seconds
            yield
            time.sleep(max(0, over - time.monotonic()))
        back = time.monotonic()
        trial.resume(trial.send())
        print(f"  a send and its resume were done {time.monotonic() - back:.1f} s afterwards")
        ended = trial.laptop.json("teleport", "wait", job["id"], check=False)
    finally:
        worker.kill()
    is_whole = ended.get("branch") and output(job) == "before\nduring\n"
    trial.expect(is_whole and ended["status"] == "completed", f"the job: {ended} {output(job)!r}")


def live_through(outage, code, trial, hub, seconds):
    trial.env |= (user := hub.user()).env
    earlier = trial.send()
    with job_across(outage, trial, user, seconds):
        trial.expect(trial.may_refuse(code, trial.try_send()), "a send was acknowledged")
        said = trial.new_clone().json("teleport", "resume", earlier, check=False)
        trial.expect(trial.may_refuse(code, said), "a resume succeeded")
        trial.expect(requests.get(f"{hub.url}/healthz", timeout=60).status_code == 503, "healthy")
    trial.resume(earlier)
    trial.check_listing()


def main():
    given = parse_arguments(__doc__, has_hub=False, seconds=8)
    with (
        sealed_folder() as folder,
        Postgres(durable=True) as postgres,
        S3() as s3,
        FlakyProxy(s3) as proxy,
        HubProcess(
            folder / "hub",
            "--lease",
            LEASE,
            database_url=postgres.new_database(),
            blob_url=s3.new_bucket(),
            env=s3.env | {"AWS_ENDPOINT_URL": proxy.url},
        ) as hub,
    ):
        trials = []
        for name, outage, code in (
            ("the database stops", stopped(postgres), "database_unavailable"),
            ("S3 answers 503", failing(proxy, Answer(503)), "blob_store_unavailable"),
            ("S3 drops connections", failing(proxy, CutRequest()), "blob_store_unavailable"),
        ):
            print(name)
            trials.append(trial := Trial(folder / str(len(trials))))
            live_through(outage, code, trial, hub, given.seconds)
    conclude_from(trials)


if __name__ == "__main__":
    main()
