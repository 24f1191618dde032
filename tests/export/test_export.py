import lzma
import pickle
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sqlglot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as steps
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skfair import cluster
from skfair.cluster import FairKMeans, FairKMedian
from skfair.export import to_onnx, to_sql
from skfair.model_selection import GroupsFromColumns
from tests.discrete import roles
from tests.export.engines import find_postgres, open_engine
from tests.pickles import RELEASED

pytestmark = pytest.mark.xdist_group("export")
NUMBERS = ["age", "spend"]
DATABASES = ["sqlite", "duckdb", "postgres"]
in_sql = pytest.mark.parametrize("engine", DATABASES, indirect=True, scope="module")


@pytest.fixture(scope="module", params=[*DATABASES, "onnx"])
def engine(request):
    if request.param == "postgres" and find_postgres() is None:
        pytest.skip("PostgreSQL's server is not installed")
    with open_engine(request.param) as opened:
        yield opened


def people(n_rows=300, seed=0):
    rng = np.random.default_rng(seed)
    sex = rng.integers(2, size=n_rows)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 60, n_rows) + 15 * sex,
            "spend": rng.normal(30 + 20 * sex, 15),
            "member": rng.random(n_rows) < 0.3 + 0.4 * sex,
            "job": rng.choice(list("abcde"), n_rows, p=[0.4, 0.3, 0.2, 0.05, 0.05]),
            "floor": rng.choice([1, 2, 7], n_rows),
            "sex": np.array(["f", "m"])[sex],
        }
    )


def fit(frame, *pipeline, groups="sex"):
    return GroupsFromColumns(make_pipeline(*pipeline), groups).fit(frame)


def k_means(n_clusters=4, **options):
    return FairKMeans(n_clusters, delta=0.05, n_init=1, random_state=0, **options)


def columns(frame, names):
    return frame[names].set_axis([f"x{i}" for i in range(len(names))], axis=1)


CLUSTERERS = {
    "means": k_means(),
    "one cluster": k_means(1),
    "median": FairKMedian(4, delta=0.05),
    "manhattan": FairKMedian(4, delta=0.05, metric="manhattan"),
    "medoids": FairKMedian(4, delta=0.05, medoids=True),
    "fairlets": cluster.FairletClustering(4),
    "variational": cluster.VariationalFairClustering(4),
    "socially fair": cluster.SociallyFairKMeans(4),
}


@cache
def fitted_clusterer(name):
    model = clone(CLUSTERERS[name]).set_params(random_state=0, n_init=1)
    return fit(people()[[*NUMBERS, "member", "sex"]], model)


@pytest.mark.parametrize("name", CLUSTERERS)
def test_each_clusterer_matches_predict(engine, name):
    model = fitted_clusterer(name)
    new = people(2000, seed=1)[[*NUMBERS, "member", "sex"]]
    labels = engine.predict(model, new.assign(draw=0.5))
    assert_array_equal(labels, model.predict(new))


def encoded(encoder, *after):
    encoder.set_params(sparse_output=False)
    parts = (steps.StandardScaler(), NUMBERS), (encoder, ["job", "floor", "member"])
    return [make_column_transformer(*parts), *after]


def only_numbers(*after):
    return [make_column_transformer(("passthrough", NUMBERS)), *after]


PREPROCESSING = {
    "standard": only_numbers(steps.StandardScaler()),
    "not centred": only_numbers(steps.StandardScaler(with_mean=False), "passthrough"),
    "robust": only_numbers(steps.RobustScaler()),
    "clipped": only_numbers(
        steps.MinMaxScaler((1, 3), clip=True), steps.MaxAbsScaler(clip=True)
    ),
    "one-hot": encoded(steps.OneHotEncoder()),
    "scaled one-hot": encoded(
        steps.OneHotEncoder(drop="if_binary"), steps.StandardScaler()
    ),
    "infrequent": encoded(steps.OneHotEncoder(drop="first", max_categories=3)),
    "weighted": [
        ColumnTransformer(
            [
                ("spend", make_pipeline(steps.MinMaxScaler(clip=True)), [1]),
                ("job", steps.OneHotEncoder(), ["job"]),
                ("none", PCA(), []),
                ("out", "drop", slice(0, 1)),
            ],
            remainder="passthrough",
            transformer_weights={"spend": -9, "job": 2},
        )
    ],
}


