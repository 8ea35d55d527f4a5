"""What can be tuned, and the table of their names. docs/development.md shows how to add one."""

from collections.abc import Mapping
from typing import Any

from hpo.core.errors import check_known
from hpo.families.bayes import Lda, ParzenWindows, Qda
from hpo.families.family import Family
from hpo.families.lssvm.family import Lssvm
from hpo.families.rivals import Boosting, Forest, Linear, Network, Svc
from hpo.families.scikit_learn import Estimator

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Lssvm, Svc, Lda, Qda, ParzenWindows, Forest, Network, Boosting, Linear)
}
DEFAULT_MODEL = Lssvm.name


def family_named(model: str | None, own: Mapping[str, Any]) -> type[Family]:
    """The family of this name, or that of the user's estimator if `own` options hold one."""
    check_known("model", model, FAMILIES)
    return Estimator if own.get("estimator") is not None else FAMILIES[model or DEFAULT_MODEL]


def option_owners() -> dict[str, type[Family]]:
    """The options that belong to families, each with one that takes it."""
    families: list[type[Family]] = [Estimator, *FAMILIES.values()]
    return {name: family for family in families for name in family.options()}
