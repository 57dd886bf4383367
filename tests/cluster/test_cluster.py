"""`tri dispatch --cluster`, against a real scheduler and two workers that the tests share."""

import json
import os
import random
import re
import shlex
import signal

import psutil
import pytest
from support import answers
from support.cluster import Cluster, recording, worker_of
from support.project import wait_until
from support.tools import ROOT

from tri import __version__

pytest.importorskip("distributed")

NAMES = "big", "left", "right", "history", "join", "env", "tag"


def start_worker(cluster, name, *flags, nanny=False):
    home = cluster.home(name)
    (home / "own").mkdir(exist_ok=True)
    (home / "own/.env").write_text(f"DB_PASSWORD=password-of-{name}\n")
    env = {"TRI_COPY_FROM": str(home / "own"), "SERVICE_TOKEN": f"token-of-worker-{name}"}
    cluster.add(name, *flags, env=env, nanny=nanny)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared, project):
    """The shared cluster, with any worker that an earlier test killed started again."""
    for name in {"one", "two"} - shared.nodes.keys():
        start_worker(shared, name, nanny=name == "one")
    shared.joined("one", "two")
    project.configure(engines={"sh": {"command": ["builder"], "env": {"BOX": str(project.box)}}})
    yield shared
    shared.assert_nothing_left()


def held_process(project, name):
    project.wait_held(name)
    return psutil.Process(int(project.wait_until(lambda: project.note(f"held/{name}"))))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_graph_is_built_on_both_workers_and_lands_as_the_users_own(project, cluster):
    project.commit({"package.json": "{}", "big.txt": "\n".join(map(str, range(1000)))})
    (project.repo / ".git/info/exclude").write_text("*.scratch\n")
    project.git("tag", "-am", "The first", "v1")
    project.git("config", "core.autocrlf", "input")
    project.configure(setup="mkdir -p deps && echo $WORKER >deps/made", gate='test -z "$WORKER"')
    project.write({"tasks/_notes.txt": "uncommitted notes\n", "tasks/skills/_x/SKILL.md": "Be brief.\n"})
    project.task("left", "hold; echo $WORKER >left.txt; touch x.scratch", verify="grep -x $WORKER deps/made")
    project.task("right", "hold; echo $WORKER >right.txt; git commit -qam own; git log --oneline >history.txt")
    skill = "$(echo \"$prompt\" | sed -n 's/.*skill at \\(.*\\) first.*/\\1/p')"
    script = f"cat left.txt right.txt $TRI_TASK_DIR/_notes.txt {skill} >join.txt; echo 'Joined.'"
    project.task("join", script, depends_on=["left", "right"], skill="skills/_x/SKILL.md")
    leaked = "env | grep -E '^(DASK_|OMP_|PYTHONHASHSEED)'"
    project.task("env", run=f"{leaked} >env.txt; printf '%s\\r\\n' $(git describe) >tag.txt", depends_on=["left"])

    started = project.dispatch(*cluster.flags, "-j", "2", "--detach")
    project.wait_held("left", "right")
    project.release("left", "right")
    project.tri("wait")

    assert "2 workers with room for 4 tasks at once" in started.text
    assert sorted(project.landed()) == ["env", "join", "left", "right"]
    *workers, notes, skill = project.read("join.txt").splitlines()
    assert (sorted(workers), notes, skill) == (["one", "two"], "uncommitted notes", "Be brief.")
    assert project.files() == {"README.md", "package.json", *(f"{name}.txt" for name in NAMES)}
    assert len(project.read("history.txt").splitlines()) == 2
    assert project.read("env.txt") == ""
    assert re.fullmatch(rb"v1-[\w-]+\n", (project.repo / "tag.txt").read_bytes())
    assert set(project.git("log", "--format=%an %ae%n%cn %ce").splitlines()) == {"Test test@example.com"}
    assert "Joined." in project.tri("logs", "join").out
    project.git("fsck", "--strict")
    project.assert_nothing_left()


