"""Degenerate data and groups: the right answer, or an error that names the cause."""

import os
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

import skfair
from skfair.cluster import FairKMeans, FairletClustering
from skfair.datasets import make_fair_blobs
from skfair.exceptions import InfeasibleConstraintsError
from skfair.metrics import fair_frechet_distance
from tests.estimators import ALL, DEFAULTS, is_deep, name, predicts
from tests.oracles import violation

_rng = np.random.default_rng(0)
_X, _GROUPS = _rng.normal(size=(60, 3)), np.arange(60) % 2
CASES = {
    "one row": (_X[:1], [0], 1),
    "k = 1": (_X, _GROUPS, 1),
    "k = n, one group": (_X[:6], [0] * 6, 6),
    "k = n": (_X[:6], _GROUPS[:6], 6),
    "equal rows": (np.ones((60, 3)), _GROUPS, 3),
    "two distinct rows": (np.c_[_GROUPS, _GROUPS], _GROUPS, 4),
    "constant column": (np.c_[_X, np.full(60, 7)], _GROUPS, 3),
    "one column": (_X[:, :1], _GROUPS, 3),
    "integers": ((_X * 3).astype(int), _GROUPS, 3),
    "booleans": (_X > 0, _GROUPS.astype(bool), 3),
    "float32": (_X.astype(np.float32) + 1000, _GROUPS, 3),
    "far outlier": (np.r_[_X[1:], [[1e7, 0, 0]]], _GROUPS, 3),
    "groups far apart": (_X + 1e4 * _GROUPS[:, None], _GROUPS, 3),
    "group of one": (_X, np.arange(60) == 0, 3),
    "mixed labels": (_X, ["é", 1] * 30, 3),
}
NO_FAIRLETS = {"k = n", "group of one"}


def fit(estimator, X, groups, **changes):
    return clone(estimator).set_params(**changes).fit(X, sensitive_features=groups)


@pytest.mark.parametrize("estimator", ALL, ids=name)
@pytest.mark.parametrize("case", CASES)
def test_degenerate_data(estimator, case):
    X, groups, k = CASES[case]
    if isinstance(estimator, FairletClustering) and case in NO_FAIRLETS:
        with pytest.raises(InfeasibleConstraintsError, match="must be in all"):
            fit(estimator, X, groups, n_clusters=k)
        return
    few = pytest.warns(ConvergenceWarning, match="distinct rows")
    with (
        few if predicts(estimator) and len(np.unique(X, axis=0)) < k else nullcontext()
    ):
        model = fit(estimator, X, groups, n_clusters=k)
    assert set(model.labels_) == set(range(k))
    if predicts(model):
        assert np.isfinite(model.transform(X)).all()
        assert set(model.predict(X, sensitive_features=groups)) <= set(range(k))
    if getattr(model, "delta", None):
        rule = {"min_impact_ratio": 0.8} if model.delta == "auto" else {"delta": 0.2}
        missed = violation(model.labels_, np.array(groups, str), k, **rule)
        assert missed == pytest.approx(model.max_violation_, abs=1e-6)
        assert missed < (1 if case in NO_FAIRLETS else 1e-6)


@pytest.mark.parametrize("estimator", ALL, ids=name)
def test_scale_and_offset_do_not_matter(estimator, blobs):
    X, groups = blobs
    expected = fit(estimator, X, groups).labels_
    for moved in X * 1e-8, X * 1e8, X + 1e9:
        agreement = adjusted_rand_score(fit(estimator, moved, groups).labels_, expected)
        assert agreement >= (0.9 if is_deep(estimator) else 1)


@pytest.mark.parametrize("estimator", DEFAULTS, ids=name)
def test_unusable_values_are_named(estimator):
    with pytest.raises(ValueError, match="NaN"):
        fit(estimator, np.where(_X > 2, np.nan, _X), _GROUPS)
    with pytest.raises(ValueError, match="too large"):
        fit(estimator, _X * 1e200, _GROUPS)
    if predicts(estimator):
        with pytest.raises(ValueError, match="too large"):
            fit(estimator, _X, _GROUPS).predict(_X * 1e200, sensitive_features=_GROUPS)
    with pytest.raises(ValueError, match="n_samples=2 should be >= n_clusters=3"):
        fit(estimator, _X[:2], [0, 1])


