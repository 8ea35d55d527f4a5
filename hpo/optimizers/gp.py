"""Bayesian optimisation: a Gaussian process of the losses, and its expected improvement.

The process has the LSSVM's Matérn kernel, with a length scale for each parameter. Its amplitude is
integrated out, and the length scales and the noise maximise the evidence times a prior.

A resumed run must propose the same points on any processor, so no coordinate is computed from the
linear algebra. That only picks among random candidates, and says in which direction a length scale
takes its next step. Both decisions ignore differences that are as small as rounding errors.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import erfcx

from hpo.lssvm.devices import get_device
from hpo.lssvm.kernels import Kernel, Pairwise
from hpo.lssvm.widths.evidence import compute_evidence
from hpo.optimizers.population import sample_latin_hypercube
from hpo.optimizers.settings import Settings, declare_integer
from hpo.search.dimensions import Choice, Dimension, Integer, Mask
from hpo.search.encoding import encode_points
from hpo.search.optimizer import CubeOptimizer, CubeSteps, Run, StepRun, decode_steps
from hpo.search.proposer import Guess, KnownTrials
from hpo.search.space import Space

# A loss counts linearly up to about this many times the median's distance from the best, and by its
# logarithm beyond. Less resolves the valley better beside a cliff, and makes a smooth bowl pointed.
_LINEAR_LOSSES = 0.25
# A loss counts as at most this many times the next lower one, so that a penalty such as 1e10 for a
# bad point does not flatten all the others.
_MAX_CLIFF = 100
# The logarithm of a length scale has a normal prior. Its median is this times the root of the
# number of coordinates, since the distances in a cube grow by that root.
_PRIOR_LENGTH = 0.5
_PRIOR_LENGTH_STD = 1.0
_MIN_LENGTH = 0.01  # Far shorter ones would magnify the rounding errors of the distances.
# The noise's variance, as a share of the kernel's, has a vague prior of the same kind. The floor
# keeps the kernel matrix definite where trials crowd around a minimum.
_PRIOR_NOISE = 1e-5
_PRIOR_NOISE_STD = 4.0
_MIN_NOISE = 1e-6
# These logarithms start with steps of this share of their prior's spread. A fit from the prior
# takes more steps than one that starts from the last batch's.
_FIRST_STEP = 0.5
_COLD_STEPS = 16
_WARM_STEPS = 5
# The expected improvement is maximised over this many candidates a round, in this many rounds.
# Each round varies this many of the best points so far, by steps of 2⁻² to 2⁻¹⁰ of each range.
_CANDIDATES = 128
_ROUNDS = 4
_PARENTS = 4
_STEP_SIZES = np.ldexp(1.0, -np.arange(2, 11))
# Slopes and scores are rounded to this many decimals, far above their rounding errors.
_DECIMALS = 3


@dataclass(frozen=True)
class GP(Settings, CubeOptimizer):
    """A Gaussian process with expected improvement, which proposes `batch` trials at a time.

    The first `startup` trials are a Latin hypercube. A proposal's cost grows with the cube of the
    number of trials, so beyond `memory` trials the process sees the best half and the latest half.
    """

    name = "gp"
    predicts_open_trials = True
    batch: int = declare_integer(1, minimum=1)
    startup: int = declare_integer(5, minimum=1)
    memory: int = declare_integer(300, minimum=20)

    def search(self, space: Space, budget: int, rng: np.random.Generator) -> CubeSteps:
        no_points = np.empty((0, space.size))
        return self._search_from(space, rng, no_points, np.empty(0), no_points)

    def start_from(self, space: Space, budget: int, seed: int, known: KnownTrials) -> Run:
        """Start a search that has already seen the `known` trials."""
        points = encode_points(space, [proposal.params for proposal, _ in known])
        losses = np.array([evaluation.selection for _, evaluation in known])
        is_open = np.array([isinstance(evaluation, Guess) for _, evaluation in known], bool)
        rng = np.random.default_rng(seed)
        search = self._search_from(space, rng, points[~is_open], losses[~is_open], points[is_open])
        return StepRun(decode_steps(search, space, space.decode))

    def _search_from(
        self,
        space: Space,
        rng: np.random.Generator,
        points: np.ndarray,
        losses: np.ndarray,
        open_points: np.ndarray,
    ) -> CubeSteps:
        tried = {row.tobytes() for row in build_features(space, np.vstack([points, open_points]))}
        scales = Scales(space)
        while True:
            n_missing = self.startup - len(points) - len(open_points)
            if n_missing > 0:
                batch = _scatter_points(space, n_missing, tried, rng)
            elif len(np.unique(losses)) < 2:  # Nothing tells one place from another yet.
                batch = _scatter_points(space, self.batch, tried, rng)
            else:
                batch = self._propose_batch(space, points, losses, open_points, scales, tried, rng)
            new_losses = yield batch
            points, losses = np.vstack([points, batch]), np.append(losses, new_losses)
            if len(points) > self.memory:
                kept = _select_best_and_latest(losses, self.memory // 2)
                points, losses = points[kept], losses[kept]

    def _propose_batch(
        self,
        space: Space,
        points: np.ndarray,
        losses: np.ndarray,
        open_points: np.ndarray,
        scales: "Scales",
        tried: set[bytes],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return the next points, each as if the open and earlier ones had scored as expected."""
        features, targets = build_features(space, points), _warp_losses(losses)
        scales.fit(features, targets)
        leaders = points[np.argsort(losses, kind="stable")[:_PARENTS]]
        posterior = Posterior(features, targets, scales.weights, scales.noise)
        new_features = build_features(space, open_points)
        batch = []
        for _ in range(self.batch):
            if len(new_features):
                expected, _ = posterior.predict(new_features)
                features = np.vstack([features, new_features])
                targets = np.append(targets, expected)
                posterior = Posterior(features, targets, scales.weights, scales.noise)
            candidates = _rank_candidates(space, posterior, leaders, rng)
            point, new_features = _take_first_untried(space, candidates, tried)
            batch.append(point)
        return np.array(batch)


