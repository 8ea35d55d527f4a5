"""What a column is: numbers, categories, or something that must not become a feature."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.data import limits
from hpo.data.level_effects import MAX_ONE_HOT_LEVELS
from hpo.data.parsing import (
    MISSING_TEXTS,
    Cells,
    TextCells,
    Where,
    check_numbers,
    convert_to_cells,
    factorize_cells,
    make_key,
    normalise_text,
    parse_numbers,
    read_numbers,
)

# Floats, a Categorical, or the array of dates of a DataFrame's column.
ColumnValues: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

# The reasons why a column is not a feature. Messages quote them, and model files store them.
ROW_NUMBER = "row numbers"
ID = "ids"
DATE = "dates"
TEXT = "free text"
EMPTY = "no values"

# Patterns are tried on about this many distinct texts, so that a long column costs no more.
TEXT_SAMPLE_SIZE = 200
# A column holds dates if more than this share of its texts do, which allows for some typos.
MIN_DATE_SHARE = 0.6
# A fraction among the first few values spares a pass over the whole column.
_HEAD_ROWS = 32
_MIN_ID_ROWS = 10  # In fewer rows, a measurement is often distinct or consecutive by chance.
# Row numbers use this share of their range, which allows for some deleted rows.
_MIN_USED_SHARE = 0.8
# Ids are distinct in this share of the rows, which allows for some repeated records.
_MIN_DISTINCT_SHARE = 0.9
# Fewer different values than this are levels of a factor rather than subjects.
MIN_SUBJECTS = 5
# These tell words that are categories from typos among numbers. Typos are rare and seldom recur.
_MAX_NUMERIC_LEVELS = 10
_MIN_WORD_REPEATS = 3
_MIN_WORD_SHARE = 0.05
_MIN_LETTERED_CODES = 5
_MIN_LETTERED_SHARE = 0.8
# These tell categories from ids and free text. Up to 20 different texts can always be categories.
_FEW_CATEGORIES = 20
_MAX_ID_WORDS = 1.5
# Merging the spellings of many texts is slow. Above this many, it is not tried if they also number
# more than this share of the rows, since too many categories would be left.
_MANY_TEXTS = 3_000
_MAX_TEXT_SHARE = 0.75
# Days or seconds since an epoch exceed this, and a year or a day of the year does not.
_MIN_EPOCH_COUNT = 10_000
# Numbers in this range may be dates that are written like 20240131.
_FIRST_DIGIT_DATE = 1900_01_01
_LAST_DIGIT_DATE = 2100_12_31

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
# These say whom a row was measured on. Such ids recur.
_SUBJECT = (
    r"(?:subj|subject|patient|participant|person|individual|respondent|speaker|user|customer|client"
    r"|student|employee|volunteer|donor|animal|mouse|rat|writer|患者|受试者)"
)
# Without "id", these may be a count or a thing.
_PERSON = rf"(?:{_SUBJECT}|child|pupil|athlete|player|member|driver|worker)"
_SUBJECT_NAME = re.compile(
    rf"{_SUBJECT}[ _.-]?(?:no|nr|num|number|code|name|#|编号)?\.?"
    rf"|(?:.*[ _.-])?{_PERSON}[ _.-]?id\.?|id(?:[ _.-]{_SUBJECT})?|学号|工号"
)
# Under these names, words without a digit are topics or species, and not individuals.
_KIND_NAME = re.compile("subject|animal")
# These mean something even where they count up in steps of 1.
_MEASUREMENT_NAME = re.compile(
    r"(?<![a-z])(?:year|yr|jahr|año|ano|année|month|week|day|hour|minute|second|time|age|cycle"
    r"|epoch|temp|temperature|dose|depth|height|length|width|distance|size|weight|mass|speed|angle"
    r"|pressure|voltage|frequency|wavelength|concentration|price|floor|level|degree)s?(?![a-z])"
    r"|年|温度|时间"
)
_REMARKS_NAME = re.compile(
    r"remarks?|comments?|notes?|bemerkung(?:en)?|kommentar|备注|備註|備考|비고"
)
_LETTERED_CODE = re.compile(r"[^\W\d].*\d.*")  # A ticket number such as KX 84741 matches.
_SUFFIXED_CODE = re.compile(r"\d+[a-fA-F]")  # Family 136A stands between 136 and 137.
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
    """A typed column, with the reason if it cannot be a feature."""

    values: ColumnValues | None  # None where the values of an unusable column are not needed.
    exclusion_reason: str = ""  # One of the reasons above, or empty for a feature.

    def take(self, rows: np.ndarray) -> "Column":
        """Return the selected rows of the column."""
        return self if self.values is None else Column(self.values[rows], self.exclusion_reason)


def is_target_name(name: str) -> bool:
    """Return whether the name is a usual one for a target, such as `label`."""
    return bool(_TARGET_NAME.fullmatch(normalise_text(name)))


def is_id_name(name: str) -> bool:
    """Return whether the name alone shows that a column holds ids, as `PassengerId` does."""
    words = normalise_text(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", name.strip()))
    return bool(_ID_NAME.fullmatch(words)) and not is_target_name(name)


def is_subject_name(name: str) -> bool:
    """Return whether the name says whom a row was measured on, as `patient` does."""
    return bool(_SUBJECT_NAME.fullmatch(normalise_text(name)))


def is_measurement_name(name: str) -> bool:
    """Return whether the name has a word such as `age` or `year`, also in camel case."""
    words = normalise_text(re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_MEASUREMENT_NAME.search(words))


def is_remarks_name(name: str) -> bool:
    """Return whether the name is a usual one for free text, such as `comments`."""
    return bool(_REMARKS_NAME.fullmatch(normalise_text(name)))


def is_date(text: str) -> bool:
    """Return whether the text is written like a date or a time of day."""
    return bool(_DATE.fullmatch(normalise_text(text)))


def is_whole(values: np.ndarray) -> bool:
    """Return whether all the values are whole numbers. NaN is not one."""
    return bool((values[:_HEAD_ROWS] % 1 == 0).all() and (values == np.rint(values)).all())


def is_counter(values: np.ndarray) -> bool:
    """Return whether these are distinct whole numbers with few holes, in whatever order."""
    if len(values) < _MIN_ID_ROWS or not is_whole(values):
        return False
    has_few_holes = _MIN_USED_SHARE * (np.ptp(values) + 1) <= len(values)
    return bool(has_few_holes and len(np.unique(values)) == len(values))


def is_mostly_distinct(values: ColumnValues) -> bool:
    """Return whether these are texts or whole numbers that nearly all differ, as ids do."""
    if isinstance(values, np.ndarray) and not is_whole(values):
        return False
    return len(pd.unique(values)) >= _MIN_DISTINCT_SHARE * len(values)


def parse_categories(
    cells: Cells, missing_texts: Collection[str] = MISSING_TEXTS
) -> pd.Categorical:
    """Return the cells as categories, without surrounding spaces. A missing value is NaN."""
    codes, texts = factorize_cells(cells)
    stripped = [None if normalise_text(text) in missing_texts else text.strip() for text in texts]
    return pd.Categorical(stripped).take(codes)


def parse_numbers_or_categories(
    cells: Cells, mark: str, where: Where, remedy: str, label: bool = False
) -> ColumnValues:
    """Return a column as floats or as a Categorical.

    A few words among numbers are mistakes that raise an error, never a reason for categories.
    """
    values, unparsed = parse_numbers(cells, mark, where)
    if unparsed.any() and _are_words_intended(cells, values, unparsed, label):
        return parse_categories(cells)
    return check_numbers(cells, values, unparsed, where, remedy)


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
    """Decide what a column holds. This is the one rule for files and DataFrames.

    `category` says that the user declared it categorical. `label` says that it may be the target,
    in which a rare word is a class. `remedy` ends the message about a mistyped number.
    """
    if category:
        return Column(check_category_count(parse_categories(cells), name))
    if is_id_name(name):
        return _type_ids(cells, name, mark, where)
    if is_remarks_name(name) and parse_numbers(cells, ".", where)[1].any():
        remarks = parse_categories(cells)
        # A `note` that every row has may be a musical one.
        if normalise_text(name) != "note" or remarks.isna().any():
            return Column(remarks, TEXT)
    values = parse_numbers_or_categories(cells, mark, where, remedy, label)
    if pd.isna(values).all():
        return Column(values, EMPTY)
    may_be_id = _MAYBE_ID_NAME.fullmatch(normalise_text(name))
    if may_be_id and len(values) >= _MIN_ID_ROWS and is_mostly_distinct(values):
        return Column(values, ID)
    if is_subject_name(name) and _looks_like_subject_ids(values, name):
        return Column(values, ID)
    if isinstance(values, np.ndarray):
        return Column(values, _screen_numbers(values, name))
    return Column(values, _screen_text(values))


def keep_column(column: Column, name: str) -> Column:
    """Return the column as a feature, whatever it looks like. All but numbers are categories."""
    if column.values is None:
        raise InputError(f"Column {name!r} cannot be kept, since it is {column.exclusion_reason}.")
    if isinstance(column.values, np.ndarray):
        return Column(column.values)
    return Column(check_category_count(pd.Categorical(column.values), name))


def parse_leniently(cells: Cells, mark: str, where: Where) -> ColumnValues:
    """Return a column as floats if every cell is a number, and otherwise as categories."""
    values, unparsed = parse_numbers(cells, "," if mark == "," else ".", where)
    return parse_categories(cells) if unparsed.any() else values


def type_series(series: pd.Series, name: str) -> Column:
    """Decide what a DataFrame's column holds, trusting a dtype of dates or of categories."""
    if series.dtype.kind in "mM" or isinstance(series.dtype, pd.PeriodDtype):
        return Column(series.array, DATE)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return Column(check_category_count(series.array, name))
    remedy = ', or mark the column with .astype("category")'
    return type_column(convert_to_cells(series), name, make_cell_locator(name), remedy=remedy)


