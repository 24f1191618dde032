"""Networks, losses and training for the deep estimators; the only user of torch."""

from skfair.nn._resnet import ResNetFeatures

__all__ = ["ResNetFeatures"]
