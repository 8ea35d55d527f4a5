"""One C99 file. Elementwise steps share a loop, so that few vectors need room on the stack."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hpo.model.export.category_aliases import SPACES
from hpo.model.export.describe import MARK, Description
from hpo.model.export.graph import ELEMENTWISE, Value

_FORMS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "min": "{0} > {1} ? {1} : {0}",
    "max": "{0} < {1} ? {1} : {0}",
    "greater": "{0} > {1}",
    "equal": "{0} >= {1} && {0} <= {1}",
    "where": "{0} != 0 ? {1} : {2}",
    "abs": "fabs{f}({0})",
    "pow": "pow{f}({0}, {1})",
} | {name: name + "{f}({0})" for name in ("sqrt", "exp", "tanh")}
_TYPES = {"unsigned char": 1, "unsigned short": 2, "float": 4, "double": 8}

_CATEGORY = """
static const struct {{ int column, caseless; {real} code; const char *text; }} {name}_texts[] = {{
{entries}
}};

static const char *{name}_past_spaces(const char *text)
{{
    static const char spaces[][4] = {{{spaces}}};
    for (int i = 0; i < (int)(sizeof spaces / sizeof *spaces); i++) {{
        int same = 0;
        while (spaces[i][same] && spaces[i][same] == text[same]) same++;
        if (!spaces[i][same]) {{
            text += same;
            i = -1;
        }}
    }}
    return text;
}}

