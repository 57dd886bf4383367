"""The strategist's skill: where it goes, and that what it says works."""

import json
import re
import shlex
import shutil

import pytest

from tri.skill import installing

TEXT = "".join(file.read_text() for file in installing.SOURCE.rglob("*.md"))


@pytest.mark.parametrize("flags", [(), ("--user",)])
def test_both_real_clis_find_the_skill(project, model, flags):
    project.tri("skill", "install", *flags, cwd=project.tasks)

    for cli in [project.spawn("claude", "-p", "Hello"), project.spawn("codex", "exec", "Hello")]:
        cli.finish()

    told = {it.engine for it in model.requests if r"\n- tri: " in json.dumps(it.body)}
    assert told == {"claude", "codex"}


def test_an_upgrade_replaces_only_what_tri_wrote(project, tmp_path, monkeypatch):
    claude, codex, *_ = folders = installing.project_folders(project.repo)
    older = shutil.copytree(installing.SOURCE, tmp_path / "older")
    (older / "SKILL.md").write_text("An earlier release's\nskill.\n")
    with monkeypatch.context() as patch:
        patch.setattr(installing, "SOURCE", older)
        assert set(installing.install(folders).values()) == {"installed"}
    (claude / "SKILL.md").write_bytes(b"An earlier release's\r\nskill.\r\n")
    (claude / "notes.md").write_text("mine")
    (codex / "references/specs.md").write_text("my edit")

    refused = project.tri("skill", "install", exit=2)
    assert f"tri: {codex}/references/specs.md: not as tri wrote it" in refused.err
    assert "earlier" in (claude / "SKILL.md").read_text() and (codex / "references/specs.md").read_text() == "my edit"

    project.tri("skill", "install", "--force")
    assert (claude / "SKILL.md").read_text() == (installing.SOURCE / "SKILL.md").read_text()
    assert (claude / "notes.md").read_text() == "mine"
    assert set(installing.install(folders).values()) == {"up to date"}


def test_every_command_and_spec_that_the_skill_shows_works(project, github):
    shown = set(re.findall(r"`(tri [^`]+)`", TEXT))
    unused = set(shown)

    def run(command, task="", exit=0):
        assert command in shown
        unused.discard(command)
        words = [task if word in ("ID", "FILE") else word for word in shlex.split(command)[1:]]
        return project.tri(*words, exit=exit).out

    def wait(exit):
        return run("tri wait --timeout 100s", exit=exit)

    project.write(dict(re.findall(r"`(tasks/\w+\.md)`:\n\n```markdown\n(.*?)```", TEXT, re.S)))
    project.write({"tri.yaml": re.search(r"```yaml\n(.*?)```", TEXT, re.S)[1]})
    (project.tasks / "tri.yaml").unlink()
    assert "schema -> api" in run("tri dispatch tasks --dry-run")
    (project.repo / "tri.yaml").unlink()
    assert "gate" in run("tri init")
    keys = set(re.findall(r"`(\w+)`(?=[^|\n]*\|[^|\n]*\|[^|\n]*\|$)", TEXT, re.M))
    assert {"verify", "retries"} <= keys <= json.loads(run("tri schema task"))["properties"].keys()
    assert "gate" in run("tri schema settings")

    project.configure(approval_mode="suggest")
    project.program("pytest", "true")
    (project.box / "scripts/schema").write_text("mkdir -p src; echo User >src/schema.py")
    (project.box / "scripts/api").write_text("mkdir -p src/api; echo users >src/api/users.py")
    project.task("stubborn", 'echo "$prompt" | grep "do [d]ifferently" >x', retries=0)
    project.task("slow", "echo thinking; hold; echo x >slow")
    run("tri doctor")
    run("tri dispatch tasks --parallel --detach")
    assert wait(4).startswith("ATTENTION stubborn failed:")
    assert "exit" in run("tri status ID", "stubborn")
    run('tri steer ID "what to do differently"', "stubborn")
    run("tri retry ID", "stubborn")
    for name in ("risky", "needless"):
        project.task(name, approval="required")
        run("tri add FILE", f"tasks/{name}.md")
    run("tri approve ID", "risky")
    run("tri skip ID", "needless")
    project.wait_held("slow")
    assert "thinking" in run("tri logs ID", "slow")
    run("tri stop")
    run("tri dispatch tasks --resume --detach")
    assert "slow" in run("tri status")
    run("tri kill ID", "slow")
    project.wait_signal("FAILED")
    project.wait_until(lambda: not project.processes())
    project.release("slow")
    run("tri dispatch tasks --retry-failed --detach")
    assert "unapplied" in wait(0)
    assert "src/api/users.py" in run("tri diff --stat")
    assert "+users" in run("tri diff ID", "api")
    run("tri apply")
    assert sorted(project.landed()) == ["api", "risky", "schema", "slow", "stubborn"]
    run("tri undo ID", "risky")
    assert "risky.txt" not in project.files()
    assert "COMPLETED" in run("tri report")
    assert "Task `api`" in run("tri pr --dry-run")
    assert run("tri pr --branch NAME").startswith("opened")
    project.configure(approval_mode=None)
    for name in ("risky", "needless"):
        (project.tasks / f"{name}.md").unlink()
    project.task("next")
    run("tri dispatch tasks --parallel --branch NAME --detach")
    wait(0)
    project.wait_until(lambda: not project.processes())
    run('tri revise ID "what to change" --detach', "next")
    wait(0)
    project.wait_until(lambda: not project.processes())
    assert project.landed("NAME").count("next") == 2
    assert run("tri pr").startswith("updated") and "Task `next`" in github.pulls[0]["body"]
    github.pulls[0] |= {"state": "closed", "merged_at": "2030-01-01T00:00:00Z"}
    assert run("tri pr --follow --timeout 100s").startswith("merged")
    assert not unused