@cache
def fitted_pipeline(name):
    return fit(people(100), *PREPROCESSING[name], k_means())


@pytest.mark.parametrize("name", PREPROCESSING)
def test_each_preprocessing_matches_predict(engine, name):
    model, new = fitted_pipeline(name), people(1000, seed=1)
    new["spend"] = 2 * new["spend"] - 40  # beyond the range that the scalers saw
    assert_array_equal(engine.predict(model, new.assign(draw=0.5)), model.predict(new))


def with_gaps(frame):
    rng = np.random.default_rng(0)
    gaps = {c: frame[c].mask(rng.random(len(frame)) < 0.2) for c in ("age", "job")}
    return frame.assign(**gaps)


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "categories",
    [
        [steps.OneHotEncoder(handle_unknown="ignore")],
        [steps.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=30)],
        [
            SimpleImputer(strategy="most_frequent"),
            steps.OneHotEncoder(handle_unknown="warn"),
        ],
    ],
)
def test_imputed_and_unknown_values_match_predict(engine, categories):
    numbers = make_pipeline(
        steps.StandardScaler(), SimpleImputer(add_indicator=True), steps.MinMaxScaler()
    )
    parts = (numbers, NUMBERS), (make_pipeline(*categories), ["job"])
    model = fit(with_gaps(people()), make_column_transformer(*parts), k_means(6))
    new = with_gaps(people(seed=1)).replace({"job": {"b": "unseen"}})
    assert_array_equal(engine.predict(model, new.assign(draw=0.5)), model.predict(new))


def test_rows_that_predict_refuses_get_null(engine):
    model, new = fitted_pipeline("one-hot"), people(8, seed=1).astype({"age": float})
    faults = [("sex", "x"), ("sex", None), ("sex", "F"), ("age", np.nan)]
    faults += [("spend", np.inf), ("job", "z"), ("job", None)]
    for row, (column, value) in enumerate(faults):
        new.loc[row, column] = value
    labels = engine.predict(model, new.assign(draw=0.5))
    assert labels.tolist() == [-1] * 7 + model.predict(new[7:]).tolist()


@in_sql
def test_a_stored_value_that_is_no_number_gets_null(engine):
    model = fitted_clusterer("means")
    engine.load(people(2))
    value = "''" if engine.dialect == "sqlite" else "'NaN'"
    engine.connection.execute(f"UPDATE people SET spend = {value} WHERE id = 0")
    query = to_sql(model, table="people", dialect=engine.dialect)
    assert (engine.labels(query) >= 0).tolist() == [False, True]


@in_sql
def test_the_query_adds_one_column_and_can_be_a_view(engine):
    model, new = fitted_pipeline("one-hot"), people(5)
    engine.load(new.assign(cluster=9))
    schema = "public" if engine.dialect == "postgres" else "main"
    query = to_sql(
        model, table=(schema, "people"), dialect=engine.dialect, output="segment"
    )
    engine.connection.execute(f"CREATE TEMPORARY VIEW segments AS {query}")
    result = engine.connection.execute("SELECT * FROM segments WHERE id = 3")
    assert [c[0] for c in result.description] == ["id", *new, "cluster", "segment"]
    assert [row[-1] for row in result.fetchall()] == [model.predict(new)[3]]
    engine.connection.execute("DROP VIEW segments")


@in_sql
def test_a_missing_column_is_an_error(engine):
    with pytest.raises(Exception, match="spend"):
        engine.predict(fitted_clusterer("means"), people(5).drop(columns="spend"))


