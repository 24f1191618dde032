"""Loaders for the image sets on which deep fair clustering is usually measured."""

import gzip
import zipfile
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.utils import Bunch

from skfair._utils._sklearn import Interval, StrOptions, validate_params
from skfair._utils._typing import Array
from skfair.datasets._describe import describe
from skfair.datasets._download import DataHome, Remote, has_sha256

_SPLIT = {"subset": [StrOptions({"train", "test"})]}
_MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_USPS_URL = "https://hastie.su.domains/ElemStatLearn/datasets/"
_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": (
        "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
    ),
    "train-labels-idx1-ubyte.gz": (
        "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
    ),
    "t10k-images-idx3-ubyte.gz": (
        "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
    ),
    "t10k-labels-idx1-ubyte.gz": (
        "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
    ),
    "zip.train.gz": "66ebf231ab51f2cf6ac1a892d0f98ccffee1079d7a5db638c1f11f366046ca16",
    "zip.test.gz": "8dacc3c6e136af6c3488de9e5113a7daf140c8c2f1f0b61c54ee02f03f1a962f",
}
_N_FACES = 12_995


@validate_params(_SPLIT, prefer_skip_nested_validation=True)
def fetch_mnist_usps(
    *,
    subset: str = "train",
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load handwritten digits from two sources, MNIST and USPS, which are the groups.

    USPS is resized from 16 x 16 to 28 x 28. MNIST is by LeCun, Cortes and Burges, and
    USPS by Hull (1994).

    Parameters
    ----------
    subset : {"train", "test"}, default="train"
        "train" has 60,000 + 7,291 images, and "test" 10,000 + 2,007.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : ndarray of shape (n_samples, n_pixels)
            One flattened float32 image in each row, with values from 0 to 1.
        image_shape : tuple of int
            (28, 28).
        target : ndarray of shape (n_samples,)
            The digit.
        sensitive_features : ndarray of shape (n_samples,)
            The source, "MNIST" or "USPS".
        frame : DataFrame
            The last two, as the columns "target" and "group".
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_reverse_mnist : Digits whose two groups are of equal size.

    References
    ----------
    LeCun, Y., Cortes, C. and Burges, C. J. C. The MNIST database of handwritten digits.

    Hull, J. J. (1994). A database for handwritten text recognition research. IEEE
    Transactions on Pattern Analysis and Machine Intelligence, 16(5).

    Examples
    --------
    Pass ``image_shape`` to a deep estimator, or use it to get the images back.

    >>> from skfair.datasets import fetch_mnist_usps
    >>> digits = fetch_mnist_usps(subset="test")
    >>> usps = digits.data[digits.sensitive_features == "USPS"]
    >>> usps.reshape(-1, *digits.image_shape).shape
    (2007, 28, 28)
    """
    mnist, digits = _mnist(subset, data_home, download_if_missing)
    path = _fetch("usps", _USPS_URL, f"zip.{subset}.gz", data_home, download_if_missing)
    table = np.loadtxt(path, np.float32)
    small = (table[:, 1:].reshape(-1, 16, 16) + 1) / 2
    usps = np.stack([_resize(Image.fromarray(image), 28) for image in small])
    return _bunch(
        np.concatenate([mnist, usps.clip(0, 1)]),
        np.r_[digits, table[:, 0].astype(int)],
        np.repeat(["MNIST", "USPS"], [len(mnist), len(usps)]),
        fetch_mnist_usps.__doc__,
    )


@validate_params(_SPLIT, prefer_skip_nested_validation=True)
def fetch_reverse_mnist(
    *,
    subset: str = "train",
    data_home: DataHome = None,
    download_if_missing: bool = True,
) -> Bunch:
    """Load the MNIST digits followed by their negatives, which are the other group.

    MNIST is by LeCun, Cortes and Burges.

    Parameters
    ----------
    subset : {"train", "test"}, default="train"
        "train" has 120,000 images, and "test" 20,000.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : ndarray of shape (n_samples, n_pixels)
            One flattened float32 image in each row, with values from 0 to 1.
        image_shape : tuple of int
            (28, 28).
        target : ndarray of shape (n_samples,)
            The digit.
        sensitive_features : ndarray of shape (n_samples,)
            "original" or "inverted".
        frame : DataFrame
            The last two, as the columns "target" and "group".
        DESCR : str
            A description of the data.

    See Also
    --------
    fetch_mnist_usps : Digits from two real sources.

    References
    ----------
    LeCun, Y., Cortes, C. and Burges, C. J. C. The MNIST database of handwritten digits.

    Examples
    --------
    Brightness alone tells the groups apart, so plain clusters of pixels follow them.

    >>> from skfair.datasets import fetch_reverse_mnist
    >>> digits = fetch_reverse_mnist(subset="test")
    >>> is_bright = digits.data.mean(axis=1) > 0.5
    >>> bool((is_bright == (digits.sensitive_features == "inverted")).all())
    True
    """
    images, digits = _mnist(subset, data_home, download_if_missing)
    return _bunch(
        np.concatenate([images, 1 - images]),
        np.tile(digits, 2),
        np.repeat(["original", "inverted"], len(images)),
        fetch_reverse_mnist.__doc__,
    )


@validate_params(
    {"size": [Interval(Integral, 1, None, closed="left")]},
    prefer_skip_nested_validation=True,
)
def fetch_mtfl(
    *, size: int = 64, data_home: DataHome = None, download_if_missing: bool = True
) -> Bunch:
    """Load MTFL: 12,995 faces. The group is glasses or none, and the target is gender.

    Zhang, Luo, Loy and Tang (2014). It shows real people and is for research only.

    Parameters
    ----------
    size : int, default=64
        The side of the images in pixels. ``data`` takes 640 MB at 64, 2.6 GB at 128.
    data_home : str or path-like, default=None
        The folder that keeps the files. By default it is the ``SKFAIR_DATA``
        environment variable, or else ``~/skfair_data``.
    download_if_missing : bool, default=True
        If False, a missing file raises ``FileNotFoundError`` and is not downloaded.

    Returns
    -------
    dataset : sklearn.utils.Bunch
        A dictionary with these attributes.

        data : ndarray of shape (n_samples, n_pixels)
            One flattened float32 image in each row, with values from 0 to 1.
        image_shape : tuple of int
            (size, size, 3).
        target : ndarray of shape (n_samples,)
            "male" or "female".
        sensitive_features : ndarray of shape (n_samples,)
            "glasses" or "no glasses".
        frame : DataFrame
            The last two, as the columns "target" and "group".
        DESCR : str
            A description of the data.

    See Also
    --------
    skfair.nn.ResNetFeatures : Features of photographs, from a pretrained network.

    References
    ----------
    Zhang, Z., Luo, P., Loy, C. C. and Tang, X. (2014). Facial landmark detection by
    deep multi-task learning. ECCV.

    Examples
    --------
    Few of the faces wear glasses.

    >>> from skfair.datasets import fetch_mtfl
    >>> faces = fetch_mtfl(size=8)
    >>> faces.frame["group"].value_counts().to_dict()
    {'no glasses': 11346, 'glasses': 1649}
    """
    path = _MTFL.fetch(data_home, download_if_missing)
    faces = _list_faces(path)
    images = np.empty((len(faces), size, size, 3), np.float32)
    with zipfile.ZipFile(path) as archive:
        for row, member in enumerate(faces["member"]):
            with archive.open(member) as file, Image.open(file) as image:
                images[row] = _resize(image.convert("RGB"), size) / 255
    return _bunch(
        images,
        np.where(faces["gender"] == 1, "male", "female"),
        np.where(faces["glasses"] == 1, "glasses", "no glasses"),
        fetch_mtfl.__doc__,
    )


def _list_faces(path: Path) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        listing = [name for name in archive.namelist() if name.endswith("training.txt")]
        top = min(listing, key=len).removesuffix("training.txt")
        faces = pd.concat(
            pd.read_csv(archive.open(top + name), sep=r"\s+", header=None)
            for name in ("training.txt", "testing.txt")
        )
    members = top + faces[0].str.replace("\\", "/")
    return faces.assign(member=members, gender=faces[11], glasses=faces[13])


def _check_faces(path: Path) -> None:
    # No checksum is published.
    if (found := len(_list_faces(path))) != _N_FACES:
        raise ValueError(f"it lists {found:,} faces, not {_N_FACES:,}")


_MTFL = Remote(
    "mtfl",
    "MTFL.zip",
    "http://mmlab.ie.cuhk.edu.hk/projects/TCDCN/data/MTFL.zip",
    _check_faces,
)


def _fetch(folder: str, url: str, name: str, home: DataHome, download: bool) -> Path:
    remote = Remote(folder, name, url + name, has_sha256(_CHECKSUMS[name]))
    return remote.fetch(home, download)


def _mnist(subset: str, home: DataHome, download: bool) -> tuple[Array, Array]:
    def read(name: str, header: int) -> Array:
        prefix = "train" if subset == "train" else "t10k"
        path = _fetch("mnist", _MNIST_URL, f"{prefix}-{name}-ubyte.gz", home, download)
        return np.frombuffer(
            gzip.decompress(path.read_bytes()), np.uint8, offset=header
        )

    images = read("images-idx3", 16).reshape(-1, 28, 28) / np.float32(255)
    return images, read("labels-idx1", 8).astype(int)


def _resize(image: Image.Image, size: int) -> Array:
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR))


def _bunch(images: Array, target: Array, groups: Array, docstring: str | None) -> Bunch:
    return Bunch(
        data=images.reshape(len(images), -1),
        image_shape=images.shape[1:],
        target=target,
        sensitive_features=groups,
        frame=pd.DataFrame({"target": target, "group": groups}),
        DESCR=describe(docstring),
    )
