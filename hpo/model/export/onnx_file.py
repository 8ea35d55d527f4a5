"""The writer of an ONNX file of standard operators, in double precision.

A Scan takes the rows one at a time, so that memory does not grow with rows × centres.
"""

import math
import re
from itertools import count, groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.helper import make_tensor_value_info

from hpo import __version__
from hpo.core.errors import InputError
from hpo.model.export.category_aliases import SPACES, CategoryAliases
from hpo.model.export.describe import MARK, Description
from hpo.model.export.graph import Value

# These are the first versions with RegexFullMatch.
OPSET = 20
IR_VERSION = 9
DOUBLE = TensorProto.DOUBLE
_SPACE = "[" + "".join(SPACES) + "]"
# RE2, which onnxruntime uses, has a fixed memory for each expression. With a longer one it gives up
# its fast matcher, and logs that for every row.
_MAX_PATTERN_BYTES = 2_500

# A text is first matched to a number that is not negative, so that it can be built up bit by bit.
_UNSEEN = 0.0
_MISSING = 1.0
_FIRST_CATEGORY = 2.0


class _GraphBuilder:
    """The nodes and constants of one graph. The names that it makes up start with `prefix`.

    A subgraph leaves its constants, and what follows from them alone, to its `outer` graph.
    onnxruntime 1.17 would otherwise log a warning for each constant that it folds.
    """

    def __init__(self, prefix: str, outer: "_GraphBuilder | None" = None) -> None:
        self._outer = outer or self
        self._constant_names: set[str] = set()
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"{prefix}{number}" for number in count())

    def make_name(self) -> str:
        return next(self._names)

    def add(self, op: str, *args: ArrayLike, name: str = "", **attributes: Any) -> str:
        """Add a node, and return its output's name. An argument is a name or a new constant."""
        name = name or self.make_name()
        inputs = [arg if isinstance(arg, str) else self.add_constant(arg) for arg in args]
        owner = self
        if self._constant_names.issuperset(inputs):
            self._constant_names.add(name)
            owner = self._outer
        owner.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        return name

    def add_constant(self, data: object) -> str:
        """Add a constant, and return its name."""
        array = np.asarray(data)
        if array.dtype.kind == "i":
            array = array.astype(np.int64)
        elif array.dtype.kind == "U":
            array = array.astype(object)
        name = self.make_name()
        self._constant_names.add(name)
        self._outer.constants.append(numpy_helper.from_array(array, name))
        return name

    def add_gather(self, source: str, indices: str) -> str:
        """Add the nodes that pick from `source` by indices that are held as doubles."""
        return self.add("Gather", source, self.add("Cast", indices, to=TensorProto.INT64))

    def build(
        self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]
    ) -> GraphProto:
        return helper.make_graph(self.nodes, name, inputs, outputs, self.constants)


