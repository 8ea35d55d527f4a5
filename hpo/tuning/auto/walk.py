"""A walk along the length scale sigma, with C solved inside, up the plan's ladder of subsamples.

Variants of the model compete, and one that falls behind is dropped. On the smallest subsample the
walk brackets the best shared sigma. Each larger one starts from there and looks at smaller values,
which more rows tend to prefer. Learned widths join once there are enough rows to learn them. Where
solving for all C at once would cost too much, each length scale reuses the C found on the previous
subsample, and C is walked too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpo.families.lssvm.family import LEARNED_SCALES, Lssvm
from hpo.lssvm.kernels import KERNELS
from hpo.search.dimensions import Fixed, Integer, Uniform
from hpo.search.objective import Proposal
from hpo.search.optimizer import Steps
from hpo.search.space import Params
from hpo.validation.auto_choices import KERNELS_BY_WIDTHS
from hpo.validation.fold_transforms import KEPT
from hpo.validation.objective import CrossValidation

WIDE_STEP = 2.5  # Sigma moves by this factor while it is being bracketed,
FINE_STEP = 1.6  # and by this one once a smaller subsample has found its region.
C_STEP = 4.0
C_STEP_PAST_PATH = 10.0  # A path has covered its range, so beyond its end C moves faster.
MIN_GAIN = 0.01  # A walk goes on while a step lowers the loss by this share.
STEEP_GAIN = 5 * MIN_GAIN
# A variant this far behind the leader on a subsample is dropped. Beyond DROP_MARGIN_ROWS rows, the
# margin shrinks as a standard error does.
DROP_MARGIN = 0.15
DROP_MARGIN_ROWS = 1_000
RIVAL_MARGIN = 0.06  # A variant this far behind on the same rows gets no more trials.
LOSS_FLOOR = 0.005  # Margins are relative to the loss plus this, since a loss can be nearly 0.
RELIABLE_ROWS = 3_000  # A subsample this large has found the region, and all rows only confirm it.
MAX_WIDENING = 1e3  # The walk may leave a default range by up to this factor.
MIN_LOG_MOVE = 0.05  # A parabola's vertex this close to a tried sigma is not worth a trial.
# Widths are learned for this kernel. It is fitted with a somewhat larger length scale than theirs.
(LEARNED_KERNEL,) = KERNELS_BY_WIDTHS["learned"]
LEARNED_SIGMA = 2.0
# Under learned widths C starts here. A regression target is less noisy than a label.
FIRST_C_FOR_CLASSES = 16.0
FIRST_C_FOR_REGRESSION = 100.0


class Variant(NamedTuple):
    """A kind of model that competes with the others."""

    kernel: str
    learned: bool = False
    ramps: bool = True

    @property
    def only_sigma(self) -> float | None:
        """The one sigma to try, in median distances, where its value matters little."""
        if self.learned and self.kernel == LEARNED_KERNEL:
            return LEARNED_SIGMA
        return KERNELS[self.kernel].only_width

    @property
    def walks_sigma(self) -> bool:
        return KERNELS[self.kernel].radial and not self.only_sigma


class _Candidate(NamedTuple):
    variant: Variant
    sigma: float | None
    C: float | None = None  # None leaves it to the objective's path.


@dataclass(frozen=True)
class _Trial:
    variant: Variant
    sigma: float | None
    C: float
    loss: float
    n_rows: int


class Walk:
    """The search. `column_params` say which columns every trial keeps."""

    def __init__(
        self, objective: CrossValidation, family: Lssvm, budget: int, column_params: Params
    ) -> None:
        self.objective = objective
        self.family = family
        self.space = objective.full_space
        self.ladder = objective.plan.ladder
        self.fixed = {name: d.value for name, d in self.space.items() if isinstance(d, Fixed)}
        self.fixed |= column_params
        self.learned_variants, self.shared_variants = _list_variants(family)
        self.subsample_budget = budget // 2
        self.n_rows: int | None = None  # This is the size of the current rung, or None at the top.
        self.trials: list[_Trial] = []  # These are on the current rung,
        self.earlier: list[_Trial] = []  # and these are the sound ones on the rung below.

    def search(self) -> Steps:
        """Yield batches of proposals, and receive their evaluations."""
        waiting = self.learned_variants
        for n_rows in [*self.ladder.sizes, None]:
            self.earlier = self._sound_trials or self.earlier
            self.trials = []
            self.n_rows = n_rows
            joining = []
            if n_rows is None or n_rows >= self.ladder.learns_widths_from:
                joining, waiting = waiting, []
            yield from self._bracket(joining)
            if self.earlier:
                yield from self._follow()
            else:
                yield from self._bracket(self.shared_variants)
            if joining and self._sound_trials and not _best(self._sound_trials).variant.learned:
                yield from self._retry_without_ramps(joining[0])
            if n_rows is not None and n_rows >= self.ladder.decisive_rows:
                yield from self._walk_c()
        # What suited the subsamples failed on all rows.
        if self.earlier and not self._sound_trials:
            self.earlier = []
            yield from self._bracket([*self.learned_variants, *self.shared_variants])
        if not self._is_decided():
            yield from self._walk_c()

    def propose_first_look(self, n_rows: int | None) -> list[Proposal]:
        """Return the few trials that give a first idea of the loss."""
        self.n_rows = n_rows
        variant = (self.learned_variants or self.shared_variants)[0]
        candidates = self._add_c(self._list_first_sigmas(variant)[::2])
        return [self._propose(candidate) for candidate in candidates]

    def _list_first_sigmas(self, variant: Variant) -> list[_Candidate]:
        if not KERNELS[variant.kernel].radial:
            return [_Candidate(variant, None)]
        sigma_range = self.space.get("sigma")
        if "sigma" in self.family.user_space and isinstance(sigma_range, Uniform):
            sigmas = sigma_range.decode(np.linspace(0, 1, 5))
            sigmas = sigmas[::-2] if variant.only_sigma else sigmas[2:] + sigmas[:2]
            return [_Candidate(variant, sigma) for sigma in sigmas]

        if variant.learned:
            scales = LEARNED_SCALES
            kept_share = 1.0
        else:
            scales = self.objective.validator.pipeline.scales
            n_columns = self.objective.rows.X.shape[1]
            kept_share = self.fixed.get(KEPT, n_columns) / n_columns
        distance = scales.median_distance * kept_share**0.5
        if variant.only_sigma:
            return [_Candidate(variant, variant.only_sigma * distance)]
        # Rows that lie close together may hold detail that only a narrow kernel can see. So sigma
        # goes down towards their distance, by one to five steps.
        nearest = 1.5 * scales.nearest_distance / scales.median_distance
        lowest_power = max(-5, min(-1, math.ceil(math.log(nearest, WIDE_STEP))))
        powers = [0, 1, *range(-1, lowest_power - 1, -1)]
        return [_Candidate(variant, distance * WIDE_STEP**power) for power in powers]

    def _bracket(self, variants: Sequence[Variant]) -> Steps:
        yield from self._try(c for variant in variants for c in self._list_first_sigmas(variant))
        for variant in variants:
            yield from self._extend(variant, WIDE_STEP)
        yield from self._refine([t for t in self._sound_trials if t.variant in variants])

    def _retry_without_ramps(self, variant: Variant) -> Steps:
        """Ramps hide what a sum of columns shows. Where they lost, plain widths may yet win."""
        if self.ladder.retries_without_ramps and "ramps" not in self.family.user_space:
            yield from self._bracket([variant._replace(ramps=False)])

    def _follow(self) -> Steps:
        """Carry the variants that did well on the rung below over to this one."""
        leader = _best(self.earlier)
        if self._is_decided():
            yield from self._evaluate([_Candidate(leader.variant, leader.sigma, leader.C)])
            return
        margin = DROP_MARGIN * min(1.0, math.sqrt(DROP_MARGIN_ROWS / leader.n_rows))
        variants = dict.fromkeys(trial.variant for trial in self.earlier)
        bests = [_best(_filter(self.earlier, variant)) for variant in variants]
        bests = sorted((t for t in bests if _is_near(t, leader, margin)), key=lambda t: t.loss)
        yield from self._try(_Candidate(t.variant, t.sigma) for t in bests if t.variant.learned)

        shared_bests = [trial for trial in bests if not trial.variant.learned]
        candidates = [_Candidate(trial.variant, trial.sigma) for trial in shared_bests]
        if self._sound_trials:  # One trial shows whether a shared width is still in the race.
            yield from self._try(candidates[:1])
            if not self._contends([t for t in self._sound_trials if not t.variant.learned]):
                return
        for best in shared_bests:
            if not (best.variant.walks_sigma and best.sigma):
                continue
            smaller = [
                t for t in _filter(self.earlier, best.variant) if (t.sigma or 0) < best.sigma
            ]
            beat_smaller = smaller and _gains(best.loss, _best(smaller).loss)
            if not (beat_smaller and self._is_confirming()):
                candidates.append(_Candidate(best.variant, best.sigma / FINE_STEP))
        yield from self._try(candidates)
        for best in shared_bests:
            yield from self._extend(best.variant, FINE_STEP)

    def _extend(self, variant: Variant, step: float) -> Steps:
        """Step outwards while the variant's best sigma is the last one tried on its side."""
        while variant.walks_sigma:
            trials = _list_by_sigma(self._sound_trials, variant)
            if len(trials) < 2:
                return
            best = _best(trials)
            if best.sigma is None or best not in (trials[0], trials[-1]):
                return
            goes_up = best is trials[-1]
            neighbour = trials[-2] if goes_up else trials[1]
            # Go on only if the last step gained, and two more like it would take the lead.
            could_lead = 3 * best.loss - 2 * neighbour.loss <= _best(self._sound_trials).loss
            if not (_gains(best.loss, neighbour.loss) and could_lead):
                return
            if goes_up and _filter(self.earlier, variant):  # The rung below has seen that side.
                is_steep = _gains(best.loss, neighbour.loss, STEEP_GAIN)
                if not is_steep or self._is_confirming():
                    return
            n_trials = len(self.trials)
            yield from self._try(
                [_Candidate(variant, best.sigma * (step if goes_up else 1 / step))]
            )
            if len(self.trials) == n_trials:
                return

    def _refine(self, trials: list[_Trial]) -> Steps:
        """Try one more sigma for the best of these: a parabola's vertex, or a narrower Laplace."""
        if not self._contends(trials):
            return
        best = _best(trials)
        if best.sigma is None:
            return
        by_sigma = _list_by_sigma(trials, best.variant)
        position = by_sigma.index(best)
        if len(by_sigma) == 1 and not self.objective.rows.n_classes and not best.variant.learned:
            yield from self._try([_Candidate(best.variant, best.sigma / 4)])
        elif 0 < position < len(by_sigma) - 1:
            around = by_sigma[position - 1 : position + 2]
            x, y = np.array([(math.log(trial.sigma or 1), trial.loss) for trial in around]).T
            curvature, slope, _ = np.polyfit(x - x[1], y - y[1], 2)
            log_move = -slope / (2 * curvature) if curvature > 0 else 0.0
            if abs(log_move) > MIN_LOG_MOVE:
                yield from self._try([_Candidate(best.variant, best.sigma * math.exp(log_move))])

    def _walk_c(self) -> Steps:
        """Walk C for the best learned and the best shared model, if they are close to the lead."""
        if not isinstance(self.space["C"], Uniform):
            return
        for learned in (True, False):
            trials = [trial for trial in self._sound_trials if trial.variant.learned == learned]
            if self._contends(trials, RIVAL_MARGIN / 3):
                yield from self._walk_c_at(_best(trials).variant, _best(trials).sigma)

    def _walk_c_at(self, variant: Variant, sigma: float | None) -> Steps:
        while True:
            trials = [trial for trial in _filter(self.trials, variant) if trial.sigma == sigma]
            trials.sort(key=lambda trial: trial.C)
            best = _best(trials)
            goes_up = self._choose_c_direction(trials)
            if goes_up is None or KERNELS[variant.kernel].interpolating_c <= best.C:
                return
            step = C_STEP_PAST_PATH if self._solves_path() else C_STEP
            C = self._clip("C", best.C * step if goes_up else best.C / step)
            if any(trial.C == C for trial in trials):
                return
            n_trials = len(self.trials)
            yield from self._evaluate([_Candidate(variant, sigma, C)])
            if len(self.trials) == n_trials:
                return

    def _choose_c_direction(self, trials: list[_Trial]) -> bool | None:
        """Return whether the next C lies above the trials, sorted by C, or None to stop."""
        best = _best(trials)
        if len(trials) == 1:
            if not self._solves_path():
                return True
            edges = self.space.edges({"C": best.C})
            return edges["C"] == "upper" if edges else None
        if best not in (trials[0], trials[-1]):
            return None
        neighbour = trials[1] if best is trials[0] else trials[-2]
        # Where the first step up lost, the other side has not been seen yet.
        turns_down = best is trials[0] and len(trials) == 2 and not self._solves_path()
        if not (turns_down or _gains(best.loss, neighbour.loss)):
            return None
        return best is trials[-1]

    def _try(self, candidates: Iterable[_Candidate]) -> Steps:
        yield from self._evaluate(self._add_c(candidates))

    def _add_c(self, candidates: Iterable[_Candidate]) -> list[_Candidate]:
        """Return the candidates whose sigma is new on this rung, once for each C to try."""
        tried = {(trial.variant, trial.sigma) for trial in self.trials}
        allowed = dict.fromkeys(
            (variant, self._clip("sigma", sigma) if sigma else sigma)
            for variant, sigma, _ in candidates
        )
        return [
            _Candidate(variant, sigma, C)
            for variant, sigma in allowed
            if (variant, sigma) not in tried
            for C in self._list_values_of_c(variant, sigma)
        ]

    def _list_values_of_c(self, variant: Variant, sigma: float | None) -> Sequence[float | None]:
        """Return [None] to solve for C, or else values near what the rung below found."""
        earlier = _list_by_sigma(self.earlier, variant)
        has_guess = bool(earlier) or variant.learned
        if self._solves_path() or not has_guess or not isinstance(self.space["C"], Uniform):
            return [None]
        C = FIRST_C_FOR_CLASSES if self.objective.rows.n_classes else FIRST_C_FOR_REGRESSION
        if earlier:
            log_sigmas, log_cs = np.log([(trial.sigma or 1, trial.C) for trial in earlier]).T
            C = math.exp(np.interp(math.log(sigma or 1), log_sigmas, log_cs))
        # Learned widths have no other sigma to try, so they try C's neighbours. A shared width
        # doubles its C, since more rows bear a closer fit.
        factors = (1, C_STEP, 1 / C_STEP) if variant.learned else (2,)
        max_c = KERNELS[variant.kernel].interpolating_c / 10
        return list(dict.fromkeys(self._clip("C", min(C * factor, max_c)) for factor in factors))

    def _evaluate(self, candidates: list[_Candidate]) -> Steps:
        if self.n_rows is not None:
            candidates = candidates[: self.subsample_budget]
            self.subsample_budget -= len(candidates)
        if not candidates:
            return
        proposals = [self._propose(candidate) for candidate in candidates]
        evaluations = yield proposals
        n_rows = self.n_rows or len(self.objective.rows)
        for candidate, proposal, evaluation in zip(candidates, proposals, evaluations, strict=True):
            C = (proposal.params | evaluation.solved).get("C", math.nan)
            self.trials.append(
                _Trial(candidate.variant, candidate.sigma, C, evaluation.selection, n_rows)
            )

    def _propose(self, candidate: _Candidate) -> Proposal:
        params = dict(self.fixed)
        if "widths" in self.space:
            params["widths"] = "learned" if candidate.variant.learned else "shared"
        if "kernel" in self.space:
            params["kernel"] = candidate.variant.kernel
        if not candidate.variant.ramps:
            params["ramps"] = False
        if candidate.C is not None:
            params["C"] = candidate.C
        if candidate.sigma is not None:
            params["sigma"] = candidate.sigma
        return Proposal(self.space.drop_inactive(params), self.n_rows)

    def _clip(self, name: str, value: float) -> float:
        """Keep a value inside the user's range, or near a default one, with six digits."""
        dimension: Any = self.space[name]
        if isinstance(dimension, Fixed):
            return dimension.value
        if isinstance(dimension, Integer):
            return dimension.round(value)
        widening = 1 if name in self.family.user_space else MAX_WIDENING
        high = dimension.high * widening
        if name == "C" and widening > 1:
            high = min(high, self.family.compute_max_c(self.objective.validator.pipeline.scales))
        return min(max(float(f"{value:.6g}"), dimension.low / widening), high)

    @property
    def _sound_trials(self) -> list[_Trial]:
        return [trial for trial in self.trials if trial.loss < math.inf]

    def _contends(self, trials: list[_Trial], margin: float = RIVAL_MARGIN) -> bool:
        return bool(trials) and _is_near(_best(trials), _best(self._sound_trials), margin)

    def _is_decided(self) -> bool:
        return bool(self.earlier) and self.earlier[0].n_rows >= self.ladder.decisive_rows

    def _is_confirming(self) -> bool:
        """Return whether this is the costly top rung, above one that has found the region."""
        return self.n_rows is None and self.earlier[0].n_rows >= RELIABLE_ROWS

    def _solves_path(self) -> bool:
        return (self.n_rows or len(self.objective.rows)) <= self.ladder.max_path_rows


