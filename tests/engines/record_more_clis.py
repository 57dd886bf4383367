"""Record what Gemini CLI and opencode print against the scripted model, for test_more_clis.py.

    PYTHONPATH=tests .venv/bin/python tests/engines/record_more_clis.py gemini

It takes a few minutes, as opencode retries a server's error for over a minute.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from support.clis import install_more_clis
from support.model import Model
from support.project import Project

from tri.engines import built_in
from tri.engines.base import Launch

WORK = "[[write a.txt a]] [[run cat a.txt]] [[run touch denied]] [[say All done.]]"
FAILURES = "401", "429 * 1", "500 * 1", "529 * 1", "quota", "context", "model"
CASES = {
    "success": (WORK, {"allow": ("cat",)}),
    "read-only": (WORK, {"access": "read"}),
    "resume-unknown": (WORK, {"thread": "ses_00000000-0000-4000-8000-000000000000"}),
    "error-after-work": ("[[write a.txt a]] [[fail quota]]", {}),
    **{failure.split()[0]: (f"[[fail {failure}]]", {}) for failure in FAILURES},
}
OWN_CASES = {
    "gemini": {"usage-limit": ("[[fail usage_limit * 7200]]", {}), "no-credentials": (WORK, {})},
    "opencode": {"no-such-provider": (WORK, {"model": "nobody/nothing"}), "no-credentials": (WORK, {})},
}


def record(name, case, prompt, asked):
    with tempfile.TemporaryDirectory() as root, Project(Path(root)) as project, Model() as model:
        project.use_clis(model)
        engine = built_in(name)
        env = project.env | install_more_clis(model.url, project.home, project.box / "bin") | dict(engine.env)
        if case == "no-credentials":
            env = {key: value for key, value in env.items() if key not in engine.keys(env)}
        launch = Launch(project.repo, env, project.box.joinpath, **asked)
        argv, env = [name, *engine.arguments(launch)], env | engine.variables(launch)
        done = subprocess.run(argv, input=prompt, env=env, cwd=project.repo, capture_output=True, text=True)
        stderr = [line for line in done.stderr.splitlines() if not line.startswith("    at ")]
        head = {"case": case, "exit": done.returncode, "stderr": "\n".join(stderr[-6:])}
        return f"{json.dumps(head)}\n{done.stdout}".replace(root, "/scratch")


if __name__ == "__main__":
    name = sys.argv[1]
    with (Path(__file__).parent / f"recordings/{name}.jsonl").open("w", buffering=1) as file:
        for case, (prompt, asked) in (CASES | OWN_CASES[name]).items():
            file.write(record(name, case, prompt, asked))
