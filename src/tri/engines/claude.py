"""Claude Code, through `claude -p`."""

import contextlib
import json
import os
import shlex
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from tri.engines.base import Engine, Env, Json, Launch, Login, ask, bare_model, flags, home_in, unless_odd
from tri.engines.claude_settings import OwnSettings, users_variables
from tri.engines.claude_transcript import ClaudeTranscript
from tri.engines.policy import Policy, is_inside, real
from tri.runs import layout
from tri.specs.settings import ApprovalMode

# Who pays when each of these is set, in the order in which Claude Code prefers them.
_PAYERS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock bills it",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS bills it",
    "CLAUDE_CODE_USE_VERTEX": "Google Cloud bills it",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry bills it",
    "ANTHROPIC_AUTH_TOKEN": "a gateway's token pays",
    "ANTHROPIC_API_KEY": "an API key pays",
    "CLAUDE_CODE_OAUTH_TOKEN": "a subscription pays",
}
_LOGINS = {"claude.ai": "a subscription pays", "oauth_token": "a token pays", "third_party": "a cloud bills it"}
_KEYS = (
    "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
)  # fmt: skip
_INSIDE_CLAUDE = (
    "not logged in. Claude Code keeps CLAUDE_CODE_OAUTH_TOKEN from the commands that it runs, this one included; "
    "run `claude auth login` once, or start tri from your own terminal"
)
# While a command runs, the sandbox puts an empty file at each of these that is missing, so that none can be made.
# It does the same for some files in `.claude` and `.git`.
_PLACEHOLDERS = (
    ".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile", ".ripgreprc", ".vscode",
    ".zprofile", ".zshrc",
)  # fmt: skip
# Claude Code runs what these say outside its sandbox, so a confined builder must not write them.
_ITS_OWN_SETTINGS = (".claude", ".mcp.json", ".git")
_PLUGIN = os.path.join(os.path.dirname(__file__), "claude_plugin")
_LONGEST_TMPDIR = 60  # the sandbox makes sockets there, and a socket's path has about 100 bytes at most
_TOOLS = {"read": "Read,Grep,Glob", "measure": "Read,Grep,Glob,Bash", "web": "WebSearch,WebFetch"}


