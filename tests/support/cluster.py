"""A real `dask scheduler` and `dask worker`s on loopback, each with a home of its own and no sight of the others'."""

import json
import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from support.project import wait_until
from support.tools import ROOT, TRI, tool

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def set_up_tls(home):
    """Runs the lines of docs/cluster.md that make certificates, and returns the variable that points Dask at them."""
    home.mkdir()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.S)
    script = "".join(block for block in blocks if "~/.config/dask" in block)
    env = {"HOME": str(home), "PATH": os.pathsep.join([os.path.dirname(tool("openssl")), os.defpath])}
    subprocess.run(["sh", "-ec", script], env=env, check=True, capture_output=True)
    return {"DASK_CONFIG": str(home / ".config/dask")}


def worker_of(project, id, attempt=1):
    (file,) = (project.run_folder / "attempts").glob(f"*-{id}.{attempt}.worker")
    return json.loads(file.read_text())["worker"]


@contextmanager
def recording(cluster):
    """Another address for the scheduler, and all the bytes that are sent to it there."""
    sent = bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                socket.create_connection(("127.0.0.1", urlsplit(cluster.address).port)) as scheduler,
                suppress(OSError),
            ):
                other = {self.request: scheduler, scheduler: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                    sent.extend(data if source is self.request else b"")
                    other[source].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", sent
        finally:
            server.shutdown()


class Cluster:
    def __init__(self, root, env=(), scheme="tcp"):
        self.root, self.env, self.nodes = root.resolve(), dict(env), {}
        self._homes = set()
        self._file = self.home("scheduler") / "address.json"
        self._start("scheduler", "scheduler", "--protocol", scheme, "--port", "0", "--scheduler-file", self._file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for node in self.nodes.values():
            node.wait()

    @property
    def address(self):
        def read():
            with suppress(FileNotFoundError, ValueError):
                return json.loads(self._file.read_text())["address"]

        return wait_until(read, lambda: self.log("scheduler"))

    @property
    def flags(self):
        return "--cluster", self.address

    def home(self, name):
        (self.root / name / "bin").mkdir(parents=True, exist_ok=True)
        self._homes.add(str(self.root / name))
        return self.root / name

    def add(self, name, *flags, threads=2, env=(), nanny=False):
        """Start a worker. `joined` waits for it. Dask's nanny, a second process, doubles the cost of a start."""
        words = self.address, "--name", name, "--nthreads", threads, "--nanny" if nanny else "--no-nanny", *flags
        self._start(name, "worker", *words, env={"WORKER": name, **dict(env)})

    def joined(self, *names):
        wait_until(lambda: all("Registered to" in self.log(name) for name in names), lambda: self.log(names[0]))

    def kill(self, name):
        """`kill -9` of Dask's own processes, which leaves builders and tri's watchdog running."""
        node = self.nodes.pop(name)
        os.killpg(node.pid, 9)
        node.wait()

    def forget(self, name):
        """Have the scheduler drop a worker now, as it does one that has been silent for long."""
        from distributed import Client

        with Client(self.address, set_as_default=False) as client:
            (address,) = (at for at, about in client.scheduler_info(-1)["workers"].items() if about["name"] == name)
            client.sync(client.scheduler.unregister, address=address, stimulus_id="test")

    def log(self, name):
        return (self.root / name / "log").read_text()

    def processes(self):
        found = psutil.process_iter(["environ"], ad_value={})
        return [process for process in found if (process.info["environ"] or {}).get("HOME") in self._homes]

    def leftovers(self):
        """The processes and files of tri's on any worker."""
        groups = {node.pid for node in self.nodes.values()}
        left = [path for kind in ("cluster", "worktrees") for path in self.root.glob(f"*/.local/state/tri/{kind}/*")]
        for process in self.processes():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                left += [] if os.getpgid(process.pid) in groups else [process.cmdline()]
        return left

    def assert_nothing_left(self):
        wait_until(lambda: not self.leftovers(), lambda: str(self.leftovers()), timeout=20)

    def _start(self, name, *words, env=()):
        home = self.home(name)
        path = home / "bin", ROOT / "tests/support/bin", TRI.parent, Path(shutil.which("git")).parent, os.defpath
        own = {"PATH": os.pathsep.join(map(str, path)), "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}
        with open(home / "log", "w") as log:
            self.nodes[name] = subprocess.Popen(
                [TRI.with_name("dask"), *map(str, words), *LOOPBACK],
                env=own | {"GIT_CONFIG_NOSYSTEM": "1"} | self.env | dict(env),
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
