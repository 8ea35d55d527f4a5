"""Single cells: which are empty, which are the same text, and which hold a number.

A column of cells is a float64 array where the source stored numbers, and otherwise an Arrow
array of strings without nulls, which may be in chunks.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hpo.core.errors import InputError

Cells: TypeAlias = Any
Where: TypeAlias = Callable[[int], str]  # a row's index -> "line 9, column 'acid'"

# "NA" and "None" are real categories often enough that they are gaps only among numbers.
TEXT_GAPS = frozenset({"", "?", "nan", "n/a", "#n/a", "null", "<na>", "\\n"})
DECLARED_GAPS = frozenset({"", "?", "nan"})  # among declared categories, "null" is one of them
NUMBER_GAPS = TEXT_GAPS | {
    *("na", "none", "n.a.", "n.a", "-nan", "nil", "missing", "-", "--", "–", "—", ".", "缺失"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"),
}
BOOLEANS = {"true": 1.0, "false": 0.0}

_EXPONENT = r"(?:[ed][+-]?\d+)?"  # Fortran writes 1.5D+03
_BARE = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.ASCII)
# Either mark may be the decimal one; the other, a space or an apostrophe may group thousands.
_PATTERNS = {
    mark: rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+{lakh})(?:[{mark}]\d*)?"
    rf"|[{mark}]\d+){_EXPONENT}(?: ?%)?$"
    for mark, group, lakh in ((".", ",", r"|[1-9]\d?(?:,\d\d)+,\d{3}"), (",", ".", ""))
}
_EITHER = re.compile("|".join(_PATTERNS.values()), re.ASCII)
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff\xad]")
_CURRENCY = " ?[$€£¥₹] ?"


def fold(text: object) -> str:
    """Text without what people vary freely: letter case, spaces, and how accents are composed."""
    if (plain := str(text)).isascii():
        return " ".join(plain.lower().split())
    plain = unicodedata.normalize("NFKC", plain)
    return " ".join(_INVISIBLE.sub("", plain).casefold().split())


def key(value: object) -> str:
    """What makes two names, categories or labels the same: `fold`; "ok." is "ok"; 1.0 is 1."""
    text = fold(value)
    if not _BARE.fullmatch(text) or len(text) > 400:
        return text.removesuffix(".") or text
    if text.lstrip("+-").isdigit():
        return str(int(text))
    return spell(float(text))


def spell(number: float) -> str:
    if number != number:
        return ""
    return str(int(number)) if number.is_integer() and abs(number) < 1e16 else repr(number)


def is_number(text: str) -> bool:
    if _BARE.fullmatch(text):
        return True
    return bool(_EITHER.match(re.sub(_CURRENCY, "", fold(text).replace("−", "-"))))


def text_of(value: object) -> str:
    """A Python value as a cell. A float gets a spelling whose point cannot group thousands."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        text = spell(float(value))
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() else text
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def cells_of(values: pd.Series | np.ndarray) -> Cells:
    if values.dtype.kind == "c":
        raise InputError("Complex numbers cannot be used. Pass their real and imaginary parts.")
    if values.dtype.kind in "fiub":
        if isinstance(values, np.ndarray):
            return values.astype(np.float64, copy=False)
        return values.to_numpy(np.float64, na_value=np.nan)
    if isinstance(values.dtype, pd.StringDtype):
        return pa.array(values).cast(pa.string()).fill_null("")
    if pd.api.types.infer_dtype(values) == "decimal":
        return np.array([np.nan if pd.isna(value) else float(value) for value in values])
    return strings([text_of(value) for value in pd.Series(values)])


def strings(texts: Sequence[str]) -> Cells:
    return pa.array(texts, pa.string())


def distinct(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """The different cells as text, and each row's index into them."""
    if isinstance(cells, np.ndarray):
        values, codes = np.unique(cells, return_inverse=True)
        return codes, [spell(value) for value in values.tolist()]
    codes, texts = _coded(cells)
    return codes, texts.to_pylist()


def joined(parts: Sequence[Cells]) -> Cells:
    """Columns of text end to end, without a copy."""
    return pa.chunked_array(
        [c for part in parts for c in getattr(part, "chunks", [part])], pa.string()
    )


def _coded(cells: Cells) -> tuple[np.ndarray, Cells]:
    coded = joined([cells]).dictionary_encode().combine_chunks()
    return coded.indices.to_numpy(), coded.dictionary


def _flags(mask: Cells) -> np.ndarray:
    return np.asarray(mask)


def is_blank(cells: Cells) -> np.ndarray:
    if isinstance(cells, np.ndarray):
        return np.isnan(cells)
    return _flags(pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)))


