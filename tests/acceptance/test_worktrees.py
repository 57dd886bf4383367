"""What a worktree holds beside the commit: setup, copy and keep."""

import json
import sys

import yaml


def test_no_check_passes_on_an_ignored_file_that_will_not_land(project):
    project.commit({".gitignore": "generated/\n.cache/\ndeps/\n", ".husky/pre-commit": "true"})
    project.configure(setup="mkdir -p deps; echo >deps/lib", keep=[".cache"])
    makes = "mkdir -p generated .cache; echo >generated/code; echo >.cache/warm; echo >$TRI_TASK.txt"
    project.task("first", makes, verify=["test -e deps/lib", "test -e .cache/warm"], size="L")
    project.task("next", "test ! -e generated/code && test -e deps/lib && echo >n.txt", depends_on=["first"], retries=0)
    project.task("cheat", makes, verify="test -e generated/code", retries=1, size="S")
    project.task("planter", "echo >deps/planted; echo >p.txt", verify="test -e deps/planted", retries=0, size="S")
    project.dispatch(exit=1)
    assert project.statuses == {"first": "success", "next": "success", "cheat": "failed", "planter": "failed"}
    assert "were removed or restored first: generated" in project.prompts("cheat")[-1]


def test_setup_runs_once_a_worktree_and_again_when_a_manifest_changes(project):
    project.commit({".gitignore": "installed\n", "package.json": "1\n"})
    project.configure(setup="cp package.json installed; cat installed >>$BOX/setups")
    project.task("a", verify="cmp installed package.json")
    project.task("b", depends_on=["a"], verify="cmp installed package.json")
    project.task("bump", "echo 2 >package.json", depends_on=["b"], verify="cmp installed package.json", retries=0)
    project.task("c", depends_on=["bump"], verify="grep -q 2 installed", retries=0)
    project.dispatch()
    assert project.note("setups").split().count("1") <= 2, "not once a task"


def test_a_failing_setup_starts_no_builder(project):
    project.configure(setup="echo no-such-package-$((6 * 7)); false")
    project.task("a", retries=0)
    run = project.dispatch(exit=None)
    assert run.returncode in (2, 3)
    assert "no-such-package-42" in run.text + project.digest
    assert project.starts() == []


def test_a_copied_secret_is_there_to_use_and_never_lands(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": "DATABASE_PASSWORD=correct-horse-battery\n"})
    project.configure(copy=[".env"])
    project.task("forcer", "echo >a.txt; git add -f .env; git commit -qm oops", verify="grep -q horse .env", size="L")
    project.task("unignorer", "echo other >.gitignore", depends_on=["forcer"], retries=0)
    project.task("copier", "cp .env settings.txt; echo >c.txt", retries=0)
    project.dispatch("--approval-mode", "suggest", exit=None)
    assert project.statuses["forcer"] == "success"
    assert "correct-horse-battery" not in project.git("log", "-p", project.run_branch)


def commit_without_settings(project):
    (project.tasks / "tri.yaml").unlink()
    project.git("add", "--", ":!tasks")
    project.git("commit", "-qm", "Lock")


def test_a_pnpm_workspace_is_tested_against_the_worktrees_own_code(project, model):
    project.use_tools("pnpm")
    project.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    app = {"name": "app", "dependencies": {"lib": "workspace:*"}}
    project.write(
        {
            ".gitignore": "node_modules/\n",
            "package.json": json.dumps({"private": True, "scripts": {"test": "node packages/app/test.js"}}),
            "pnpm-workspace.yaml": "packages: [packages/*]\n",
            "packages/lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"}),
            "packages/lib/index.js": "exports.answer = 0\n",
            "packages/app/package.json": json.dumps(app),
            "packages/app/test.js": "require('assert').equal(require('lib').answer, 42)\n",
        }
    )
    project.spawn("pnpm", "install").finish()
    commit_without_settings(project)
    script = "[[run echo exports.answer = 42 >packages/lib/index.js]]"
    project.task("a", script, engine="codex", verify="pnpm test", retries=0)
    assert "pnpm install" in project.dispatch().text
    assert project.git("show", "--name-only", "--format=") == "packages/lib/index.js"