{real} {name}_category(int column, const char *text)
{{
    if (!text) return NAN;
    text = {name}_past_spaces(text);
    for (unsigned long i = 0; i < sizeof {name}_texts / sizeof *{name}_texts; i++) {{
        const char *given = text, *known = {name}_texts[i].text;
        if ({name}_texts[i].column != column) continue;
        for (; *known; given++, known++) {{
            int loose = {name}_texts[i].caseless, capital = loose && *given >= 'A' && *given <= 'Z';
            const char *past = loose && *known == ' ' ? {name}_past_spaces(given) : given;
            if (past > given) given = past - 1;
            else if (*given + (capital ? 'a' - 'A' : 0) != *known) break;
        }}
        if (!*known && !*{name}_past_spaces(given)) return {name}_texts[i].code;
    }}
    return -1;
}}"""


class CSource:
    """`real` is "float" or "double", and every public name starts with `name`."""

    def __init__(self, model: Description, name: str, real: str) -> None:
        self.model, self.name, self.real = model, name, real
        self.names = {node: f"v{number}" for number, node in enumerate(model.nodes)}
        self.tables = [n for n in model.nodes if n.op == "constant" and not _is_literal(n)]
        self.names |= {node: f"{name}_{self.names[node]}" for node in self.tables}
        self.loops = _loops(model)

    @property
    def constant_bytes(self) -> int:
        return sum(node.size * _TYPES[self._type(node)] for node in self.tables)

    @property
    def stack_bytes(self) -> int:
        return sum(node.size for node in self.loops) * _TYPES[self.real]

    def text(self) -> str:
        model, name = self.model, self.name
        lines = [*self._usage(), "#include <math.h>", ""]
        for kind, texts in (("columns", model.columns), ("labels", model.labels)):
            if texts is not None:
                listed = "".join(f"    {_quoted(text)},\n" for text in texts)
                lines.append(f"const char *const {name}_{kind}[{len(texts)}] = {{\n{listed}}};")
        if model.category_aliases:
            entries = "\n".join(
                f"    {{{column}, {caseless}, {self._number(code)}, {_quoted(text)}}},"
                for column, own in model.category_aliases.items()
                for caseless, codes in enumerate((own.exact, own.caseless))
                for text, code in codes.items()
            )
            spaces = ", ".join(map(_quoted, SPACES))
            lines.append(
                _CATEGORY.format(name=name, real=self.real, entries=entries, spaces=spaces)
            )
        lines += ["", *map(self._table, self.tables), "", self._signature(), "{"]
        lines += [f"    {line}" for node in self.loops for line in self._loop(node)]
        last = model.outputs.get("probabilities", model.outputs["prediction"])
        lines.append(
            f"    for (long i = 0; out && i < {last.size}; i++) out[i] = {self._at(last)};"
        )
        if model.labels is not None:
            lines.append(f"    return (int){self._at(model.outputs['prediction'])};")
        return "\n".join([*lines, "}", ""])

    def _signature(self) -> str:
        returned = "void" if self.model.labels is None else "int"
        return f"{returned} {self.name}_predict(const {self.real} *row, {self.real} *out)"

    def _usage(self) -> Iterator[str]:
        model, name, real = self.model, self.name, self.real
        yield f"/* {MARK}. Predicts {_quoted(model.target, True)}."
        yield " * C99; link with -lm. It allocates nothing, and needs about"
        yield f" * {self.constant_bytes} bytes of constants and {self.stack_bytes} of stack."
        yield " * Do not compile it with -ffast-math, which loses the gaps.\n *"
        size = len(model.labels) if model.labels else model.outputs["prediction"].size
        yield f" *   {real} row[{len(model.columns)}], out[{size}];"
        for j, column in enumerate(model.columns):
            cell = f"{name}_category({j}, text)" if j in model.category_aliases else "number"
            yield f" *   row[{j}] = {cell};  // {_quoted(column, True)}"
        if model.labels is None:
            yield f" *   {name}_predict(row, out);\n *"
            yield " * out gets each target in its own units."
        else:
            yield f" *   const char *label = {name}_labels[{name}_predict(row, out)];\n *"
            yield " * out, unless it is NULL, gets the probability of each label."
        yield " * Numbers are in the units of the training file, and NAN is a gap. Text is UTF-8."
        yield " */"

    def _type(self, node: Value) -> str:
        data = node.data
        if (data == np.rint(data)).all() and data.min() >= 0 and data.max() < 2**16:
            return "unsigned char" if data.max() < 2**8 else "unsigned short"
        return "float" if (data == data.astype(np.float32)).all() else self.real

    def _number(self, number: float, kind: str | None = None) -> str:
        kind = kind or self.real
        if math.isnan(number):
            return "NAN"
        if kind == "float":
            return f"{np.float32(number)!s}f"
        return repr(float(number) if kind == "double" else int(number))

    def _table(self, node: Value) -> str:
        kind, numbers = self._type(node), node.data.ravel().tolist()
        rows = (numbers[start : start + 8] for start in range(0, len(numbers), 8))
        body = "\n".join(" ".join(f"{self._number(x, kind)}," for x in row) for row in rows)
        head = f"static const {kind} {self.names[node]}[{node.size}]"
        return f"{head} = {{\n{textwrap.indent(body, '    ')}\n}};"

    def _at(self, node: Value, place: str = "i") -> str:
        place = "0" if node.size == 1 else place
        if _is_literal(node):
            return self._number(node.data[0])
        if node.op == "count":
            return f"({self.real})({place})"
        if node.op == "row":
            return f"row[{place}]"
        if node.op == "constant":
            return f"({self.real}){self.names[node]}[{place}]"
        return f"{self.names[node]}[{place}]" if node in self.loops else self.names[node]

    def _loop(self, node: Value) -> Iterator[str]:
        name = self.names[node]
        yield f"{self.real} {name}[{node.size}]{' = {0}' * (node.op == 'owned')};"
        if node.op == "join":
            start = 0
            for part in node.args:
                yield f"for (long i = 0; i < {part.size}; i++) {name}[{start} + i] = {self._at(part)};"  # noqa: E501
                start += part.size
        elif node.op == "owned":
            table, vector, rows, owners = node.args
            entry = self._at(table, f"(long){self._at(rows)} * {vector.size} + j")
            yield f"for (long i = 0; i < {rows.size}; i++)"
            yield f"    for (long j = 0; j < {vector.size}; j++)"
            place = f"(long){self._at(owners, 'j')} * {rows.size} + i"
            yield f"        {name}[{place}] += {entry} * {self._at(vector, 'j')};"
        else:
            yield f"for (long i = 0; i < {node.size}; i++) {{"
            yield from (f"    {line}" for step in self.loops[node] for line in self._step(step))
            yield "}"

    def _step(self, node: Value) -> Iterator[str]:
        """Element i of a value."""
        at, args, own = self._at, node.args, self._at(node)
        start = own if node in self.loops else f"{self.real} {own}"
        if node.op in ELEMENTWISE:
            formula = _FORMS[node.op].format(*map(at, args), f="f" * (self.real == "float"))
            yield f"{start} = {formula};"
        elif node.op == "take":
            unused = f" (void){at(args[1])};" * (args[0].size == 1)
            yield f"{start} = {at(args[0], f'(long){at(args[1])}')};{unused}"
        elif node.op in ("dots", "distances"):
            table, vector, *rows = args
            entry = at(table, f"{f'(long){at(rows[0])}' if rows else 'i'} * {vector.size} + j")
            term, gap = f"{entry} * {at(vector, 'j')}", f"({entry} - {at(vector, 'j')})"
            yield f"{start} = 0;"
            yield f"for (long j = 0; j < {vector.size}; j++)"
            yield f"    {own} += {term if node.op == 'dots' else f'{gap} * {gap}'};"
        else:
            width = args[0].size // node.size
            entry, best = (at(args[0], f"i * {width} + {j}") for j in ("j", f"(long){own}"))
            yield f"{start} = {at(args[0], f'i * {width}') if node.op == 'least' else 0};"
            yield f"for (long j = 0; j < {width}; j++)"
            yield {
                "sum": f"    {own} += {entry};",
                "least": f"    if ({entry} < {own}) {own} = {entry};",
                "first_least": f"    if ({entry} < {best}) {own} = ({self.real})j;",
            }[node.op]


def _is_literal(node: Value) -> bool:
    return node.op == "constant" and node.data.shape == (1,)


def _loops(model: Description) -> dict[Value, list[Value]]:
    """The values that get an array, each with the steps of its loop. Any other is a number inside
    the one loop that reads it, element for element."""
    readers: dict[Value, set[Value | None]] = defaultdict(set)
    homes = {}
    for node in reversed(model.nodes):
        if not node.args:
            continue
        only = next(iter(readers[node])) if len(readers[node]) == 1 else None
        stored = only is None or node.op in ("join", "owned") or node in model.outputs.values()
        homes[node] = node if stored or only is None else only
        in_step = {"take": [1], "dots": [2], "distances": [2]}.get(node.op, [])
        for place, arg in enumerate(node.args):
            aligned = arg.size == node.size and (node.op in ELEMENTWISE or place in in_step)
            readers[arg].add(homes[node] if aligned else None)
    steps = [node for node in model.nodes if node in homes]
    return {own: [n for n in steps if homes[n] is own] for own in steps if homes[own] is own}


def _quoted(text: object, legible: bool = False) -> str:
    """A literal that ends no string or comment and holds no trigraph. Unless it is to be `legible`
    in a comment it is ASCII, which every compiler reads alike."""

    def spelled(char: str) -> str:
        if char.isprintable() and char not in '"\\?*' and (legible or char.isascii()):
            return char
        return "".join(f"\\{byte:03o}" for byte in char.encode())

    return '"' + "".join(map(spelled, str(text))) + '"'
