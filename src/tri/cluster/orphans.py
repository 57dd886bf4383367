"""Builders on workers whose dispatcher has died."""

from pathlib import Path

from tri.cluster.preflight import ask_all
from tri.cluster.run_info import folder_key
from tri.cluster.worker import calls


def stop_on_workers(run: Path, cluster: str) -> None:
    """Stop a run's builders. Their work stays on the workers, and a resume collects it."""
    key, keep_work = folder_key(run), True
    ask_all(cluster, lambda connection, worker: connection.call(worker, calls.close_run, key, keep_work))
