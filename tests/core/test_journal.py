"""What was stored opens again: cut anywhere, and in every later release."""

import json
import os
import shutil
from pathlib import Path

import pytest
from pydantic_core import to_jsonable_python

from tri.errors import Refusal
from tri.operations.run_records import RunRecords
from tri.runtime.journal import Replay
from tri.views.signal import signal

# Never edit the format-1 files: they stand for those that users have.
FORMAT_1 = Path(__file__).with_name("journal-format-1.jsonl")
BEGINNING = "".join(FORMAT_1.read_text().splitlines(keepends=True)[:2])


def assert_holds(read, stored):
    """All that was stored has been read. Fields that were added since may be there too."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(read[key], value)
    elif isinstance(stored, list):
        for read_item, stored_item in zip(read, stored, strict=True):
            assert_holds(read_item, stored_item)
    else:
        assert read == stored


def test_a_journal_of_format_1_opens_whole(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "journal.jsonl")
    replay = Replay(tmp_path)
    stored = [json.loads(line) for line in FORMAT_1.read_bytes().splitlines()[1:]]
    for entry, (at, event) in zip(stored, replay.read(), strict=True):
        assert (at, type(event).__name__) == (entry["at"], entry["event"])
        assert_holds(to_jsonable_python(event), entry["data"])
    assert signal(replay.state, 0) == "COMPLETED 4/4 100% elapsed=10s skipped=1 undone=1"
    assert replay.state.usage.input == 5000
    assert [task.retries for task in replay.state.tasks.values()] == [1, 1, 0, 0]


def test_a_journal_cut_at_any_byte_opens(tmp_path):
    whole = FORMAT_1.read_bytes()
    (tmp_path / "journal.jsonl").write_bytes(whole)
    for size in reversed(range(len(whole))):
        os.truncate(tmp_path / "journal.jsonl", size)
        assert Replay(tmp_path).to_end().offset == whole.rfind(b"\n", 0, size) + 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"tri_journal":99}\n', "newer tri"),
        (BEGINNING + '{"at":1,"event":"Teleported","data":{}}\n', "newer tri"),
        (BEGINNING + '{"at":1,"event":"RunEnded","data":{"ending":{"phase":"FAILED","reason":"new"}}}\n', "newer tri"),
        (BEGINNING + '{"at":1,"event":"RunEnded","data":{}}\n', "jsonl:3: .* damaged"),
        ('{"tri_journal":1}\n{oops\n', "jsonl:2: .* damaged"),
    ],
)
def test_a_journal_that_cannot_be_read_says_why(tmp_path, text, cause):
    (tmp_path / "journal.jsonl").write_text(text)
    with pytest.raises(Refusal, match=cause):
        Replay(tmp_path).to_end()


def test_a_record_of_landed_tasks_of_format_1_opens_whole(tmp_path):
    shutil.copy(FORMAT_1.with_name("landed-format-1.json"), tmp_path / "landed.json")
    records = RunRecords.read(str(tmp_path))
    assert [(task, it.committed, it.needs, it.undone) for _, task, it in records.successes()] == [
        ("a", True, (), False),
        ("b", True, ("a",), True),
    ]
    assert records.disowned == list(records.runs)[:1]
