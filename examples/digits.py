"""Digits across sources

Pixels separate the two sources. The embedding mixes them.
"""

import numpy as np

from skfair.cluster import FairFrechetClustering
from skfair.datasets import fetch_mnist_usps
from skfair.inspection import EmbeddingDisplay, TrainingCurveDisplay

digits = fetch_mnist_usps(subset="test")
# Four digits and short training, so that this takes seconds.
rows = np.flatnonzero(digits.target < 4)[-1600:]
X, source = digits.data[rows], digits.sensitive_features[rows]

model = FairFrechetClustering(4, image_shape=(28, 28), max_epochs=4, random_state=0)
model.fit(X, sensitive_features=source)

options = {"sensitive_features": source, "max_samples": 500}
EmbeddingDisplay.from_predictions(X, model.labels_, **options).figure_.suptitle(
    "Pixels"
)
EmbeddingDisplay.from_estimator(model, X, **options).figure_.suptitle("Embedding")
TrainingCurveDisplay.from_estimator(model)
