"""The tree that passed is the tree that lands."""

import json
import re
from pathlib import Path

FIXER = "sed -i.old s/UGLY/neat/ *.js && rm *.old && ! grep -q UGLY *.js"


def warnings(project):
    return "\n".join(project.summary["warnings"])


def test_a_checks_fixes_to_the_tasks_own_files_land_and_are_checked_again(project):
    project.commit({"old.js": "neat\n"})
    project.task("fixed", "echo UGLY >a.js", verify=FIXER, retries=0, size="L")
    like_a_hook = "if grep -q UGLY b.js; then echo neat >b.js; exit 1; fi"
    project.task("red-first", "echo UGLY >b.js", verify=like_a_hook, retries=0, size="L")
    project.task("spoilt", "echo UGLY >c.js", verify=["grep -q UGLY c.js", "echo neat >c.js"], retries=0)
    project.task("restless", "echo >d.js", verify="echo more >>d.js", retries=0)
    project.dispatch("--gate", "off", exit=1)

    assert project.statuses == {"fixed": "success", "red-first": "success", "spoilt": "failed", "restless": "failed"}
    assert [project.git("show", f"{project.run_branch}:{name}") for name in ("a.js", "b.js")] == ["neat", "neat"]
    assert project.landed(project.run_branch) == ["fixed", "red-first"]
    assert "+UGLY" in project.tri("diff", "spoilt").out, "work that fails stays as its builder left it"


def test_no_pass_rests_on_a_fix_to_a_file_that_is_not_the_tasks(project):
    project.commit({"old.js": "UGLY\n"})
    second_try = "echo >a.txt; if [ $TRI_ATTEMPT = 2 ]; then echo neat >old.js; fi"
    project.task("bounded", "echo >b.txt", files=["b.txt"], verify=FIXER, size="L")
    project.task("free", second_try, verify=FIXER)
    stamper = "echo neat $$ >old.js && grep -q neat old.js"
    project.task("stamped", "echo >c.txt", verify=stamper, size="L")
    project.dispatch(exit=1)

    assert sorted(project.starts()) == ["bounded", "free", "free", "stamped"], (
        "no builder is paid for what it cannot mend"
    )
    assert re.match("plan: .* changes old.js, and anew at each run", project.error("stamped"))
    assert re.match("plan: .* changes old.js.*`files`", project.error("bounded"))
    assert "old.js" in project.prompts("free")[1].rpartition("</task>")[2]
    assert project.statuses["free"] == "success"


def test_a_tracked_cache_may_change_and_a_report_that_never_settles_pays_one_builder(project):
    project.commit({".coverage": ""})
    project.task("cached", verify="echo $$ >.coverage")
    project.task("reported", "echo >report", verify="echo $$ >report", depends_on=["cached"])
    project.dispatch(exit=1)
    assert project.starts() == ["cached", "reported"]
    assert re.match("plan: .* changes report.*stop tracking", project.error("reported"))


def test_the_gates_fixes_land_with_no_further_builder(project):
    project.commit({"old.js": "neat\n"})
    project.configure(gate=FIXER)
    project.task("agent", "echo UGLY >a.js", retries=0)
    project.task("command", run="echo UGLY >b.js; echo >>$BOX/runs", retries=0)
    project.dispatch()
    assert project.read("a.js") == project.read("b.js") == "neat\n"
    assert (project.starts(), project.note("runs")) == (["agent"], "\n")


def test_what_setup_built_is_built_again_from_the_files_that_it_read(project):
    project.commit({".gitignore": "dist/\nnode_modules/\n", "src/kept": "good\n", "src/doomed": "also good\n"})
    install, build = "mkdir node_modules; echo >node_modules/lib", "mkdir -p dist; cp src/* dist/"
    project.configure(setup=[f"{install}; echo $PWD >>$BOX/installs", f"{build}; echo build >>$BOX/log"])
    project.task("elsewhere", verify="test -e dist/kept", retries=0)
    project.dispatch("--gate", "off")
    assert project.note("log").split() == ["build"], "a change that it did not read"

    project.task("edits", "echo bad >src/kept", verify="grep -q good dist/kept", retries=0)
    project.task("deletes", "rm src/doomed", verify="test -e dist/doomed", retries=0)
    project.task("adds", "echo new >src/new", verify="grep -q new dist/new", retries=0, size="L")
    project.dispatch("--gate", "off", exit=1)
    assert [project.statuses[id] for id in ("edits", "deletes", "adds")] == ["failed", "failed", "success"]
    installs = project.note("installs").splitlines()
    assert len(installs) == len(set(installs)), "once a slot"
    assert not [path for path in (project.root / "state").rglob("kept") if path.read_text() == "bad\n"], "idle slots"


