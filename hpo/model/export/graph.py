"""Arithmetic on one row, recorded instead of done. Every value is a vector of a known size.

Besides those in `ELEMENTWISE`, the operations are:

- "row", "constant" and "count", which have no arguments: the input, stored numbers, and 0, 1, 2…
- "take" and "join", which pick elements by their index and concatenate vectors.
- "sum", "least" and "first_least": see `Value.reduce`.
- "dots", "distances" and "owned": see `compare_rows` and `dot_by_owner`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

# A comparison gives 0 or 1. An argument of size 1 stands for every element.
ELEMENTWISE = (
    *("add", "sub", "mul", "div", "min", "max", "greater", "equal", "where"),
    *("abs", "sqrt", "exp", "sin", "tanh", "pow"),
)

# Numbers and arrays become constants.
Operand: TypeAlias = "Value | ArrayLike"


@dataclass(frozen=True, eq=False)
class Value:
    """The vector of `size` numbers that `op` computes from `args`.

    Only a "constant" has `data`: a vector, or a table for `compare_rows`. Values are compared by
    identity, so one that is used twice is computed and stored once.
    """

    op: str
    size: int
    args: tuple["Value", ...] = ()
    data: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __add__(self, other: Operand) -> "Value":
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> "Value":
        return apply("sub", self, other)

    def __mul__(self, other: Operand) -> "Value":
        return apply("mul", self, other)

    def __truediv__(self, other: Operand) -> "Value":
        return apply("div", self, other)

    def __gt__(self, other: Operand) -> "Value":
        return apply("greater", self, other)

    def __getitem__(self, indices: Operand) -> "Value":
        """Return the elements at these indices, which count from 0."""
        if not isinstance(indices, Value) and np.array_equal(indices, range(self.size)):
            return self
        indices = as_value(indices)
        return Value("take", indices.size, (self, indices))

    def clip(self, low: Operand, high: Operand) -> "Value":
        return apply("min", apply("max", self, low), high)

    def reduce(self, op: Literal["sum", "least", "first_least"], n_groups: int = 1) -> "Value":
        """Return the sum, minimum or first minimum's index of each of `n_groups` equal runs."""
        return Value(op, n_groups, (self,))


def as_value(operand: Operand) -> Value:
    """Return a value as it is, and numbers as a new constant."""
    if isinstance(operand, Value):
        return operand
    data = np.atleast_1d(np.asarray(operand, float))
    return Value("constant", data.size, data=data)


def arange(size: int) -> Value:
    """Return the vector 0, 1, …, size − 1."""
    return Value("count", size)


def apply(op: str, *operands: Operand) -> Value:
    """Return the result of an operation in `ELEMENTWISE`."""
    args = tuple(map(as_value, operands))
    (size,) = np.broadcast_shapes(*(arg.size for arg in args))
    return Value(op, size, args)


def join(*operands: Operand) -> Value:
    """Return the operands end to end."""
    args = tuple(arg for arg in map(as_value, operands) if arg.size)
    if len(args) == 1:
        return args[0]
    return Value("join", sum(arg.size for arg in args), args)


def compare_rows(
    op: Literal["dots", "distances"], table: Operand, vector: Value, rows: Value | None = None
) -> Value:
    """Return a vector's dot products with, or squared distances to, the rows of a table.

    `rows` gives the indices of the rows to use, and by default all are used.
    """
    table = as_value(table)
    if rows is None:
        return Value(op, len(table.data), (table, vector))
    return Value(op, rows.size, (table, vector, rows))


def dot_by_owner(table: Value, vector: Value, rows: Value, owners: Value) -> Value:
    """Return the dot products of a vector with the table's `rows`, split by the elements' owners.

    There are as many owners as rows. Element `owner * rows.size + i` of the result is the dot
    product with the i-th of `rows` over only those elements that belong to that owner.
    """
    return Value("owned", rows.size**2, (table, vector, rows, owners))


def sort_topologically(outputs: Iterable[Value]) -> list[Value]:
    """Return every value that the outputs need, each after its arguments."""
    visited: dict[Value, None] = {}

    def visit(node: Value) -> None:
        if node not in visited:
            for arg in node.args:
                visit(arg)
            visited[node] = None

    for output in outputs:
        visit(output)
    return list(visited)
