"""Stripping here what a job's host had no filter for, so that no branch gets it whole."""

from git_teleport.jobs.state import JobState
from git_teleport.repo.blobs import attributes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import reparented
from git_teleport.repo.engine import open_objects
from git_teleport.repo.trees import Entry, changed_files, edit_tree


def clean_tip(job: JobState, checkout: Checkout) -> str | None:
    """What the job's branch is to hold. The result's objects are in `checkout`.

    The job's own commits keep their ids, and so does one that an agent's next turn builds on.
    """
    result, spec, git = job.ending(), job.spec(), checkout.git
    filters = set(map(str.encode, spec.context.view.clean_filters))
    if not ((tip := result.tip) and result.artifacts and filters) or spec.is_for_agent:
        return tip
    with open_objects(checkout) as objects:
        content, last = objects.read(tip), objects.commit(tip)
        if not (last.parents and content.rstrip().endswith(spec.last_commit_note.encode())):
            return tip
        whole = {p: new for p, _, new in changed_files(git, checkout.empty_tree, result.artifacts)}
        changes = changed_files(git, last.parents[0], tip)
        raw = {path: new for path, _, new in changes if new and new == whole.get(path)}
        cleaned = {
            path: _cleaned(checkout, path, raw[path])
            for path, (name,) in attributes(git, list(raw), "filter").items()
            if name in filters
        }
        if (tree := edit_tree(objects, last.tree, cleaned)) == last.tree:
            return tip
    again = reparented(content, tree, last.parents[0])
    return git.text("hash-object", "-w", "-t", "commit", "--stdin", stdin=again)


def _cleaned(checkout: Checkout, path: bytes, entry: Entry) -> Entry:
    git, options = checkout.git, ("-w", "--stdin", b"--path=" + path)
    with git.start("cat-file", "blob", entry.oid) as reading:
        oid = git.start("hash-object", *options, stdin=reading.stdout).output()
        reading.output()
    return entry._replace(oid=oid.decode().strip())
