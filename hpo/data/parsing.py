"""Single cells: which are missing, which are the same text, and which hold a number.

A column of cells is a float64 array where the source stored numbers, and otherwise an Arrow
array of strings without nulls, which may be in chunks. Text is parsed by Arrow's kernels, and
once for each distinct cell, because a Python loop over the rows would be far slower.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hpo.core.errors import InputError
from hpo.core.options.interface import has_option, spell_option

TextCells: TypeAlias = pa.Array | pa.ChunkedArray
Cells: TypeAlias = np.ndarray | TextCells
# Describes a row's index for an error message, such as "line 9, column 'acid'".
Where: TypeAlias = Callable[[int], str]

# The spellings of a missing value. "NA" and "None" are real categories often enough that they
# count as missing only among numbers. Among categories that the user declared, so is "null".
MISSING_TEXTS = frozenset({"", "?", "nan", "n/a", "#n/a", "null", "<na>", "\\n"})
MISSING_DECLARED_TEXTS = frozenset({"", "?", "nan"})
_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#num!", "#ref!", "#null!", "#name?"}
MISSING_NUMBER_TEXTS = (
    MISSING_TEXTS
    | {"na", "none", "n.a.", "n.a", "-nan", "nil", "missing", "-", "--", "–", "—", ".", "缺失"}
    | _SPREADSHEET_ERRORS
)
BOOLEANS = {"true": 1.0, "false": 0.0}

# Longer digit strings stay text: no float is that long, and Python refuses to parse huge integers.
_MAX_NUMBER_LENGTH = 400
# From here on, `repr` writes a float with an exponent, and not every integer is a float.
_MAX_PLAIN_INTEGER = 1e16
# This many cells decide a file's decimal mark, which keeps the cost the same for any size of file.
_MARK_SAMPLE_CELLS = 20_000
# Where points outnumber commas by more than this, the commas are taken for mistakes.
_POINTS_PER_STRAY_COMMA = 20
# An error message quotes this many characters of a cell, to stay on about one line.
_MAX_QUOTED_LENGTH = 60


def _build_number_pattern(mark: str) -> str:
    """Return the regular expression of a number whose decimal mark is `mark`.

    The other mark, a space or an apostrophe may group the thousands.
    """
    other_mark = "," if mark == "." else "."
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{other_mark} '’]\d{{3}})+"
    if mark == ".":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # India groups in lakhs: 12,34,567.
    exponent = r"(?:[ed][+-]?\d+)?"  # Fortran writes 1.5D+03.
    return rf"^[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){exponent}(?: ?%)?$"


_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.ASCII)
_NUMBER_PATTERNS = {mark: _build_number_pattern(mark) for mark in (".", ",")}
_ANY_NUMBER = re.compile("|".join(_NUMBER_PATTERNS.values()), re.ASCII)
_INVISIBLE = re.compile("[\u200b\u200e\u200f\ufeff\xad]")
_CURRENCY = " ?[$€£¥₹] ?"


def normalise_text(text: object) -> str:
    """Remove what people vary freely: letter case, spacing, and how accents are composed."""
    written = str(text)
    if written.isascii():
        return " ".join(written.lower().split())
    composed = unicodedata.normalize("NFKC", written)
    return " ".join(_INVISIBLE.sub("", composed).casefold().split())


def make_key(value: object) -> str:
    """Return the text by which two names, categories or labels are compared.

    Beyond case and spacing, "ok." equals "ok", and 1.0 equals 1.
    """
    text = normalise_text(value)
    if not _PLAIN_NUMBER.fullmatch(text) or len(text) > _MAX_NUMBER_LENGTH:
        return text.removesuffix(".") or text
    if text.lstrip("+-").isdigit():
        return str(int(text))
    return format_as_cell(float(text))


def format_as_cell(number: float) -> str:
    """Write a float as a cell: a whole number has no point, and NaN is empty."""
    if number != number:
        return ""
    if number.is_integer() and abs(number) < _MAX_PLAIN_INTEGER:
        return str(int(number))
    return repr(number)


def is_number(text: str) -> bool:
    """Return whether the text is a number under either decimal mark."""
    if _PLAIN_NUMBER.fullmatch(text):
        return True
    without_currency = re.sub(_CURRENCY, "", normalise_text(text).replace("−", "-"))
    return bool(_ANY_NUMBER.match(without_currency))


def convert_to_text(value: object) -> str:
    """Write a Python value as a cell."""
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating | Decimal):
        text = format_as_cell(float(value))
        # A fourth decimal shows that the point in 1.234 does not group thousands.
        has_three_decimals = text[-4:-3] == "." and text[-3:].isdigit()
        return text + "0" if has_three_decimals else text
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return str(value)


def convert_to_cells(values: pd.Series | np.ndarray) -> Cells:
    """Convert a Series or a 1-D array to a column of cells."""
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
    return make_text_cells([convert_to_text(value) for value in pd.Series(values)])


def make_text_cells(texts: Sequence[str]) -> TextCells:
    """Convert Python strings to a column of cells."""
    return pa.array(texts, pa.string())


def factorize_cells(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the distinct cells, and those cells as text."""
    if isinstance(cells, np.ndarray):
        values, codes = np.unique(cells, return_inverse=True)
        return codes, [format_as_cell(value) for value in values.tolist()]
    codes, texts = _dictionary_encode(cells)
    return codes, texts.to_pylist()


