"""The routes. Everything that reads the board runs on the event loop, which is also its only writer."""

import json
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import anyio
from anyio import to_thread
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from tri.core.controls import find_task
from tri.core.task import Task
from tri.dashboard import actions, patches
from tri.dashboard.board import Board
from tri.dashboard.details import MOST_LINES, Details, latest
from tri.dashboard.document import report_of
from tri.dashboard.page import page
from tri.dashboard.timeline import Json
from tri.errors import Refusal
from tri.operations.status import files_of
from tri.runs import layout
from tri.text import clip, printable

INTERVAL = 0.05
REST = 3  # it sleeps this many times as long as it worked, so that a huge run's dashboard leaves the processor free
MOST_HELD = 4  # streams that pages keep open. A browser has six connections to a server, for all of its tabs.
_RUN_FILES = {"signal": layout.SIGNAL, "digest": layout.DIGEST, "status": layout.STATUS}
_SLICE = 0.3  # seconds spent on a long log before what was read is sent


class Api:
    def __init__(self, run: Path) -> None:
        self._board = Board(run)
        self.streams = 0  # that are held open
        self.was_watched = False
        self.had_page = False  # whether it was a browser that watched
        self.last_request = 0.0
        self.closing = False
        of_one_thing = self.task, self.log, self.diff, self.files, self.gate
        routes = [
            Route("/", self.page),
            *(Route(f"/api/{name}", self.run_file) for name in _RUN_FILES),
            *(Route(f"/api/{it.__name__}", it) for it in (self.state, self.events, self.report)),
            *(Route(f"/api/{it.__name__}/{{id:path}}", it) for it in of_one_thing),
            Route("/api/task/{id:path}", self.act_on_task, methods=["POST"]),
            Route("/api/run", self.act_on_run, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={Refusal: _refused})

    @property
    def run(self) -> Path:
        return self._board.run

    def board(self) -> Board:
        self.last_request = time.monotonic()
        return self._board.refresh()

    async def page(self, _: Request) -> Response:
        return HTMLResponse(page({"state": self.board().since(0)}))

    async def run_file(self, request: Request) -> Response:
        files = await to_thread.run_sync(files_of, str(self.board().run))
        return _text(files[_RUN_FILES[request.url.path.removeprefix("/api/")]].rstrip("\n") + "\n")

    async def state(self, _: Request) -> Response:
        return _json(self.board().since(0))

    async def events(self, request: Request) -> Response:
        self.board()  # so that a run with nothing to show is refused before the stream begins
        self.was_watched = True
        self.had_page |= "hold" in request.query_params
        since = request.query_params.get("since", "")
        return self._stream(request, self._updates(int(since) if since.isdecimal() else 0))

    async def report(self, _: Request) -> Response:
        return _json({"document": report_of(self.board().run)})

    async def task(self, request: Request) -> Response:
        task = self._task(request)
        return _json(Details(self._board).task(task))

    async def log(self, request: Request) -> Response:
        return self._stream(request, self._lines(self._task(request)))

    async def diff(self, request: Request) -> Response:
        patch = await self._patch(request)
        shown = clip(patch, patches.LONGEST)
        return _text(patch if shown == patch else f"This is only the start; `tri diff` shows it all.\n{shown}")

    async def files(self, request: Request) -> Response:
        return _json(patches.by_file(await self._patch(request)))

    async def gate(self, request: Request) -> Response:
        board, number = self.board(), _id(request)
        if number not in map(str, range(1, board.state.gate_runs + 1)):
            raise HTTPException(404, f"the gate has no run {number!r}")
        return _json(Details(board).gate(int(number)))

    async def act_on_task(self, request: Request) -> Response:
        verb, text = await _asked(request, actions.TASK_VERBS)
        task = self._task(request)
        confirmation = await actions.on_task(self.run, self._board.state, verb, task, text)
        if verb == "revise" and not layout.is_latest(self.run):  # it has begun a new run, which the page now shows
            self._board = Board((self.run.parent / layout.LATEST).resolve(), self._board.version)
        return _text(confirmation)

    async def act_on_run(self, request: Request) -> Response:
        verb, _ = await _asked(request, actions.RUN_VERBS)
        return _text(await actions.on_run(self.run, self.board().state, verb))

    def _task(self, request: Request) -> Task:
        state = self.board().state
        try:
            return find_task(state, _id(request))
        except Refusal as refusal:
            raise HTTPException(404, printable(str(refusal))) from None

    async def _patch(self, request: Request) -> str:
        task = self._task(request)
        return await to_thread.run_sync(Details(self._board).patch, task)

    def _stream(self, request: Request, messages: AsyncIterator[Json | None]) -> Response:
        """Server-sent events. `messages` gives None whenever it has caught up.

        A page asks with `hold=no` or `hold=if-free`. If the stream is not held, it ends once it has caught up, with
        the event `again`, and the page asks again shortly.
        """
        hold = request.query_params.get("hold")

        async def events() -> AsyncIterator[str]:
            is_held = hold != "no" and not (hold == "if-free" and self.streams >= MOST_HELD)
            self.streams += is_held
            try:
                async for message in messages:
                    if message is not None:
                        yield f"data: {json.dumps(message)}\n\n"
                    elif self.closing or await request.is_disconnected():
                        return
                    elif not is_held:
                        yield "event: again\ndata:\n\n"
                        return
            finally:
                self.streams -= is_held

        return StreamingResponse(events(), media_type="text/event-stream")

    async def _updates(self, seen: int) -> AsyncIterator[Json | None]:
        while True:
            began = time.monotonic()
            board = self.board()
            update = board.since(seen) if board.version != seen else None
            seen = board.version
            worked = time.monotonic() - began
            if update:
                yield update
            yield None
            await anyio.sleep(max(INTERVAL, REST * worked))

    async def _lines(self, task: Task) -> AsyncIterator[Json | None]:
        board = self._board
        reader = Details(board).reader
        fresh = True
        while True:
            reader.state = board.refresh().state
            lines = reader.read(task)
            while (news := await to_thread.run_sync(latest, lines, MOST_LINES, _SLICE))["lines"] or fresh:
                yield news | {"fresh": fresh}
                fresh = False
            yield None
            await anyio.sleep(2 * INTERVAL)


async def _asked(request: Request, verbs: Sequence[str]) -> tuple[str, str]:
    """The verb and the text of a POST."""
    try:
        asked = await request.json()
    except ValueError:
        asked = None
    if not (isinstance(asked, dict) and asked.get("verb") in verbs and isinstance(asked.get("text", ""), str)):
        raise HTTPException(400, f'send {{"verb": ..., "text": ...}} with a verb of {", ".join(verbs)}')
    return asked["verb"], asked.get("text", "")


def _id(request: Request) -> str:
    """The page sends `?id=`, as a browser would take an id such as `..` for part of the path."""
    return request.query_params.get("id") or str(request.path_params["id"])


def _text(text: str, code: int = 200) -> Response:
    return PlainTextResponse(printable(text), code)


def _json(data: Json) -> Response:
    return Response(json.dumps(data), media_type="application/json")


def _refused(_: Request, refusal: Exception) -> Response:
    return _text(f"{refusal}\n", 409)
