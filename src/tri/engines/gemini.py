"""Gemini CLI, through `gemini -o stream-json`."""

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.engines.allowed import allowed_commands
from tri.engines.base import (
    Engine,
    EventTranscript,
    Json,
    Launch,
    Login,
    Transcript,
    bare_model,
    engine_failure,
    home_in,
    subject_of,
)
from tri.engines.denials import refused
from tri.tail import Tail
from tri.text import one_line

_KEYS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_CLOUD_LOGINS = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL")
_READING = ["read_file", "list_directory", "glob", "grep_search"]
_WEB = ["google_web_search", "web_fetch"]
_SHELL = "run_shell_command"
_DENIALS = ("policy_violation", "tool_not_registered")

# The result names an API error only by its message, so the message is read first.
_MESSAGES = {
    Kind.BILLING: r"spend(ing)? cap|billing account|credits? (are|is) depleted|limit:\s*0\b(?!\.)",
    Kind.USAGE_LIMIT: r"daily quota|quota will reset|exhausted your capacity",
    Kind.AUTH: r"API key (not valid|expired)|API_KEY_INVALID|UNAUTHENTICATED|PERMISSION_DENIED",
    Kind.CONTEXT: r"input token count|exceeds the maximum number of tokens",
    Kind.MODEL: r"is not found for API version|[Mm]odel .*not found|Requested entity was not found",
    Kind.NETWORK: r"fetch failed|ECONN|ETIMEDOUT|ENOTFOUND",
}
# The CLI exits with the HTTP status, of which an exit code keeps the lowest byte.
_STATUSES = {401: Kind.AUTH, 403: Kind.AUTH, 404: Kind.MODEL, 429: Kind.RATE_LIMIT}
_STATUSES |= dict.fromkeys((500, 502, 503, 504), Kind.SERVER)
_EXIT_CODES = {status % 256: kind for status, kind in _STATUSES.items()}
_NOT_LOGGED_IN, _BAD_INPUT = 41, 42  # its own exit codes
_WAIT = re.compile(r"(?:retry in|retry after|reset after) ((?:\d+h)?(?:\d+m(?!s))?(?:[\d.]+s)?)")
_LONGEST_RETRY = 300  # seconds; the CLI itself takes a longer wait to mean that a quota is used up


