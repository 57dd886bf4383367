"""What is refused before anything is spent, and the commands that help to set up."""

import os
import re

import pytest
import yaml


def refused(project, *flags, **options):
    text = project.dispatch(*flags, exit=2, **options).text
    assert project.starts() == []
    assert project.refs("refs/heads/tri") == []
    return text


def test_all_of_a_plans_errors_come_at_once_with_file_and_line(project):
    project.task("fine")
    project.task("hen", depends_on=["egg"])
    project.task("egg", depends_on=["hen"])
    project.task("lost", depends_on=["finn"])
    project.write({"tasks/twin.md": "---\nid: fine\n---\nAgain.\n"})
    project.task("typo", depend_on=["fine"])
    text = refused(project)
    assert re.search(r"hen\W+egg\W+hen|egg\W+hen\W+egg", text)
    assert re.search(r"lost\.md:\d+.*finn.*fine", text)
    assert re.search(r"typo\.md:2.*depends_on", text)
    assert "twin.md" in text


def test_an_empty_or_missing_folder_is_refused(project):
    assert "tasks" in refused(project)
    assert "nowhere" in project.tri("dispatch", "nowhere", exit=2).text
    assert not (project.repo / "nowhere").exists()


def test_an_engine_that_is_missing_or_unknown_is_named(project):
    project.configure(engines={"mine": {"command": ["no-such-agent"]}})
    project.task("a", engine="mine")
    assert "no-such-agent" in refused(project)
    project.task("a", engine="cluade")
    assert "cluade" in refused(project)


def test_uncommitted_changes_are_refused_and_the_signal_says_so(project):
    project.task("a")
    project.dispatch()
    project.task("b", "cp README.md b.txt")
    project.write({"README.md": "Half an edit\n", "unseen.txt": "Not added\n"})

    assert "README.md" in project.dispatch(exit=2).text
    assert project.signal.startswith("FATAL preflight"), "a poller must not see the last batch's COMPLETED"
    assert "preflight" in project.tri("wait", exit=3).out

    assert "unseen.txt" in project.dispatch("--allow-dirty").text
    assert project.read("b.txt") == "# Scratch\n"
    assert project.read("README.md") == "Half an edit\n"
    assert project.starts() == ["a", "b"]


def test_a_second_dispatcher_is_told_the_first_ones_pid(project):
    project.task("a", "hold; echo >a.txt")
    run = project.start()
    project.wait_held("a")
    for flags in ((), ("--resume",)):
        assert str(run.pid) in project.dispatch(*flags, exit=2).text
        assert project.signal.startswith("RUNNING")
    project.release("a")
    run.finish()
    assert project.starts() == ["a"]


def test_a_gate_that_is_red_at_the_start_is_reported_before_any_spending(project):
    project.configure(gate="test -e missing")
    project.task("a")
    assert "--gate end" in project.dispatch(exit=2).text
    assert project.starts() == []
    project.assert_nothing_left()

    project.dispatch("--gate", "off")
    assert project.landed() == ["a"]


def test_in_place_is_the_only_way_to_write_outside_git(project):
    project.task("a")
    project.task("b", "cp a.txt b.txt", verify="test -s b.txt", depends_on=["a"])
    project.task("c")
    (project.repo / ".git").rename(project.root / "no-longer-git")
    (project.root / ".git").mkdir()  # empty, and so no repository

    assert "--in-place" in project.dispatch(exit=2).text
    assert "suggest" in project.dispatch("--in-place", "--approval-mode", "suggest", exit=2).text
    project.dispatch("--in-place", "-j", "2", exit=2)
    assert project.starts() == []

    project.dispatch("--in-place")
    assert project.signal.startswith("COMPLETED 3/3")
    assert project.read("b.txt") == "a\n"


@pytest.mark.parametrize(("engine", "key"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")])
def test_an_engine_that_is_not_logged_in_is_refused(project, model, engine, key):
    del project.env[key]
    (project.home / ".codex/config.toml").write_text(f'openai_base_url = "{model.url}/v1"\n')
    project.task("a", engine=engine)
    assert engine in refused(project)
    assert model.requests == []


@pytest.mark.skipif(os.geteuid() != 0, reason="only root is refused")
def test_full_auto_on_claude_is_refused_as_root(project, model):
    project.task("a", engine="claude")
    assert "root" in refused(project, "--approval-mode", "full-auto")


def test_doctor_reports_both_engines(project, model):
    text = project.tri("doctor").text
    assert all(word in text for word in ("git", "claude", "2.1.358", "codex", "0.177.4"))


def test_init_writes_down_what_it_infers_and_overwrites_nothing(project):
    (project.tasks / "tri.yaml").unlink()
    project.commit({"package.json": '{"scripts": {"test": "node --test"}}', "package-lock.json": "{}"})
    project.tri("init")
    (path,) = project.repo.rglob("tri.yaml")
    settings = yaml.safe_load(path.read_text())
    assert "npm ci" in str(settings["setup"])
    assert "test" in str(settings["gate"])
    assert "npm" not in settings["allow"], "a whole package manager is never allowed"

    path.write_text("concurrency: 7\n")
    project.tri("init", exit=None)
    assert path.read_text() == "concurrency: 7\n"


def test_version_and_completion(project):
    assert re.search(r"\d+\.\d+\.\d+", project.tri("--version").out)
    completing = {"_TRI_COMPLETE": "complete_bash", "COMP_WORDS": "tri disp", "COMP_CWORD": "1"}
    assert project.tri(env=completing).out.split() == ["dispatch"]