def _list_variants(family: Lssvm) -> tuple[list[Variant], list[Variant]]:
    """Return the variants with learned widths, and those with a shared one."""
    kernels = family.kernels
    if len(family.named_widths) < 2:
        variants = [Variant(kernel, family.may_learn_widths) for kernel in kernels]
        return (variants, []) if family.may_learn_widths else ([], variants)
    # Where both kinds of width compete, each takes the kernels that suit it.
    learned_kernels = [kernel for kernel in kernels if kernel == LEARNED_KERNEL] or kernels
    shared_kernels = [kernel for kernel in kernels if kernel != LEARNED_KERNEL] or kernels
    return [Variant(k, learned=True) for k in learned_kernels], [Variant(k) for k in shared_kernels]


def _filter(trials: Iterable[_Trial], variant: Variant) -> list[_Trial]:
    return [trial for trial in trials if trial.variant == variant]


def _list_by_sigma(trials: Iterable[_Trial], variant: Variant) -> list[_Trial]:
    """Return the variant's best trial at each sigma, in ascending order of sigma."""
    worst_first = sorted(_filter(trials, variant), key=lambda trial: -trial.loss)
    best_by_sigma = {trial.sigma: trial for trial in worst_first}
    return sorted(best_by_sigma.values(), key=lambda trial: trial.sigma or 0)


def _best(trials: Iterable[_Trial]) -> _Trial:
    return min(trials, key=lambda trial: trial.loss)


def _is_near(trial: _Trial, leader: _Trial, margin: float) -> bool:
    return trial.loss <= leader.loss + margin * (abs(leader.loss) + LOSS_FLOOR)


def _gains(loss: float, previous_loss: float, share: float = MIN_GAIN) -> bool:
    return loss < previous_loss - share * abs(previous_loss)