class Gemini(Engine):
    install_hint = "install it with `npm install -g @google/gemini-cli`"
    tested_version = "0.72.0"
    home_variable = "GEMINI_CLI_HOME"
    skills_folder = ".gemini/skills"
    # Without this the CLI starts a second copy of itself, only to give it a larger heap.
    env: ClassVar[Mapping[str, str]] = {"GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}

    def arguments(self, launch: Launch) -> list[str]:
        mode = "default"
        if launch.access == "write":
            mode = "yolo" if launch.mode == "full-auto" else "auto_edit"
        words = ["--output-format=stream-json", "--skip-trust", f"--approval-mode={mode}"]
        if launch.access != "write":
            words += ["--extensions=none", "--allowed-mcp-server-names=none"]
        if launch.policy:  # An administrator's policy outranks those of the user and of the repository.
            launch.policy.write_text("\n".join(_rules(launch)), "utf-8")
            words.append(f"--admin-policy={launch.policy}")
        words += [f"--include-directories={folder}" for folder in (launch.root, *launch.readable) if folder]
        options = {"--model": launch.model, "--resume": launch.thread}
        return [*words, *(f"{flag}={value}" for flag, value in options.items() if value), *launch.args]

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return GeminiTranscript()

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        return _KEYS

    def credential_files(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        return tuple(_home(env) / name for name in ("oauth_creds.json", "gemini-credentials.json", ".env"))

    def state_folders(self, env: Mapping[str, str]) -> tuple[Path, ...]:
        return (_home(env),)

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        """The CLI has no command that says who pays, so this reads what it would read."""
        home, settings = _home(env), ""
        with contextlib.suppress(OSError):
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

    def user_skills(self, env: Mapping[str, str]) -> Path:
        return _home(env) / "skills"


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get(Gemini.home_variable) or home_in(env)) / ".gemini"


def _rules(launch: Launch) -> Iterator[str]:
    """The policy, in TOML. Of the rules that match a tool call, the one with the highest priority decides."""
    if launch.access == "write":
        yield _rule("deny", 1, toolName="enter_plan_mode")
        for folder in launch.readable:  # The CLI would otherwise edit any folder that it may read.
            path = re.escape(json.dumps(f"{folder}/", ensure_ascii=False)[:-1]).replace("\\ ", " ")
            yield _rule("deny", 3, toolName=["write_file", "replace"], argsPattern=f'"file_path":{path}')
    else:
        yield _rule("deny", 1, toolName="*")
        yield _rule("allow", 2, toolName=_WEB if launch.access == "web" else _READING)
    if launch.access == "measure" and launch.mode == "full-auto":
        yield _rule("allow", 2, toolName=_SHELL, allowRedirection=True, allowCommandSubstitution=True)
    elif launch.access in ("write", "measure") and launch.mode != "full-auto":
        for command, takes_arguments in allowed_commands(launch):
            if takes_arguments:
                yield _rule("allow", 2, toolName=_SHELL, commandPrefix=command)
            else:
                exactly = re.escape(json.dumps(command, ensure_ascii=False)[1:]).replace("\\ ", " ")
                yield _rule("allow", 2, toolName=_SHELL, commandRegex=exactly, allowRedirection=True)


def _rule(decision: str, priority: int, **matching: object) -> str:
    """JSON's strings, lists and booleans are also TOML's."""
    fields = {"decision": decision, "priority": priority, **matching}
    return "[[rule]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in fields.items())


@dataclass
class GeminiTranscript(EventTranscript):
    result: Json | None = None
    error: str = ""  # the last error that the CLI reported before its result
    calls: dict[str, tuple[str, str]] = field(default_factory=dict)  # by id, the tool and subject of each open call
    replies: dict[str, Usage] = field(default_factory=dict)  # by message id, as the CLI's record of the chat has them
    chat: Tail | None = None

    def read(self, event: Json) -> str:
        match event["type"]:
            case "init":
                self.thread = event["session_id"]
            case "message" if event["role"] == "assistant":
                self.message += event["content"]  # It comes in pieces, and is shown once it is whole.
            case "tool_use":
                said, self.message = self.message, ""
                call = self.calls[event["tool_id"]] = event["tool_name"], subject_of(event["parameters"])
                self.action = " ".join(call).strip()
                self.commands.add(event["tool_id"])
                return f"{said}\n> {self.action}".lstrip()
            case "tool_result":
                return self._tool_result(event)
            case "error":
                self.error = event["message"]
                return f"! {one_line(self.error)}"
            case "result":
                return self._result(event)
        return ""

    def _tool_result(self, event: Json) -> str:
        self.commands.discard(event["tool_id"])
        call, error = self.calls.pop(event["tool_id"], ("", "")), event.get("error")
        self.read_output(event.get("output") or "")
        if not error:
            return ""
        if error["type"] in _DENIALS:
            self.deny(refused(*call))
        return f"! {one_line(error['message'])}"

    def _result(self, event: Json) -> str:
        self.result, self.finished = event, True
        self.error = event.get("error", {}).get("message", self.error)
        stats = event["stats"]
        self.usage = _usage(stats["input_tokens"], stats["cached"], stats["total_tokens"])
        if self.model is None and stats["models"]:
            self.model = max(stats["models"], key=lambda name: stats["models"][name]["total_tokens"])
        return self.message if event["status"] == "success" else f"! {one_line(self.error)}"

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        """Stdout gives tokens only at the end, so until then they are read from the CLI's record of the chat."""
        if self.finished or not self.thread:
            return False
        if self.chat is None:
            files = list(_home(env).glob(f"tmp/*/chats/session-*-{self.thread[:8]}.jsonl"))
            if not files:
                return False
            self.chat = Tail(max(files, key=os.path.getmtime))
        lines = list(self.chat.lines())
        for line in lines:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # Most lines are no reply.
                reply = from_json(line)
                if datetime.fromisoformat(reply["timestamp"]).timestamp() >= since:
                    tokens = reply["tokens"]
                    self.replies[reply["id"]] = _usage(tokens["input"], tokens["cached"], tokens["total"])
                    self.model = reply["model"]
        self.usage = sum(self.replies.values(), NO_USAGE)
        return bool(lines)

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        if self.result is None:
            failure = self.unfinished(exit_code, stderr)
            if exit_code == _NOT_LOGGED_IN:
                return Failure(Kind.AUTH, failure.detail)
            if exit_code == _BAD_INPUT and "resuming session" in stderr:
                return Failure(Kind.CONTEXT, "the conversation is gone")
            return failure
        if self.result["status"] != "success":
            return _classify(self.error, exit_code)
        # The CLI sends no request that would overflow the model's window, and still reports success.
        if not (self.usage.total or self.message):
            return Failure(Kind.CONTEXT, "the conversation no longer fits the model's window")
        return None


def _classify(message: str, exit_code: int) -> Failure:
    by_message = (kind for kind, pattern in _MESSAGES.items() if re.search(pattern, message))
    kind = next(by_message, _EXIT_CODES.get(exit_code, Kind.EXIT))
    wait = _seconds_to_wait(message)
    if kind is Kind.RATE_LIMIT and wait > _LONGEST_RETRY:
        kind = Kind.USAGE_LIMIT
    detail = one_line(message.partition("\n")[0].removeprefix("[API Error: ").removesuffix("]"))
    return engine_failure(kind, detail or f"code {exit_code}", retry_at=time.time() + wait if wait else None)


def _seconds_to_wait(message: str) -> float:
    """From a duration such as `2h10m5.5s`."""
    found = _WAIT.search(message)
    parts = re.findall(r"(\d+(?:\.\d+)?)([hms])", found[1]) if found else []
    return sum(float(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in parts)


def _usage(input_tokens: int, cached: int, total: int) -> Usage:
    """Thinking is billed as output, but the CLI counts it only in the total."""
    return Usage(input_tokens, cached, max(0, total - input_tokens))
