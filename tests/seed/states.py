"""Working states that must arrive exactly. Each script runs in a fresh clone with two commits."""

from typing import NamedTuple

WIP = "echo staged >>a; git add a; echo unstaged >>a; echo new >untracked;"
COMMIT = "git add -A; git commit -qm change;"
FORK = (
    "git switch -qc side; echo side >a; git commit -qam first; echo more >more; git add more;"
    "git commit -qm second; git switch -q main; echo main >a; git commit -qam ours;"
)
RESOLVE = "echo resolved >a; git add a;"
ROT13 = "for way in clean smudge; do git config --global filter.r.$way 'tr a-z n-za-m'; done;"
LFS = "git lfs install --skip-repo >/dev/null; git lfs track '*.bin' >/dev/null;"


class State(NamedTuple):
    script: str
    afterwards: str = "true"  # must succeed where the work arrives
    needs: str | None = None  # a git command that must work for the state to be possible


STATES = {
    "clean": State("true"),
    "staged, modified and untracked": State(WIP),
    "unpushed commits on a new branch": State(f"git switch -qc topic/x; {WIP}{COMMIT}{WIP}"),
    "detached": State(f"git switch -q --detach; {WIP}{COMMIT}{WIP}"),
    "orphan branch with no commit": State("git switch -q --orphan pages; echo p >p; git add p"),
    "orphan branch": State(f"git switch -q --orphan pages; echo p >p; {COMMIT} echo q >>p"),
    "deleted": State("rm -r a d; git rm -q b"),
    "everything deleted": State("git rm -qr ."),
    "removed from the index only": State("git rm -q --cached a; echo changed >a"),
    "added, then deleted": State("echo n >n; git add n; rm n"),
    "staged, then edited back": State("echo other >a; git add a; echo a >a"),
    "renamed": State("git mv d moved; git mv a e/a"),
    "intent to add": State("echo n >'n*'; echo m >nm; : >empty; git add -N 'n\\*' empty"),
    "intent to add, deleted": State("mkdir n; echo n >n/n; git add -N n; rm -r n"),
    "intent to add over HEAD": State("git rm -q --cached a; git add -N a"),
    "modes": State(
        "chmod +x a b; git add b; echo t >tool; chmod 700 tool", "stat -c %a tool | grep 700"
    ),
    "symlinks": State(f"ln -s a l; {COMMIT} ln -sfn /nowhere l; rm b; ln -s d b; ln -s .. up"),
    "a directory becomes a symlink": State("rm -r d; ln -s e d"),
    "files and directories swap": State("rm -r a d; mkdir a; echo z >a/z; echo d >d"),
    "files and directories swap, staged": State(
        "rm -r a d; mkdir a; echo z >a/z; echo d >d; git add -A"
    ),
    "odd names": State(
        "for n in $'\\xff' $'a\\nb' '\"q\\' ' -x ' ':(top)' '日本'; do echo 1 >\"./$n\"; done;"
        f'{COMMIT} for n in *; do test -d "./$n" || echo 2 >>"./$n"; done; echo u >$\'u\\r\''
    ),
    "an ignore rule with an exception": State(
        "echo '*.o' >.gitignore; echo '!k.o' >d/.gitignore; echo k >d/k.o"
    ),
    "an ignored file that is staged": State(
        "echo '*.o' >.gitignore; echo o >f.o; git add -f f.o; echo p >>f.o"
    ),
    "CRLF that an attribute normalises": State(
        f"echo '* text=auto' >.gitattributes; {COMMIT} printf 'a\\r\\nb\\n' >a; printf 'n\\r\\n' >n"
    ),
    "CRLF that was committed": State(
        f"printf 'a\\r\\n' >a; {COMMIT} echo '* text=auto' >.gitattributes; {COMMIT} printf 'b\\r\\n' >>a",
        "git diff --numstat | grep '^1.0'",
    ),
    "eol=crlf": State(f"echo 'n text eol=crlf' >.gitattributes; {COMMIT} printf 'n\\r\\n' >n"),
    "UTF-16": State(
        "echo 'w working-tree-encoding=UTF-16LE' >.gitattributes; printf 'w\\0\\n\\0' >w"
    ),
    "a clean filter": State(
        f"{ROT13} echo '*.s filter=r' >.gitattributes; echo one >k.s; {COMMIT} echo two >>k.s"
    ),
    "LFS": State(
        f"{LFS} echo 1 >f.bin; echo 2 >g.bin; {COMMIT} echo 3 >>f.bin; echo 4 >h.bin",
        needs="lfs version",
    ),
    "a split index": State(
        f"git config core.splitIndex true; git update-index --split-index; {WIP}"
    ),
    "a replaced commit": State(f"git replace --graft HEAD; {WIP}", "git rev-parse HEAD~"),
    "a conflict with no operation": State(
        "echo 1 >a; git stash -q; echo 2 >a; git commit -qam 2; git stash pop || :"
    ),
    "merge": State(
        f"{FORK} git merge side || :", f"{RESOLVE} git commit -q --no-edit; git rev-parse HEAD^2"
    ),
    "merge with an autostash": State(
        f"{FORK} echo saved >>b; git merge --autostash side || :", "git merge --abort; grep saved b"
    ),
    "squashed merge": State(
        f"{FORK} git merge --squash -X theirs side",
        "git commit -q --no-edit; git log -1 | grep Squashed",
    ),
    "merge where one side deleted": State(
        f"{FORK} git rm -q a; git commit -qm gone; git merge side || :"
    ),
    "rebase": State(
        f"{FORK} git switch -q side; git rebase main || :",
        f"{RESOLVE} git rebase --continue; test -f more; git branch --show-current | grep -x side",
    ),
    "rebase to abort, with an autostash": State(
        f"{FORK} git switch -q side; echo saved >>b; git rebase --autostash main || :",
        "git rebase --abort; grep side a; grep saved b",
    ),
    "rebase with apply": State(
        f"{FORK} git switch -q side; git rebase --apply main || :",
        f"{RESOLVE} git rebase --continue; test -f more",
    ),
    "rebase of merges": State(
        f"{FORK} git switch -qc both side~; echo m >m; {COMMIT} git merge -q --no-ff side;"
        "git rebase --rebase-merges main || :",
        f"{RESOLVE} git rebase --continue; git rev-parse HEAD^2",
    ),
    "rebase that updates refs": State(
        f"{FORK} git branch lower side~; git switch -q side; git rebase --update-refs main || :",
        f"{RESOLVE} git rebase --continue; test $(git rev-parse lower) = $(git rev-parse side~)",
    ),
    "rebase stopped to edit": State(
        f"{FORK} git switch -q side; GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -i HEAD~2; echo e >>b",
        "git add b; git rebase --continue; git log --oneline | wc -l | grep -x 4",
    ),
    "rebase with exec": State(
        f"{FORK} git switch -q side; git rebase -x 'touch ran' main || :",
        f"{RESOLVE} git rebase --continue; test -f more; test ! -e ran",
    ),
    "cherry-picks": State(
        f"{FORK} git cherry-pick -x side~ side || :",
        f"{RESOLVE} git cherry-pick --continue; test -f more; git log -1 | grep 'cherry picked'",
    ),
    "revert": State(
        f"echo 1 >a; {COMMIT} echo 2 >a; {COMMIT} git revert HEAD~ || :",
        "git revert --abort; grep 2 a",
    ),
    "am": State(
        f"{FORK} git format-patch --stdout side~2..side | git am -3 || :",
        f"{RESOLVE} git am --continue; test -f more",
    ),
}
