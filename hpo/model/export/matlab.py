"""The writer of a .mat file and a function for MATLAB and Octave.

Users' text goes into the .mat file alone, so that the function needs no quoting.
"""

import io
from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.io import savemat

from hpo.model.export.category_aliases import SPACES, CategoryAliases
from hpo.model.export.describe import MARK, Description
from hpo.model.export.graph import Value

# A .mat file starts with this many bytes of free text.
_HEADER_BYTES = 116
# A longer expression gets a variable of its own, which keeps the lines readable.
_MAX_EXPRESSION_LENGTH = 60

# Every vector is a row vector. {all} stands for all the arguments.
_FORMULAS = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} .* {1})",
    "div": "({0} ./ {1})",
    "pow": "({0} .^ {1})",
    "greater": "double({0} > {1})",
    "equal": "double({0} == {1})",
    "where": "choose({0}, {1}, {2})",
    "take": "{0}({1} + 1)",
    "count": "(0:{size} - 1)",
    "row": "x",
    "sum": "sum(reshape({0}, [], {size}), 1)",
    "least": "min(reshape({0}, [], {size}), [], 1)",
    "first_least": "first_least(reshape({0}, [], {size}))",
    "dots": "({1} * {0}')",
    "distances": "sum(({0} - {1}) .^ 2, 2)'",
    "owned": "reshape({0} * ({1}' .* ({3}' == (0:numel({2}) - 1))), 1, [])",
    "min": "min({all})",
    "max": "max({all})",
    "abs": "abs({all})",
    "sqrt": "sqrt({all})",
    "exp": "exp({all})",
    "sin": "sin({all})",
    "tanh": "tanh({all})",
}

_FUNCTION = """function [prediction, probabilities, labels, columns] = {name}_predict(X)
% {mark}. Predicts with the model in {name}.mat, which must lie in this folder.
% X has a row for each sample. It is a table with the {width} `columns` by name, or it has them in
% order: a matrix, or a cell array if there is text. NaN, `missing` or an empty cell is a missing
% value, and a date is a datetime or its posixtime. `probabilities` has a column for each
% of `labels`.
% To see the columns: [~, ~, ~, columns] = {name}_predict(zeros(0, {width}))
m = load(fullfile(fileparts(mfilename('fullpath')), '{name}.mat'));
columns = texts(m.columns);
labels = texts(m.labels);
if isa(X, 'table'), X = table_cells(X, columns); end
if size(X, 2) ~= {width}
    error('X has %d columns. Give these: %s', size(X, 2), strjoin(columns, ', '));
end
if ~iscell(X), X = num2cell(X); end
rows = zeros(size(X));
for j = 1:{width}
    rows(:, j) = encoded(X(:, j), m, j, columns{{j}});
end
prediction = zeros(size(X, 1), {outputs});
probabilities = zeros(size(X, 1), numel(labels));
for i = 1:size(X, 1)
    x = rows(i, :);
{body}
end
if ~isempty(labels), prediction = reshape(labels(prediction + 1), [], 1); end
end

function out = texts(given)
out = given;
if iscell(given)
    out = cellfun(@(b) native2unicode(b, 'UTF-8'), given, 'UniformOutput', false);
    out = cellfun(@(t) t(1:end - 1), out, 'UniformOutput', false);
    out(cellfun(@isempty, out)) = {{''}};
end
end

function out = table_cells(X, columns)
% readtable changes a header that is no valid name, unless it is told to preserve it.
names = X.Properties.VariableNames;
[~, places] = ismember(columns, names);
[~, renamed] = ismember(matlab.lang.makeValidName(columns), names);
places(places == 0) = renamed(places == 0);
lacking = places == 0 | sum(places == places', 1) > 1;
if any(lacking)
    error(['The table lacks %s. Add or rename columns, or read the file with ' ...
        'VariableNamingRule set to preserve.'], strjoin(columns(lacking), ', '));
end
out = table2cell(X);
out = out(:, places);
end

function out = encoded(cells, m, column, name)
known = texts(m.texts{{column}});
codes = m.codes{{column}};
exact = m.exact(column);
space = ['(' strjoin(texts(m.spaces), '|') ')+'];
out = nan(size(cells));
for i = 1:numel(cells)
    one = cells{{i}};
    if isa(one, 'datetime')
        one.TimeZone = '';
        one = posixtime(one);
    end
    if ~(isnumeric(one) || islogical(one) || ischar(one) || iscell(one)) && all(ismissing(one))
        continue;
    end
    if isnumeric(one) || islogical(one)
        if isempty(one), continue; end
        if isinf(one), error('Row %d of %s is infinite. Give a number, or NaN.', i, name); end
        if isempty(known), out(i) = double(one); continue; end
        one = mat2str(one, 15);
    end
    if ~isempty(one), one = regexprep(char(one), ['^' space '|' space '$'], ''); end
    if isempty(one), continue; end
    if isempty(known), error('Row %d of %s holds text. Give a number, or NaN.', i, name); end
    loose = regexprep(one, space, ' ');
    capital = loose >= 'A' & loose <= 'Z';
    loose(capital) = char(loose(capital) + 32);
    found = [find(strcmp(one, known(1:exact))), exact + find(strcmp(loose, known(exact + 1:end)))];
    if isempty(found), out(i) = -1; else, out(i) = codes(found(1)); end
end
end

function out = choose(test, yes, no)
blank = zeros(1, max([numel(test), numel(yes), numel(no)]));
out = no + blank;
yes = yes + blank;
test = test + blank > 0;
out(test) = yes(test);
end

function place = first_least(groups)
[~, place] = min(groups, [], 1);
place = place - 1;
end
"""


