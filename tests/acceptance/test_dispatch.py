"""From a folder of specs to commits on the user's branch."""

import json
import os
import pty
import re
import threading
from contextlib import suppress


def test_a_diamond_lands_as_four_commits_and_leaves_nothing(project):
    project.task("base", 'echo base >base.txt; echo "$TRI_RUN $TRI_ATTEMPT $TRI_SLOT" >$BOX/seen; echo Use-port-8081')
    project.task("left", "hold; cp base.txt left.txt", depends_on=["base"], verify="test -s left.txt")
    project.task("right", "hold; cp base.txt right.txt; git add .; git commit -qm mine", depends_on=["base"])
    project.task("join", run='cat left.txt right.txt >"$TRI_TASK.txt"', depends_on=["left", "right"])

    run = project.start("--parallel")
    project.wait_held("left", "right")
    project.wait_signal("RUNNING 1/4 25% active=2")
    assert project.head == project.base
    assert project.landed(project.run_branch) == ["base"]
    project.release("left", "right")
    run.finish()

    assert re.fullmatch(r"COMPLETED 4/4 100% elapsed=\w+ unchecked=2", project.signal)
    assert project.landed() in (["base", "left", "right", "join"], ["base", "right", "left", "join"])
    assert project.git("rev-list", "--count", f"{project.base}..main") == "4"
    assert project.read("join.txt") == "base\nbase\n"
    assert re.fullmatch(rf"{project.run_folder.name} 1 \d+\n", project.note("seen"))
    assert "Use-port-8081" in project.prompts("left")[0]
    for id in project.landed():
        assert project.row(id)["status"] == "success"
        assert project.landed(project.row(id)["commit"])[-1] == id
        assert id in run.text
    assert not re.search("[\r\x1b]", run.text)
    project.assert_nothing_left()


def test_one_task_at_a_time_longest_path_first(project):
    alone = 'mkdir $BOX/busy || exit 1; echo >$TRI_TASK.txt; rmdir $BOX/busy; echo "$PWD" >>$BOX/trees'
    project.task("a-short", alone, retries=0)
    project.task("m-long", alone, retries=0)
    project.task("n-long", alone, retries=0, depends_on=["m-long"], size="L")
    project.dispatch()
    assert project.starts()[0] == "m-long"
    assert len(set(project.note("trees").splitlines())) < 3, "worktrees are reused"
    assert all(tree.startswith(f"{project.root}/state/tri/") for tree in project.note("trees").splitlines())


def test_parallel_is_four_wide_and_has_no_waves(project):
    for id in "abcde":
        project.task(id, "hold; echo >$TRI_TASK.txt", size="L" if id != "e" else "S")
    project.task("after-a", "hold; echo >after-a.txt", depends_on=["a"], size="L")
    run = project.start("--parallel")
    project.wait_held(*"abcd")
    project.wait_signal("active=4")
    assert project.held() == set("abcd")
    project.release("a", "e")
    project.wait_held("after-a")
    project.release(*"bcd", "after-a")
    run.finish()


def test_conflicting_tasks_never_overlap(project):
    project.task("a", "hold; echo >a.txt", size="L")
    project.task("b", "test -e $BOX/released/a && echo >b.txt", conflicts_with=["a"], retries=0)
    project.task("c", size="S")
    run = project.start("--parallel")
    project.wait_signal("RUNNING 1/3")
    assert "b" not in project.starts()
    project.release("a")
    run.finish()


def test_the_prompt_holds_the_whole_spec_its_skill_and_a_bounded_handover(project):
    project.write({"skills/tidy/SKILL.md": "Always use tabs.\n"})
    spec = "echo >b.txt\n" + "".join(f"# requirement {number}\n" for number in range(5000))
    project.task("a", "echo >a.txt; yes Ж | head -n 50000")
    project.task("b", spec, depends_on=["a"], skill=str(project.repo / "skills/tidy/SKILL.md"))
    project.dispatch()
    (prompt,) = project.prompts("b")
    assert spec in prompt
    assert "Always use tabs." in prompt or "SKILL.md" in prompt
    assert "TRI: gave_up" in prompt
    assert "TRI: nothing_to_change" in prompt
    assert 0 < prompt.count("Ж") * len("Ж\n".encode()) <= 8192


