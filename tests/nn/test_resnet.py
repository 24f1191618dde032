import json
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.datasets import load_sample_image

from skfair.nn import ResNetFeatures


@pytest.fixture
def network(tmp_path):
    """A small ResNet, saved in `tmp_path`."""
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    network = ResNetModel(config).eval()
    network.save_pretrained(tmp_path)
    return network


def features(network, images):
    standard = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pooled = network(torch.tensor(standard).float().permute(0, 3, 1, 2)).pooler_output
    return pooled.detach().flatten(1)


IMAGES = np.random.default_rng(0).integers(256, size=(5, 32, 32, 3), dtype=np.uint8)


def test_features_from_a_folder(network, tmp_path):
    for X in IMAGES.reshape(5, -1), IMAGES.reshape(5, -1) / 255:
        encoder = ResNetFeatures((32, 32, 3), model=tmp_path, size=32, device="cpu")
        stored = pickle.dumps(encoder.fit(X))
        found = pickle.loads(stored).transform(X)
        assert_allclose(found, features(network, IMAGES), atol=1e-4)
    with pytest.raises(ValueError, match="Pixels must run from 0 to 1"):
        encoder.transform(X * 255)


def test_half_precision_checkpoint_and_an_absent_device(network, tmp_path):
    network.bfloat16().save_pretrained(tmp_path)
    encoder = ResNetFeatures((32, 32, 3), model=tmp_path, size=32, device="cuda:99")
    found = encoder.fit_transform(IMAGES.reshape(5, -1))
    assert_allclose(found, features(network.float(), IMAGES), atol=1e-4)


def test_images_are_cropped_as_the_model_says(network, tmp_path):
    settings = {"crop_pct": 0.875, "resample": 3, "size": 56}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    photo = load_sample_image("flower.jpg")
    X = photo.reshape(1, -1)
    encoder = ResNetFeatures(photo.shape, model=tmp_path, size=56, device="cpu").fit(X)
    cropped = np.array(Image.fromarray(photo).resize((95, 64)))[4:60, 19:75]
    assert_allclose(encoder.transform(X), features(network, cropped[None]), atol=0.01)

    whole = ResNetFeatures(**encoder.get_params() | {"crop": False}).fit_transform(X)
    assert np.abs(encoder.transform(X) - whole).max() > 0.01
    # As version 0.1.0 pickled it.
    del encoder.crop, encoder._cropping
    assert_allclose(encoder.transform(X), whole)