def _tidy(cells: Cells) -> Cells:
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
        cells = pc.replace_substring_regex(cells, _INVISIBLE.pattern, "")
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    if not pc.any(pc.match_substring_regex(cells, f"{_CURRENCY}|^['(]|-$")).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, f"{_CURRENCY}|^'", "")
    return pc.replace_substring_regex(cells, r"^\((\d.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _readings(tidy: Cells) -> dict[str, np.ndarray]:
    return {mark: _flags(pc.match_substring_regex(tidy, rx)) for mark, rx in _PATTERNS.items()}


def _proven_marks(fits: dict[str, np.ndarray]) -> dict[str, int]:
    """How many cells can be read with only this decimal mark."""
    counts = {".": int((fits["."] & ~fits[","]).sum()), ",": int((fits[","] & ~fits["."]).sum())}
    return {mark: count for mark, count in counts.items() if count}


def decimal_mark(columns: Sequence[Cells], separator: str) -> str:
    """The mark that a file's first cells prove: ".", ",", "" for no sign, or "?" for doubt."""
    rows = max(2, 20_000 // max(len(columns), 1))
    sample = [cells[:rows] for cells in columns if not isinstance(cells, np.ndarray)]
    if not sample:
        return ""
    codes, texts = _coded(joined(sample))
    tidy, by_column = _tidy(texts), codes.reshape(len(sample), -1)
    proven = _proven_marks({mark: fits[codes] for mark, fits in _readings(tidy).items()})
    mark = max(proven, key=proven.__getitem__, default="")
    mixed = len(proven) > 1 and proven["."] <= 20 * proven[","]
    if mixed or (not proven and separator == ";") or _groups_thousands(tidy, by_column, mark):
        return "?"
    return mark


def _groups_thousands(tidy: Cells, by_column: np.ndarray, mark: str) -> bool:
    """Whether a column reads like 520, 1.020, 1.185: decimals would be 1.02, or else 520.000."""

    def cells_like(pattern: str) -> np.ndarray:
        return _flags(pc.match_substring_regex(tidy, pattern))[by_column]

    point = f"[{mark or '.'}]"
    grouped = cells_like(rf"^-?[1-9]\d?\d?{point}\d\d\d$")
    alike = (grouped == cells_like(point)).all(1) & grouped.any(1)
    if not alike.any():
        return False
    alike &= cells_like(r"^-?\d\d\d$").any(1)
    return bool((alike & (grouped & cells_like("0$")).any(1)).any())


def plain_numbers(cells: Cells, mark: str) -> np.ndarray | None:
    """The values, if every cell is a number as programs write them."""
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy() if mark in (".", "") else None
    return None


def parse_numbers(cells: Cells, mark: str, where: Where) -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, correctly rounded, and which cells are neither a number nor a gap.

    The column's own cells decide its decimal mark. `mark`, as `decimal_mark` gives it, settles
    a column in which every cell reads both ways.
    """
    none = np.zeros(len(cells), bool)
    if isinstance(cells, np.ndarray):
        return cells, none
    if (plain := plain_numbers(cells, mark)) is not None:
        return plain, none
    if mark in (".", ""):
        with suppress(pa.ArrowInvalid):
            filled = pc.if_else(pc.is_in(cells, strings(["", "?", "NA"])), "nan", cells)
            return pc.ascii_trim_whitespace(filled).cast(pa.float64()).to_numpy(), none
    codes, texts = _coded(cells)
    tidy = _tidy(texts)
    gaps = _flags(pc.is_in(tidy, strings(sorted(NUMBER_GAPS))))
    if (gaps | _flags(pc.is_in(tidy, strings(list(BOOLEANS))))).all():
        return np.array([BOOLEANS.get(text, np.nan) for text in tidy.to_pylist()])[codes], none
    fits = _readings(tidy)
    if proven := _proven_marks(fits):
        mark = max(proven, key=proven.__getitem__)
    elif mark in ("", "?"):
        doubt = fits["."] & _flags(pc.match_substring_regex(tidy, "[.,]" if mark else ","))
        if doubt.any() and fits["."][codes].mean() > 0.5 * (~gaps)[codes].mean():
            row = int(doubt[codes].argmax())
            raise InputError(
                f"In {where(row)}, the mark in {cells[row].as_py().strip()!r} may start the "
                "decimals or group thousands. Name the decimal mark: --decimal . or --decimal ,"
            )
        mark = "."
    values = _convert(tidy, fits[mark], mark)
    values[_flags(pc.match_substring_regex(tidy, r"^[+-]?(inf|infinity|∞)$"))] = np.inf
    return values[codes], (np.isnan(values) & ~gaps)[codes]


def _convert(tidy: Cells, valid: np.ndarray, mark: str) -> np.ndarray:
    text = pc.if_else(pa.array(valid), tidy, "nan")
    percent = _flags(pc.ends_with(text, "%"))
    text = pc.replace_substring_regex(text, "[, '’]" if mark == "." else "[. '’]", "")
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "d", "e")
    # Moving the exponent keeps 7% the very float that 0.07 is, which dividing would not.
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, ".*e.*%", "nan"), "%", "e-2")
    values = text.cast(pa.float64()).to_numpy().copy()
    plain = valid & ~percent & (values != 0)
    if percent.any() and plain.any():  # beside 7%, a bare 7 may mean 7 or 0.07
        values[percent if percent.sum() < plain.sum() else plain] = np.nan
    return values


def check_numbers(
    cells: Cells, values: np.ndarray, stray: np.ndarray, where: Where, remedy: str = ""
) -> np.ndarray:
    """`values`, once no cell is mistyped or infinite."""
    if stray.any():
        row, others = int(stray.argmax()), int(stray.sum()) - 1
        more = f" (nor are {others:,} more cells)" if others else ""
        raise InputError(
            f"In {where(row)}, {cells[row].as_py().strip()[:60]!r} is not a number like the rest "
            f"of the column{more}. Correct the cell or empty it{remedy}."
        )
    if (infinite := np.isinf(values)).any():
        raise InputError(
            f"In {where(int(infinite.argmax()))}, the value is infinite. "
            "Replace it with a number, or leave it missing."
        )
    return values


def read_numbers(cells: Cells, mark: str, where: Where) -> np.ndarray:
    return check_numbers(cells, *parse_numbers(cells, mark, where), where)
