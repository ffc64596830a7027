"""Many clients at once get no errors, and many followers of one log each get all of it."""

import random
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.hub.steps import finish, output_event, submit
from tests.proofs.hub_rig import conclude, logged_errors, parse_arguments, rig
from tests.stores.contract import content_of, event, file_with, publish


def clients(folder, hubs, count, rounds):
    """Five to a user, all with one base, while each deletes and collects. Nothing is retried."""
    users = [hubs[0].user() for _ in range(0, count, 5)]
    base = file_with(folder, random.randbytes(100_000))
    together = threading.Barrier(count)

    def client(number):
        user, kept = users[number // 5], []
        sender, receiver = (
            user.at(hubs[n % len(hubs)]).store(retries=0) for n in (number, number + 1)
        )
        together.wait()
        for turn in range(rounds):
            own = file_with(folder, random.randbytes(random.choice([2_000, 200_000])))
            keys = (f"repository {number}",)
            session = publish(sender, base, own, repository_keys=keys, events=[event(turn)])
            assert next(receiver.sessions(keys)) == session
            for file_id, path in zip(session.file_ids, (base, own), strict=True):
                assert content_of(receiver, file_id) == path.read_bytes()
            if turn % 2:
                kept.append(session.id)
            else:
                receiver.delete_session(session.id)
                receiver.collect()
        return kept

    started = time.monotonic()
    with ThreadPoolExecutor(count) as pool:
        kept = [name for names in pool.map(client, range(count)) for name in names]
    seconds = time.monotonic() - started
    print(f"{count} clients sent and read back {count * rounds} sessions in {seconds:.1f} s")
    return sorted(kept) == sorted(each.id for user in users for each in user.store().sessions())


def followers(hubs, count, lines):
    user = hubs[0].user()
    job = submit(user.store(), events=[output_event("start")])
    user.queue().register("gpu")
    claim, written = user.queue().claim("gpu"), {}
    together = threading.Barrier(count + 1, timeout=120)

    def follower(number):
        log = user.at(hubs[number % len(hubs)]).queue(retries=0).follow(job.id)
        next(log)
        together.wait()
        return [(each["data"]["text"], time.monotonic()) for each in log]

    with ThreadPoolExecutor(count) as pool:
        following = pool.map(follower, range(count))
        together.wait()
        for text in map(str, range(lines)):
            written[text] = time.monotonic()
            claim.store.append_events(job.id, [output_event(text)])
            claim.heartbeat()
            time.sleep(0.1)
        finish(claim)
        logs = list(following)
    delays = [1000 * (arrived - written[text]) for log in logs for text, arrived in log]
    median, slow = statistics.median(delays), statistics.quantiles(delays, n=100)[-1]
    print(f"{count} followers got {lines} lines: median {median:.0f} ms late, 99% in {slow:.0f} ms")
    return all([text for text, _ in log] == list(written) for log in logs)


def main():
    given = parse_arguments(__doc__, clients=50, rounds=10, followers=200, lines=100)
    with rig(given.cluster) as (folder, hubs):
        holds = clients(folder, hubs, given.clients, given.rounds)
        holds &= followers(hubs, given.followers, given.lines)
        errors = logged_errors(hubs)
    print(f"{len(errors)} errors in the hub's log", *errors[:5], sep="\n")
    conclude(holds and not errors)


if __name__ == "__main__":
    main()
