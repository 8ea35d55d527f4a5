"""What must be the same for stored trials to be used again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from hpo.core.describing import described, field_defaults
from hpo.core.errors import InputError
from hpo.search.code import code_digest

_CODE = "lines of your code"
_DIGESTS = ("data", "folds", "test rows", _CODE)


@dataclass(frozen=True)
class Identity:
    """Only what differs from its default counts, so a new option or setting blocks no stored run.

    The default of a name that `defaults` lacks is None. A dataclass brings those of its fields.
    """

    settings: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    advice: str = ""  # for a stored run whose rows were split otherwise

    def __or__(self, other: "Identity") -> "Identity":
        settings, defaults = (
            {**self.settings, **other.settings},
            {**self.defaults, **other.defaults},
        )
        return Identity(settings, defaults, self.advice or other.advice)

    def stored(self) -> dict[str, Any]:
        settings = {**self.settings, _CODE: code_digest(dict(self.settings))}
        return self._changed(json.loads(json.dumps(described(settings))))

    def check(self, stored: Mapping[str, Any], folder: Path) -> None:
        old, new = self._changed(stored), self.stored()
        if _CODE not in old:  # format 1 lacks it
            new.pop(_CODE, None)
        keys = [key for key in old | new if old.get(key, ...) != new.get(key, ...)]
        was, now = ({**self.defaults, **own} for own in (old, new))
        # A digest says nothing to a reader, and changes along with settings such as the seed.
        changes = [f"{k} was {was.get(k)}, now {now.get(k)}" for k in keys if k not in _DIGESTS]
        if keys:
            raise InputError(
                f"{folder} holds another run: "
                f"{'; '.join(changes or [f'the {key} differ' for key in keys])}. "
                "Repeat that run's command to resume it, or use another folder."
                + (self.advice if {*keys} & {"data", "folds", "ordered"} else "")
            )

    def _changed(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        changed = _without(settings, self.defaults)
        for key, value in changed.items():
            if isinstance(value, dict) and is_dataclass(self.settings.get(key)):
                changed[key] = _without(value, field_defaults(self.settings[key]))
        return changed


def _without(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value != described(defaults.get(key))}
