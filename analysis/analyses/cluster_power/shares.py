"""Splits CPU power between kinds of core, and says how far the data pins the split down.

The kinds are often busy together, so many splits fit nearly as well as the best one. Each possible share
of energy is therefore fitted in turn, and weighed by how well it fits and by a broad prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corewatt.analysis.dataset.dataset import Input
from corewatt.analysis.dataset.residency import by_core
from corewatt.analysis.stats.stretches import Floats

#: Power of the slowest core against the fastest, each at its top step: Howard Oakley's M4 Pro figures
#: are 110/1300 mW for `float` and 280/3000 for `neon`. The prior allows five times that, or a fifth.
_PUBLISHED_RATIO = 0.09
_PRIOR_SPREAD = np.log(5) / 1.96
#: What the model misses is the workload, which changes slowly, so more samples stop adding evidence.
#: However long a log is, it counts as this many, as in `fitting.blocks`.
_MOST_EVIDENCE = 8
_LOG_ODDS = np.linspace(-6, 6, 1201)
#: The weight that turns a row of the least-squares problem into a constraint.
_BINDING = 1e3


@dataclass(frozen=True)
class Shares:
    #: By sample, tier, and (low, estimate, high): the part of the sample's power that is the tier's.
    fractions: Floats
    r2: float | None
    #: Whether there were too few samples to fit, so that the prior alone decides.
    prior_only: bool


@cache
def _nnls_is_sound() -> bool:
    """Before 1.15, scipy's `nnls` solves the normal equations, and fails on columns that are nearly alike."""
    import scipy

    return bool(np.lib.NumpyVersion(scipy.__version__) >= "1.15.0")


def _non_negative_fit(design: Floats, target: Floats) -> tuple[Floats, float]:
    """Coefficients and the norm of the residuals."""
    from scipy import optimize

    if _nnls_is_sound():
        coefficients, residual = optimize.nnls(design, target, maxiter=1000)
        return coefficients, float(residual)
    fit = optimize.lsq_linear(design, target, (0, np.inf), method="bvls", tol=1e-14, max_iter=1000)
    return fit.x.clip(min=0), float(np.linalg.norm(fit.fun))


class _Problem:
    """Non-negative least squares on relative errors, reduced to a square matrix."""

    def __init__(self, terms: Floats, power_mw: Floats, elapsed_s: Floats) -> None:
        count, tiers, each = terms.shape
        # Fast cores are switched off when idle, so what is always there belongs to the slowest.
        self.design = np.column_stack([terms.reshape(count, -1), np.ones(count)])
        self.owner = np.append(np.repeat(np.arange(tiers), each), tiers - 1)
        # Energy comes in steps of 1 mJ, and quiet samples, which hold little of it, must not rule the fit.
        floor_mw = 1 / elapsed_s + 0.1 * power_mw.mean()
        expected_mw = np.full(count, power_mw.mean())
        self._totals = elapsed_s @ self.design / (elapsed_s @ power_mw)
        for _ in range(4):
            weighted = np.column_stack([self.design, power_mw]) / (expected_mw + floor_mw)[:, None]
            self._reduced = np.asarray(np.linalg.qr(weighted / np.linalg.norm(weighted[:, -1]), mode="r"))
            expected_mw = self.design @ self.solve({})[0]

    def solve(self, shares: dict[int, float]) -> tuple[Floats, float]:
        """Coefficients and residual, with the given tiers held at those shares of energy."""
        return self.solve_each(list(shares), np.array([list(shares.values())]))[0]

    def solve_each(self, tiers: list[int], shares: Floats) -> list[tuple[Floats, float]]:
        """`solve` for each row of `shares`, which has a column for each of `tiers`."""
        owned = np.equal.outer(tiers, self.owner)
        holding = _BINDING * self._totals * (owned - shares[:, :, None])
        designs = np.hstack([np.tile(self._reduced[:, :-1], (len(shares), 1, 1)), holding])
        target = np.append(self._reduced[:, -1], np.zeros(len(tiers)))
        return [_non_negative_fit(design, target) for design in designs]

    def fractions(self, shares: dict[int, float]) -> Floats:
        """By sample and tier."""
        by_tier = self.design @ (self.solve(shares)[0][:, None] * np.eye(self.owner[-1] + 1)[self.owner])
        by_tier[:, -1] += 1e-9
        fractions: Floats = by_tier / by_tier.sum(axis=1, keepdims=True)
        return fractions


