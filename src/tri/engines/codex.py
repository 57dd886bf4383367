"""Codex, through `codex exec`."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from pydantic_core import from_json

from tri.core.failures import Failure, Kind
from tri.core.values import NO_USAGE, Usage
from tri.engines.base import Engine, EventTranscript, Json, Launch, Login, Transcript, ask, home_in
from tri.tail import Tail
from tri.text import one_line

# Codex reports errors as prose alone. The first match wins.
_CLASSES = {
    Kind.USAGE_LIMIT: r"hit your usage limit",
    Kind.BILLING: r"quota exceeded|status:? 402",
    Kind.AUTH: r"status:? 40[13]|missing environment variable|access token could not be refreshed",
    Kind.CONTEXT: r"ran out of room in the model|exceeds the context window",
    Kind.MODEL: r"model .* does not exist|model_not_found|model is not supported",
    Kind.RATE_LIMIT: r"status:? 429|rate limit",
    Kind.SERVER: r"high demand|at capacity|status:? 5\d\d",
    Kind.NETWORK: r"stream disconnected|connection failed|timed out|error sending request",
}


class Codex(Engine):
    install_hint = "install it with `npm install -g @openai/codex`"
    takes_schema = True
    command_is_its_path = True
    home_variable = "CODEX_HOME"

    def arguments(self, launch: Launch) -> list[str]:
        """Every flag goes before `resume`, each time: a resumed thread inherits neither sandbox nor model."""
        sandbox = "workspace-write" if launch.access in ("write", "measure") else "read-only"
        config = ['approval_policy="never"', "features.unbounded_connection_retries=false"]
        config.append("allow_login_shell=false")  # a profile would reset the PATH that points at the worktree's tools
        if launch.access == "write" and launch.mode == "full-auto":
            config.append("sandbox_workspace_write.network_access=true")
        if launch.access == "web":
            config += ['web_search="live"', "features.shell_tool=false", "features.view_image=false"]
        elif launch.schema:  # a protocol's member gets the files or the web, never both
            config.append('web_search="disabled"')
        options = {"--cd": launch.tree, "--sandbox": sandbox, "--model": launch.model, "--output-schema": launch.schema}
        return [
            *("exec", "--json", "--skip-git-repo-check"),
            *(f"{flag}={value}" for flag, value in options.items() if value),
            *(f"--config={setting}" for setting in config),
            *launch.args,
            *(("resume", launch.thread) if launch.thread else ()),
            "-",
        ]

    def transcript(self, earlier: Usage = NO_USAGE) -> Transcript:
        return CodexTranscript(earlier)

    def keys(self, env: Mapping[str, str]) -> tuple[str, ...]:
        own = (_provider(env) or {}).get("env_key")
        return ("CODEX_API_KEY", "OPENAI_API_KEY", *([own] if own else []))

    def login(self, program: list[str], env: Mapping[str, str]) -> Login:
        provider = _provider(env)
        key = "CODEX_API_KEY" if provider is None else provider.get("env_key")
        if key and env.get(key):  # `codex login status` knows nothing of these
            return Login(True, f"an API key pays ({key})")
        if provider is not None:
            return Login(False, f"its provider needs {key}; set it") if key else Login(True, "its own provider pays")
        if not (asked := ask([*program, "login", "status"], env)):
            return Login(True, "it does not say who pays")
        said = asked.stdout + asked.stderr
        if "Not logged in" in said:
            return Login(False, "not logged in; run `codex login`, or set CODEX_API_KEY")
        return Login(True, f"{'a subscription' if 'ChatGPT' in said else 'an API key'} pays")


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get(Codex.home_variable) or home_in(env) / ".codex")


def _provider(env: Mapping[str, str]) -> Json | None:
    """The settings of the model provider, unless it is the default one."""
    if not (file := _home(env) / "config.toml").exists():
        return None
    import tomllib

    try:
        config = tomllib.loads(file.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    name = config.get("model_provider", "openai")
    return None if name == "openai" else dict(config.get("model_providers", {}).get(name, {}))


@dataclass
class CodexTranscript(EventTranscript):
    error: str | None = None
    rollout: Tail | None = None
    next_search: float = 0

    def read(self, event: Json) -> str:
        match event["type"]:
            case "item.started" | "item.completed":
                return self._item(event["item"], event["type"] == "item.started")
            case "thread.started":
                self.thread = event["thread_id"]
            case "turn.completed":
                self.finished = True
                self._count(event["usage"])
            case "turn.failed":
                self.finished, self.error = True, event["error"]["message"]
            case "error":
                return self._retry(event["message"])
        return ""

    def _item(self, item: Json, started: bool) -> str:
        if item["type"] != "error":
            self.refusals.clear()
        match item["type"]:
            case "agent_message":
                self.message = str(item["text"])
                return self.message
            case "command_execution" if started:
                self.commands.add(item["id"])
                self.action = re.sub(r"(?s)^\S+ -l?c (['\"]?)(.*)\1$", r"\2", item["command"])
                return f"> {self.action}"
            case "command_execution":
                self.commands.discard(item["id"])
                if item["status"] == "declined":
                    self.denied.append(item["command"])
                return f"! exit {item['exit_code']}" if item["exit_code"] else ""
            case "file_change" if not started:
                self.action = "Edit " + " ".join(change["path"] for change in item["changes"])
                if item["status"] == "failed":
                    self.denied.append(self.action)
                return f"> {self.action}"
        return ""

    def _retry(self, message: str) -> str:
        failure = _classify(message)
        self.throttled |= failure.kind is Kind.RATE_LIMIT
        if failure.kind is Kind.AUTH:
            self.refusals.append(failure)
        self.action = f"retrying after {failure.kind}"
        return f"! {message}"

    def _count(self, total: Json) -> None:
        """Codex counts from the start of the thread."""
        usage = _usage(total) - self.earlier
        self.usage = max(self.usage, usage, key=lambda counted: counted.total)

    def follow(self, env: Mapping[str, str], since: float) -> bool:
        """Only the thread's own file has the usage of a turn that is under way, or that failed."""
        if self.rollout is None and self.thread and (self.finished or time.monotonic() > self.next_search):
            self.next_search = (
                time.monotonic() + 0.1 + (time.time() - since) / 20
            )  # ever more rarely, should there be none
            days = sorted((_home(env) / "sessions").glob("*/*/*"), reverse=True)
            found = next((file for day in days for file in day.glob(f"rollout-*-{self.thread}.jsonl")), None)
            self.rollout = Tail(found) if found else None
        if not (self.rollout and self.rollout.unread()):
            return False
        for line in self.rollout.lines():
            if b'"token_count"' in line or b'"turn_context"' in line:
                self._read_rollout(line, since)
        return True

    def _read_rollout(self, line: bytes, since: float) -> None:
        try:
            entry = from_json(line)
            if entry["type"] == "turn_context":
                self.model = entry["payload"]["model"]
            elif datetime.fromisoformat(entry["timestamp"]).timestamp() < since:
                self.earlier = _usage(entry["payload"]["info"]["total_token_usage"])
            else:
                self._count(entry["payload"]["info"]["total_token_usage"])
        except (ValueError, LookupError, TypeError):
            return

    def verdict(self, exit_code: int, stderr: str) -> Failure | None:
        self.denied += re.findall(r"ERROR codex_core::tools::router: error=(.*rejected.*)", stderr)
        if self.error is not None:
            return _classify(self.error)
        if self.finished:
            return super().verdict(exit_code, stderr)
        if self.thread is None and re.search("no rollout found|already has an active writer", stderr):
            return Failure(Kind.CONTEXT, "the conversation cannot be resumed")
        return self.unfinished(exit_code, stderr)


def _usage(total: Json) -> Usage:
    return Usage(total["input_tokens"], total["cached_input_tokens"], total["output_tokens"])


def _classify(message: str) -> Failure:
    kind = next(
        (kind for kind, signs in _CLASSES.items() if re.search(signs, message[:2000], re.IGNORECASE)), Kind.EXIT
    )
    return Failure(kind, one_line(message), retry_at=reset_time(message, datetime.now()))


def reset_time(message: str, now: datetime) -> float | None:
    """The end of the minute named by `try again at 6:27 PM` or `at Jan 6th, 2027 4:55 AM`, in local time."""
    match = re.search(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", message, re.IGNORECASE)
    if not match:
        return None
    day = f"{match[1]} {match[2]}" if match[1] else f"{now:%b %d %Y}"
    try:
        reset = datetime.strptime(f"{day} {match[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)
    except ValueError:
        return None
    return reset.timestamp()
