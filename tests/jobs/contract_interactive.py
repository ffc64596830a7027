"""What every environment promises to somebody who sits at a job."""

import os

from git_teleport import Stderr, Teleport


def api(repo):
    return Teleport(repo.path, environ=os.environ | repo.env)


class Interactive:
    def test_streams_stay_apart_and_masked(self, place, laptop):
        script = r"""
            printf 'out\377 hunter'; printf 'err hunter2' >&2; read _
            printf '2hunter2 \303'; read _; echo hunter2 >&2; read _; printf '\251'
        """
        job = api(laptop).run(["sh", "-c", script], input=True, secrets={"K": "hunter2hunter2"})
        seen = {bytes: b"", Stderr: b""}
        # A lull shows no more of what may be a secret than its first letters.
        steps = [(b"hun", b"hun"), (b"*** ", b""), (b"", b"***\n")]
        for chunk in job.stream():
            seen[type(chunk)] += chunk
            if steps and all(map(bytes.__contains__, seen.values(), steps[0])):
                job.write(b"\n")
                del steps[0]
        assert seen == {bytes: b"out\xff hun*** \xc3\xa9", Stderr: b"err hun***\n"}
        attached = laptop.teleport("attach", "-q", job.id, input="")
        assert (attached.stdout, attached.stderr) == ("out\udcff hun*** é", "err hun***\n")
        assert laptop.teleport("logs", job.id).stdout.endswith("*** \udcc3***\n\udca9")