def estimate_shares(terms: Floats, power_mw: Floats, elapsed_s: Floats) -> Shares:
    """`terms` is from `activity`, for two or more tiers. Nothing is NaN, and power is not all zero."""
    problem = _Problem(terms, power_mw, elapsed_s)
    count, tiers, _ = terms.shape
    evidence = min(max(count - problem.design.shape[1], 0), _MOST_EVIDENCE)
    work = elapsed_s @ terms[:, :, EXPONENTS.index(2)] + 1e-9
    prior = work * _PUBLISHED_RATIO ** np.linspace(0, 1, tiers)
    # Of two tiers, the second has what the first leaves.
    fitted = range(1 if tiers == 2 else tiers)
    found = [_quantiles(problem, tier, prior[tier] / prior.sum(), evidence) for tier in fitted]
    quantiles = np.array([found[0], 1 - found[0][::-1]] if tiers == 2 else found)
    middle = quantiles[:, 1] / quantiles[:, 1].sum()
    held = dict(enumerate(middle[:-1].tolist()))
    fractions = np.repeat(problem.fractions(held)[:, :, None], 3, axis=2)
    for tier in range(tiers):
        for bound in (0, 2):
            fractions[:, tier, bound] = problem.fractions({tier: quantiles[tier, bound]})[:, tier]
    if not evidence:
        return Shares(fractions, None, True)
    residuals = power_mw - problem.design @ problem.solve(held)[0]
    r2 = float(1 - np.mean(residuals**2) / power_mw.var()) if np.ptp(power_mw) else None
    return Shares(fractions, r2, False)


def _quantiles(problem: _Problem, tier: int, prior_share: float, evidence: int) -> Floats:
    """The 2.5th, 50th and 97.5th centiles of one tier's share of energy."""
    from scipy import special

    shares = special.expit(special.logit(np.clip(prior_share, 1e-9, 1 - 1e-9)) + _LOG_ODDS)
    residuals = np.array([residual for _, residual in problem.solve_each([tier], shares[:, None])])
    log_weight = -evidence * np.log(residuals + 1e-9) - (_LOG_ODDS / _PRIOR_SPREAD) ** 2 / 2
    weight = special.softmax(log_weight)
    return np.asarray(np.interp([0.025, 0.5, 0.975], np.cumsum(weight) - weight / 2, shares))


#: Power goes as frequency times voltage squared, and voltage rises about in step with frequency.
EXPONENTS = (1, 2, 3)


def activity(recording: Input, samples: pd.DataFrame, tiers: Sequence[int]) -> Floats:
    """By sample, tier and term: active cores weighted by f, f² and f³, then the clusters' own active time.

    f is a share of the tier's top step. The last term stands for the cache and clock that a cluster's
    cores share. A sample in which a core's residency is missing is all NaN.
    """
    clusters = [each for each in recording.topology if each.tier in tiers]
    cpus = pd.Index([cpu for each in clusters for cpu in each.cpus])
    cluster_of = np.repeat(np.arange(len(clusters)), [len(each.cpus) for each in clusters])
    tier_of = np.array([tiers.index(each.tier) for each in clusters])
    numbers = pd.Index(samples["sample"])
    active = by_core(recording, "active_pct", numbers).reindex(columns=cpus).to_numpy(float) / 100

    terms = np.zeros((len(samples), len(tiers), len(EXPONENTS) + 1))
    names = pa.array([f"cpu{cpu}" for cpu in cpus])
    top_mhz = np.ones(len(tiers))
    for number, cluster in enumerate(clusters):
        top_mhz[tier_of[number]] = max([top_mhz[tier_of[number]], *cluster.steps_mhz])
        terms[:, tier_of[number], -1] += np.minimum(active[:, cluster_of == number].sum(axis=1), 1)
    for batch in recording.batches("dvfs", ["sample", "unit", "freq_mhz", "time_pct"]):
        used = batch.filter(pc.and_(pc.greater(batch["time_pct"], 0), pc.greater(batch["freq_mhz"], 0)))
        row = numbers.get_indexer(used["sample"].to_numpy())
        core = pc.index_in(used["unit"], names).fill_null(-1).to_numpy()
        known = (row >= 0) & (core >= 0)
        row, core = row[known], core[known]
        tier = tier_of[cluster_of[core]]
        time = active[row, core] * used["time_pct"].to_numpy()[known] / 100
        speed = used["freq_mhz"].to_numpy()[known] / top_mhz[tier]
        for term, exponent in enumerate(EXPONENTS):
            np.add.at(
                terms.reshape(-1), (row * len(tiers) + tier) * terms.shape[2] + term, time * speed**exponent
            )
    terms[np.isnan(active).any(axis=1)] = np.nan
    return terms
