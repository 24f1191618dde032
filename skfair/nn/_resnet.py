"""A pretrained ResNet as a scikit-learn transformer."""

import os
from collections.abc import Sequence
from numbers import Integral
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np
import torch
from PIL import Image
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from skfair._utils._progress import progress_bar
from skfair._utils._public import public
from skfair._utils._sklearn import Interval, fit_context
from skfair._utils._typing import Array, DataLike
from skfair.nn._device import (
    explain_out_of_memory,
    export_weights,
    import_weights,
    mixed_precision,
    pick_device,
)
from skfair.nn._images import as_images, check_image_shape, resize

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PIXEL_TYPES = [np.float32, np.uint8]


@public("skfair.nn")
class ResNetFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn images into the pooled features of a ResNet trained on ImageNet.

    It needs the ``pretrained`` extra. `fit` loads the weights and learns only the
    range of the pixels; a pickle holds the weights and needs no network.

    Parameters
    ----------
    image_shape : tuple
        (height, width) or (height, width, channels) of the flattened rows, with 1 or 3
        channels. Pixels run from 0 to 1, or from 0 to 255.
    model : str or path, default="microsoft/resnet-50"
        A name on the Hugging Face hub, or a folder saved by ``save_pretrained``.
    size : int, default=224
        The side to which images are resized. Time grows with its square.
    crop : bool, default=True
        Whether to prepare images as the model's own ``preprocessor_config.json`` says:
        resize the shorter side, and keep a central square. With False, or without that
        file, the whole image is squeezed into the square.
    batch_size : int, default=16
        How many images pass through the network at once.
    device : str, default="auto"
        "cpu", "cuda", "cuda:1" or "mps". "auto" takes a GPU if there is one, and an
        absent device is replaced by the CPU.
    verbose : int, default=0
        1 shows a progress bar.

    Attributes
    ----------
    white_ : float
        The value of a white pixel: 1 or 255.
    n_features_in_ : int
        The number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` was a frame whose column names are all strings.

    See Also
    --------
    skfair.cluster.FairFrechetClustering : Clusters such features, and hides the group.

    References
    ----------
    He, Zhang, Ren and Sun (2016). Deep residual learning for image recognition. CVPR.

    Examples
    --------
    Each row is one flattened image. The first fit downloads the weights.

    >>> from sklearn.datasets import load_sample_image
    >>> from skfair.nn import ResNetFeatures
    >>> photo = load_sample_image("flower.jpg")
    >>> encoder = ResNetFeatures(photo.shape)
    >>> encoder.fit_transform(photo.reshape(1, -1)).shape  # doctest: +SKIP
    (1, 2048)
    """

    _parameter_constraints: ClassVar = {
        "image_shape": [tuple, list],
        "model": [str, os.PathLike],
        "size": [Interval(Integral, 1, None, closed="left")],
        "crop": ["boolean"],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "device": [str],
        "verbose": ["verbose"],
    }

    # What a pickle of version 0.1.0 lacks.
    crop = False
    _cropping: tuple[float, str] | None = None

    def __init__(
        self,
        image_shape: Sequence[int],
        *,
        model: str | os.PathLike[str] = "microsoft/resnet-50",
        size: int = 224,
        crop: bool = True,
        batch_size: int = 16,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.image_shape = image_shape
        self.model = model
        self.size = size
        self.crop = crop
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: DataLike, y: Any = None) -> Self:
        """Load the weights, and note the range of the pixels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Flattened images, with the channels last.
        y : Ignored
            Not used.

        Returns
        -------
        self : ResNetFeatures
            The fitted transformer.
        """
        X = validate_data(self, X, dtype=_PIXEL_TYPES)
        if check_image_shape(self.image_shape, X.shape[1])[2] not in (1, 3):
            raise ValueError("ResNetFeatures needs images with 1 or 3 channels.")
        white = 255.0 if X.max() > 1.5 else 1.0
        _check_pixels(X, white)
        network = _transformers().ResNetModel.from_pretrained(self.model).float()
        self._cropping = _read_cropping(self.model) if self.crop else None
        self._config, self._weights = network.config.to_dict(), export_weights(network)
        self._n_features_out = network.config.hidden_sizes[-1]
        self.white_ = white
        return self

    def transform(self, X: DataLike) -> Array:
        """Return the features of each image.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Flattened images, with the range of pixels seen in :meth:`fit`.

        Returns
        -------
        features : ndarray of shape (n_samples, 2048)
            The last pooled layer. Other ResNets than ResNet-50 may have other widths.
        """
        check_is_fitted(self, "white_")
        X = validate_data(self, X, dtype=_PIXEL_TYPES, reset=False)
        _check_pixels(X, self.white_)
        shape = check_image_shape(self.image_shape, X.shape[1])
        device, library = pick_device(self.device, or_cpu=True), _transformers()
        with torch.device("meta"):
            network = library.ResNetModel(library.ResNetConfig.from_dict(self._config))
        import_weights(network, self._weights)
        network.to(device, torch.float32, memory_format=torch.channels_last).eval()
        mean, std = torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD], device=device)

        features = np.empty((len(X), self._n_features_out), np.float32)
        starts = range(0, len(X), self.batch_size)
        with (
            explain_out_of_memory(self.batch_size),
            torch.inference_mode(),
            progress_bar("Encoding", len(starts), self.verbose) as advance,
        ):
            for start in starts:
                rows = slice(start, start + self.batch_size)
                images = (
                    as_images(torch.tensor(X[rows]).to(device), shape) / self.white_
                )
                images = _square(images, self.size, self._cropping)
                images = (images - mean[:, None, None]) / std[:, None, None]
                with mixed_precision(device):
                    pooled = network(images).pooler_output
                features[rows] = pooled.flatten(1).float().cpu().numpy()
                advance()
        return features


def _read_cropping(model: str | os.PathLike[str]) -> tuple[float, str] | None:
    """The share of the shorter side that the model's preprocessing keeps, and how."""
    processors = _transformers().ImageProcessingMixin
    try:
        settings, _ = processors.get_image_processor_dict(model)
    except OSError:
        return None
    if "crop_pct" not in settings:
        return None
    is_bicubic = settings.get("resample") == Image.Resampling.BICUBIC
    return settings["crop_pct"], "bicubic" if is_bicubic else "bilinear"


def _square(images: Tensor, side: int, cropping: tuple[float, str] | None) -> Tensor:
    if cropping is None:
        return resize(images, (side, side))
    share, mode = cropping
    shorter, lengths = int(side / share), images.shape[2:]
    height, width = (length * shorter // min(lengths) for length in lengths)
    top, left = (height - side) // 2, (width - side) // 2
    images = resize(images, (height, width), mode).clamp(0, 1)
    return images[..., top : top + side, left : left + side]


def _check_pixels(X: Array, white: float) -> None:
    # Resampling overshoots a little.
    if X.min() < -0.1 * white or X.max() > 1.5 * white:
        raise ValueError(
            f"Pixels must run from 0 to {white:g}; these run from {X.min():g} to "
            f"{X.max():g}. Pass the images without standardising them."
        )


def _transformers() -> ModuleType:
    try:
        import transformers
    except ImportError as error:
        raise ImportError(
            "ResNetFeatures needs the 'pretrained' extra: pip install transformers."
        ) from error
    return transformers
