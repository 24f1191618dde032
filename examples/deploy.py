"""From a search to a database

The query labels new customers inside SQLite, and the clusters stay fair there.
"""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skfair.cluster import FairKMeans
from skfair.export import to_sql
from skfair.inspection import CompositionDisplay
from skfair.metrics import impact_ratio_scorer
from skfair.model_selection import BestFairEnough, GroupsFromColumns

# Simulated customers, whose spending depends on their sex.
rng = np.random.default_rng(0)
sex = rng.choice(["female", "male"], 12_000)
customers = pd.DataFrame(
    {
        "age": rng.integers(18, 80, len(sex)),
        "spend": rng.normal(np.where(sex == "male", 60, 40), 15),
        "plan": rng.choice(["basic", "plus", "family"], len(sex)),
        "sex": sex,
    }
)
known, new = customers[:6000], customers[6000:]

pipeline = make_pipeline(
    make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler()),
    FairKMeans(4, random_state=0),
)
search = GridSearchCV(
    GroupsFromColumns(pipeline, "sex"),
    {"estimator__fairkmeans__min_impact_ratio": [0.7, 0.85, 0.95]},
    scoring={"ratio": impact_ratio_scorer, "cost": lambda model, X: model.score(X)},
    refit=BestFairEnough(quality="cost", fairness="ratio", at_least=0.8),
    cv=2,
).fit(known)

query = to_sql(search, table="customers", dialect="sqlite")
with closing(sqlite3.connect(":memory:")) as database:
    new.to_sql("customers", database, index=False)
    labelled = pd.read_sql(query, database)

print(labelled.head())
agree = (labelled["cluster"] == search.predict(new)).sum()
print(f"The database agrees with predict on {agree:,} of {len(new):,} rows.")
CompositionDisplay.from_predictions(
    labelled["cluster"], sensitive_features=labelled["sex"]
)
