"""Repositories as people really have them, and worktrees as builders really leave them."""

import shutil

from support.project import Project


def test_an_awkward_path_an_inherited_git_dir_no_identity_and_a_detached_shallow_clone(tmp_path):
    with Project(tmp_path / "my things", name="it's a $repo é") as project:
        project.commit({"second.txt": "2\n"})
        origin = project.repo.rename(project.root / "origin")
        project.git("clone", "-q", "--depth=1", origin.as_uri(), str(project.repo), cwd=project.root)
        project.git("checkout", "-q", "--detach")
        (project.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
        start = project.head
        project.configure()
        project.task("a", "echo >'-a \"$(file)\" é.txt'; git rev-parse --absolute-git-dir >$BOX/git-dir")
        project.task("b", depends_on=["a"], title="`touch $BOX/injected` $(touch $BOX/injected) [/bold]")

        project.dispatch(env={"GIT_DIR": str(project.repo / ".git")})

        assert project.landed() == ["a", "b"]
        assert '-a "$(file)" é.txt' in project.files()
        assert project.git("rev-parse", "main") == start
        assert project.git("branch", "--show-current") == ""
        assert "/tri/slots/" in project.note("git-dir")
        assert not (project.box / "injected").exists()
        project.assert_nothing_left()


def test_32_tasks_start_at_once(project):
    ids = [f"t{number:02}" for number in range(32)]
    for id in ids:
        project.task(id, "echo >$BOX/held/$TRI_TASK; read go <$BOX/door; echo >$TRI_TASK.txt", retries=0)
    project.spawn("mkfifo", project.box / "door").finish()
    with open(project.box / "door", "r+b", buffering=0) as door:  # waiting on a pipe takes no processor time
        run = project.start("-j", "32")
        project.wait_held(*ids)
        door.write(b"\n" * 32)
        run.finish()
    assert sorted(project.landed()) == ids
    project.assert_nothing_left()


def test_commits_are_signed_and_no_other_hook_runs(project):
    project.program("signer", r"""cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signed-here""")
    project.program("hook", 'echo "$0" >>"$BOX/hooks"; exit 1')
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "signer")
    for hook in ("prepare-commit-msg", "post-commit", "post-checkout", "post-merge", "reference-transaction"):
        shutil.copy(project.box / "bin/hook", project.repo / ".git/hooks" / hook)
    project.task("a")
    project.task("b")
    project.dispatch("--parallel")
    assert all("signed-here" in project.git("cat-file", "commit", commit) for commit in ("HEAD", "HEAD^"))
    assert project.note("hooks") == ""


def test_lfs_files_are_real_in_the_tree_and_pointers_in_commits(project):
    project.use_tools("git-lfs")
    project.git("lfs", "install")
    project.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "payload\n"})
    project.task("a", "cat old.bin old.bin >new.bin", verify="grep -q payload new.bin", retries=0)
    project.dispatch()
    assert project.read("new.bin") == "payload\npayload\n"
    assert "oid sha256:" in project.git("show", "HEAD:new.bin")


def test_a_worktree_left_in_an_odd_state_harms_neither_its_task_nor_the_next(project):
    oddities = {
        "rebase": "git commit -q --allow-empty -m mine; git rebase --exec false HEAD^",
        "branch": "git checkout -q -b builders-own",
        "hidden": "git update-index --skip-worktree README.md; echo tampered >README.md",
        "index-lock": 'touch "$(git rev-parse --git-path index.lock)"',
        "locked": 'git worktree lock "$PWD"',
        "last": "true",
    }
    is_fresh = """set -e
        test ! -e "$(git rev-parse --git-path rebase-merge)"
        test ! -e "$(git rev-parse --git-path index.lock)"
        test -z "$(git branch --show-current)$(git ls-files -v | grep -v ^H)$(git status --porcelain)"
        git show HEAD:README.md | cmp - README.md
        set +e
    """
    earlier = []
    for id, oddity in oddities.items():
        project.task(id, f"{is_fresh}\n{oddity}\necho >{id}.txt", depends_on=earlier, retries=0)
        earlier = [id]
    project.dispatch()
    assert project.landed() == list(oddities)
    assert project.refs("refs/heads") == ["refs/heads/main"]
    project.assert_nothing_left()
