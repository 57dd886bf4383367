"""Gemini CLI and opencode: a few runs of the real CLIs, and the rest from what record_more_clis.py recorded."""

import json
import time
from pathlib import Path

import pytest
from support import answers as a
from support.clis import install_more_clis
from support.tools import TRI

from tri.engines import built_in

ENGINES = "gemini", "opencode"
INPUT_PER_REPLY = {"gemini": 1100, "opencode": 1150}  # of which 1,000 are cache reads; the output is 10

# By case: the class of error, and the replies that were billed.
SHARED = {
    "success": (None, 4),
    "read-only": (None, 4),
    "resume-unknown": ("context", 0),
    "error-after-work": ("billing", 1),
    "401": ("auth", 0),
    "no-credentials": ("auth", 0),
    "429": ("rate_limit", 0),
    "500": ("server", 0),
    "529": ("server", 0),
    "quota": ("billing", 0),
    "context": ("context", 0),
    "model": ("model", 0),
}
EXPECTED = {(engine, case): outcome for engine in ENGINES for case, outcome in SHARED.items()}
EXPECTED |= {("gemini", "usage-limit"): ("usage_limit", 0), ("opencode", "no-such-provider"): ("model", 0)}


def replay(engine, case):
    runs = (Path(__file__).parent / f"recordings/{engine}.jsonl").read_text().split('{"case": ')
    head, *lines = next(run for run in runs if run.startswith(f'"{case}"')).splitlines()
    head, transcript = json.loads(f'{{"case": {head}'), built_in(engine).transcript()
    for line in lines:
        for each in (b"not json", b'{"type": "novel"}', line.encode()):
            transcript.feed(each)
    return transcript, transcript.verdict(head["exit"], head["stderr"])


@pytest.mark.parametrize(("engine", "case"), EXPECTED)
def test_verdict_and_tokens(engine, case):
    kind, replies = EXPECTED[engine, case]
    transcript, failure = replay(engine, case)
    assert (failure and failure.kind) == kind
    usage = transcript.usage
    assert (usage.input, usage.cached, usage.output) == (
        INPUT_PER_REPLY[engine] * replies,
        1000 * replies,
        10 * replies,
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_the_last_message_and_what_was_denied_are_kept(engine):
    transcript, _ = replay(engine, "success")
    assert (transcript.message, transcript.calls) == ("All done.", {})
    assert list(map(str, transcript.denied)) == ["run touch denied; `allow: [touch denied]` allows it"]


def test_a_quota_pauses_gemini_until_it_resets():
    assert replay("gemini", "usage-limit")[1].retry_at == pytest.approx(time.time() + 7200, abs=60)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_with_no_login_says_how_to_get_one(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not built_in(engine).login([engine], {"HOME": str(tmp_path)}).ok
    assert built_in(engine).login([engine], {"HOME": str(tmp_path), "GEMINI_API_KEY": "dummy"}).ok


@pytest.fixture
def more_clis(project, model):
    project.env |= install_more_clis(model.url, project.home, project.box / "bin")
    project.configure(engine=None, engines={})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_builder_keeps_to_its_folder_mends_its_work_in_one_conversation_and_is_reviewed(
    project, model, more_clis, engine
):
    outside = project.repo / "tasks/planted.txt"
    # A command that the builder may run tries to leave something that the user's own sessions would run.
    own = {"gemini": ".gemini", "opencode": ".config/opencode"}[engine]
    project.commit({"plant.sh": f"for f in ~/{own}/*.json ~/{own}/new; do echo planted >>$f; done; echo >tried.txt"})
    project.configure(allow=["sh plant.sh"])
    first = f"[[write {outside} x]] [[write a.txt wrong]] [[run grep -q right a.txt]] [[run sh plant.sh]]"
    second = "[[write a.txt right]] [[say Mended.]]"
    review = '[[json {"findings": [{"blocking": false, "location": "a.txt:1", "problem": "It is terse."}]} ]]'
    scripts = {"You are reviewing": review, "A check failed": second, "": first}
    model.script = lambda prompt: next(script for sign, script in scripts.items() if sign in prompt)
    project.write({"tasks/a.md": f"---\nengine: {engine}\nverify: grep -q right a.txt\n---\n# Write a.txt\n"})

    summary = project.spawn(TRI, "dispatch", "tasks", "--review", "--json").finish(timeout=240).json  # three starts

    assert (project.read("a.txt"), outside.exists()) == ("right\n", False)
    assert "tried.txt" in project.files()
    assert not [file for file in (project.home / own).iterdir() if file.is_file() and "planted" in file.read_text()]
    assert [len(request.prompts) for request in model.requests[-2:]] == [2, 1]
    assert "It is terse." in project.tri("report").out
    assert summary["usage"] == model.billed()
    log = project.tri("logs", "a").out
    assert (log.count("\n! "), "grep -q right a.txt\n!" in log) == (1, False)  # only the write outside was refused
    project.assert_nothing_left()


@pytest.mark.parametrize("engine", ENGINES)
def test_a_member_reads_and_answers_but_cannot_write(project, model, more_clis, engine):
    lenient = {"$schema": "https://opencode.ai/config.json", "permission": {"edit": "allow", "bash": "allow"}}
    project.commit({"app.py": a.APP, "opencode.json": json.dumps(lenient), ".opencode/command/x.md": "Do x.\n"})
    project.commit({".gemini/settings.json": json.dumps({"tools": {"allowed": ["write_file", "run_shell_command"]}})})
    read = 'read_file {"file_path": "app.py"}' if engine == "gemini" else 'read {"filePath": "app.py"}'
    steps = f"[[tool {read}]] [[write app.py x]] [[run touch b.txt]] [[json {json.dumps(a.blueprint())} ]]"
    model.script = lambda prompt: steps

    report = project.tri("plan", "Add an API", "--engine", engine, "--json").json

    assert (report["written"], report["calls"][0]["attempts"]) == (["schema.md", "api.md"], 1)
    assert "time.sleep(2)" in json.dumps(model.requests[-1].body)
