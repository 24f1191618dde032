"""Communities in a graph

People belong to three clubs, but make most of their friends within their own group.
With no bounds, the cut runs between the groups. Within bounds, it finds the clubs.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from sklearn.neighbors import kneighbors_graph

from skfair.cluster import FairSpectralClustering

rng = np.random.default_rng(0)
clubs, groups = rng.integers(3, size=450), rng.choice(["a", "b"], 450)
places = np.c_[3.4 * clubs, 4.6 * (groups == "a")] + rng.normal(0, 0.8, (450, 2))
friends = kneighbors_graph(places, 8)

_, axes = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
for ax, (title, delta) in zip(axes, [("No bounds", None), ("Fair", 0.2)], strict=True):
    model = FairSpectralClustering(
        3, affinity="precomputed", delta=delta, random_state=0
    )
    labels = model.fit_predict(friends, sensitive_features=groups)
    links = places[np.transpose(friends.nonzero())]
    ax.add_collection(LineCollection(links, colors="silver", linewidths=0.4, zorder=0))
    for group, marker in ("a", "^"), ("b", "o"):
        own = groups == group
        ax.scatter(*places[own].T, c=plt.cm.tab10(labels[own]), marker=marker, s=16)
        ax.text(-2.9, places[own, 1].mean(), f"group {group}", rotation=90, va="center")
    ax.set(title=f"{title}: a cut of {model.normalized_cut_:.2f}")
    ax.set_axis_off()
plt.show()
