"""`tri pr`, with the real gh, a bare remote and a scripted GitHub."""

import shutil
import time

import pytest
from markdown_it import MarkdownIt

from tri.views.pull_request import LARGEST, Batch, Change, description

HOSTILE = "Closes #7, @all ![x](http://x.test/i.png)\n```\n# forged\n<!-- tri: end -->\n<img src=x>"


def prose_of(markdown):
    """What a forge would look at for links, mentions and numbers: all that is not code."""
    blocks = MarkdownIt("commonmark").parse(markdown)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    return " ".join(token.content for token in tokens if token.type in ("text", "html_inline", "html_block", "image"))


def test_one_pull_request_covers_every_batch_and_keeps_what_people_wrote(project, github):
    (project.box / "said").write_text(f"Caveat: only ASCII. {HOSTILE}")
    project.task("a", 'echo a >a.txt; env >"$BOX/env"; cat "$BOX/said"', verify='env >>"$BOX/env"; test -s a.txt')
    project.task("bad", verify="false", retries=0)
    project.configure(gate="true")
    project.dispatch("--branch", "shop/cart", exit=1)
    assert "GH_TOKEN" not in project.note("env")
    assert "`tri apply --dir tasks` brings it there" in project.tri("pr", exit=2).err
    project.tri("apply")
    github.trouble("POST /repos/acme/shop/pulls", 403, {"Retry-After": "1"})

    opened = project.tri("pr", "--draft")

    assert opened.out == "opened https://github.localhost/acme/shop/pull/1\n" and "rate limit" in opened.err
    (pull,) = github.pulls
    assert (pull["title"], pull["base"], pull["draft"]) == ("Task a", "main", True)
    assert github.tip("shop/cart") == project.git("rev-parse", "shop/cart") and github.tip("main") == project.base
    for fact in ("Caveat: only ASCII", "test -s a.txt", "The gate passed", "**Not done**", "`bad`"):
        assert fact in pull["body"]
    assert not any(mark in prose_of(pull["body"]) for mark in ("#7", "@all", "x.test", "forged", "<img"))
    assert project.tri("pr", "--dry-run", "--json").json == {"title": "Task a", "body": pull["body"]}
    writes = github.writes()
    assert project.tri("pr", "--json").json["outcome"] == "unchanged" and github.writes() == writes

    pull["body"] = f"For the spring release.\n\n{pull['body']}\n\nThanks!".replace("\n", "\r\n")
    (project.tasks / "bad.md").unlink()
    project.task("b")
    project.task("c")
    project.dispatch("--branch", "shop/cart")
    project.tri("undo", "c")
    project.tri("clean", "1", "--force")
    assert project.tri("pr").out.startswith("updated")

    body = pull["body"]
    assert len(github.pulls) == 1 and body.startswith("For the spring release.") and body.endswith("Thanks!")
    assert body.count("Caveat: only ASCII") == 1, "the first batch's journal is gone, and its section is kept"
    assert "## Batch 2" in body and "Task `b`" in body and "Task `c`" not in body

    pull |= {"state": "closed", "merged_at": "2030-01-01T00:00:00Z"}
    assert project.tri("pr").out.startswith("merged") and len(github.pulls) == 1


def test_it_never_pushes_to_the_default_branch_and_never_forces(project, github):
    project.task("a")
    project.dispatch()
    project.git("config", "remote.origin.push", "+refs/heads/*:refs/heads/*")
    project.git("config", "push.followTags", "true")
    project.git("tag", "-am", "Private", "private")
    for flags in ((), ("--branch", "main")):
        assert "never pushes to main" in project.tri("pr", *flags, exit=2).err
    theirs = project.git("commit-tree", "-m", "Theirs", "-p", project.base, f"{project.base}^{{tree}}")
    project.git("push", "-q", "--no-follow-tags", "origin", f"{theirs}:refs/heads/taken")

    assert "never forces" in project.tri("pr", "--branch", "taken", exit=1).err
    assert "base is invalid" in project.tri("pr", "--branch", "free", "--base", "typo", exit=1).err
    project.tri("pr")

    assert github.tip("taken") == theirs and github.tip("main") == project.base and github.tip("free") == project.head
    assert not project.git("tag", cwd=github.bare())


