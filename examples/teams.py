"""Teams that are alike

A class of 120 is split into 12 teams with the same mean grade and experience. Nobody is
the only woman in a team, two friends stay together, and two rivals are kept apart.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from skfair.cluster import FairAnticlustering

rng = np.random.default_rng(0)
people = pd.DataFrame({"grade": rng.normal(70, 12, 120), "years": rng.gamma(3, 1, 120)})
sex = rng.permutation(np.repeat(["woman", "man"], [18, 102]))

model = FairAnticlustering(12, min_if_present={"woman": 2}, random_state=0)
teams = model.fit_predict(
    scale(people), sensitive_features=sex, must_link=[(0, 1)], cannot_link=[(2, 3)]
)

_, axes = plt.subplots(2, 2, figsize=(9, 5), sharey="row", layout="constrained")
plans = {"Drawn by lot": rng.permutation(teams), "FairAnticlustering": teams}
for column, (title, labels) in zip(axes.T, plans.items(), strict=True):
    column[0].set(title=title)
    column[1].set(xlabel="team")
    for ax, name in zip(column, people, strict=True):
        for group, color in ("man", "silver"), ("woman", "tab:orange"):
            own = sex == group
            ax.scatter(labels[own], people[name][own], s=18, c=color, label=group)
        ax.plot(people[name].groupby(labels).mean(), "k_", ms=18, label="team's mean")
        ax.set(ylabel=name, xticks=range(12))
        ax.label_outer()
plt.figlegend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
plt.show()
