"""The search behind `auto`: a walk along the width, with C solved inside, on growing subsamples.

On the smallest subsample it brackets the best width. Each larger one starts from there and looks
at narrower widths, which more rows tend to prefer. Where solving for all C at once would cost too
much, a width brings its C along from the last subsample, and C is then walked like the width.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpo.families.lssvm.family import Lssvm
from hpo.families.plan import longest_path
from hpo.lssvm.kernels import KERNELS
from hpo.search.objective import Proposal
from hpo.search.optimizer import Run, StepRun, Steps
from hpo.search.space import Choice, Fixed, Integer, Space, Uniform
from hpo.validation.objective import CrossValidation, c_path

WIDE_STEP, FINE_STEP, C_STEP = 2.5, 1.6, 4.0
GAIN = 0.01  # a walk goes on while a step lowers the selection by this share
CONTENDER = 0.15  # a kernel this far behind the leader on a subsample is dropped
SMALLEST = 250  # rows of the first subsample
RELIABLE_ROWS = 3_000  # a subsample this large has found the region; all rows only confirm it
DECISIVE_ROWS = 50_000  # one this large has found the width, and no larger one is drawn
PATH_ROWS = 1_400  # all C at once is affordable up to the work of a system of this size
WIDENING = 1e3  # how far a default range may be left


@dataclass(frozen=True)
class _Point:
    kernel: str
    sigma: float | None
    C: float
    loss: float
    rows: int


@dataclass(frozen=True)
class WidthSearch:
    objective: CrossValidation
    family: Lssvm

    @staticmethod
    def suits(objective: CrossValidation, family: Lssvm) -> bool:
        plain = all(KERNELS[name].radial or not KERNELS[name].searched for name in family.kernels)
        listed = isinstance(objective.full_space.get("sigma"), Choice)
        return plain and not listed and not family.selects and family.solve_c is not False

    def start(self, space: Space, budget: int, seed: int) -> Run:
        return StepRun(_Walk(self.objective, self.family, budget).steps())


class _Walk:
    def __init__(self, objective: CrossValidation, family: Lssvm, budget: int) -> None:
        self.objective, self.family, self.space = objective, family, objective.full_space
        self.kernels = family.kernels
        # Those whose width is walked. The others have none, or one that matters little.
        self.walked = [k for k in self.kernels if KERNELS[k].radial and not KERNELS[k].only_width]
        self.spare = budget // 2  # trials that subsamples may use
        self.rows: int | None = None
        self.points: list[_Point] = []  # on the present subsample
        self.earlier: list[_Point] = []  # on the one before

    def steps(self) -> Steps:
        for rows in [*self._subsamples(), None]:
            self.rows, self.earlier, self.points = rows, self._solved() or self.earlier, []
            yield from self._follow() if self.earlier else self._bracket()
        if not self._solved() and self.earlier:  # what suited the subsamples failed on all rows
            self.earlier = []
            yield from self._bracket()
        yield from self._walk_c()

    def _bracket(self) -> Steps:
        scales = self.objective.validator.pipeline.scales
        # Rows that lie close together may hold detail that only a narrow kernel can see.
        lowest = min(-1, math.ceil(math.log(1.5 * scales.nearest / scales.typical, WIDE_STEP)))
        powers = [0, 1, *range(-1, max(lowest, -5) - 1, -1)]
        widths = {k: [w * scales.typical] for k in self.kernels if (w := KERNELS[k].only_width)}
        walked = [scales.typical * WIDE_STEP**power for power in powers]
        sigma = self.space.get("sigma")
        if self._given("sigma") and isinstance(sigma, Uniform):
            spread = sigma.decode(np.linspace(0, 1, 5))
            walked, widths = spread[2:] + spread[:2], dict.fromkeys(widths, spread[::-2])
        widths |= dict.fromkeys(self.walked, walked)
        yield from self._try((k, s) for k in self.kernels for s in widths.get(k, [None]))
        for kernel in self.walked:
            yield from self._extend(kernel, WIDE_STEP)
        yield from self._refine()

    def _follow(self) -> Steps:
        leader = _best(self.earlier)
        if leader.rows >= DECISIVE_ROWS:
            yield from self._try([(leader.kernel, leader.sigma)])
            return
        # The more rows a verdict rests on, the smaller the lead that can be trusted.
        margin = CONTENDER * min(1.0, math.sqrt(1_000 / leader.rows))
        bests = [_best(own) for k in self.kernels if (own := _of(self.earlier, k))]
        bests = [p for p in bests if p.loss <= leader.loss + margin * (abs(leader.loss) + 0.005)]
        starts = [(p.kernel, p.sigma) for p in sorted(bests, key=lambda p: p.loss)]
        for best in [p for p in bests if p.kernel in self.walked]:
            own = _of(self.earlier, best.kernel)
            narrower = [p for p in own if (p.sigma or 0) < (best.sigma or 0)]
            settled = narrower and _gains(best.loss, _best(narrower).loss)
            if best.sigma and not (settled and self._is_last_and_costly()):
                starts.append((best.kernel, best.sigma / FINE_STEP))
        yield from self._try(starts)
        for kernel in self.walked:
            yield from self._extend(kernel, FINE_STEP)

    def _extend(self, kernel: str, step: float) -> Steps:
        """Step outwards while the kernel's best width is the last one tried on its side."""
        while len(own := sorted(_of(self._solved(), kernel), key=lambda p: p.sigma or 0)) > 1:
            best, leader = _best(own), _best(self._solved())
            ends = {0: (own[1], 1 / step), len(own) - 1: (own[-2], step)}
            if own.index(best) not in ends or best.sigma is None:
                return
            beside, factor = ends[own.index(best)]
            # Go on only if one more step like the last could gain enough, and take the lead.
            if not _gains(best.loss, beside.loss) or 3 * best.loss - 2 * beside.loss > leader.loss:
                return
            if factor > 1 and self.earlier:  # the last subsample has seen the wider side
                steep = _gains(best.loss, beside.loss, 5 * GAIN)
                if not steep or self._is_last_and_costly() or not self._has_path():
                    return
            count = len(self.points)
            yield from self._try([(kernel, best.sigma * factor)])
            if len(self.points) == count:
                return

    def _refine(self) -> Steps:
        """One more width for the leading kernel: a parabola's vertex, or a narrower Laplace."""
        if not self._solved() or (best := _best(self._solved())).sigma is None:
            return
        own = sorted(_of(self._solved(), best.kernel), key=lambda p: p.sigma or 0)
        place = own.index(best)
        if len(own) == 1 and not self.objective.rows.classes:
            yield from self._try([(best.kernel, best.sigma / 4)])
        elif 0 < place < len(own) - 1:
            x, y = np.array(
                [(math.log(p.sigma or 1), p.loss) for p in own[place - 1 : place + 2]]
            ).T
            curve, slope, _ = np.polyfit(x - x[1], y - y[1], 2)
            if curve > 0 and abs(move := -slope / (2 * curve)) > 0.05:
                yield from self._try([(best.kernel, best.sigma * math.exp(move))])

    def _walk_c(self) -> Steps:
        """Walk C where it was not solved for, or where it ended on the edge of a default range."""
        dimension = self.space["C"]
        if not self._solved() or not isinstance(dimension, Uniform):
            return
        factors, best = [C_STEP, 1 / C_STEP], _best(self._solved())
        if self._has_path():
            edge = self.space.edges({"C": best.C}).get("C")
            factors = {"upper": [10.0], "lower": [0.1], None: []}[edge]
        if KERNELS[best.kernel].interpolating_c <= best.C:
            return
        for factor in factors:
            while (C := self._allowed("C", best.C * factor)) != best.C:
                yield from self._ask([(best.kernel, best.sigma, C)])
                last, best = best, _best(self._solved())
                if best is last:
                    break
                factors.clear()  # this direction is downhill, so the other is not
                if not _gains(best.loss, last.loss):
                    break

    def _try(self, widths: Iterable[tuple[str, float | None]]) -> Steps:
        seen = {(p.kernel, p.sigma) for p in self.points}
        allowed = dict.fromkeys((k, s and self._allowed("sigma", s)) for k, s in widths)
        fresh = [point for point in allowed if point not in seen]
        yield from self._ask(
            [(kernel, sigma, self._c_for(kernel, sigma)) for kernel, sigma in fresh]
        )

    def _ask(self, points: list[tuple[str, float | None, float | None]]) -> Steps:
        if self.rows is not None:
            points = points[: self.spare]
            self.spare -= len(points)
        if not points:
            return
        fixed = {name: d.value for name, d in self.space.items() if isinstance(d, Fixed)}
        proposals = []
        for kernel, sigma, C in points:
            chosen = {"kernel": kernel if "kernel" in self.space else None, "C": C, "sigma": sigma}
            params = fixed | {name: value for name, value in chosen.items() if value is not None}
            proposals.append(Proposal(self.space.active(params), self.rows))
        evaluations = yield proposals
        rows = self.rows or len(self.objective.rows)
        for (kernel, sigma, _), proposal, found in zip(points, proposals, evaluations, strict=True):
            C = (proposal.params | found.solved).get("C", math.nan)
            self.points.append(_Point(kernel, sigma, C, found.selection, rows))

    def _c_for(self, kernel: str, sigma: float | None) -> float | None:
        """None to solve for C. Otherwise what the last subsample found near this width."""
        own = sorted(_of(self.earlier, kernel), key=lambda p: p.sigma or 0)
        if self._has_path() or not own or not isinstance(self.space["C"], Uniform):
            return None
        x, y = np.log([(p.sigma or 1, p.C) for p in own]).T
        C = 2 * math.exp(np.interp(math.log(sigma or 1), x, y))  # more rows bear a closer fit
        return self._allowed("C", min(C, KERNELS[kernel].interpolating_c / 10))

    def _allowed(self, name: str, value: float) -> float:
        """Inside the user's range, or not too far outside a default one; to six digits."""
        dimension: Any = self.space[name]
        if isinstance(dimension, Fixed):
            return dimension.value
        if isinstance(dimension, Integer):
            return round(min(max(value, dimension.low), dimension.high))
        slack = 1 if self._given(name) else WIDENING
        return min(max(float(f"{value:.6g}"), dimension.low / slack), dimension.high * slack)

    def _given(self, name: str) -> bool:
        return name in self.family.given

    def _solved(self) -> list[_Point]:
        return [point for point in self.points if point.loss < math.inf]

    def _is_last_and_costly(self) -> bool:
        return self.rows is None and self.earlier[0].rows >= RELIABLE_ROWS

    def _has_path(self) -> bool:
        objective = self.objective
        rows = objective.rows
        count = self.rows or len(rows)
        if self.family.robust:  # which reweights for each C anew
            return count <= PATH_ROWS / 2
        if objective.plan.centres is not None:
            return len(c_path(self.space["C"])) <= longest_path(count, rows.outputs)
        work = self.family.needs(objective.validator.load).exact_work()
        return work * (count / len(rows)) ** 3 <= PATH_ROWS**3

    def _subsamples(self) -> list[int]:
        rows = self.objective.rows
        smallest, sizes = max(SMALLEST, 40 * rows.classes), []
        if len(rows) < 2.5 * smallest or not any(self.space[n].size for n in self.space):
            return []
        size = len(rows) // 3
        while size >= 2 * smallest:
            sizes += [size] * (size < 4 * DECISIVE_ROWS)
            size //= 4
        return [max(size, smallest), *reversed(sizes)]


def _of(points: Iterable[_Point], kernel: str) -> list[_Point]:
    return [point for point in points if point.kernel == kernel]


def _best(points: Iterable[_Point]) -> _Point:
    return min(points, key=lambda point: point.loss)


def _gains(loss: float, before: float, share: float = GAIN) -> bool:
    return loss < before - share * abs(before)