def concatenate_cells(columns: Sequence[TextCells]) -> TextCells:
    """Concatenate columns of text without copying them."""
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, pa.string())


def is_blank(cells: Cells) -> np.ndarray:
    """Return a mask of the cells that are NaN, empty or only white space."""
    if isinstance(cells, np.ndarray):
        return np.isnan(cells)
    is_empty = pc.equal(pc.binary_length(cells), 0)
    return np.asarray(pc.or_(is_empty, pc.utf8_is_space(cells)))


def detect_decimal_mark(columns: Sequence[Cells], separator: str) -> str:
    """Return the decimal mark that a file's first cells prove.

    It is "." or ",", or "" if no cell shows a mark, or "?" if the cells leave it in doubt.
    """
    n_rows = max(2, _MARK_SAMPLE_CELLS // max(len(columns), 1))
    sample = [cells[:n_rows] for cells in columns if not isinstance(cells, np.ndarray)]
    if not sample:
        return ""
    codes, texts = _dictionary_encode(concatenate_cells(sample))
    cleaned = _clean_number_text(texts)
    readable = {mark: matches[codes] for mark, matches in _match_each_mark(cleaned).items()}
    proofs = _count_proofs(readable)
    mark = _choose_most_proven(proofs)
    if len(proofs) > 1 and proofs["."] <= _POINTS_PER_STRAY_COMMA * proofs[","]:
        return "?"
    if not proofs and separator == ";":  # Semicolons are usual where the comma is decimal.
        return "?"
    if _seems_to_group_thousands(cleaned, codes.reshape(len(sample), -1), mark):
        return "?"
    return mark


def parse_plain_numbers(cells: TextCells, mark: str) -> np.ndarray | None:
    """Return the values if every cell is a number as programs write them, and otherwise None."""
    if mark not in (".", ""):
        return None
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: Cells, mark: str, where: Where) -> tuple[np.ndarray, np.ndarray]:
    """Return the correctly rounded values, and a mask of cells neither numeric nor missing.

    Both have shape (n_rows,). The column's own cells decide its decimal mark. The file's `mark`,
    as `detect_decimal_mark` gives it, settles a column in which every cell can be read both ways.
    """
    all_valid = np.zeros(len(cells), bool)
    if isinstance(cells, np.ndarray):
        return cells, all_valid

    # Two fast paths: plain numbers, and those with padding or the commonest missing values.
    values = parse_plain_numbers(cells, mark)
    if values is not None:
        return values, all_valid
    if mark in (".", ""):
        with suppress(pa.ArrowInvalid):
            filled = pc.if_else(pc.is_in(cells, make_text_cells(["", "?", "NA"])), "nan", cells)
            return pc.ascii_trim_whitespace(filled).cast(pa.float64()).to_numpy(), all_valid

    # From here on the arrays are over the distinct cells, and `codes` expands them to the rows.
    codes, texts = _dictionary_encode(cells)
    cleaned = _clean_number_text(texts)
    is_missing = np.asarray(pc.is_in(cleaned, make_text_cells(sorted(MISSING_NUMBER_TEXTS))))
    is_boolean = np.asarray(pc.is_in(cleaned, make_text_cells(list(BOOLEANS))))
    if (is_missing | is_boolean).all():
        values = np.array([BOOLEANS.get(text, np.nan) for text in cleaned.to_pylist()])
        return values[codes], all_valid

    readable = _match_each_mark(cleaned)
    proofs = _count_proofs(readable)
    if proofs:
        mark = _choose_most_proven(proofs)
    elif mark in ("", "?"):
        # A point is ambiguous only if the rest of the file raised a doubt; a comma always is.
        ambiguous = readable["."] & _match(cleaned, "[.,]" if mark == "?" else ",")
        if ambiguous.any() and readable["."][codes].mean() > 0.5 * (~is_missing)[codes].mean():
            row = int(ambiguous[codes].argmax())
            raise _build_ambiguous_mark_error(cells[row].as_py().strip(), where(row))
        mark = "."
    values = _convert_to_floats(cleaned, readable[mark], mark)
    values[_match(cleaned, r"^[+-]?(inf|infinity|∞)$")] = np.inf
    unparsed = np.isnan(values) & ~is_missing
    return values[codes], unparsed[codes]


def check_numbers(
    cells: TextCells, values: np.ndarray, unparsed: np.ndarray, where: Where, remedy: str = ""
) -> np.ndarray:
    """Return the `values` of `parse_numbers`, or raise if a cell is mistyped or infinite.

    `remedy` continues the last sentence of the message about a mistyped cell.
    """
    if unparsed.any():
        row = int(unparsed.argmax())
        text = cells[row].as_py().strip()[:_MAX_QUOTED_LENGTH]
        n_others = int(unparsed.sum()) - 1
        others = f" (nor are {n_others:,} more cells)" if n_others else ""
        raise InputError(
            f"In {where(row)}, {text!r} is not a number like the rest "
            f"of the column{others}. Correct the cell or empty it{remedy}."
        )
    infinite = np.isinf(values)
    if infinite.any():
        raise InputError(
            f"In {where(int(infinite.argmax()))}, the value is infinite. "
            "Replace it with a number, or leave it missing."
        )
    return values


