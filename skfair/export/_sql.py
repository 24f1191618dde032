"""Write a `Description` as one SELECT, in stages that each name a few values."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from skfair.export._description import (
    LARGEST,
    Description,
    Probabilities,
    Proxy,
    Sums,
    Tie,
)
from skfair.export._features import Encoding, Feature

Node = Any

# These select all columns but some. The others run the stages in a subquery for each
# row, which is how they leave the stages' columns out.
_HAS_STAR_EXCEPT = {"duckdb", "bigquery", "databricks", "snowflake"}
_PREFIX, _SOURCE = "skfair_", "source"
# SQLite takes 127 arguments and a depth of 1,000, so long lists are cut into runs.
_RUN = 50
# PostgreSQL takes 1,664 columns in a stage, and SQLite 2,000.
_MAX_COLUMNS = 1664
# PostgreSQL raises an error where a square or an exponential would underflow.
_SMALLEST, _LEAST_LOGIT = 1e-100, -200.0


def write_sql(
    model: Description,
    table: Sequence[str],
    dialect: str,
    draw: str | None,
    output: str,
) -> str:
    """Return a SELECT of the columns of `table`, and the cluster as `output`."""
    query = _Query(model, dialect)
    query.read_features(draw)
    query.add_costs()
    catalog, schema, name = ["", "", *table][-3:]
    source = exp.table_(name, schema, catalog, quoted=True, alias=_SOURCE)
    select = query.select(source, exp.to_identifier(output, quoted=True))
    return select.sql(dialect, copy=False)


class _Query:
    """The stages of a query. Each has its own columns, and some of the last one's."""

    def __init__(self, model: Description, dialect: str) -> None:
        self.model, self.dialect = model, dialect
        self.stages: list[tuple[str, dict[str, Node], list[str]]] = []
        self.codes = {e: f"code{i}" for i, e in enumerate(model.encodings)}
        self.odds = [f"odds{g}" for g in range(len(model.prices))]
        self.costs = [f"cost{j}" for j in range(model.prices.shape[1])]

    def add(
        self, name: str, columns: dict[str, Node], kept: Iterable[str] = ()
    ) -> None:
        kept = list(kept)
        width = len(columns) + len(kept)
        if width > _MAX_COLUMNS and self.dialect not in _HAS_STAR_EXCEPT:
            raise ValueError(
                f"The query needs {width:,} columns for its {name}, and the limit in "
                f"{self.dialect} is {_MAX_COLUMNS:,}. Use 'duckdb', or to_onnx."
            )
        self.stages.append((name, columns, kept))

    def current(self) -> list[str]:
        """The columns of the last stage."""
        _, columns, kept = self.stages[-1]
        return [*kept, *columns]

    def read_features(self, draw: str | None) -> None:
        """Add the stages that turn the table's columns into numbers and codes."""
        model = self.model
        given = model.probabilities.columns if model.probabilities else []
        numeric = dict.fromkeys([feature.column for feature in model.numbers] + given)
        inputs = {column: f"input{i}" for i, column in enumerate(numeric)}
        others = {name: _code(encoding) for encoding, name in self.codes.items()}
        if model.ties:
            others["draw"] = self.random() if draw is None else self.double(draw)
        self.add("inputs", {inputs[c]: self.double(c) for c in inputs} | others)
        features = {
            f"x{i}": self.feature(feature, inputs[feature.column])
            for i, feature in enumerate(model.numbers)
        }
        if model.groups:
            features["group"] = self.group()
        if model.probabilities:
            odds = self.given_odds(model.probabilities, [inputs[c] for c in given])
            features |= dict(zip(self.odds, odds, strict=True))
        self.add("features", features, others)
        if model.probabilities and model.ties:
            top = self.extreme("GREATEST", map(_name, self.odds))
            self.add("likeliest", {"group": _position(top, self.odds)}, self.current())

    def given_odds(self, given: Probabilities, names: list[str]) -> list[Node]:
        """The probabilities, which are null unless they are valid."""
        total = _total(map(_name, names))
        is_known = exp.Abs(this=total.copy()) < _number(LARGEST)
        is_valid = (exp.Abs(this=total - 1) <= _number(given.tolerance)) & (
            self.extreme("LEAST", map(_name, names)) >= 0
        )
        # One null makes every cost null, so only the first column is checked.
        odds = list(map(_name, names))
        odds[0] = _case([(is_valid, odds[0])])
        if not given.takes_unknown:
            return odds
        return [
            _case([(is_known.copy(), known)], _number(unknown))
            for known, unknown in [*((value, 0) for value in odds), (_number(0), 1)]
        ]

    def group(self) -> Node:
        return _total(_name(self.codes[e]) * n for e, n in self.model.groups.items())

    def add_costs(self) -> None:
        """Add the stages that find the priced cost of each cluster, and the least."""
        model = self.model
        if model.proxy is not None:
            self.add_odds(model.proxy)
        if model.proxy or model.probabilities:
            prices = list(map(self.expected, model.prices.T))
        elif model.groups:
            prices = [_look_up("group", column) for column in model.prices.T]
        else:
            prices = list(map(_number, model.prices[0]))
        parts = [prices]
        for sums, root, weight in model.distances:
            totals = self.sums(sums)
            if root:
                totals = [exp.Sqrt(this=total) for total in totals]
            if weight != 1:
                totals = [_times(total, _number(weight)) for total in totals]
            parts.append(totals)
        costs = map(_total, zip(*parts, strict=True))
        for_ties = {"group", "draw"} if model.ties else set()
        kept = [name for name in self.current() if name in for_ties]
        self.add("costs", dict(zip(self.costs, costs, strict=True)), kept)
        least = self.extreme("LEAST", map(_name, self.costs))
        self.add("choice", {"least": least}, self.current())

    def add_odds(self, proxy: Proxy) -> None:
        """Add the stages of a softmax, short of dividing by the sum."""
        features = self.current()
        logits = {
            f"logit{g}": _total([total, _number(proxy.intercepts[g])])
            for g, total in enumerate(self.sums(proxy.logits))
        }
        self.add("logits", logits, features)
        top = self.extreme("GREATEST", map(_name, logits))
        self.add("peak", {"top": top}, self.current())
        odds = {}
        for name, logit in zip(self.odds, logits, strict=True):
            below = [_minus(_name(logit), _name("top")), _number(_LEAST_LOGIT)]
            odds[name] = exp.Exp(this=self.extreme("GREATEST", below))
        self.add("odds", odds, features)

    def expected(self, prices: Iterable[float]) -> Node:
        return exp.Div(
            this=_total(
                map(_times, map(_name, self.odds), map(_number, prices), strict=True)
            ),
            expression=_total(map(_name, self.odds)),
            typed=True,
        )

    def select(self, source: Node, output: Node) -> Node:
        """Join the stages into one query on the table `source`."""
        is_flat = self.dialect in _HAS_STAR_EXCEPT
        stages: list[tuple[str, Node]] = []
        last = source
        for name, columns, kept in self.stages:
            carried = [exp.Star()] if is_flat else list(map(_name, kept))
            named = [exp.alias_(v, _PREFIX + k, copy=False) for k, v in columns.items()]
            stage = exp.Select(expressions=carried + named)
            if is_flat or stages:
                stage.from_(last, copy=False)
            if not is_flat:
                # Without a limit, planners copy each expression to wherever it is used.
                stage.limit(1, copy=False)
            stages.append((_PREFIX + name, stage))
            last = exp.table_(_PREFIX + name)
        query = exp.Select().from_(last, copy=False)
        for name, stage in stages:
            query.with_(name, stage, copy=False)
        if is_flat:
            made = [_name(name) for _, columns, _ in self.stages for name in columns]
            cluster = exp.Alias(this=self.cluster(), alias=output)
            return query.select(exp.Star(except_=made), cluster, copy=False)
        subquery = query.select(self.cluster(), copy=False).subquery(output, copy=False)
        return exp.Select(expressions=[exp.Star(), subquery]).from_(source, copy=False)

    def cluster(self) -> Node:
        chosen = _position(_name("least"), self.costs)
        if not self.model.ties:
            return chosen
        return _case([(self.fits(tie), _draw(tie)) for tie in self.model.ties], chosen)

    def fits(self, tie: Tie) -> Node:
        dearest = self.extreme("GREATEST", (_name(self.costs[j]) for j in tie.clusters))
        is_close = _minus(dearest, _name("least")) <= _number(tie.width)
        if not self.model.reads_groups:
            return is_close
        return _name("group").eq(tie.group) & is_close

    def sums(self, sums: Sums) -> list[Node]:
        term = _TERMS[sums.term]
        return [
            _total(
                [term(_name(f"x{i}"), _number(c)) for i, c in enumerate(constants)]
                + [_look_up(self.codes[e], t[:, j]) for e, t in sums.tables.items()]
            )
            for j, constants in enumerate(sums.constants)
        ]

    def feature(self, feature: Feature, name: str) -> Node:
        value = _name(name)
        if (feature.scale, feature.offset) != (1, 0):
            value = value * _number(feature.scale) + _number(feature.offset)
        for kind, limit in zip(("GREATEST", "LEAST"), feature.limits, strict=False):
            value = self.extreme(kind, [value, _number(limit)])
        fill = None if feature.fill is None else _number(feature.fill)
        return _case([(exp.Abs(this=_name(name)) < _number(LARGEST), value)], fill)

    def double(self, column: str) -> Node:
        """The column as a double, so that no arithmetic is in integers or decimals."""
        value = _input(column)
        if self.dialect == "sqlite":
            # A cast makes 0 of any text, such as an empty field of an imported file.
            is_number = exp.Cast(this=value.copy(), to=_raw_type("NUMERIC")).eq(value)
            return _case([(is_number, exp.cast(value, "double"))])
        if self.dialect == "postgres":
            # A Boolean has no cast to a double, and the column's type is not known.
            value = exp.cast(value, "text")
            truths = [("true", 1), ("false", 0)]
            cases = [(exp.convert(text), exp.convert(n)) for text, n in truths]
            return _case(cases, exp.cast(value, "double"), value)
        return exp.cast(value, "double")

    def random(self) -> Node:
        if self.dialect == "snowflake":  # whose plain RANDOM is an integer
            return exp.Rand(lower=exp.cast(_number(0), "double"), upper=_number(1))
        return exp.Rand()

    def extreme(self, function: str, values: Iterable[Node]) -> Node:
        """LEAST or GREATEST. sqlglot's own would spend text on nulls among numbers."""
        if self.dialect == "sqlite":
            function = {"LEAST": "MIN", "GREATEST": "MAX"}[function]
        return _fold(lambda run: exp.Anonymous(this=function, expressions=run), values)


