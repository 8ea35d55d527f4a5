"""Numbers that stand for a missing value, such as -999."""

import re
from collections.abc import Mapping

import numpy as np

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data.parsing import spell

_NINES, _HUNDREDS = re.compile(r"-99+(?:\.9+)?|999+(?:\.9+)?"), re.compile(r"-[1-9]00+")
Codes = dict[str, list[float]]  # by column


def find_codes(columns: Mapping[str, np.ndarray], named: tuple[str, ...]) -> Codes:
    """The codes that each column would read as gaps. `named` is what --missing gave.

    A code recurs in some column, far from all else. It then counts in every column whose other
    values it lies well outside of.
    """
    if named:
        codes = [] if [text.lower() for text in named] == ["none"] else list(map(_number, named))
        return dict.fromkeys(columns, codes) if codes else {}
    proven = {
        float(end)
        for values in columns.values()
        for end in (np.fmin.reduce(values), np.fmax.reduce(values))
        if abs(end) >= 99 and _is_code(values, float(end))
    }
    found = {n: [c for c in sorted(proven) if _outside(v, c, 0.5)] for n, v in columns.items()}
    return {name: codes for name, codes in found.items() if codes}


def without_codes(values: np.ndarray, codes: list[float] | None) -> np.ndarray:
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def code_notes(columns: Mapping[str, np.ndarray], codes: Codes) -> list[str]:
    notes = []
    for code in sorted({code for own in codes.values() for code in own}):
        counts = {n: int((columns[n] == code).sum()) for n, own in codes.items() if code in own}
        if names := [name for name, count in counts.items() if count]:
            notes.append(
                f"Read {spell(code)} as missing, in {sum(counts.values()):,} cells of "
                f"{format_list(names)}. --missing none keeps it as a number."
            )
    return notes


def _is_code(values: np.ndarray, end: float) -> bool:
    nines = _NINES.fullmatch(spell(end))
    if not (nines or _HUNDREDS.fullmatch(spell(end))) or (values == end).sum() < 2:
        return False
    others = values[(values != end) & ~np.isnan(values)]
    if len(kinds := np.unique(others)) < (2 if nines else 5):
        return False
    if end > 0 and np.mean([spell(kind)[-1] == "9" for kind in kinds[-20:].tolist()]) > 0.5:
        return False  # 999 is one more price beside 49 and 199
    return bool(nines and end < 0 <= others.min()) or _outside(values, end, 2)


def _outside(values: np.ndarray, code: float, ranges: float) -> bool:
    """Whether the code lies this many ranges from the other values, or is the only negative."""
    others = values[(values != code) & ~np.isnan(values)]
    if not len(others):
        return True
    low, high = others.min(), others.max()
    return bool(
        max(low - code, code - high) > ranges * (high - low) or (ranges < 1 and code < 0 <= low)
    )


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--missing is {text!r}. Give a number such as -999, or none.") from None
