"""Which of a checkout's refs go with a job to another machine.

The main branches and the upstream go with their commits. Any other ref goes only if it names a
commit that travels anyway, so that no experiment or backup leaves on account of a job.
"""

import contextlib
import fnmatch
import json
import os
from collections.abc import Collection, Mapping

from git_teleport import disk
from git_teleport.environments.batch import Batch
from git_teleport.errors import Refusal
from git_teleport.repo import remotes
from git_teleport.repo.git import GitFailed, lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.refnames import is_valid_ref, short_name
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.capture.stash import clean_state
from git_teleport.seed.marks import branch_tips
from git_teleport.seed.secrets import find_secrets
from git_teleport.seed.secrets.files import leaks_in
from git_teleport.text import some_of
from git_teleport.units import format_size

MORE_REFS = "teleport.jobRefs"


def chosen_refs(batch: Batch, sent: Mapping[str, str]) -> dict[str, str]:
    """The refs in `sent` have left before, and are not checked again."""
    captured, warn = batch.captured, batch.warn
    own, had = branch_tips(captured.snapshot), set(sent.values())
    refs = {
        name: ref
        for name, ref in captured.refs.items()
        if ref.commit and not ref.points_to and name not in own and is_valid_ref(name)
    }
    tips, left = set(captured.snapshot.commits), dict[str, str]()
    for name in _leading_names(captured):
        if (ref := refs.get(name)) and ref.commit and ref.commit not in tips:
            if ref.oid not in had and (why := _objection(batch, ref.commit, tips)):
                left[name] = why
            else:
                tips.add(ref.commit)
    reached = _reached(captured.objects, tips, {ref.commit or "" for ref in refs.values()})
    chosen = {name: ref.oid for name, ref in refs.items() if ref.commit in reached}
    for name, oid in sorted(chosen.items() - sent.items()):
        if any(find_secrets(os.fsencode(name))):
            warn("the job does not see a ref whose name looks like a live secret")
            del chosen[name]
        elif oid not in had and (leak := _leak_in_tag(captured.objects, oid, refs[name].commit)):
            left[name] = f"the message holds {leak}"
            del chosen[name]
    by_reason: dict[str, list[str]] = {}
    for name in sorted(left.keys() - chosen.keys()):
        by_reason.setdefault(left[name], []).append(short_name(name))
    for why, names in by_reason.items():
        warn(f"the job does not see {some_of(names)}: {why}")
    return chosen


def _leading_names(captured: Capture) -> list[str]:
    checkout, refs, default = captured.checkout, captured.refs, captured.default_branch()
    names = [default.tracking_ref, default.branch] if default else []
    for remote in ("origin", "upstream"):
        head = refs.get(f"refs/remotes/{remote}/HEAD")
        names += [head.points_to] if head and head.points_to else []
    mains = filter(None, (checkout.config.get("init.defaultBranch"), "main", "master"))
    places = ("refs/remotes/origin", "refs/remotes/upstream", "refs/heads")
    names += (f"{place}/{main}" for main in mains for place in places)
    if upstream := remotes.upstream_of(checkout, captured.snapshot.working_branch, refs):
        names.append(upstream.branch if upstream.remote == "." else upstream.tracking_ref)
    for pattern in checkout.config.get_all(MORE_REFS):
        names += (name for name in refs if fnmatch.filter((name, short_name(name)), pattern))
    return list(dict.fromkeys(names))


def _objection(batch: Batch, tip: str, tips: Collection[str]) -> str | None:
    """To sending the commits that `tip` adds to `tips`."""
    captured, limit = batch.captured, batch.ladder.max_size
    checkout, objects = captured.checkout, captured.objects
    if not (added := objects.commits([tip], tips)):
        return None
    if checkout.shallow_commits().intersection(added):
        return "this shallow clone lacks the commits in between"
    if checkout.is_partial and not batch.from_source:
        return "this partial clone lacks the history, which --source would fetch"
    try:
        options = ("--objects", "--disk-usage", "--missing=allow-promisor", "--stdin")
        revisions = lines([tip, *(f"^{oid}" for oid in tips)])
        if (
            limit
            and (size := int(checkout.git.text("rev-list", *options, stdin=revisions))) > limit
        ):
            return f"the commits take {format_size(size)}, which is more than --max-size allows"
        state = clean_state(tip, None, objects.commit(tip).tree)
        refuse_committed_secrets(captured.without_tags()._replace(state=state, submodules=()))
    except Refusal as refusal:
        return f"no remote has the commits, which hold a secret ({refusal.findings[0]})"
    except GitFailed:
        return "the commits cannot be read here"
    return None


def _leak_in_tag(objects: ObjectStore, oid: str, commit: str | None) -> str | None:
    while oid != commit:
        content = objects.read(oid)
        for leak in leaks_in([content]):
            return leak.reason
        oid = content.split(maxsplit=2)[1].decode()
    return None


def _reached(objects: ObjectStore, tips: set[str], commits: set[str]) -> set[str]:
    """Those of `commits` that `tips` reach.

    An old tag would cost each job a walk of all history, so the last answer is brought up to date.
    """
    path = objects.checkout.shared_state / "cache/jobs/reached"
    cut, verdicts = sorted(objects.checkout.shallow_commits()), dict[str, bool]()
    with contextlib.suppress(OSError, ValueError, TypeError):
        old_cut, old_tips, old = json.loads(path.read_bytes())
        if old_cut == cut and all(map(objects.describe, old_tips)):
            verdicts = {oid: old[oid] for oid in commits if oid in old}
            if set(old_tips) == tips and len(verdicts) == len(commits):
                return {oid for oid in commits if verdicts[oid]}
            verdicts |= dict.fromkeys(objects.commits(old_tips, tips), False)
            verdicts |= dict.fromkeys(objects.commits(tips, old_tips), True)
    if unknown := commits - verdicts.keys():
        outside = set(objects.commits(unknown, tips))
        verdicts |= {oid: oid not in outside for oid in unknown}
    with contextlib.suppress(OSError):
        document = json.dumps([cut, sorted(tips), {oid: verdicts[oid] for oid in commits}])
        disk.write_file(path, document.encode(), durable=False)
    return {oid for oid in commits if verdicts[oid]}
