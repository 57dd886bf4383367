"""A check is red if it is red as typed, or if it hides a failure. Otherwise it is green."""

import os
import random
import subprocess

import pytest

from tri.process.hidden_failures import as_check, needed_programs
from tri.process.shell import argv_for, shell
from tri.process.shell_syntax import syntax_errors

F = "sh -c 'echo FAILED; exit 1'"
SHELL = os.environ.get("TRI_TEST_BASH") or shell()  # to try another version, such as the 3.2 of macOS


def run(script, folder):
    argv = [SHELL if word == shell() else word for word in argv_for(script, folder / "script")]
    return subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)


HIDES_A_FAILURE = [
    f"{F}; echo finished",
    f"{F}; echo exit code: $?",
    f"{F}; exit 0",
    f"trap 'rm -f x' EXIT; {F}; true",
    f"set +e; {F}; true",
    f"sleep 5 >/dev/null 2>&1 & {F}; kill $!",
    f"{F} &\ntrue &\nwait",
    *(f"{F} 2>&1 | {filter}" for filter in ("head -50", "tail -5 | cat", "/usr/bin/tee log", "grep -v warn", "wc -l")),
    f"{F} | awk '{{print $1}}'",
    f"{F} | gzip > log.gz",
    "sh -c 'seq 300000; exit 1' | head -3",
    f"{F} | tee log; test $? = 0",
    f"{F} | tail || exit 1",
    f"if ! {F} | tee log; then exit 1; fi",
    f"set -e; {F} | cat",
    "cat missing | head",
    "echo a | grep b | tail -1",
    "for i in 1 2; do test $i = 2; done",
    "for i in 1 2; do\n test $i = 2 && echo ok\ndone",
    "seq 2 | while read i; do test $i = 2; done",
    "while read i; do true; done <missing; true",
    f"if true; then\n  {F} && echo ok\n  echo next\nfi",
    f"case a in\n a) {F} && true;;\nesac\necho x",
    f"f() {{\n {F}\n echo x\n}}\nf && echo ok",
    "(cd missing || exit 1; true); echo x",
    f"({F}; true) >/dev/null 2>&1",
    f"out=$({F}); echo é",
    f"# it's a check\n{F} &&\n true\necho x",
    f"cat <<E && {F}\nx && y\nE\necho x",
    "sh <<E | cat\nexit 1\nE",
    "! true\necho x",
    "[[ a == b ]]\n((1))",
    "((2 < 1)); true",
    "test -f missing && test -d .\ntrue",
    "grep -q a /dev/null; true",
    *(f"{F} | {it}" for it in ("while read x; do true; done", "xargs echo", "perl -pe 1", "grep x | xargs echo")),
    *(f"test {it}" for it in ('-z "$(false)"', '"$(false | wc -l)" -eq 0', '-z "$(false | grep x)"', '-z "`false`"')),
    f'echo "$({F})"',
    f"export out=$({F})",
    f"out=$({F} | tail -1)",
    "for name in $(false); do true; done",
    "while read name; do true; done < <(false)",
    'if [ -n "$(false)" ]; then exit 1; fi',
    "sh -c 'false; echo é'",
    f"out=$({F} 2>&1 | tail -1)",
    "echo a | grep b | grep -v c; true",
    "if cat missing | grep TODO | grep -v test; then exit 1; fi",
    'echo é && timeout 9 bash -c "false | cat"',
    "echo a | xargs -I{} sh -c 'test {} = b; true'",
    f"#!/bin/sh\n{F}\r\necho x\r\n",
]
RED_AS_TYPED = [
    "! sh -c 'echo error; exit 1' | tee log | grep -q error",
    f"! {F} | tail",
    "! (false; true)",
    "set -o pipefail; seq 300000 | head -1",
    "test -f missing && . ./missing\nexit",
    "exec false; true",
    "! sh -c 'false; true'",
    "if sh -c 'false; true'; then exit 1; fi",
]
HIDES_NOTHING = [
    "sh -c 'echo usage; exit 2' 2>&1 | grep -q usage",
    "sh -c 'echo usage; exit 2' | awk '/usage/ {ok=1} END {exit !ok}'",
    "seq 300000 | tee out.log | grep -q 1",
    "seq 300000 | head -3 | tail -1",
    "yes | head -1",
    "while :; do echo; done | head -1",
    "echo a | grep -v a | tail",
    'test -z "$(grep TODO /dev/null | tail -1)"',
    'test -z "$(echo /dev/null | xargs grep TODO)$(ls missing 2>/dev/null)$(command -v missing)$(</dev/null)"',
    'test -z "$(cd . && grep TODO /dev/null)"',
    "[[ $(sh -c 'echo usage; exit 2' 2>&1) == *usage* ]]",
    "line=$(sh -c 'echo usage; exit 2' | grep usage)",
    "echo $([ -f missing ] && echo --flag)",
    f'[ "$({F} >/dev/null; echo $?)" -ne 0 ]',
    f"code=$({F} >/dev/null; echo $?); test $code = 1",
    f'test -n "$({F} 2>&1)"',
    """test -z "$(compgen -G '*.orig')" && [ $(expr 1 - 1) -eq 0 ]""",
    "if grep TODO /dev/null | grep -v test; then exit 1; fi",
    """sh -c 'trap "" PIPE; seq 300000' | sed 1q""",
    "grep TODO /dev/null | while read line; do exit 1; done",
    "echo a | grep b | xargs echo",
    """echo ${unset:-$(echo a; echo b)} "`echo 'c' | cat`" """,
    "echo 'grep -q usage' >judge; sh -c 'echo usage; exit 2' | sh judge",
    "sh -c 'echo $0 $1; false || true' a b",
    "grep TODO /dev/null | tee hits; test ! -s hits",
    "grep TODO /dev/null >hits\ntest ! -s hits",
    "n=$(grep -c TODO /dev/null); test $n = 0",
    "[ -f missing ] && . ./missing\ntrue",
    "set -e\n[ -d missing ] && rm -r missing\ntrue",
    "grep -q TODO /dev/null && { echo found; exit 1; }\ntrue",
    "for i in 1 2; do test $i = 2 && break; done",
    "if true; then [ -f missing ] && . ./missing; fi; true",
    "false\ntest $? -eq 1",
    "false; code=$?; test $code = 1",
    "false; if [ $? = 0 ]; then exit 1; fi",
    'false | cat\ntest "${PIPESTATUS[0]}" = 1 && true',
    f"{F} || true; ({F}; {F} | cat) || echo tolerated",
    "n=0; ((n++)); test $n = 1",
    "sleep 9 >/dev/null 2>&1 &\npid=$!\nkill $pid; wait $pid\ntrue",
    "a=(1 2); test ${#a[@]} = 2 && [ a == a ] && touch x{1,2}; ls x2",
    'test "$(echo "a\\nb")" = "a\\nb"',
    "shopt -s extglob\ntouch a; ls !(b)",
    "set -u; time true; >file; 2>&1 echo | cat; test $# = 0",
    "cat <<A | cat; cat <<B\n'a'\nA\n$(true)\nB\ntrue # done",
    "#!/usr/bin/env python3\nif True: print('a'); print('b')",
    "# nothing but a comment; really",
]


