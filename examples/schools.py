"""Schools on a map

Pupils go to near schools within each school's capacity, a longest trip, and bounds on
its share of low-income pupils, who live mostly in the west and are drawn as crosses.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist

from skfair.cluster import fair_assignment

rng = np.random.default_rng(0)
homes = rng.uniform(0, 10, (1500, 2))
income = np.where(rng.random(1500) < 0.55 - 0.04 * homes[:, 0], "low", "other")
schools = np.array([[2, 2], [2, 8], [5, 5], [8, 2], [8, 8]])
capacities = [250, 300, 450, 300, 300]

km = cdist(homes, schools)
fair = fair_assignment(
    np.where(km <= 6, km, np.inf),
    sensitive_features=income,
    bounds={"low": (0.32, 0.40)},
    size_max=capacities,
)

_, axes = plt.subplots(1, 2, figsize=(9, 4.6), layout="constrained")
plans = {"The nearest school": km.argmin(axis=1), "Within the rules": fair.labels}
for ax, (title, labels) in zip(axes, plans.items(), strict=True):
    for group, marker in ("low", "x"), ("other", "."):
        own = income == group
        colors = plt.cm.tab10(labels[own])
        ax.scatter(*homes[own].T, c=colors, marker=marker, s=14, linewidths=0.8)
    for school, place in enumerate(schools):
        low = income[labels == school] == "low"
        text = f"{len(low)} pupils\n{low.mean():.0%} low income"
        box = {"facecolor": "white", "edgecolor": plt.cm.tab10(school)}
        ax.text(*place, text, ha="center", va="center", size=8, bbox=box)
    trip = km[np.arange(len(km)), labels].mean()
    ax.set(title=f"{title}: {trip:.2f} km on average", xticks=[], yticks=[])
plt.show()