@pytest.mark.parametrize("estimator", [e for e in ALL if not is_deep(e)], ids=name)
def test_thread_count_does_not_matter(estimator, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    X, _, groups = make_fair_blobs(18_000, random_state=0)
    labels = []
    for n_threads in 1, 2:
        with threadpool_limits(n_threads):
            labels.append(fit(estimator, X, groups).labels_)
    assert_array_equal(*labels)


def test_memory_map_is_not_copied(blobs, tmp_path):
    np.save(tmp_path / "X.npy", blobs[0].astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = fit(FairKMeans(3), X, blobs[1])
    assert np.shares_memory(model._points(X), X)
    assert model.cluster_centers_.dtype == model.transform(X).dtype == np.float32


def run_script(script, **options):
    return subprocess.run(
        [sys.executable, "-c", script], timeout=200, **options
    ).returncode


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and rlimits")
def test_fork_limits_and_workers():
    script = """
import multiprocessing, resource, highspy, joblib, numpy as np, pytest
from skfair import cluster
from skfair._utils._sklearn import effective_n_threads
X, groups = np.random.default_rng(0).normal(size=(50_000, 2)), np.arange(50_000) % 2
def fit(_=None):
    model = cluster.FairKMeans(3, random_state=0)
    # Bounds this tight on so few rows take an integer program.
    tight = cluster.fair_assignment(
        X[:47, [0, 1, 0, 1]] ** [1, 1, 2, 2], sensitive_features=np.arange(47) % 3,
        delta=0.05, size_min=1,
    )
    return model.fit(X, sensitive_features=groups).inertia_, tight.cost
theirs = highspy.Highs()
theirs.silent(), theirs.setOptionValue("threads", 2), theirs.addVar(0, 1), theirs.run()
expected = fit()
assert theirs.run() == highspy.HighsStatus.kOk
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(fit).get(60) == expected
counts = joblib.Parallel(-1)(joblib.delayed(effective_n_threads)() for _ in range(2))
assert counts == [1, 1]

used = resource.getrusage(resource.RUSAGE_SELF)
resource.setrlimit(resource.RLIMIT_CPU, (int(used.ru_utime + used.ru_stime) + 10,) * 2)
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)
for kind in [getattr(cluster, n) for n in cluster.__all__ if "ssign" not in n]:
    for k, n_groups in (5000, 2), (500, 500):
        with pytest.raises(ValueError, match="past the limits"):
            kind(k).fit(X, sensitive_features=np.arange(len(X)) % n_groups)
"""
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    assert run_script(script, env=environment) == 0


def test_install_with_no_writable_cache(tmp_path):
    package = tmp_path / "skfair"
    shutil.copytree(
        Path(skfair.__file__).parent, package, ignore=lambda *_: ["__pycache__"]
    )
    # A file in the place of each cache folder stops even the root user.
    for folder in [package, *package.glob("*/")]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__")
    script = """
import os, skfair.metrics
assert skfair.__file__.startswith(os.getcwd())
X, groups = [[-1], [1], [-1], [1]], list("aabb")
assert skfair.metrics.fair_frechet_distance(X, [0] * 4, sensitive_features=groups) == 2
"""
    environment = os.environ | dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked
    )
    assert run_script(script, cwd=tmp_path, env=environment) == 0


@pytest.mark.parametrize("library", [pd, pl])
def test_text_columns_are_named(library):
    frame = library.DataFrame({"age": [1, 2, 3, 4], "sex": list("fmfm")})
    with pytest.raises(ValueError, match="columns 'sex' do not"):
        FairKMeans(2).fit(frame, sensitive_features="sex")
    with pytest.raises(ValueError, match="columns 'sex' do not"):
        fair_frechet_distance(frame, [0] * 4, sensitive_features=frame["sex"])
