"""The rows about watching: what builders cost the dispatcher, and what the dispatcher costs a strategist."""

import json
import os
import statistics
import threading
import time
from itertools import count

import psutil
from bench import installs
from bench.rig import PATIENCE, Figure, Rig

BUILDERS, RATE, LANDINGS = 200, 20, 10
WINDOW = 20  # seconds: the kernel counts CPU time in hundredths, so this resolves 0.05 % of a core
COUNT_TOKENS = "console.log(require('js-tiktoken').getEncoding('o200k_base').encode(process.argv[1]).length)"


def supervision(repeat):
    """200 builders that print 20 events a second each"""
    idle, busy, megabytes, lag = map(statistics.median, zip(*(_supervise() for _ in range(repeat)), strict=True))
    yield Figure("the dispatcher's CPU", busy, "% core", 8)
    yield Figure("its memory", megabytes, "MB", 100)
    yield Figure("its CPU while the builders are silent", idle, "% core", 0.5)
    yield Figure(f"the signal behind the journal: worst of {LANDINGS} landings", lag, "ms", 300)


def _supervise():
    """Each builder copies a pipe that this process feeds, since 200 busy loops would leave tri no core to run on."""
    with Rig() as rig:
        rig.stand_in('echo x >"$TRI_TASK.txt"; cat "$BOX/$TRI_TASK"')
        rig.specs(BUILDERS)
        paths = [rig.box / f"t{number}" for number in range(BUILDERS)]
        for path in paths:
            os.mkfifo(path)
        run = rig.spawn("tri", "dispatch", "tasks", "--engine", "claude", "-j", BUILDERS)
        rig.wait_until(lambda: len(rig.starts()) == BUILDERS, timeout=300)
        feed, dispatcher = _Feed(paths), psutil.Process(run.pid)
        idle = _cpu_share(dispatcher)
        feed.start()
        busy, megabytes = _cpu_share(dispatcher), dispatcher.memory_info().rss / 1e6
        lag = max(_lag(rig, feed, number) for number in range(1, LANDINGS + 1))
        assert feed.rounds >= 0.95 * RATE * (time.monotonic() - feed.began), "the machine could not keep up the rate"
        while feed.pipes:
            feed.end_one()
        run.finish(0, PATIENCE)
        assert len(rig.landed()) == BUILDERS
        return idle, busy, megabytes, lag * 1000


class _Feed(threading.Thread):
    def __init__(self, paths):
        super().__init__(daemon=True)
        self.pipes, self._lock = [os.open(path, os.O_WRONLY) for path in paths], threading.Lock()

    def run(self):
        self.began = time.monotonic()
        for self.rounds in count():
            block = {"type": "text", "text": f"Step {self.rounds}. " + "Reading the code. " * 10}
            message = {"id": f"m{self.rounds}", "content": [block], "usage": {"input_tokens": 9, "output_tokens": 1}}
            line = json.dumps({"type": "assistant", "message": message}).encode() + b"\n"
            with self._lock:
                if not self.pipes:
                    return
                for pipe in self.pipes:
                    os.write(pipe, line)
            time.sleep(max(0, self.began + (self.rounds + 1) / RATE - time.monotonic()))

    def end_one(self):
        with self._lock:
            os.close(self.pipes.pop())


def _cpu_share(process):
    time.sleep(2)  # to settle
    return process.cpu_percent(WINDOW)


def _lag(rig, feed, number):
    feed.end_one()
    while not rig.signal.startswith(f"RUNNING {number}/"):
        assert rig.signal.startswith("RUNNING"), rig.describe()
        time.sleep(0.005)
    seen = time.time()
    landings = [line for line in (rig.run_folder / "journal.jsonl").read_text().splitlines() if '"Landed"' in line]
    return seen - json.loads(landings[-1])["at"]


def tokens(repeat):
    """what a strategist reads of a 100-task run with two failures, in o200k tokens"""
    loop, extras = zip(*(_strategist() for _ in range(repeat)), strict=True)
    yield Figure(
        "dispatch, each wait, and status, steer, retry for each failure", statistics.median(loop), "tokens", 1000
    )
    for command in extras[0]:
        yield Figure(f"and, if asked for, {command}", statistics.median(it[command] for it in extras), "tokens")


def _strategist():
    with Rig(installs.npm()) as rig:
        rig.stand_in('sleep 0.3; grep -o "Use the new [n]ames" >"$TRI_TASK.txt"')
        check = "test -s $TRI_TASK.txt || { seq -f 'tests/test_api.py::test_%g FAILED - KeyError: name' 40; exit 1; }"
        rig.specs(100, lambda number: {"verify": check if number in (10, 40) else "true"})

        def size(text):
            return int(rig.spawn("node", "-e", COUNT_TOKENS, "--", text, cwd=installs.PEERS).finish().out)

        extras = {"--dry-run": rig.tri("dispatch", "tasks", "--dry-run").text}
        read = [rig.tri("dispatch", "tasks", "--parallel", "--engine", "claude", "--detach")]
        while (woken := rig.tri("wait", exit=None)).returncode == 4:
            task = woken.out.split()[1]
            read += [
                woken,
                rig.tri("status", task),
                rig.tri("steer", task, "Use the new names"),
                rig.tri("retry", task),
            ]
        assert len(read) == 9 and len(rig.landed()) == 100, rig.describe()
        extras |= {command: rig.tri(*command.split()).text for command in ("diff --stat", "report")}
        return size("".join(it.text for it in (*read, woken))), {name: size(text) for name, text in extras.items()}
