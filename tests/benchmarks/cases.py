"""The jobs that are timed. Scripts run beside `laptop`, `desktop` and `origin.git`."""

from tests.benchmarks.measure import Case, Way, shell

SEED_SIZE = "stat -c %s x.seed"
SAME_STATE = """
view() { git -C $1 rev-parse HEAD; git -C $1 status --porcelain %s; git -C $1 diff --full-index HEAD | cksum;
         test -n "%s" || cksum <$1/untracked; }
test "$(view laptop)" = "$(view %s)"
"""
RESET_DESKTOP = """
cd desktop; git reset -q --hard; git clean -fdq; git switch -q --detach origin/HEAD
git branch -qD work 2>/dev/null || :; git stash clear; git status >/dev/null; cd ..
"""
STASH = "git update-ref refs/wip/x $(git stash create)"
HOP_REFS = "+refs/heads/work:refs/heads/work +refs/wip/x:refs/wip/x"
DROP = "git -C laptop update-ref -d refs/wip/x"


def same_state(other, *, untracked=True):
    return SAME_STATE % (("", "", other) if untracked else ("-uno", "skip", other))


def fresh_work(shape):
    """Two unpushed commits, edited files and an untracked one, all new to every receiver."""
    return f"""
cd laptop; git reset -q --hard; git switch -qC work origin/HEAD --no-track; new=$(date +%N)
for n in 1 2; do echo $new $n >notes-$n; git add notes-$n; git commit -qm "step $n"; done
while read -r path; do echo $new >>"$path"; done <../edited
{{ echo $new; head -c {shape.untracked_size} /dev/urandom; }} >untracked; git status >/dev/null; cd ..
"""


def set_up(source, folder, shape, *, keep_packs):
    """Generated repositories keep their packs as they are; real ones are cloned as users would."""
    shell(
        f"""
git clone -q --bare {"" if keep_packs else "--no-local"} "{source}" origin.git
for name in laptop desktop; do git clone -q origin.git $name; done
git -C laptop -c core.quotePath=false ls-files --stage | grep '^100644' | cut -f2 | grep -v '^[".]' >all
awk -v every=$(($(wc -l <all) / {shape.edited})) 'NR % every == 0' all | head -{shape.edited} >edited
sleep 1; for name in laptop desktop; do git -C $name status >/dev/null; done
{fresh_work(shape)}""",
        folder,
    )


def our_hop(shape, name, store):
    return Way(
        f"send + resume, {name}",
        f"export GIT_TELEPORT_STORE={store}; git -C laptop teleport send --json --max-size=4g >sent; git -C desktop teleport resume -q",
        fresh_work(shape) + RESET_DESKTOP,
        same_state("desktop"),
        "grep -o '\"uploaded_bytes\": [0-9]*' sent | cut -d' ' -f2",
        ours=True,
    )


def exported_stash(shape):
    script = f"""
cd laptop; git stash -qu; git stash export --to-ref refs/wip/x; git push -q origin {HOP_REFS}; git stash pop -q --index
cd ../desktop; git fetch -q origin {HOP_REFS}; git stash import refs/wip/x; git switch -q work; git stash pop -q --index"""
    check = f"{DROP}\n{same_state('desktop')}"
    return Way(
        "stash export, push, fetch, import", script, fresh_work(shape) + RESET_DESKTOP, check
    )


def hops(shape, stores, *, has_stash_export):
    before = fresh_work(shape) + RESET_DESKTOP
    ways = [our_hop(shape, name, store) for name, store in stores.items()]
    ways += [exported_stash(shape)] if has_stash_export else []
    refs = HOP_REFS
    apply = "git switch -q work; git stash apply -q --index refs/wip/x"
    lossy = f"{DROP}\n{same_state('desktop', untracked=False)}"
    push = f"cd laptop; {STASH}; git push -q origin {refs}; cd ../desktop; git fetch -q origin {refs}; {apply}"
    bundle = f"cd laptop; {STASH}; git bundle create -q ../x.seed --all; cd ../desktop; git fetch -q ../x.seed {refs}; {apply}"
    ways.append(Way("stash create, push, fetch (loses untracked files)", push, before, lossy))
    unpack = "rm -f $(find desktop/.git/objects/pack -type f -newer x.seed)"
    ways.append(
        Way(
            "bundle --all, fetch (loses untracked files)",
            bundle,
            before,
            f"{lossy}{RESET_DESKTOP}git -C desktop update-ref -d refs/wip/x; git -C desktop reflog expire --expire=now --all; {unpack}",
            SEED_SIZE,
        )
    )
    return Case("hop", ways)


