"""An ONNX file of standard operators, in double precision. A Scan takes the rows one at a time, so
that memory does not grow with rows × centres."""

import math
import re
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from hpo import __version__
from hpo.core.errors import InputError
from hpo.model.export.category_aliases import SPACES, Spellings
from hpo.model.export.describe import MARK, Description
from hpo.model.export.graph import Value

OPSET, IR_VERSION = 20, 9  # the first with RegexFullMatch
DOUBLE = TensorProto.DOUBLE
_SPACE = "[" + "".join(rf"\x{{{ord(space):x}}}" for space in SPACES) + "]"


class _Graph:
    """Collects nodes. An argument is a name, or an array that becomes a constant."""

    def __init__(self, prefix: str) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names = (f"{prefix}{number}" for number in count())

    def __call__(self, op: str, *args: Any, name: str = "", **attributes: Any) -> str:
        name = name or self.fresh()
        self.nodes.append(helper.make_node(op, list(map(self.named, args)), [name], **attributes))
        return name

    def fresh(self) -> str:
        return next(self._names)

    def named(self, given: Any) -> str:
        if isinstance(given, str):
            return given
        array = np.asarray(given)
        array = array.astype({"i": np.int64, "U": object}.get(array.dtype.kind, array.dtype))
        self.constants.append(numpy_helper.from_array(array, self.fresh()))
        return self.constants[-1].name

    def built(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_graph(self.nodes, name, inputs, outputs, self.constants)


def onnx_bytes(model: Description) -> bytes:
    for name in {"", *model.outputs}.intersection(model.columns):
        raise InputError(f"An ONNX input cannot be called {name!r}. Rename that column, and tune.")
    prefix = "_"
    while any(column.startswith(prefix) for column in model.columns):
        prefix += "_"
    g, typed, inputs, cells = _Graph(prefix), helper.make_tensor_value_info, [], []
    for j, column in enumerate(model.columns):
        inputs.append(
            typed(column, TensorProto.STRING if j in model.category_aliases else DOUBLE, ["n"])
        )
        cell = (
            _codes(g, column, model.category_aliases[j]) if j in model.category_aliases else column
        )
        cells.append(g("Unsqueeze", cell, [1]))
    rows, scanned = g("Concat", *cells, axis=1), [g.fresh() for _ in model.outputs]
    body = _one_row(model, _Graph(f"{prefix}row"))
    g.nodes.append(helper.make_node("Scan", [rows], scanned, body=body, num_scan_inputs=1))
    size = model.outputs["prediction"].size
    prediction = g("Reshape", scanned[0], [-1] if size == 1 else [-1, size])
    kind, outputs = int(DOUBLE), []
    if model.labels is not None:
        labels = g.named(model.labels)
        kind = g.constants[-1].data_type
        prediction = g("Gather", labels, g("Cast", prediction, to=TensorProto.INT64))
        shares = g("Identity", scanned[1], name="probabilities")
        outputs = [typed(shares, DOUBLE, ["n", len(model.labels)])]
    shape: list[Any] = ["n"] if size == 1 else ["n", size]
    outputs.insert(0, typed(g("Identity", prediction, name="prediction"), kind, shape))
    return helper.make_model(
        g.built("hpo", inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name=MARK,
        producer_version=__version__,
        doc_string=f"Predicts {model.target!r}" + f": {model.labels}" * bool(model.labels),
    ).SerializeToString()


def _codes(g: _Graph, column: str, spellings: Spellings) -> str:
    """One pattern for each bit of a number that is 0 for an unseen text and 1 for a gap."""

    def number(codes: dict[str, float], flags: str, space: str) -> str:
        numbers = {text: 1 if math.isnan(code) else int(code) + 2 for text, code in codes.items()}
        total = g.named(0.0)
        for bit in range(max(numbers.values()).bit_length()):
            if texts := [text for text, own in numbers.items() if own >> bit & 1]:
                any_of = "|".join(space.join(map(re.escape, text.split(" "))) for text in texts)
                pattern = f"{_SPACE}*(?{flags}:{any_of}){_SPACE}*"
                found = g("RegexFullMatch", column, pattern=pattern)
                total = g("Add", total, g("Where", found, 2.0**bit, 0.0))
        return total

    found = number(spellings.caseless, "i", f"{_SPACE}+")
    if spellings.exact:
        exact = number(spellings.exact, "", " ")
        found = g("Where", g("Greater", exact, 0.0), exact, found)
    known = g("Where", g("Equal", found, 1.0), math.nan, g("Sub", found, 2.0))
    return g("Where", g("Equal", found, 0.0), -1.0, known)


def _one_row(model: Description, g: _Graph) -> Any:
    row, typed = g.fresh(), helper.make_tensor_value_info
    names: dict[Value, str] = {}
    for node in model.nodes:
        names[node] = row if node.op == "row" else _step(g, node, [names[a] for a in node.args])
    outputs = [typed(g("Identity", names[n]), DOUBLE, [n.size]) for n in model.outputs.values()]
    return g.built("row", [typed(row, DOUBLE, [len(model.columns)])], outputs)


def _step(g: _Graph, node: Value, args: list[str]) -> str:
    def taken(source: str, places: str) -> str:
        return g("Gather", source, g("Cast", places, to=TensorProto.INT64))

    match node.op:
        case "constant":
            return g.named(node.data)
        case "count":
            return g.named(np.arange(float(node.size)))
        case "take":
            return taken(*args)
        case "join":
            return g("Concat", *args, axis=0)
        case "greater" | "equal":
            return g("Cast", g(node.op.title(), *args), to=DOUBLE)
        case "where":
            return g("Where", g("Greater", args[0], 0.0), *args[1:])
        case "sum" | "least" | "first_least":
            groups = g("Reshape", args[0], [node.size, -1])
            if node.op == "first_least":
                return g("Cast", g("ArgMin", groups, axis=1, keepdims=0), to=DOUBLE)
            return g("ReduceSum" if node.op == "sum" else "ReduceMin", groups, [1], keepdims=0)
        case "dots" | "distances" | "owned":
            table = taken(args[0], args[2]) if len(args) > 2 else args[0]
            if node.op == "dots":
                return g("MatMul", table, args[1])
            if node.op == "distances":
                return g("ReduceSumSquare", g("Sub", table, args[1]), [1], keepdims=0)
            owned = g("Equal", np.arange(float(node.args[2].size))[:, None], args[3])
            sums = g("MatMul", g("Where", owned, args[1], 0.0), g("Transpose", table))
            return g("Reshape", sums, [-1])
    return g(node.op.title(), *args)
