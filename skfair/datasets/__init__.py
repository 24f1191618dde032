"""Real and synthetic data sets, each with its groups."""

from skfair.datasets._download import get_data_home
from skfair.datasets._generators import (
    make_fair_blobs,
    make_identifiable_gaussians,
    make_unidentifiable_gaussians,
)
from skfair.datasets._images import fetch_mnist_usps, fetch_mtfl, fetch_reverse_mnist
from skfair.datasets._tables import fetch_adult, fetch_bank, fetch_diabetes, fetch_har

__all__ = [
    "fetch_adult",
    "fetch_bank",
    "fetch_diabetes",
    "fetch_har",
    "fetch_mnist_usps",
    "fetch_mtfl",
    "fetch_reverse_mnist",
    "get_data_home",
    "make_fair_blobs",
    "make_identifiable_gaussians",
    "make_unidentifiable_gaussians",
]
