"""What is left of the engines' plans, in words."""

from collections.abc import Iterable

from tri.core.quota import Window
from tri.views.wording import clock

_DAY = 24 * 3600


def left(windows: Iterable[Window], now: float) -> str:
    """`58% left of 5h (resets 18:20), 90% left of 7d (resets 2027-01-09T08:00)`."""
    return ", ".join(
        f"{max(0, 100 - window.used):.0f}% left of {window.name} "
        f"(resets {clock(window.resets_at, dated=window.resets_at - now > _DAY)})"
        for window in windows
    )
