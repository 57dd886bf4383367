"""Claude Code, through `claude -p`."""

import contextlib
import json
import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from tri.core.values import NO_USAGE, Usage
from tri.engines.allowed import allowed_commands
from tri.engines.base import Engine, Json, Launch, Login, Transcript, ask, bare_model, home_in
from tri.engines.claude_transcript import ClaudeTranscript
from tri.engines.policy import Policy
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
_KEYS = (
    "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_IDENTITY_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_REFRESH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
)  # fmt: skip
_INSIDE_CLAUDE = (
    "not logged in. Claude Code keeps CLAUDE_CODE_OAUTH_TOKEN from the commands that it runs, this one included; "
    "run `claude auth login` once, or start tri from your own terminal"
)
_FAMILIES = ("opus", "sonnet", "haiku")
_HALF_WRITTEN = re.compile(r"\.tmp\.\d+\.[0-9a-f]{8,}$")
# While a command runs, the sandbox puts an empty file at each of these that is missing, so that none can be made.
_PLACEHOLDERS = (
    ".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile", ".ripgreprc", ".vscode",
    ".zprofile", ".zshrc", ".claude/*", ".git/*",
)  # fmt: skip
_PLACEHOLDER_MODE = stat.S_IFREG | 0o444
# Claude Code runs what these say outside its sandbox, so a confined builder must not write them.
_ITS_OWN_SETTINGS = (".claude", ".mcp.json", ".git")
_LONGEST_TMPDIR = 60  # the sandbox makes sockets there, and a socket's path has about 100 bytes at most
_TOOLS = {"read": "Read,Grep,Glob", "measure": "Read,Grep,Glob,Bash", "web": "WebSearch,WebFetch"}


class Claude(Engine):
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
    env: ClassVar[Mapping[str, str]] = {
        "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # one would keep the CLI alive after its result
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # what a builder noted would reach the user, or unrelated tasks
    }

    def arguments(self, launch: Launch) -> list[str]:
        words = ["-p", "--output-format", "stream-json", "--verbose", "--permission-mode"]
        if launch.access != "write":
            words += ["dontAsk", f"--tools={_TOOLS[launch.access]}", "--strict-mcp-config"]
        else:
            words.append("bypassPermissions" if launch.mode == "full-auto" else "acceptEdits")
        options = {
            "--settings": json.dumps(_settings(launch)),
            "--managed-settings": launch.sandbox and json.dumps(_locks(launch.sandbox)),
            "--model": launch.model,
            "--resume": launch.thread,
            "--json-schema": launch.schema and launch.schema.read_text(),
            "--max-budget-usd": launch.allowance and f"{launch.allowance:.9f}",
        }
        return [*words, *(f"{flag}={value}" for flag, value in options.items() if value), *launch.args]

    def variables(self, launch: Launch, env: Mapping[str, str]) -> dict[str, str]:
        temporary = env.get("TMPDIR", "")
        if launch.sandbox and len(os.fsencode(temporary)) > _LONGEST_TMPDIR:
            return {"TMPDIR": "/tmp", "CLAUDE_CODE_TMPDIR": temporary}
        return {}

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return ClaudeTranscript()

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        return _KEYS

    def credential_files(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        """Its settings may hold a gateway's token, and `.claude.json` an API key, as do that file's backups."""
        top = Path(env.get(self.home_variable) or home_in(env))
        inside = (_home(env) / name for name in (".credentials.json", "settings.json", "backups"))
        return *inside, top / ".claude.json", top / ".claude.json.backup"

    def sandbox_fault(self, program: list[str], env: Mapping[str, str], bubblewrap_fault: str | None) -> str | None:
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
            "Files such as `.bashrc` that `git status` shows as new are the sandbox's placeholders: leave them.",
        ]

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        given = {**env, **_env_in_settings(env)}
        for variable, payer in _PAYERS.items():
            if given.get(variable) not in (None, "", "0", "false"):
                return Login(True, f"{payer} ({variable})")
        asked = ask([*program, "auth", "status"], env)
        try:
            status = json.loads(asked.stdout if asked else "")
            logged_in, method = status["loggedIn"], status["authMethod"]
        except (ValueError, LookupError, TypeError):
            return Login(True, "it does not say who pays")
        if not logged_in:
            advice = "not logged in; run `claude auth login`, or set ANTHROPIC_API_KEY"
            return Login(False, _INSIDE_CLAUDE if env.get("CLAUDECODE") else advice)
        payers = {"claude.ai": "a subscription pays", "oauth_token": "a token pays", "third_party": "a cloud bills it"}
        return Login(True, payers.get(method, "an API key pays"))

    def objection(self, mode: ApprovalMode, env: Mapping[str, str]) -> str | None:
        if mode == "full-auto" and os.geteuid() == 0 and env.get("IS_SANDBOX") != "1":
            return "it refuses full-auto as root; run as another user, or use auto-edit with `allow` in tri.yaml"
        return None

    def is_model(self, asked: str, answered: str) -> bool:
        alias = bare_model(asked)
        if alias in _FAMILIES:
            return alias in bare_model(answered).split("-")
        return alias.isalpha() or super().is_model(asked, answered)  # an alias such as `best` may be any model

    def is_litter(self, path: str) -> bool:
        return bool(_HALF_WRITTEN.search(path))

    def tidy(self, folder: Path) -> None:
        for path in (path for pattern in _PLACEHOLDERS for path in folder.glob(pattern)):
            with contextlib.suppress(OSError):
                status = path.lstat()
                if status.st_size == 0 and status.st_mode == _PLACEHOLDER_MODE:
                    path.unlink()
        with contextlib.suppress(OSError):  # unless they hold something
            (folder / ".claude/.cc-writes").rmdir()
            (folder / ".claude").rmdir()

    def user_skills(self, env: Mapping[str, str]) -> Path:
        return _home(env) / "skills"


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get(Claude.home_variable) or home_in(env) / ".claude")