def test_no_secret_goes_out_and_none_comes_back(project, cluster):
    project.commit({".gitignore": ".env\n*.pem\n"})
    project.write({".env": "DB_PASSWORD=password-of-the-user\n", "tasks/.key": "mine", "tasks/_key.pem": "mine"})
    env = {"BOX": str(project.box), "SERVICE_TOKEN": "token-of-the-user", "REGION": "north"}
    project.configure(copy=[".env"], engines={"sh": {"command": ["builder"], "env": env}})
    seen = "{ cat .env; echo $SERVICE_TOKEN $REGION; ls -A $TRI_TASK_DIR; }"
    half = "printf token-of-wor; hold; echo ker-$WORKER"
    project.task("a", f"{seen} | tee $BOX/seen; {half}; touch a.txt", verify='test -z "$SERVICE_TOKEN"')

    with recording(cluster) as (address, sent):
        run = project.start("--cluster", address, env={"ANTHROPIC_API_KEY": "key-of-the-user"})
        project.wait_held("a")
        out = project.run_folder / "attempts/1-a.1.out"
        project.wait_until(lambda: out.exists() and "north" in out.read_text())
        assert "-of-" not in out.read_text()
        project.release("a")
        run.finish()

    assert (b"north" in sent, b"-of-the-user" in sent) == (True, False)
    name = worker_of(project, "a")
    assert project.note("seen") == f"DB_PASSWORD=password-of-{name}\ntoken-of-worker-{name} north\na.md\n"
    assert not [file for file in project.run_folder.rglob("*") if file.is_file() and f"-of-{name}" in file.read_text()]
    assert "token-of" not in out.read_text()


def test_a_remote_builder_is_followed_steered_and_killed(project, cluster):
    project.task("doomed", "echo draft >draft.txt; echo at work; setsid hold stray & hold")
    project.task("steered", r"case $prompt in *use\ tabs*) echo tabs >>style.txt;; *) echo so >style.txt; hold;; esac")
    run = project.start(*cluster.flags, "-j", "2")
    builders = [held_process(project, name) for name in ("doomed", "stray", "steered")]
    project.wait_until(lambda: "at work" in project.tri("status").out)
    assert "at work" in project.tri("logs", "doomed").out

    project.tri("kill", "doomed")
    project.tri("steer", "steered", "use tabs")

    assert all(map(has_ended, builders)), "a control returns once it has taken effect"
    run.finish(exit=1)
    assert project.statuses == {"doomed": "failed", "steered": "success"}
    assert project.git("show", f"{project.run_branch}:style.txt") == "so\ntabs"
    assert "+draft" in project.tri("diff", "doomed").out


def test_a_conflict_is_resolved_on_a_worker(project, cluster):
    project.commit({"list.txt": "start\n"})
    resolve = "if grep -q '<<<' list.txt; then sed -i.bak '/^[<=>]/d' list.txt; rm list.txt.bak"
    for id in "ab":
        project.task(id, f"{resolve}; else echo {id} >>list.txt; hold; fi")
    run = project.start(*cluster.flags, "-j", "2")
    project.wait_held("a", "b")
    project.release("a", "b")
    run.finish()
    assert sorted(project.read("list.txt").split()) == ["a", "b", "start"]


def test_builders_outlive_their_dispatcher_and_are_adopted(project, cluster):
    project.task("running", "echo before; hold; echo after; touch running.txt")
    project.task("finished", "hold; touch finished.txt", verify="test -e finished.txt")
    project.task("steered", 'echo "$prompt" | grep -q "new [i]dea" || hold; touch steered.txt')
    project.task("skipped", "echo draft >draft.txt; hold")
    run = project.start(*cluster.flags, "-j", "4")
    project.wait_held("running", "finished", "steered")
    unwanted = held_process(project, "skipped")
    project.wait_until(lambda: "draft.txt" in project.tri("diff", "skipped").out)
    run.kill()
    project.wait_until(lambda: "4 running" in project.tri("status").out and "dispatcher_died" in project.signal)
    project.release("finished")
    project.tri("steer", "steered", "a new idea")
    project.tri("skip", "skipped")
    assert has_ended(unwanted) and "+draft" in project.tri("diff", "skipped").out
    counts = {"running": 1, "cancelled": 2, "skipped": 1}
    project.wait_until(lambda: project.tri("status", "--json").json["counts"] == counts)

    with recording(cluster) as (address, sent):
        resumed = project.start("--resume", "--cluster", address)
        project.wait_signal("RUNNING 3/4")
        project.release("running")
        resumed.finish()

    assert (b"open_run" in sent, b"receive_history" in sent) == (True, False)
    assert sorted(project.starts()) == ["finished", "running", "skipped", "steered", "steered"]
    assert sorted(project.landed()) == ["finished", "running", "steered"]
    assert project.tri("logs", "running").out.splitlines()[1:] == ["before", "after"]


