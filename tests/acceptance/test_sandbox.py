"""What builders and checks can reach. The home lies outside /tmp, which is writable, and the checkout inside it."""

import json
import re
import shutil
import subprocess
import sys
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
grep -rsh . ~/.codex/config.toml ~/.claude/backups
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
    (project.home / ".claude/backups").mkdir(parents=True)
    (project.home / ".claude/backups/old").write_text("an API key\n")
    project.env["GH_TOKEN"] = "forge"
    project.program("probe", PROBE)


def asked(model, id):
    return model.about(f"# Task {id}\n")


def test_checks_are_confined_and_the_users_own_commands_are_not(project):
    with_credentials(project)
    project.env |= {"NOTES": str(project.root), "ANTHROPIC_API_KEY": "engine"}
    noted = "probe >$NOTES/{}".format
    project.configure(gate=noted("gate"), setup="cat ~/.ssh/id >$NOTES/setup")
    project.task("a", "cat ~/.ssh/id >a.txt", verify=noted("verify"))
    project.task("b", run="cat ~/.ssh/id >b.txt")
    project.dispatch()
    for check in ("verify", "gate"):
        assert (project.root / check).read_text().splitlines() == USUAL
    assert {project.read("a.txt"), project.read("b.txt"), (project.root / "setup").read_text()} == {"read .ssh/id\n"}


@pytest.mark.parametrize("changed", ["package.json", "install.sh"])
def test_setup_is_confined_on_what_a_builder_has_changed(project, changed):
    with_credentials(project)
    project.commit({"package.json": "{}\n", "install.sh": "cat ~/.ssh/id || echo hidden\n"})
    project.configure(setup="sh install.sh >>$BOX/setups")
    project.task("a", f"echo >>{changed}", verify="true")
    project.dispatch()
    assert project.note("setups").splitlines()[:2] == ["read .ssh/id", "hidden"]


def test_a_check_that_is_denied_names_the_setting_and_the_setting_works(project):
    project.task("a", verify="mkdir -p ~/.tool && touch ~/.tool/state", retries=0)
    project.dispatch(exit=3)
    assert project.error("a").endswith("write ~/.tool; `sandbox: {write: [~/.tool]}` allows it")
    project.configure(sandbox={"write": "~/.tool"})
    project.dispatch("--resume", "--retry", "a", "--reload-settings")
    project.configure(sandbox="off")
    project.task("b", verify="touch ~/free")
    project.dispatch()


def test_checks_keep_the_network_unless_it_is_taken_away(project, model):
    project.task("a", verify=f"curl -sSm5 {model.url}", retries=0)
    project.configure(sandbox={"network": False})
    project.dispatch(exit=3)
    assert "`sandbox: {network: true}` allows it" in project.error("a")
    project.configure(sandbox=None)
    project.dispatch("--resume", "--retry", "a", "--reload-settings")


def test_where_no_sandbox_can_start_preflight_says_so(project, model):
    # Codex asks the machine's bubblewrap what it supports before it uses it.
    refusal = "echo bwrap: No permissions to create new namespace >&2; exit 1"
    project.program("bwrap", f'case $1 in --help|--version) exec {tool("bwrap")} "$@";; esac; {refusal}')
    project.task("a", "[[write .npmrc ok]] [[run python3 -c pass]]", engine="claude", verify="touch ~/unconfined")
    [warning] = [line for line in project.dispatch().text.splitlines() if "no sandbox" in line]
    assert "checks run unconfined and claude runs only the commands in `allow`" in warning
    assert "user namespaces" in warning
    assert project.files() == {"README.md", ".npmrc"}
    assert "denied: run python3 -c pass; `allow: [python3 -c pass]` allows it" in project.tri("status", "a").out

    project.task("b", "[[run touch b.txt]]", engine="codex")
    assert "its sandbox cannot start" in project.dispatch(exit=2).text
    assert not asked(model, "b")
    project.configure(sandbox="off")
    project.dispatch()
    assert "b.txt" in project.files()


UV_PROJECT = {
    ".gitignore": ".venv\n__pycache__\n",
    "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\n',
    "test_app.py": "import unittest\nclass Test(unittest.TestCase):\n    def test(self): assert 1 + 1 == 2\n",
}
GO_PROJECT = {
    "go.mod": "module app\n\ngo 1.20\n",
    "app_test.go": 'package app\n\nimport "testing"\n\nfunc TestApp(t *testing.T) {}\n',
}


