import os

import pytest
from sklearn import config_context

from benchmarks.setups import load
from skfair.datasets import make_fair_blobs


@pytest.fixture
def real_data():
    """The benchmarks' loader of set-ups."""
    if not os.getenv("SKFAIR_DATA"):
        pytest.skip("SKFAIR_DATA does not name a data home")
    return load


@pytest.fixture
def blobs():
    """Rows and groups on which plain k-means is unfair."""
    X, _, groups = make_fair_blobs(240, 3, groups=[2, 1], group_shift=9, random_state=0)
    return X, groups


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield
