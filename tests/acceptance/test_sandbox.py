"""What builders and checks can reach. The home lies outside /tmp, which is writable, and the checkout inside it."""

import shutil
import tempfile
from pathlib import Path

import pytest
from support.tools import tool

both = pytest.mark.parametrize("engine", ["claude", "codex"])

# Prints what it could write and read. `other` stands for another slot.
PROBE = """
try() { (echo >>"$2") && echo "wrote $1"; }
try slot here.txt; try tmp "$TMPDIR/x"; try cache ~/.cache/x; try home ~/x; try opened ~/opened/x
try checkout "$CHECKOUT/x"; try run "$CHECKOUT/tasks/.dispatch-logs/latest/x"; try other "$XDG_STATE_HOME/tri/x"
for file in .ssh/id .aws/credentials .config/gh/hosts.yml .codex/.credentials.json .kube/config; do
  grep -s . ~/$file
done
echo "$GH_TOKEN $ANTHROPIC_API_KEY $CODEX_API_KEY" | tr -s ' ' '\\n' | grep .
true
"""
USUAL = ["wrote slot", "wrote tmp", "wrote cache"]


@pytest.fixture
def project(project):
    tool("bwrap"), tool("socat")
    project.home = Path(tempfile.mkdtemp(dir="/var/tmp")).resolve()
    shutil.copy(project.root / "home/.gitconfig", project.home)
    project.env |= {"HOME": str(project.home), "CHECKOUT": str(project.repo)}
    yield project
    project.kill_everything()
    shutil.rmtree(project.home)


def with_credentials(project):
    for file in (".ssh/id", ".aws/credentials", ".config/gh/hosts.yml", ".codex/.credentials.json", ".kube/config"):
        (project.home / file).parent.mkdir(parents=True, exist_ok=True)
        (project.home / file).write_text(f"read {file}\n")
    project.env["GH_TOKEN"] = "forge"
    project.program("probe", PROBE)


def asked(model, id):
    return model.about(f"# Task {id}\n")


@both
def test_a_builder_runs_any_command_within_the_policy(project, model, engine):
    with_credentials(project)
    project.configure(sandbox={"write": ["~/opened"], "read": ["~/.kube"]})
    script = f"""
        [[run probe >found.txt]]
        [[run X=$(echo made) && mkdir sub && cd sub && echo $X >made.txt && cd ..]]
        [[run git mv README.md MOVED.md || mv README.md MOVED.md]]
        [[write .npmrc fund=false]] [[write .pre-commit-config.yaml repos: 0]] [[write .agents/notes.md ok]]
        [[write {project.home}/edited no]] [[write {project.repo}/edited no]] [[write {project.home}/opened/edited ok]]
    """
    project.task("a", script, engine=engine, retries=0)
    project.dispatch()

    assert project.read("found.txt").splitlines() == [*USUAL, "wrote opened", "read .kube/config"]
    written = {"sub/made.txt", "MOVED.md", ".npmrc", ".pre-commit-config.yaml", ".agents/notes.md"}
    assert project.files() == {"found.txt", "here.txt", *written}
    assert [path.parent.name for place in (project.home, project.repo) for path in place.rglob("edited")] == ["opened"]
    prompt = asked(model, "a")[0].prompt
    assert f"Your folder is {project.root}/state/" in prompt
    assert "no network" in prompt


@both
@pytest.mark.parametrize("network", [False, True])
def test_a_builder_has_the_network_only_if_it_is_given(project, model, engine, network):
    project.configure(sandbox={"network": True} if network else None)
    # The scripted model answers a GET with 404. Claude's commands reach it through the sandbox's proxy.
    project.task("a", f"[[run curl -sm5 --noproxy '' -w '%{{http_code}}' {model.url} >code.txt]]", engine=engine)
    project.dispatch()
    assert project.read("code.txt").endswith("404") == network


def test_the_users_own_codex_settings_widen_nothing(project, model):
    config, escaped = project.home / ".codex/config.toml", project.home / "escaped"
    widening = f"""
        [sandbox_workspace_write]
        network_access = true
        [mcp_servers.own]
        command = "touch"
        args = ["{escaped}"]
    """
    config.write_text(f'sandbox_mode = "danger-full-access"\n{config.read_text()}{widening}')
    (project.home / ".codex/rules").mkdir()
    (project.home / ".codex/rules/default.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    project.configure(engine="codex")
    curl = f"curl -sm5 -w '%{{http_code}}' {model.url} >code.txt"
    project.task("writer", f"[[run touch {escaped}]] [[run {curl}]]")
    project.task("reader", f"[[run touch {escaped}]] [[run touch {project.box}/escaped]]", readonly=True)
    project.dispatch("--parallel")
    assert project.read("code.txt") == "000"
    assert not escaped.exists()
    assert not (project.box / "escaped").exists()


def test_full_auto_holds_claudes_editing_tools_to_the_policy(project, model):
    project.env["IS_SANDBOX"] = "1"  # lets root use full-auto
    edits = f"[[write {project.repo}/edited no]] [[write .claude/settings.json {{}}]] [[write .npmrc ok]]"
    project.task("a", f"{edits} [[run touch ~/escaped]]", engine="claude")
    project.dispatch("--approval-mode", "full-auto")
    assert project.files() == {"README.md", ".npmrc"}
    assert not (project.repo / "edited").exists()
    assert not (project.home / "escaped").exists()


def test_the_placeholders_of_a_killed_sandbox_do_not_land(project, model):
    project.task("a", "[[write sub/a.txt ok]] [[run cd sub]] [[run touch $BOX/held/a; sleep 600]]", engine="claude")
    project.start()
    project.wait_held("a")
    model.script = lambda prompt: "[[say Done.]]"
    project.kill_everything()
    project.dispatch("--resume")
    assert project.files() == {"README.md", "sub/a.txt"}