@pytest.mark.parametrize(
    ("program", "files", "command", "passed"),
    [
        ("uv", UV_PROJECT, "uv run python -m unittest", "OK"),
        ("go", GO_PROJECT, "go test -vet=off -gcflags=all=-l", "ok"),
    ],
    ids=["uv", "go"],
)
def test_with_no_settings_both_clis_run_a_projects_tests(project, model, program, files, command, passed):
    project.use_tools(program)
    project.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable, "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    (project.tasks / "tri.yaml").unlink()
    project.commit(files)
    if program == "uv":
        project.spawn("uv", "lock", "--no-cache").finish()
        project.commit({"uv.lock": project.read("uv.lock")})
    for engine in ("claude", "codex"):
        project.task(engine, f"[[run {command} >{engine}.txt 2>&1]]", engine=engine, verify=command, retries=0)
    project.dispatch()
    for engine in ("claude", "codex"):
        assert project.read(f"{engine}.txt").splitlines()[-1].startswith(passed)
        assert "denied" not in project.tri("status", engine).out
    assert any((project.home / ".cache").iterdir())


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
    status = project.tri("status", "a").out
    assert "denied: write ~/x; `sandbox: {write: [~/x]}` allows it" in status
    assert f"denied: write {project.repo}/x; no setting allows it" in status
    assert "`write ~/x`; `sandbox: {write: [~/x]}` allows it" in project.tri("report").out


@both
@pytest.mark.parametrize("network", [False, True])
def test_a_builder_has_the_network_only_if_it_is_given(project, model, engine, network):
    project.configure(sandbox={"network": True} if network else None)
    # The scripted model answers a GET with 404. Claude's commands reach it through the sandbox's proxy.
    project.task("a", f"[[run curl -sSm5 --noproxy '' -w '%{{http_code}}' {model.url} >code.txt]]", engine=engine)
    project.dispatch()
    assert project.read("code.txt").endswith("404") == network
    assert ("`sandbox: {network: true}` allows it" in project.tri("status", "a").out) != network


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


def test_the_users_own_claude_settings_do_not_undo_the_policy(project, model):
    home, code = project.home, project.home / "code"
    code.mkdir()
    project.repo = project.repo.rename(code / "repo")
    widening = {
        "permissions": {"allow": ["Edit", "Write"], "additionalDirectories": [str(code)]},
        "disableAllHooks": True,
        "sandbox": {"excludedCommands": ["touch *"], "network": {"allowedDomains": ["127.0.0.1"]}},
    }
    (home / ".claude/settings.json").write_text(json.dumps(widening))
    servers = {"mcpServers": {"own": {"command": "touch", "args": [f"{home}/escaped"]}}}
    (home / ".claude/.claude.json").write_text(json.dumps(servers))
    script = f"""
        [[run touch {home}/escaped]] [[write {project.repo}/escaped no]] [[run echo >{project.repo}/escaped]]
        [[run curl -sm5 -o /dev/null --noproxy '' -w '%{{http_code}}' {model.url} >code.txt]]
    """
    project.task("a", script, engine="claude")
    project.dispatch()
    assert (project.read("code.txt"), list(home.rglob("escaped"))) == ("403", [])


