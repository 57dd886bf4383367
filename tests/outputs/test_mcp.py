"""`tri mcp`, from the SDK's client and from Claude Code."""

import json
import sys

import anyio
from mcp import Client, StdioServerParameters
from support.tools import TRI


def test_a_client_drives_a_run_which_outlives_the_server(project):
    project.task("slow", "echo thinking; hold; echo x >slow.txt")
    project.task("bad", "exit 1", retries=0)
    project.task("last", "hold; echo x >last.txt", approval="required", depends_on=["bad"])
    server = StdioServerParameters(command=str(TRI), args=["mcp", "--cwd", str(project.repo)], env=project.env)

    async def converse(talk):
        async with Client(server) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error == fails, result.content
                return result.content[0].text

            await talk(call)

    async def begin(call):
        assert "no run was started" in await call("status", fails=True)
        assert "does not exist" in await call("dispatch", fails=True, path="--force")
        assert "no argument dry_run" in await call("dispatch", fails=True, path="tasks", dry_run=True)
        assert await call("dispatch", fails=True, resume=True) == "path: Field required"
        assert await call("investigate", fails=True, question="why") == "case: Field required"
        assert "ids is empty" in await call("preview", fails=True, path="tasks", only=[""])
        assert "3 tasks to run" in await call("preview", path="tasks")
        started = await call("dispatch", path="tasks", concurrency=2, approval_mode="suggest", max_time="1h")
        assert started.startswith(project.run_folder.name)
        assert project.summary["config"]["maxTime"] == 3600
        assert (await call("wait")).startswith("ATTENTION bad failed:exit")
        assert "bad failed" in await call("wait", timeout=0)
        with anyio.move_on_after(0.2):  # a wait that its caller gave up on must not take the next one's news
            await call("wait")
        woken = []

        async def wait():
            woken.append(await call("wait"))

        async with anyio.create_task_group() as group:
            group.start_soon(wait)
            assert "exit" in await call("status", task="bad")
            assert "nobody" in await call("kill", fails=True, task="nobody")
            assert await call("steer", task="last", text="--be $(brief)") == "steered last"
            assert not woken
            await call("skip", task="bad")
        assert woken[0].startswith("ATTENTION last approval_needed")
        await call("approve", task="last")
        project.task("more")
        assert await call("add", files=["tasks/more.md"]) == "added more"
        project.wait_held("slow")
        assert "thinking" in await call("logs", task="slow", dir="", run="", lines=None)
        await call("kill", task="slow")
        await call("retry", task="slow")
        await call("stop")
        await call("dispatch", path="tasks", resume=True)

    async def finish(call):
        assert (await call("wait")).startswith("COMPLETED 4/4")
        assert "slow.txt" in await call("diff") and "+more" in await call("diff", task="more", stat=False)
        assert "applied to main" in await call("apply")
        assert "Task `more`" in await call("pr", dry_run=True)
        await call("revise", task="more", text="--and $(more)")
        assert (await call("wait")).startswith("COMPLETED 1/1")
        await call("apply")
        assert project.landed().count("more") == 2
        await call("undo", fails=True, task="", run=first.name)
        assert "undid more" in await call("undo", task="more", run=first.name)
        assert "COMPLETED" in await call("report") and project.run_folder.name in await call("runs")

    anyio.run(converse, begin)
    assert project.signal.startswith("RUNNING")
    first = project.run_folder
    project.release("slow", "last")
    anyio.run(converse, finish)

    assert project.files() == {"README.md", "slow.txt", "last.txt"}
    assert "--be $(brief)" in project.prompts("last")[0]
    assert '(mcp)"' in (first / "journal.jsonl").read_text()
    project.assert_nothing_left()


def test_claude_code_dispatches_a_claude_builder_and_waits(project, model):
    project.task("a", "[[write a.txt hello]]", engine="claude", verify="grep hello a.txt")
    project.spawn("claude", "mcp", "add", "tri", "--", "tri", "mcp").finish()
    script = '[[tool mcp__tri__dispatch {"path": "tasks"}]] [[tool mcp__tri__wait {}]]'

    project.spawn("claude", "-p", script, "--allowedTools", "mcp__tri").finish()

    assert "COMPLETED 1/1" in json.dumps(model.about("mcp__tri__wait")[-1].body["messages"])
    assert project.landed() == ["a"]


def test_without_the_extra_it_says_what_to_install(project):
    launch = "import sys; sys.modules['mcp'] = None; from tri.__main__ import main; main()"
    assert "`mcp` extra" in project.spawn(sys.executable, "-c", launch, "mcp").finish(exit=2).err