def test_names_and_labels_stay_text(engine):
    labels = ["O'Brien'); DROP TABLE x; --", 'a\\ "b"\n  %s ? :c', "007", "7", "女性"]
    names = ['a"b', "select", "x.y /* z", "größe\n2", "'s"]
    frame = people().drop(columns="floor")
    frame["sex"] = np.array(labels)[np.digitize(frame["spend"], [20, 35, 45, 60])]
    frame["job"] = frame["job"].map(dict(zip("abcde", labels, strict=True)))
    frame.columns = names
    encoder = make_column_transformer(
        (steps.OneHotEncoder(), [names[3]]), remainder=steps.StandardScaler()
    )
    model = fit(frame[:200], encoder, k_means(3), groups=names[4])
    new = frame[200:]
    found = engine.predict(model, new.assign(draw=0.5), table='my "t".able;')
    assert_array_equal(found, model.predict(new))


@pytest.mark.parametrize("intersectional", [True, False])
def test_unseen_combinations_match_predict(engine, intersectional):
    def is_unseen(frame):
        return (frame["floor"] == 7) & frame["member"]

    groups, train = ["floor", "member"], people()[[*NUMBERS, "floor", "member"]]
    model = k_means(3, intersectional=intersectional)
    model = fit(train[~is_unseen(train)], model, groups=groups)
    new = people(seed=1)[train.columns]
    assert is_unseen(new).any()
    expected = model.predict(new)
    assert_array_equal(engine.predict(model, new.assign(draw=0.5)), expected)


@pytest.mark.parametrize("groups", [["sex"], ["floor"], ["sex", "floor"]])
@pytest.mark.parametrize("gaps_in_fit", [True, False])
def test_unknown_groups_match_predict(engine, groups, gaps_in_fit):
    def sample(seed, has_gaps):
        frame = people(seed=seed)
        if has_gaps:
            frame["sex"] = (
                frame["sex"].mask(frame["age"] < 30).mask(frame["member"], "")
            )
            frame["floor"] = frame["floor"].mask(frame["spend"] > 60)
        return frame[NUMBERS + groups]

    model = k_means(3, missing_groups="ignore")
    model, new = fit(sample(0, gaps_in_fit), model, groups=groups), sample(1, True)
    assert_array_equal(engine.predict(model, new.assign(draw=0.5)), model.predict(new))
    unseen = new[:1].assign(sex="x", floor=99, draw=0.5)
    assert engine.predict(model, unseen).tolist() == [-1]


@cache
def fitted_blind(n_groups):
    frame = people(1000)
    if n_groups == 3:
        frame["sex"] = frame["sex"].mask(frame["spend"] > 45 + 5 * frame["floor"], "x")
    scaled = make_pipeline(
        steps.MinMaxScaler(), LogisticRegression(C=100, max_iter=1000)
    )
    proxy = {2: LogisticRegression(), 3: scaled}[n_groups]
    model = k_means(3, group_blind=True, proxy=proxy).set_params(delta=0.3)
    return fit(frame, *PREPROCESSING["one-hot"], model)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_a_blind_rule_matches_predict_without_the_groups(engine, n_groups):
    model, new = fitted_blind(n_groups), people(2000, seed=1).drop(columns="sex")
    new.loc[:1, "spend"] = 1e6, -1e6  # where the proxy is certain
    expected = model.estimator_.predict(new)
    assert (expected != model.transform(new).argmin(axis=1)).mean() > 0.05
    new.loc[2, "spend"], expected[2] = np.nan, -1
    assert_array_equal(engine.predict(model, new), expected)


def with_probabilities(seed):
    frame, rng = people(seed=seed), np.random.default_rng(seed)
    means = np.where(frame[["sex"]] == "f", [4, 1, 1], [1, 4, 1])
    table = np.array([rng.dirichlet(mean) for mean in means]).round(2)
    return frame[NUMBERS].join(pd.DataFrame(table, columns=["z", "a", "m"]))


