"""Write a `Description` as an ONNX graph, in which NaN stands for null."""

from collections.abc import Iterable
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from skfair import __version__
from skfair._utils._typing import Array
from skfair.export._description import LARGEST, Description, Probabilities, Sums, Tie
from skfair.export._features import Encoding

DOUBLE, INT64, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid(_ML, 4)]
_MATRIX, _DRAW, _OUTPUT = "X", "draw", "cluster"


def write_onnx(model: Description, *, as_matrix: bool) -> ModelProto:
    """Return a graph from the model's columns to the cluster, or -1.

    With `as_matrix`, the columns of X are one input, unless any of them is text.
    """
    graph = _Graph(model, as_matrix)
    costs = graph.costs()
    labels = graph.op("ArgMin", costs, axis=1, keepdims=0)
    if model.ties:
        labels = graph.draw_ties(model.ties, costs, labels)
    is_null = graph.op("IsNaN", graph.op("ReduceSum", costs, [1], keepdims=0))
    return graph.finish(graph.op("Where", is_null, -1, labels))


class _Graph:
    """Nodes on the model's inputs. Strings name tensors; other values are constants."""

    def __init__(self, model: Description, as_matrix: bool) -> None:
        self.model = model
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.names = (f"skfair/{i}" for i in count())
        self.columns = self.read_columns(as_matrix)
        self.codes = {encoding: self.code(encoding) for encoding in model.encodings}
        self.numbers = self.read_numbers() if model.numbers else None
        self.probabilities = (
            None
            if model.probabilities is None
            else self.read_probabilities(model.probabilities)
        )

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = next(self.names)
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        self.constants.append(
            numpy_helper.from_array(np.array(value), next(self.names))
        )
        return self.constants[-1].name

    def input(self, name: str, kind: int, *shape: int) -> str:
        if name == _OUTPUT or name in (tensor.name for tensor in self.inputs):
            raise ValueError(
                f"The ONNX model uses the name {name!r} itself. Rename that column "
                "with feature_names or group_names."
            )
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["n", *shape]))
        return name

    def total(self, values: Iterable[str]) -> str:
        return reduce(lambda left, right: self.op("Add", left, right), values)

    def read_columns(self, as_matrix: bool) -> dict[str, str]:
        model, columns = self.model, {}
        text = {encoding.column for encoding in model.encodings if encoding.is_text}
        if as_matrix and text.isdisjoint(model.columns):
            matrix = self.input(_MATRIX, DOUBLE, len(model.columns))
            used = set(model.inputs)
            for i, name in enumerate(model.columns):
                if name in used:
                    columns[name] = self.op("Gather", matrix, i, axis=1)
        for name in model.inputs:
            if name not in columns:
                columns[name] = self.input(name, STRING if name in text else DOUBLE)
        return columns

    def code(self, encoding: Encoding) -> str:
        """The code of each row; `n_codes` stands for none."""
        null, other = (
            encoding.n_codes if code is None else code
            for code in (encoding.null, encoding.other)
        )
        codes = {"" if encoding.is_text else np.nan: null} | encoding.codes
        keys = np.array(list(codes), object if encoding.is_text else float)
        return self.op(
            "LabelEncoder",
            self.columns[encoding.column],
            domain=_ML,
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.array(list(codes.values()))),
            default_tensor=numpy_helper.from_array(np.array([other])),
        )

    def read_numbers(self) -> str:
        """The (n, n_numbers) features."""
        features = self.model.numbers
        raw = self.stack(f.column for f in features)
        scales, offsets = np.array([(f.scale, f.offset) for f in features], float).T
        low, high = np.array([f.limits or (-np.inf, np.inf) for f in features], float).T
        fills = np.array([f.fill for f in features], float)
        values = self.op("Add", self.op("Mul", raw, scales), offsets)
        values = self.op("Min", self.op("Max", values, low), high)
        is_number = self.op("Less", self.op("Abs", raw), LARGEST)
        return self.op("Where", is_number, values, fills)

    def read_probabilities(self, given: Probabilities) -> str:
        """The (n, n_groups) probabilities, which are NaN unless they are valid."""
        raw = self.stack(given.columns)
        total = self.op("ReduceSum", raw, [1])
        miss = self.op("Abs", self.op("Sub", total, 1.0))
        is_valid = self.op(
            "And",
            self.op("LessOrEqual", miss, given.tolerance),
            self.op("LessOrEqual", 0.0, raw),
        )
        table = self.op("Where", is_valid, self.op("Div", raw, total), np.nan)
        if not given.takes_unknown:
            return table
        is_known = self.op("Less", self.op("Abs", total), LARGEST)
        padded = self.op("Pad", table, [0, 0, 0, 1])
        return self.op("Where", is_known, padded, np.eye(len(given.columns) + 1)[-1])

    def stack(self, names: Iterable[str]) -> str:
        columns = [self.op("Unsqueeze", self.columns[name], [1]) for name in names]
        return self.op("Concat", *columns, axis=1)

    def costs(self) -> str:
        """The (n, n_clusters) priced costs."""
        parts = [self.prices()]
        for sums, root, weight in self.model.distances:
            total = self.sums(sums)
            parts.append(
                self.op("Mul", self.op("Sqrt", total) if root else total, weight)
            )
        return self.total(parts)

    def prices(self) -> str:
        model = self.model
        if model.proxy is not None:
            logits = self.op(
                "Add", self.sums(model.proxy.logits), model.proxy.intercepts
            )
            return self.op("MatMul", self.op("Softmax", logits, axis=1), model.prices)
        if self.probabilities is not None:
            return self.op("MatMul", self.probabilities, model.prices)
        if not model.groups:
            return self.constant(model.prices)
        return self.look_up(self.group(), model.prices)

    def group(self) -> str:
        """The group of each row; the number of groups stands for none."""
        if self.probabilities is not None:
            return self.op("ArgMax", self.probabilities, axis=1, keepdims=0)
        none, parts = len(self.model.prices), []
        for encoding, stride in self.model.groups.items():
            shifts = np.r_[np.arange(encoding.n_codes) * stride, none]
            parts.append(self.op("Gather", shifts, self.codes[encoding]))
        return self.op("Min", self.total(parts), none)

    def look_up(self, codes: str, table: Array) -> str:
        return self.op("Gather", np.r_[table, table[:1] * np.nan], codes)

    def sums(self, sums: Sums) -> str:
        parts = [self.look_up(self.codes[e], t) for e, t in sums.tables.items()]
        if self.numbers is not None and sums.term == "product":
            parts.append(self.op("MatMul", self.numbers, sums.constants.T))
        elif self.numbers is not None:
            parts.append(self.distances(self.numbers, sums))
        return self.total(parts)

    def distances(self, points: str, sums: Sums) -> str:
        """Sum over the differences, for one centre at a time to save memory."""
        center, difference, total = (next(self.names) for _ in range(3))
        norm = "ReduceSumSquare" if sums.term == "square" else "ReduceL1"
        body = helper.make_graph(
            [
                helper.make_node("Sub", [points, center], [difference]),
                helper.make_node(
                    norm, [difference, self.constant([1])], [total], keepdims=0
                ),
            ],
            "distance",
            [helper.make_tensor_value_info(center, DOUBLE, sums.constants.shape[1:])],
            [helper.make_tensor_value_info(total, DOUBLE, ["n"])],
        )
        by_center = self.op("Scan", sums.constants, body=body, num_scan_inputs=1)
        return self.op("Transpose", by_center)

    def draw_ties(self, ties: list[Tie], costs: str, labels: str) -> str:
        """Replace the labels of the rows that tie by those that their draws pick."""
        sizes = [len(tie.clusters) for tie in ties]
        members = np.concatenate([tie.clusters for tie in ties])
        extra = self.op("Sub", costs, self.op("ReduceMin", costs, [1]))
        is_far = self.op(
            "Greater",
            self.op("Gather", extra, members, axis=1),
            np.repeat([float(tie.width) for tie in ties], sizes),
        )
        owners = np.eye(len(ties)).repeat(sizes, axis=0)
        n_far = self.op("MatMul", self.op("Cast", is_far, to=DOUBLE), owners)
        fits = self.op("Less", n_far, 0.5)
        if self.model.reads_groups:
            group = self.op("Unsqueeze", self.group(), [1])
            fits = self.op(
                "And", fits, self.op("Equal", group, [t.group for t in ties])
            )
        fits = self.op("Cast", fits, to=INT64)
        first = self.op("ArgMax", fits, axis=1, keepdims=0)

        limits = np.full((len(ties), max(sizes)), np.inf)
        for row, tie in zip(limits, ties, strict=True):
            row[: len(tie.limits)] = tie.limits
        draw = self.input(_DRAW, DOUBLE)
        is_past = self.op(
            "LessOrEqual",
            self.op("Gather", limits, first),
            self.op("Unsqueeze", draw, [1]),
        )
        n_past = self.op(
            "ReduceSum", self.op("Cast", is_past, to=INT64), [1], keepdims=0
        )
        starts = self.op("Gather", np.cumsum([0, *sizes]), first)
        drawn = self.op("Gather", members, self.op("Add", starts, n_past))
        is_draw = self.op(
            "And", self.op("LessOrEqual", 0.0, draw), self.op("LessOrEqual", draw, 1.0)
        )
        is_tied = self.op("Greater", self.op("ReduceSum", fits, [1], keepdims=0), 0)
        return self.op("Where", is_tied, self.op("Where", is_draw, drawn, -1), labels)

    def finish(self, labels: str) -> ModelProto:
        nodes = [*self.nodes, helper.make_node("Identity", [labels], [_OUTPUT])]
        output = helper.make_tensor_value_info(_OUTPUT, INT64, ["n"])
        return helper.make_model(
            helper.make_graph(nodes, "skfair", self.inputs, [output], self.constants),
            opset_imports=_OPSETS,
            ir_version=helper.find_min_ir_version_for(_OPSETS),
            producer_name="skfair",
            producer_version=__version__,
        )
