"""A real `dask scheduler` and `dask worker`s on loopback, each with a home of its own and no sight of the others'."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from support.project import wait_until
from support.tools import ROOT, TRI, tool

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def certificates(folder):
    """Makes a certificate as docs/cluster.md does, and returns the variables that name it."""
    folder.mkdir()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=tri"
    files = "-keyout", "key.pem", "-out", "cert.pem"
    subprocess.run([tool("openssl"), *request.split(), *files], cwd=folder, check=True, capture_output=True)
    named = {"CA_FILE": "cert.pem"}
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        named |= {f"{role}__CERT": "cert.pem", f"{role}__KEY": "key.pem"}
    return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(folder / file) for name, file in named.items()}


class Cluster:
    def __init__(self, root, env=(), scheme="tcp"):
        self.root, self.env, self.nodes = root.resolve(), dict(env), {}
        self._homes = set()
        file = self.home("scheduler") / "address.json"
        self._start("scheduler", "scheduler", "--protocol", scheme, "--port", "0", "--scheduler-file", file)
        self._file = file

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

    def home(self, name):
        (self.root / name / "bin").mkdir(parents=True, exist_ok=True)
        self._homes.add(str(self.root / name))
        return self.root / name

    def add(self, name, *flags, threads=2, env=()):
        """Start a worker. `joined` waits for it."""
        words = self.address, "--name", name, "--nthreads", threads, *flags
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