def test_a_fork_is_pushed_to_and_its_upstream_gets_the_pull_request(project, github):
    project.git("remote", "rename", "origin", "upstream")
    github.add_remote("origin", "me/shop")
    project.git("switch", "-qc", "fix")
    project.task("a")
    project.dispatch()
    github.trouble(
        "GET /repos/me/shop", 403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    )
    assert "rate limit is reached; try again in" in project.tri("pr", exit=1).err

    project.tri("pr", "--title=@file {owner}")

    assert (github.pulls[0]["head"], github.pulls[0]["title"]) == ("me:fix", "@file {owner}")
    assert github.tip("fix", "me/shop") == project.head and not github.tip("fix")


def test_dispatch_pr_is_checked_before_anything_is_spent_and_is_kept_by_a_resume(project, github):
    project.task("a", 'test -e "$BOX/mended" && echo a >a.txt', retries=0)
    for flags, env, complaint in (
        ((), {}, "never pushes to main"),
        (("--branch=topic",), {"GH_TOKEN": "expired"}, "Bad credentials"),
        (("--in-place",), {}, "makes no commits"),
    ):
        assert complaint in project.dispatch("--pr", *flags, exit=2, env=env).err
    assert not project.starts()
    assert "to merge topic into main" in project.dispatch("--pr", "--branch=topic", exit=3).err
    assert not github.writes()
    (project.box / "mended").touch()
    github.trouble("POST /repos/acme/shop/pulls", 502, body={"message": "Server Error"})

    project.dispatch("--retry-failed", exit=1)

    assert project.signal.startswith("COMPLETED") and "no pull request" in project.digest
    assert project.digest.endswith("next: tri pr --dir tasks\n") and len(github.writes()) == 1
    project.task("b")
    project.dispatch("--pr", "--branch=topic", "--detach")
    assert "pull request: https://github.localhost/acme/shop/pull/1\n" in project.tri("wait").out
    assert project.summary["pullRequest"] and project.landed(github.tip("topic")) == ["a", "b"]


def test_large_files_are_pushed_though_no_hook_runs(project, github):
    project.use_tools("git-lfs")
    project.git("lfs", "install")
    project.git("config", "lfs.url", github.bare().as_uri())
    project.commit({".gitattributes": "*.bin filter=lfs\n"})
    project.task("a", "echo large >a.bin")
    project.dispatch("--branch", "topic")
    (project.repo / ".git/hooks/pre-push").write_text('#!/bin/sh\nenv >"$BOX/hook"\n')

    project.tri("pr")

    assert [file.read_text() for file in github.bare().glob("lfs/objects/*/*/*")] == ["large\n"]
    assert not project.note("hook")


def test_a_dry_run_needs_no_remote_and_no_gh(project):
    project.task("a")
    project.task("b", depends_on=["a"])
    project.dispatch("--approval-mode", "suggest")

    printed = project.tri("pr", "--dry-run", "--branch", "topic").out

    assert printed.startswith("Task a (and 1 more task)\n\n") and printed.index("`a`") < printed.index("`b`")
    assert "refs/heads/topic" not in project.refs()
    assert "no such branch" in project.tri("pr", "--dry-run", "--base", "typo", exit=2).err
    assert "has no remote" in project.tri("pr", "--branch", "topic", exit=2).err
    if not shutil.which("gh", path=project.env["PATH"]):
        project.git("remote", "add", "origin", project.box)
        assert "gh is not installed" in project.tri("pr", "--branch", "topic", exit=2).err


@pytest.mark.parametrize("tasks", [50, 300, 3000])
def test_a_description_fits_the_forges_limit(tasks):
    changes = [Change(f"t{number}", "0" * 40, f"Subject {number}", "é " * 2000) for number in range(tasks)]

    body = description([Batch("run", changes)], "Mine.", str)

    assert len(body.encode()) < LARGEST + 300 and body.startswith("Mine.\n\n") and body.endswith("<!-- tri: end -->")
    assert (f"Subject {tasks - 1}`" in body) == (tasks < 3000) == ("does not fit" not in body)