NEW_COMMITS = """
for n in $(seq 20); do
  start=$(git -C {0} rev-parse -q --verify topic$n || git -C {0} rev-parse origin/HEAD)
  printf 'commit refs/heads/topic%s\\ncommitter T <t@example.com> now\\ndata 4\\nstep\\nfrom %s\\n' $n $start
  printf 'M 644 inline notes-%s\\ndata <<END\\n%s\\nEND\\n' $n $(date +%N)
done | git -C {0} fast-import --quiet --date-format=now
"""


def syncs(folder, stores, host):
    """Each way has clones and a remote of its own, which is reached over ssh if there is a `host`."""
    changed, idle, topics = [], [], "'+refs/heads/topic*:refs/heads/topic*'"
    for number, (name, store) in enumerate([*stores.items(), ("git", None)]):
        one, two, bare = f"one{number}", f"two{number}", folder / f"origin{number}.git"
        shell(
            f"git clone -q --bare origin.git {bare}; for name in {one} {two}; do git clone -q {bare} $name;"
            f"git -C $name remote set-url origin {f'{host}:' if host else ''}{bare}; done",
            folder,
        )
        heads = "git -C {} for-each-ref 'refs/heads/topic*'"
        check = f'test "$({heads.format(one)})" = "$({heads.format(two)})"'
        sending, taking = (
            f"git -C {one} push -q origin {topics}",
            f"git -C {two} fetch -q origin {topics}",
        )
        if store:
            sending, taking = (f"git -C {n} teleport sync -q --store {store}" for n in (one, two))
        both, ours = f"{sending}; {taking}", bool(store)
        label = f"sync, {name}" if store else "push, fetch"
        changed.append(Way(label, both, NEW_COMMITS.format(one), check, ours=ours))
        idle.append(Way(label if store else "fetch", taking, check=check, ours=ours))
    return [Case("20 branches", changed), Case("nothing to sync", idle)]


def _creating(name, options, check):
    create = f"git -C laptop seed create -q {options} ../x.seed"
    return [
        Way(
            f"{name}, first time",
            create,
            "rm -f x.seed; git -C laptop seed clean",
            check,
            SEED_SIZE,
            True,
        ),
        Way(f"{name}, later", create, f"{create}; rm x.seed", check, SEED_SIZE, True),
    ]


def full_seed():
    # That these bytes restore exactly is checked by `restoring`.
    check = "git -C laptop bundle verify -q ../x.seed; test $(git bundle list-heads x.seed | wc -l) -gt 2"
    script = f"cd laptop; {STASH}; git bundle create -q ../x.seed --all"
    usual = Way(
        "stash create + bundle --all", script, "rm -f x.seed", f"{DROP}; {check}", SEED_SIZE
    )
    return Case("full", [*_creating("create --scope all", "--scope=all", check), usual])


def ladder():
    script = f"""
cd laptop; {STASH}; fits() {{ test $(stat -c %s ../x.seed) -le 104857600; }}
git bundle create -q ../x.seed --all; fits && exit
git bundle create -q ../x.seed HEAD refs/wip/x; fits && exit
git update-ref refs/wip/x $(git commit-tree -m root refs/wip/x^{{tree}}); git bundle create -q ../x.seed refs/wip/x"""
    usual = Way("bundle all, head, then squashed", script, "rm -f x.seed", DROP, SEED_SIZE)
    return Case("ladder", [*_creating("create", "", "git seed verify x.seed"), usual])


def thin_seed():
    ours = "git -C laptop seed create -q --since=origin/HEAD --max-size=4g ../x.seed"
    usual = f"cd laptop; {STASH}; git bundle create -q ../x.seed HEAD refs/wip/x ^origin/HEAD"
    return Case(
        "thin",
        [
            Way(
                "create --since",
                ours,
                "rm -f x.seed",
                "git -C desktop seed verify ../x.seed",
                SEED_SIZE,
                True,
            ),
            Way(
                "stash create + thin bundle (loses untracked files)",
                usual,
                "rm -f x.seed",
                DROP,
                SEED_SIZE,
            ),
        ],
    )