def read_series_numbers(series: pd.Series, name: str) -> np.ndarray:
    """Return a DataFrame's column as floats, or raise if a cell is not a number."""
    return read_numbers(convert_to_cells(series), "", make_cell_locator(name))


def make_cell_locator(name: str) -> Where:
    """Return a function that describes a row of this column for an error message."""
    return lambda row: f"row {row + 1}, column {name!r}"


def check_category_count(values: pd.Categorical, name: str) -> pd.Categorical:
    """Return `values`, or raise if too many of their categories are in use."""
    n_categories = len(np.unique(values.codes[values.codes >= 0]))
    if n_categories > limits.MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {n_categories:,} categories, and the limit is "
            f"{limits.MAX_CATEGORIES:,}. Merge the rare ones, or leave the column out."
        )
    return values


def describe_left_out(left_out: dict[str, str]) -> list[str]:
    """Return one sentence for each reason, given the reason for each column that is left out."""
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        names = [name for name in left_out if left_out[name] == reason]
        noun = "columns" if len(names) > 1 else "column"
        notes.append(f"Left out {noun} {format_list(names)}: {reason}.")
    return notes


def _type_ids(cells: Cells, name: str, mark: str, where: Where) -> Column:
    """Type a column that is named like ids. Those that recur are categories, or else subjects."""
    ids = parse_categories(cells)
    filled = ids[ids.codes >= 0]
    if (
        is_subject_name(name)
        and len(ids.categories) >= MIN_SUBJECTS
        and not is_mostly_distinct(ids)
    ):
        return Column(ids, ID)
    if is_mostly_distinct(filled) or _are_too_many_levels(len(ids.categories), len(filled)):
        return Column(parse_leniently(cells, mark, where), ID)
    return Column(ids)


