"""The arithmetic of a decision: how large a tier is, and what a vote comes to."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar

Tier = Literal["full", "balanced", "light", "skills"]
Choice = TypeVar("Choice")


class Size(NamedTuple):
    deciders: int
    executors: int  # at most


SIZES: dict[Tier, Size] = {"full": Size(3, 3), "balanced": Size(2, 2), "light": Size(1, 1), "skills": Size(3, 5)}


def tier_for(importance: int) -> Tier:
    if importance >= 4:
        return "full"
    return "balanced" if importance == 3 else "light"


def carried(votes: Sequence[Choice], seats: int) -> Choice | None:
    """The choice that has two thirds of the seats, if any. A seat whose member is absent counts against each."""
    return next((choice for choice, count in Counter(votes).items() if 3 * count >= 2 * seats), None)
