"""The table of engines is the only place that knows which engines there are."""

import ast
import os
import re

from support.tools import ROOT

from tri.engines import BUILT_IN, Row, built_in, engine_named, kind_of
from tri.process.environment import Environments
from tri.specs.settings import Settings

DUMMY = """
from tri.core.values import Usage
from tri.engines.base import Engine, EventTranscript


class DummyTranscript(EventTranscript):
    def read(self, event):
        self.message, self.usage, self.finished = event["said"], Usage(input=event["tokens"]), True
        return self.message


class Dummy(Engine):
    transcript = DummyTranscript

    def arguments(self, launch):
        return [launch.model]

    def keys(self, env):
        return ("DUMMY_KEY",)
"""
ONE_LINE = "from tri.engines import BUILT_IN, Row; BUILT_IN['dummy'] = Row('dummy_engine:Dummy')"


def test_a_new_engine_is_one_module_and_one_line(project):
    (project.box / "dummy_engine.py").write_text(DUMMY)
    project.program("dummy", """echo "$1 ${DUMMY_KEY:+keyed}" >$TRI_TASK.txt; echo '{"said": "Done.", "tokens": 7}'""")
    project.configure(
        engine="Dummy",
        engines={"dummy": {"model": "small", "fallback": "second"}, "second": {"kind": "dummy", "model": "large"}},
    )
    project.task("a", verify='test -z "$DUMMY_KEY"')
    project.task("b", engine="second")
    project.start_patched(ONE_LINE, env={"PYTHONPATH": str(project.box), "DUMMY_KEY": "dummy-key"}).finish()
    assert (project.read("a.txt"), project.read("b.txt")) == ("small keyed\n", "large keyed\n")
    assert project.summary["usage"]["input"] == 14


def test_a_users_own_command_keeps_its_name_when_an_engine_of_that_name_is_built_in(monkeypatch):
    monkeypatch.setitem(BUILT_IN, "later", Row("tri.engines.base:CommandEngine"))
    own = Settings(engines={"later": {"command": ["later", "--yes"]}, "claude": {"command": ["/opt/claude"]}})
    assert kind_of("later", own) is None
    assert kind_of("later", Settings(engines={"later": {"kind": "later", "command": ["/opt/later"]}})) == "later"
    assert engine_named("claude", own) is built_in("claude")


def test_a_second_account_is_not_handed_the_first_accounts_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "first")
    engines = {"work": {"kind": "claude", "env": {"CLAUDE_CONFIG_DIR": "/work"}}, "big": {"kind": "claude"}}
    envs = Environments(Settings(engines=engines))
    shown = {name: envs.for_engine(name).get("ANTHROPIC_API_KEY") for name in ("claude", "work", "big", "codex")}
    assert shown == {"claude": "first", "work": None, "big": "first", "codex": None}


def test_two_command_engines_do_not_see_each_others_keys(monkeypatch):
    keys = {"MISTRAL_API_KEY", "OPENROUTER_API_KEY", "GROQ_API_KEY"}
    for key in keys:
        monkeypatch.setenv(key, "secret")
    mistral, aider = {"command": ["/opt/mistral"]}, {"command": ["aider"], "pass_env": ["OPENROUTER_API_KEY"]}
    assert keys <= Environments(Settings(engines={"aider": aider})).for_engine("aider").keys()
    both = Environments(Settings(engines={"small": mistral, "aider": aider}))
    assert keys & both.for_engine("small").keys() == {"MISTRAL_API_KEY"}
    assert keys & both.for_engine("aider").keys() == {"OPENROUTER_API_KEY"}


def test_opencode_gets_only_the_key_of_its_models_provider(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    keys = {"ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GROQ_API_KEY"}
    os.environ.update(dict.fromkeys(keys, "secret"))

    def shown(asked=None, **own):
        return keys & Environments(Settings(engines={"opencode": own})).for_engine("opencode", asked).keys()

    assert shown() == {"ANTHROPIC_API_KEY"}
    (tmp_path / ".local/share/opencode").mkdir(parents=True)
    (tmp_path / ".local/share/opencode/auth.json").touch()
    assert shown() == set()
    config = '{"$schema": "https://x", // "model": "a/b"\n "model": "groq/x", "agent": {"model": "google/x"},}'
    (tmp_path / "opencode.jsonc").write_text(config)
    assert shown() == {"GROQ_API_KEY"}
    assert shown("google/x", model="groq/x") == {"GEMINI_API_KEY"}
    assert shown(model="own/x", pass_env=["GROQ_API_KEY"]) == {"GROQ_API_KEY"}


def test_no_code_outside_the_engines_names_one():
    name = re.compile(rf"(?<![\w./])({'|'.join(BUILT_IN)})\b")
    for file in (ROOT / "src/tri").rglob("*.py"):
        if "engines" not in file.relative_to(ROOT).parts:
            nodes = ast.walk(ast.parse(file.read_text()))
            texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
            assert not [text for text in texts if name.search(text)], file
