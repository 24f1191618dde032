"""Making an existing clusterer fair

``fair_assignment`` takes any costs: here, a mixture's negative log-densities.
"""

import numpy as np
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from skfair.cluster import fair_assignment
from skfair.datasets import make_identifiable_gaussians
from skfair.inspection import EmbeddingDisplay

X, _, groups = make_identifiable_gaussians(random_state=0)
mixture = GaussianMixture(2, random_state=0).fit(X)
parts = zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True)
costs = np.column_stack(
    [-np.log(w) - multivariate_normal(mean, cov).logpdf(X) for w, mean, cov in parts]
)
fair = fair_assignment(costs, sensitive_features=groups, delta=0.1)

for title, labels in ("The mixture", mixture.predict(X)), ("Made fair", fair.labels):
    display = EmbeddingDisplay.from_predictions(X, labels, sensitive_features=groups)
    display.figure_.suptitle(title)
