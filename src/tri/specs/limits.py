"""How large a plan may be."""

from tri.errors import Refusal

SPEC_BYTES = 512 * 1024
PLAN_BYTES = 64 * 1024 * 1024
TASKS = 100_000
DEPTH = 32
RANGE_EDGES = 1_000_000
JOIN_EDGES = 1000  # for m tasks to wait for n takes m * n edges; past this many they wait through one task
PIECES = 5_000_000  # lines or values in one file, since each takes far more memory than its few bytes of text


def size_limit(limit: int) -> str:
    return "the limit of 512 KB for a spec" if limit == SPEC_BYTES else "the limit of 64 MB for a plan"


def too_large(limit: int) -> str:
    return f"over {size_limit(limit)}; split it, or link to the bulk"


def check_task_count(count: int, where: object) -> None:
    if count > TASKS:
        raise Refusal(f"{where}: more than the limit of {TASKS:,} tasks; split the plan")
