"""Gemini CLI, through `gemini -o stream-json`."""

import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.values import Usage
from tri.engines.base import Engine, Env, EventTranscript, Json, Launch, Login, bare_model, flags, home_in, unless_odd
from tri.engines.denials import refused
from tri.engines.errors import provider_failure
from tri.engines.policy import Rights, made, shielded
from tri.tail import Tail
from tri.text import one_line

_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_CLOUD_LOGINS = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL")
_READING = ["read_file", "list_directory", "glob", "grep_search"]
_WEB = ["google_web_search", "web_fetch"]
_SHELL = "run_shell_command"
# The CLI exits with the HTTP status, of which an exit code keeps the lowest byte.
_STATUSES = {status % 256: status for status in (401, 403, 404, 429, 500, 502, 503, 504)}
_NOT_LOGGED_IN = 41  # an exit code of its own
_LOGINS = ("oauth_creds.json", "gemini-credentials.json")


class GeminiTranscript(EventTranscript):
    cannot_resume = ("resuming session",)
    error: str = ""  # the last that the CLI reported
    has_failed: bool = False
    chat: Tail | None = None

    def read(self, event: Json) -> str:
        match event["type"]:
            case "init":
                self.thread = event["session_id"]
            case "message" if event["role"] == "assistant":
                self.message += event["content"]  # It comes in pieces, and is shown once it is whole.
            case "tool_use":
                said, self.message = self.message, ""
                call = self.begin_call(event["tool_id"], event["tool_name"], event["parameters"])
                return f"{said}\n{call}".lstrip()
            case "tool_result":
                (tool, subject), error = self.calls.pop(event["tool_id"], ("", "")), event.get("error")
                self.read_output(event.get("output") or "")
                if error and error["type"] in ("policy_violation", "tool_not_registered"):
                    self.deny(refused(tool, subject))
                return f"! {one_line(error['message'])}" if error else ""
            case "error":
                self.error = event["message"]
                return f"! {one_line(self.error)}"
            case "result":
                return self._result(event)
        return ""

    def _result(self, event: Json) -> str:
        self.finished, self.has_failed = True, event["status"] != "success"
        self.error = event.get("error", {}).get("message", self.error)
        stats = event["stats"]
        self.usage = _usage(stats["input_tokens"], stats["cached"], stats["total_tokens"])
        if self.model is None and stats["models"]:
            self.model = max(stats["models"], key=lambda name: stats["models"][name]["total_tokens"])
        # The CLI sends no request that would overflow the model's window, and still reports success.
        if not (self.usage.total or self.message):
            self.failure = Failure(Kind.CONTEXT, "the conversation no longer fits the model's window")
        return f"! {one_line(self.error)}" if self.has_failed else self.message

    def follow(self, env: Env, since: float) -> bool:
        """Stdout gives tokens only at the end, so until then they are read from the CLI's record of the chat."""
        if self.finished or not self.thread:
            return False
        if not self.chat and (files := list(_home(env).glob(f"tmp/*/chats/session-*-{self.thread[:8]}.jsonl"))):
            self.chat = Tail(max(files, key=os.path.getmtime))
        lines = list(self.chat.lines()) if self.chat else []
        for line in lines:
            with unless_odd():  # Most lines are no reply.
                reply = from_json(line)
                if datetime.fromisoformat(reply["timestamp"]).timestamp() >= since:
                    tokens = reply["tokens"]
                    self.count_reply(reply["id"], _usage(tokens["input"], tokens["cached"], tokens["total"]))
                    self.model = reply["model"]
        return bool(lines)

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if self.has_failed:
            said = self.error.partition("\n")[0].removeprefix("[API Error: ").removesuffix("]") or f"code {exit_code}"
            return provider_failure(said, self.error, _STATUSES.get(exit_code, 0), _seconds_to_wait(self.error))
        failure = super().verdict(exit_code, stderr)
        return Failure(Kind.AUTH, failure.detail) if failure and exit_code == _NOT_LOGGED_IN else failure