@pytest.mark.parametrize("script", HIDES_A_FAILURE)
def test_a_hidden_failure_is_red(script, tmp_path):
    assert run(script, tmp_path).returncode == 0
    assert run(as_check(script), tmp_path).returncode != 0


@pytest.mark.parametrize("script", RED_AS_TYPED)
def test_what_is_red_as_typed_is_red(script, tmp_path):
    assert run(script, tmp_path).returncode != 0
    assert run(as_check(script), tmp_path).returncode != 0


@pytest.mark.parametrize("script", HIDES_NOTHING)
def test_what_is_green_and_hides_nothing_is_green(script, tmp_path):
    typed, checked = run(script, tmp_path), run(as_check(script), tmp_path)
    assert (typed.returncode, checked.returncode, checked.stdout) == (0, 0, typed.stdout), checked.stderr


def test_after_a_failure_its_line_is_finished_and_no_other_is_begun(tmp_path):
    done = run(as_check("sh -c 'exit 7'; echo cleanup\necho next"), tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (7, "cleanup\n", "tri: `sh -c 'exit 7'` exited 7\n")


def test_the_programs_that_a_check_cannot_do_without():
    assert needed_programs("timeout -k 1 5m env A=1 pytest tests") == ["timeout", "env", "pytest"]
    script = 'a || b; ! c | d; e || exit 1; test -z "$(f)"; A=1 g'
    assert needed_programs(script) == ["b", "c", "d", "e", "exit", "test", "f", "g"]


def test_a_syntax_error_is_found_among_sound_scripts():
    errors = syntax_errors(["a; b", "# c", "if a; then b", "cat <<E\nE", "echo 'a", "#!/usr/bin/perl\nif ("])
    assert list(errors) == ["if a; then b", "echo 'a"]
    assert errors["echo 'a"].startswith("1:6")


class Scripts:
    """Random scripts, each with a twin that leaves the file `lost` if an exit code that nothing reads is non-zero."""

    def __init__(self, seed):
        self.random, self.steps = random.Random(seed), 0

    def step(self):
        self.steps += 1
        code = self.random.choice([0] * 7 + [1, 2])
        return (f"step {self.steps} {code}",) * 2

    def sequence(self, depth, last_is_lost=False):
        commands = [self.command(depth) for _ in range(self.random.randint(1, 3))]
        script = twin = ""
        for number, (text, watched) in enumerate(commands, 1):
            end = self.random.choice(["; ", "\n", " # it's so\n"])
            script += text + end
            twin += f"{{ {watched}; }} || lost{end}" if last_is_lost or number < len(commands) else watched + end
        return script, twin

    def command(self, depth):
        """In a form, A stands for a step, S for a sequence and L for a loop's body."""
        forms = [("A", "A")] * 3 + [
            ("A && A", "A && A"), ("A || A", "A || A"), ("A 2>&1 | cat", "{ A || lost; } | cat"),
            ("A && A 2>&1 | tail -1 | sort", "A && { A || lost; } | tail -1 | sort"),
            ("A <<E | head -1\n; é\nE\nA", "{ A || lost; } | head -1; A"), ("A | grep -q .", "A | grep -q ."),
            ("! A | cat | grep -q none", "! A | cat | grep -q none"), ("! A", "! A"), ("A || true", "A || true"),
            ("A; test $? != 2", "A; test $? != 2"),
        ]  # fmt: skip
        if depth:
            forms += [(form, form) for form in ("( S)", "{ S}", "{ S} && A", "A || ( S)", "for i in 1 2; do Ldone")]
            forms += [(form, form) for form in ("if A; then Selse Sfi", "case a in a) { S};; esac")]
            forms += [("( S) | cat", "{ ( S) || lost; } | cat")]
        script, twin = (
            form.replace("A", "\0").replace("S", "\1").replace("L", "\2") for form in self.random.choice(forms)
        )
        for hole in [char for char in script if char < "\3"]:
            text, watched = self.step() if hole == "\0" else self.sequence(depth - 1, last_is_lost=hole == "\2")
            script, twin = script.replace(hole, text, 1), twin.replace(hole, watched, 1)
        return script, twin


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)], ids=str)
def test_random_scripts_against_bash(seeds, tmp_path):
    helpers = "step() { echo $1 >>trace; echo out; return $2; }; lost() { set -- $?; : >lost; return $1; }\n"

    def outcome(script):
        for name in ("trace", "lost"):
            (tmp_path / name).unlink(missing_ok=True)
        done = run(script, tmp_path)
        assert "syntax error" not in done.stderr, script
        return done.returncode != 0, (tmp_path / "lost").exists(), sorted((tmp_path / "trace").read_text().split())

    verdicts = set()
    for seed in seeds:
        script, twin = Scripts(seed).sequence(depth=2)
        typed_is_red, _, typed_steps = outcome(helpers + script)
        _, hides, _ = outcome(helpers + twin)
        is_red, _, steps = outcome(as_check(helpers + script))
        assert is_red == (typed_is_red or hides), script
        assert steps == typed_steps if not is_red else set(steps) <= set(typed_steps), script
        verdicts.add((typed_is_red, is_red))
    assert verdicts == {(True, True), (False, True), (False, False)}
