"""LSSVM tuning problems on the tables that scikit-learn ships, ready for `hpo.compare`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from hpo.data.dataset import Dataset
from hpo.data.reading.load import load_dataset
from hpo.validation.objective import CrossValidation
from hpo.validation.options import Options
from hpo.validation.planning import make_plan

CLASSIFICATION = ("iris", "wine", "breast_cancer", "digits")
REGRESSION = ("diabetes",)


def tables(names: Iterable[str] = CLASSIFICATION) -> dict[str, Dataset]:
    """Data sets by name. A comparison splits them anew in each repeat, and scores held-out rows."""
    return {name: replace(load_dataset(f"sklearn:{name}"), name=name) for name in names}


def landscapes(names: Iterable[str] = CLASSIFICATION, **options: Any) -> dict[str, CrossValidation]:
    """Validation losses on fixed folds, which compare optimizers as minimisers and nothing else."""
    setup = Options.from_dict(options)
    return {
        name: CrossValidation.from_plan(make_plan(table, setup))
        for name, table in tables(names).items()
    }
