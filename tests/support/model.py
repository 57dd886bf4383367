"""A scripted model on loopback, for the agents' real CLIs to talk to.

The newest prompt that holds markers is the script, and its steps run in order:

    [[write PATH CONTENT]]   write a file with the CLI's own edit tool (\\n is a newline)
    [[run COMMAND]]          run a command with the CLI's own shell tool
    [[tool NAME JSON]]       call any tool
    [[say TEXT]]             the final answer, "Done." if there is none
    [[json OBJECT]]          the final answer, as structured output
    [[hold NAME]]            keep back the next step until `model.release(NAME)`
    [[fail KIND [N] [S]]]    fail the next step N times (default or `*`: always), with a retry or reset in S seconds

KIND is 429, 500, 529, 401, usage_limit, quota, context, model, or another in wire.py's tables. Counts carry over
between CLI processes.
To script prompts that hold no markers, set `model.script` to a function from a `Prompt` to markers or None.
"""

import json
import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire import CACHE_READ, IN_STREAM, OUTPUT, Anthropic, AnthropicForOpencode, Gemini, OpenAI

_MARKER = re.compile(r"\[\[(write|run|tool|say|json|hold|fail) (.*?)\]\](?!\])", re.S)
_PREAMBLES = (
    "<system-reminder>",
    "<session_context>",
    "<environment_context>",
    "# AGENTS.md",
    "<turn_aborted>",
    "[Request interrupted",
)
_TOOL_RESULTS = "tool_result", "function_call_output", "custom_tool_call_output"
_APIS = {"/v1/messages": Anthropic(), "/v1/responses": OpenAI(), "/opencode/messages": AnthropicForOpencode()}


class Prompt(str):
    """A user's message, with the `engine` and the `model` that it went to."""

    engine: str
    model: str


@dataclass
class Request:
    engine: str
    body: dict = field(repr=False)
    prompts: list[Prompt]  # of the whole conversation, oldest first
    reply: str = ""  # a step's verb, "fail KIND", or "hold NAME" while it is kept back
    usage: Counter = field(default_factory=Counter)  # what the reply billed, under summary.json's names

    @property
    def prompt(self):
        return self.prompts[-1] if self.prompts else ""


class Model(ThreadingHTTPServer):
    """Each reply bills `fresh` input tokens, 1,000 cache reads, 10 of output and, for Claude, 50 cache writes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda prompt: prompt
        self.fresh = 100
        self.headers = {}  # sent with each good reply, such as `wire.quota_headers(...)`
        self.requests = []
        self._failures = Counter()
        self._released = set()
        self._closed = False
        self._change = threading.Condition()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self.release()
        self.shutdown()
        self.server_close()

    def release(self, *names):
        with self._change:
            self._released.update(names)
            self._change.notify_all()

    def holds(self, name):
        return any(request.reply == f"hold {name}" for request in self.requests)

    def about(self, text):
        """The requests whose conversation has a prompt with this text."""
        return [request for request in self.requests if any(text in prompt for prompt in request.prompts)]

    def billed(self, text=""):
        total = sum((request.usage for request in self.about(text)), Counter())
        return {key: total[key] for key in ("input", "cached", "output")}

    def answer(self, api, body):
        """(a message, None), or (None, the kind of failure and its seconds)."""
        turns = list(_turns(api, body))
        request = Request(api.engine, body, [turn for turn in turns if turn is not None])
        self.requests.append(request)
        script, done = self._find_script(turns)
        verb, argument, obstacles = _step(script, done)
        for position, (obstacle, words) in enumerate(obstacles):
            if obstacle == "hold":
                request.reply = f"hold {words}"
                self._wait_for(words)
                continue
            kind, limit, seconds, *_ = *words.split(), None, None
            key = api.engine, script, done, position
            if limit in (None, "*") or self._failures[key] < int(limit):
                self._failures[key] += 1
                request.reply = f"fail {kind}"
                return None, (kind, seconds)
        request.reply = verb
        request.usage.update(input=self.fresh + api.extra_input, cached=CACHE_READ, output=OUTPUT)
        return api.message(body, verb, argument, self.fresh), None

    def _wait_for(self, name):
        with self._change:
            self._change.wait_for(lambda: name in self._released or self._closed)

    def _find_script(self, turns):
        """The newest script, and how many of its tool calls have been answered."""
        done = 0
        for turn in reversed(turns):
            if turn is None:
                done += 1
            elif _MARKER.search(script := self.script(turn) or ""):
                return script, done
        return "", 0


def _turns(api, body):
    """Each prompt of the conversation, and None for each tool result."""
    for message in body[api.conversation]:
        content = message["content"] if message.get("role") == "user" else [{"type": message.get("type")}]
        for block in [{"text": content}] if isinstance(content, str) else content:
            if block.get("type") in _TOOL_RESULTS:
                yield None
            elif "text" in block and not block["text"].lstrip().startswith(_PREAMBLES):
                prompt = Prompt(block["text"])
                prompt.engine, prompt.model = api.engine, body["model"]
                yield prompt


def _step(script, done):
    """The verb and argument of the step after `done` tool calls, and the holds and failures before it."""
    obstacles = []
    for verb, argument in _MARKER.findall(script):
        if verb in ("hold", "fail"):
            obstacles.append((verb, argument))
        elif verb == "say" or done == 0:
            return verb, argument, obstacles
        else:
            done, obstacles = done - 1, []
    return "say", "Done.", obstacles


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # Codex's WebSocket probe rejects 1.0

    def handle(self):
        with suppress(ConnectionError):  # the CLI was killed
            super().handle()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(426 if self.headers.get("upgrade") else 404, "")  # 426 sends a WebSocket client to plain HTTP

    do_HEAD = do_CONNECT = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        if path.endswith(":streamGenerateContent"):
            api = Gemini()
            body = api.request(json.loads(raw), path)
        elif api := _APIS.get(path):
            body = json.loads(raw)
        else:
            return self.do_GET()
        message, failure = self.server.answer(api, body)
        if failure:
            return self._fail(api, *failure)
        return self._stream(api.events(message)) if body.get("stream") else self._send(200, json.dumps(message))

    def _fail(self, api, kind, seconds):
        status, error, headers = api.error(kind, seconds)
        if status == IN_STREAM:
            return self._stream(error)
        return self._send(status, json.dumps(error), headers)

    def _stream(self, events):
        text = ""
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            text += f"{name}data: {json.dumps(event)}\n\n"
        self._send(200, text, {"content-type": "text/event-stream", **self.server.headers})

    def _send(self, status, text, headers=()):
        self.send_response(status)
        usual = {"content-type": "application/json", "content-length": len(text), "connection": "close"}
        for name, value in (usual | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())
