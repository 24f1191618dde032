"""A weighted survey

The answers have categories and gaps, and women were oversampled. The weights make the
segments fair for the population; those who withheld their sex are segmented too.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skfair.cluster import FairKMeans

rng, n_rows = np.random.default_rng(0), 3000
is_woman = rng.random(n_rows) < 0.7
survey = pd.DataFrame(
    {
        "age": rng.uniform(18, 80, n_rows),
        "hours": rng.normal(40 - 9 * is_woman, 8),
        "work": np.where(
            rng.random(n_rows) < 0.3 + 0.3 * is_woman, "public", "private"
        ),
        "sex": np.where(is_woman, "woman", "man"),
    }
).mask(rng.random((n_rows, 4)) < 0.05)
weights = np.where(is_woman, 500, 1200) * rng.lognormal(0, 0.3, n_rows)

prepare = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "hours"]),
    (OneHotEncoder(), ["work"]),
)
_, axes = plt.subplots(1, 2, figsize=(9, 3), sharex=True, layout="constrained")
for ax, (title, delta) in zip(axes, [("No bounds", None), ("Fair", 0.05)], strict=True):
    model = make_pipeline(
        prepare, FairKMeans(4, delta=delta, missing_groups="ignore", random_state=0)
    )
    segments = model.fit_predict(
        survey,
        fairkmeans__sensitive_features=survey["sex"],
        fairkmeans__sample_weight=weights,
    )
    shares = pd.crosstab(
        segments, survey["sex"], weights, aggfunc="sum", normalize="index"
    )
    shares.plot.barh(ax=ax, stacked=True, legend=False, xlim=(0, 1))
    ax.set(title=title, xlabel="share of the population", ylabel="segment")
plt.figlegend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2)
plt.show()