def _env_in_settings(env: Mapping[str, str]) -> dict[str, str]:
    try:
        return dict(json.loads((_home(env) / "settings.json").read_bytes())["env"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _settings(launch: Launch) -> Json:
    settings: Json = {"permissions": {"allow": list(_permissions(launch))}}
    if launch.sandbox and not any(word.startswith("--mcp-config") for word in launch.args):
        settings["allowedMcpServers"] = []  # they would run outside the sandbox
    if launch.sandbox:  # the tools for reading run outside it too
        hidden = launch.sandbox.having("hidden")
        settings["permissions"]["deny"] = [
            f"Read(/{path}/**)" if path.is_dir() else f"Read(/{path})" for path in hidden
        ]
    if launch.access != "write":
        settings["disableAllHooks"] = True  # the repository's hooks could write
    elif launch.sandbox or launch.mode != "full-auto":
        settings["hooks"] = _edit_hooks(launch)
    if launch.sandbox and launch.access in ("write", "measure"):
        settings["sandbox"] = _sandbox(launch.sandbox)
    return settings


def _locks(policy: Policy) -> Json:
    """Claude Code adds the user's lists to tri's. Only an administrator's settings can have it leave them out."""
    network = {"allowManagedDomainsOnly": not policy.network}
    return {"sandbox": {"allowManagedExcludedCommandsOnly": True, "network": network}}


def _permissions(launch: Launch) -> Iterator[str]:
    yield from (f"Read(/{folder}/**)" for folder in (*launch.readable, launch.root) if folder)
    if launch.access == "web":
        yield from ("WebSearch", "WebFetch")
    elif launch.access != "read" and launch.sandbox:
        yield from ("Bash", "Read(//**)")
    elif launch.access != "read":
        yield from ["Bash"] if launch.mode == "full-auto" else _command_rules(launch)


def _sandbox(policy: Policy) -> Json:
    writable = [path for path, right in policy.boundaries().items() if right == "write"]
    read_only = policy.having("read")  # all are named, as the user's own settings may open a folder around one
    # `denyWrite` would also close the writable folders inside a path. Hiding a path and showing it again does not.
    outer = [path for path in read_only if any(inner.is_relative_to(path) for inner in writable)]
    paths = {
        "allowWrite": writable,
        "denyWrite": [path for path in read_only if path not in outer],
        "denyRead": [*policy.having("hidden"), *outer],
        "allowRead": read_only,
    }
    variables = [{"name": name, "mode": "deny"} for name in policy.hidden_variables]
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "autoAllowBashIfSandboxed": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {key: list(map(str, listed)) for key, listed in paths.items()},
        "credentials": {"preset": "none", "envVars": variables},  # the policy has its own list of what is hidden
        "network": {
            "strictAllowlist": True,
            "allowedDomains": ["*"] if policy.network else [],
            "allowLocalBinding": True,
        },
    }


def _edit_hooks(launch: Launch) -> Json:
    """One hook approves the edits that Claude would ask about, such as `.npmrc`.

    The other refuses those outside the policy, which full-auto or a rule of the user's would allow without asking.
    """
    folder, root = launch.tree.resolve(), (launch.root or launch.tree).resolve()
    rights = dict(launch.sandbox.boundaries()) if launch.sandbox else {root: "write"}
    rights.update((base / name, "read") for base in (root, folder) for name in _ITS_OWN_SETTINGS)
    script = Path(__file__).with_name("claude_hook.py")
    argv = [sys.executable, "-I", "-S", str(script), json.dumps({str(path): right for path, right in rights.items()})]
    hook = [{"matcher": "Write|Edit|NotebookEdit", "hooks": [{"type": "command", "command": shlex.join(argv)}]}]
    return {"PermissionRequest": hook, "PreToolUse": hook if launch.sandbox else []}


def _command_rules(launch: Launch) -> Iterator[str]:
    for command, takes_arguments in allowed_commands(launch):
        yield f"Bash({command})"
        if takes_arguments:
            yield f"Bash({command} *)"
