"""How much of a subscription's allowance is used."""

from collections.abc import Iterable

from tri.frozen import Frozen


class Window(Frozen):
    """A span of time over which a plan limits its use."""

    name: str  # its length, such as 5h or 7d
    used: float  # percent
    resets_at: float


def current(windows: Iterable[Window], now: float) -> list[Window]:
    return [window for window in windows if window.resets_at > now]


def merged(known: tuple[Window, ...], read: tuple[Window, ...]) -> tuple[Window, ...]:
    """Builders report side by side, so an older reading may come last. Until its reset a window only fills."""
    windows = {window.name: window for window in known}
    for window in read:
        before = windows.get(window.name)
        is_same_span = before is not None and abs(before.resets_at - window.resets_at) < 60
        if before is None or (window.used > before.used if is_same_span else window.resets_at > before.resets_at):
            windows[window.name] = window
    return tuple(windows.values())
