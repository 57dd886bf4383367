"""Count the primes below 100 million with a segmented sieve, a step at a time."""

import sys
from math import isqrt
from pathlib import Path

LIMIT = 100_000_000
PARTS = 4
RESULTS = Path("results")


def sieve(low, high, divisors):
    """A byte for each number from low up to high: 1 if it is prime."""
    flags = bytearray([1]) * (high - low)
    for divisor in divisors:
        first = max(divisor * divisor, low + -low % divisor)
        flags[first - low :: divisor] = bytes(len(range(first, high, divisor)))
    return flags


def seed():
    high = isqrt(LIMIT) + 1
    flags = sieve(2, high, range(2, isqrt(high) + 1))
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / "seed.txt").write_text("".join(f"{number}\n" for number, flag in enumerate(flags, 2) if flag))


def part(number):
    size = LIMIT // PARTS
    high = int(number) * size
    divisors = map(int, (RESULTS / "seed.txt").read_text().split())
    (RESULTS / f"part-{number}.txt").write_text(f"{sieve(max(2, high - size), high, divisors).count(1)}\n")


def total():
    count = sum(int(path.read_text()) for path in RESULTS.glob("part-*.txt"))
    (RESULTS / "total.txt").write_text(f"{count}\n")


if __name__ == "__main__":
    {"seed": seed, "part": part, "total": total}[sys.argv[1]](*sys.argv[2:])
