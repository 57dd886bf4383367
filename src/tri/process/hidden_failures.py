"""Making a check fail when a `;`, a loop, a pipe or a `$(...)` would hide the failure of one of its commands.

`set -e` and `pipefail` change which commands run and what `!` sees, so they can turn a red check green. Instead, each
command whose exit code the shell would throw away is followed by a call that notes a failure and keeps `$?`. The script
takes the path that it would take as typed. After a noted failure it stops at the end of that line, and exits non-zero.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from tri.process.shell import other_interpreter
from tri.process.shell_syntax import Statement, parse
from tri.text import one_line

NOTE = "tri: "  # begins the line of output that reports a hidden failure
# The script runs in a subshell, from any depth of which a note signals the outer shell. 141 is death by SIGPIPE.
# The arguments of `__tri_note` are the exit code, another harmless code, and the command.
_FUNCTIONS = f"""\
__tri_failed=; __tri_note() {{ case $1 in 0|141|$2) ;; *) __tri_failed=$1; kill -s USR1 $__tri_outer; \
printf '{NOTE}`%s` exited %s\\n' "$3" $1 >&2;; esac; return $1; }}; \
__tri_stop() {{ set -- $?; [ -z "$__tri_failed" ] || exit $__tri_failed; return $1; }}; \
__tri_drain() {{ set -- $?; head -c 8000000 >/dev/null; return $1; }}; """
_FRAME = f"__tri_outer=$$; {_FUNCTIONS}trap __tri_failed=1 USR1; (eval SCRIPT) || exit; exit ${{__tri_failed:-0}}"
_MAY_HIDE = re.compile(r"[;|\n`]|[$<]\(|(?<![&>])&(?![&>])")

_GREPS = {"grep", "egrep", "fgrep", "rg"}
# Their exit code 1 is an answer.
_LOOKUPS = r"(command|type|which|compgen|printenv|pgrep|pidof|lsof|diff|expr|git (config|check-ignore|symbolic-ref))\b"
_COMPARISON = r"""(diff|cmp|case)\b|(test|\[\[?) .* (==?|=~|-eq|-g[et]) (?!0\b|"0?"|'0?')"""
# Besides a grep or a comparison, these give a verdict on their input. The last are the project's own scripts.
_JUDGE = (
    r"jq .*-\w*e\b|sort -\w*[cC]|(awk|perl|python3?|node|ruby) .*(exit|assert|die)"
    r"|\./|(perl|python3?|node|ruby|bash|sh) [\w.]"
)
_WRAPPERS = {"env", "nice", "timeout", "xargs"}
_IDLE = {":", "true", "echo", "printf"}
_STEERING = {"exit", "return", "break", "continue", "false"}
_TESTS = {"[", "test", "command", "type", "which"}
_CHORES = {".", "source", "export", "unset", "set", "cd", "rm", "mkdir", "cp", "mv", "touch"}


def is_plain(script: str) -> bool:
    """Whether a glance shows that it can hide nothing, which saves parsing it."""
    return bool(other_interpreter(script)) or not _MAY_HIDE.search(script.strip())


@cache
def as_check(script: str) -> str:
    """The script to run for a check. One that can hide nothing is returned as it is. May raise `BadSyntax`."""
    watched = _watched(script)
    return script if watched == script else _FRAME.replace("SCRIPT", shlex.quote(watched))


def needed_programs(script: str) -> list[str]:
    """The names that a script calls and has no fallback for. May raise `BadSyntax`."""

    def called(statement: Statement) -> Iterator[str]:
        yield from _programs(statement)
        has_fallback = statement.kind == "||" and not _gives_up(statement.operands[1])
        for child in statement.operands[1:] if has_fallback else statement.children:
            yield from called(child)

    return [] if other_interpreter(script) else [name for statement in parse(script) for name in called(statement)]


def _watched(script: str) -> str:
    return script if is_plain(script) else _Watcher(script).rewritten()


class _Watcher:
    """Finds the commands whose exit codes would be lost, and inserts the calls that note them."""

    def __init__(self, script: str) -> None:
        self.statements, self.source = parse(script), os.fsencode(script)
        self.edits: list[tuple[int, int, str]] = []  # each an offset, how many bytes go from there, and the new text
        everything = [inner for statement in self.statements for inner in statement.walk()]
        self.kills = any(it.program in ("kill", "pkill") for it in everything)
        self.waits_for_many = any(it.program == "wait" and len(it.words) != 2 for it in everything)

    def rewritten(self) -> str:
        for earlier, later in pairwise(self.statements):
            if b"\n" in self.source[earlier.end : later.start] and not _reads_status(later):
                self.insert(later.start, "__tri_stop && :; ")
        self.visit_list(self.statements, last_is_lost=False)
        pieces, done = [], 0
        for offset, removed, text in sorted(self.edits, key=lambda edit: edit[0]):
            pieces += [self.source[done:offset], os.fsencode(text)]
            done = offset + removed
        return os.fsdecode(b"".join([*pieces, self.source[done:]]))

    def insert(self, offset: int, text: str) -> None:
        self.edits.append((offset, 0, text))

    def visit_list(self, statements: Sequence[Statement], last_is_lost: bool) -> None:
        for statement, following in pairwise([*statements, None]):
            assert statement is not None
            if statement.is_background:
                if self.waits_for_many and not self.kills:  # a server that is killed in the end has not failed
                    self.visit(statement, is_lost=True)
            elif following is None:
                self.visit(statement, last_is_lost)
            elif "PIPESTATUS" not in following.text:
                self.visit(statement, is_lost=not _reads_status(following))

    def visit(self, statement: Statement, is_lost: bool) -> None:
        """`is_lost` says that nothing will look at the statement's exit code."""
        is_noted = is_lost and not self.may_fail(statement)
        if is_noted:
            self.insert(statement.start, "{ ")
        self.visit_words(statement)
        if statement.kind == "|" and not statement.is_negated:
            self.visit_pipeline(statement, is_lost)
        elif not statement.is_negated:
            self.visit_parts(statement, last_is_lost=is_lost and not is_noted)
        if is_noted:  # the `&& :` keeps a `set -e` of the user's from acting on the note's exit code
            self.insert(statement.end, f"; {self.note(statement, statement)} && :; }}")

    def visit_parts(self, statement: Statement, last_is_lost: bool) -> None:
        if statement.operands:
            left, right = statement.operands
            if statement.kind == "&&" or _last_command(right).program not in _IDLE:  # `|| true` excuses all before it
                self.visit(left, is_lost=False)
            self.visit(right, last_is_lost)
        for condition in statement.conditions if statement.kind == "IfClause" else ():  # a loop's may fail for a while
            if condition.kind == "|":
                self.visit_pipeline(condition, is_lost=False)
            self.visit_words(condition)
        for body in statement.bodies:
            self.visit_list(body, last_is_lost or statement.kind in ("ForClause", "WhileClause"))

    def visit_words(self, statement: Statement) -> None:
        """The commands in its substitutions, unless it tests their output, and the script that it gives `sh -c`."""
        is_verdict = _compares(statement) or not _GREPS.isdisjoint(statement.words)
        expects_errors = r"2>" if _is_test(statement) else r"2> ?/dev/null"
        for body in statement.substitutions if not is_verdict and statement.program != "kill" else ():
            if not any(re.search(rf"{expects_errors}|\\`", inner.text) for inner in body):
                self.visit_list(body, last_is_lost=not statement.is_assignment)
        given = re.search(r"""\b(?:ba)?sh -\w*c ('[^']*'|"[^"$`\\]*")(?!\S)""", statement.text)
        if given and given[1] in statement.words and os.path.basename(_programs(statement)[-1]) in ("sh", "bash"):
            script = given[1][1:-1]
            if not statement.is_negated and (watched := _watched(script)) != script:
                offset = statement.start + len(os.fsencode(statement.text[: given.start(1)]))
                word = "__tri_outer=$__tri_outer" + shlex.quote(f"; {_FUNCTIONS}{watched}")
                self.edits.append((offset, len(os.fsencode(given[1])), word))

    def visit_pipeline(self, pipeline: Statement, is_lost: bool) -> None:
        """Every stage counts, from the last one that gives a verdict on those before it."""
        stages = pipeline.stages

        def is_judge(stage: Statement) -> bool:
            command = _last_command(stage)
            if _GREPS.isdisjoint(command.words):
                return _compares(command) or bool(re.match(_JUDGE, command.text, re.DOTALL))
            is_heard = stage is stages[-1] and not is_lost
            return not _only_filters(command) and (is_heard or not self.harmless_code(stage, pipeline))

        first = max((at for at, stage in enumerate(stages) if is_judge(stage)), default=0)
        # `head` or `sed 9q` would end a command before it could fail. What reads a stream, or loops, may never end.
        drains = stages[first].program not in ("", "cat", "tail") and b"pipefail" not in self.source
        for stage in stages[first:]:
            ending = "; __tri_drain" if drains and stage.program in ("head", "sed") else ""
            if stage is not stages[-1] and not self.may_fail(stage):
                ending = f" || {self.note(stage, pipeline)}{ending}"
            self.insert(stage.start, "{ " if ending else "")
            self.visit(stage, is_lost=False)
            self.insert(stage.end, f"{ending}; }}" if ending else "")

    def may_fail(self, statement: Statement) -> bool:
        """Whether any non-zero exit code of this statement can mean that all is well."""
        if statement.is_negated:
            return False
        if statement.kind == "&&":
            return _is_conditional(*statement.operands)
        if statement.kind == "||":
            return self.may_fail(statement.operands[1])
        if _counts(statement) or statement.program in ("kill", "pkill", "read"):
            return True
        if statement.program == "wait":
            return self.kills
        return statement.kind != "FuncDecl" and any(self.may_fail(body[-1]) for body in statement.bodies)

    def note(self, statement: Statement, whole: Statement) -> str:
        return f"__tri_note $? {self.harmless_code(statement, whole)} {shlex.quote(one_line(statement.text, 80))}"

    def harmless_code(self, statement: Statement, whole: Statement) -> int:
        """The exit code for "nothing found", if it is a search whose matches the pipeline `whole` puts to use."""
        if statement.is_assignment:
            return max((self.harmless_code(body[-1], body[-1]) for body in statement.substitutions), default=0)
        last = statement.stages[-1]
        if statement.kind == "&&" and statement.is_captured:
            return self.harmless_code(statement.operands[1], whole)
        if statement.is_negated or _GREPS.isdisjoint(last.words):
            return 1 if last.is_captured and re.match(_LOOKUPS, last.text) else 0
        later = [stage for stage in whole.stages if stage.start > last.start]
        is_narrowed = bool(later) and (_only_filters(last) or later[-1].program in _GREPS)
        is_passed_on = is_narrowed or any(it.program == "xargs" or it.bodies for it in later)
        saved = [name for stage in whole.stages for name in stage.output_files]
        saved += [stage.words[-1] for stage in later if stage.program == "tee"]
        is_read = any(
            name != "/dev/null" and os.fsencode(name.strip("\"'")) in self.source[whole.end :] for name in saved
        )
        if last.is_captured or is_passed_on or is_read:
            return 123 if last.program == "xargs" else 1
        return 0


def _programs(statement: Statement) -> list[str]:
    """A simple command's wrappers, such as `timeout`, and then the program that they start."""
    found = []
    for word in statement.words:
        if not re.match(r"-|[\d.]+[smh]?$|\w+=|\{\}", word):  # a wrapper's own option, limit or variable
            found.append(word)
            if word not in _WRAPPERS:
                break
    return found


def _compares(statement: Statement) -> bool:
    """Whether it demands some output. To demand none, or a count of 0, is to accept a command that failed."""
    return bool(re.match(_COMPARISON, statement.text))


def _only_filters(grep: Statement) -> bool:
    flags = "".join(word for word in grep.words if re.fullmatch(r"-\w+", word))
    return ("v" in flags or "--invert-match" in grep.words) and "q" not in flags


def _counts(statement: Statement) -> bool:
    """Whether it assigns in arithmetic. `((n++))` exits 1 if n was 0."""
    assigns = statement.kind == "ArithmCmd" and re.search(r"\+\+|--|[^=!<>]=(?!=)", statement.text)
    return bool(assigns) or statement.kind == "LetClause"


def _reads_status(statement: Statement) -> bool:
    """Whether it acts on the exit code of the statement before it. Showing that code is not acting on it."""
    while statement.kind in ("&&", "||"):
        statement = statement.operands[0]
    if statement.words in (["exit"], ["return"]):
        return True
    only_prints = statement.program in _IDLE and not (statement.output_files or statement.is_captured)
    head = statement.text.partition(statement.bodies[0][0].text)[0] if statement.bodies else statement.text
    return not only_prints and bool(re.search(r"\$\{?\?|PIPESTATUS", head))


def _is_conditional(left: Statement, right: Statement) -> bool:
    """Whether `A && B` is short for `if A; then B; fi`, and does not claim that A succeeds."""
    action = _last_command(right)
    if action.program in _STEERING or _counts(action) or (action.is_assignment and not action.substitutions):
        return True
    return (action.program in _CHORES or action.is_captured) and _is_test(left)


def _is_test(statement: Statement) -> bool:
    if statement.kind in ("&&", "||"):
        return all(map(_is_test, statement.operands))
    return statement.program in _TESTS or statement.kind in ("TestClause", "ArithmCmd")


def _gives_up(statement: Statement) -> bool:
    words = _last_command(statement).words
    return words[:1] in (["exit"], ["return"], ["false"]) and words[1:] != ["0"]


def _last_command(statement: Statement) -> Statement:
    while statement.kind in ("Block", "Subshell") and statement.bodies:
        statement = statement.bodies[0][-1]
    return statement