class Scales:
    """The logarithms of each coordinate's inverse length scale and, last, of the inverse noise."""

    def __init__(self, space: Space) -> None:
        # Each feature belongs to one coordinate, and the options of a choice share theirs.
        widths = [len(d.options) if isinstance(d, Choice) else 1 for d in space.values() if d.size]
        sizes = [dimension.size for dimension in space.values() if dimension.size]
        self._coordinates = np.repeat(np.arange(space.size), np.repeat(widths, sizes))
        length = _PRIOR_LENGTH * math.sqrt(space.size)
        self._prior_mean = -np.log([length] * space.size + [_PRIOR_NOISE])
        self._prior_std = np.array([_PRIOR_LENGTH_STD] * space.size + [_PRIOR_NOISE_STD])
        self._max_logs = -np.log([_MIN_LENGTH] * space.size + [_MIN_NOISE])
        self._logs = self._prior_mean.copy()
        self._n_steps = _COLD_STEPS

    @property
    def weights(self) -> np.ndarray:
        """The factor of each feature."""
        return np.exp(self._logs[self._coordinates])

    @property
    def noise(self) -> float:
        return math.exp(-self._logs[-1])

    def fit(self, features: np.ndarray, targets: np.ndarray) -> None:
        """Step towards the most probable scales. A step halves whenever its slope changes sign."""
        steps = _FIRST_STEP * self._prior_std
        directions = np.zeros(len(self._logs))
        for _ in range(self._n_steps):
            noise = np.full(len(targets), self.noise)
            evidence = compute_evidence(features * self.weights, targets[:, None], noise)
            if evidence is None:  # The matrix is singular, and more noise mends that.
                self._logs[-1] -= 1
                continue
            slopes = np.bincount(self._coordinates, evidence.weight_gradient)
            slopes = np.append(slopes, evidence.c_gradient)
            slopes += (self._logs - self._prior_mean) / self._prior_std**2
            previous, directions = directions, -np.sign(slopes.round(_DECIMALS))
            steps[previous * directions < 0] /= 2
            self._logs = np.minimum(self._logs + directions * steps, self._max_logs)
        self._n_steps = _WARM_STEPS


