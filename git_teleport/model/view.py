"""What a checkout has besides its work, which a job on that work is to see as well."""

from collections.abc import Iterator
from typing import NamedTuple

from git_teleport.repo.refnames import is_valid_ref

LFS_SETTINGS = ("lfs.fetchinclude", "lfs.fetchexclude")
_LONGEST_NAME = 255


class View(NamedTuple):
    folder: str = ""  # the name of the checkout's own
    live_paths: tuple[str, ...] = ()  # the user's work trees, from which no code may be loaded
    # Personal ignore rules, for "." and each submodule. With none, the host's own apply.
    ignore: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    attributes: str = ""  # .git/info/attributes, which overrides .gitattributes
    default_attributes: str = ""  # core.attributesFile, which yields to it
    clean_filters: tuple[str, ...] = ()  # their names: what they would strip comes back whole
    settings: dict[str, str] = {}  # noqa: RUF012 (never mutated) among LFS_SETTINGS
    lfs_pulled: tuple[str, ...] = ()  # files that those exclude, but that the user has
    # Packs of refs, oldest first. With None, the job has the refs of whatever lends it history.
    ref_file_ids: tuple[str, ...] | None = None
    symbolic_refs: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    annexed: dict[str, str] = {}  # noqa: RUF012 (never mutated) from git-annex key to file id

    @property
    def file_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(self.ref_file_ids or ()), *self.annexed.values()]))

    @property
    def changes_result(self) -> bool:
        rules = (*self.ignore.values(), self.attributes, self.default_attributes)
        return any((*rules, self.settings))

    def mistakes(self) -> Iterator[str]:
        if self.folder and not is_folder_name(self.folder):
            yield "its 'folder' is not the name of one"
        if not all(path.startswith("/") and "\0" not in path for path in self.live_paths):
            yield "its 'live_paths' are not absolute"
        if not set(self.settings) <= set(LFS_SETTINGS):
            yield f"its 'settings' may be only {' and '.join(LFS_SETTINGS)}"
        if any(
            "\0" in text
            for text in (*self.settings.values(), *self.lfs_pulled, *self.clean_filters)
        ):
            yield "it has a NUL in a setting or a path"
        if not all(each.replace("_", "").isalnum() for each in self.file_ids):
            yield "its 'ref_file_ids' or 'annexed' are not ids of files"
        if not all(map(is_valid_ref, (*self.symbolic_refs, *self.symbolic_refs.values()))):
            yield "its 'symbolic_refs' are not names that git accepts"


def is_folder_name(name: str) -> bool:
    is_short = len(name.encode(errors="replace")) <= _LONGEST_NAME
    return is_short and name.lower() not in ("", ".", "..", ".git") and not {*name} & {*"/\0\n"}
