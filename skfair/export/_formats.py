"""The exporters, which import their libraries only when they are called."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from skfair._utils._sklearn import StrOptions, validate_params
from skfair.export._description import describe, has_feature_names

if TYPE_CHECKING:
    from onnx import ModelProto

_DIALECTS = {"sqlite", "duckdb", "postgres", "bigquery", "databricks", "snowflake"}
_NAMES = ["array-like", str, None]


@validate_params(
    {
        "table": [str, tuple],
        "dialect": [StrOptions(_DIALECTS)],
        "feature_names": _NAMES,
        "group_names": _NAMES,
        "draw": [str, None],
        "output": [str],
    },
    prefer_skip_nested_validation=True,
)
def to_sql(
    model: Any,
    *,
    table: str | tuple[str, ...],
    dialect: str,
    feature_names: Sequence[str] | None = None,
    group_names: Sequence[str] | None = None,
    draw: str | None = None,
    output: str = "cluster",
) -> str:
    """Write a fitted model as a SQL query that labels each row of a table.

    The query holds the preprocessing, the centres and the prices, and gives the labels
    of ``predict``. A row that ``predict`` would refuse, such as one with an unseen
    group or a null that nothing imputes, gets null. This needs the ``export`` extra.

    Parameters
    ----------
    model : estimator
        A fitted ``FairKMeans``, ``FairKMedian``, ``FairletClustering``,
        ``VariationalFairClustering`` or ``SociallyFairKMeans``. It may be inside a
        Pipeline, ``GroupsFromColumns`` or a fitted search, after scalers,
        ``SimpleImputer``, ``OneHotEncoder`` and ``ColumnTransformer``. A group-blind
        model must have a ``LogisticRegression`` as its ``proxy``.
    table : str or tuple of str
        The name of a table or view, exactly as the database stores it. It is quoted
        whole, so give a qualified name in parts, as ``("sales", "customers")``.
    dialect : {"sqlite", "duckdb", "postgres", "bigquery", "databricks", "snowflake"}
        The database. The queries have been run on the first three only.
    feature_names : list of str, default=None
        The table's name for each column of X, in the order of ``fit``. By default they
        are the names that ``fit`` saw, or else ``x0``, ``x1`` and so on.
    group_names : list of str, default=None
        The table's name for each column of the groups. By default they are the names
        that ``fit`` saw, or else ``sensitive_feature_0`` and so on. Probabilities have
        a column for each group, in the order of ``groups_``.
    draw : str, default=None
        A column of uniform numbers from 0 to 1, which settle the rows that tie. With
        None the database draws them, so those rows may change cluster between runs.
    output : str, default="cluster"
        The name of the column of labels.

    Returns
    -------
    query : str
        A ``SELECT`` of all the table's columns, followed by `output`.

    Raises
    ------
    ValueError
        If a step cannot be exported. The message names it.

    See Also
    --------
    to_onnx : The same rule, for programs that label rows outside a database.

    Examples
    --------
    >>> import sqlite3
    >>> import pandas as pd
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.export import to_sql
    >>> from skfair.model_selection import GroupsFromColumns
    >>> people = pd.DataFrame({"age": [20, 21, 60, 61], "sex": list("fmfm")})
    >>> model = GroupsFromColumns(FairKMeans(2, init=[[20], [60]]), "sex").fit(people)
    >>> query = to_sql(model, table="people", dialect="sqlite")

    The database needs nothing but that text. A group that the model has not seen gets
    no cluster.

    >>> database = sqlite3.connect(":memory:")
    >>> new = pd.DataFrame({"age": [25, 58, 40], "sex": ["f", "m", "x"]})
    >>> new.to_sql("people", database, index=False)
    3
    >>> database.execute(query).fetchall()
    [(25, 'f', 0), (58, 'm', 1), (40, 'x', None)]
    >>> database.close()
    """
    _require("sqlglot")
    from skfair.export._sql import write_sql

    parts = [table] if isinstance(table, str) else table
    if not 1 <= len(parts) <= 3 or not all(isinstance(p, str) and p for p in parts):
        raise ValueError(f"table must be a name, or up to three parts; got {table!r}.")
    description = describe(model, feature_names, group_names)
    if output in description.inputs:
        raise ValueError(f"The model reads a column {output!r}. Pass another output.")
    return write_sql(description, parts, dialect, draw, output)


@validate_params(
    {"feature_names": _NAMES, "group_names": _NAMES}, prefer_skip_nested_validation=True
)
def to_onnx(
    model: Any,
    *,
    feature_names: Sequence[str] | None = None,
    group_names: Sequence[str] | None = None,
) -> "ModelProto":  # noqa: UP037 - `inspect.signature` would need onnx imported
    """Write a fitted model as an ONNX model that labels rows.

    The ONNX model holds the preprocessing, the centres and the prices, and gives the
    labels of ``predict``. A row that ``predict`` would refuse, such as one with an
    unseen group or a NaN that nothing imputes, gets -1. This needs the ``export``
    extra.

    Parameters
    ----------
    model : estimator
        A fitted ``FairKMeans``, ``FairKMedian``, ``FairletClustering``,
        ``VariationalFairClustering`` or ``SociallyFairKMeans``. It may be inside a
        Pipeline, ``GroupsFromColumns`` or a fitted search, after scalers,
        ``SimpleImputer``, ``OneHotEncoder`` and ``ColumnTransformer``. A group-blind
        model must have a ``LogisticRegression`` as its ``proxy``.
    feature_names : list of str, default=None
        The input's name for each column of X, in the order of ``fit``. By default they
        are the names that ``fit`` saw. If it saw a numeric array, there is one input
        ``X`` of shape (n_samples, n_features).
    group_names : list of str, default=None
        The input's name for each column of the groups. By default they are the names
        that ``fit`` saw, or else ``sensitive_feature_0`` and so on. Probabilities have
        a column for each group, in the order of ``groups_``.

    Returns
    -------
    onnx_model : onnx.ModelProto
        It has an input of shape (n_samples,) for each column that it reads: strings for
        text, in which ``""`` is null, and float64 for the rest, in which NaN is. If
        the rule has ties, the input ``draw`` takes uniform numbers from 0 to 1 that
        settle them. The output ``cluster`` is int64, of shape (n_samples,).

    Raises
    ------
    ValueError
        If a step cannot be exported. The message names it.

    See Also
    --------
    to_sql : The same rule, as a query.

    Examples
    --------
    >>> import pandas as pd
    >>> from onnxruntime import InferenceSession
    >>> from skfair.cluster import FairKMeans
    >>> from skfair.export import to_onnx
    >>> from skfair.model_selection import GroupsFromColumns
    >>> people = pd.DataFrame({"age": [20, 21, 60, 61], "sex": list("fmfm")})
    >>> model = GroupsFromColumns(FairKMeans(2, init=[[20], [60]]), "sex").fit(people)
    >>> session = InferenceSession(to_onnx(model).SerializeToString())

    A group that the model has not seen gets -1.

    >>> session.run(["cluster"], {"age": [25.0, 58.0, 40.0], "sex": ["f", "m", "x"]})
    [array([ 0,  1, -1], dtype=int64)]
    """
    _require("onnx")
    from skfair.export._onnx import write_onnx

    description = describe(model, feature_names, group_names)
    is_named = feature_names is not None or has_feature_names(model)
    return write_onnx(description, as_matrix=not is_named)


def _require(package: str) -> None:
    if find_spec(package) is None:
        raise ImportError(f"This needs the 'export' extra: pip install {package}.")
