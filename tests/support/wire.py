"""Replies in the Anthropic Messages, OpenAI Responses and Gemini formats. The error bodies are imitations."""

import json
import time
import uuid

CACHE_READ, CACHE_WRITE, OUTPUT = 1000, 50, 10
IN_STREAM = 200  # the status of a failure that comes as the stream's events


def quota_headers(percent, seconds=3600):
    """How both providers tell a subscriber how much of the five-hour window is used."""
    reset = _reset(seconds)
    return {
        "anthropic-ratelimit-unified-status": "allowed",
        "anthropic-ratelimit-unified-reset": reset,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
        "anthropic-ratelimit-unified-5h-utilization": percent / 100,
        "anthropic-ratelimit-unified-5h-reset": reset,
        "anthropic-ratelimit-unified-7d-utilization": 0.1,
        "anthropic-ratelimit-unified-7d-reset": _reset(400_000),
        "x-codex-primary-used-percent": percent,
        "x-codex-primary-window-minutes": 300,
        "x-codex-primary-reset-at": reset,
        "x-codex-secondary-used-percent": 10,
        "x-codex-secondary-window-minutes": 10080,
        "x-codex-secondary-reset-at": _reset(400_000),
    }


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _file(argument):
    path, _, content = argument.partition(" ")
    return path, content.replace("\\n", "\n") + "\n"


def _tool(argument):
    name, _, arguments = argument.partition(" ")
    return name, json.loads(arguments)


_API_CAP = "You have reached your specified API usage limits. You will regain access on 2099-02-01 at 00:00 UTC."
_NO_OAUTH = "OAuth authentication is currently not allowed for this organization."
_THINKING = "messages.1.content.0: `thinking` blocks in the latest assistant message cannot be modified."


class Anthropic:
    engine = "claude"
    conversation = "messages"
    extra_input = CACHE_READ + CACHE_WRITE

    def error(self, kind, seconds=None):
        if kind == "refusal":
            *events, stop, end = self.events(self.message({"model": "any"}, "say", "", 0))
            return IN_STREAM, [events[0], stop | {"delta": {"stop_reason": "refusal", "stop_sequence": None}}, end], {}
        status, name, message = {
            "429": (429, "rate_limit_error", "This request would exceed your rate limit."),
            "usage_limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
            "500": (500, "api_error", "Internal server error"),
            "529": (529, "overloaded_error", "Overloaded"),
            "401": (401, "authentication_error", "invalid x-api-key"),
            "quota": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
            "context": (400, "invalid_request_error", "prompt is too long: 1250000 tokens > 1000000 maximum"),
            "model": (404, "not_found_error", "model: unknown"),
            "opus_limit": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
            "spend_cap": (400, "invalid_request_error", _API_CAP),
            "org_disabled": (400, "invalid_request_error", "This organization has been disabled."),
            "org_forbids": (403, "permission_error", _NO_OAUTH),
            "revoked": (403, "permission_error", "OAuth token has been revoked"),
            "long_context": (429, "rate_limit_error", "Extra usage is required for long context requests."),
            "too_large": (413, "request_too_large", "Request exceeds the maximum size"),
            "image": (400, "invalid_request_error", "Could not process image"),
            "thinking": (400, "invalid_request_error", _THINKING),
            "unknown": (400, "invalid_request_error", "Something that nobody has seen before."),
        }[kind]
        headers = {"retry-after": seconds} if seconds else {}
        if window := {"usage_limit": "five_hour", "opus_limit": "seven_day_opus"}.get(kind):
            limit = {"status": "rejected", "reset": _reset(seconds), "representative-claim": window}
            headers = {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()}
        return status, {"type": "error", "error": {"type": name, "message": message}}, headers

    def message(self, body, verb, argument, fresh):
        call = self._call(body, verb, argument)
        content = [{"type": "text", "text": "Working." if call else argument}]
        if call:
            content.append({"type": "tool_use", "id": _new_id("toolu"), "name": call[0], "input": call[1]})
        return {
            "id": _new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if call else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": fresh,
                "cache_read_input_tokens": CACHE_READ,
                "cache_creation_input_tokens": CACHE_WRITE,
                "output_tokens": OUTPUT,
            },
        }

    def events(self, message):
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message | opening}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "usage": {"output_tokens": OUTPUT}, "delta": stop}
        yield {"type": "message_stop"}

    def _call(self, body, verb, argument):
        match verb:
            case "write":
                path, content = _file(argument)
                return "Write", {"file_path": path, "content": content}
            case "run":
                return "Bash", {"command": argument, "description": "Run a command"}
            case "tool":
                return _tool(argument)
            case "json" if any(tool.get("name") == "StructuredOutput" for tool in body.get("tools", [])):
                return "StructuredOutput", json.loads(argument)
        return None


