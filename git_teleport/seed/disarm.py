"""Making someone else's paused operation safe to continue: only what is known to be inert stays."""

import os
import re
import shlex

from git_teleport.errors import BadSeed
from git_teleport.repo.refnames import is_valid_branch, is_valid_ref
from git_teleport.seed import operation as state
from git_teleport.seed.operation import Operation
from git_teleport.units import counted

_KNOWN_FILES = re.compile(
    rf"{'|'.join(state.FILES)}|sequencer/(head|todo|opts|abort-safety)"
    r"|rebase-(merge|apply)/(head-name|onto|orig-head|autostash|quiet|verbose|signoff|patch"
    r"|author-script|allow_rerere_autoupdate|strategy|strategy_opts|gpg_sign_opt)"
    r"|rebase-merge/(git-rebase-todo|done|msgnum|end|interactive|message|stopped-sha|amend|dropped"
    r"|message-squash|message-fixup|current-fixups|rewritten-list|rewritten-pending|squash-onto"
    r"|refs-to-delete|update-refs|cdate_is_adate|ignore_date|(drop|keep)_redundant_commits"
    r"|(no-)?reschedule-failed-exec)"
    r"|rebase-apply/([0-9]{4,9}|next|last|applying|rebasing|threeway|sign|utf8|keep|messageid"
    r"|scissors|quoted-cr|apply-opt|abort-safety|final-commit|info|msg|original-commit|rewritten"
    r"|dirtyindex|rerere-autoupdate)"
)
_INERT_TODO_LINE = re.compile(
    rb"[ \t]*(#.*|(p|pick|revert|r|reword|e|edit|s|squash|f|fixup|d|drop|b|break|noop|l|label"
    rb"|t|reset|m|merge|(u|update-ref)(?= refs/heads/))([ \t].*)?)?\r?"
)
# Any other strategy is a program, git-merge-NAME.
_STRATEGIES = rb"(ort|recursive|resolve|octopus|ours|subtree)"
_INERT_SEQUENCER_OPTION = re.compile(
    rb"\s*(\[options\]|strategy = %s|(no-commit|edit|signoff|record-origin|allow-[a-z-]+|mainline"
    rb"|(keep|drop)-redundant-commits|strategy-option|gpg-sign|default-msg-cleanup) =[^\\]*)?"
    % _STRATEGIES
)
_INERT_APPLY_OPTION = re.compile(
    r"--whitespace=[a-z-]+|--ignore-(space-change|whitespace)|-[Cp]\d+|--reject|-q"
    r"|--(in|ex)clude=.*|--directory=(?!.*\.\.)[\w][\w./-]*"
)


def disarm(operation: Operation) -> tuple[Operation, list[str]]:
    """The operation as it may be written, and a note for each thing that was taken out."""
    for name in operation.refs:
        is_label = name.startswith(state.LABELS) and is_valid_ref(name)
        if not (name in state.PSEUDO_REFS or is_label or is_valid_branch(name)):
            raise BadSeed(f"the seed's paused operation names the ref '{name}'")
    if not set(operation.refs.values()) <= set(operation.commits):
        raise BadSeed("the seed's paused operation names a commit that it does not list")
    files, notes = {}, []
    for name, content in operation.files.items():
        if name == "rebase-merge/git-rebase-todo.backup":
            continue
        if not _KNOWN_FILES.fullmatch(name) or not _is_inert(name, content, operation):
            notes.append(f"left '{name}' out of the paused {operation.name}")
            continue
        files[name] = content
        if name in state.TODO_LISTS:
            lines = content.split(b"\n")
            live = {line for line in lines if not _INERT_TODO_LINE.fullmatch(line)}
            files[name] = b"\n".join(b"# " + line if line in live else line for line in lines)
            if live and name != "rebase-merge/done":
                count = counted(sum(line in live for line in lines), "exec line")
                notes.append(f"commented out {count}; see 'git rebase --edit-todo'")
    return operation._replace(files=files), notes


def _is_inert(name: str, content: bytes, operation: Operation) -> bool:
    # Split as bytes: as text, parts of a ref's name may pass for spaces or line breaks.
    text, lines = os.fsdecode(content), [os.fsdecode(line) for line in content.splitlines()]
    match name.rpartition("/")[2]:
        case "strategy":
            return bool(re.fullmatch(_STRATEGIES + rb"\n?", content))
        case "opts":
            return all(map(_INERT_SEQUENCER_OPTION.fullmatch, content.split(b"\n")))
        case "gpg_sign_opt":
            return text.startswith("-S")
        case "apply-opt":
            try:
                return all(map(_INERT_APPLY_OPTION.fullmatch, shlex.split(text)))
            except ValueError:
                return False
        case "head-name":  # these move or delete refs when the rebase ends
            return os.fsdecode(content.strip()) in ("detached HEAD", *operation.branches)
        case "update-refs":
            return all(map(is_valid_branch, lines[::3]))
        case "refs-to-delete":
            return all(ref.startswith(state.LABELS) and is_valid_ref(ref) for ref in lines)
    return True