def test_an_editable_python_project_is_tested_against_the_worktrees_own_code(project, model):
    project.use_tools("uv")
    project.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    project.write(
        {
            ".gitignore": ".venv/\n__pycache__/\n",
            "pyproject.toml": '[project]\nname = "lib"\nversion = "1"\nrequires-python = ">=3.11"\n'
            '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n',
            "src/lib/__init__.py": "answer = 0\n",
        }
    )
    project.spawn("uv", "sync").finish()
    commit_without_settings(project)
    check = "python -c 'import lib; assert lib.answer == 42, lib'"
    script = "[[run echo answer = 42 >src/lib/__init__.py]]"
    project.task("a", script, engine="codex", verify=[f"uv run {check}", check], retries=0)
    # The user's shell has the checkout's own environment active, whose `lib` is the old code.
    venv = project.repo / ".venv"
    run = project.dispatch(env={"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{project.env['PATH']}"})
    assert "uv sync" in run.text
    assert project.read("src/lib/__init__.py") == "answer = 42\n"


def test_what_setup_copy_and_keep_made_stays_out_and_the_builders_own_files_land(project):
    project.commit({".gitignore": "*.env\n", "config/shared.txt": "old\n"})
    project.write({"config/local.env": "A=1\n"})
    project.configure(setup="mkdir -p gen empty; echo >gen/made", copy=["config/", "**.env"], keep=["cache/"])
    own = "echo new >config/shared.txt; echo >gen/own; echo >empty/own"
    project.task("a", f"{own}; mkdir cache; echo >cache/x; echo >a.txt.tmp.123.0123456789ab", verify="ls config/*.env")
    project.dispatch()
    assert project.git("show", "--name-only", "--format=").split() == ["config/shared.txt", "empty/own", "gen/own"]


def test_no_check_passes_on_a_file_moved_into_what_setup_made(project):
    project.commit({".gitignore": "deps/\n"})
    project.configure(setup="mkdir -p deps; echo >deps/lib")
    project.task("a", "echo >a.txt; touch -t 200001010000 x; mv x deps/", verify="test -e deps/x", retries=0)
    project.dispatch(exit=3)
    assert project.error("a").startswith("verify")


def test_no_check_passes_on_what_an_install_script_built_from_older_code(project):
    manifest = json.dumps({"scripts": {"prepare": "build"}})
    project.commit({".gitignore": "dist/\n", "package.json": manifest, "source": "good\n"})
    project.configure(setup="mkdir -p dist; cp source dist/")
    project.task("a", "echo bad >source", verify="grep -q good dist/source", retries=0)
    project.dispatch(exit=3)
    assert project.error("a").startswith("verify")


def test_a_package_in_an_unusual_place_is_imported_from_the_worktree(project):
    project.commit({".gitignore": ".venv/\n", "setup.py": "", "types.py": "1 / 0", "lib/own/__init__.py": "answer = 0"})
    table = f"MAPPING = {{'own': '{project.repo}/lib/own'}}"
    project.write({".venv/lib/python3/site-packages/__editable___own_finder.py": table})
    check = f"{sys.executable} -BP -c 'import enum, own; assert own.answer'"
    project.task("a", "echo answer = 42 >lib/own/__init__.py", verify=check, retries=0)
    project.dispatch()
    assert project.landed() == ["a"]


def test_line_endings_that_git_would_normalise_are_not_a_builders_work(project):
    project.commit({"dos.txt": "one\r\n"})
    project.commit({".gitattributes": "*.txt text\n"})
    project.task("idle", "touch dos.txt", retries=0)
    project.task("bounded", "touch dos.txt; echo >b.md", files=["b.md"], retries=0)
    project.dispatch("--allow-dirty", exit=1)
    assert project.statuses == {"idle": "failed", "bounded": "success"}
    assert project.error("idle").startswith("no_changes")


def test_odd_names_and_a_long_script_work(project):
    project.task("route", "mkdir -p 'app/[id]'; echo >'app/[id]/page'", files=["app/[id]/page"], retries=0)
    project.task("long", run=f": {'x' * 200_000}; echo >long.txt")
    project.task("latin", """echo >"$(printf 'caf\\351')" """, files=["other"], retries=0)
    project.dispatch(exit=1)
    assert project.statuses == {"route": "success", "long": "success", "latin": "failed"}
    assert "scope" in project.tri("status", "latin").out
    project.task("malformed", files=["a\\"])
    assert "malformed.md:" in project.dispatch("--dry-run", exit=2).err


def test_init_proposes_a_makefiles_checks(project):
    project.commit({"Makefile": "test := x\nlint:\n\ttrue\ndeploy:\n\ttrue\n"})
    project.tri("init")
    assert yaml.safe_load(project.read("tri.yaml")) == {"allow": ["make lint"], "gate": ["make lint"]}