class Gemini(Engine):
    transcript = GeminiTranscript
    install_hint = "install it with `npm install -g @google/gemini-cli`"
    tested_version = "0.72.0"
    home_variable = "GEMINI_CLI_HOME"
    skills_folder = ".gemini/skills"
    # Without this the CLI starts a second copy of itself, only to give it a larger heap.
    env: ClassVar[Env] = {"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}

    def arguments(self, launch: Launch) -> list[str]:
        mode = "default"
        if launch.access == "write":
            mode = "yolo" if launch.mode == "full-auto" else "auto_edit"
        words = ["--output-format=stream-json", "--skip-trust", f"--approval-mode={mode}"]
        if launch.access != "write":
            words += ["--extensions=none", "--allowed-mcp-server-names=none"]
        rules = launch.files("policy.toml")
        rules.write_text("\n".join(_rules(launch)), "utf-8")
        words.append(f"--admin-policy={rules}")  # it outranks those of the user and of the repository
        words += [f"--include-directories={folder}" for folder in (launch.root, *launch.readable) if folder]
        return [*words, *flags({"--model": launch.model, "--resume": launch.thread}), *launch.args]

    def keys(self, env: Env) -> tuple[str, ...]:
        return _KEYS

    def credential_files(self, env: Env) -> list[Path]:
        return [_home(env) / name for name in (*_LOGINS, ".env")]

    def own_rights(self, env: Env) -> Rights:
        home = made(_home(env))
        for name in ("history", "tmp/bin"):
            made(f"{home}/{name}")
        rights = shielded(Path(home), writable=(*_LOGINS, "history", "tmp"))
        rights[f"{home}/tmp/bin"] = "read"  # it holds a program that the CLI runs
        # The CLI must be able to replace this list, and it can tell the projects from their folders in `tmp`.
        return {path: right for path, right in rights.items() if not path.startswith(f"{home}/projects.json")}

    def login(self, program: list[str], env: Env) -> Login:
        """The CLI has no command that says who pays, so this reads what it would read."""
        home, settings = _home(env), ""
        with unless_odd():
            settings = (home / "settings.json").read_text("utf-8", errors="replace")
        if "oauth-personal" in settings:
            return Login(True, "a Google account pays")
        if key := next((key for key in _KEYS if env.get(key)), None):
            return Login(True, f"an API key pays ({key})")
        if "selectedType" in settings or (home / ".env").exists() or any(map(env.get, _CLOUD_LOGINS)):
            return Login(True, "it does not say who pays")
        return Login(False, "not logged in; run `gemini` once and sign in, or set GEMINI_API_KEY")

    def is_model(self, asked: str, answered: str) -> bool:
        """An alias such as `pro` or `flash` is part of the model's name, and `auto` may be any model."""
        return asked.startswith("auto") or f"-{bare_model(asked)}-" in f"-{bare_model(answered)}-"

    def user_skills(self, env: Env) -> Path:
        return _home(env) / "skills"


def _home(env: Env) -> Path:
    return Path(env.get(Gemini.home_variable) or home_in(env)) / ".gemini"


def _rules(launch: Launch) -> Iterator[str]:
    """The policy, in TOML. Of the rules that match a tool call, the one with the highest priority decides."""
    if launch.access == "write":
        yield _rule("deny", 1, toolName="enter_plan_mode")
        for folder in launch.readable:  # The CLI would otherwise edit any folder that it may read.
            yield _rule("deny", 3, toolName=["write_file", "replace"], argsPattern=f'"file_path":"{_exactly(folder)}/')
    else:
        yield _rule("deny", 1, toolName="*")
        yield _rule("allow", 2, toolName=_WEB if launch.access == "web" else _READING)
    if launch.access == "measure" and launch.mode == "full-auto":
        yield _rule("allow", 2, toolName=_SHELL, allowRedirection=True, allowCommandSubstitution=True)
    elif launch.access in ("write", "measure") and launch.mode != "full-auto":
        for command, takes_arguments in launch.allowed_commands():
            if takes_arguments:
                yield _rule("allow", 2, toolName=_SHELL, commandPrefix=command)
            else:
                yield _rule("allow", 2, toolName=_SHELL, commandRegex=f'{_exactly(command)}"', allowRedirection=True)


def _exactly(text: str | Path) -> str:
    """The CLI matches its patterns against a call's arguments as JSON."""
    return re.escape(json.dumps(str(text), ensure_ascii=False)[1:-1]).replace("\\ ", " ")


def _rule(decision: str, priority: int, **matching: object) -> str:
    """JSON's strings, lists and booleans are also TOML's."""
    fields = {"decision": decision, "priority": priority, **matching}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())


def _seconds_to_wait(message: str) -> float:
    """From a duration such as `2h10m5.5s`."""
    found = re.search(r"(?:retry in|retry after|reset after) (?:(\d+)h)?(?:(\d+)m(?!s))?(?:(\d+(?:\.\d+)?)s)?", message)
    hours, minutes, seconds = map(float, found.groups("0")) if found else (0, 0, 0)
    return 3600 * hours + 60 * minutes + seconds


def _usage(input_tokens: int, cached: int, total: int) -> Usage:
    """Thinking is billed as output, but the CLI counts it only in the total."""
    return Usage(input_tokens, cached, max(0, total - input_tokens))
