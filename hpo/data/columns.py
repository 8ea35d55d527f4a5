"""What a column is: numbers, categories, or something that must not become a feature."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.parsing import (
    TEXT_GAPS,
    Cells,
    Where,
    cells_of,
    check_numbers,
    distinct,
    fold,
    key,
    parse_numbers,
    read_numbers,
)

ROW_NUMBER, ID, DATE, TEXT, EMPTY = "row numbers", "ids", "dates", "free text", "no values"

_TARGET_NAME = re.compile(
    r"(?:class|label|target)(?:s|es|[ _-]?(?:id|label|name))?|类别|标签|分类|目标|類別|標籤"
)
_ID_NAME = re.compile(
    r"(?:.*[^a-z])?(?:id|uuid|guid|identifier)|id[ _.-].*|(?:row|sample|user|patient|customer)id"
    r"|row[ _.]?(?:names?|num|number|no)|unnamed: 0(?:\.\d)?|__index_level_\d__"
    r"|.*(?:序号|编号|序號|編號|学号|工号|行号)"
)
# These also name measurements (NO is a gas), so the values must look like ids too.
_MAYBE_ID_NAME = re.compile(
    r"(?:.*[ _.-])?(?:no|nr|num|number|code|key|serial)\.?|index|idx|row|sample|case|record|#|№"
)
# Whom a row was measured on. Such ids recur, and a subject can also be a topic.
_SUBJECT_NAME = re.compile(
    r"(?:subj|subject|patient|participant|person|speaker|user|customer|volunteer|donor"
    r"|animal|mouse|rat|writer|患者|受试者)"
    r"[ _.-]?(?:id|no|nr|num|number|#)?\.?"
)
# These mean something even where they count up in steps of 1.
_QUANTITY_NAME = re.compile(
    r"(?<![a-z])(?:year|yr|jahr|año|ano|année|month|week|day|hour|minute|second|time|age|cycle"
    r"|epoch|temp|temperature|dose|depth|height|length|width|distance|size|weight|mass|speed|angle"
    r"|pressure|voltage|frequency|wavelength|concentration|price|floor|level|degree)s?(?![a-z])"
    r"|年|温度|时间"
)
_REMARKS_NAME = re.compile(
    r"remarks?|comments?|notes?|bemerkung(?:en)?|kommentar|备注|備註|備考|비고"
)
_CODE = re.compile(r"[^\W\d].*\d.*")  # KX 84741
_DATE_NAME = re.compile(r"(?<![a-z])(?:date|datetime|timestamp|datum|fecha)(?![a-z])|日期")
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mär|mai|okt|dez|ene|abr|ago|dic"
    r"|fév|avr|jui|aoû|déc)[^\W\d]*\.?"
)
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}([-/.]) ?\d{{1,2}}\1 ?\d{{1,4}}|(?:19|20)\d\d[-/]\d\d?"
    rf"|\d\d?/(?:19|20)\d\d|(?:\d{{2,4}}年)?\d\d?月\d\d?日|\d{{4}}年\d\d?月"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ -]?{_MONTH}(?:,?[ -]?\d{{2,4}})?"
    rf"|{_MONTH}[ -]\d{{1,4}}(?:st|nd|rd|th)?(?:,? \d{{2,4}})?)(?:,?[ t]{_CLOCK})?|{_CLOCK}"
)


@dataclass(frozen=True)
class Column:
    """Floats or a pandas Categorical, and what the column holds if it cannot be a feature."""

    values: Any
    unfit: str = ""

    def take(self, rows: np.ndarray) -> "Column":
        return self if self.values is None else Column(self.values[rows], self.unfit)


def is_target_name(name: str) -> bool:
    return bool(_TARGET_NAME.fullmatch(fold(name)))


def is_id_name(name: str) -> bool:
    words = fold(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name.strip()))  # PassengerId
    return bool(_ID_NAME.fullmatch(words)) and not is_target_name(name)


def is_subject_name(name: str) -> bool:
    return bool(_SUBJECT_NAME.fullmatch(fold(name)))


def is_quantity_name(name: str) -> bool:
    return bool(_QUANTITY_NAME.search(fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))))


def is_remarks_name(name: str) -> bool:
    return bool(_REMARKS_NAME.fullmatch(fold(name)))


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(fold(text)))


def is_whole(values: np.ndarray) -> bool:
    return bool((values[:32] % 1 == 0).all() and (values == np.rint(values)).all())


def is_counter(values: np.ndarray) -> bool:
    """Whether these are consecutive whole numbers in any order, or rise by 1 nearly always."""
    if len(values) < 10 or not is_whole(values):
        return False
    steps = np.diff(values)
    if steps.min() > 0 and np.mean(steps == 1) >= 0.8:
        return True
    return np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)


def is_serial(values: np.ndarray) -> bool:
    """Whether these look like row numbers from which some rows were removed."""
    if len(values) < 20 or not is_whole(values):
        return False
    steps = np.diff(values)
    return bool(steps.min() > 0 and steps.min() < steps.max())


def mostly_distinct(values: Any) -> bool:
    if isinstance(values, np.ndarray) and not is_whole(values):
        return False
    return len(pd.unique(values)) >= 0.9 * len(values)


def categories_of(cells: Cells, gaps: Collection[str] = TEXT_GAPS) -> pd.Categorical:
    """The cells as written, less surrounding spaces. Gaps are NaN."""
    codes, texts = distinct(cells)
    kept = pd.Categorical([None if fold(text) in gaps else text.strip() for text in texts])
    return kept.take(codes)


def numbers_or_categories(
    cells: Cells, mark: str, where: Where, remedy: str, label: bool = False
) -> Any:
    """Type a column. A few words among numbers are mistakes, never a reason for categories."""
    values, stray = parse_numbers(cells, mark, where)
    if stray.any():
        numbers = values[~np.isnan(values)]
        codes, texts = distinct(cells.filter(stray))
        kinds, words = len(np.unique(numbers)), np.bincount(codes)
        mostly_words = stray.sum() > len(numbers) and kinds <= max(10, len(words))
        # Levels such as 2, 3, 4, "5 or more": few values, and the words come up again and again.
        levels = kinds <= 10 and words.min() >= 3 and (label or stray.mean() >= 0.05)
        lettered = sum(bool(_CODE.fullmatch(text.strip())) for text in texts[:200])
        tickets = lettered >= max(5, 0.8 * len(texts[:200])) and stray.mean() >= 0.05
        if mostly_words or levels or (tickets and is_whole(numbers)):
            return categories_of(cells)
    return check_numbers(cells, values, stray, where, remedy)


def type_column(
    cells: Cells,
    name: str,
    where: Where,
    *,
    mark: str = "",
    category: bool = False,
    label: bool = False,
    remedy: str,
) -> Column:
    """The one rule for the columns of files and DataFrames. `category`: the user said so.

    `label`: the column may be the target, in which a rare word is a class.
    """
    if category:
        return Column(within_limit(categories_of(cells), name))
    if is_id_name(name):
        return Column(categories_of(cells), ID)
    if is_remarks_name(name) and parse_numbers(cells, ".", where)[1].any():
        remarks = categories_of(cells)
        if fold(name) != "note" or remarks.isna().any():  # a note in every row may be a tone
            return Column(remarks, TEXT)
    values = numbers_or_categories(cells, mark, where, remedy, label)
    if pd.isna(values).all():
        return Column(values, EMPTY)
    if _MAYBE_ID_NAME.fullmatch(fold(name)) and len(values) >= 10 and mostly_distinct(values):
        return Column(values, ID)
    if is_subject_name(name) and _numbered(values):
        return Column(values, ID)
    if isinstance(values, np.ndarray):
        return Column(values, _unfit_numbers(values, name))
    return Column(values, _unfit_text(values))


def type_series(series: pd.Series, name: str) -> Column:
    if series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype):
        return Column(series.array, DATE)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Column(within_limit(series.array, name))
    remedy = ', or mark the column with .astype("category")'
    return type_column(cells_of(series), name, row_in(name), remedy=remedy)


def series_numbers(series: pd.Series, name: str) -> np.ndarray:
    return read_numbers(cells_of(series), "", row_in(name))


def row_in(name: str) -> Where:
    return lambda row: f"row {row + 1}, column {name!r}"


def _numbered(values: Any) -> bool:
    """Whether these are five or more different whole numbers, or codes such as S01."""
    if isinstance(values, np.ndarray):
        known = np.unique(values[~np.isnan(values)])
        return len(known) >= 5 and is_whole(known)
    texts = values.categories
    return len(texts) >= 5 and all(re.search(r"\d", text) for text in texts)


def _unfit_numbers(values: np.ndarray, name: str) -> str:
    if _DATE_NAME.search(fold(name)) and np.nanmin(values) > 10_000:  # days or seconds since
        return DATE
    if (values[:32] % 1 > 0).any():
        return ""
    known = values[~np.isnan(values)]
    if known.min() >= 19_000_101 and known.max() <= 21_001_231:  # 20240131
        month, day = known // 100 % 100, known % 100
        if is_whole(known) and ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
            return DATE
    if is_quantity_name(name):
        return ""
    return ROW_NUMBER if is_counter(known) or (len(known) >= 50 and is_serial(known)) else ""


def _unfit_text(values: pd.Categorical) -> str:
    texts, filled = list(values.categories), int((values.codes >= 0).sum())
    sample = texts[:: max(1, len(texts) // 200)]
    if np.mean([is_date(text) for text in sample]) > 0.6:
        return DATE
    if len(texts) > 3 * limits.MAX_CATEGORIES:
        return TEXT
    kinds, words = len({key(text) for text in texts}), np.mean([len(t.split()) for t in sample])
    if kinds == filled >= 10:
        return ID if words < 1.5 else TEXT
    sentences = words >= 5 and kinds > 20
    return TEXT if sentences or kinds > min(max(20, filled / 2), limits.MAX_CATEGORIES) else ""


def within_limit(values: pd.Categorical, name: str) -> pd.Categorical:
    count = len(np.unique(values.codes[values.codes >= 0]))
    if count > limits.MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {count:,} categories, and the limit is "
            f"{limits.MAX_CATEGORIES:,}. Merge the rare ones, or leave the column out."
        )
    return values


def left_out_notes(unfit: dict[str, str]) -> list[str]:
    """One sentence for each reason, from the names of the columns left out and their reasons."""
    notes = []
    for reason in dict.fromkeys(unfit.values()):
        names = [name for name, why in unfit.items() if why == reason]
        notes.append(f"Left out column{'s' * (len(names) > 1)} {format_list(names)}: {reason}.")
    return notes