def render_onnx(model: Description) -> bytes:
    """Return the content of the ONNX file, which has an input for each column."""
    for column in model.columns:
        if not column or column in model.outputs:
            raise InputError(
                f"An ONNX input cannot be called {column!r}. Rename that column, and tune."
            )
    prefix = "_"  # No column's name may start with it, so that no made-up name meets one.
    while any(column.startswith(prefix) for column in model.columns):
        prefix += "_"
    graph = _GraphBuilder(prefix)
    inputs, rows = _add_inputs(graph, model)
    scanned = [graph.make_name() for _ in model.outputs]
    body = _build_row_graph(_GraphBuilder(f"{prefix}row", outer=graph), model)
    graph.nodes.append(helper.make_node("Scan", [rows], scanned, body=body, num_scan_inputs=1))
    outputs = _add_outputs(graph, model, scanned)
    doc_string = f"Predicts {model.target!r}"
    if model.labels:
        doc_string += f": {model.labels}"
    return helper.make_model(
        graph.build("hpo", inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=MARK,
        producer_version=__version__,
        doc_string=doc_string,
    ).SerializeToString()


def _add_inputs(graph: _GraphBuilder, model: Description) -> tuple[list[ValueInfoProto], str]:
    """Return the declared inputs, and the name of the matrix (rows, columns) made of them."""
    inputs = []
    columns = []
    for index, column in enumerate(model.columns):
        if index in model.category_aliases:
            inputs.append(make_tensor_value_info(column, TensorProto.STRING, ["n"]))
            numbers = _add_category_codes(graph, column, model.category_aliases[index])
        else:
            inputs.append(make_tensor_value_info(column, DOUBLE, ["n"]))
            numbers = column
        columns.append(graph.add("Unsqueeze", numbers, [1]))
    return inputs, graph.add("Concat", *columns, axis=1)


def _add_outputs(
    graph: _GraphBuilder, model: Description, scanned: list[str]
) -> list[ValueInfoProto]:
    """Return the declared outputs, made of the Scan's results. A class index becomes its label."""
    size = model.outputs["prediction"].size
    row_shape = [] if size == 1 else [size]
    prediction = graph.add("Reshape", scanned[0], [-1, *row_shape])
    prediction_type = int(DOUBLE)
    further_outputs = []
    if model.labels is not None:
        labels = graph.add_constant(model.labels)
        prediction_type = graph.constants[-1].data_type
        prediction = graph.add_gather(labels, prediction)
        graph.add("Identity", scanned[1], name="probabilities")
        shape: list[str | int] = ["n", len(model.labels)]
        further_outputs.append(make_tensor_value_info("probabilities", DOUBLE, shape))
    graph.add("Identity", prediction, name="prediction")
    declared = make_tensor_value_info("prediction", prediction_type, ["n", *row_shape])
    return [declared, *further_outputs]


def _add_category_codes(graph: _GraphBuilder, column: str, aliases: CategoryAliases) -> str:
    """Add the nodes that turn texts into codes: -1 if unseen, and NaN for a missing value."""
    number = _add_text_match(graph, column, aliases.caseless, flags="i", space=f"{_SPACE}+")
    if aliases.exact:
        exact = _add_text_match(graph, column, aliases.exact, flags="", space=" ")
        number = graph.add("Where", graph.add("Greater", exact, _UNSEEN), exact, number)
    is_missing = graph.add("Equal", number, _MISSING)
    code = graph.add("Where", is_missing, math.nan, graph.add("Sub", number, _FIRST_CATEGORY))
    return graph.add("Where", graph.add("Equal", number, _UNSEEN), -1.0, code)


def _add_text_match(
    graph: _GraphBuilder, column: str, codes: dict[str, float], flags: str, space: str
) -> str:
    """Add the nodes that give each text its number, with regular expressions for each bit.

    `flags` are those of the expression, and `space` is the pattern for a space inside a text.
    """
    numbers = {
        text: int(_MISSING if math.isnan(code) else code + _FIRST_CATEGORY)
        for text, code in codes.items()
    }
    total = graph.add_constant(_UNSEEN)
    for bit in range(max(numbers.values()).bit_length()):
        texts = [text for text, number in numbers.items() if (number >> bit) & 1]
        matches = graph.add_constant(False)
        patterns = [space.join(map(re.escape, text.split(" "))) for text in texts]
        for alternatives in _join_alternatives(patterns):
            pattern = f"{_SPACE}*(?{flags}:{alternatives}){_SPACE}*"
            matches = graph.add("Or", matches, graph.add("RegexFullMatch", column, pattern=pattern))
        total = graph.add("Add", total, graph.add("Where", matches, 2.0**bit, 0.0))
    return total


def _join_alternatives(patterns: list[str]) -> list[str]:
    """Join the patterns by "|" into expressions of about `_MAX_PATTERN_BYTES` each."""
    ends = np.cumsum([len(pattern.encode()) + 1 for pattern in patterns])
    groups = groupby(zip(ends // _MAX_PATTERN_BYTES, patterns, strict=True), itemgetter(0))
    return ["|".join(pattern for _, pattern in group) for _, group in groups]


def _build_row_graph(graph: _GraphBuilder, model: Description) -> GraphProto:
    """Return the body of the Scan, which predicts one row."""
    row = graph.make_name()
    names: dict[Value, str] = {}
    for node in model.nodes:
        if node.op == "row":
            names[node] = row
        else:
            names[node] = _add_value(graph, node, [names[arg] for arg in node.args])
    inputs = [make_tensor_value_info(row, DOUBLE, [len(model.columns)])]
    outputs = [
        make_tensor_value_info(graph.add("Identity", names[node]), DOUBLE, [node.size])
        for node in model.outputs.values()
    ]
    return graph.build("row", inputs, outputs)


def _add_value(graph: _GraphBuilder, node: Value, args: list[str]) -> str:
    """Add the nodes that compute a value from its named arguments, and return its name."""
    match node.op:
        case "constant":
            return graph.add_constant(node.data)
        case "count":
            return graph.add_constant(np.arange(float(node.size)))
        case "take":
            return graph.add_gather(*args)
        case "join":
            return graph.add("Concat", *args, axis=0)
        case "greater" | "equal":
            return graph.add("Cast", graph.add(node.op.title(), *args), to=DOUBLE)
        case "where":
            return graph.add("Where", graph.add("Greater", args[0], 0.0), *args[1:])
        case "sum" | "least" | "first_least":
            groups = graph.add("Reshape", args[0], [node.size, -1])
            if node.op == "first_least":
                return graph.add("Cast", graph.add("ArgMin", groups, axis=1, keepdims=0), to=DOUBLE)
            reduction = "ReduceSum" if node.op == "sum" else "ReduceMin"
            return graph.add(reduction, groups, [1], keepdims=0)
        case "dots" | "distances" | "owned":
            table = graph.add_gather(args[0], args[2]) if len(args) > 2 else args[0]
            vector = args[1]
            if node.op == "dots":
                return graph.add("MatMul", table, vector)
            if node.op == "distances":
                differences = graph.add("Sub", table, vector)
                return graph.add("ReduceSumSquare", differences, [1], keepdims=0)
            all_owners = np.arange(float(node.args[2].size))[:, None]
            is_owned = graph.add("Equal", all_owners, args[3])
            vector_by_owner = graph.add("Where", is_owned, vector, 0.0)
            # onnxruntime up to 1.25 would fuse Transpose and MatMul into an operator for floats.
            sums = graph.add("Gemm", vector_by_owner, table, transB=1)
            return graph.add("Reshape", sums, [-1])
    # ONNX has the other elementwise operations under the same names.
    return graph.add(node.op.title(), *args)