def render_matlab(model: Description, name: str) -> tuple[bytes, str]:
    """Return the content of NAME.mat, and that of NAME_predict.m."""
    statements, constants = _render_statements(model)
    stream = io.BytesIO()
    savemat(stream, _build_text_arrays(model) | constants)
    header = f"MATLAB 5.0 MAT-file. {MARK}".encode().ljust(_HEADER_BYTES)
    function = _FUNCTION.format(
        name=name,
        mark=MARK,
        width=len(model.columns),
        outputs=model.outputs["prediction"].size,
        body="\n".join(f"    {statement}" for statement in statements),
    )
    return header + stream.getvalue()[_HEADER_BYTES:], function


def _render_statements(model: Description) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the statements that predict row i, and the constants that they read, by name."""
    n_uses = Counter(arg for node in model.nodes for arg in node.args)
    # MATLAB can index only a variable, and a second use makes a value get one.
    n_uses.update(node.args[0] for node in model.nodes if node.op == "take")
    statements = []
    constants = {}
    expressions: dict[Value, str] = {}
    for number, node in enumerate(model.nodes):
        if node.op != "constant":
            expression = _render_expression(node, [expressions[arg] for arg in node.args])
            if node.args and (n_uses[node] > 1 or len(expression) > _MAX_EXPRESSION_LENGTH):
                statements.append(f"v{number} = {expression};")
                expression = f"v{number}"
        elif node.size == 1 and n_uses[node] == 1:
            expression = f"({float(node.data.flat[0])!r})"
        else:
            constants[f"c{number}"] = node.data
            expression = f"m.c{number}"
        expressions[node] = expression
    for output, node in model.outputs.items():
        statements.append(f"{output}(i, :) = {expressions[node]};")
    return statements, constants


def _render_expression(node: Value, args: list[str]) -> str:
    """Return the expression for a value, given those for its arguments."""
    if node.op == "join":
        return f"horzcat({', '.join(args)})"
    if node.op in ("dots", "distances", "owned") and len(args) > 2:
        chosen_rows = f"{args[0]}({args[2]} + 1, :)"
        args = [chosen_rows, *args[1:]]
    return _FORMULAS[node.op].format(*args, all=", ".join(args), size=node.size)


def _build_text_arrays(model: Description) -> dict[str, np.ndarray]:
    """Return the arrays that hold the columns' names, the labels and the categories.

    A column's `texts` and `codes` list its exact aliases first, and `exact` says how many they are.
    """
    texts = []
    codes = []
    n_exact = []
    for column in range(len(model.columns)):
        aliases = model.category_aliases.get(column, CategoryAliases(exact={}, caseless={}))
        texts.append(_encode_texts([*aliases.exact, *aliases.caseless]))
        codes.append(np.array([*aliases.exact.values(), *aliases.caseless.values()], float))
        n_exact.append(len(aliases.exact))
    labels = model.labels or []
    has_text_labels = bool(labels) and isinstance(labels[0], str)
    return {
        "columns": _encode_texts(model.columns),
        "spaces": _encode_texts(SPACES),
        "labels": _encode_texts(labels) if has_text_labels else np.array(labels),
        "texts": _to_cell_array(texts),
        "codes": _to_cell_array(codes),
        "exact": np.array(n_exact, float),
    }


def _encode_texts(texts: Iterable[object]) -> np.ndarray:
    """Return a cell array of UTF-8 bytes, which MATLAB and Octave read alike.

    A final space, which the function cuts off again, keeps each text from being empty.
    """
    return _to_cell_array(np.frombuffer(f"{text} ".encode(), np.uint8) for text in texts)


def _to_cell_array(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Return an object array of shape (1, n), which is saved as a cell array."""
    return np.fromiter(arrays, object)[None]
