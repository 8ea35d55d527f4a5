"""A walk along the width, with C solved inside, on growing subsamples.

Forms of the model compete, and one that falls behind is dropped. On the smallest subsample the walk
brackets the best shared width. Each larger one starts from there and looks at narrower widths,
which more rows tend to prefer. Learned widths join once there are rows enough to learn them. Where
solving for all C at once would cost too much, a width brings its C along, and C is walked too.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpo.families.lssvm.family import LEARNED, Lssvm
from hpo.families.plan import longest_path
from hpo.lssvm.kernels import KERNELS
from hpo.lssvm.widths.learning import WIDTHS
from hpo.search.objective import Proposal
from hpo.search.optimizer import Steps
from hpo.search.space import Fixed, Integer, Params, Uniform
from hpo.validation.fold_transforms import KEPT
from hpo.validation.objective import CrossValidation, c_path

WIDE_STEP, FINE_STEP, C_STEP = 2.5, 1.6, 4.0
GAIN = 0.01  # a walk goes on while a step lowers the selection by this share
CONTENDER = 0.15  # a form this far behind the leader on a subsample is dropped
RIVAL = 0.06  # a form this far behind on the same rows gets no more trials
SMALLEST = 250  # rows of the first subsample
LEARNING_ROWS = 1_000  # a smaller subsample would not show what learned widths can do
RELIABLE_ROWS = 3_000  # a subsample this large has found the region; all rows only confirm it
DECISIVE_ROWS = 50_000  # one this large has found the width, and no larger one is drawn
CELL_SAMPLE = 16_000  # the same in cells, whose size does not grow
PATH_ROWS = 650  # all C at once is affordable up to the work of a system of this size
WIDENING = 1e3  # how far a default range may be left
LEARNED_KERNEL, LEARNED_WIDTH = "matern", 2.0  # that of the evidence, and a little wider
FIRST_C = {True: 16.0, False: 100.0}  # under learned widths, for classes and for quantities


class Form(NamedTuple):
    kernel: str
    learned: bool = False
    ramps: bool = True

    @property
    def only_width(self) -> float | None:
        own = self.learned and self.kernel == LEARNED_KERNEL
        return LEARNED_WIDTH if own else KERNELS[self.kernel].only_width

    @property
    def is_walked(self) -> bool:
        """The others have no width, or one that matters little."""
        return KERNELS[self.kernel].radial and not self.only_width


Spot = tuple[Form, float | None]  # a form at a width


@dataclass(frozen=True)
class _Point:
    form: Form
    sigma: float | None
    C: float
    loss: float
    rows: int


class Walk:
    """`columns` are the parameters that say which columns every trial keeps."""

    def __init__(
        self, objective: CrossValidation, family: Lssvm, budget: int, columns: Params
    ) -> None:
        self.objective, self.family, self.space = objective, family, objective.full_space
        self.fixed = {n: d.value for n, d in self.space.items() if isinstance(d, Fixed)} | columns
        kernels, both = family.kernels, len(family.named_widths) > 1
        # Where both kinds of width compete, each takes the kernels that suit it.
        suited = [k for k in kernels if k == LEARNED_KERNEL or not both] or kernels
        others = [k for k in kernels if k != LEARNED_KERNEL or not both] or kernels
        self.waiting = [Form(kernel, True) for kernel in suited if family.may_learn]
        self.shared = [Form(kernel) for kernel in others if both or not family.may_learn]
        self.spare = budget // 2  # trials that subsamples may use
        self.rows: int | None = None
        self.points: list[_Point] = []  # on the present subsample
        self.earlier: list[_Point] = []  # on the one before

    def steps(self) -> Steps:
        learned = self.waiting
        for rows in [*self._subsamples(), None]:
            self.rows, self.earlier, self.points = rows, self._solved() or self.earlier, []
            enough = CELL_SAMPLE if self.objective.plan.cells else LEARNING_ROWS
            joining = self.waiting if rows is None or rows >= enough else []
            self.waiting = [] if joining else self.waiting
            yield from self._bracket(joining)
            yield from self._follow() if self.earlier else self._bracket(self.shared)
            if joining and self._solved() and not _best(self._solved()).form.learned:
                yield from self._without_ramps(joining[0])
            if rows is not None and rows >= self._decisive():
                yield from self._walk_c()
        if not self._solved() and self.earlier:  # what suited the subsamples failed on all rows
            self.earlier = []
            yield from self._bracket([*learned, *self.shared])
        if not self._is_decided():
            yield from self._walk_c()

    def glance(self, rows: int | None) -> list[Proposal]:
        """The few trials that give a first idea of the loss."""
        self.rows, form = rows, (self.waiting or self.shared)[0]
        return [self._proposal(*point) for point in self._fresh(self._first_widths(form)[::2])]

    def _first_widths(self, form: Form) -> list[Spot]:
        scales, sigma = self.objective.validator.pipeline.scales, self.space.get("sigma")
        if not KERNELS[form.kernel].radial:
            return [(form, None)]
        if self._given("sigma") and isinstance(sigma, Uniform):
            spread = sigma.decode(np.linspace(0, 1, 5))
            return [
                (form, s) for s in (spread[::-2] if form.only_width else spread[2:] + spread[:2])
            ]
        scales, total = LEARNED if form.learned else scales, self.objective.rows.X.shape[1]
        typical = (
            scales.typical * (1 if form.learned else self.fixed.get(KEPT, total) / total) ** 0.5
        )
        if form.only_width:
            return [(form, form.only_width * typical)]
        # Rows that lie close together may hold detail that only a narrow kernel can see.
        lowest = min(-1, math.ceil(math.log(1.5 * scales.nearest / scales.typical, WIDE_STEP)))
        powers = [0, 1, *range(-1, max(lowest, -5) - 1, -1)]
        return [(form, typical * WIDE_STEP**power) for power in powers]

    def _bracket(self, forms: Sequence[Form]) -> Steps:
        yield from self._try(spot for form in forms for spot in self._first_widths(form))
        for form in forms:
            yield from self._extend(form, WIDE_STEP)
        yield from self._refine([point for point in self._solved() if point.form in forms])

    def _without_ramps(self, form: Form) -> Steps:
        """Ramps hide what a sum of columns shows. Where they lost, plain weights may yet win."""
        if not self._given("ramps") and self.objective.plan.cells:
            yield from self._bracket([form._replace(ramps=False)])

    def _follow(self) -> Steps:
        leader = _best(self.earlier)
        if self._is_decided():
            yield from self._ask([(leader.form, leader.sigma, leader.C)])
            return
        # The more rows a verdict rests on, the smaller the lead that can be trusted.
        margin = CONTENDER * min(1.0, math.sqrt(1_000 / leader.rows))
        bests = [_best(_of(self.earlier, f)) for f in dict.fromkeys(p.form for p in self.earlier)]
        bests = sorted((p for p in bests if _is_near(p, leader, margin)), key=lambda p: p.loss)
        yield from self._try((p.form, p.sigma) for p in bests if p.form.learned)
        bests = [p for p in bests if not p.form.learned]
        if self._solved():  # one trial shows whether a shared width is still in the race
            yield from self._try((p.form, p.sigma) for p in bests[:1])
            if not self._contends([p for p in self._solved() if not p.form.learned]):
                return
        starts = [(p.form, p.sigma) for p in bests]
        for best in [p for p in bests if p.form.is_walked]:
            own = _of(self.earlier, best.form)
            narrower = [p for p in own if (p.sigma or 0) < (best.sigma or 0)]
            settled = narrower and _gains(best.loss, _best(narrower).loss)
            if best.sigma and not (settled and self._is_last_and_costly()):
                starts.append((best.form, best.sigma / FINE_STEP))
        yield from self._try(starts)
        for best in bests:
            yield from self._extend(best.form, FINE_STEP)

    def _extend(self, form: Form, step: float) -> Steps:
        """Step outwards while the form's best width is the last one tried on its side."""
        while form.is_walked and len(own := _by_width(self._solved(), form)) > 1:
            best, leader = _best(own), _best(self._solved())
            ends = {0: (own[1], 1 / step), len(own) - 1: (own[-2], step)}
            if own.index(best) not in ends or best.sigma is None:
                return
            beside, factor = ends[own.index(best)]
            # Go on only if one more step like the last could gain enough, and take the lead.
            if not _gains(best.loss, beside.loss) or 3 * best.loss - 2 * beside.loss > leader.loss:
                return
            if factor > 1 and _of(self.earlier, form):  # the last subsample has seen the wider side
                steep = _gains(best.loss, beside.loss, 5 * GAIN)
                if not steep or self._is_last_and_costly():
                    return
            count = len(self.points)
            yield from self._try([(form, best.sigma * factor)])
            if len(self.points) == count:
                return

    def _refine(self, points: list[_Point]) -> Steps:
        """One more width for the best of these: a parabola's vertex, or a narrower Laplace."""
        if not self._contends(points) or (best := _best(points)).sigma is None:
            return
        own = _by_width(points, best.form)
        place = own.index(best)
        if len(own) == 1 and not self.objective.rows.n_classes and not best.form.learned:
            yield from self._try([(best.form, best.sigma / 4)])
        elif 0 < place < len(own) - 1:
            three = own[place - 1 : place + 2]
            x, y = np.array([(math.log(p.sigma or 1), p.loss) for p in three]).T
            curve, slope, _ = np.polyfit(x - x[1], y - y[1], 2)
            if curve > 0 and abs(move := -slope / (2 * curve)) > 0.05:
                yield from self._try([(best.form, best.sigma * math.exp(move))])

    def _walk_c(self) -> Steps:
        """For the best learned and the best shared model, if they are close."""
        for learned in (True, False):
            own = [point for point in self._solved() if point.form.learned == learned]
            if isinstance(self.space["C"], Uniform) and self._contends(own, RIVAL / 3):
                yield from self._walk_c_at(_best(own).form, _best(own).sigma)

    def _walk_c_at(self, form: Form, sigma: float | None) -> Steps:
        """While the best C is the last one tried on its side, and the last step gained."""
        while True:
            own = sorted((p for p in _of(self.points, form) if p.sigma == sigma), key=lambda p: p.C)
            best = _best(own)
            if len(own) > 1:
                beside = own[1] if best is own[0] else own[-2]
                downwards = best is own[0] and len(own) == 2 and not self._has_path()
                if best not in (own[0], own[-1]) or not (
                    downwards or _gains(best.loss, beside.loss)
                ):
                    return
                upwards = best is own[-1]
            elif self._has_path() and not self.space.edges({"C": best.C}):
                return
            else:
                upwards = not self._has_path() or self.space.edges({"C": best.C})["C"] == "upper"
            step = 10.0 if self._has_path() else C_STEP
            C = self._allowed("C", best.C * step if upwards else best.C / step)
            if any(point.C == C for point in own) or KERNELS[form.kernel].interpolating_c <= best.C:
                return
            count = len(self.points)
            yield from self._ask([(form, sigma, C)])
            if len(self.points) == count:
                return

    def _try(self, spots: Iterable[Spot]) -> Steps:
        yield from self._ask(self._fresh(spots))

    def _fresh(self, spots: Iterable[Spot]) -> list[tuple[Form, float | None, float | None]]:
        seen = {(p.form, p.sigma) for p in self.points}
        allowed = dict.fromkeys((form, s and self._allowed("sigma", s)) for form, s in spots)
        return [(*spot, C) for spot in allowed if spot not in seen for C in self._cs_for(*spot)]

    def _ask(self, points: list[tuple[Form, float | None, Any]]) -> Steps:
        if self.rows is not None:
            points = points[: self.spare]
            self.spare -= len(points)
        if not points:
            return
        proposals = [self._proposal(*point) for point in points]
        evaluations = yield proposals
        rows = self.rows or len(self.objective.rows)
        for (form, sigma, _), proposal, found in zip(points, proposals, evaluations, strict=True):
            C = (proposal.params | found.solved).get("C", math.nan)
            self.points.append(_Point(form, sigma, C, found.selection, rows))

    def _proposal(self, form: Form, sigma: float | None, C: float | None) -> Proposal:
        named = {"widths": WIDTHS[form.learned], "kernel": form.kernel}
        chosen: Params = {name: value for name, value in named.items() if name in self.space}
        chosen |= {"ramps": None if form.ramps else False, "C": C, "sigma": sigma}
        params = self.fixed | {name: value for name, value in chosen.items() if value is not None}
        return Proposal(self.space.active(params), self.rows)

    def _cs_for(self, form: Form, sigma: float | None) -> Sequence[float | None]:
        """None to solve for C. Otherwise what the last subsample found near this width; and two
        beside it under learned widths, which have no other width to try."""
        own = _by_width(self.earlier, form)
        if (
            self._has_path()
            or not (own or form.learned)
            or not isinstance(self.space["C"], Uniform)
        ):
            return [None]
        C = FIRST_C[bool(self.objective.rows.n_classes)]
        if own:
            x, y = np.log([(p.sigma or 1, p.C) for p in own]).T
            C = math.exp(np.interp(math.log(sigma or 1), x, y))
        # More rows bear a closer fit.
        factors = (1, C_STEP, 1 / C_STEP) if form.learned else (2,)
        most = KERNELS[form.kernel].interpolating_c / 10
        return list(dict.fromkeys(self._allowed("C", min(C * f, most)) for f in factors))

    def _allowed(self, name: str, value: float) -> float:
        """Inside the user's range, or not too far outside a default one; to six digits."""
        dimension: Any = self.space[name]
        if isinstance(dimension, Fixed):
            return dimension.value
        if isinstance(dimension, Integer):
            return round(min(max(value, dimension.low), dimension.high))
        slack = 1 if self._given(name) else WIDENING
        highest = dimension.high * slack
        if name == "C" and slack > 1:
            highest = min(highest, self.family.highest_c(self.objective.validator.pipeline.scales))
        return min(max(float(f"{value:.6g}"), dimension.low / slack), highest)

    def _given(self, name: str) -> bool:
        return name in self.family.given

    def _solved(self) -> list[_Point]:
        return [point for point in self.points if point.loss < math.inf]

    def _contends(self, points: list[_Point], margin: float = RIVAL) -> bool:
        return bool(points) and _is_near(_best(points), _best(self._solved()), margin)

    def _decisive(self) -> int:
        return CELL_SAMPLE if self.objective.plan.cells else DECISIVE_ROWS

    def _is_decided(self) -> bool:
        return bool(self.earlier) and self.earlier[0].rows >= self._decisive()

    def _is_last_and_costly(self) -> bool:
        return self.rows is None and self.earlier[0].rows >= RELIABLE_ROWS

    def _has_path(self) -> bool:
        objective, rows = self.objective, self.objective.rows
        count, path = self.rows or len(rows), len(c_path(self.space["C"]))
        if self.family.robust:  # which reweights for each C anew
            return count <= PATH_ROWS
        if objective.plan.centres is not None:
            return path <= longest_path(count, rows.outputs)
        needs = self.family.needs(objective.validator.load)
        if needs.one_factorisation:  # whose inverse costs about as much as a path
            return count <= 2 * PATH_ROWS
        return needs.exact_work() * (count / len(rows)) ** 3 <= PATH_ROWS**3

    def _subsamples(self) -> list[int]:
        rows = self.objective.rows
        smallest, sizes = max(SMALLEST, min(40 * rows.n_classes, len(rows) // 3)), []
        if len(rows) < 2.5 * smallest or not any(self.space[n].size for n in self.space):
            return []
        if self.objective.plan.cells:
            sizes = [smallest, max(smallest, 4 * SMALLEST), CELL_SAMPLE]
            return sorted({size for size in sizes if 2.5 * size <= len(rows)})
        size = len(rows) // 3
        while size >= 2 * smallest:
            sizes += [size] * (size < 4 * DECISIVE_ROWS)
            size //= 4
        return [max(size, smallest), *reversed(sizes)]


def _of(points: Iterable[_Point], form: Form) -> list[_Point]:
    return [point for point in points if point.form == form]


def _by_width(points: Iterable[_Point], form: Form) -> list[_Point]:
    """The form's best point at each width, from narrow to wide."""
    worst_first = sorted(_of(points, form), key=lambda point: -point.loss)
    return sorted({p.sigma: p for p in worst_first}.values(), key=lambda p: p.sigma or 0)


def _best(points: Iterable[_Point]) -> _Point:
    return min(points, key=lambda point: point.loss)


def _is_near(point: _Point, leader: _Point, margin: float) -> bool:
    return point.loss <= leader.loss + margin * (abs(leader.loss) + 0.005)


def _gains(loss: float, before: float, share: float = GAIN) -> bool:
    return loss < before - share * abs(before)
