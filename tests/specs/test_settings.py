"""`tri.yaml`."""

from pathlib import Path

import jsonschema
import pytest
import yaml
from support.plans import write

from tri.errors import Refusal
from tri.specs.schema import settings_schema
from tri.specs.settings import EngineSettings, Settings
from tri.specs.settings_file import load_settings
from tri.specs.task_keys import TaskKeys

TYPICAL = """\
engine: mine
concurrency: 4
approval_mode: full-auto
setup: npm ci
copy: [.env]
gate: [npm run build, npm test]
stall_timeout: 15m
engines:
  claude: {model: sonnet, concurrency: 2, fallback: codex, env: {PORT: 08}}
  mine: {command: my-agent --say "yes please"}
"""


def load(folder, text):
    write(folder, {"tri.yaml": text})
    return load_settings(folder, None)[0]


def test_typical_settings(tmp_path):
    settings = load(tmp_path, TYPICAL)
    assert (settings.engine, settings.concurrency, settings.stall_timeout) == ("mine", 4, 900)
    assert (settings.setup, settings.copied, settings.gate) == (("npm ci",), (".env",), ("npm run build", "npm test"))
    assert settings.for_engine("mine").command == ("my-agent", "--say", "yes please")
    assert settings.for_engine("claude").env == {"PORT": "08"}
    assert load(tmp_path, TYPICAL.replace("approval_mode: full-auto", "Approval-Mode: FULL_AUTO")) == settings
    jsonschema.validate(yaml.safe_load(TYPICAL), settings_schema())


def test_the_task_folders_file_beats_the_roots(tmp_path):
    assert load_settings(tmp_path / "tasks", tmp_path) == (Settings(), None)
    write(tmp_path, {"tri.yaml": "engine: codex"})
    assert load_settings(tmp_path / "tasks", tmp_path)[0].engine == "codex"
    write(tmp_path, {"tasks/tri.yaml": "# nothing yet"})
    assert load_settings(tmp_path / "tasks", tmp_path) == (Settings(), tmp_path / "tasks/tri.yaml")


def test_no_setup_differs_from_an_inferred_one(tmp_path):
    assert [load(tmp_path, text).setup for text in ("", "setup: []", "setup: none")] == [None, (), ()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("engine: codex\ngates: make", ":2: unknown key 'gates'; did you mean 'gate'?"),
        ("concurrency: 0", ":1: concurrency: '0' should be greater than or equal to 1"),
        ("approval_mode: yolo", "should be 'suggest', 'auto-edit' or 'full-auto'"),
        ("engine: cursor", "choose claude or codex or gemini or opencode"),
        ("engines:\n  claud: {model: opus}", ":2: the engine 'claud' has no `command`; did you mean 'claude'?"),
        ("engines:\n  codex:\n    fallback: codex", ":3: fallback: 'codex' is no engine to use here"),
        ("engines:\n  codex:\n    prices: {input: 1}", "engines.codex.prices.output: the value is missing"),
        ('gate: "a\\0"', "holds a NUL character"),
        ("- a list", "holds no keys"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(Refusal) as refused:
        load(tmp_path, text)
    assert message in str(refused.value)


@pytest.mark.parametrize("model", [TaskKeys, Settings, EngineSettings])
def test_the_manual_has_every_key(model):
    manual = (Path(__file__).parents[2] / "docs/task-files.md").read_text()
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in manual] == []
