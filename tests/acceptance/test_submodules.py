"""Checkouts that are more, or less, than one repository's files."""


def add_submodule(project, path, files, parent=None):
    source = project.root / f"source-{path.replace('/', '-')}"
    source.mkdir()
    project.git("init", "-q", cwd=source)
    for name, text in files.items():
        (source / name).write_text(text)
    project.git("add", ".", cwd=source)
    project.git("commit", "-qm", "First", cwd=source)
    project.git("config", "--global", "protocol.file.allow", "always")
    project.git("submodule", "add", "-q", str(source), path, cwd=parent)
    project.git("commit", "-qm", f"Add {path}", cwd=parent)
    return source


def test_submodules_are_at_their_pinned_commits_and_an_edit_inside_one_fails(project):
    add_submodule(project, "third/lib", {"lib.txt": "pinned\n"})
    add_submodule(project, "inner", {"deep.txt": "deep\n"}, parent=project.repo / "third/lib")
    project.git("commit", "-qam", "Pin the nested one")
    project.write({"third/lib/lib.txt": "the user's newer work\n"})
    project.git("commit", "-qam", "Not pinned", cwd=project.repo / "third/lib")
    is_pinned = 'grep -q pinned third/lib/lib.txt && test -e third/lib/inner/deep.txt && test -z "$(git status -s)"'
    is_pinned += " && test ! -e .git/modules && git submodule status | grep -q '^ '"
    edits = "git submodule absorbgitdirs; echo changed >third/lib/lib.txt; echo >e.txt"
    project.task("edits", edits, retries=0, size="L")
    project.task("reads", f"{is_pinned} && git -C third/lib log -1 --format=%s >r.txt", verify=is_pinned, retries=0)
    project.task("also")
    project.dispatch("--allow-dirty", "-j1", exit=1)

    assert project.error("edits").startswith("scope: changed third/lib/lib.txt inside a submodule")
    assert project.git("show", f"{project.run_branch}:r.txt") == "Add inner"
    assert project.read("third/lib/lib.txt") == "the user's newer work\n"


def test_a_submodule_that_the_user_lacks_is_empty_unless_setup_fetches_it(project):
    add_submodule(project, "data", {"big.txt": "data\n"})
    project.git("submodule", "deinit", "-q", "data")
    project.task("a", 'test -z "$(ls data)" && echo >a.txt', retries=0)
    assert "submodules empty" in project.dispatch().text

    project.configure(setup="git submodule update --init; echo $TRI_SLOT >>$BOX/setups")
    project.task("b", "git status && cp data/big.txt b.txt", verify="test -e data/big.txt", retries=0)
    project.task("c", "git status && cp data/big.txt c.txt", retries=0)
    project.dispatch("--gate", "off")
    assert (project.read("c.txt"), project.note("setups").split().count("1")) == ("data\n", 1)


def test_a_sparse_checkout_stays_sparse(project):
    project.commit({"app/main.txt": "", "huge/data.txt": ""})
    project.git("sparse-checkout", "set", "--sparse-index", "app")
    writes = 'test ! -e huge && test -z "$(git status -s)" && mkdir docs && echo new | tee app/main.txt docs/new.txt'
    project.task("a", writes, verify=["test ! -e huge", "grep -q new docs/new.txt"], retries=0)
    project.dispatch()
    assert project.files() == {"README.md", "app/main.txt", "huge/data.txt", "docs/new.txt"}
    assert not (project.repo / "huge").exists()

    project.git("sparse-checkout", "disable")
    project.task("b", "cp huge/data.txt b.txt", retries=0)
    project.dispatch()


def test_worktreeinclude_is_read_as_copy_and_a_branch_that_is_behind_is_mentioned(project):
    project.commit({".gitignore": ".env\nlocal/\nnode_modules/\n", ".worktreeinclude": "# mine\r\n.env\r\n*.json\r\n"})
    project.commit({"newer.txt": ""})
    project.git("branch", "upstream")
    project.git("reset", "-q", "--hard", "HEAD^")
    project.git("branch", "-q", "--set-upstream-to", "upstream")
    wanted, unwanted = [".env", "app/.env", "local/a.json"], ["local/b.txt", "node_modules/p/.env", "unignored.json"]
    project.write(dict.fromkeys(wanted + unwanted, "A=1\n"))
    project.task("a", f"ls {' '.join(wanted + unwanted)} >a.txt; true")
    assert "main is 1 commit behind upstream" in project.dispatch().text
    assert sorted(project.read("a.txt").split()) == wanted
    assert project.files() == {"README.md", ".gitignore", ".worktreeinclude", "a.txt"}