def _are_too_many_levels(n_levels: int, n_rows: int) -> bool:
    """Return whether categories are of no use. Beyond a few, they need two rows each on average."""
    return n_levels > min(max(_FEW_CATEGORIES, n_rows / 2), limits.MAX_CATEGORIES)


def _are_words_intended(
    cells: TextCells, values: np.ndarray, unparsed: np.ndarray, label: bool
) -> bool:
    """Return whether the cells that are not numbers make the column categorical."""
    numbers = values[~np.isnan(values)]
    n_distinct_numbers = len(np.unique(numbers))
    codes, words = factorize_cells(cells.filter(unparsed))
    word_counts = np.bincount(codes)
    words_are_common = unparsed.mean() >= _MIN_WORD_SHARE

    mostly_words = unparsed.sum() > len(numbers)
    if mostly_words and n_distinct_numbers <= max(_MAX_NUMERIC_LEVELS, len(word_counts)):
        return True

    # Levels such as 2, 3, 4 and "5 or more" have few values, and their words recur.
    words_recur = word_counts.min() >= _MIN_WORD_REPEATS
    if n_distinct_numbers <= _MAX_NUMERIC_LEVELS and words_recur and (label or words_are_common):
        return True

    # Among whole numbers that recur, a code such as 136A that also recurs is one more of them.
    are_suffixed = all(_SUFFIXED_CODE.fullmatch(word.strip()) for word in words)
    all_recur = word_counts.min() > 1 and 2 * n_distinct_numbers <= len(numbers)
    if are_suffixed and all_recur and is_whole(numbers):
        return True

    # Ticket numbers are whole numbers, some of which have letters in front.
    sample = words[:TEXT_SAMPLE_SIZE]
    n_lettered = sum(bool(_LETTERED_CODE.fullmatch(word.strip())) for word in sample)
    mostly_lettered = n_lettered >= max(_MIN_LETTERED_CODES, _MIN_LETTERED_SHARE * len(sample))
    return bool(mostly_lettered and words_are_common and is_whole(numbers))


