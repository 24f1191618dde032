"""Groups, counts, chunks of rows and distances, in memory or on Dask."""