class Posterior:
    """A Gaussian process with a prior mean of 0, given its targets at some features."""

    def __init__(
        self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, noise: float
    ) -> None:
        self._weights = weights
        self._rows = features * weights
        covariance = self._compute_kernel(features) + noise * np.eye(len(targets))
        self._factor = cholesky(covariance, lower=True, check_finite=False)
        self._alpha = cho_solve((self._factor, True), targets, check_finite=False)
        self._amplitude = targets @ self._alpha / len(targets)
        # The means at the trials are their targets less the noise, so one lucky trial sets no bar.
        self._lowest_mean = (targets - noise * self._alpha).min()

    def _compute_kernel(self, features: np.ndarray) -> np.ndarray:
        pairs = Pairwise(features * self._weights, self._rows, True, get_device("cpu"))
        return pairs.compute_block(Kernel("matern"), *(slice(0, size) for size in pairs.shape))

    def predict(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the standard deviation at each row of `features`."""
        kernel = self._compute_kernel(features)
        explained = solve_triangular(self._factor, kernel.T, lower=True, check_finite=False)
        variance = np.maximum(1 - np.einsum("ij,ij->j", explained, explained), _MIN_NOISE)
        return kernel @ self._alpha, np.sqrt(self._amplitude * variance)

    def compute_loo_residuals(self) -> np.ndarray:
        """Return each target less its prediction from the other trials."""
        inverse = cho_solve((self._factor, True), np.eye(len(self._alpha)))
        return self._alpha / inverse.diagonal()

    def compute_log_improvement(self, features: np.ndarray) -> np.ndarray:
        """Return the logarithm of the expected improvement, std · (φ(z) + z·Φ(z)).

        With Φ(z) = φ(z) · √(π/2) · erfcx(−z/√2), the factor φ(z) stays a logarithm and cannot
        underflow. erfcx overflows for a large z, where the improvement is std · z.
        """
        mean, std = self.predict(features)
        z = np.maximum((self._lowest_mean - mean) / std, -1e3)
        bounded = np.minimum(z, 8)
        log_density = -(bounded**2 + math.log(2 * math.pi)) / 2
        ratio = math.sqrt(math.pi / 2) * erfcx(-bounded / math.sqrt(2))
        return np.log(std * np.maximum(z / 8, 1)) + log_density + np.log1p(bounded * ratio)


def _warp_losses(losses: np.ndarray) -> np.ndarray:
    """Return targets from −1 for the best loss to 0 for the worst, with huge losses damped.

    A failure counts as the worst. So does the prior mean, which keeps the search from the corners.
    """
    succeeded = np.isfinite(losses)
    # Some objectives mark a bad point by the largest float, and quarters of that cannot overflow.
    levels, indices = np.unique(losses[succeeded] / 4 - losses.min() / 4, return_inverse=True)
    if len(levels) > 1:
        scale = max(_LINEAR_LOSSES * np.median(levels[1:]), math.ulp(0))
        gaps = np.diff(np.log(levels + scale), prepend=np.log(scale))
        levels = np.minimum(gaps, math.log(_MAX_CLIFF)).cumsum()
        levels /= levels[-1]
    targets = np.ones(len(losses))
    targets[succeeded] = levels[indices]
    return targets - 1


def build_features(space: Space, points: np.ndarray) -> np.ndarray:
    """Return what the kernel sees of each point, which is the same for equal parameters.

    The features of a parameter that does not exist at a point are in the middle of their range.
    """
    blocks = []
    is_active: dict[str, np.ndarray] = {}
    for name, dimension in space.items():
        block = _encode_dimension(dimension, points[:, space.columns[name]])
        if condition := space.conditions.get(name):
            parent = condition.parent
            values = space[parent].decode(points[:, space.columns[parent]])
            holds = np.array([value in condition.values for value in values], bool)
            is_active[name] = holds & is_active.get(parent, True)
            block = np.where(is_active[name][:, None], block, 0.5)
        blocks.append(block)
    return np.hstack(blocks)


def _encode_dimension(dimension: Dimension, unit: np.ndarray) -> np.ndarray:
    """Return a number's place in its range, or a 0 or 1 for each option or item."""
    if isinstance(dimension, Choice):
        numbers = range(len(dimension.options))
        return np.equal.outer(np.array(Choice(numbers).decode(unit)), numbers).astype(float)
    if isinstance(dimension, Mask):
        return dimension.find_included(unit).astype(float)
    if isinstance(dimension, Integer):
        values, indices = np.unique(dimension.decode(unit), return_inverse=True)
        return np.array([dimension.position(value) for value in values])[indices, None]
    return unit


def _rank_candidates(
    space: Space, posterior: Posterior, leaders: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return points by falling expected improvement, from all over and from around the leaders."""
    candidates, scores = np.empty((0, space.size)), np.empty(0)
    new = np.vstack([rng.random((2 * _CANDIDATES, space.size)), _vary_points(leaders, rng)])
    for _ in range(_ROUNDS):
        new_scores = posterior.compute_log_improvement(build_features(space, new))
        scores = np.append(scores, new_scores.round(_DECIMALS))
        order = np.argsort(-scores, kind="stable")
        candidates, scores = np.vstack([candidates, new])[order], scores[order]
        new = _vary_points(candidates[:_PARENTS], rng)
    return candidates


def _vary_points(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return points near the parents. Every other one also has a coordinate drawn anew.

    That is how a choice changes, which small steps would seldom do.
    """
    points = parents[rng.integers(len(parents), size=_CANDIDATES)]
    points += rng.choice(_STEP_SIZES, (_CANDIDATES, 1)) * rng.uniform(-1, 1, points.shape)
    rows = np.arange(0, _CANDIDATES, 2)
    points[rows, rng.integers(points.shape[1], size=len(rows))] = rng.random(len(rows))
    return points.clip(0, 1)


def _scatter_points(
    space: Space, n_points: int, tried: set[bytes], rng: np.random.Generator
) -> np.ndarray:
    """Return a Latin hypercube, with a random point in the place of any that was tried."""
    points = sample_latin_hypercube(n_points, space.size, rng)
    for point in points:
        candidates = np.vstack([point, rng.random((_CANDIDATES, space.size))])
        point[:], _ = _take_first_untried(space, candidates, tried)
    return points


def _take_first_untried(
    space: Space, candidates: np.ndarray, tried: set[bytes]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the first candidate that is new, or else the first, and its row of features.

    It counts as tried from now on.
    """
    features = build_features(space, candidates)
    index = next((i for i, row in enumerate(features) if row.tobytes() not in tried), 0)
    tried.add(features[index].tobytes())
    return candidates[index], features[[index]]


def _select_best_and_latest(losses: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the latest `count` trials and of the best `count` of the others."""
    best = np.sort(np.argsort(losses[:-count], kind="stable")[:count])
    return np.append(best, np.arange(len(losses) - count, len(losses)))
