"""The texts that stand for each category, for targets that lack Python's rules for text."""

import math
from dataclasses import dataclass

from hpo.data.cells import TEXT_GAPS, key
from hpo.model.model import Model


@dataclass(frozen=True)
class Spellings:
    """Codes by text, with NaN for a gap. A cell is trimmed and looked up in `exact`, and then with
    A to Z in lower case in `caseless`. Any other is an unseen category, whose code is -1."""

    exact: dict[str, float]
    caseless: dict[str, float]


def spellings_of(model: Model) -> dict[int, Spellings]:
    columns = enumerate(zip(model.features, model.encoder.categories, strict=True))
    return {
        column: _spellings(known, model.spellings.get(name, []))
        for column, (name, known) in columns
        if known is not None
    }


def _spellings(known: tuple[str, ...], written: list[str]) -> Spellings:
    codes = dict.fromkeys(sorted(TEXT_GAPS), math.nan) | {t: j for j, t in enumerate(known)}
    usual = [form for t in known for form in (t.upper(), t.title(), t.capitalize(), f"{t}.0")]
    caseless = {
        text.encode().lower().decode(): codes[key(text)]
        for text in (*codes, *written, *usual)
        if key(text) in codes
    }
    return Spellings({text: codes[text] for text in known if text != key(text)}, caseless)
