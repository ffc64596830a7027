"""Sizes, durations and counts as people write and read them."""

import re

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
_SIZE_UNITS = {"": 1, "k": KIB, "m": MIB, "g": GIB, "t": 1 << 40}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_size(text: str) -> int:
    """Bytes in `100k`, `1.5G` or `20MiB`. Units are binary, as in git's config."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([kmgt]?)(?:i?b)?", text.strip().lower())
    if not match:
        raise ValueError(f"'{text}' is not a size such as 500k, 100M or 2G")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def parse_duration(text: str) -> float:
    """Seconds in `90`, `30s`, `10m`, `2h`, `7d` or `4w`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smhdw]?)", text.strip().lower())
    if not match:
        raise ValueError(f"'{text}' is not a duration such as 30s, 10m, 2h or 7d")
    return float(match[1]) * _SECONDS[match[2]]


def format_size(size: int) -> str:
    for unit, scale in (("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return counted(size, "byte")


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h {minutes}m" if hours else f"{minutes}m {int(seconds % 60)}s"


def format_age(seconds: float) -> str:
    for unit in ("week", "day", "hour", "minute"):
        if seconds >= _SECONDS[unit[0]]:
            return f"{counted(int(seconds // _SECONDS[unit[0]]), unit)} ago"
    return "just now"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
