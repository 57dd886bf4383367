"""Attempts on the workers of a Dask cluster. The graph, the journal, the gate and landing stay in the dispatcher.

To follow one attempt, read `runner`, `reservations` and `link`, and then `worker/run` and `worker/attempt`, which run
on the worker. What passes between the two sides is in `messages`.
"""

from tri import __version__


def version() -> str:
    """Every release has this function here, so that any dispatcher can ask what another machine has."""
    return __version__
