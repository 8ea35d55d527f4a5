"""The texts that stand for each category, for languages that lack Python's rules for text."""

import math
from dataclasses import dataclass

from hpo.data.parsing import MISSING_TEXTS, make_key
from hpo.data.schema import Schema
from hpo.model.fitted import FittedModel

# These are all the characters that Python trims. The last of them is U+3000.
SPACES = tuple(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class CategoryAliases:
    """One column's category codes by text, with NaN for a missing value.

    A cell is trimmed of `SPACES` and looked up in `exact`. It is then looked up in `caseless`, with
    A to Z in lower case and each run of `SPACES` as one " ". Any other text is an unseen category,
    whose code is -1.
    """

    exact: dict[str, float]
    caseless: dict[str, float]


def list_category_aliases(model: FittedModel) -> dict[int, CategoryAliases]:
    """Return the aliases of each categorical column, by the column's index."""
    assert isinstance(model.encoder, Schema)
    columns = enumerate(zip(model.features, model.encoder.categories, strict=True))
    return {
        column: _build_aliases(categories, model.category_aliases.get(name, []))
        for column, (name, categories) in columns
        if categories is not None
    }


def _build_aliases(categories: tuple[str, ...], seen_in_training: list[str]) -> CategoryAliases:
    """Return the aliases of one column: the training rows' spellings, and the usual variants."""
    codes = dict.fromkeys(sorted(MISSING_TEXTS), math.nan)
    codes |= {category: code for code, category in enumerate(categories)}
    variants = [
        cased + ending
        for category in categories
        for cased in (category, category.upper(), category.title(), category.capitalize())
        for ending in ("", ".", ".0")
    ]
    caseless = {
        _fold_text(text): codes[make_key(text)]
        for text in (*codes, *seen_in_training, *variants)
        if make_key(text) in codes
    }
    exact = {category: codes[category] for category in categories if category != make_key(category)}
    return CategoryAliases(exact=exact, caseless=caseless)


def _fold_text(text: str) -> str:
    """Return the text with single spaces, and with A to Z but no other letter in lower case."""
    return " ".join(text.split()).encode().lower().decode()
