"""Projects as they really lie: in a subfolder, side by side, and with or without a lock file."""

import json
import shutil

import pytest
import yaml

from tri.attempt.excerpt import gist
from tri.workspace.ecosystems import infer


def test_the_folder_that_tri_starts_in_is_the_project_and_dir_picks_another(project):
    project.commit({".gitignore": "*.made\n.env\n", "py/setup.cfg": "", "py/src/a.py": "", "web/lib/a.js": ""})
    project.commit({"web/tri.yaml": "setup: echo >web.made\ngate: test -e web.made -a -d lib\n"})
    (project.tasks / "tri.yaml").unlink()
    settings = project.settings | {"setup": "echo >py.made", "gate": "ls py.made src", "copy": [".env"]}
    project.write({"py/tri.yaml": yaml.safe_dump(settings), "py/.env": "A=1\n"})
    project.task("here", "echo >src/b.py", files=["src/**"], verify="ls .env py.made src/b.py")
    project.task("there", "echo >lib/b.js", dir="../web", files=["*.js"], verify="ls web.made lib/b.js")
    project.task("new", run="echo >c", dir="made/by/it", verify="ls c")
    project.task("off", run="true", files=["py/src/**"])
    assert "did you mean src/?" in project.tri("dispatch", "../tasks", "--dry-run", cwd=project.repo / "py").text
    run = project.tri("dispatch", "../tasks", cwd=project.repo / "py")
    assert "the project is py/" in run.text
    assert "off: `files` names py/src/" in run.text
    assert {"py/src/b.py", "web/lib/b.js", "py/made/by/it/c"} <= project.files()
    assert "keeps its own" not in project.dispatch("--resume").text

    project.task("out", dir="../..")
    assert "outside" in project.tri("dispatch", "../tasks", cwd=project.repo / "py", exit=2).err


def test_the_roots_settings_still_run_at_the_root(project):
    (project.tasks / "tri.yaml").unlink()
    project.commit({"tri.yaml": yaml.safe_dump(project.settings | {"gate": "ls README.md"}), "app/package.json": "{}"})
    project.task("a", verify="ls package.json")
    project.dispatch("--cwd", "app")
    assert "app/a.txt" in project.files()


def test_doctor_proves_the_gate_in_a_slot_and_a_dispatch_without_one_says_so(project):
    project.program("make", "test -e ready || { echo not set up; exit 2; }")
    project.commit({"Makefile": "test:\n", ".gitignore": "ready\n"})
    project.configure(gate="make test")
    assert "`make test` exited 2: not set up" in project.tri("doctor", "--gate", exit=2).out
    project.configure(setup="touch ready")
    checks = {it["name"]: it for it in project.tri("doctor", "--gate", "--json").json["checks"]}
    assert (checks["gate"]["ok"], checks["gate"]["detail"]) == (True, "make test")
    project.assert_nothing_left()

    project.configure(gate=None)
    project.task("a")
    assert "no gate is set; `tri init` would propose make test" in project.dispatch().text


def test_a_check_that_cannot_run_is_the_plans_fault(project):
    project.task("a", verify="if true; then")
    assert "a.md: a: verify: `if true; then` is not valid shell" in project.dispatch(exit=2).err
    project.task("a", verify="no-such-tool --check")
    project.task("negated", verify="! no-such-tool TODO")
    project.task("script", "echo 'no-such-tool' >run.sh", verify="sh run.sh", retries=1)
    project.dispatch(exit=None)
    assert all(project.error(id).startswith("plan: no-such-tool is on no PATH") for id in ("a", "negated"))
    assert sorted(project.starts()) == ["a", "negated", "script", "script"]


def package(**keys):
    return json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}} | keys)


PIP, PYTEST = "uv pip install -q -p .venv", ".venv/bin/python -m pytest"
PIPENV = "PIPENV_VENV_IN_PROJECT=1 pipenv"
TOX = "[testenv]\ndeps =\n  mock>=4\n  py27: six\n  -r{toxinidir}/dev.txt\nextras = cli\n"


