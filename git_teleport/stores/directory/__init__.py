"""A store in a plain directory, which may be on NFS or in a synced folder.

It takes no locks, and files may arrive in any order and any time later. docs/directory-store.md has
the layout, and says why nothing that is still on its way can lose its files.
"""

from git_teleport.stores.directory.store import DirectoryStore

__all__ = ["DirectoryStore"]
