"""A tool for each protocol. Its signature and docstring are what the agent reads."""

from typing import Annotated, Literal

from pydantic import Field

from tri.errors import Refusal
from tri.mcp.tools import flag_words, run_command
from tri.runs import layout

Context = Annotated[tuple[str, ...], Field(description="Files or folders to show the members.")]
Feedback = Annotated[str | None, Field(description="Carry on with the latest such run, telling every later role this.")]
Resume = Annotated[bool, Field(description="Carry on with the latest such run.")]
Dollars = Annotated[float | None, Field(description="US dollars.")]


def plan(
    goal: str = "",
    source: Annotated[str | None, Field(description="Plan from this run's report, this case, or `latest`.")] = None,
    dispatch: Annotated[bool, Field(description="Build the specs too, batch after batch.")] = False,
    out: str | None = None,
    branch: str | None = None,
    context: Context = (),
    feedback: Feedback = None,
    resume: Resume = False,
    max_cost: Dollars = None,
) -> str:
    """Have a planner write task specs for a goal (1 call). Worth it if you have not read the code yourself."""
    own = {"from": source, "dispatch": dispatch, "out": out, "branch": branch}
    return _start("plan", [goal], context, feedback, resume, max_cost, **own)


def decide(
    question: str = "",
    options: Annotated[tuple[str, ...], Field(description="Default: the deciders propose some.")] = (),
    tier: Literal["full", "balanced", "light"] | None = None,
    context: Context = (),
    feedback: Feedback = None,
    resume: Resume = False,
    max_cost: Dollars = None,
) -> str:
    """Have a question researched and voted on (5 to 17 calls). Worth it for a choice that is costly to reverse."""
    return _start("decide", [question], context, feedback, resume, max_cost, option=options, tier=tier)


def debate(
    problem: str = "",
    context: Context = (),
    feedback: Feedback = None,
    resume: Resume = False,
    max_cost: Dollars = None,
) -> str:
    """Have experts design and critics attack (6 to 37 calls). Worth it for a hard design with no options yet."""
    return _start("debate", [problem], context, feedback, resume, max_cost)


def investigate(
    case: Annotated[str, Field(description="One word that names the case.")],
    question: str = "",
    context: Context = (),
    feedback: Feedback = None,
    resume: Resume = False,
    max_cost: Dollars = None,
) -> str:
    """Have a team find out why, by evidence (5 to 13 calls). Worth it once your own look at a fault has failed."""
    return _start("investigate", [case, question], context, feedback, resume, max_cost)


def govern(
    request: str = "",
    branch: str | None = None,
    context: Context = (),
    feedback: Feedback = None,
    resume: Resume = False,
    max_cost: Dollars = None,
) -> str:
    """Have a change audited, signed, built and verified (5 to 18 calls, and builders). Worth it if it is risky."""
    return _start("govern", [request], context, feedback, resume, max_cost, branch=branch)


def _start(
    name: str,
    texts: list[str],
    context: tuple[str, ...],
    feedback: str | None,
    resume: bool,
    max_cost: float | None,
    **own: object,
) -> str:
    if "-" in (*texts, feedback):
        raise Refusal("`-` would read standard input, which a tool lacks; give the text itself")
    flags = flag_words(context=context, feedback=feedback, resume=resume and layout.LATEST, max_cost=max_cost, **own)
    return run_command(name, "--detach", "--no-open", *flags, "--", *filter(None, texts))