@pytest.mark.parametrize("missing", ["error", "ignore"])
def test_probabilities_match_predict(engine, missing):
    model = k_means(3, missing_groups=missing)
    model = fit(with_probabilities(0), model, groups=["z", "a", "m"])
    new = with_probabilities(1)
    if missing == "ignore":
        new.loc[::7, "a"] = np.nan
    expected = model.predict(new)
    assert (expected != model.transform(new).argmin(axis=1)).mean() > 0.05
    new.loc[1:3, ["z", "a", "m"]] = [[0.5, 0.6, -0.1], [0.5, 0.3, 0.1], [0, 0, 0]]
    expected[1:4] = -1
    if missing == "error":
        new.loc[4, "m"], expected[4] = np.nan, -1
    assert_array_equal(engine.predict(model, new.assign(draw=0.5)), expected)


@cache
def fitted_on_roles():
    X, sex = roles(2000)
    return k_means().fit(X, sensitive_features=sex)


def check_ties(engine, model):
    """Evenly spread draws must split each kind of row as `predict` deals a batch."""
    X, sex = roles(2000)
    kinds, n_copies = np.unique(np.c_[X, sex], axis=0), 200
    rows = kinds.repeat(n_copies, axis=0)
    frame = columns(pd.DataFrame(rows), range(6)).assign(
        sensitive_feature_0=rows[:, 6].astype(int),
        draw=np.tile((np.arange(n_copies) + 0.5) / n_copies, len(kinds)),
    )
    found = engine.predict(model, frame).reshape(len(kinds), n_copies)
    for kind, labels in zip(kinds, found, strict=True):
        copies = np.tile(kind, (n_copies, 1))
        dealt = model.predict(
            copies[:, :6], sensitive_features=copies[:, 6].astype(int)
        )
        counts = [np.bincount(x, minlength=model.n_clusters) for x in (labels, dealt)]
        assert_allclose(*counts, atol=2)
    is_split = (np.ptp(found, axis=1) > 0).repeat(n_copies)
    assert is_split.any()
    return frame[is_split]


def test_ties_follow_the_draw(engine):
    tied = check_ties(engine, fitted_on_roles())[:3].assign(draw=[np.nan, -0.1, 1.1])
    assert engine.predict(fitted_on_roles(), tied).tolist() == [-1] * 3


def test_probabilities_have_the_ties_of_the_likeliest_group(engine):
    X, sex = roles(2000)
    groups = pd.DataFrame({"f": 0.1 + 0.8 * sex, "m": 0.9 - 0.8 * sex})
    model = k_means().fit(X, sensitive_features=groups)
    frame = columns(pd.DataFrame(X), range(6)).join(groups)
    first, last = (engine.predict(model, frame.assign(draw=draw)) for draw in (0, 1))
    dealt = model.predict(X, sensitive_features=groups, random_state=0)
    again = model.predict(X, sensitive_features=groups, random_state=1)
    ties = first != last
    assert ties[dealt != again].all()
    assert 0 < ties.sum() < len(X)
    assert_array_equal(first[~ties], dealt[~ties])


@in_sql
def test_the_database_draws_anew_for_each_row(engine):
    model = fitted_on_roles()
    tied = check_ties(engine, model)[:200]
    expected = np.bincount(engine.predict(model, tied), minlength=4) / 200
    many = pd.concat([tied] * 25).drop(columns="draw")
    drawn = np.bincount(engine.predict(model, many), minlength=4) / len(many)
    assert_allclose(drawn, expected, atol=0.05)  # seven standard deviations


def test_ties_of_the_first_release(engine):
    path = RELEASED.with_name("0.1.0-discrete.pickle.xz")
    for model in pickle.loads(lzma.decompress(path.read_bytes())):
        check_ties(engine, model)


def test_a_search_on_arrays_with_a_large_offset(engine, routing):
    def arrays(frame):
        return frame[NUMBERS].to_numpy() + 1.7e9, frame["sex"].to_numpy()

    X, sex = arrays(people())
    search = GridSearchCV(k_means(), {"n_clusters": [4]}, cv=2)
    search.fit(X, sensitive_features=sex)
    X, sex = arrays(people(seed=1))
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(sex=sex, draw=0.5)
    assert_array_equal(
        engine.predict(search, frame, feature_names=["a", "b"], group_names=["sex"]),
        search.best_estimator_.predict(X, sensitive_features=sex),
    )


