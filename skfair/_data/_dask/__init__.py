"""Dask collections as rows and groups. Imported only when one is passed."""