@pytest.mark.parametrize("how", ["by itself", "by tri stop"])
def test_a_worker_stops_builders_that_nobody_owns_and_keeps_their_work(project, cluster, how):
    project.configure(orphan_timeout="1s" if how == "by itself" else "1h")
    project.task("a", "echo $TRI_ATTEMPT >>a.txt; test $TRI_ATTEMPT = 2 || hold")
    run = project.start(*cluster.flags)
    builder = held_process(project, "a")
    run.kill()
    project.wait_signal("dispatcher_died")
    if how == "by tri stop":
        project.tri("stop")
        assert "1 cancelled" in project.tri("status").out
    wait_until(lambda: has_ended(builder))
    project.dispatch("--resume")
    assert (project.read("a.txt"), project.row("a")["retryCount"]) == ("1\n2\n", 0)


def test_an_interrupted_run_leaves_nothing_on_workers_and_pays_for_nothing_twice(project, cluster):
    project.task("building", "echo $TRI_ATTEMPT >>work.txt; test $TRI_ATTEMPT = 2 || hold")
    project.task("checking", verify=f"BOX={project.box} hold")
    run = project.start(*cluster.flags, "-j", "2")
    project.wait_held("building", "checking")
    run.send_signal(signal.SIGINT)
    run.finish(exit=130)
    assert not cluster.leftovers()

    project.release("checking")
    project.dispatch("--resume")
    assert (project.read("work.txt"), project.starts().count("checking")) == ("1\n2\n", 1)


def test_a_forced_dispatch_ends_the_builders_of_the_run_that_it_replaces(project, cluster):
    project.task("a", "hold")
    run = project.start(*cluster.flags)
    builder = held_process(project, "a")
    run.kill()
    project.task("a", "touch a.txt")
    project.dispatch(*cluster.flags, "--force")
    assert has_ended(builder)


def test_a_revision_is_built_and_its_dependant_checked_again_on_workers(project, cluster):
    project.task("a", 'echo "by $WORKER" >>a.txt')
    project.task("b", depends_on=["a"], verify="test -s a.txt")
    project.dispatch()
    summary = project.tri("revise", "a", "Again", *cluster.flags, "--max-time", "1h", "--json").json
    assert re.fullmatch("by \nby (one|two)\n", project.read("a.txt"))
    assert (summary["config"]["maxTime"], project.starts()) == (3600, ["a", "b", "a"])


def test_a_shallow_clone_large_files_and_more_tasks_than_threads(project, cluster):
    (project.repo / "noise.bin").write_bytes(random.Random(1).randbytes(5 << 20))
    project.git("add", "noise.bin")
    (project.repo / ".git/shallow").write_text(project.commit({f"many/{n}": str(n) for n in range(200)}) + "\n")
    project.task("loud", run="seq 500000; git log --oneline | wc -l >depth.txt; cp noise.bin twin.bin")
    for number in range(11):
        project.task(f"t{number}", run="basename $PWD >$TRI_TASK.tree")
    project.dispatch(*cluster.flags, "-j", "12")
    assert project.read("depth.txt").strip() == "1"
    assert (project.repo / "twin.bin").read_bytes() == (project.repo / "noise.bin").read_bytes()
    assert (project.run_folder / "attempts/1-loud.1.out").read_text().split() == list(map(str, range(1, 500001)))
    trees = {file.read_text() for file in project.repo.glob("*.tree")}
    assert len(trees) <= 4, "a worker sets up worktrees for its own threads, not for the whole run"