def test_on_a_disk_that_records_no_reads_a_build_depends_on_every_file(project):
    project.commit({".gitignore": "dist/\n", "source": "good\n"})
    project.configure(setup="mkdir dist; tr a-z A-Z <source >dist/out")
    project.task("a", "echo bad >source", verify="grep -q GOOD dist/out", retries=0)
    noatime = "from tri.workspace import setup_inputs\nsetup_inputs.was_read = lambda *_: set()"
    project.start_patched(noatime).finish(exit=None)
    assert project.error("a").startswith("verify")


def test_a_client_that_postinstall_generated_is_made_again_without_reinstalling(project):
    project.use_tools("npm", "node")
    package = {"name": "p", "version": "1.0.0"}
    generate = "mkdir -p node_modules/.gen && cp schema node_modules/.gen/types && echo $npm_command >>$BOX/log"
    project.commit(
        {
            ".gitignore": "node_modules/\n",
            ".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n",
            "package.json": json.dumps({**package, "scripts": {"postinstall": generate}}),
            "package-lock.json": json.dumps({**package, "lockfileVersion": 3, "packages": {"": package}}),
            "schema": "name\n",
        }
    )
    project.task("a", "echo title >schema", verify="grep -q name node_modules/.gen/types", retries=0)
    project.dispatch(exit=None)
    assert project.error("a").startswith("verify")
    assert project.note("log").split() == ["ci", "rebuild"]


def test_a_builder_hears_of_ignored_source_and_the_user_of_what_stays_ignored(project):
    project.commit({"tracked.log": "by mistake\n"})
    project.commit({".gitignore": "lib/\ndist/\n*.log\n"})
    write = "mkdir -p $TRI_TASK/lib; echo code >$TRI_TASK/lib/api.js; echo import >$TRI_TASK/main.js"
    project.task("mends", f"if [ $TRI_ATTEMPT = 1 ]; then {write}; else git add -f mends/lib/api.js; fi", retries=0)
    project.task("shrugs", f"if [ $TRI_ATTEMPT = 1 ]; then {write}; fi", retries=0)
    project.task("builds", "mkdir dist; echo >dist/app.js; echo >out.log; git rm -q --cached tracked.log", retries=0)
    project.dispatch()

    assert sorted(project.starts()) == ["builds", "mends", "mends", "shrugs", "shrugs"]
    assert "mends/lib/api.js" in project.prompts("mends")[1].rpartition("</task>")[2]
    assert project.files() == {"README.md", ".gitignore", "mends/lib/api.js", "mends/main.js", "shrugs/main.js"}
    (warning,) = project.summary["warnings"]
    assert "shrugs/lib/api.js" in warning
    assert Path(warning.rpartition(" ")[2], "shrugs/lib/api.js").read_text() == "code\n"


def test_junk_neither_lands_nor_fails_a_tasks_files(project):
    project.commit({"m.py": "", "vendored/node_modules/old.js": ""})
    junk = """
        mkdir -p __pycache__ node_modules/p env target; echo >__pycache__/m.pyc; echo >node_modules/p/index.js
        echo >env/pyvenv.cfg; echo >target/CACHEDIR.TAG; echo >target/app
        ln -s /etc/hostname absolute; ln -s ../elsewhere relative; head -c 11000000 /dev/zero >core.dump
    """
    project.task("litters", f"echo x >m.py; {junk} git add -A; git commit -qm all", files=["m.py"], retries=0)
    meant = "head -c 11000000 /dev/zero >data.bin; ln -s m.py inside; echo >vendored/node_modules/new.js"
    project.task("means-it", meant, files=["data.bin", "inside", "vendored/"], retries=0)
    project.dispatch()

    vendored = {"vendored/node_modules/old.js", "vendored/node_modules/new.js"}
    assert project.files() == {"README.md", "m.py", "data.bin", "inside", *vendored}
    assert all(name in warnings(project) for name in ("node_modules/", "absolute", "relative", "core.dump"))
    assert [path.stat().st_size for path in (project.root / "state").rglob("core.dump")] == [11_000_000]


def test_files_written_inside_a_stray_gitlink_are_not_lost(project):
    project.write({"web/index.js": "scaffold\n"})
    for command in ("init", "-q"), ("add", "."), ("commit", "-qm", "Scaffold"):
        project.git(*command, cwd=project.repo / "web")
    project.git("add", "web")
    project.git("commit", "-qm", "Add the scaffold")
    project.task("a", "grep -q scaffold web/index.js && echo login >web/login.js; echo >api.py")
    project.dispatch(exit=None)

    assert project.starts() == ["a"], "no retry could mend it"
    assert project.error("a").startswith("scope: changed web/login.js")
    assert [path.read_text() for path in (project.root / "state/tri/kept").rglob("login.js")] == ["login\n"]
    assert project.landed() == []
