import pickle

import numpy as np
import ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skfair import _pickles
from skfair._mixture._additive import fit_mixture
from skfair._mixture._transport import _gaussian_map
from skfair.datasets import make_fair_blobs
from skfair.exceptions import MissingSensitiveFeaturesWarning
from skfair.metrics import frechet_distance, matched_accuracy_score
from skfair.preprocessing import FrechetAligner
from tests.pickles import modules_named
from tests.samples import class_of_one_group, two_pure_batches


def align(X, groups, **options):
    aligner = FrechetAligner(**options, random_state=0)
    return aligner.fit_transform(X, sensitive_features=groups)


@pytest.mark.filterwarnings("ignore:.*without sensitive_features")
def test_scikit_learn_checks():
    estimator_checks.check_estimator(FrechetAligner(), on_skip=None)
    for check in "transformer_get_feature_names_out_pandas", "set_output_transform":
        getattr(estimator_checks, f"check_{check}")("FrechetAligner", FrechetAligner())


def test_mixture_tells_an_offset_from_a_difference_in_make_up():
    X, y, groups = two_pure_batches()
    mixture = fit_mixture(X, groups, 2, np.random.default_rng(0))
    assert matched_accuracy_score(y, mixture.posterior(X, groups)[0].argmax(1)) == 1
    assert_allclose(mixture.weights.max(axis=1), [0.5, 1, 1], atol=0.05)
    assert mixture.variance == pytest.approx(1, abs=0.05)


def test_gaussian_map_is_the_optimal_transport():
    source, target = (a @ a.T for a in np.random.default_rng(0).normal(size=(2, 4, 9)))
    origin = np.zeros(4)
    expected = ot.gaussian.bures_wasserstein_mapping(origin, origin, source, target)[0]
    assert_allclose(_gaussian_map(source, target), expected, atol=1e-8)


def test_means_and_covariances_match_on_new_rows():
    rng = np.random.default_rng(0)
    y, groups = rng.integers(3, size=6000), rng.integers(2, size=6000)
    warps = np.eye(5) + rng.normal(0, 0.3, (3, 2, 5, 5))
    X = np.einsum("ni,nij->nj", rng.normal(size=(6000, 5)), warps[y, groups])
    X += rng.normal(0, 8, (3, 5))[y] + rng.normal(size=(3, 2, 5))[y, groups]
    aligner = FrechetAligner(random_state=0).fit(X[::2], sensitive_features=groups[::2])
    given = {"sensitive_features": groups[1::2]}
    before, after = (
        frechet_distance(rows, y[1::2], **given)
        for rows in (X[1::2], aligner.transform(X[1::2], **given))
    )
    assert after < before / 5


@pytest.mark.parametrize("reference", [None, 0])
def test_a_class_of_one_group_stays(reference):
    X, y, groups = class_of_one_group()
    moves = np.linalg.norm(align(X, groups, reference=reference) - X, axis=1)
    assert moves[y == 3].mean() < 0.05 * moves[(y < 3) & (groups == 1)].mean()


def test_pure_batches_keep_their_classes():
    X, y, groups = two_pure_batches()
    labels = KMeans(2, random_state=0).fit_predict(align(X, groups))
    assert matched_accuracy_score(y, labels) == 1


def test_reference_stays_and_the_others_come_to_it(blobs):
    X, groups = blobs
    aligned = align(X, np.array(["a", "b"])[groups], reference="b")
    assert_array_equal(aligned[groups == 1], X[groups == 1])
    assert_allclose(aligned[groups == 0].mean(0), X[groups == 1].mean(0), atol=1)
    with pytest.raises(ValueError, match=r"reference='c' is not a group.*\[0, 1\]"):
        align(X, groups, reference="c")


def test_each_row_is_moved_alone_and_pickles_are_public(blobs):
    X, groups = blobs
    X.flags.writeable = False
    aligner = FrechetAligner(random_state=0).fit(X, sensitive_features=groups)
    stored = pickle.dumps(aligner)
    assert modules_named(stored) == {"skfair.preprocessing"}
    alone = pickle.loads(stored).transform(X[7:8], sensitive_features=groups[7:8])
    assert_allclose(alone, align(X, groups)[7:8])
    assert align(X.astype(np.float32), groups).dtype == np.float32
    assert_allclose(align(1e6 * X + 5, groups), 1e6 * align(X, groups) + 5, atol=100)


def test_a_pickle_from_a_newer_version_is_refused(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(_pickles, "FORMAT_VERSION", _pickles.FORMAT_VERSION + 1)
        stored = pickle.dumps(FrechetAligner())
    with pytest.raises(ValueError, match="Upgrade skfair"):
        pickle.loads(stored)


@pytest.mark.parametrize(
    "change",
    [
        lambda X, groups: (np.c_[X, X, np.ones(len(X)), groups], groups),
        lambda X, groups: (np.ones_like(X), groups),
        lambda X, groups: (X > 0, groups),
        lambda X, groups: (X[:, :1], np.arange(len(X)) == 0),
        lambda X, groups: (X[:2], [0, 1]),
        lambda X, groups: (np.tile(X[:30], 70), groups[:30]),
    ],
    ids=["redundant", "constant", "binary", "lone row", "two rows", "wide"],
)
def test_degenerate_rows_stay_in_range(blobs, change):
    X, groups = change(*blobs)
    assert np.abs(align(X, groups)).max() <= 2 * np.abs(X).max()


def test_one_group_is_not_moved(blobs):
    assert_allclose(align(blobs[0], np.zeros(240)), blobs[0], atol=1e-6)


def test_pipeline_routes_groups_and_keeps_columns(routing):
    X, y, groups = make_fair_blobs(600, 3, group_shift=20, random_state=0)
    frame = pd.DataFrame(X, columns=list("abc"))
    aligner = FrechetAligner(random_state=0).set_output(transform="pandas")
    pipeline = make_pipeline(aligner, KMeans(3, n_init=5, random_state=0))
    pipeline.fit(frame, sensitive_features=groups)
    labels = pipeline.predict(frame, sensitive_features=groups)
    assert matched_accuracy_score(y, labels) > 0.98
    assert pipeline[-1].feature_names_in_.tolist() == list("abc")


def test_groups_must_be_given_and_known(blobs):
    X, groups = blobs
    aligner = FrechetAligner().fit(X, sensitive_features=groups)
    with pytest.raises(ValueError, match="sensitive_features is required"):
        aligner.transform(X)
    with pytest.raises(ValueError, match="unseen in fit: 7"):
        aligner.transform(X[:1], sensitive_features=[7])
    with pytest.warns(MissingSensitiveFeaturesWarning):
        assert_array_equal(aligner.fit_transform(X), X)
    with pytest.raises(ValueError, match="Fit it again"):
        aligner.transform(X, sensitive_features=groups)
