"""Attempts on the workers of a Dask cluster. The graph, the journal, the gate and landing stay in the dispatcher.

In the dispatcher: preflight, runner -> fleet and seats -> link -> connection.
On each worker:    worker -> outpost -> errand, in its quarters.
What passes between them is in `messages`.
"""
