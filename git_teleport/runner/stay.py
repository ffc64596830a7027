"""One job's use of a checkout: claiming it, furnishing it for the command, and leaving it."""

import contextlib
import itertools
import os
import time
from collections.abc import Iterator

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.repo.checkout import Checkout
from git_teleport.runner import chain, links, tenancy
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import checkouts_home
from git_teleport.runner.warm_checkout import Started, WarmCheckout

_RECORDS_LAST = 14 * 86400


@contextlib.contextmanager
def free_checkout(
    folder: Folder, spec: JobSpec, image: str | None = None
) -> Iterator[WarmCheckout]:
    """`image` is for a runner that is in the job's container itself."""
    image, home = image or spec.context.image, checkouts_home() / spec.checkout_key
    inherited = chain.inherited_root(folder, spec, image)
    roots = (home / chain.root_name(image, number) for number in itertools.count(1))
    for root in [inherited] if inherited else roots:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(disk.locked(root / "lock", wait=bool(inherited)))
            except BlockingIOError:
                continue
            if inherited or not chain.is_reserved(root):
                yield WarmCheckout(root.resolve(), spec)
                return


class Stay:
    """Make one before anything in the checkout changes."""

    def __init__(self, folder: Folder, spec: JobSpec, warm: WarmCheckout) -> None:
        self._folder, self._warm, after = folder, warm, spec.context.after
        self._earlier = folder.sibling(after) if after else None
        self._theirs = chain.intact_tenancy(self._earlier) if self._earlier else None
        self._rescue, self.notes = warm.rescue.earlier, list[str]()
        self._record = folder if folder.id == spec.id else _lasting_copy(folder, spec)
        tenancy.take_over(warm.root, self._record)
        if spec.context.fresh:
            warm.clear()

    @contextlib.contextmanager
    def furnished(self, checkout: Checkout) -> Iterator[None]:
        """What is written meanwhile is the job's, and the time is its duration."""
        folder, warm = self._folder, self._warm
        course = folder.course()._replace(host=os.uname().nodename, checkout=str(warm.top))
        with contextlib.ExitStack() as linked:
            try:
                linked.enter_context(links.placed(checkout, folder.provisions(), self._rescue))
            except (Failure, OSError):
                warm.vacate(checkout)
                raise
            tenancy.begin(warm.root, warm.top, self._record, since=self._inherited_since)
            folder.note_course(course := course._replace(started_at=time.time()))
            yield
        with contextlib.suppress(OSError):  # a full disk must not cost the job its changes
            for each in {folder, self._record}:
                each.note_course(course._replace(ended_at=time.time()))
            self._forget_replaced_links(checkout)

    def _forget_replaced_links(self, checkout: Checkout) -> None:
        """Or `cp` would give the host's files for the job's."""
        given = self._record.provisions()
        if names := links.replaced(checkout, given):
            kept = {name: target for name, target in given.links.items() if name not in names}
            self._record.provide(given._replace(links=kept))
            self.notes.append(
                f"it replaced the link {', '.join(names)}, so what it wrote there is only "
                f"in {checkout.top}"
            )

    def with_earlier_changes(self, started: Started) -> tuple[Started, Result | None]:
        """Those of the job that it follows, which setup must see. Or else why it cannot run."""
        if not ((earlier := self._earlier) and (theirs := self._theirs)):
            return started, None
        try:
            tree = chain.merge_changes(
                earlier, theirs, started.checkout, started.snapshot.files_tree
            )
        except (Failure, OSError) as error:
            return started, Result.of_failure(Failure.of(error))
        return started._replace(snapshot=started.snapshot._replace(files_tree=tree)), None

    def inherit(self, checkout: Checkout) -> Result | None:
        """The ignored files of the job that it follows. Returns a result if it cannot have them."""
        if not ((earlier := self._earlier) and (theirs := self._theirs)):
            return None
        try:
            if not self._inherited_since:
                chain.copy_ignored(theirs, checkout, self._rescue)
        except (Failure, OSError) as error:
            return Result.of_failure(Failure.of(error))
        chain.release(earlier, self._folder)
        if earlier.ending().submodules:
            self.notes.append(f"it did not see what job {earlier.id} changed in submodules")
        return None

    def leave(self) -> None:
        with contextlib.suppress(OSError):  # a follower would say what it lacks
            chain.keep_changes(self._warm.root, self._folder)

    @property
    def _inherited_since(self) -> int | None:
        """If it has taken over the checkout of the job that it follows, when that began."""
        theirs = self._theirs
        return theirs.began if theirs and theirs.root == str(self._warm.root) else None


def _lasting_copy(folder: Folder, spec: JobSpec) -> Folder:
    """Of what `cp` needs to know about a worker's job."""
    (record := tenancy.lasting_folder(spec.id)).prepare(spec)
    record.provide(folder.provisions())
    for old in record.path.parent.glob("*/course"):  # which is written when a job ends
        with contextlib.suppress(OSError):
            if time.time() - old.stat().st_mtime > _RECORDS_LAST:
                disk.remove(old.parent)
    return record
