"""What the benchmark runs, installed under .tools/ on first use. Each function returns a folder for the PATH."""

import os
import shutil
import subprocess
import sys
from functools import cache

from support.tools import ROOT

PEERS = ROOT / ".tools/peers"
NPM = {"ralphy-cli": "4.7.2", "ralph-tui": "0.11.0", "bun": "1.5.0", "js-tiktoken": "1.0.21"}


def _run(*argv):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    subprocess.run(argv, check=True, env=env, stdout=sys.stderr)


@cache
def tri():
    """Today's source, as a user gets it: from a wheel, with bytecode, and without the test tools."""
    venv = ROOT / ".tools/bench-venv"
    if not (venv / "bin/pip").exists():
        _run(sys.executable, "-m", "venv", venv)
    _run(venv / "bin/python", "-m", "pip", "install", "-qq", "--disable-pip-version-check", f"{ROOT}[mcp]")
    return venv / "bin"


@cache
def npm():
    wanted = [f"{name}@{version}" for name, version in NPM.items()]
    receipt = PEERS / "installed"
    if not receipt.exists() or receipt.read_text().split() != wanted:
        if not shutil.which("npm"):
            sys.exit("this row needs Node.js and npm")
        _run("npm", "install", "--prefix", PEERS, "--no-save", "--no-package-lock", "--no-audit", "--no-fund", *wanted)
        receipt.write_text(" ".join(wanted))
    return PEERS / "node_modules/.bin"


@cache
def parallel():
    if found := shutil.which("parallel", path=os.pathsep.join([str(PEERS / "conda/bin"), *os.get_exec_path()])):
        return os.path.dirname(found)
    if not shutil.which("micromamba"):
        sys.exit("this row needs GNU parallel, or micromamba to install it")
    _run("micromamba", "create", "-q", "-y", "-p", PEERS / "conda", "-c", "conda-forge", "parallel")
    return PEERS / "conda/bin"