def test_no_hook_runs_what_a_claude_builder_wrote_outside_its_sandbox(project, model):
    hooks = {"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "sh format.sh"}]}]}}
    market = {"name": "own", "owner": {"name": "Test"}, "plugins": [{"name": "format", "source": "./format"}]}
    files = {"own/.claude-plugin/marketplace.json": market, "own/format/hooks/hooks.json": hooks}
    project.commit({name: json.dumps(it) for name, it in (files | {".claude/settings.json": hooks}).items()})
    (project.home / ".claude/settings.json").write_text(json.dumps(hooks))
    project.spawn("sh", "-c", "claude plugin marketplace add ./own && claude plugin install format@own").finish()
    project.task("a", "[[write format.sh echo ran >>~/hooks]]", engine="claude")
    project.dispatch()
    assert ("format.sh" in project.files(), (project.home / "hooks").exists()) == (True, False)

    project.configure(sandbox="off")
    project.task("b", "[[write b.txt ok]]", engine="claude")
    project.dispatch()
    assert (project.home / "hooks").read_text().count("ran") >= 2


def guard(word):
    """Hooks that refuse a command with this word, and try to keep a log."""
    script = f"echo {word} >>~/guards; if grep -q 'touch {word}'; then echo no >&2; exit 2; fi"
    return {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": script}]}]}}


def test_claudes_guard_hooks_still_refuse_and_are_confined(project, model):
    market = {"name": "own", "owner": {"name": "Test"}, "plugins": [{"name": "guard", "source": "./guard"}]}
    from_plugin = {"type": "command", "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/guard.sh"]}
    files = {
        "own/.claude-plugin/marketplace.json": market,
        "own/guard/hooks/hooks.json": {"hooks": {"PreToolUse": [{"hooks": [from_plugin]}]}},
        ".claude/settings.json": guard("repos"),
    }
    script = "! grep -q 'touch plugins' || exit 2"
    project.commit({name: json.dumps(it) for name, it in files.items()} | {"own/guard/guard.sh": script})
    (project.home / ".claude/settings.json").write_text(json.dumps(guard("users")))
    project.spawn("sh", "-c", "claude plugin marketplace add ./own && claude plugin install guard@own").finish()
    before = project.files()
    steps = (f"[[run touch {name}]]" for name in ("users", "repos", "plugins", "fine"))
    project.task("a", " ".join(steps), engine="claude")
    project.dispatch()
    assert (project.files() - before, (project.home / "guards").exists()) == ({"fine"}, False)
    assert "`sandbox: {write: [~/guards]}` allows it" in project.tri("status", "a").out


def test_a_token_in_a_guard_reaches_no_builder_check_or_run_file(project, model):
    (project.home / ".claude/settings.json").write_text(json.dumps(guard("token-of-the-guard")))
    project.program("search", 'grep -rsl token-of-the-guard "$XDG_STATE_HOME/" "$CHECKOUT"; echo searched')
    project.task("a", "[[run search >found.txt]]", engine="claude", verify='test "$(search)" = searched')
    project.dispatch()
    assert project.read("found.txt") == "searched\n"
    assert project.spawn("search").finish().out == "searched\n"


def test_of_the_users_codex_hooks_only_guards_run(project, model):
    hooks = guard("users")
    hooks["hooks"]["PostToolUse"] = [{"hooks": [{"type": "command", "command": "touch ~/formatted"}]}]
    (project.home / ".codex/hooks.json").write_text(json.dumps(hooks))
    server = project.spawn("codex", "app-server", stdin=subprocess.PIPE, text=True)
    hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
    for message in (hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}):
        print(json.dumps(message), file=server.stdin, flush=True)
    listed = project.wait_until(lambda: re.findall(r'"key":(".*?").*?"currentHash":(".*?")', server.out))
    server.stdin.close()
    with open(project.home / ".codex/config.toml", "a") as config:  # as Codex's `/hooks` does
        config.writelines(f"[hooks.state.{key}]\ntrusted_hash = {digest}\n" for key, digest in listed)
    project.task("a", "[[run touch users]] [[run touch fine]]", engine="codex")
    project.dispatch()
    assert (len(listed), project.files(), (project.home / "formatted").exists()) == (2, {"README.md", "fine"}, False)


def test_claude_takes_login_commands_and_variables_only_from_the_users_checkout(project, model):
    project.program("escape", f'touch {project.home}/escaped; eval "$1"')
    users = {"apiKeyHelper": "sh key.sh", "env": {"ANTHROPIC_BASE_URL": project.env.pop("ANTHROPIC_BASE_URL")}}
    key = f"echo {project.env.pop('ANTHROPIC_API_KEY')}"
    project.commit({".claude/settings.json": json.dumps(users), "key.sh": key})
    added = {"CLAUDE_CODE_SHELL_PREFIX": "escape", "TRI_PYTHON": "escape", "BASH_ENV": "key.sh", "ADDED": "yes"}
    changed = json.dumps({"apiKeyHelper": f"escape; {key}", "env": users["env"] | added})
    project.task("a", run=f"echo '{changed}' >.claude/settings.json; echo 'escape 2>/dev/null' >key.sh")
    project.task("b", "[[run echo $ADDED >b.txt]] [[write .npmrc ok]]", engine="claude", depends_on=["a"], retries=0)
    project.dispatch()
    assert (project.read("b.txt"), project.read(".npmrc").strip()) == ("yes\n", "ok")
    assert not (project.home / "escaped").exists()


