"""Telling whoever listens why a request takes long. Every command imports this, so it is light."""

from collections.abc import Callable

listeners: list[Callable[[str], None]] = []
