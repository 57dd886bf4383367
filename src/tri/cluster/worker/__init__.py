"""The side that runs in a `dask worker` process. A dispatcher enters it through `calls`."""