def _code(encoding: Encoding) -> Node:
    value = _input(encoding.column)
    cases = [(exp.convert(k), exp.convert(code)) for k, code in encoding.codes.items()]
    subject = exp.cast(value, "text") if encoding.is_text else value.copy()
    other, null = exp.convert(encoding.other), exp.convert(encoding.null)
    code = _case(cases, other, subject) if cases else other
    if encoding.null == encoding.other:
        return code
    return _case([(value.is_(exp.null()), null)], code)


def _draw(tie: Tie) -> Node:
    limits = [0, *tie.limits]
    clusters = [None, *tie.clusters.tolist()]
    return _case(
        [
            (_name("draw") < _number(limit), exp.convert(cluster))
            for limit, cluster in zip(limits, clusters, strict=False)
        ]
        + [(_name("draw") <= _number(1), exp.convert(clusters[-1]))]
    )


def _position(value: Node, names: list[str]) -> Node:
    """The position of the first of these columns that equals `value`."""
    cases = [(_name(name), exp.convert(i)) for i, name in enumerate(names)]
    return _case(cases, subject=value)


def _look_up(name: str, values: Iterable[float]) -> Node:
    cases = [(exp.convert(code), _number(value)) for code, value in enumerate(values)]
    # The typed null makes PostgreSQL read the values as doubles once, not in each row.
    return _case(cases, exp.cast(exp.null(), "double"), _name(name))