class OpenAI:
    engine = "codex"
    conversation = "input"
    extra_input = CACHE_READ

    def error(self, kind, seconds=None):
        status, name, code, message = {
            "429": (429, "requests", "rate_limit_exceeded", "Rate limit reached for requests."),
            "usage_limit": (429, "usage_limit_reached", None, "The usage limit has been reached"),
            "500": (500, "server_error", None, "The server had an error while processing your request."),
            "529": (503, "server_error", "server_is_overloaded", "The server is overloaded."),
            "401": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
            "quota": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
            "context": (400, "invalid_request_error", "context_length_exceeded", "Input exceeds the context window."),
            "model": (404, "invalid_request_error", "model_not_found", "The model `unknown` does not exist."),
            "no_credits": (429, "usage_limit_reached", None, "workspace_member_credits_depleted"),
            "spend_cap": (429, "usage_limit_reached", None, "workspace_member_usage_limit_reached"),
            "lapsed": (429, "usage_not_included", None, "Not in this plan."),
            "newer": (400, "invalid_request_error", None, "This model requires a newer version of Codex."),
            "refusal": (400, "invalid_request_error", "cyber_policy", "Flagged for possible cybersecurity risk."),
            "too_large": (413, "invalid_request_error", None, "Request too large."),
            "unknown": (400, "invalid_request_error", None, "Something that nobody has seen before."),
        }[kind]
        error = {"type": name, "code": code, "message": message}
        if kind in ("context", "refusal"):
            return IN_STREAM, [{"type": "response.failed", "response": {"id": "resp_failed", "error": error}}], {}
        if kind in ("no_credits", "spend_cap"):
            return status, {"error": error | {"plan_type": "team"}}, {"x-codex-rate-limit-reached-type": message}
        if kind == "usage_limit":
            return status, {"error": error | {"plan_type": "plus", "resets_at": _reset(seconds)}}, {}
        return status, {"error": error}, {"retry-after": seconds} if seconds else {}

    def message(self, body, verb, argument, fresh):
        usage = {
            "input_tokens": fresh + CACHE_READ,
            "input_tokens_details": {"cached_tokens": CACHE_READ},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": 4},
            "total_tokens": fresh + CACHE_READ + OUTPUT,
        }
        item = self._item(body, verb, argument)
        return {"id": _new_id("resp"), "status": "completed", "output": [item], "usage": usage}

    def events(self, message):
        yield {"type": "response.created", "response": {"id": message["id"]}}
        for stage in ("added", "done"):
            yield {"type": f"response.output_item.{stage}", "output_index": 0, "item": message["output"][0]}
        yield {"type": "response.completed", "response": message}

    def _item(self, body, verb, argument):
        if verb in ("say", "json"):
            text = {"type": "output_text", "text": argument, "annotations": []}
            return {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": [text]}
        code_mode = "exec" in self._tools(body)  # newer models reach their tools through JavaScript
        name, arguments = self._call(verb, argument, code_mode)
        ids = {"id": _new_id("item"), "call_id": _new_id("call")}
        if "." in name:  # a tool in a namespace of its own, which is called directly
            namespace, name = name.split(".")
            return {
                "type": "function_call",
                **ids,
                "namespace": namespace,
                "name": name,
                "arguments": json.dumps(arguments),
            }
        if code_mode:
            code = f"text(await tools.{name}({json.dumps(arguments)}));"
            return {"type": "custom_tool_call", **ids, "name": "exec", "input": code}
        return {"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)}

    def _call(self, verb, argument, code_mode):
        if verb == "run":
            return "exec_command", {"cmd": argument, "yield_time_ms": 30000}
        if verb == "tool":
            return _tool(argument)
        path, content = _file(argument)
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        return ("apply_patch", patch) if code_mode else ("exec_command", {"cmd": f"apply_patch <<'END'\n{patch}END"})

    def _tools(self, body):
        extra = [tool for item in body["input"] if item.get("type") == "additional_tools" for tool in item["tools"]]
        return {inner.get("name") for tool in body.get("tools", []) + extra for inner in tool.get("tools", [tool])}


class AnthropicForOpencode(Anthropic):
    engine = "opencode"

    def _call(self, body, verb, argument):
        match verb:
            case "write":
                path, content = _file(argument)
                return "write", {"filePath": path, "content": content}
            case "run":
                return "bash", {"command": argument, "description": "Run a command"}
        return _tool(argument) if verb == "tool" else None


class Gemini:
    engine = "gemini"
    conversation = "messages"
    extra_input = CACHE_READ

    def request(self, body, path):
        """The request, with its model and its conversation where the other two formats have them."""
        messages = [
            {
                "role": "user",
                "content": [{"type": "tool_result"} if "functionResponse" in part else part for part in turn["parts"]],
            }
            for turn in body["contents"]
            if turn.get("role") == "user"
        ]
        return body | {"messages": messages, "model": path.rpartition("/")[2].partition(":")[0], "stream": True}

    def error(self, kind, seconds=None):
        status, name, message = {
            "429": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."),
            "usage_limit": (429, "RESOURCE_EXHAUSTED", f"You exceeded your current quota. Please retry in {seconds}s."),
            "500": (500, "INTERNAL", "An internal error has occurred."),
            "529": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            "401": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            "quota": (429, "RESOURCE_EXHAUSTED", "Your project has exceeded its monthly spending cap."),
            "context": (400, "INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed."),
            "model": (404, "NOT_FOUND", "models/unknown is not found for API version v1beta."),
        }[kind]
        return status, {"error": {"code": status, "status": name, "message": message}}, {}

    def message(self, body, verb, argument, fresh):
        call = self._call(verb, argument)
        parts = [{"text": "Working."}, {"functionCall": {"name": call[0], "args": call[1]}}] if call else None
        content = {"role": "model", "parts": parts or [{"text": argument}]}
        usage = {
            "promptTokenCount": fresh + CACHE_READ,
            "cachedContentTokenCount": CACHE_READ,
            "candidatesTokenCount": OUTPUT - 4,
            "thoughtsTokenCount": 4,
            "totalTokenCount": fresh + CACHE_READ + OUTPUT,
        }
        return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}

    def events(self, message):
        yield message

    def _call(self, verb, argument):
        match verb:
            case "write":
                path, content = _file(argument)
                return "write_file", {"file_path": path, "content": content}
            case "run":
                return "run_shell_command", {"command": argument}
        return _tool(argument) if verb == "tool" else None


def _reset(seconds):
    return int(time.time()) + int(seconds or 3600)
