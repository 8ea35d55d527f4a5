"""The texts that stand for each category, for targets that lack Python's rules for text."""

import math
from dataclasses import dataclass

from hpo.data.parsing import TEXT_GAPS, key
from hpo.model.model import Model

SPACES = tuple(filter(str.isspace, map(chr, range(0x3001))))  # all that Python trims


@dataclass(frozen=True)
class Spellings:
    """Codes by text, with NaN for a gap. A cell is trimmed of `SPACES` and looked up in `exact`,
    and then in `caseless`, with A to Z in lower case and each run of `SPACES` as one " ". Any other
    is an unseen category, whose code is -1."""

    exact: dict[str, float]
    caseless: dict[str, float]


def spellings_of(model: Model) -> dict[int, Spellings]:
    columns = enumerate(zip(model.features, model.encoder.categories, strict=True))
    return {
        column: _spellings(known, model.category_aliases.get(name, []))
        for column, (name, known) in columns
        if known is not None
    }


def _spellings(known: tuple[str, ...], written: list[str]) -> Spellings:
    codes = dict.fromkeys(sorted(TEXT_GAPS), math.nan) | {t: j for j, t in enumerate(known)}
    cased = [form for t in known for form in (t, t.upper(), t.title(), t.capitalize())]
    usual = [text + end for text in cased for end in ("", ".", ".0")]
    caseless = {
        " ".join(text.split()).encode().lower().decode(): codes[key(text)]
        for text in (*codes, *written, *usual)
        if key(text) in codes
    }
    return Spellings({text: codes[text] for text in known if text != key(text)}, caseless)