def _looks_like_subject_ids(values: ColumnValues, name: str) -> bool:
    """Return whether these are enough different whole numbers, codes such as S01, or names."""
    if isinstance(values, np.ndarray):
        numbers = np.unique(values[~np.isnan(values)])
        return len(numbers) >= MIN_SUBJECTS and is_whole(numbers)
    texts = values.categories
    if len(texts) < MIN_SUBJECTS:
        return False
    may_be_kinds = _KIND_NAME.match(normalise_text(name))
    return not may_be_kinds or all(re.search(r"\d", text) for text in texts)


def _screen_numbers(values: np.ndarray, name: str) -> str:
    """Return the reason why a column of numbers cannot be a feature, or "" if it can."""
    if _DATE_NAME.search(normalise_text(name)) and np.nanmin(values) > _MIN_EPOCH_COUNT:
        return DATE
    if (values[:_HEAD_ROWS] % 1 > 0).any():
        return ""
    numbers = values[~np.isnan(values)]
    if _are_digit_dates(numbers):
        return DATE
    return ROW_NUMBER if is_counter(numbers) and not is_measurement_name(name) else ""


def _are_digit_dates(numbers: np.ndarray) -> bool:
    """Return whether every number is a date that is written like 20240131."""
    if numbers.min() < _FIRST_DIGIT_DATE or numbers.max() > _LAST_DIGIT_DATE:
        return False
    month = numbers // 100 % 100
    day = numbers % 100
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    return is_whole(numbers) and bool(valid.all())


def _screen_text(values: pd.Categorical) -> str:
    """Return the reason why a column of text cannot be a feature, or "" if it can."""
    texts = list(values.categories)
    sample = texts[:: max(1, len(texts) // TEXT_SAMPLE_SIZE)]
    if np.mean([is_date(text) for text in sample]) > MIN_DATE_SHARE:
        return DATE
    n_filled = int((values.codes >= 0).sum())
    if len(texts) > max(_MANY_TEXTS, _MAX_TEXT_SHARE * n_filled):
        return TEXT
    n_categories = len({make_key(text) for text in texts})
    mean_words = np.mean([len(text.split()) for text in sample])
    if n_categories == n_filled and n_filled >= _MIN_ID_ROWS:
        return ID if mean_words < _MAX_ID_WORDS else TEXT
    # Many levels get shrunken effects, so rare ones do no harm if most rows have one that recurs.
    n_single = np.count_nonzero(np.bincount(values.codes[values.codes >= 0]) == 1)
    if MAX_ONE_HOT_LEVELS < n_categories <= limits.MAX_CATEGORIES and 2 * n_single <= n_filled:
        return ""
    return TEXT if _are_too_many_levels(n_categories, n_filled) else ""
