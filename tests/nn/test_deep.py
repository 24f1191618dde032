import pickle

import numpy as np
import pytest
import torch
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from skfair.cluster import AdversarialFairClustering, FairFrechetClustering
from skfair.datasets import make_fair_blobs
from skfair.metrics import identifiability_score, matched_accuracy_score
from skfair.nn import ResNetFeatures, _device, _trainer
from tests.oracles import violation

QUICK = {"n_clusters": 3, "max_epochs": 1, "random_state": 0}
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
    model = FairFrechetClustering(4, max_epochs=5, random_state=0).fit(
        X[kept], sensitive_features=groups[kept]
    )
    assert matched_accuracy_score(y[kept], model.labels_) > 0.98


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
@pytest.mark.parametrize("method", [{}, {"objective": "paper"}, None])
def test_device_discipline_without_a_gpu(digits, monkeypatch, shape, method):
    """A tensor with no device lands on "meta" and fails; streaming changes nothing."""
    X, groups = digits[0][:100], digits[2][:100]
    kind = AdversarialFairClustering if method is None else FairFrechetClustering
    model = kind(**QUICK, **(method or {}), image_shape=shape, device="cpu")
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


def test_resnet_features_from_a_folder(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    network = ResNetModel(
        ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    ).eval()
    network.save_pretrained(tmp_path)
    images = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)
    standard = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = (
        network(torch.tensor(standard).float().permute(0, 3, 1, 2))
        .pooler_output.detach()
        .flatten(1)
    )
    for X in images.reshape(5, -1), images.reshape(5, -1) / 255:
        encoder = ResNetFeatures(
            (32, 32, 3), model=tmp_path, size=32, device="cpu"
        ).fit(X)
        assert_allclose(
            pickle.loads(pickle.dumps(encoder)).transform(X), expected, atol=1e-4
        )
    with pytest.raises(ValueError, match="Pixels must run from 0 to 1"):
        encoder.transform(X * 255)
