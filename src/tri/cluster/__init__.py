"""Attempts on the workers of a Dask cluster. The graph, the journal, the gate and landing stay in the dispatcher.

To follow one attempt, read `runner`, `fleet` and `link`, and then `worker/run` and `worker/attempt`, which run
on the worker. What passes between the two sides is in `messages`.
"""

from tri import __version__


def version() -> str:
    """This machine's version of tri. The function must never move, as a dispatcher of any version calls it."""
    return __version__
