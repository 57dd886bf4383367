"""What a dispatch makes of a plan, and says of it, through the command line."""


def test_a_dispatch_says_what_it_ignored_and_a_mistyped_flag_replaces_its_signal(project):
    project.task("a", owner="me")
    project.write({"tasks/README.md": "Our tasks.", "tasks/old.md": "# Old\nStatus: done\n\nDo it."})
    said = project.dispatch().err
    for line in ("done: old", "ignored: README.md\n", "ignored keys: owner", "gives the status of: old"):
        assert line in said
    assert project.signal.startswith("COMPLETED")
    project.tri("dispatch", "--paralel", "tasks", exit=2)
    assert project.signal.startswith("FATAL preflight")
