"""What must be the same for stored trials to be used again."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from hpo.core.describing import describe_setting, find_earlier_defaults, get_first_defaults
from hpo.core.errors import InputError
from hpo.core.method import CURRENT_METHOD, RELEASES, check_method
from hpo.core.options.interface import spell_option
from hpo.core.words import format_list
from hpo.search.code import digest_user_code

_USER_CODE = "lines of your code"
_CODE_DIGESTS = (_USER_CODE, "the metric's code", "the objective's code")
# A digest says nothing to a reader, so a message gives these words for it. Each digest changes
# along with those before it, and with the seed.
_ROW_DIGESTS = {
    "data": "the data differ (in rows, columns, or the share set aside for the test)",
    "test rows": "the test rows differ",
    "folds": "the folds differ",
}
# These decide which rows are trained on or how they are read, and so change the data's digest.
_SHAPING_SETTINGS = {"seed", "test_size", "ordered", "task", "lags", "horizon", "features"}


@dataclass(frozen=True)
class Identity:
    """The settings of a run. Identities of its parts are joined with `|`.

    Only what differs from its default counts, so a new option or setting blocks no stored run. The
    default of a name that `defaults` lacks is None. A dataclass brings its first defaults.
    """

    settings: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # This is added to the refusal of a stored run whose rows were split otherwise.
    advice: str = ""
    chosen_by_plan: frozenset[str] = frozenset()  # The user left these settings open.
    oldest_method: int = 1  # The optimizer cannot go on with trials of an older method.
    # Runs of release 0.2.0 and before stored these digests in place of those in `settings`.
    earlier_digests: Mapping[str, str] = field(default_factory=dict)
    # These are stored, but a run may go on with other values.
    changeable: frozenset[str] = frozenset()

    def __or__(self, other: "Identity") -> "Identity":
        return Identity(
            settings={**self.settings, **other.settings},
            defaults={**self.defaults, **other.defaults},
            advice=self.advice or other.advice,
            chosen_by_plan=self.chosen_by_plan | other.chosen_by_plan,
            oldest_method=max(self.oldest_method, other.oldest_method),
            earlier_digests={**self.earlier_digests, **other.earlier_digests},
            changeable=self.changeable | other.changeable,
        )

    def stored(self) -> dict[str, Any]:
        """Return the settings as a journal's header holds them."""
        settings = {**self.settings, _USER_CODE: digest_user_code(dict(self.settings))}
        return self._drop_defaults(json.loads(json.dumps(describe_setting(settings))))

    def check(self, stored: Mapping[str, Any], folder: Path, method: int = CURRENT_METHOD) -> None:
        """Refuse to resume the run in `folder` unless its `stored` settings are these."""
        old = self._drop_defaults(stored)
        new = self.stored()
        if old.get("optimizer") == new.get("optimizer"):
            check_method(folder, method, self.oldest_method, str(new.get("optimizer")))
        new |= {name: old[name] for name, d in self.earlier_digests.items() if old.get(name) == d}
        if _USER_CODE not in old:  # Format 1 lacks it.
            new.pop(_USER_CODE, None)

        changed = [name for name in old | new if old.get(name, ...) != new.get(name, ...)]
        changed = [name for name in changed if name not in self.changeable]
        if not changed:
            return
        message = (
            f"{folder} holds another run: {'; '.join(self._list_causes(changed, old, new))}. "
            "Repeat that run's command to resume it, or use another folder."
        )
        if {"data", "folds", "ordered"}.intersection(changed):
            message += self.advice
            if method in RELEASES:
                message += (
                    f" hpo {RELEASES[method]} began that run, and may have read or split the same "
                    "data otherwise. The run is left as it is, and that release can go on with it."
                )
        optimizer = self.settings.get("optimizer settings")
        earlier = find_earlier_defaults(optimizer, old.get("optimizer settings"))
        if earlier and method in RELEASES:
            message += (
                f" A default has changed since hpo {RELEASES[method]} began that run, so add "
                f"{spell_option('settings', earlier)}."
            )
        raise InputError(message)

    def _list_causes(
        self, changed: list[str], old: dict[str, Any], new: dict[str, Any]
    ) -> list[str]:
        """Return what the user changed, without what merely follows from it."""

        def describe(names: list[str]) -> list[str]:
            phrases: list[str] = []
            for name in names:
                default = self.defaults.get(name)
                phrases += _describe_change(
                    name.replace("_", " "),
                    old.get(name, default),
                    new.get(name, default),
                    get_first_defaults(self.settings.get(name)),
                )
            return phrases

        readable = [name for name in changed if name not in (*_ROW_DIGESTS, *_CODE_DIGESTS)]
        by_user = [name for name in readable if name not in self.chosen_by_plan]
        causes = describe(["optimizer"] if "optimizer" in changed else by_user)
        if causes:
            if "data" in changed and _SHAPING_SETTINGS.isdisjoint(changed):
                causes.append(_ROW_DIGESTS["data"])
            return causes
        for name, phrase in _ROW_DIGESTS.items():
            if name in changed:
                return [phrase]
        return describe(readable) or ["your code was edited since"]

    def _drop_defaults(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        changed = _drop_equal(settings, self.defaults)
        for name, value in changed.items():
            if isinstance(value, dict) and is_dataclass(self.settings.get(name)):
                changed[name] = _drop_equal(value, get_first_defaults(self.settings[name]))
        return changed


def _describe_change(name: str, old: Any, new: Any, defaults: Mapping[str, Any]) -> Iterator[str]:
    """Yield a phrase for the setting or, if it holds settings itself, for each that differs."""
    are_dicts = isinstance(old, dict) and isinstance(new, dict)
    if not are_dicts or old.get("type") != new.get("type") or "low" in old:
        yield f"{name} was {_format_value(old)}, now {_format_value(new)}"
        return
    for key in old | new:
        default = describe_setting(defaults.get(key))
        old_value = old.get(key, default)
        new_value = new.get(key, default)
        if old_value != new_value:
            yield from _describe_change(f"{key} in {name}", old_value, new_value, {})


def _format_value(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "on", False: "off"}[value]
    if isinstance(value, list):
        return f"[{format_list(value, 6, _format_value)}]"
    if not isinstance(value, dict):
        return str(value)
    if "low" in value and "high" in value:
        options = "".join(f", {key}={value[key]}" for key in ("log", "step") if key in value)
        return f"{value['low']} to {value['high']} ({value.get('type')}{options})"
    entries = [f"{key} {_format_value(entry)}" for key, entry in value.items()]
    return value.get("type") or format_list(entries, 4, str)


def _drop_equal(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {k: value for k, value in settings.items() if value != describe_setting(defaults.get(k))}
