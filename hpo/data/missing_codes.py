"""Numbers that stand for a missing value, such as -999."""

import re
from collections.abc import Collection, Mapping
from typing import TypeAlias

import numpy as np

from hpo.core.errors import InputError
from hpo.core.options.interface import has_option, spell_option
from hpo.core.words import format_count, format_list
from hpo.data.parsing import format_as_cell

MissingCodes: TypeAlias = dict[str, list[float]]  # The codes of each column, by its name.

_NINES = re.compile(r"-99+(?:\.9+)?|999+(?:\.9+)?")
_NEGATIVE_HUNDREDS = re.compile(r"-[1-9]00+")
_MIN_CODE_SIZE = 99  # Neither pattern matches anything nearer to 0.
_SHORT_CODE = 99.0  # Where 999 is a code, a column of two digits has this one.
# A code needs this many other values to stand out from. A round number such as -200 is more often
# real than -999 is, and needs more.
_MIN_VALUES_BESIDE_NINES = 2
_MIN_VALUES_BESIDE_HUNDREDS = 5
# A code's distance from the other values, in multiples of their range. Proving a code takes more
# than applying one that another column has proved.
_PROVING_DISTANCE = 2
_APPLYING_DISTANCE = 0.5
_PRICE_SAMPLE_SIZE = 20  # This many of the highest values show whether a column ends in 9s.


def find_codes(
    columns: Mapping[str, np.ndarray], named: tuple[str, ...], targets: Collection[str]
) -> MissingCodes:
    """Return the codes that each column reads as missing. `named` holds those that the user gave.

    Where the user gave none, a code is proved by recurring in some column, far from all else. It
    then counts in every column whose other values it lies well outside of. A guess never removes a
    row: where one of the `targets` holds such a code, the user is asked.
    """
    if named:
        if [text.lower() for text in named] == ["none"]:
            return {}
        named_codes = [_parse_code(text) for text in named]
        return dict.fromkeys(columns, named_codes)
    proven = {
        float(extreme)
        for values in columns.values()
        for extreme in (np.fmin.reduce(values), np.fmax.reduce(values))
        if abs(extreme) >= _MIN_CODE_SIZE and _is_proven_code(values, float(extreme))
    }
    codes_by_column = {}
    for name, values in columns.items():
        codes = [code for code in sorted(proven) if _does_code_apply(values, code)]
        has_short_code = max(proven, default=0) > 0 and (values == _SHORT_CODE).sum() > 1
        if has_short_code and _does_code_apply(mask_codes(values, codes), _SHORT_CODE):
            codes.append(_SHORT_CODE)
        if name in targets:
            _check_target(name, values, codes)
        elif codes:
            codes_by_column[name] = codes
    return codes_by_column


def mask_codes(values: np.ndarray, codes: list[float] | None) -> np.ndarray:
    """Return the values with NaN in place of the codes."""
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def describe_codes(columns: Mapping[str, np.ndarray], codes_by_column: MissingCodes) -> list[str]:
    """Return a note for each code that occurs, saying where it was read as missing."""
    notes = []
    for code in sorted({code for codes in codes_by_column.values() for code in codes}):
        counts = {
            name: int((columns[name] == code).sum())
            for name, codes in codes_by_column.items()
            if code in codes
        }
        names = [name for name, count in counts.items() if count]
        if not names:
            continue
        note = (
            f"Read {format_as_cell(code)} as missing, in {sum(counts.values()):,} cells of "
            f"{format_list(names)}."
        )
        if has_option("missing"):
            note += f" {spell_option('missing', 'none')} keeps it as a number."
        notes.append(note)
    return notes


def _check_target(name: str, values: np.ndarray, codes: list[float]) -> None:
    for code in codes:
        if n_rows := int((values == code).sum()):
            text = format_as_cell(code)
            raise InputError(
                f"The target {name!r} is {text} in {format_count(n_rows, 'row')}, far from its "
                f"other values. If that is a real value, pass {_spell_missing('none')}. If it "
                f"stands for a missing one, pass {_spell_missing(text)} to leave those rows out."
            )


def _spell_missing(text: str) -> str:
    return spell_option("missing", [text])


def _is_proven_code(values: np.ndarray, extreme: float) -> bool:
    """Return whether a column's lowest or highest value looks like a code and stands apart."""
    is_nines = bool(_NINES.fullmatch(format_as_cell(extreme)))
    if not (is_nines or _NEGATIVE_HUNDREDS.fullmatch(format_as_cell(extreme))):
        return False
    if (values == extreme).sum() < 2:
        return False
    others = np.unique(_select_other_values(values, extreme))
    if len(others) < (_MIN_VALUES_BESIDE_NINES if is_nines else _MIN_VALUES_BESIDE_HUNDREDS):
        return False
    if extreme > 0:
        # Beside 49 and 199, 999 is one more price.
        highest = others[-_PRICE_SAMPLE_SIZE:].tolist()
        if np.mean([format_as_cell(value).endswith("9") for value in highest]) > 0.5:
            return False
    if is_nines and extreme < 0 <= others.min():
        return True
    return _lies_outside(others, extreme, _PROVING_DISTANCE)


def _does_code_apply(values: np.ndarray, code: float) -> bool:
    """Return whether the code is a column's only value or only negative, or lies well outside."""
    others = _select_other_values(values, code)
    if not len(others) or code < 0 <= others.min():
        return True
    return _lies_outside(others, code, _APPLYING_DISTANCE)


def _select_other_values(values: np.ndarray, code: float) -> np.ndarray:
    return values[(values != code) & ~np.isnan(values)]


def _lies_outside(others: np.ndarray, code: float, n_ranges: float) -> bool:
    """Return whether the code lies more than `n_ranges` times their range from the others."""
    low, high = others.min(), others.max()
    return bool(max(low - code, code - high) > n_ranges * (high - low))


def _parse_code(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"{spell_option('missing')} is {text!r}. Give a number such as -999, or none."
        ) from None
