"""Single-cell batches

Without ``delta``, a cell type may be more common in one lab than in another.
"""

import numpy as np
from sklearn.decomposition import PCA

from skfair.cluster import FairFrechetClustering
from skfair.inspection import EmbeddingDisplay

# Simulated counts: four cell types of unequal size, measured in three labs.
rng = np.random.default_rng(0)
kind, lab = rng.choice(4, 900, p=[0.5, 0.25, 0.15, 0.1]), rng.integers(3, size=900)
effects = rng.normal(0, 0.4, (4, 200))[kind] + rng.normal(0, 0.6, (3, 200))[lab]
X = PCA(20, random_state=0).fit_transform(np.log1p(rng.poisson(3 * np.exp(effects))))
labs = np.array(["lab A", "lab B", "lab C"])[lab]

model = FairFrechetClustering(4, random_state=0).fit(X, sensitive_features=labs)

options = {"sensitive_features": labs, "max_samples": 500}
EmbeddingDisplay.from_predictions(X, model.labels_, **options).figure_.suptitle("PCA")
EmbeddingDisplay.from_estimator(model, X, **options).figure_.suptitle("Embedding")