def _case(
    cases: list[tuple[Node, Node]], default: Node = None, subject: Node = None
) -> Node:
    branches = [exp.If(this=condition, true=value) for condition, value in cases]
    return exp.Case(this=subject, ifs=branches, default=default)


def _fold(join: Callable[[list[Node]], Node], values: Iterable[Node]) -> Node:
    """Join the values in runs, and those in runs, until one is left."""
    level = list(values)
    while len(level) > 1:
        runs = (level[start : start + _RUN] for start in range(0, len(level), _RUN))
        level = [join(run) if len(run) > 1 else run[0] for run in runs]
    return level[0]


def _total(values: Iterable[Node]) -> Node:
    def add(left: Node, right: Node) -> Node:
        return exp.Add(this=left, expression=right)

    return _fold(lambda run: exp.Paren(this=reduce(add, run)), values)


def _minus(left: Node, right: Node) -> Node:
    return exp.Paren(this=exp.Sub(this=left, expression=right))


def _times(left: Node, right: Node) -> Node:
    return exp.Mul(this=left, expression=right)


def _number(value: float) -> Node:
    """A literal with all the digits of a double, and an exponent to mark it as one."""
    text = repr(0.0 if abs(value) < _SMALLEST else float(value))
    return exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)


def _name(name: str) -> Node:
    return exp.Column(this=exp.Identifier(this=_PREFIX + name, quoted=False))


def _input(column: str) -> Node:
    # Named with its table, or SQLite would read a name that it lacks as a string.
    return exp.column(exp.to_identifier(column, quoted=True), _SOURCE)


def _raw_type(name: str) -> Node:
    return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=name)


_TERMS: dict[str, Callable[[Node, Node], Node]] = {
    "square": lambda x, c: _times(_minus(x.copy(), c.copy()), _minus(x, c)),
    "absolute": lambda x, c: exp.Abs(this=exp.Sub(this=x, expression=c)),
    "product": _times,
}
