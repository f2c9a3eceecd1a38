"""The RIMs found in a table so far, and what they leave for the next search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect import noise
from rim_detector.detect.categories import Indicators
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import Component, JointShiftModel
from rim_detector.detect.monte_carlo import MonteCarloTest, evidence_of
from rim_detector.detect.passes import passes
from rim_detector.detect.replicates import Simulator
from rim_detector.detect.reshape import adopt
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.detect.selection import Selection
from rim_detector.detect.shift import shift_at
from rim_detector.detect.summary import summarise
from rim_detector.detect.window import CONSTANT, OWN, ResidualWindow
from rim_detector.search import Search

MAX_RIMS = 12  # of one kind
_RANKS = 6  # of the test for a first RIM
_STEADY = 0.33  # standard deviation of a prediction, as a share of its mean
_SWEEPS = 4  # of the joint fit
# No ellipsoid fits a fault exactly, so rows near its surface are not searched again: this share
# of its rows within, and as many again, times its features less one, without.
_SHELL = 0.4


@dataclass(eq=False)
class Tested(Component):
    p_value: float | None = None


Test = Callable[[Search, Floats, Floats, bool], MonteCarloTest]


class TableFit:
    """`stated` says that the user vouches for the weights of the window.

    A `relative` window has no zero of its own: what is usual lies outside the RIMs. The rows that
    are `taken`, by another kind of RIM, are not searched.
    """

    def __init__(
        self,
        window: ResidualWindow,
        test: Test,
        seed: int,
        stated: bool = False,
        relative: bool = False,
        taken: Bools | None = None,
    ) -> None:
        self._window, self._new_test, self._stated, self._seed = window, test, stated, seed
        self._relative, self._numeric = relative, Indicators(window)
        self._model: JointShiftModel[Tested] = JointShiftModel(window)
        self._spent = np.zeros(len(window), bool) if taken is None else taken.copy()
        # The test takes residuals with unit covariance, and what each parameter adds to them.
        n, k, _ = window.terms.shape
        self._whitening = np.sqrt(window.blocks.weight)[:, None] * (
            np.eye(k)
            if window.coupling is None
            else np.linalg.cholesky(window.coupling).transpose(0, 2, 1)
        )
        design = (self._whitening[..., None] * _searched_terms(window)[:, None]).reshape(n, k, -1)
        self._design = design if design.shape[2] == 1 else design[..., design.any(axis=(0, 1))]
        evidence = evidence_of(self._design, self._white())
        self._search = Search(
            self._numeric.context, self._numeric.names, evidence, window.schema.angles, seed
        )

    def __len__(self) -> int:
        return len(self._model.rows)

    def run(self, alpha: float | None, simulator: Simulator) -> None:
        """Take out the strongest region and search again, for as long as that is significant."""
        for _ in range(2 * MAX_RIMS):
            skipped = np.any([self._spent, *map(self._shell, self._model.rows)], axis=0)
            design = self._design * ~skipped[:, None, None] if skipped.any() else self._design
            self._test = self._new_test(self._search, design, self._white(), self._stated)
            simulator.progress()
            # Most searches for a further RIM find nothing, and one higher score ends their test.
            p = alpha and self._test.p_value(alpha, simulator, 1 if len(self) else _RANKS)
            if p and alpha and p > alpha:
                return
            fit = self._test.best.fit
            leftover, matters = self._try_out(Tested(Extent(self._numeric.region(fit))))
            if not (leftover or matters) and not self._is_clear():
                return
            if leftover or not matters:
                self._spent |= fit.inside
                self._recentre()
                continue
            self._add(p)
            if alpha is None or len(self) >= MAX_RIMS:
                return

    def _try_out(self, part: Tested) -> tuple[bool, bool]:
        """Whether it is only a leftover of a known fault, and whether it is of this kind."""
        model, known = self._model, list(self._model.rows)
        if not known and self._window.kind is Kind.SHIFT:
            return False, True
        model.put(part, part.extent)
        leftover = known and (not part.beta.any() or any(model.is_leftover(part, p) for p in known))
        matters = model.is_best_kind(part)
        model.remove(part)
        return bool(leftover), matters

    def _is_clear(self) -> bool:
        """Whether the best region is strong enough to hide another, and leaves rows to search."""
        fit = self._test.best.fit
        more = (fit.inside & ~self._spent).any() and (self._spent | fit.inside).mean() < 0.5
        return bool(more and fit.anomaly > 8 * self._search.penalty)

    def _add(self, p_value: float | None) -> None:
        model, window, test = self._model, self._window, self._test
        # The search knows no prior and no spells, so with either the features are chosen again.
        informed = window.in_order or bool(window.prior.costs or window.prior.place)
        region = self._numeric.region(test.best.fit)
        extent = Extent.of(region, window.prior.clock if window.in_order else "")
        rivals = {*map(self._numeric.features, test.best.rivals())} - {region.features}
        part = Tested(extent, rivals=tuple(sorted(rivals)), p_value=p_value)
        model.put(part, extent)
        if informed or len(self) > 1:  # each region was drawn with the other faults in the way
            self._refit()
            for one in reversed(list(model.rows)):
                if one in model.rows and one.beta.any():
                    self._reshape(one, informed)
        self._refit()

    def rims(self) -> list[Rim]:
        """Strongest first."""
        model, window, rims = self._model, self._window, []
        for part, rows in model.rows.items():
            if not rows.any() or not model.is_best_kind(part):
                continue
            rim = Rim(0, Stage.CONFIRMED, part.extent.region, p_value=part.p_value)
            visits = part.extent.inside(window) & (window.blocks.time > part.extent.since)
            met = passes(window, model.matched_filter(part), visits) if window.smooth else []
            rim = summarise(model, part, rim, window.blocks.weight, met)
            inflation = self._test.variance_of_mean(self._white(), rows)
            rims.append(replace(rim, shift_sd=rim.shift_sd * np.sqrt(inflation)))
        # Later RIMs may have explained what an earlier, broad one stood for.
        rims = [rim for rim in rims if len(rims) == 1 or rim.anomaly > 2 * self._search.penalty]
        return sorted(rims, key=lambda rim: -rim.anomaly)

    @property
    def shifts(self) -> Floats:
        return self._model.total

    @property
    def taken(self) -> Bools:
        """The rows in or on the edge of a RIM, unless it is everywhere."""
        parts = {one: rows for one, rows in self._model.rows.items() if not rows.all()}
        return np.any([self._spent, *parts.values(), *map(self._shell, parts)], axis=0)

    def size(self, rim: Rim) -> Floats:
        """The mean size of its shift, which may change sign inside."""
        window = self._window
        terms = window.terms[rim.inside(window.blocks.context, window.names)]
        return np.abs(shift_at(terms, rim.coefficients)).mean(axis=0) if len(terms) else rim.shift

    def _reshape(self, part: Tested, informed: bool) -> None:
        model, before = self._model, (part.extent.region.features, part.rivals)
        best = Selection(model, part, self._seed).best(search=informed)
        # A weak RIM may not be worth its features' costs, but it has passed the test with them.
        matched = model.matched_filter(part)
        if sum(map(matched.anomaly, best.rows)) <= matched.anomaly(model.rows[part]) / 2:
            return
        members = [one for one in model.rows if one is part or one in best.absorbed]
        adopt(model, members, best, lambda extent: Tested(extent, p_value=part.p_value))
        if not informed and part.extent.region.features == before[0]:
            part.rivals = before[1]

    def _refit(self) -> None:
        """All shifts together, and the noise that they leave."""
        model, window = self._model, self._window
        model.backfit(list(model.rows), _SWEEPS)
        self._recentre()
        rest = (window.blocks.residual - model.total) * np.sqrt(window.blocks.weight)
        scale = self._test.long_run_scale(noise.clip(rest, noise.robust_scale(rest)))
        model.weight = window.blocks.weight / np.maximum(scale, 1 if self._stated else 1e-3) ** 2

    def _recentre(self) -> None:
        model, residual = self._model, self._window.blocks.residual
        if self._relative and not (known := np.any([self._spent, *model.rows.values()], 0)).all():
            residual[:] -= residual[~known].mean(axis=0)
            for part in list(model.rows):
                model.put(part, part.extent)

    def _white(self) -> Floats:
        rest = self._window.blocks.residual - self._model.total
        return np.einsum("nij,nj->ni", self._whitening, rest)

    def _shell(self, part: Tested) -> Bools:
        region, window, count = part.extent.region, self._window, self._model.rows[part].sum()
        shell = np.zeros(len(window), bool)
        if (m := len(region.features) - len(region.categories)) > 1:
            order = np.argsort(
                region.radius_squared(region.project(window.blocks.context, window.names))
            )
            outside = min(_SHELL * count * (m - 1), (len(order) - count) / 2)
            shell[order[int(count * (1 - _SHELL)) : int(count + outside)]] = True
        return shell


def _searched_terms(window: ResidualWindow) -> Floats:
    """A steady prediction and a constant together would stand in for the features it follows."""
    if window.regressors is not None:
        return window.terms
    terms, own = window.terms.copy(), window.terms[..., OWN]
    terms[:, own.std(axis=0) < _STEADY * np.abs(own.mean(axis=0)), CONSTANT] = 0
    return terms
