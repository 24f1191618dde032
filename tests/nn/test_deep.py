import pickle
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from skfair.cluster import (
    AdversarialFairClustering,
    FairFrechetClustering,
    FairoidClustering,
)
from skfair.datasets import make_fair_blobs
from skfair.metrics import identifiability_score, matched_accuracy_score
from skfair.nn import _device, _trainer
from tests.oracles import violation
from tests.samples import class_of_one_group, two_pure_batches

QUICK = {"n_clusters": 3, "max_epochs": 1, "random_state": 0}
KINDS = [
    FairFrechetClustering,
    partial(FairFrechetClustering, objective="paper"),
    AdversarialFairClustering,
    FairoidClustering,
]
GPUS = [
    pytest.param(name, marks=pytest.mark.skipif(not found, reason=f"no {name} device"))
    for name, found in [
        ("cuda", torch.cuda.is_available()),
        ("mps", torch.backends.mps.is_available()),
    ]
]


@pytest.fixture
def digits():
    """Three digits, every other image a negative."""
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, [0, 4, 7])], y[np.isin(y, [0, 4, 7])]
    groups = np.arange(len(y)) % 2
    return np.where(groups[:, None], 16 - X, X), y, groups


@pytest.mark.slow
def test_weight_hides_the_group_and_keeps_the_detail():
    X, y, groups = make_fair_blobs(
        2500, 6, groups=[2, 1], group_shift=3, random_state=0
    )
    aucs = []
    for weight in 0, 1:
        model = FairFrechetClustering(3, fairness_weight=weight, random_state=0)
        Z = model.fit_transform(X, sensitive_features=groups)
        aucs.append(identifiability_score(Z, sensitive_features=groups))
    assert aucs[0] > 0.95
    assert aucs[1] < 0.6
    assert_allclose(np.cov(Z[:, 2:].T), np.eye(6), atol=0.01)
    assert matched_accuracy_score(y, model.predict(X)) > 0.99
    cells = 2 * y + groups
    within = X - np.array([X[cells == cell].mean(axis=0) for cell in range(6)])[cells]
    assert LinearRegression().fit(Z, within).score(Z, within) > 0.7
    assert (
        np.square(model.inverse_transform(Z, sensitive_features=groups) - X).mean()
        < 0.3
    )
    assert_array_equal(model.predict_proba(X).argmax(axis=1), model.labels_)


def test_unequal_clusters():
    X, y, groups = make_fair_blobs(
        3000, 10, n_clusters=4, group_shift=8, cluster_std=2, random_state=0
    )
    kept = np.random.default_rng(0).random(3000) < np.array([1, 0.3, 0.1, 0.05])[y]
    model = FairFrechetClustering(4, max_epochs=3, random_state=0).fit(
        X[kept], sensitive_features=groups[kept]
    )
    assert matched_accuracy_score(y[kept], model.labels_) > 0.98


@pytest.mark.parametrize("sample", [class_of_one_group, two_pure_batches])
def test_a_real_difference_in_make_up_stays(sample):
    X, y, groups = sample()
    model = FairFrechetClustering(y.max() + 1, max_epochs=3, random_state=0)
    labels = model.fit_predict(X, sensitive_features=groups)
    assert matched_accuracy_score(y, labels) > 0.995
    assert model.predict_proba(X).max(axis=1).mean() > 0.95


def test_confidence_is_low_on_noise():
    X = np.random.default_rng(0).normal(size=(400, 20))
    model = FairFrechetClustering(3, max_epochs=2, random_state=0)
    model.fit(X, sensitive_features=np.arange(400) % 2)
    assert model.predict_proba(X).max(axis=1).mean() < 0.65


def test_a_rare_flag_does_not_take_a_cluster():
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=600), rng.normal(size=(600, 3))
    X[:, 0] += 4 * y
    X[:, 2] = (rng.random(600) < 0.05) * rng.normal(2000, 300, 600)
    labels = FairFrechetClustering(2, max_epochs=2, random_state=0).fit_predict(
        X, sensitive_features=np.arange(600) % 2
    )
    assert matched_accuracy_score(y, labels) > 0.95


