"""After the search: refit, prune if asked, and score the test rows once."""

import time
from dataclasses import dataclass

from hpo.data.dataset import Dataset
from hpo.errors import InputError
from hpo.search.history import History
from hpo.search.journal import versions
from hpo.search.workers import Workers
from hpo.tuning import pruning
from hpo.tuning.assessment import Answers
from hpo.tuning.facts import tuning_facts
from hpo.tuning.model import Model
from hpo.tuning.refit import refit
from hpo.tuning.result import Result, search_facts
from hpo.tuning.search import Search, described
from hpo.tuning.testing import answer, report_on_test
from hpo.validation.objective import CrossValidation


@dataclass(frozen=True)
class Finish:
    """What happens around the search. `baselines=False` leaves only the bare test scores."""

    test_size: float = 0.0
    test: Dataset | None = None
    refit_all: bool = False
    nested: int | None = None
    prune: float | None = None  # the tolerance
    figures: tuple[str, ...] = ()
    baselines: bool = True

    def __post_init__(self) -> None:
        if self.test is not None and self.test_size:
            raise InputError("Give a test size or test rows, not both.")
        if self.prune is not None and not self.prune >= 0:
            raise InputError(f"The pruning tolerance is {self.prune}. Give 0 or more.")


def concluded(
    objective: CrossValidation,
    history: History,
    search: Search,
    finish: Finish,
    test: Dataset | None,
    workers: Workers,
) -> Result:
    started, metric = time.perf_counter(), objective.metric
    facts = search_facts(history, objective.full_space, search.name, objective.setup.space or ())
    params, value = facts["best_params"], facts["best_value"]
    search.announce("Refitting")
    model = whole = refit(objective, params, workers)
    result = Result(history, facts, objective=objective, test_rows=test)
    if objective.learner.name == "lssvm" and objective.plan.centres is None:
        result.influence = pruning.influence(whole.predictor, objective.problem.rows)
    if finish.prune is not None:
        search.announce("Pruning")
        pruned, steps = pruning.prune(objective, params, value, finish.prune, workers)
        model = whole if pruned is params else refit(objective, pruned, workers)
        after = next((step["value"] for step in steps if step["keep"] == pruned.get("keep")), value)
        facts["pruning"] = {"params": pruned, "steps": steps} | {
            when: {"centres": len(fit.predictor.centres), "validation": metric.quote(loss)}
            for when, fit, loss in (("before", whole, value), ("after", model, after))
        }
    facts["seconds"] += time.perf_counter() - started
    facts |= tuning_facts(objective, model, value) | {"test": None, "versions": versions()}
    facts["optimizer_settings"] = described(search.optimizer)
    result.model = model
    if test is None:
        result.answers = _out_of_fold(objective, model, workers)
        return result
    search.announce("Scoring the test rows")
    result.answers = answers = answer(model, test)
    facts["test"] = answers.summary(metric)
    if finish.baselines:
        facts["test"] |= report_on_test(objective, test, model, answers, workers)
    if finish.prune is not None:
        facts["pruning"]["before"]["test"] = metric.quote(answer(whole, test).loss(metric))
        facts["pruning"]["after"]["test"] = facts["test"]["score"]
    return result


def _out_of_fold(objective: CrossValidation, model: Model, workers: Workers) -> Answers:
    scorer, scores = objective.level.scorer, objective.held_out_scores(model.params, workers)
    return Answers(scorer.y, scores, scorer.weights, objective.folds.held_out)
