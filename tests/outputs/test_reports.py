"""`tri report`, JUnit, the step summary and the example workflow."""

import os
import subprocess
import time
from xml.etree import ElementTree

import yaml
from markdown_it import MarkdownIt
from support.tools import ROOT, tool

from tri.core import events as e
from tri.core import reduce
from tri.core.controls import plan_change
from tri.core.failures import Failure, Kind
from tri.core.values import Config, Origin, Outcome, Progress, Verdict
from tri.specs.model import TaskSpec
from tri.specs.settings import Settings
from tri.views.junit import junit
from tri.views.report import markdown, report_data

WORKFLOW = ROOT / "docs/examples/tri.yml"
SECRET = "hunter2-<&>-`hunter2"
MARKUP = "` | <img src=x> [a](http://x.test) @all \\| ]]> & **b** ``"


def outcomes(xml):
    suite = ElementTree.fromstring(xml).find("testsuite")
    found = {case.get("name"): next(iter(case), None) for case in suite}
    tags = [outcome.tag for outcome in found.values() if outcome is not None]
    totals = [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert totals == [len(found), *map(tags.count, ("failure", "error", "skipped"))]
    return {name: "pass" if it is None else f"{it.tag} {it.get('type', '')}".strip() for name, it in found.items()}


def test_reports_put_failures_first_and_keep_other_peoples_text_as_text(project):
    xml, summary = project.box / "new/junit.xml", project.box / "summary.md"
    summary.write_text("earlier\n")
    (project.box / "noise").write_bytes(f"````\n# forged\n\x1b[31m\0\x08\ufffe{MARKUP}\n".encode() + b"\xff\n")
    project.task("good", 'echo x >good.txt; env >"$BOX/env"', title=f"{MARKUP} {SECRET}", verify='env >>"$BOX/env"')
    project.task("bad", retries=0, verify='echo "$MY_TOKEN"; cat "$BOX/noise"; false')
    project.task("after", depends_on=["bad"])
    project.configure(on_signal=f'case $TRI_SIGNAL in FAILED*) cp {xml} "$BOX/x"; mv "$BOX/x" "$BOX/seen";; esac')
    env = {"MY_TOKEN": SECRET, "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_ENV": "x", "GITHUB_SHA": "kept"}

    project.dispatch("--parallel", "--junit", xml, exit=1, env=env)

    expected = {"run": "failure failed", "good": "pass", "bad": "failure verify", "after": "skipped"}
    assert outcomes(xml.read_bytes()) == expected
    assert project.wait_until(lambda: project.note("seen")) == xml.read_text(), "it was there by the final signal"
    assert {line for line in project.note("env").splitlines() if "GITHUB" in line} == {"GITHUB_SHA=kept"}

    text = project.tri("report").out
    assert summary.read_text() == f"earlier\n{text}\n"
    assert text.index("`bad`") < text.index("`after`") < text.index("`good`")
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    spans = [span for block in blocks for span in block.children or ()]
    assert {span.type for span in spans} == {"text", "code_inline"}
    assert not any(word in span.content for span in spans if span.type == "text" for word in ("img", "@", "forged"))
    assert any(span.content.startswith(MARKUP) for span in spans)
    (evidence,) = (block.content for block in blocks if block.type == "fence")
    assert "````\n# forged\n" in evidence and MARKUP in evidence

    again, page = project.box / "again.xml", project.box / "page.html"
    project.tri("report", "--junit", again, "--html", page)
    assert outcomes(again.read_bytes()) == expected
    data = project.tri("report", "--json")
    assert [row["id"] for row in data.json["tasks"]] == ["bad", "after", "good"]
    assert data.json["unapplied"] and data.json["next"] == "tri dispatch tasks --retry-failed"
    assert not any("hunter2" in output for output in (text, data.out, xml.read_text(), page.read_text()))


def test_a_protocols_own_report_is_the_report_and_the_step_summary(project):
    summary = project.box / "summary.md"
    project.program("builder", "exit 1")
    project.configure(members=["sh"])

    project.tri("debate", "Tabs or spaces?", "--dir", "tasks", exit=None, env={"GITHUB_STEP_SUMMARY": str(summary)})

    own = (project.run_folder / "report.md").read_text()
    assert "Tabs or spaces" in own
    assert project.tri("report").out.strip() == summary.read_text().strip() == own.strip()


def test_junit_is_green_only_for_a_run_that_completed(project):
    xml = project.box / "junit.xml"
    project.task("a")
    refused = project.dispatch("--junit", "README.md/junit.xml", exit=2)
    assert "cannot write README.md/junit.xml: README.md is not a folder" in refused.err
    assert not project.starts()

    project.write({"a.txt": "mine\n"})
    blocked = project.dispatch("--junit", xml, exit=1, env={"GITHUB_STEP_SUMMARY": str(project.box)})
    assert outcomes(xml.read_bytes()) == {"run": "failure apply_blocked", "a": "pass"}
    assert f"warning: cannot write {project.box}" in blocked.err

    (project.repo / "a.txt").unlink()
    project.dispatch("--resume", "--detach", "--junit", xml)
    project.tri("wait")
    assert outcomes(xml.read_bytes()) == {"run": "pass", "a": "pass"}

    project.task("b", depends_on=["missing"])
    project.wait_until(lambda: not project.processes())
    project.dispatch("--junit", xml, exit=2)
    assert outcomes(xml.read_bytes()) == {"run": "error unfinished"}


def test_a_report_of_5000_tasks_is_short_but_junit_lists_them_all():
    now, specs = time.time(), tuple(TaskSpec(f"t{n}", "Title " * 50, run="true") for n in range(5000))
    state = reduce.begin(e.RunStarted("1", Config(Settings()), Origin("t", "t", ".")), now)
    reduce.apply(state, plan_change(specs), now)
    for number, spec in enumerate(specs):
        failure = Failure(Kind.EXIT, "why " * 500, "line\n" * 9000) if number % 10 == 0 else None
        verdict = Verdict("fail" if failure else "succeed")
        reduce.apply(state, e.AttemptStarted(spec.id, "run", 1), now)
        reduce.apply(state, e.AttemptEnded(spec.id, Outcome(Progress(), failure), verdict), now)

    text, whole = markdown(report_data(state, now, str)), report_data(state, now, str, everything=True)

    assert len(text) < 10_000 and "500 failed" in text and "| success |" not in text and "4980 more tasks" in text
    assert markdown(whole).count("| success |") == 4500
    assert list(outcomes(junit(whole)).values()).count("failure exit") == 500


def test_the_example_workflow_passes_actionlint():
    linted = subprocess.run([tool("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_the_example_workflow_resumes_in_a_fresh_clone(project, github):
    steps = {
        step.get("name"): step.get("run") for step in yaml.safe_load(WORKFLOW.read_text())["jobs"]["dispatch"]["steps"]
    }
    project.task("a")
    project.task("b", 'test -e "$BOX/mended" && cp a.txt b.txt', depends_on=["a"], retries=0)
    project.git("add", "tasks")
    project.git("commit", "-qm", "Plan")
    project.git("push", "-q", "origin", "main")
    origin, temp = project.git("remote", "get-url", "origin"), project.root / "tmp"
    if not os.path.exists("/usr/bin/timeout"):  # as on macOS
        project.program("timeout", 'shift; exec "$@"')

    def job(name, resume_from, exits):
        project.repo = project.root / name
        project.git("clone", "-q", origin, project.repo, cwd=temp)
        env = {"CI": "true", "RUNNER_TEMP": str(temp), "MAX_TOKENS": "20M", "RESUME_FROM": resume_from}
        env["XDG_STATE_HOME"] = str(project.root / f"{name}-state")
        env["GITHUB_RUN_ID"] = "2"
        for step, exit in exits.items():
            project.spawn("bash", "-ec", steps[step], env=env).finish(exit)

    job("first", "", {"Dispatch": 1, "Pack the run": 0})
    assert (temp / "report.html").exists()
    subprocess.run(["rm", "-rf", project.repo, project.root / "first-state"], check=True)
    (project.box / "mended").touch()
    job("second", "1", {"Unpack the earlier run": 0, "Dispatch": 0, "Apply": 0, "Open a pull request": 0})

    assert [(pull["head"], pull["base"]) for pull in github.pulls] == [("acme:agents/2", "main")]
    assert project.landed(github.tip("agents/2")) == ["a", "b"] and project.starts() == ["a", "b", "b"]
    assert set(outcomes((temp / "junit.xml").read_bytes()).values()) == {"pass"}
