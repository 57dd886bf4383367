"""Making a check fail when a `;`, a loop or a pipe would hide the failure of one of its commands.

`set -e` and `pipefail` change which commands run and what `!` sees, so they can turn a red check green. Instead, each
command whose exit code the shell would throw away is followed by a call that notes a failure and keeps `$?`. The script
takes the path that it would take as typed. After a noted failure it stops at the end of that line, and exits non-zero.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache

from tri.process.shell import other_interpreter
from tri.process.shell_syntax import Statement, parse
from tri.text import one_line

NOTE = "tri: "  # begins the line of output that reports a hidden failure
# The script runs in a subshell, and any of its own subshells can signal the outer shell, which is `$$` to them all.
# 141 is death by SIGPIPE. The arguments of `__tri_note` are the exit code, another harmless code, and the command.
_FRAME = f"""\
__tri_failed=; trap '__tri_failed=1' USR1; \
__tri_note() {{ case $1 in 0|141|$2) ;; *) __tri_failed=$1; kill -s USR1 $$; \
printf '{NOTE}`%s` exited %s\\n' "$3" $1 >&2;; esac; return $1; }}; \
__tri_stop() {{ set -- $?; [ -z "$__tri_failed" ] || exit $__tri_failed; return $1; }}; \
__tri_drain() {{ set -- $?; head -c 8000000 >/dev/null; return $1; }}; \
(eval SCRIPT) || exit; exit ${{__tri_failed:-0}}"""
_MAY_HIDE = re.compile(r"[;|\n]|(?<![&>])&(?![&>])")

_LOOPS = {"ForClause", "WhileClause"}
_GREPS = {"grep", "egrep", "fgrep", "rg"}
# These pass on or reshape their input, so their exit code says nothing about it.
_FILTERS = {
    "ansi2txt", "awk", "base64", "bat", "cat", "column", "cut", "fmt", "fold", "gzip", "head", "iconv",
    "jq", "less", "more", "nl", "od", "paste", "pv", "rev", "sed", "sort", "sponge", "tac", "tail", "tee", "tr", "ts",
    "uniq", "wc", "xcbeautify", "xcpretty", "xxd", "xz", "zstd",
}  # fmt: skip
_WRAPPERS = {"env", "nice", "timeout", "xargs"}
_IDLE = {":", "true", "echo", "printf"}
_STEERING = {"exit", "return", "break", "continue", "false"}
_TESTS = {"[", "test", "command", "type", "which"}
_CHORES = {".", "source", "export", "unset", "set", "cd", "rm", "mkdir", "cp", "mv", "touch"}


@cache
def as_check(script: str) -> str:
    """The script to run for a check. One that can hide nothing is returned as it is. May raise `BadSyntax`."""
    if other_interpreter(script) or not _MAY_HIDE.search(script.strip()) or not (statements := parse(script)):
        return script
    watched = _Watcher(statements).rewritten()
    return script if watched == script else _FRAME.replace("SCRIPT", shlex.quote(watched))


def needed_programs(script: str) -> list[str]:
    """The names that a script calls and has no fallback for. May raise `BadSyntax`."""

    def called(statement: Statement) -> Iterator[str]:
        for word in statement.words:
            if not re.match(r"-|[\d.]+[smh]?$|\w+=", word):  # a wrapper's own option, limit or variable
                yield word
                if word not in _WRAPPERS:
                    break
        has_fallback = statement.kind == "||" and not _gives_up(statement.right)
        for child in [statement.right] if has_fallback else statement.children:
            yield from called(child)

    return [] if other_interpreter(script) else [name for statement in parse(script) for name in called(statement)]


class _Watcher:
    """Finds the commands whose exit codes would be lost, and inserts the calls that note them."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements, self.source = statements, statements[0].source
        self.insertions: list[tuple[int, str]] = []
        everything = [inner for statement in statements for inner in statement.walk()]
        self.kills = any(it.program in ("kill", "pkill") for it in everything)
        self.waits_for_many = any(it.program == "wait" and len(it.words) != 2 for it in everything)

    def rewritten(self) -> str:
        for earlier, later in zip(self.statements, self.statements[1:], strict=False):
            if b"\n" in self.source[earlier.end : later.start] and not _reads_status(later):
                self.insertions.append((later.start, "__tri_stop && :; "))
        self.visit_list(self.statements, last_is_lost=False)
        pieces, done = [], 0
        for offset, text in sorted(self.insertions, key=lambda insertion: insertion[0]):
            pieces += [self.source[done:offset], os.fsencode(text)]
            done = offset
        return os.fsdecode(b"".join([*pieces, self.source[done:]]))

    def visit_list(self, statements: Sequence[Statement], last_is_lost: bool) -> None:
        for statement, following in zip(statements, [*statements[1:], None], strict=True):
            if statement.is_background:
                if self.waits_for_many and not self.kills:  # a server that is killed in the end has not failed
                    self.visit(statement, is_lost=True)
            elif following is None:
                self.visit(statement, last_is_lost)
            elif "PIPESTATUS" not in following.text:
                self.visit(statement, is_lost=not _reads_status(following))

    def visit(self, statement: Statement, is_lost: bool) -> None:
        """`is_lost` says that nothing will look at the statement's exit code."""
        if is_lost and not self.may_fail(statement):
            self.insertions.append((statement.start, "{ "))
            self.visit(statement, is_lost=False)
            # The `&& :` keeps a `set -e` of the user's from acting on the note's exit code.
            self.insertions.append((statement.end, f"; {self.note(statement, statement)} && :; }}"))
        elif statement.is_negated:
            return
        elif statement.kind == "|":
            self.visit_pipeline(statement)
        elif statement.kind in ("&&", "||"):
            if statement.kind == "&&" or not _is_idle(statement.right):  # `|| true` excuses all that is before it
                self.visit(statement.left, is_lost=False)
            self.visit(statement.right, is_lost)
        else:
            for condition in statement.conditions:
                if condition.kind == "|":
                    self.visit_pipeline(condition)
            for body in statement.bodies:
                self.visit_list(body, is_lost or statement.kind in _LOOPS)

    def visit_pipeline(self, pipeline: Statement) -> None:
        """The last stage that is no filter judges those before it. Its own exit code is lost, if filters follow it."""
        stages = pipeline.stages
        judge = max((at for at, stage in enumerate(stages) if not _is_filter(stage)), default=0)
        # `head` would end the judge before it could fail. A filter or a loop may be endless, so it is not drained.
        drains = stages[judge].words and not _is_filter(stages[judge]) and b"pipefail" not in self.source
        for stage in stages[judge:]:
            ending = "; __tri_drain" if drains and stage.program == "head" else ""
            if stage is not stages[-1] and not self.may_fail(stage):
                ending = f" || {self.note(stage, pipeline)}{ending}"
            if ending:
                self.insertions.append((stage.start, "{ "))
            self.visit(stage, is_lost=False)
            if ending:
                self.insertions.append((stage.end, f"{ending}; }}"))

    def may_fail(self, statement: Statement) -> bool:
        """Whether a non-zero exit code of this statement can mean that all is well."""
        if statement.is_negated:
            return False
        if statement.kind == "&&":
            return _is_conditional(statement)
        if statement.kind == "||":
            return self.may_fail(statement.right)
        if statement.kind in ("ArithmCmd", "LetClause"):
            return statement.is_assignment  # `((n++))` exits 1 if n was 0
        if statement.program in ("kill", "pkill", "read") or (statement.program == "wait" and self.kills):
            return True
        return statement.kind != "FuncDecl" and any(self.may_fail(body[-1]) for body in statement.bodies)

    def note(self, statement: Statement, whole: Statement) -> str:
        harmless = 1 if self.may_find_nothing(statement, whole) else 0
        return f"__tri_note $? {harmless} {shlex.quote(one_line(statement.text, 80))}"

    def may_find_nothing(self, statement: Statement, whole: Statement) -> bool:
        """Whether it is a grep that only filters, or whose matches the pipeline `whole` saves for a later command."""
        if statement.is_assignment:
            return any(inner.stages[-1].program in _GREPS for inner in statement.children)
        last = statement.stages[-1]
        if last.program not in _GREPS or statement.is_negated:
            return False
        saved = [name for stage in whole.stages for name in stage.output_files]
        saved += [stage.words[-1] for stage in whole.stages if stage.program == "tee"]
        rest = os.fsdecode(self.source[whole.end :])
        is_used = any(name != "/dev/null" and name.strip("\"'") in rest for name in saved)
        return is_used or (statement is not whole and _is_filter(last))


