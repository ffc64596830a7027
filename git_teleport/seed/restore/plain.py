"""Reading a bundle that has no manifest, as `git bundle create` writes them."""

import re

from git_teleport import disk
from git_teleport.errors import BadSeed
from git_teleport.repo import seed_refs
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.commits import parse_commit
from git_teleport.repo.git import lines
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.repo.trees import start_diff
from git_teleport.seed import manifest
from git_teleport.seed.assemble import META_SUBJECT
from git_teleport.seed.bundle import Header
from git_teleport.seed.capture.hashing import index_info
from git_teleport.seed.manifest import Manifest, Scope, Snapshot
from git_teleport.seed.restore.quarantine import Quarantine
from git_teleport.seed.tree_checks import refuse_tree_bombs, safe_differences


def infer_manifest(quarantine: Quarantine, header: Header) -> Manifest:
    view, refs = quarantine.view, header.refs
    subjects = view.git.text(
        "rev-list", "--no-walk", "--format=%s", "--stdin", stdin=lines(refs.values())
    )
    if META_SUBJECT in subjects.split("\n"):
        raise BadSeed("the seed's header was altered")
    branches = {name: oid for name, oid in refs.items() if is_valid_branch(name)}
    usual_first = sorted(
        branches, key=lambda name: name not in ("refs/heads/main", "refs/heads/master")
    )
    head = refs.get("HEAD") or refs.get(seed_refs.ROOT)
    head = head or (branches[usual_first[0]] if branches else next(iter(refs.values())))
    parents: list[str] = []
    if stash := refs.get(seed_refs.STASH):
        [content] = quarantine.read([f"{stash}^{{commit}}"])
        wip = parse_commit(content)
        if len(parents := wip.parents) < 2:
            raise BadSeed(f"the bundle's {seed_refs.STASH} is not a stash")
        head = parents[0]
        if named := re.match(rb"(?:WIP on|On) ([^:]+):", wip.subject):
            usual_first.insert(0, f"refs/heads/{named[1].decode(errors='surrogateescape')}")
    head = view.resolve(head)
    if not head:
        raise BadSeed("the bundle holds no commit to check out")
    branch = next((name for name in usual_first if branches.get(name) == head), None)
    commits = [head, *([parents[1], stash, *parents[2:3]] if stash else [head, head])]
    head_tree, index_tree, files_tree, *untracked = (
        parse_commit(content).tree for content in quarantine.read(commits)
    )
    if untracked:
        refuse_tree_bombs(view, [files_tree, *untracked])
        files_tree = _overlaid(view, files_tree, untracked[0])
    scope: Scope = "squashed" if seed_refs.ROOT in refs else "all" if len(branches) > 1 else "head"
    return Manifest(
        manifest.VERSION, scope, Snapshot(head, branch, head_tree, index_tree, files_tree)
    )


def _overlaid(view: Checkout, *trees: str) -> str:
    index = disk.temporary_name(view.git_dir)
    git = view.git.with_environment(GIT_INDEX_FILE=str(index))
    git = git.with_settings({"core.splitIndex": "false", "core.sparseCheckout": "false"})
    try:
        for tree in trees:
            files = safe_differences(start_diff(git, view.empty_tree, tree))
            entries = {path: new for path, _, new in files if new}
            git.run("update-index", "-z", "--index-info", stdin=index_info(entries))
        return git.text("write-tree")
    finally:
        index.unlink(missing_ok=True)
