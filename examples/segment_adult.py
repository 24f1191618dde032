"""Segmenting Adult

Take the fairest segmentation within 5% more cost, and check it on new people.
"""

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfair.cluster import FairKMeans
from skfair.datasets import fetch_adult
from skfair.inspection import CompositionDisplay, TradeoffDisplay

train, test = fetch_adult(subset="train"), fetch_adult(subset="test")
columns = ["age", "education-num", "hours-per-week"]

display = TradeoffDisplay.from_estimator(
    make_pipeline(StandardScaler(), FairKMeans(8, random_state=0)),
    train.data[columns],
    sensitive_features=train.sensitive_features,
    param_name="fairkmeans__delta",
    param_range=[0.01, 0.05, 0.1, 0.2, 0.3, 0.5],
)
model = display.curve.fairest_within(0.05)

# People whom the model has not seen.
CompositionDisplay.from_estimator(
    model, test.data[columns], sensitive_features=test.sensitive_features
)
