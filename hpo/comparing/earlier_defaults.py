"""A study that an earlier release began keeps the optimizers' defaults of that release.

A finished study opens only by being run again, so its file must go on meaning what it meant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hpo.comparing.study import Study
from hpo.core.describing import find_earlier_defaults
from hpo.core.method import CURRENT_DEFAULTS
from hpo.search.journal import Record, get_method


def restore_earlier_defaults(study: Study, records: Sequence[Record]) -> Study:
    """Return the study with the defaults that its stored runs had, and a note on each."""
    if get_method(records) >= CURRENT_DEFAULTS:
        return study
    stored_settings = {
        record["run"][1]: record["settings"] for record in records[1:] if "settings" in record
    }
    entrants = []
    notes = []
    for entrant in study.entrants:
        optimizer: Any = entrant.optimizer
        stored = stored_settings.get(entrant.label, {}).get(f"the optimizer {entrant.label}")
        for name, earlier in find_earlier_defaults(optimizer, stored).items():
            notes.append(
                f"{entrant.label} has {name}={earlier} here, the default of the release that began "
                f"this study. For today's {getattr(optimizer, name)}, run it in a new folder."
            )
            optimizer = replace(optimizer, **{name: earlier})
        entrants.append(replace(entrant, optimizer=optimizer))
    return study.with_entrants(entrants, notes)
