"""A study that an earlier release began keeps the optimizers' defaults of that release.

A finished study opens only by being run again, so its file must go on meaning what it meant.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hpo.comparing.study import Study
from hpo.core.describing import get_field_defaults, get_first_defaults
from hpo.search.journal import Record, get_method

# From this version of the method on, the optimizers have the defaults of today.
_CURRENT_DEFAULTS = 3


def restore_earlier_defaults(study: Study, records: Sequence[Record]) -> Study:
    """Return the study with the defaults that its stored runs had, and a note on each."""
    if get_method(records) >= _CURRENT_DEFAULTS:
        return study
    stored_settings = {
        record["run"][1]: record["settings"] for record in records[1:] if "settings" in record
    }
    entrants = []
    notes = []
    for entrant in study.entrants:
        optimizer: Any = entrant.optimizer
        stored = stored_settings.get(entrant.label, {}).get(f"the optimizer {entrant.label}")
        for name, default in get_field_defaults(optimizer).items():
            earlier = get_first_defaults(optimizer)[name]
            # A journal leaves out a setting that has its first default.
            if stored and name not in stored and getattr(optimizer, name) == default != earlier:
                optimizer = replace(optimizer, **{name: earlier})
                notes.append(
                    f"{entrant.label} has {name}={earlier} here, the default of the release that "
                    f"began this study. For today's {default}, run the study in a new folder."
                )
        entrants.append(replace(entrant, optimizer=optimizer))
    return study.with_entrants(entrants, notes)
