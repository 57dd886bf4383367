"""The arithmetic of a decision: how large a tier is, and what a vote comes to."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

Tier = Literal["full", "balanced", "light", "skills"]
Vote = TypeVar("Vote")


class Size(NamedTuple):
    deciders: int
    executors: int  # at most


SIZES: dict[Tier, Size] = {"full": Size(3, 3), "balanced": Size(2, 2), "light": Size(1, 1), "skills": Size(3, 5)}


def tier_for(importance: int) -> Tier:
    return "full" if importance >= 4 else "balanced" if importance == 3 else "light"


def carried(votes: Sequence[Vote], seats: int) -> Vote | None:
    """What has two thirds of the seats. An empty seat is a vote for nothing."""
    return next((choice for choice, count in Counter(votes).items() if 3 * count >= 2 * seats), None)