def test_sparse_rows():
    rng = np.random.default_rng(0)
    y, groups = rng.integers(3, size=300), rng.integers(2, size=300)
    rates = 0.02 + 0.3 * (rng.random((3, 1000)) < 0.1)[y]
    X = sparse.csr_array(
        rng.poisson(rates + 0.3 * (rng.random((2, 1000)) < 0.1)[groups])
    )
    model = FairFrechetClustering(3, max_epochs=2, random_state=0)
    Z = model.fit_transform(X, sensitive_features=groups)
    assert matched_accuracy_score(y, model.labels_) > 0.98
    assert_allclose(model.transform(X.toarray()), Z, atol=1e-3)
    assert_allclose(model.predict_proba(X), model.predict_proba(X.toarray()), atol=1e-3)
    assert model.inverse_transform(Z).shape == X.shape

    narrow, model = X[:, :50], FairFrechetClustering(**QUICK)
    assert_array_equal(
        model.fit_transform(narrow, sensitive_features=groups),
        model.fit_transform(narrow.toarray(), sensitive_features=groups),
    )


def test_fairoids_end_equally_far_from_each_centre(blobs):
    X, groups = blobs
    gaps = []
    for weight in 0, 1:
        model = FairoidClustering(3, fairness_weight=weight, random_state=0)
        Z = model.fit_transform(X, sensitive_features=groups)
        first, second = (
            np.linalg.norm(model.cluster_centers_ - Z[groups == g].mean(axis=0), axis=1)
            for g in (0, 1)
        )
        gaps.append(np.abs((first - second) / (first + second)).mean())
    assert gaps[1] < gaps[0] / 4


@pytest.mark.slow
def test_images_and_their_negatives(digits):
    X, y, groups = digits
    model = FairFrechetClustering(
        3, image_shape=(8, 8), max_epochs=4, delta=0.02, random_state=0
    )
    model.fit(X, sensitive_features=groups)
    assert matched_accuracy_score(y, model.labels_) > 0.9
    assert violation(model.labels_, groups, 3, delta=0.02) < 1e-6
    with pytest.raises(ValueError, match="decides by group"):
        model.predict(X)
    images, labels = model.sample(200)
    assert (images[::2].mean(axis=1) < 8).all()
    assert (images[1::2].mean(axis=1) > 8).all()
    assert (
        np.mean(model.predict(images, sensitive_features=np.arange(200) % 2) == labels)
        > 0.9
    )


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("shape", [None, (8, 8)])
def test_encoder_is_copied(digits, frozen, shape):
    X, _, groups = digits
    encoder = nn.Sequential(
        nn.Flatten(), nn.Linear(64, 9), nn.BatchNorm1d(9), nn.Dropout(0.1)
    )
    before, state = (
        _device.export_weights(encoder.requires_grad_(not frozen)),
        torch.get_rng_state(),
    )
    model = FairFrechetClustering(**QUICK, encoder=encoder, image_shape=shape)
    Z = model.fit_transform(X, sensitive_features=groups)
    assert state.equal(torch.get_rng_state())
    assert encoder.training
    for name, weights in _device.export_weights(encoder).items():
        assert_array_equal(weights, before[name])
        assert (
            np.array_equal(model._model["weights"][f"user.encoder.{name}"], weights)
            == frozen
        )
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), Z)
    assert_array_equal(model.fit_transform(X, sensitive_features=groups), Z)


@pytest.mark.parametrize(
    ("sampler", "share"), [("auto", 0.5), (RandomUnderSampler(), 0.5), (None, 0.1)]
)
def test_sampler_sets_the_groups_of_an_epoch(sampler, share):
    groups = (np.arange(1000) < 100).astype(int)
    session = _trainer.Session(
        groups, sampler, 1, 8, 1e-3, torch.device("cpu"), np.random.default_rng(0), 0
    )
    assert groups[session.draw(5000)].mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"learning_rate": 1e30}, FloatingPointError, "Lower learning_rate"),
        ({"image_shape": (8, 9)}, ValueError, "72 values, but X has 64"),
        ({"image_shape": (1, 8, 8)}, ValueError, "channels first"),
        ({"device": "cuda:99"}, ValueError, "not available"),
        ({"sampler": SMOTE()}, ValueError, "makes new rows"),
    ],
)
def test_errors_say_what_to_change(digits, options, error, message):
    with pytest.raises(error, match=message):
        FairFrechetClustering(**QUICK, **options).fit(
            digits[0], sensitive_features=digits[2]
        )