@pytest.mark.filterwarnings("ignore:.*without sensitive_features")
def test_a_model_without_groups_needs_none(engine):
    model = k_means(size_min=70).fit(people()[NUMBERS].to_numpy())
    new = columns(people(seed=1), NUMBERS)
    labels = engine.predict(model, new.assign(draw=0.5))
    assert_array_equal(labels, model.predict(new.to_numpy()))


@cache
def fitted_large(n_numbers, n_categories, n_clusters):
    rng = np.random.default_rng(0)
    n_rows = max(n_categories, 2 * n_clusters, 50)
    frame = pd.DataFrame(rng.random((n_rows, n_numbers)) < 0.5).add_prefix("x")
    frame = frame.assign(
        town=np.arange(n_rows) % n_categories, sex=np.arange(n_rows) % 2
    )
    encoder = make_column_transformer(
        (steps.OneHotEncoder(sparse_output=False), ["town"]), remainder="passthrough"
    )
    model = cluster.SociallyFairKMeans(n_clusters, n_init=1, random_state=0)
    return fit(frame, encoder, model), frame[::7]


@pytest.mark.parametrize("shape", [(1100, 2, 2), (2, 2100, 2), (12, 2, 200)])
@pytest.mark.slow
def test_wide_data_and_many_clusters_stay_within_the_limits(engine, shape):
    model, frame = fitted_large(*shape)
    assert_array_equal(engine.predict(model, frame), model.predict(frame))


def test_more_columns_than_the_database_takes_are_refused():
    with pytest.raises(ValueError, match=r"1,701 columns.*limit in postgres"):
        to_sql(fitted_large(1700, 2, 2)[0], table="t", dialect="postgres")


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "snowflake"])
def test_warehouse_queries_translate_back(dialect):
    model, new = fitted_pipeline("one-hot"), people(seed=1)
    query = to_sql(model, table="people", dialect=dialect)
    with open_engine("duckdb") as database:
        database.load(new)
        labels = database.labels(sqlglot.transpile(query, dialect, "duckdb")[0])
    assert_array_equal(labels, model.predict(new))


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ([PCA(), k_means()], "PCA"),
        ([steps.FunctionTransformer(np.abs), k_means()], "FunctionTransformer"),
        ([SimpleImputer(missing_values=-1), k_means()], "SimpleImputer.*-1"),
        ([steps.MinMaxScaler(), steps.OneHotEncoder(), k_means(2)], "OneHot.*'age'"),
        (
            [FairKMeans(1, group_blind=True, random_state=0)],
            "HistGradientBoostingClassifier",
        ),
        ([FairKMedian(2, metric="haversine")], "haversine"),
        ([KMeans(2)], "export KMeans"),
        ([cluster.VariationalFairClustering(2, objective="ncut")], "ncut"),
    ],
)
def test_a_step_that_cannot_be_exported_is_named(pipeline, message):
    model = fit(people(60)[[*NUMBERS, "sex"]], *pipeline)
    with pytest.raises(ValueError, match=message):
        to_onnx(model)


def test_bad_arguments_are_named():
    model, options = fitted_clusterer("means"), {"table": "t", "dialect": "sqlite"}
    for change, message in [
        ({"dialect": "sqllite"}, "dialect"),
        ({"table": ""}, "table must"),
        ({"feature_names": ["a", "a", "b"]}, "3 distinct names"),
        ({"output": "age"}, "another output"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_sql(model, **options | change)
    with pytest.raises(ValueError, match="'cluster' itself"):
        to_onnx(model, group_names=["cluster"])
    with pytest.raises(NotFittedError):
        to_onnx(GroupsFromColumns(k_means(), "sex"))


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(ImportError, match="'export' extra"):
        to_sql(fitted_clusterer("means"), table="t", dialect="sqlite")