def restoring():
    before = "rm -rf new; git -C laptop seed create --scope=all ../x.seed"
    usual = "git clone -q x.seed new; cd new; git fetch -q ../x.seed refs/seed/stash; git stash apply -q --index FETCH_HEAD"
    return Case(
        "restore",
        [
            Way("restore", "git seed restore -q x.seed new", before, same_state("new"), ours=True),
            Way("verify", "git seed verify -q x.seed", before, ours=True),
            Way("clone + stash apply", usual, before, same_state("new")),
        ],
    )


def local_job():
    run = "git -C laptop teleport run -q -- true"
    usual = "cd laptop; git worktree add -q --detach ../new; git -C ../new stash apply -q $(git stash create)"
    return Case(
        "run",
        [
            Way(
                "run -- true",
                run,
                check="git -C laptop teleport run -q -- test -f untracked",
                ours=True,
            ),
            Way(
                "worktree add + stash apply",
                usual,
                "rm -rf new; git -C laptop worktree prune",
                "rm -rf new; git -C laptop worktree prune",
            ),
        ],
    )


def ssh_job(host):
    edit = "date +%N >>laptop/$(head -1 edited)"
    run = "git -C laptop teleport run -q --env box --"
    return Case(
        "ssh",
        [
            Way(
                "run --env box -- true", f"{run} true", edit, f"{run} test -f untracked", ours=True
            ),
            Way(
                "rsync -a + ssh true",
                f"rsync -a laptop/ {host}:$PWD/synced; ssh {host} true",
                edit,
                "test -f synced/untracked",
            ),
        ],
    )


def direct_hops(host, shape, *, is_first):
    """To `far`, and then back. Git's way has rsync carry only the files that `status` names."""
    clear = "rm -rf far far-rsync far-git;" if is_first else "git init -q far-git;"
    before = clear + fresh_work(shape)
    ours = f"git -C laptop teleport send --json --to {host}:$PWD/far >sent"
    uploaded = "grep -o '\"uploaded_bytes\": [0-9]*' sent | cut -d' ' -f2"
    make = f"ssh {host} git init -q $to;" if is_first else ""
    pushed = f"""
to=$PWD/far-git; cd laptop; {make} git push -qf {host}:$to work:refs/wip/x
ssh {host} "cd $to; git checkout -qfB work refs/wip/x; git clean -fdq"
git ls-files -zmo --exclude-standard | rsync -a --from0 --files-from=- . {host}:$to"""
    copied = f"rsync -a --delete laptop/ {host}:$PWD/far-rsync"
    ways = [
        Way("send --to", ours, before, same_state("far"), uploaded, ours=True),
        Way("rsync -a", copied, before, same_state("far-rsync")),
        Way("push, checkout, rsync (loses the index)", pushed, before, same_state("far-git")),
    ]
    if is_first:
        cold = f"{before}rm -rf sshd/home/.cache"
        return Case(
            "direct, first", [*ways, ways[0]._replace(name="send --to, new host", before=cold)]
        )
    edit = "date +%N >>far/$(head -1 edited)"
    back = f"git -C laptop teleport resume --from {host}:$PWD/far"
    return Case(
        "direct, again",
        [*ways, Way("resume --from", back, f"{ours}; {edit}", same_state("far"), ours=True)],
    )


def start_up():
    hook = "cd laptop; echo refs/heads/work 1 refs/heads/work 0 | .git/hooks/pre-push origin url"
    return Case(
        "start",
        [
            Way("-h", "git teleport -h", ours=True),
            Way(
                "list",
                "git -C laptop teleport list",
                "git -C laptop teleport send -q --no-untracked",
                ours=True,
            ),
            Way(
                "status --offline",
                "git -C laptop teleport status --offline",
                "git -C laptop teleport status",
                ours=True,
            ),
            Way("inbox", "git -C laptop teleport inbox", ours=True),
            Way(
                "idle pre-push hook",
                hook,
                "git -C laptop teleport hook install",
                "git -C laptop teleport hook uninstall",
                ours=True,
            ),
        ],
    )
