"""The side that runs in a `dask worker` process."""
