"""What a receiver accepts, and so what a sender may write. docs/security.md states them."""

from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.units import GIB, MIB, format_size

MAX_HEADER_SIZE = MAX_MANIFEST_SIZE = 16 * MIB
MAX_METADATA_OBJECT = 256 * MIB  # commits, trees and tags, which git holds in memory whole
MAX_RAW_SIZE = 64 * MIB  # a file whose line ends are carried beside its blob
MAX_PATH_LENGTH, MAX_FOLDER_DEPTH = 4096, 256
MAX_REMOTES = 256
MAX_LARGE_DELTAS = 4096  # that are streamed; git applies any more
MAX_SUBMODULES, MAX_SUBMODULE_DEPTH = 4096, 8
DEFAULT_UNPACKED_SIZE = 4 * GIB
EXPANSION = 256  # allowed on top, for each byte of the seed


def unfolded_size_limit(distinct_size: int) -> int:
    """For trees, each counted as often as it occurs. A file takes about 40 bytes of tree."""
    return min(8 * MIB + 50 * distinct_size, 256 * MIB)


def unpacked_size_limit(config: Config) -> int:
    return config.size("seed.maxUnpackedSize", DEFAULT_UNPACKED_SIZE)


def too_large_unpacked(limit: int) -> Failure:
    return Failure(
        "too_large",
        f"the seed expands to more than {format_size(limit)}",
        hint="if you trust it, raise seed.maxUnpackedSize",
    )
