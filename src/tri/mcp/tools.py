"""The tools. Each runs a `tri` command, whose parameters give its arguments their types and descriptions."""

from typing import NamedTuple

WAIT = 50  # seconds: some clients give up on a call after a minute
_DETACHED = "--detach", "--no-open"
_BY_MCP = ("--through=mcp",)
_OF_PROTOCOLS = "context feedback resume max_cost"


class Tool(NamedTuple):
    arguments: str  # each names one of the command's parameters or flags
    description: str = ""  # by default, the command's own
    flags: tuple[str, ...] = ()  # that it is always given
    defaults: dict[str, object] | None = None  # where they differ from the command's
    command: str = ""  # by default, the tool's name


READ_ONLY = {
    "preview": Tool(
        "path only",
        "Check the specs and show their graph. Writes nothing.",
        ("--dry-run",),
        command="dispatch",
    ),
    "wait": Tool(
        "timeout dir run",
        "Block until the run ends or wants a decision, then give its signal and digest. On RUNNING, call again.",
        defaults={"timeout": WAIT},
    ),
    "status": Tool("task dir run", "Show the run; or why one task is where it is, with its failed check or answer."),
    "logs": Tool("task lines dir run"),
    "diff": Tool("task stat dir run", defaults={"stat": True}),
    "report": Tool("dir run"),
    "runs": Tool("dir", command="list"),
}
CHANGING = {
    "dispatch": Tool(
        "path concurrency engine approval_mode gate only sample resume retry_failed retry force review allow_dirty "
        "in_place branch pr max_tokens max_cost max_time max_quota",
        "Start or resume a run in the background, and return its id. It outlives this server. Call wait next.",
        _DETACHED,
    ),
    "steer": Tool("task text dir run", flags=_BY_MCP),
    "kill": Tool("task dir run", flags=_BY_MCP),
    "skip": Tool("task dir run", flags=_BY_MCP),
    "retry": Tool("task dir run", "Reopen a failed task of a live run. After its end, use dispatch's retry.", _BY_MCP),
    "approve": Tool(
        "task dir run",
        "Let a task start that needs approval, or accept work that review holds back. Get the user's consent first.",
        _BY_MCP,
    ),
    "add": Tool("files dir run", flags=_BY_MCP),
    "stop": Tool("dir run", flags=_BY_MCP),
    "revise": Tool(
        "task text max_tokens max_cost dir run",
        "Ask for a change to a task that has succeeded. It is checked, and lands as a further commit. Call wait next.",
        _DETACHED,
    ),
    "apply": Tool("branch dir run"),
    "pr": Tool(
        "branch base title draft dry_run follow dir run",
        "Push the branch that an ended run delivered to, and open or update its pull request. Only if the user asks. "
        "If follow is still waiting, call again.",
        (f"--timeout={WAIT - 10}",),
    ),
    "undo": Tool("task dir run"),
    "plan": Tool(
        f"goal source dispatch out branch {_OF_PROTOCOLS}",
        "Have a planner write task specs for a goal (1 call). Worth it if you have not read the code yourself.",
        _DETACHED,
    ),
    "decide": Tool(
        f"question options tier {_OF_PROTOCOLS}",
        "Have a question researched and voted on (5 to 17 calls). Worth it for a choice that is costly to reverse.",
        _DETACHED,
    ),
    "debate": Tool(
        f"problem {_OF_PROTOCOLS}",
        "Have experts design and critics attack (6 to 37 calls). Worth it for a hard design with no options yet.",
        _DETACHED,
    ),
    "investigate": Tool(
        f"case question {_OF_PROTOCOLS}",
        "Have a team find out why, by evidence (5 to 13 calls). Worth it once your own look at a fault has failed.",
        _DETACHED,
    ),
    "govern": Tool(
        f"request branch {_OF_PROTOCOLS}",
        "Have a change audited, signed, built and verified (5 to 18 calls, and builders). Worth it if it is risky.",
        _DETACHED,
    ),
}
