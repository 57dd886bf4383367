"""Durations and counts as people type and read them."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_UNIT = "ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?"
_PART = rf"(\d{{1,9}}(?:\.\d+)?)\s*({_UNIT})(?![a-z])\s*"


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `20m` or `1h30m`. A bare number is seconds."""
    typed = text.strip().lower()
    if re.fullmatch(r"[\d.]+", typed):
        typed += "s"
    if not re.fullmatch(f"(?:{_PART})+", typed):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 20m or 2h")
    return sum(float(number) * _seconds_in(unit) for number, unit in re.findall(_PART, typed))


def _seconds_in(unit: str) -> float:
    return _SECONDS["ms" if unit.startswith(("ms", "mil")) else unit[0]]


def parse_count(text: str) -> int:
    """The number in `250000`, `250k` or `1.5M`."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)([kmb]?)", text.strip().lower().replace("_", ""))
    if not match:
        raise ValueError(f"{text!r} is not a count; write it like 50000, 250k or 2M")
    return round(float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}[match[2]])


def parse_percent(text: str) -> float:
    """The 80 in `80%` or `80`. A number below 1 is refused, as `0.8` may mean either 80% or 0.8%."""
    match = re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%?", text.strip())
    if not (match and 1 <= float(match[1]) <= 100):
        raise ValueError(f"{text!r} is not a share from 1% to 100%; write it like 80%")
    return float(match[1])


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 1:
        return f"{rest}s"
    return f"{minutes}m" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def format_count(count: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= size:
            decimals = 1 if count < 10 * size else 0
            return f"{count / size:.{decimals}f}{suffix}"
    return str(count)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
