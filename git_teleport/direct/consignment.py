"""The files that a giver sends: seeds of what the taker lacks, and a conversation."""

import os
from pathlib import Path
from typing import NamedTuple

from git_teleport.direct.errand import GiveOptions, Holdings
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.create import Ladder
from git_teleport.session.send import Sending, packed_conversation
from git_teleport.session.shipment import Shipment, shipment_beyond


class Consignment(NamedTuple):
    shipment: Shipment
    files: dict[str, Path]  # in the order that they go; a base is named by its tip
    notes: list[str]
    footing: tuple[str, ...]  # the trees that the seed leans on


def consign(
    captured: Capture, holdings: Holdings, options: GiveOptions, scratch: Path
) -> Consignment:
    """Raises Refusal if a commit or the conversation holds a secret."""
    checkout, files, notes = captured.checkout, {}, []
    how = Sending(transcript=options.transcript, redact=options.redact, memory=options.memory)
    if talk := packed_conversation(checkout, how, scratch, encrypted=False):
        from git_teleport.agents.conversation import repack_for_any_python

        repack_for_any_python(talk.path, talk.path)
        files["conversation"], notes = talk.path, talk.notes
    # No store has to hold it, so the history is not cut down unless that is asked for.
    ladder = Ladder.chosen(checkout.config, options.scope or "head", options.max_size, "head")
    had = _thinness(holdings, captured, b"")
    shipment = shipment_beyond(had, captured, ladder, scratch, is_cut=b"" in holdings.shallow)
    squashed_base = shipment.bases[0].tip if shipment.base_is_squashed else None
    refuse_committed_secrets(captured, shipment.seed.manifest.scope, squashed_base, _commits(had))
    # The bases come last, so that the taker can refuse before they have crossed.
    files |= {"seed": shipment.path} | {link.tip: Path(link.file) for link in shipment.bases}
    return Consignment(shipment, files, notes, had.trees)


def _thinness(holdings: Holdings, captured: Capture, path: bytes) -> Thinness:
    since, inner = captured.objects.among("commit", holdings.commits.get(path, ())), {}
    for each in captured.submodules:
        had = _thinness(holdings, each.capture, whole := os.path.join(path, each.path))
        needed = {*each.capture.snapshot.commits, *each.gitlinks}
        if whole not in holdings.shallow or needed <= set(had.since):
            inner[each.path] = had
    trees = () if path else captured.objects.among("tree", holdings.trees)
    return Thinness(since, trees=trees, checked_out=next(iter(since), None), submodules=inner)


def _commits(had: Thinness) -> list[str]:
    return [*had.since, *(oid for inner in had.submodules.values() for oid in _commits(inner))]
