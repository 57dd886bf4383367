"""Builders on workers whose dispatcher has died."""

from pathlib import Path

from tri.cluster import worker
from tri.cluster.charter import key_for
from tri.cluster.preflight import ask_all


def stop_on_workers(run: Path, cluster: str) -> None:
    """Their work stays on the workers, and a resume collects it."""
    key, keep_work = key_for(run), True
    ask_all(cluster, lambda connection, member: connection.call(member, worker.close_outpost, key, keep_work))
