"""The RIMs found in a table so far, and what they leave for the next search."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.detect import noise
from rim_detector.detect.extent import Extent
from rim_detector.detect.joint import Component, JointShiftModel
from rim_detector.detect.monte_carlo import MonteCarloTest, evidence_of
from rim_detector.detect.passes import passes
from rim_detector.detect.reshape import adopt
from rim_detector.detect.rim import Rim, Stage
from rim_detector.detect.selection import Selection
from rim_detector.detect.shift import shift_at
from rim_detector.detect.summary import summarise
from rim_detector.detect.window import ResidualWindow
from rim_detector.search import Fit, Search

_SWEEPS = 4  # of the joint fit
# No ellipsoid fits a fault exactly, so rows near its surface are not searched again: this share
# of its rows within, and as many again, times its features less one, without.
_SHELL = 0.4


@dataclass(eq=False)
class Tested(Component):
    p_value: float | None = None


class TableFit:
    """`stated` says that the user vouches for the weights of the window."""

    def __init__(
        self, window: ResidualWindow, test: type[MonteCarloTest], stated: bool, seed: int
    ) -> None:
        self._window, self._test, self._stated, self._seed = window, test, stated, seed
        self._model: JointShiftModel[Tested] = JointShiftModel(window)
        self._spent = np.zeros(len(window), bool)  # leftovers of a fault already found
        # The test takes residuals with unit covariance, and what each parameter adds to them.
        n, k, _ = window.terms.shape
        self._whitening = np.sqrt(window.blocks.weight)[:, None] * (
            np.eye(k)
            if window.coupling is None
            else np.linalg.cholesky(window.coupling).transpose(0, 2, 1)
        )
        design = (self._whitening[..., None] * window.terms[:, None]).reshape(n, k, -1)
        self._design = design if design.shape[2] == 1 else design[..., design.any(axis=(0, 1))]
        evidence = evidence_of(self._design, self._white())
        self._search = Search(
            window.blocks.context, window.names, evidence, window.schema.angles, seed
        )

    def __len__(self) -> int:
        return len(self._model.rows)

    def search(self) -> MonteCarloTest:
        """The strongest region in what is unexplained, ready to be tested."""
        skipped = np.any([self._spent, *map(self._shell, self._model.rows)], axis=0)
        design = self._design * ~skipped[:, None, None] if skipped.any() else self._design
        return self._test(self._search, design, self._white(), self._stated)

    def sets_aside(self, fit: Fit) -> bool:
        """Whether this is what is left of a fault already found. If so, it is not met again."""
        if not len(self):
            return False
        known, part = list(self._model.rows), Tested(Extent(fit.region))
        self._model.put(part, part.extent)
        leftover = not part.beta.any() or any(self._model.is_leftover(part, one) for one in known)
        self._model.remove(part)
        self._spent |= fit.inside & leftover
        return leftover

    def add(self, test: MonteCarloTest, p_value: float | None) -> None:
        model, window = self._model, self._window
        # The search knows no prior and no spells, so with either the features are chosen again.
        informed = window.in_order or bool(window.prior.costs or window.prior.place)
        extent = Extent.of(test.fit.region, window.prior.clock if window.in_order else "")
        part = Tested(extent, rivals=tuple(test.rivals), p_value=p_value)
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
            if not rows.any():
                continue
            rim = Rim(0, Stage.CONFIRMED, part.extent.region, p_value=part.p_value)
            visits = part.extent.inside(window) & (window.blocks.time > part.extent.since)
            met = passes(window, model.matched_filter(part), visits) if window.smooth else []
            rim = summarise(model, part, rim, window.blocks.weight, met)
            inflation = self._test.variance_of_mean(self._white(), rows)
            rims.append(replace(rim, shift_sd=rim.shift_sd * np.sqrt(inflation)))
        # Later RIMs may have explained what an earlier, broad one stood for.
        rims = [rim for rim in rims if len(rims) == 1 or rim.anomaly > 2 * self._search.penalty]
        rims.sort(key=lambda rim: -rim.anomaly)
        return [replace(rim, id=id) for id, rim in enumerate(rims, 1)]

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
        rest = (window.blocks.residual - model.total) * np.sqrt(window.blocks.weight)
        scale = self._test.long_run_scale(noise.clip(rest, noise.robust_scale(rest)))
        model.weight = window.blocks.weight / np.maximum(scale, 1 if self._stated else 1e-3) ** 2

    def _white(self) -> Floats:
        rest = self._window.blocks.residual - self._model.total
        return np.einsum("nij,nj->ni", self._whitening, rest)

    def _shell(self, part: Tested) -> Bools:
        region, window, count = part.extent.region, self._window, self._model.rows[part].sum()
        shell = np.zeros(len(window), bool)
        if (m := len(region.features)) > 1:
            order = np.argsort(
                region.radius_squared(region.project(window.blocks.context, window.names))
            )
            outside = min(_SHELL * count * (m - 1), (len(order) - count) / 2)
            shell[order[int(count * (1 - _SHELL)) : int(count + outside)]] = True
        return shell
