"""The protocols, as the MCP server and the skill offer them."""

import re
import shlex
from importlib.resources import files

import anyio
from mcp import Client, StdioServerParameters
from support import answers as a
from support.tools import TRI

PROTOCOLS = ["plan", "decide", "debate", "investigate", "govern"]


def test_a_client_answers_a_planners_question(project, council):
    council.says("planner", a.blueprint(tasks=[], question="Which database?"))
    council.says("planner-f1", a.blueprint())
    server = StdioServerParameters(command=str(TRI), args=["mcp", "--cwd", str(project.repo)], env=project.env)

    async def converse():
        async with Client(server) as client:

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools if "Worth it" in tool.description] == PROTOCOLS
            assert "each --option must" in await call("decide", question="x", options=["A", "a"])
            await call("plan", goal="--force", context=["app.py"])
            assert (await call("wait")).startswith("FAILED question check:report.md")
            await call("plan", feedback="SQLite.")
            assert (await call("wait")).startswith("COMPLETED")
            assert "Wrote 2 tasks" in await call("report")

    anyio.run(converse)
    assert all(text in project.prompts("planner-f1")[0] for text in ("--force", "app.py", "SQLite."))


def test_the_skill_gives_each_protocols_most_calls(project):
    page = files("tri.skill").joinpath("files/references/protocols.md").read_text()
    rows = re.findall(r"^\| tri (.+?) \| (?:\d+ to )?(\d+)", page, re.M)
    assert [command.split()[0] for command, _ in rows] == PROTOCOLS
    for command, most in rows:
        assert project.tri(*shlex.split(command), "--dry-run", "--json").json["mostCalls"] == int(most)
