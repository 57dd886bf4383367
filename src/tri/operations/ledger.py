"""What `tri clean` asks of the records of earlier runs."""

from types import SimpleNamespace

from tri.core.state import State
from tri.operations.run_records import RunRecords, is_unfinished

Ledger = RunRecords


def entry_for(state: State) -> SimpleNamespace:
    return SimpleNamespace(unfinished=is_unfinished(state))