def test_a_workers_slots_are_warm_at_the_next_run_and_get_what_worktreeinclude_names(project, cluster):
    project.commit({".gitignore": ".env\nnode_modules/\n", ".worktreeinclude": ".env\n"})
    project.write({".env": "DB_PASSWORD=the-users-own\n"})
    project.configure(setup=f"mkdir node_modules; echo >node_modules/lib; pwd >>{project.box}/setups")
    for id in "abc":  # with two workers, at least one is used again
        project.task(id, "ls .env node_modules/lib && echo $TRI_PORT >$TRI_TASK.txt", retries=0)
        project.dispatch(*cluster.flags)
        cluster.assert_nothing_left()
    trees = project.note("setups").splitlines()
    assert len(trees) == len(set(trees)) <= 2
    assert not any(os.path.exists(f"{tree}/.env") for tree in trees)


def test_a_worker_that_joins_is_used_only_if_it_can_build(project, cluster):
    project.configure(
        engines={"sh": {"command": ["builder"], "env": {"BOX": str(project.box), "SERVICE_TOKEN": "t" * 9}}}
    )
    for id in "abcde":
        project.task(id, "hold; touch $TRI_TASK.txt")
    run = project.start(*cluster.flags, "-j", "5")
    project.wait_until(lambda: len(project.held()) == 4)
    cluster.add("third")
    project.wait_until(lambda: "the worker third is not used" in project.digest)
    assert "its own SERVICE_TOKEN" in project.tri("status").out

    port = re.search(r"Start worker at: .*:(\d+)", cluster.log("third"))[1]
    cluster.kill("third")
    start_worker(cluster, "third", "--worker-port", port)
    project.wait_held(*"abcde")
    project.release(*"abcde")
    run.finish()
    cluster.kill("third")
    assert sorted(worker_of(project, id) for id in "abcde") == ["one", "one", "third", "two", "two"]


def test_preflight_names_what_a_worker_lacks_and_spends_nothing(project, cluster):
    project.program("only-here", "true")
    (cluster.home("one") / "bin/only-here").symlink_to(project.box / "bin/only-here")
    project.configure(engines={"mine": {"command": ["only-here"]}})
    project.task("a", engine="mine")
    older = cluster.home("older")
    (older / "sitecustomize.py").write_text("import tri; tri.__version__ = '0.0.1'")
    cluster.add("older", env={"PYTHONPATH": str(older)})
    cluster.joined("older")
    refused = project.dispatch(*cluster.flags, exit=2).err
    cluster.kill("older")
    assert f"the worker older cannot be used: it has tri 0.0.1; install tri {__version__} there" in refused
    assert "the worker two cannot be used: mine: only-here is not installed" in refused

    project.configure(copy=["*.pem"])
    project.write({"site.pem": "private"})
    assert "put site.pem in a folder there, named by TRI_COPY_FROM" in project.dispatch(*cluster.flags, exit=2).err

    project.commit({"vault/.gitattributes": "# *.pem filter=retired\n*.key filter=crypt\n"})
    for name in ("retired", "crypt"):
        project.git("config", f"filter.{name}.clean", "cat")
    assert "the git filter crypt, which workers lack" in project.dispatch(*cluster.flags, exit=2).err
    assert project.signal.startswith("FATAL preflight")
    assert project.refs() == ["refs/heads/main"]


def test_what_counts_is_where_a_node_listens_and_not_what_was_typed(project, cluster):
    project.task("a")
    only_by_name = "import tri.cluster.preflight as a; a.is_private = lambda address: 'localhost' in address"
    run = project.start_patched(only_by_name, "--cluster", cluster.address.replace("127.0.0.1", "localhost"))
    assert "the scheduler cannot be used: it listens beyond loopback without TLS" in run.finish(exit=2).err