@pytest.mark.parametrize(
    ("raised", "seen", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (torch.OutOfMemoryError("CUDA out of memory"), MemoryError, "batch_size=256"),
    ],
)
def test_interrupted_fit_looks_unfitted(blobs, monkeypatch, raised, seen, message):
    def interrupt(*_):
        raise raised

    monkeypatch.setattr(_trainer._Net, "infer", interrupt)
    model = FairFrechetClustering(**QUICK)
    with pytest.raises(seen, match=message):
        model.fit(blobs[0], sensitive_features=blobs[1])
    with pytest.raises(NotFittedError):
        model.predict(blobs[0])


class NoHostSync(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not any(
            word in str(function) for word in ("local_scalar", "nonzero", "unique")
        )
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("shape", [None, (8, 8)])
@pytest.mark.parametrize("kind", KINDS)
def test_device_discipline_without_a_gpu(digits, monkeypatch, shape, kind):
    """A tensor with no device lands on "meta" and fails; streaming changes nothing."""
    X, groups = digits[0][:100], digits[2][:100]
    model = kind(**QUICK, image_shape=shape, device="cpu")
    expected = model.fit_transform(X, sensitive_features=groups)
    step = _trainer._Net.infer

    def guarded(*args):
        with NoHostSync():
            return step(*args)

    monkeypatch.setattr(_trainer._Net, "infer", guarded)
    monkeypatch.setattr(_device, "_free_memory", lambda device: 0)
    with torch.device("meta"):
        assert_array_equal(model.fit_transform(X, sensitive_features=groups), expected)
    assert_array_equal(model.set_params(device="cuda:99").transform(X), expected)


@pytest.mark.parametrize("device", GPUS)
def test_gpu_model_predicts_on_a_cpu(digits, device):
    X, y, groups = digits
    model = FairFrechetClustering(3, image_shape=(8, 8), device=device, random_state=0)
    model.fit(X, sensitive_features=groups)
    labels = pickle.loads(pickle.dumps(model)).set_params(device="cpu").predict(X)
    assert np.mean(labels == model.labels_) > 0.99
    assert matched_accuracy_score(y, labels) > 0.9


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda device")
@pytest.mark.parametrize("shape", [None, (8, 8)])
@pytest.mark.parametrize("kind", KINDS)
def test_cuda_repeats_a_fit_whether_or_not_rows_are_streamed(
    digits, monkeypatch, shape, kind
):
    X, _, groups = digits
    model = kind(**QUICK, image_shape=shape, device="cuda")
    expected = model.fit_transform(X, sensitive_features=groups)
    monkeypatch.setattr(_device, "_free_memory", lambda device: 0)
    assert_array_equal(model.fit_transform(X, sensitive_features=groups), expected)
    on_cpu = model.set_params(device="cpu").transform(X)
    assert_allclose(on_cpu, expected, atol=1e-3)


def test_bfloat16_is_asked_of_the_chosen_card(monkeypatch):
    current, asked = ["cuda:0"], []

    @contextmanager
    def select(device):
        current.append(str(device))
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", select)
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda **_: asked.append(current[-1])
    )
    _device.mixed_precision(torch.device("cuda:1"))
    assert asked == ["cuda:1"]


def test_cudnn_is_exact_only_for_the_while():
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.allow_tf32
    with _device.exact_convolutions(torch.device("cuda")):
        assert (cudnn.deterministic, cudnn.allow_tf32) == (True, False)
    assert (cudnn.deterministic, cudnn.allow_tf32) == before
