"""`list` and `resume ID` are at most twice as slow with 10,000 sessions in a directory as with 100."""

from datetime import timedelta

from git_teleport.model.session import timestamp
from git_teleport.stores.directory import DirectoryStore
from tests.proofs.hub_many_sessions import compare, sent_from_laptop, timings
from tests.proofs.hub_rig import parse_arguments, sealed_folder


def add_older_copies(store, session, numbers):
    """The worst case: all of one repository."""
    for number in numbers:
        created = timestamp(session.created - timedelta(minutes=number))
        copy = session._replace(id=f"{number:08}", created_at=created)
        with store.draft(copy.id) as draft:
            assert all(map(draft.reuse_file, copy.file_ids))
            draft.publish(copy)


def main():
    given = parse_arguments(__doc__, has_hub=False, sessions=10_000, runs=7)
    with sealed_folder() as folder:
        store = DirectoryStore(folder / "store")
        laptop, session = sent_from_laptop(folder, store, {"GIT_TELEPORT_STORE": store.location})
        add_older_copies(store, session, range(1, 100))
        few = timings(folder, laptop, session, given.runs)
        add_older_copies(store, session, range(100, given.sessions))
        many = timings(folder, laptop, session, given.runs)
    compare(few, many, given.sessions)


if __name__ == "__main__":
    main()
