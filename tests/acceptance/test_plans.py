"""What a dispatch makes of a plan, and says of it, through the command line."""

import json


def test_a_dispatch_says_what_it_ignored_and_a_mistyped_flag_replaces_its_signal(project):
    project.task("a", owner="me")
    project.write({"tasks/README.md": "Our tasks.", "tasks/old.md": "# Old\nStatus: done\n\nDo it."})
    said = project.dispatch().err
    for line in ("done: old", "ignored: README.md\n", "ignored keys: owner", "gives the status of: old"):
        assert line in said
    assert project.signal.startswith("COMPLETED")
    project.tri("dispatch", "--paralel", "tasks", exit=2)
    assert project.signal.startswith("FATAL preflight")


def test_a_sample_then_the_rest_then_only_new_items(project):
    hostile = "$(touch owned) x.js"
    project.commit({f"src/{name}": "" for name in (hostile, "b.js", "c.js")})
    project.program("port", 'echo "$TRI_ITEM" | tee -a "$BOX/items" > "$TRI_ITEM"')
    project.configure(engines={"sh": {"command": ["port"]}})
    project.task("port", for_each="src/*.js", files="{item}", verify='grep -q src "$TRI_ITEM"')
    project.task("count", run="cat src/*.js | wc -l > $BOX/count", depends_on=["port"])

    project.dispatch("--sample", "1")
    assert project.note("items") == f"src/{hostile}\n" and "owned" not in project.files()
    assert project.signal.startswith("COMPLETED 1/1") and "left_out=3" in project.signal
    assert "left out: port:src/b.js, port:src/c.js, count" in project.digest
    assert "- `port:src/c.js`: `not chosen by --sample`" in project.tri("report").out

    project.commit({"src/d.js": ""})
    project.dispatch()
    assert sorted(project.note("items").split("\n")[1:-1]) == ["src/b.js", "src/c.js", "src/d.js"]
    assert project.note("count").strip() == "4" and "left_out" not in project.signal


def test_issues_on_stdin_keep_their_numbers_and_can_be_resumed(project):
    issues = [{"number": number, "title": f"Work {number}", "body": "Do it."} for number in (58, 3)]
    (project.box / "issues").write_text(json.dumps(issues))
    (project.repo / "tri.yaml").write_text(project.read("tasks/tri.yaml"))
    with open(project.box / "issues") as piped:
        assert project.tri("dispatch", "-", "--dry-run", "--json", stdin=piped).json["format"] == "github"
        piped.seek(0)
        project.tri("dispatch", "-", stdin=piped)
    assert project.landed() == ["3", "58"]
    assert "#58" in project.git("log", "-1", "--format=%B")
    assert "stdin holds no plan" in project.tri("dispatch", "-", exit=2).err
    assert "COMPLETED 2/2" in project.tri("dispatch", "--resume").out
