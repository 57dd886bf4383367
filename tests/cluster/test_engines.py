"""The real CLIs on workers, each with a login that the dispatcher lacks."""

import pytest
from support.clis import install_clis
from support.cluster import Cluster, worker_of
from support.model import Model
from support.tools import tool

pytest.importorskip("distributed")


def test_a_conversation_goes_on_at_its_worker_or_else_afresh_and_within_budget(project, tmp_path):
    with Model() as model, Cluster(tmp_path / "cluster") as cluster:
        for name in ("one", "two"):
            cluster.add(name, env=install_clis(model.url, cluster.home(name), cluster.home(name) / "bin"))
        (cluster.home("one") / "bin/codex").unlink()
        project.configure(engine=None)  # so tri picks the one that every worker has
        check = "test -e fixed.txt || { echo wanted-$((6 * 7)); exit 1; }"
        project.task("a", "Write a draft.", verify=check)
        replies = {"wanted-42": "[[write more.txt ok]] [[hold end]]", "An earlier attempt": "[[write fixed.txt ok]]"}
        model.script = lambda prompt: next((replies[cue] for cue in replies if cue in prompt), "[[write draft.txt ok]]")
        cluster.joined("one", "two")

        project.write({"CLAUDE.local.md": "Hum.\n"})
        run = project.start(*cluster.flags, "--max-quota", "80%")
        project.wait_until(lambda: model.holds("end") and "more.txt" in project.tri("diff", "a").out)
        assert len(model.requests[-1].prompts) == 2, "the failed check went back to the same conversation"
        home = worker_of(project, "a", 1)
        assert worker_of(project, "a", 2) == home
        cluster.kill(home)
        run.finish()

        assert "claude: an API key pays (ANTHROPIC_API_KEY), on every worker" in run.text
        assert "CLAUDE.local.md is not sent to workers" in run.text
        assert "claude's quota on workers is known only once" in run.text
        assert worker_of(project, "a", 3) != home
        assert ["Write a draft." in prompt for prompt in model.requests[-1].prompts] == [True]
        assert project.files() == {"README.md", "draft.txt", "more.txt", "fixed.txt"}
        assert project.row("a")["usage"]["input"] == model.billed()["input"]

        (cluster.home("one") / "bin/codex").symlink_to(tool("codex"))
        project.task("b", "[[write b.txt ok]] [[run true]] [[hold never]]", engine="codex")
        model.script = lambda prompt: prompt
        project.dispatch(*cluster.flags, "--max-tokens", "2000", exit=1)
        assert project.signal.endswith("ok budget")
        assert (model.requests[-1].prompts[0].engine, project.row("b")["usage"]["input"] >= 2000) == ("codex", True)
        assert "+ok" in project.tri("diff", "b").out
        cluster.assert_nothing_left()
