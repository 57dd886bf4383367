"""What other tools' status words mean for a run."""

import re
import unicodedata
from enum import Enum


class State(Enum):
    OPEN = "open"
    STARTED = "already started"
    BLOCKED = "blocked"  # open if the plan says by what
    DONE = "done"
    CANCELLED = "cancelled"
    DEFERRED = "deferred"
    UNKNOWN = "of unknown status"


_WORDS = {
    State.OPEN: "open pending todo new ready backlog planned queued notstarted reopened next "
    "readyfordev readyforagent 待办 未开始",
    State.STARTED: "inprogress doing wip active started ongoing hooked review inreview needsreview 进行中",
    State.BLOCKED: "blocked waiting",
    State.DONE: "done closed complete completed finished resolved merged shipped fixed implemented 完成 已完成 完了",
    State.CANCELLED: "cancelled canceled wontdo wontfix abandoned dropped rejected obsolete duplicate superseded "
    "skipped archive archived tombstone deleted removed retired notneeded 已取消",
    State.DEFERRED: "deferred postponed onhold paused later someday icebox draft pinned outofscope future",
}
DONE_BOXES = frozenset("xX✓✔✅☑")
DONE_KEYS = ("passes", "completed", "done", "complete", "passed", "passing", "isdone", "iscompleted", "implemented")
_STATES = {word: state for state, words in _WORDS.items() for word in words.split()}


def state_of(status: str) -> State:
    """Case, spacing, decoration and a remark do not count: `✅ Done (in March)` is done. No status is open."""
    if not status.strip():
        return State.OPEN
    word = re.split(r"(?<=\w) ?[(（]| [-–—] ", status, maxsplit=1)[0]
    word = unicodedata.normalize("NFKC", word)
    return _STATES.get(re.sub(r"[\W_]", "", word).casefold(), State.UNKNOWN)


def is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes")


def rank_of(priority: object) -> float:
    """Lower goes first: `1`, `P1` or `high`. A task without a priority goes last."""
    if number := re.fullmatch(r"[pP]?(-?[0-9]{1,9}(?:\.[0-9]+)?)", str(priority)):
        return float(number[1])
    return {"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}.get(str(priority).lower(), 1e10)
