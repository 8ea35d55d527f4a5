import tracemalloc

import numpy as np
import pytest

import hpo
from hpo.search.objective import Proposal
from hpo.search.workers import Workers


@pytest.mark.parametrize(
    ("rows", "options"), [(2000, {"centres": 50}), (1000, {}), (500, {"cv": "loo"})]
)
def test_a_worker_has_room_for_the_pairs_of_many_classes(rows, options):
    X, y = np.random.default_rng(0).normal(size=(rows, 3)), np.arange(rows) % 25
    objective = hpo.CrossValidation(X, y, task="classification", multiclass="ovo", **options)
    tracemalloc.start()
    try:
        evaluation = objective.evaluate([Proposal({"sigma": 1.0})], Workers(1))[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert evaluation.error is None
    size = objective.family.measure_problem(objective.plan.validation.workload)
    assert peak < objective.plan.solver.estimate_memory(size).per_worker