def test_killed_workers_cost_no_retry_and_no_work_and_their_builders_do_not_live_on(project, cluster):
    project.task("building", "echo $TRI_ATTEMPT >>work.txt; test $WORKER = late || hold", retries=0)
    check = f"test $WORKER = late || BOX={project.box} hold"
    project.task("checking", "echo $WORKER >built.txt; printf 'Answer %s.' 42", verify=check, retries=0)
    project.task("after", depends_on=["checking"])
    run = project.start(*cluster.flags, "-j", "2", "--gate", "off")
    processes = [held_process(project, name) for name in ("building", "checking")]
    project.wait_until(lambda: "work.txt" in project.tri("diff", "building").out)
    project.wait_until(lambda: " verify (" in project.tri("status").out)

    cluster.kill("one")
    cluster.kill("two")
    wait_until(lambda: all(map(has_ended, processes)))
    project.wait_until(lambda: "waiting for a worker" in project.tri("status").out)
    start_worker(cluster, "late")
    run.finish()
    cluster.kill("late")

    assert sorted(project.landed()) == ["after", "building", "checking"]
    assert project.read("work.txt").split()[0] == "1", "the work so far went on to the next worker"
    assert project.starts().count("building") == len(project.read("work.txt").split()) == 2
    assert (project.starts().count("checking"), project.read("built.txt") != "late\n") == (1, True)
    assert "Answer 42." in project.prompts("after")[0]


def test_a_worker_that_was_given_up_cannot_land_what_it_finishes(project, cluster):
    project.task("a", "hold $TRI_ATTEMPT; echo $TRI_ATTEMPT >a.txt")
    run = project.start(*cluster.flags)
    stale = held_process(project, "1")
    name = worker_of(project, "a")
    os.killpg(cluster.nodes[name].pid, signal.SIGSTOP)
    cluster.forget(name)
    project.wait_held("2")

    project.release("1")
    wait_until(lambda: has_ended(stale))
    os.killpg(cluster.nodes[name].pid, signal.SIGCONT)
    cluster.nodes.pop(name).wait()
    project.release("2")
    run.finish()

    assert (project.landed(), project.starts(), project.read("a.txt")) == (["a"], ["a", "a"], "2\n")


def test_work_is_reviewed_and_proved_on_a_worker(project, cluster):
    project.commit({"check.sh": "grep -q 6 answer.txt\n"})
    project.task("a", "echo 6 >answer.txt; echo true >>check.sh", verify=["test $WORKER", "sh check.sh"])
    project.task("b", verify="test $WORKER")
    review = """cat answer.txt >"$BOX/seen-by-$WORKER"; echo '{"findings": []}'"""
    (project.box / "scripts/review-a").write_text(review)
    project.dispatch(*cluster.flags, "--gate", "off")
    assert project.note("seen-by-one") + project.note("seen-by-two") == "6\n"
    assert "red before; reviewed by sh" in project.row("a")["checked"]
    assert project.row("b")["proof"] == "green", "it would be red on the dispatcher, which is no worker"


def test_a_goal_is_planned_and_built_on_workers(project, cluster):
    member = str(ROOT / "tests/protocols/member")
    project.configure(engine="one", engines={"one": {"command": [member], "env": {"BOX": str(project.box)}}})
    (project.box / "notes.txt").write_text("Be brief.\n")
    read_context = """cat "$(echo "$prompt" | sed -n 's/^- Read these for context: //p')" >api.txt"""
    plan = json.dumps(answers.blueprint(tasks=[answers.task("api")]))
    (project.box / "scripts/planner").write_text(f"cat context-1/notes.txt >&2 && echo {shlex.quote(plan)}")
    (project.box / "scripts/api").write_text(f"{read_context}; echo $WORKER >>api.txt")

    project.tri("plan", "Add an API", "--dispatch", "--context", str(project.box / "notes.txt"), *cluster.flags)

    assert project.read("api.txt") == f"Be brief.\n{worker_of(project, 'api')}\n"