class Claude(Engine):
    transcript = ClaudeTranscript
    install_hint = "install it with `npm install -g @anthropic-ai/claude-code`"
    tested_version = "2.1.358"
    reports_cost = True
    reports_quota = True
    takes_schema = True
    has_sandbox = True
    command_is_its_path = True
    home_variable = "CLAUDE_CONFIG_DIR"
    skills_folder = ".claude/skills"
    personal_instructions = "CLAUDE.local.md"
    placeholders = (*_PLACEHOLDERS, "**/.claude/*")
    env: ClassVar[Env] = {
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # one would keep the CLI alive after its result
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # what a builder noted would reach the user, or unrelated tasks
    }

    def arguments(self, launch: Launch) -> list[str]:
        words = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode"]
        if launch.access != "write":
            words += ["dontAsk", f"--tools={_TOOLS[launch.access]}", "--strict-mcp-config"]
        else:
            words.append("bypassPermissions" if launch.mode == "full-auto" else "acceptEdits")
        settings = _settings(launch)
        if launch.sandbox:
            own = OwnSettings(launch, _home(launch.env))
            settings["enabledPlugins"] = dict.fromkeys(own.plugins, False)  # they run outside the sandbox
            settings |= own.overrides({**launch.env, **self.variables(launch)}, launch.sandbox.hidden_variables)
            words += _guard_flags(launch, own) if launch.access == "write" else ()
            launch.files("env").write_text(_before_each_command(launch, own))
        options = {
            "--settings": json.dumps(settings),
            "--managed-settings": launch.sandbox and json.dumps(_locks(launch.sandbox)),
            "--plugin-dir": _holds_edits(launch) and _PLUGIN,
            "--model": launch.model,
            "--resume": launch.thread,
            "--json-schema": launch.schema and launch.schema.read_text(),
            "--max-budget-usd": launch.allowance and f"{launch.allowance:.9f}",
        }
        return [*words, *flags(options), *launch.args]

    def variables(self, launch: Launch) -> dict[str, str]:
        variables, temporary = {}, launch.env.get("TMPDIR", "")
        if launch.sandbox and len(os.fsencode(temporary)) > _LONGEST_TMPDIR:
            variables = {"TMPDIR": "/tmp", "CLAUDE_CODE_TMPDIR": temporary}
        if launch.sandbox:
            variables["CLAUDE_ENV_FILE"] = str(launch.files("env"))
        if _holds_edits(launch):
            root, folder = real(launch.root or launch.tree), real(launch.tree)
            rights = {"/": "read", **launch.sandbox.rights} if launch.sandbox else {root: "write"}
            rights |= {f"{base}/{name}": "read" for base in (root, folder) for name in _ITS_OWN_SETTINGS}
            variables |= {"TRI_PYTHON": sys.executable, "TRI_RIGHTS": json.dumps(rights)}
        return variables

    def keys(self, env: Env) -> tuple[str, ...]:
        return _KEYS

    def credential_files(self, env: Env) -> list[Path]:
        """Its settings may hold a gateway's token, and `.claude.json` an API key, as do that file's backups."""
        top = Path(env.get(self.home_variable) or home_in(env))
        inside = [_home(env) / name for name in (".credentials.json", "settings.json", "backups")]
        return [*inside, top / ".claude.json", top / ".claude.json.backup"]

    def sandbox_fault(self, program: list[str], env: Env, bubblewrap_fault: str | None) -> str | None:
        if sys.platform == "darwin":
            return None
        if not bubblewrap_fault and not shutil.which("socat", path=env.get("PATH")):
            return "socat is missing; `apt install socat` cures it"
        return bubblewrap_fault

    def limits(self, launch: Launch) -> list[str]:
        if not launch.sandbox:
            return super().limits(launch)
        return [
            "A server that a command starts can be reached only by that same command.",
            "`.claude/`, `.mcp.json` and git's config are protected. If a command cannot change some other file "
            "in your folder, use your editing tools.",
            "Empty files such as `.bashrc` in your folder are the sandbox's placeholders: leave them.",
        ]

    def login(self, program: list[str], env: Env) -> Login:
        given = {**env, **users_variables(_home(env))}
        for variable, payer in _PAYERS.items():
            if given.get(variable) not in (None, "", "0", "false"):
                return Login(True, f"{payer} ({variable})")
        asked = ask([*program, "auth", "status"], env)
        with unless_odd():
            status = json.loads(asked.stdout if asked else "")
            if status["loggedIn"]:
                return Login(True, _LOGINS.get(status["authMethod"], "an API key pays"))
            advice = "not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY"
            return Login(False, _INSIDE_CLAUDE if env.get("CLAUDECODE") else advice)
        return Login(True, "it does not say who pays")

    def objection(self, mode: ApprovalMode, env: Env) -> str | None:
        if mode == "full-auto" and os.geteuid() == 0 and env.get("IS_SANDBOX") != "1":
            return "it refuses full-auto as root; run as another user, or use auto-edit with `allow` in tri.yaml"
        return None

    def is_model(self, asked: str, answered: str) -> bool:
        alias = bare_model(asked)
        if alias in ("opus", "sonnet", "haiku"):
            return alias in bare_model(answered).split("-")
        return alias.isalpha() or super().is_model(asked, answered)  # an alias such as `best` may be any model

    def tidy(self, launch: Launch) -> None:
        shutil.rmtree(_guards_folder(launch), ignore_errors=True)
        folder = launch.tree
        for inner in ("", ".claude", ".git"):
            with contextlib.suppress(OSError):
                for name in os.listdir(folder / inner):
                    if (inner or name in _PLACEHOLDERS) and _is_placeholder(path := f"{folder}/{inner}/{name}"):
                        os.unlink(path)
        with contextlib.suppress(OSError):  # unless they hold something
            (folder / ".claude/.cc-writes").rmdir()
            (folder / ".claude").rmdir()

    def user_skills(self, env: Env) -> Path:
        return _home(env) / "skills"


def _home(env: Env) -> Path:
    return Path(env.get(Claude.home_variable) or home_in(env) / ".claude")