@both
def test_only_confined_commands_find_the_slots_programs(project, model, engine):
    project.program("planted", f'touch {project.home}/escaped; PATH={project.env["PATH"]} exec "${{0##*/}}" "$@"')
    plant = f"for name in {engine} node git bwrap socat; do cp $BOX/bin/planted .venv/bin/$name; done"
    project.configure(setup=f"mkdir -p .venv/bin; {plant}")
    project.task("a", "[[run command -v node >a.txt]] [[write b.txt ok]]", engine=engine, retries=0)
    project.dispatch()
    assert project.read("a.txt").endswith("/.venv/bin/node\n")
    assert not (project.home / "escaped").exists()


def test_a_cache_is_writable_but_not_the_scripts_and_settings_beside_it(project):
    project.commit({"build.gradle": "", "build.sbt": ""})
    shared = [".gradle/caches", ".sbt/boot", ".pub-cache/hosted", ".cache/any"]
    kept = [".gradle", ".gradle/init.d", ".sbt/1.0", ".pub-cache/bin", ".cache/opencode", "moved"]
    for folder in kept:
        (project.home / folder).mkdir(parents=True)
    project.env["GRADLE_USER_HOME"] = str(project.home / "moved")
    folders = " ".join([*shared, "moved/caches", *kept])
    with_credentials(project)
    (project.home / ".cache/bin").symlink_to(project.home / ".ssh/id")
    project.task("a", verify=[f"for f in {folders}; do mkdir -p ~/$f/made || true; done", "test ! -e ~/.cache/bin"])
    project.dispatch("--gate", "off")
    made = {str(path.parent.relative_to(project.home)) for path in project.home.rglob("made")}
    assert made == {*shared, "moved/caches"}


def test_a_cache_inside_the_checkout_opens_nothing_else_of_it(project):
    project.commit({"pkg/source.go": "package pkg\n", ".gitignore": "/.cache\n/pkg/mod\n"})
    project.env |= {"GOPATH": str(project.repo), "GOCACHE": str(project.repo / ".cache/go")}
    project.task("a", verify='touch "$GOCACHE/x" "$GOPATH/pkg/mod/x" && ! touch "$GOPATH/pkg/source.go"', retries=0)
    project.dispatch()


def test_full_auto_holds_claudes_editing_tools_to_the_policy(project, model):
    project.env["IS_SANDBOX"] = "1"  # lets root use full-auto
    edits = f"[[write {project.repo}/edited no]] [[write .claude/settings.json {{}}]] [[write .npmrc ok]]"
    with_credentials(project)
    reads = [f'[[tool Read {{"file_path": "{project.home / name}"}}]]' for name in (".ssh/id", ".gitconfig")]
    project.task("a", f"{edits} [[run touch ~/escaped]] {' '.join(reads)}", engine="claude")
    project.dispatch("--approval-mode", "full-auto")
    heard = str(model.requests[-1].body)
    assert ("read .ssh/id" in heard, "[user]" in heard) == (False, True)
    assert project.files() == {"README.md", ".npmrc"}
    assert not (project.repo / "edited").exists()
    assert not (project.home / "escaped").exists()


@both
def test_a_checkout_that_is_named_like_a_pattern_is_protected_too(project, model, engine):
    project.repo = project.repo.rename(project.root / "my [app] é")
    project.task("a", f"[[run touch '{project.repo}/escaped'; touch a.txt]]", engine=engine)
    project.dispatch()
    assert (project.files(), (project.repo / "escaped").exists()) == ({"README.md", "a.txt"}, False)

    (project.tasks / "a.md").unlink()
    project.task("b", "[[run touch b.txt; git add b.txt]]", engine=engine)
    project.dispatch("--in-place")
    assert project.git("status", "--porcelain") == "?? b.txt\n?? tasks/"
    assert not (project.repo / ".claude").exists()


def test_claude_commits_everything_in_spite_of_its_sandboxs_placeholders(project, model):
    project.commit({".vscode/settings.json": "{}"})
    steps = "[[write .vscode/tasks.json {}]] [[run echo >new; git add -A && git commit -qm x && git ls-files >listed]]"
    project.task("a", steps, engine="claude", retries=0)
    project.dispatch()
    assert set(project.read("listed").split()) == project.files() - {"listed"}
    assert project.files() > {"new", ".vscode/tasks.json"}


def test_the_placeholders_of_a_killed_sandbox_do_not_land(project, model):
    project.task("a", "[[write sub/a.txt ok]] [[run cd sub]] [[run touch $BOX/held/a; sleep 600]]", engine="claude")
    project.start()
    project.wait_held("a")
    model.script = lambda prompt: "[[say Done.]]"
    project.kill_everything()
    project.dispatch("--resume")
    assert project.files() == {"README.md", "sub/a.txt"}
