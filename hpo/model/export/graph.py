"""Arithmetic on one row, recorded instead of done. Every value is a vector of a known size."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

# A comparison gives 0 or 1. An argument of size 1 stands for every element.
ELEMENTWISE = (
    *("add", "sub", "mul", "div", "min", "max", "greater", "equal", "where"),
    *("abs", "sqrt", "exp", "tanh", "pow"),
)


@dataclass(frozen=True, eq=False)
class Value:
    """`op` applied to `args`. A "constant" has `data`: a vector, or a table for `against`."""

    op: str
    size: int
    args: tuple["Value", ...] = ()
    data: Any = None

    def __add__(self, other: Any) -> "Value":
        return each("add", self, other)

    def __sub__(self, other: Any) -> "Value":
        return each("sub", self, other)

    def __mul__(self, other: Any) -> "Value":
        return each("mul", self, other)

    def __truediv__(self, other: Any) -> "Value":
        return each("div", self, other)

    def __gt__(self, other: Any) -> "Value":
        return each("greater", self, other)

    def __getitem__(self, places: Any) -> "Value":
        """The elements at these places, counted from 0."""
        if not isinstance(places, Value) and np.array_equal(places, range(self.size)):
            return self
        return Value("take", (places := value(places)).size, (self, places))

    def clip(self, low: Any, high: Any) -> "Value":
        return each("min", each("max", self, low), high)

    def reduce(self, how: str, groups: int = 1) -> "Value":
        """The "sum", "least" or "first_least" (its place) of each of so many equal stretches."""
        return Value(how, groups, (self,))


def value(given: Any) -> Value:
    if isinstance(given, Value):
        return given
    data = np.atleast_1d(np.asarray(given, float))
    return Value("constant", data.size, data=data)


def counting(size: int) -> Value:
    """0, 1, 2 and so on."""
    return Value("count", size)


def each(op: str, *given: Any) -> Value:
    args = tuple(map(value, given))
    return Value(op, np.broadcast_shapes(*(arg.size for arg in args))[0], args)


def join(*given: Any) -> Value:
    parts = tuple(part for part in map(value, given) if part.size)
    return parts[0] if len(parts) == 1 else Value("join", sum(p.size for p in parts), parts)


def against(how: str, table: Any, vector: Value, rows: Value | None = None) -> Value:
    """The "dots" or squared "distances" of a vector with the rows of a table, or with some."""
    table = value(table)
    if rows is None:
        return Value(how, len(table.data), (table, vector))
    return Value(how, rows.size, (table, vector, rows))


def dots_by_owner(table: Value, vector: Value, rows: Value, owners: Value) -> Value:
    """For each owner in turn, the dots of `rows` over the elements that it owns. There are as many
    owners as rows."""
    return Value("owned", rows.size**2, (table, vector, rows, owners))


def in_order(outputs: Iterable[Value]) -> list[Value]:
    """All that the outputs need, each after its arguments."""
    seen: dict[Value, None] = {}

    def visit(node: Value) -> None:
        if node not in seen:
            for arg in node.args:
                visit(arg)
            seen[node] = None

    for output in outputs:
        visit(output)
    return list(seen)
