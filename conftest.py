"""Settings for the tests and the doctests."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # without it, one estimator check is skipped
os.environ["MPLBACKEND"] = "agg"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