def test_a_task_key_beats_a_flag_which_beats_the_settings(project):
    project.configure(engines={"flag": {"command": ["builder"]}, "own": {"command": ["builder"]}})
    project.task("a")
    project.task("b", engine="own")
    project.tri("dispatch", project.tasks, "--cwd", project.repo, "--engine", "flag", cwd=project.home)
    assert [project.row(id)["engine"] for id in "ab"] == ["flag", "own"]
    assert sorted(project.landed()) == ["a", "b"]


def test_trinity_specs_run_unchanged(project):
    project.write(
        {
            "tasks/T1-schema.md": "# T1: 建表\n\n- **依赖**: 无\n- **Engine**: sh\n- **预估**: S\n",
            "tasks/T2-login.md": "# T2: 登录\n\n- **依赖**: ← T1, T3\n- **Engine**: sh\n",
            "tasks/T3-session.md": "# T3: Sessions\n\n- Depends on：T1\n",
        }
    )
    project.dispatch("--parallel")
    assert project.landed() == ["T1", "T3", "T2"]


def test_a_dry_run_writes_nothing_and_needs_no_engine_or_repository(project):
    folder = project.home / "plan"
    folder.mkdir()
    (folder / "README.md").write_text("Not a task.\n")
    (folder / "first.md").write_text("---\nengine: claude\n---\n# The first\n")
    (folder / "second.yaml").write_text("prompt: More.\ndepends_on: [first]\nengine: codex\n")
    before = set(project.home.rglob("*"))

    plan = project.tri("dispatch", "plan", "--dry-run", "--json", cwd=project.home).json
    text = project.tri("dispatch", "plan", "--dry-run", cwd=project.home).out

    first = {
        "id": "first",
        "title": "The first",
        "file": "first.md",
        "engine": "claude",
        "dependsOn": [],
        "done": False,
    }
    assert first.items() <= plan["tasks"][0].items()
    assert plan["tasks"][1]["dependsOn"] == ["first"]
    assert plan["criticalPath"] == ["first", "second"]
    assert plan["ignored"] == ["README.md"]
    assert re.search(r"(?i)critical path.*first.*second", text)
    assert set(project.home.rglob("*")) == before
    assert not (project.root / "state").exists()


def test_a_terminal_gets_a_live_view(project):
    project.task("painter", "hold; echo >a.txt")
    screen, terminal = pty.openpty()
    shown = []

    def watch():
        with suppress(OSError):  # the terminal's last user has gone
            while chunk := os.read(screen, 65536):
                shown.append(chunk)

    threading.Thread(target=watch, daemon=True).start()
    run = project.start("--no-open", stdout=terminal, stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    os.close(terminal)
    project.wait_until(lambda: all(part in b"".join(shown) for part in (b"\x1b[", b"painter", b"0/1")))
    project.release("painter")
    run.finish()
    project.wait_until(lambda: b"COMPLETED" in b"".join(shown))
    assert b"\x1b[?25h" in b"".join(shown).rpartition(b"\x1b[?25l")[2], "the cursor is shown again"
    os.close(screen)


def test_runs_are_listed_read_and_cleaned(project):
    project.task("a", "echo first-answer; echo >a.txt")
    project.dispatch()
    first = project.run_folder
    project.task("b", "echo early-line; hold; echo late-line; echo >b.txt")
    run = project.start()
    project.wait_held("b")
    follower = project.spawn("tri", "logs", "b", "-f")
    project.wait_until(lambda: "early-line" in follower.out)
    project.release("b")
    run.finish()
    second = project.run_folder

    assert "late-line" in follower.finish().out
    assert re.fullmatch(r"\d{8}-\d{6}.*", second.name)
    assert first != second
    assert project.tri("status").out.strip() == (second / "status.txt").read_text().strip()
    assert project.dispatch("--status", first.name).out.strip() == (first / "status.txt").read_text().strip()
    assert "first-answer" in project.tri("logs", "a", "--dir", project.tasks, "--run", first.name, cwd=project.home).out
    for command in ("logs", "diff"):
        of_earlier_run = project.tri(command, "a")
        assert not of_earlier_run.out.strip() and "--run picks one" in of_earlier_run.err
    for listing in (project.dispatch("--list").out, json.dumps(project.tri("list", "--json").json)):
        assert first.name in listing
        assert second.name in listing
    project.dispatch("--clean", "1")
    assert (first.exists(), second.exists()) == (False, True)
