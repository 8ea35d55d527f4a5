"""A .mat file and a function for MATLAB and Octave. Users' text is in the .mat file alone."""

import io
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.io import savemat

from hpo.model.export.category_aliases import SPACES
from hpo.model.export.describe import MARK, Description
from hpo.model.export.graph import Value

# Vectors are rows.
_FORMS = {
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
} | {name: name + "({all})" for name in ("min", "max", "abs", "sqrt", "exp", "tanh")}

_FUNCTION = """function [prediction, probabilities, labels, columns] = {name}_predict(X)
% {mark}. Predicts with the model in {name}.mat, which must lie in this folder.
% X has a row a sample, and the {width} `columns` in order: a matrix, or a cell array if there is
% text. NaN or an empty cell is a gap. `probabilities` has a column for each of `labels`.
% To see the columns: [~, ~, ~, columns] = {name}_predict(zeros(0, {width}))
m = load(fullfile(fileparts(mfilename('fullpath')), '{name}.mat'));
columns = texts(m.columns);
labels = texts(m.labels);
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

function out = encoded(cells, m, column, name)
known = texts(m.texts{{column}});
codes = m.codes{{column}};
exact = m.exact(column);
space = ['(' strjoin(texts(m.spaces), '|') ')+'];
out = nan(size(cells));
for i = 1:numel(cells)
    one = cells{{i}};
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


def matlab_files(model: Description, name: str) -> tuple[bytes, str]:
    """The content of NAME.mat, and of NAME_predict.m."""
    arrays, lines = _data(model), []
    uses = Counter(arg for node in model.nodes for arg in node.args)
    uses.update(node.args[0] for node in model.nodes if node.op == "take")  # only names take places
    terms: dict[Value, str] = {}
    for number, node in enumerate(model.nodes):
        if node.op == "constant":
            if node.size == 1 and uses[node] == 1:
                terms[node] = f"({float(node.data.flat[0])!r})"
            else:
                arrays[f"c{number}"], terms[node] = node.data, f"m.c{number}"
            continue
        terms[node] = _term(node, [terms[arg] for arg in node.args])
        if node.args and (uses[node] > 1 or len(terms[node]) > 60):
            lines.append(f"v{number} = {terms[node]};")
            terms[node] = f"v{number}"
    lines += [f"{output}(i, :) = {terms[node]};" for output, node in model.outputs.items()]
    savemat(stream := io.BytesIO(), arrays)
    sizes = {"width": len(model.columns), "outputs": model.outputs["prediction"].size}
    body = "\n".join(f"    {line}" for line in lines)
    head = f"MATLAB 5.0 MAT-file. {MARK}".encode().ljust(116)  # the format's free text
    content = head + stream.getvalue()[len(head) :]
    return content, _FUNCTION.format(name=name, body=body, mark=MARK, **sizes)


def _term(node: Value, args: list[str]) -> str:
    if node.op == "join":
        return f"horzcat({', '.join(args)})"
    if node.op in ("dots", "distances", "owned") and len(args) > 2:
        args = [f"{args[0]}({args[2]} + 1, :)", *args[1:]]
    return _FORMS[node.op].format(*args, all=", ".join(args), size=node.size)


def _data(model: Description) -> dict[str, Any]:
    owns = [model.category_aliases.get(j) for j in range(len(model.columns))]
    entries = [[*own.exact.items(), *own.caseless.items()] if own else [] for own in owns]
    labels = model.labels or []
    return {
        "columns": _texts(model.columns),
        "spaces": _texts(SPACES),
        "labels": _texts(labels) if labels and isinstance(labels[0], str) else np.array(labels),
        "texts": _cells(_texts(text for text, _ in own) for own in entries),
        "codes": _cells(np.array([code for _, code in own], float) for own in entries),
        "exact": np.array([len(own.exact) if own else 0 for own in owns], float),
    }


def _texts(texts: Iterable[str]) -> np.ndarray:
    """As UTF-8 bytes, which MATLAB and Octave read alike. A last space, which is cut off
    again, keeps each from being empty."""
    return _cells(np.frombuffer(f"{text} ".encode(), np.uint8) for text in texts)


def _cells(parts: Iterable[np.ndarray]) -> np.ndarray:
    return np.fromiter(parts, object)[None]