@pytest.mark.parametrize(
    ("files", "setup", "gate"),
    [
        ({"package.json": package()}, "npm install --no-package-lock", "npm run test"),
        ({"package.json": package(), "bun.lock": ""}, "bun install --frozen-lockfile", "bun run test"),
        (
            {"package.json": package(packageManager="pnpm@9.1.0+sha512.abc")},
            "npx --yes -p pnpm@9.1.0 pnpm install --no-lockfile",
            "npx --yes -p pnpm@9.1.0 pnpm run test",
        ),
        (
            {"package.json": package(packageManager="yarn@4.5.0"), "yarn.lock": ""},
            "npx --yes -p @yarnpkg/cli-dist@4.5.0 yarn install --immutable",
            "npx --yes -p @yarnpkg/cli-dist@4.5.0 yarn run test",
        ),
        (
            {"package.json": package(), "../package.json": '{"workspaces": ["*"]}', "../package-lock.json": "{}"},
            "cd .. && npm ci",
            "npm run test",
        ),
        (
            {"pyproject.toml": "[project]\noptional-dependencies = {tests = ['pytest'], docs = []}"},
            f"{PIP} -e '.[tests]' pytest",
            PYTEST,
        ),
        (
            {"requirements.txt": "", "requirements-dev.txt": "", "tests/test_a.py": ""},
            f"{PIP} -r requirements.txt -r requirements-dev.txt pytest",
            PYTEST,
        ),
        ({"setup.py": "", "tox.ini": TOX, "test_a.py": ""}, f"{PIP} -e '.[cli]' 'mock>=4' -r dev.txt pytest", PYTEST),
        (
            {"pyproject.toml": "[tool.ruff]\n[dependency-groups]\ntests = ['pytest']", "uv.lock": 'name = "pytest"'},
            "uv sync --frozen --all-packages --group tests",
            "uv run --frozen pytest",
        ),
        (
            {"setup.py": "", "test_requirements.txt": "", "tests/a_test.py": ""},
            f"{PIP} -e . -r test_requirements.txt pytest",
            PYTEST,
        ),
        ({"pyproject.toml": "tool.poetry.group.dev.dependencies.pytest = '*'"}, f"{PIP} pytest", PYTEST),
        ({"Pipfile": '[dev-packages]\npytest = "*"'}, f"{PIPENV} install --dev --skip-lock", PYTEST),
        ({"Pipfile": "pytest-cov", "Pipfile.lock": '{"develop": {"pytest": {}}}'}, f"{PIPENV} sync --dev", PYTEST),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", "cargo test --workspace"),
        ({"pom.xml": "", "../mvnw": ""}, None, "sh ../mvnw -B test"),
        ({"build.gradle.kts": ""}, None, "gradle --no-daemon check"),
        ({"package.json": "{", "pyproject.toml": "[", "tox.ini": "="}, None, None),
    ],
)
def test_what_is_proposed(files, setup, gate, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", {"uv", "npx", "bun", "pipenv"}.__contains__)
    (tmp_path / ".git").mkdir()
    (tmp_path / "app/tests").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "app" / name).write_text(text)
    found = infer(tmp_path / "app")
    assert ([None, *found.setup, *found.proposed_setup][-1], found.gate) == (setup, [gate] if gate else [])


@pytest.mark.parametrize(
    "advice",
    [
        "\n[ERROR] -> [Help 1]\n[ERROR]\n[ERROR] Re-run Maven using the -X switch\n[ERROR] [Help 1] a link",
        "\n\n* Try:\n> Run with --scan\n\nBUILD FAILED in 2s",
    ],
)
def test_the_advice_that_maven_and_gradle_end_with_is_not_the_cause(advice):
    assert gist(f"compiling\nA.java: no such class{advice}") == "A.java: no such class"
