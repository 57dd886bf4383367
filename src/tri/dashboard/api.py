"""The routes. Everything that reads the board runs on the event loop, which is also its only writer."""

import json
import time
from collections.abc import AsyncIterator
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
from tri.dashboard.board import Board, Json
from tri.dashboard.details import MOST_LINES, VERBS, Details, latest
from tri.dashboard.page import page
from tri.errors import Refusal
from tri.operations import control
from tri.runs import layout
from tri.text import printable
from tri.views.digest import digest
from tri.views.signal import signal
from tri.views.status import status

INTERVAL = 0.05
REST = 3  # times as long as it worked, so that a huge run's dashboard leaves the processor to the run
_SLICE = 0.3  # seconds spent on a long log before what was read is sent


class Api:
    def __init__(self, run: Path) -> None:
        self.run, self._board = run, Board(run)
        self.watchers, self.was_watched, self.last_request, self.closing = 0, False, 0.0, False
        routes = [
            Route("/", self.page),
            *(Route(f"/api/{name}", getattr(self, name)) for name in ("signal", "digest", "status", "state", "events")),
            *(Route(f"/api/{name}/{{id:path}}", getattr(self, name)) for name in ("task", "log", "diff", "gate")),
            Route("/api/task/{id:path}", self.act, methods=["POST"]),
        ]
        self.app = Starlette(routes=routes, exception_handlers={Refusal: _refused})

    def board(self) -> Board:
        self.last_request = time.monotonic()
        return self._board.refresh()

    async def page(self, _: Request) -> Response:
        return HTMLResponse(page({"state": self.board().since(0)}))

    async def signal(self, _: Request) -> Response:
        return _text(signal(self.board().state, time.time()) + "\n")

    async def digest(self, _: Request) -> Response:
        return _text(digest(self.board().state, time.time()))

    async def status(self, _: Request) -> Response:
        return _text(status(self.board().state, time.time(), layout.read(self.run, layout.DASHBOARD)))

    async def state(self, _: Request) -> Response:
        return _json(self.board().since(0))

    async def events(self, request: Request) -> Response:
        return _stream(self._updates(request, self.board()))

    async def task(self, request: Request) -> Response:
        task = self._task(request)
        return _json(Details(self._board).task(task))

    async def log(self, request: Request) -> Response:
        return _stream(self._lines(request, self._task(request)))

    async def diff(self, request: Request) -> Response:
        task = self._task(request)
        return _text(await to_thread.run_sync(Details(self._board).diff, task))

    async def gate(self, request: Request) -> Response:
        board, number = self.board(), _id(request)
        if number not in map(str, range(1, board.state.gate_runs + 1)):
            raise HTTPException(404, f"the gate has no run {number!r}")
        return _json(Details(board).gate(int(number)))

    async def act(self, request: Request) -> Response:
        try:
            asked = await request.json()
            verb, text = VERBS[VERBS.index(asked["verb"])], asked.get("text", "") + ""
        except (ValueError, LookupError, TypeError):
            raise HTTPException(400, f'send {{"verb": ..., "text": ...}} with a verb of {", ".join(VERBS)}') from None
        task, by = self._task(request), control.whoami("dashboard")
        return _text(await to_thread.run_sync(control.request, self.run, verb, task.id, text, by))

    def _task(self, request: Request) -> Task:
        state = self.board().state
        try:
            return find_task(state, _id(request))
        except Refusal as refusal:
            raise HTTPException(404, printable(str(refusal))) from None

    async def _is_open(self, request: Request) -> bool:
        return not (self.closing or await request.is_disconnected())

    async def _updates(self, request: Request, board: Board) -> AsyncIterator[Json]:
        self.watchers, self.was_watched, seen = self.watchers + 1, True, 0
        try:
            while await self._is_open(request):
                began = time.monotonic()
                update = board.since(seen) if board.refresh().version != seen else None
                seen, worked = board.version, time.monotonic() - began
                if update:
                    yield update
                await anyio.sleep(max(INTERVAL, REST * worked))
        finally:
            self.watchers -= 1

    async def _lines(self, request: Request, task: Task) -> AsyncIterator[Json]:
        reader, fresh = Details(self._board).reader, True
        while await self._is_open(request):
            reader.state = self.board().state
            lines = reader.read(task)
            while (news := await to_thread.run_sync(latest, lines, MOST_LINES, _SLICE))["lines"] or fresh:
                yield news | {"fresh": fresh}
                fresh = False
            await anyio.sleep(2 * INTERVAL)


def _id(request: Request) -> str:
    """The page sends `?id=`, as a browser would take an id such as `..` for part of the path."""
    return request.query_params.get("id") or str(request.path_params["id"])


def _text(text: str, code: int = 200) -> Response:
    return PlainTextResponse(printable(text), code)


def _json(data: Json) -> Response:
    return Response(json.dumps(data), media_type="application/json")


def _stream(messages: AsyncIterator[Json]) -> Response:
    events = (f"data: {json.dumps(message)}\n\n" async for message in messages)
    return StreamingResponse(events, media_type="text/event-stream")


def _refused(_: Request, refusal: Exception) -> Response:
    return _text(f"{refusal}\n", 409)
