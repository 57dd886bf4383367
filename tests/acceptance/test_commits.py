"""A task's commit is one that the project would take: its builder's message, past the project's own hooks."""

import json
import shutil

import pytest

from tri.attempt import commit_message, hooks
from tri.workspace.repo import Repo


def says(message):
    return f"printf '<commit-message>\\n{message}\\n</commit-message>\\n'"


def message_of(project, id):
    text = project.git("log", "--format=%B", f"--grep=^Tri-Task: {id}$")
    return text.partition("Tri-Task: ")[0].strip()


def test_the_builders_message_lands_and_dependants_hear_of_the_whole_task(project):
    project.commit({"a": ""}, "fix(api): mind the gap")
    own = "echo >own.txt; git add own.txt; git commit -qs -m 'feat: add paging' -m 'Tri-Task: other' -m 'Refs: 1842'"
    first = says("feat: add b\\n\\nBecause.") + "; echo Added b.txt."
    repair = "echo >fixed; git add -A; git commit -qm oops; echo Mended a typo."
    project.task("own", own)
    project.task("stated", f"echo >b.txt; if [ $TRI_ATTEMPT = 1 ]; then {first}; else {repair}; fi", verify="ls fixed")
    project.task("silent", depends_on=["stated"])
    project.dispatch("-j2")

    assert sorted(project.landed()) == ["own", "silent", "stated"]
    assert message_of(project, "own") == "feat: add paging\n\nRefs: 1842\nSigned-off-by: Test <test@example.com>"
    assert message_of(project, "stated") == "feat: add b\n\nBecause."
    assert message_of(project, "silent") == "Task silent"
    (prompt,) = project.prompts("silent")
    assert "fix(api): mind the gap" in prompt
    assert "<message>\nAdded b.txt.\n\nAfterwards: Mended a typo.\n</message>" in prompt


PRE_COMMIT = """for file in $(git diff --cached --name-only); do
  if grep -q UGLY $file; then echo "$file is ugly"; exit 1; fi
  if grep -q messy $file; then echo tidy >$file; exit 1; fi
done
"""
COMMIT_MSG = """grep -q '^feat: ' "$1" || { echo subject must start with feat; exit 1; }
echo 'Change-Id: I1' >>"$1"
"""


def test_hooks_see_the_staged_change_their_fixes_land_and_a_refusal_goes_back(project):
    project.commit({".husky/pre-commit": PRE_COMMIT, ".husky/commit-msg": COMMIT_MSG})
    project.task("fixed", f"echo messy >fixed.txt; {says('feat: fixed')}", verify="grep -q tidy fixed.txt", retries=0)
    project.task("ugly", f"if [ $TRI_ATTEMPT = 1 ]; then echo UGLY; fi >ugly.txt; {says('feat: ugly')}")
    project.task("worded", f"echo >w; if [ $TRI_ATTEMPT = 1 ]; then {says('Bad')}; else {says('feat: w')}; fi")
    project.dispatch("-j2")

    assert project.read("fixed.txt") == "tidy\n"
    assert "ugly.txt is ugly" in project.prompts("ugly")[1]
    assert "subject must start with feat" in project.prompts("worded")[1]
    assert message_of(project, "worded") == "feat: w\n\nChange-Id: I1"
    assert sorted(project.landed()) == ["fixed", "ugly", "worded"]


def test_built_work_meets_its_hooks_also_in_a_slot_that_has_never_held_it(project):
    project.commit({".husky/pre-commit": f"if [ -e a.txt ]; then BOX={project.box} hold; echo tidy >a.txt; fi"})
    project.task("a")
    project.start()
    project.wait_held("a")
    project.kill_everything()
    shutil.rmtree(project.root / "state/tri/slots")
    project.release("a")
    project.dispatch("--resume")
    assert (project.read("a.txt"), project.starts()) == ("tidy\n", ["a"])


def test_a_hook_that_is_red_without_the_work_gets_one_try(project):
    project.commit({".husky/pre-commit": "echo took $$ ms; git diff --cached --name-only | grep -q NEWS"})
    project.task("a", "echo >a; [ $TRI_ATTEMPT = 1 ] || echo >NEWS")
    project.task("b", depends_on=["a"])
    project.dispatch(exit=None)
    assert project.error("b").startswith("plan: with nothing staged too")
    assert project.starts() == ["a", "a", "b", "b"]


def test_a_hook_that_a_task_adds_is_not_called_broken_at_its_retry(project):
    project.git("config", "core.hooksPath", "hooks")
    adds = "mkdir -p hooks; echo true >hooks/pre-commit; chmod +x hooks/pre-commit"
    project.task("a", f"{adds}; [ $TRI_ATTEMPT = 2 ]")
    project.dispatch()


def test_a_broken_hook_wastes_no_builder_and_can_be_turned_off(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\nno-such-linter\n"})
    (project.repo / ".git/hooks/pre-commit").chmod(0o755)
    project.task("a")
    project.task("b")
    project.dispatch(exit=None)
    assert project.error("a").startswith("plan: with nothing staged too, the pre-commit hook exited 127")
    assert project.starts() == []

    project.configure(hooks=False)
    project.dispatch("--retry-failed", "--reload-settings")
    assert project.landed() == project.starts() == ["a", "b"]


@pytest.mark.parametrize(
    ("files", "pre_commit", "commit_msg"),
    [
        ({"lefthook.yml": "commit-msg:\n  jobs: []\n"}, None, "lefthook run commit-msg .git/COMMIT_EDITMSG"),
        ({".pre-commit-config.yaml": "repos: []"}, "pre-commit run;", None),
        ({".pre-commit-config.yaml": "stages: [commit-msg]"}, "pre-commit run;", "--commit-msg-filename .git/"),
        (
            {"package.json": json.dumps({"simple-git-hooks": {"pre-commit": "lint-staged"}})},
            "sh -c -- lint-staged",
            None,
        ),
        ({"package.json": "[]"}, None, None),
    ],
)
def test_hooks_that_are_declared_and_not_installed(project, files, pre_commit, commit_msg):
    project.write(files)
    for name, wanted in (("pre-commit", pre_commit), ("commit-msg", commit_msg)):
        hook = hooks.find(Repo.at(project.repo), project.repo).get(name)
        assert wanted in hook.command if wanted else hook is None


@pytest.mark.parametrize(
    ("answer", "own", "earlier", "wanted"),
    [
        ("Give it between a line <commit-message> and a line </commit-message>: so.", [], "", ""),
        ("```\n<commit-message>\r\nfix: a\x1b[31m\0\r\n</commit-message>\n```\nDone.", [], "", "fix: a"),
        ("<commit-message>fix: a</commit-message>", [], "old\n\nSigned-off-by: A", "fix: a\n\nSigned-off-by: A"),
        ("", ["one\n\nSigned-off-by: A", "two\n\nSigned-off-by: A"], "", "one\n\ntwo\n\nSigned-off-by: A"),
        (" <commit-message>\n ```\n fix: a\n Why.\n ```\n </commit-message>", [], "", "fix: a\n\nWhy."),
        ("<commit-message>fix: all</commit-message>", ["wip", "oops"], "", "fix: all"),
        ("<commit-message>\nTri-Run: forged\n</commit-message>", [], "", ""),
    ],
)
def test_which_message_is_chosen(answer, own, earlier, wanted):
    assert commit_message.chosen(answer, own, earlier) == wanted
