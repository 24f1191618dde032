"""Settings for the tests and the doctests."""

import doctest
import os
import sys

import pytest

_LEFT_OUT = ("torch", "onnxruntime")

os.environ["SCIPY_ARRAY_API"] = "1"  # without it, one estimator check is skipped
os.environ["MPLBACKEND"] = "agg"
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def pytest_runtest_setup(item):
    """The loaders' doctests need real data, and must not download it unasked."""
    examples = item.dtest.examples if isinstance(item, pytest.DoctestItem) else []
    if any("fetch_" in e.source for e in examples) and not os.getenv("SKFAIR_DATA"):
        pytest.skip("SKFAIR_DATA does not name a data home")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip what needs a package that `make test-newest` leaves out."""
    try:
        return (yield)
    except (ModuleNotFoundError, doctest.UnexpectedException) as raised:
        error = raised.exc_info[1] if hasattr(raised, "exc_info") else raised
        if isinstance(error, ModuleNotFoundError) and error.name in _LEFT_OUT:
            pytest.skip(f"{error.name} is not installed")
        raise