def read_numbers(cells: Cells, mark: str, where: Where) -> np.ndarray:
    """Return a column that must hold numbers as floats, with NaN for a missing value."""
    values, unparsed = parse_numbers(cells, mark, where)
    return check_numbers(cells, values, unparsed, where)


def _build_ambiguous_mark_error(text: str, place: str) -> InputError:
    if has_option("decimal"):
        point = spell_option("decimal", ".")
        comma = spell_option("decimal", ",")
        remedy = f"Name the decimal mark: {point} or {comma}"
    else:
        remedy = "Convert the column to numbers first; pandas.read_csv can be told either mark."
    return InputError(
        f"In {place}, the mark in {text!r} may start the decimals or group thousands. {remedy}"
    )


def _dictionary_encode(cells: TextCells) -> tuple[np.ndarray, TextCells]:
    """Return each row's index into the distinct cells, and those cells."""
    encoded = concatenate_cells([cells]).dictionary_encode().combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary


def _match(cells: TextCells, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _clean_number_text(cells: TextCells) -> TextCells:
    """Return the cells in lower case, without padding, currency signs or accounting notation."""
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
        cells = pc.replace_substring_regex(cells, _INVISIBLE.pattern, "")
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    if not pc.any(pc.match_substring_regex(cells, f"{_CURRENCY}|^['(]|-$")).as_py():
        return cells
    # A spreadsheet marks text with a leading apostrophe. Accounts write -5 as (5) or 5-.
    cells = pc.replace_substring_regex(cells, f"{_CURRENCY}|^'", "")
    return pc.replace_substring_regex(cells, r"^\((\d.*)\)$|^([\d.,]+)-$", r"-\1\2")


def _match_each_mark(cleaned: TextCells) -> dict[str, np.ndarray]:
    """Return, for each decimal mark, a mask of the cells that are numbers under it."""
    return {mark: _match(cleaned, pattern) for mark, pattern in _NUMBER_PATTERNS.items()}


def _count_proofs(readable: dict[str, np.ndarray]) -> dict[str, int]:
    """Count the cells that only one decimal mark can read. A mark with none is left out."""
    counts = {
        ".": int((readable["."] & ~readable[","]).sum()),
        ",": int((readable[","] & ~readable["."]).sum()),
    }
    return {mark: count for mark, count in counts.items() if count}


def _choose_most_proven(proofs: dict[str, int]) -> str:
    """Return the mark with more proofs, the point in a tie, or "" if neither has any."""
    if not proofs:
        return ""
    return "." if proofs.get(".", 0) >= proofs.get(",", 0) else ","


def _seems_to_group_thousands(cleaned: TextCells, codes: np.ndarray, mark: str) -> bool:
    """Return whether some column reads like 520, 1.020, 1.185.

    If that mark were decimal, the column would have 1.02, or else 520.000. `codes` has shape
    (n_columns, n_rows) and indexes `cleaned`.
    """

    def match_cells(pattern: str) -> np.ndarray:
        return _match(cleaned, pattern)[codes]

    point = f"[{mark or '.'}]"
    grouped = match_cells(rf"^-?[1-9]\d?\d?{point}\d\d\d$")
    suspects = (grouped == match_cells(point)).all(axis=1) & grouped.any(axis=1)
    if not suspects.any():
        return False
    has_bare_hundreds = match_cells(r"^-?\d\d\d$").any(axis=1)
    has_trailing_zero = (grouped & match_cells("0$")).any(axis=1)
    return bool((suspects & has_bare_hundreds & has_trailing_zero).any())


def _convert_to_floats(cleaned: TextCells, valid: np.ndarray, mark: str) -> np.ndarray:
    """Return the values of the `valid` cells under this decimal mark, and NaN for the others."""
    text = pc.if_else(pa.array(valid), cleaned, "nan")
    is_percent = np.asarray(pc.ends_with(text, "%"))
    text = pc.replace_substring_regex(text, "[, '’]" if mark == "." else "[. '’]", "")
    text = pc.replace_substring(text, ",", ".")
    text = pc.replace_substring(text, "d", "e")
    # Moving the exponent makes 7% the very float that 0.07 is, which dividing would not. A
    # percentage that has an exponent already is not read.
    text = pc.replace_substring_regex(text, ".*e.*%", "nan")
    text = pc.replace_substring_regex(text, "%", "e-2")
    values = text.cast(pa.float64()).to_numpy().copy()
    is_bare = valid & ~is_percent & (values != 0)
    if is_percent.any() and is_bare.any():
        # Beside 7%, a bare 7 may mean 7 or 0.07, so the rarer form counts as mistyped.
        rarer_form = is_percent if is_percent.sum() < is_bare.sum() else is_bare
        values[rarer_form] = np.nan
    return values
