"""What the plan decides, before anything is fitted."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import hpo
from hpo.data.building import make_dataset
from hpo.lssvm.solvers import CellSolver, ExactSolver, FixedSizeSolver, solver_from_json
from hpo.validation.options import Options
from hpo.validation.plan import Strategy
from hpo.validation.planning import make_plan, plan_subsample
from tests.textbook import table


def plan_for(X, y, options=(), **arguments):
    return make_plan(make_dataset(X, y), Options.from_dict(dict(options)), **arguments)


def test_fifty_thousand_dated_rows_get_the_plan_that_the_docs_describe():
    X, y = table(0, 50_000)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame["date"] = pd.date_range("2020-01-01", periods=len(y), freq="h")
    with pytest.warns(UserWarning, match="dates|Left out"):
        plan = plan_for(frame, y, {"memory": "4GB"}, auto=True, test_size=0.2)
    assert plan.options.ordered
    assert plan.train_index.tolist() == list(range(40_000))
    assert plan.solver == CellSolver()
    assert plan.validation.strategy is Strategy.FOLDS_IN_TURN
    folds = plan.validation.folds
    assert (len(folds), len(plan.validation.all_folds)) == (1, 5)
    assert folds.get_train(0).max() < folds.tests[0].min()
    assert (len(folds.get_train(0)), len(folds.tests[0])) == (33_334, 6_666)
    assert plan.ladder.sizes == (250, 1_000, 16_000)
    rungs = [plan_subsample(plan.validation, n_rows) for n_rows in plan.ladder.sizes]
    assert [rung.resources.solver.name for rung in rungs] == ["exact", "exact", "cells"]


def test_a_plan_cannot_be_changed():
    plan = plan_for(*table(2, 60))
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.validation.strategy = Strategy.SHORTCUT


@pytest.mark.parametrize("n_rows", [300, 4_000])
def test_a_few_duplicates_leave_leave_one_out_its_closed_form(n_rows):
    X, y = table(0, n_rows)
    groups = np.r_[np.arange(n_rows - 4), np.arange(4)]
    dataset = make_dataset(X[groups], y[groups], groups=groups)
    plan = make_plan(dataset, Options.from_dict({"cv": "loo", "memory": "4GB"}), auto=True)
    assert plan.solver == ExactSolver()
    assert plan.validation.strategy is Strategy.SHORTCUT
    assert plan.validation.strategy_with_target_steps is Strategy.SHORTCUT_IN_BLOCKS


def test_a_few_large_groups_of_a_large_table_are_still_left_out_in_cells():
    X, y = table(0, 30_000)
    dataset = make_dataset(X, y, groups=np.arange(len(y)) % 12)
    plan = make_plan(dataset, Options.from_dict({"cv": "loo", "memory": "4GB"}), auto=True)
    assert (plan.solver, len(plan.validation.folds)) == (CellSolver(), 12)


@pytest.mark.parametrize("options", [{"cv": "loo"}, {"centres": 9}], ids=str)
def test_only_a_quadratic_loss_takes_a_shortcut(options):
    X, y = table(0, 60)
    assert plan_for(X, y, options).validation.shortcut is not None
    assert plan_for(X, y, options | {"robust": True}).validation.shortcut is None


@pytest.mark.parametrize("solver", [ExactSolver(), FixedSizeSolver(20), CellSolver()], ids=repr)
def test_a_stored_solver_is_kept_for_the_search_and_the_refit(solver):
    stored = solver_from_json(solver.to_json())
    plan = plan_for(*table(2, 100), solver=stored, test_size=0.2, refit_all=True)
    assert plan.solver == plan.refit_all.solver == solver


@pytest.mark.parametrize("parameters", [{"robust": "no"}, {"ramps": "False"}], ids=str)
def test_a_plain_estimator_takes_no_text_for_a_switch(parameters):
    with pytest.raises(hpo.InputError, match="True or False"):
        hpo.LSSVR(**parameters).fit(*table(0, 30))


def test_groups_are_left_out_one_by_one_where_the_closed_form_has_no_room():
    X, y = table(2, 1_500)
    arguments = {"groups": np.arange(len(y)) // 150, "cv": "loo", "memory": "360MB"}
    plan = hpo.CrossValidation(X, y, **arguments).plan
    assert (plan.solver, plan.validation.strategy) == (ExactSolver(), Strategy.FOLDS_IN_PARALLEL)


@pytest.mark.parametrize("metric", ["error", "log_loss", "balanced_error", "auc"])
def test_the_closed_form_for_groups_keeps_the_mean_over_the_folds(metric):
    X, y = table(2, 90)
    groups = np.minimum(np.arange(90) // 3, 14)
    arguments = {"groups": groups, "scale": None, "metric": metric, "sample_weight": 1 + y}
    closed = hpo.CrossValidation(X, y, cv="loo", **arguments)
    listed = [(closed.folds.get_train(i), test) for i, test in enumerate(closed.folds.tests)]
    params = {"C": 1.0, "sigma": 1.5}
    expected = hpo.CrossValidation(X, y, cv=listed, **arguments)(params)
    assert closed(params) == pytest.approx(expected, rel=1e-6)