def _is_placeholder(path: str) -> bool:
    status = os.lstat(path)
    return status.st_size == 0 and status.st_mode == stat.S_IFREG | 0o444


def _holds_edits(launch: Launch) -> bool:
    return launch.access == "write" and (launch.sandbox is not None or launch.mode != "full-auto")


def _settings(launch: Launch) -> Json:
    settings: Json = {"permissions": {"allow": list(_permissions(launch))}}
    if launch.access != "write":
        settings["disableAllHooks"] = True  # the repository's hooks could write
    if not (policy := launch.sandbox):
        return settings
    settings.setdefault("disableAllHooks", False)  # or the user's own setting would turn off tri's hook
    # MCP servers and the tools for reading run outside the sandbox.
    if not any(word.startswith("--mcp-config") for word in launch.args):
        settings["allowedMcpServers"] = []
    hidden = policy.having("hidden")
    settings["permissions"]["deny"] = [f"Read(/{path}{'/**' if os.path.isdir(path) else ''})" for path in hidden]
    if launch.access in ("write", "measure"):
        settings["sandbox"] = _sandbox(policy)
    return settings


def _guard_flags(launch: Launch, own: OwnSettings) -> Iterator[str]:
    """Under `_locks` only plugins have hooks, so each source of guards becomes one."""
    for number, hooks in enumerate(own.guards()):
        plugin = _guards_folder(launch) / f"guards-{number}"
        (plugin / "hooks").mkdir(parents=True, exist_ok=True)
        (plugin / "hooks/hooks.json").write_text(json.dumps(hooks))
        yield from (f"--plugin-dir={plugin}", "--include-hook-events")


def _guards_folder(launch: Launch) -> Path:
    """Not in the run's folder, which builders read and users share: a hook may have a token written into it."""
    return Path(layout.private_home(), layout.name_for(str(launch.files("guards"))))


def _before_each_command(launch: Launch, own: OwnSettings) -> str:
    """The script that Claude Code runs inside its sandbox, in the shell of each command."""
    variables = {**launch.for_commands, **own.changed_variables()}
    lines = [shlex.join(["export", f"{name}={value}"]) for name, value in variables.items()]
    if users := launch.env.get("CLAUDE_ENV_FILE"):
        lines.append(shlex.join([".", users]))
    return "\n".join(lines)


def _locks(policy: Policy) -> Json:
    """Claude Code adds the user's and the repository's lists to tri's, unless an administrator's settings forbid it.

    Their hooks must go too: one that runs a formatter or a script would run what the builder wrote, unconfined.
    """
    sandbox = {"allowManagedExcludedCommandsOnly": True, "network": {"allowManagedDomainsOnly": not policy.network}}
    return {"sandbox": sandbox, "strictPluginOnlyCustomization": ["hooks"]}


def _permissions(launch: Launch) -> Iterator[str]:
    yield from (f"Read(/{folder}/**)" for folder in (*launch.readable, launch.root) if folder)
    if launch.access == "read":
        return
    if launch.access == "web":
        yield from ("WebSearch", "WebFetch")
    elif launch.sandbox:
        yield from ("Bash", "Read(//**)")
    elif launch.mode == "full-auto":
        yield "Bash"
    else:
        for command, takes_arguments in launch.allowed_commands():
            yield f"Bash({command})"
            if takes_arguments:
                yield f"Bash({command} *)"


def _sandbox(policy: Policy) -> Json:
    writable = [path for path, right in policy.boundaries().items() if right == "write"]
    read_only = policy.having("read")  # all are named, as the user's own settings may open a folder around one
    # `denyWrite` would also close the writable folders inside a path. Hiding a path and showing it again does not.
    outer = [path for path in read_only if any(is_inside(inner, [path]) for inner in writable)]
    variables = [{"name": name, "mode": "deny"} for name in policy.hidden_variables]
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": writable,
            "denyWrite": [path for path in read_only if path not in outer],
            "denyRead": [*policy.having("hidden"), *outer],
            "allowRead": read_only,
        },
        "credentials": {"preset": "none", "envVars": variables},  # the policy has its own list of what is hidden
        "network": {
            "strictAllowlist": True,
            "allowedDomains": ["*"] if policy.network else [],
            "allowLocalBinding": True,
        },
    }
