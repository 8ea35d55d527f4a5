"""What must be the same for stored trials to be used again."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from hpo.core.describing import describe_setting, field_defaults
from hpo.core.errors import InputError
from hpo.core.words import format_list
from hpo.search.code import code_digest

_CODE = "lines of your code"
# A digest says nothing to a reader. Each changes along with those before it, and with the seed.
_DIGESTS = {
    "data": "the data differ (in rows, columns, or the share set aside for the test)",
    "test rows": "the test rows differ",
    "folds": "the folds differ",
}
# What decides which rows are trained on, or how they are read.
_SHAPING = {"seed", "test_size", "ordered", "task", "lags", "horizon", "features"}
_CODES = (_CODE, "the metric's code", "the objective's code")


@dataclass(frozen=True)
class Identity:
    """Only what differs from its default counts, so a new option or setting blocks no stored run.

    The default of a name that `defaults` lacks is None. A dataclass brings those of its fields.
    """

    settings: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    advice: str = ""  # for a stored run whose rows were split otherwise
    settled: frozenset[str] = frozenset()  # what the user left open, and the optimizer chose

    def __or__(self, other: "Identity") -> "Identity":
        settings, defaults = (
            {**self.settings, **other.settings},
            {**self.defaults, **other.defaults},
        )
        return Identity(
            settings, defaults, self.advice or other.advice, self.settled | other.settled
        )

    def stored(self) -> dict[str, Any]:
        settings = {**self.settings, _CODE: code_digest(dict(self.settings))}
        return self._changed(json.loads(json.dumps(describe_setting(settings))))

    def check(self, stored: Mapping[str, Any], folder: Path) -> None:
        old, new = self._changed(stored), self.stored()
        if _CODE not in old:  # format 1 lacks it
            new.pop(_CODE, None)
        keys = [key for key in old | new if old.get(key, ...) != new.get(key, ...)]
        if keys:
            raise InputError(
                f"{folder} holds another run: {'; '.join(self._causes(keys, old, new))}. "
                "Repeat that run's command to resume it, or use another folder."
                + (self.advice if {*keys} & {"data", "folds", "ordered"} else "")
            )

    def _causes(self, keys: list[str], old: dict[str, Any], new: dict[str, Any]) -> list[str]:
        """What the user changed, without what merely follows from it."""

        def said(names: list[str]) -> list[str]:
            lines: list[str] = []
            for name in names:
                was, now = (own.get(name, self.defaults.get(name)) for own in (old, new))
                defaults = field_defaults(self.settings.get(name))
                lines += _differences(name.replace("_", " "), was, now, defaults)
            return lines

        other_data = [_DIGESTS["data"]] * ("data" in keys and _SHAPING.isdisjoint(keys))
        if "optimizer" in keys:
            return said(["optimizer"]) + other_data
        named = [key for key in keys if key not in (*_DIGESTS, *_CODES)]
        rows = [words for key, words in _DIGESTS.items() if key in keys][:1]
        given = said([key for key in named if key not in self.settled])
        return (
            given + other_data if given else rows or said(named) or ["your code was edited since"]
        )

    def _changed(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        changed = _without(settings, self.defaults)
        for key, value in changed.items():
            if isinstance(value, dict) and is_dataclass(self.settings.get(key)):
                changed[key] = _without(value, field_defaults(self.settings[key]))
        return changed


def _differences(name: str, was: Any, now: Any, defaults: Mapping[str, Any]) -> Iterator[str]:
    """Of settings within settings, only those that differ."""
    alike = isinstance(was, dict) and isinstance(now, dict) and was.get("type") == now.get("type")
    if alike and "low" not in was:
        for key in was | now:
            before, after = (
                own.get(key, describe_setting(defaults.get(key))) for own in (was, now)
            )
            if before != after:
                yield from _differences(f"{key} in {name}", before, after, {})
    else:
        yield f"{name} was {_plain(was)}, now {_plain(now)}"


def _plain(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "on", False: "off"}[value]
    if isinstance(value, list):
        return f"[{format_list(value, 6, _plain)}]"
    if not isinstance(value, dict):
        return str(value)
    if "low" in value and "high" in value:
        return f"{value['low']} to {value['high']} ({value.get('type')})"
    return value.get("type") or format_list([f"{k} {_plain(v)}" for k, v in value.items()], 4, str)


def _without(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in settings.items()
        if value != describe_setting(defaults.get(key))
    }
