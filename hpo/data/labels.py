"""The target: which task it asks for, and which of its labels are the same class."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.words import format_list
from hpo.data.columns import categories_of, is_whole, numbers_or_categories
from hpo.data.parsing import (
    BOOLEANS,
    NUMBER_GAPS,
    TEXT_GAPS,
    Cells,
    Where,
    distinct,
    fold,
    key,
)

CLASSIFICATION, REGRESSION = "classification", "regression"
TASKS = (CLASSIFICATION, REGRESSION)
UNSEEN_CLASS, NO_LABEL = -1, -2

_TRUTH = {"true": "1", "false": "0", "1": "true", "0": "false"}


def infer_task(y: np.ndarray) -> str:
    """Text, two values, or few whole numbers for this many rows are classes."""
    if y.dtype.kind not in "fiu":
        return CLASSIFICATION
    if y.ndim > 1:
        return REGRESSION
    values, counts = np.unique(y, return_counts=True)
    kinds, rows = len(values), len(y)
    if kinds <= 2:
        return CLASSIFICATION
    if not is_whole(values) or (kinds > 10 and _is_bell(counts)):
        return REGRESSION
    if kinds <= 20:
        few = kinds <= rows / (2 if kinds <= 10 else 4)
    else:  # many classes are numbered from 0 or 1, or at least all recur; a quantity thins out
        numbered = values[0] in (0, 1) and values[-1] <= 1.1 * kinds
        few = kinds <= min(100, rows / 3) and (numbered or counts.min() >= 3)
    return CLASSIFICATION if few else REGRESSION


def _is_bell(counts: np.ndarray) -> bool:
    """Whether the values' counts rise to a peak and fall, as those of an age or a price do.

    Class numbers are arbitrary, so neighbouring classes have unrelated sizes.
    """
    if 4 * max(counts[0], counts[-1]) > counts.max():
        return False
    heights = np.sqrt(counts) - np.sqrt(counts).mean()
    return bool(heights[1:] @ heights[:-1] > 0.5 * (heights @ heights))


def read_labels(cells: Cells, mark: str, where: Where, remedy: str) -> Any:
    """A file's target column: floats, or a Categorical where its spelling matters."""
    values = numbers_or_categories(cells, mark, where, remedy, label=True)
    if isinstance(cells, np.ndarray) or not isinstance(values, np.ndarray):
        return values
    if len(pd.unique(values)) > 100:
        return values
    codes, written = distinct(cells)
    texts = {fold(text) for text in written}
    counts = tallied(codes, [text.strip().replace(",", ".") for text in written])
    padded = any(text[:1] in ("0", "+") and text[1:].isdigit() for text in texts)
    if (
        padded
        or _padded_apart(counts)
        or texts & set(BOOLEANS)
        or ("none" in texts and len(texts) <= 10)
    ):
        labels = categories_of(cells)
        gaps = [text for text in labels.categories if fold(text) in NUMBER_GAPS - {"none"}]
        return labels.remove_categories(gaps)
    return values


def tallied(codes: np.ndarray, texts: list[str]) -> Counter[str]:
    """How many rows have each text. A row's code is its place in `texts`, or -1 for a gap."""
    counts: Counter[str] = Counter()
    sizes = np.bincount(codes[codes >= 0], minlength=len(texts)).tolist()
    for text, size in zip(texts, sizes, strict=True):
        counts[text] += size
    return +counts


def _spellings(counts: Counter[str]) -> dict[str, list[str]]:
    """The spellings of each label, the commonest first."""
    spellings = defaultdict(list)
    for text, _ in counts.most_common():
        spellings[key(text)].append(text)
    return spellings


def kept_apart(counts: Counter[str]) -> set[str]:
    """The labels that have another's key, and are yet classes of their own."""
    return _cased_apart(counts) | _padded_apart(counts)


def _padded_apart(counts: Counter[str]) -> set[str]:
    """Codes such as 1.1 and 1.10, or 07 and 007. Where most numbers have two spellings, they
    were only written by two programs."""
    spellings = _spellings(counts)
    clashes = [
        texts
        for number, texts in spellings.items()
        if len(texts) > 1
        and all(re.fullmatch(r"\d+\.\d+" if "." in number else r"\d+", text) for text in texts)
        and (counts[texts[1]] >= 3 or "." not in number)
    ]
    codes = len(clashes) <= max(1, len(spellings) / 2) and 3 * len(counts) <= counts.total()
    return {text for texts in clashes for text in texts} if codes else set()


def _cased_apart(counts: Counter[str]) -> set[str]:
    """Short codes that differ only in case and are all common, like the genotypes AA and Aa."""
    spellings = _spellings(counts)
    clashes = [texts for texts in spellings.values() if len(texts) > 1]
    rarer = sum(counts[text] for texts in clashes for text in texts[1:])
    common = rarer >= 0.25 * sum(counts[texts[0]] for texts in clashes)
    codes = {text for texts in clashes for text in texts}
    short = all(len(text) <= 2 and text.isalpha() for text in codes)
    return codes if common and short and len(spellings) != 2 else set()


def merge_spellings(labels: pd.Categorical) -> tuple[np.ndarray, list[str]]:
    """Give each class its commonest spelling. The labels have no gaps."""
    counts = Counter(labels.tolist())
    spellings = _spellings(counts)
    clashes = [texts for texts in spellings.values() if len(texts) > 1]
    if not clashes:
        return np.asarray(labels, str), []
    apart = kept_apart(counts)
    merged = [text if text in apart else spellings[key(text)][0] for text in labels.categories]
    notes = {
        "Labels that differ only in letter case or zeros stay apart": [
            t for t in clashes if t[0] in apart
        ],
        "Different spellings count as one class": [t for t in clashes if t[0] not in apart],
    }
    return np.array(merged)[labels.codes], [
        f"{start}: {format_list([' / '.join(texts) for texts in own], 4)}."
        for start, own in notes.items()
        if own
    ]


def match_labels(y: Any, classes: Any) -> np.ndarray:
    """Each label's index into `classes`: -1 for a class not among them, -2 for no label."""
    exact = {str(label).strip(): j for j, label in enumerate(classes)}
    keys = [key(label) for label in classes]
    counts = Counter(keys)
    numeric = np.asarray(classes).dtype.kind in "fiub"
    loose = dict.fromkeys(NUMBER_GAPS if numeric else TEXT_GAPS, NO_LABEL)
    if set(keys) <= set(_TRUTH):
        loose |= {_TRUTH[text]: j for j, text in enumerate(keys)}
    loose |= {text: j for j, text in enumerate(keys) if counts[text] == 1}
    codes, labels = pd.factorize(pd.Series(y))
    found = [exact.get(str(label).strip(), loose.get(key(label), UNSEEN_CLASS)) for label in labels]
    return np.array([*found, NO_LABEL], np.intp)[codes]