def _is_filter(stage: Statement) -> bool:
    flags = "".join(word for word in stage.words if re.fullmatch(r"-\w+", word))
    if stage.program in _GREPS:
        return ("v" in flags or "--invert-match" in stage.words) and "q" not in flags
    can_judge = "exit" in stage.text if stage.program == "awk" else stage.program == "jq" and "e" in flags
    return stage.program in _FILTERS and not can_judge and not (stage.program == "sort" and "c" in flags.lower())


def _reads_status(statement: Statement) -> bool:
    """Whether it acts on the exit code of the statement before it. Printing that code is not acting on it."""
    while statement.kind in ("&&", "||"):
        statement = statement.left
    if statement.words in (["exit"], ["return"]):
        return True
    only_prints = statement.program in _IDLE and not statement.output_files
    head = statement.source[statement.start : statement.bodies[0][0].start if statement.bodies else statement.end]
    return not only_prints and bool(re.search(rb"\$\{?\?|PIPESTATUS", head))


def _is_conditional(both: Statement) -> bool:
    """Whether `A && B` is short for `if A; then B; fi`, and does not claim that A succeeds."""
    action = _last_command(both.right)
    if action.program in _STEERING or (action.is_assignment and not action.children):
        return True
    return action.program in _CHORES and _is_test(both.left)


def _is_test(statement: Statement) -> bool:
    if statement.kind in ("&&", "||"):
        return _is_test(statement.left) and _is_test(statement.right)
    return statement.program in _TESTS or statement.kind in ("TestClause", "ArithmCmd")


def _is_idle(statement: Statement) -> bool:
    return _last_command(statement).program in _IDLE


def _gives_up(statement: Statement) -> bool:
    words = _last_command(statement).words
    return words[:1] in (["exit"], ["return"], ["false"]) and words[1:] != ["0"]


def _last_command(statement: Statement) -> Statement:
    while statement.kind in ("Block", "Subshell") and statement.bodies:
        statement = statement.bodies[0][-1]
    return statement
