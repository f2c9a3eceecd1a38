"""Several RIMs fitted together. Where they overlap, their shifts add."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.extent import Extent
from rim_detector.detect.matched_filter import MatchedFilter, anomaly
from rim_detector.detect.shift import fit_shift, shift_at
from rim_detector.detect.window import BROAD, ResidualWindow, band, standard_error
from rim_detector.region import Region

_LEFTOVER = 1.3  # times the shift of a RIM, beyond which a further shift is a RIM of its own
_UNEVEN = 0.2  # SD of the strengths of stretches
_SPLIT = 8.0  # nats
_ALIKE = 0.8  # cosine between two shifts
_CLEAR = 100.0  # χ² of one block, at which a shift is plain
_WITHIN = 0.6  # of a part's blocks
_DOUBT = 0.1  # of another RIM's shift


@dataclass(eq=False)
class Component:
    """One RIM's part of the residuals: Hβ inside its extent."""

    extent: Extent
    beta: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # (k, t); empty until fitted
    rivals: tuple[tuple[str, ...], ...] = ()
    fixed: bool = False  # its extent and shift stay as they are


Part = TypeVar("Part", bound=Component)


class JointShiftModel(Generic[Part]):
    def __init__(self, window: ResidualWindow, parts: Iterable[Part] = ()) -> None:
        self.window, self.weight = window, window.blocks.weight
        self.rows: dict[Part, Bools] = {part: part.extent.rows(window) for part in parts}
        self.total = self.shift(self.rows)

    def put(self, part: Part, extent: Extent) -> None:
        """Add a part or move it, and fit its shift."""
        others, rows = self.others(part), extent.rows(self.window)
        if not part.fixed:
            index = np.flatnonzero(rows)
            residual = self.window.blocks.residual[index] - others[index]
            beta = fit_shift(self.window, index, residual, self.shape_weight(others)[index])
            # If nothing shows, it keeps its old shift, so that the absence can be tested.
            part.beta = beta if beta.any() or not part.beta.size else part.beta
        part.extent, self.rows[part] = extent, rows
        self.total = others + self.shift([part])

    def remove(self, part: Part) -> None:
        self.total = self.others(part)
        del self.rows[part]

    def overlapping(self, part: Part) -> list[Part]:
        index = np.flatnonzero(self.rows[part])
        return [one for one, rows in self.rows.items() if one is not part and rows[index].any()]

    def backfit(self, parts: list[Part], sweeps: int) -> None:
        """Fit these shifts in turn, which converges on their joint fit."""
        for _ in range(sweeps if len(parts) > 1 else 0):
            for part in parts:
                self.put(part, part.extent)

    def shift(self, parts: Iterable[Part]) -> Floats:
        """(n, k): what these parts add to each block's residual."""
        total = np.zeros_like(self.window.blocks.residual)
        for part in parts:
            index = np.flatnonzero(self.rows[part])
            total[index] += shift_at(self.window.terms[index], part.beta)
        return total

    def others(self, *parts: Part) -> Floats:
        own = self.shift(part for part in parts if part in self.rows)
        rest = self.total - own
        return np.where(np.abs(rest) > 1e-9 * np.abs(own), rest, 0.0)  # no rounding errors

    def noise_weight(self, windows: tuple[int, ...], *ignored: Part) -> Floats:
        """The weights under the noise that all parts but the `ignored` leave."""
        rims = (rows for part, rows in self.rows.items() if part not in ignored)
        return self.window.weight(self.others(*ignored) if ignored else self.total, windows, rims)

    def shape_weight(self, others: Floats, weight: Floats | None = None) -> Floats:
        """Errors that do not matter count as noise, and so does doubt about other RIMs' shifts."""
        weight = self.weight if weight is None else weight
        if not self.window.smooth:
            return weight
        doubt = (self.window.tolerance / 3) ** 2 + (_DOUBT * others) ** 2
        return weight / (1 + weight * doubt)

    def matched_filter(
        self, part: Part, *alike: Part, weight: Floats | None = None, least: bool = False
    ) -> MatchedFilter:
        """The filter of a part's shift, on what all but it and those `alike` leave.

        With `least`, a large shift is scaled down to one that is still plain in every block.
        """
        window, others = self.window, self.others(part, *alike)
        weight, residual = self.shape_weight(others, weight), window.blocks.residual - others
        beta = part.beta
        shift, reach = shift_at(window.terms, beta), window.outlier * standard_error(weight)
        if window.tolerance.any():
            # A small error of the model everywhere would otherwise pull regions wide open.
            index = np.flatnonzero(~np.any([self.rows[one] for one in (part, *alike)], axis=0))
            bounded = np.clip(residual, *band(0.0, window.tolerance + reach))[index]
            background = shift_at(window.terms, fit_shift(window, index, bounded, weight[index], 1))
            background = np.clip(background, -window.tolerance, window.tolerance)
            shift, residual = (shift - background) * beta.any(axis=1), residual - background
        if least and window.smooth and (own := self.rows[part]).any():
            information = np.median((weight[own] * shift[own] ** 2).sum(axis=1))
            shift = shift * np.sqrt(_CLEAR / max(information, _CLEAR))
        weighted = window.weigh(shift, weight)
        residual = np.clip(residual, *band(shift, reach))
        matched = MatchedFilter((weighted * residual).sum(axis=1), (weighted * shift).sum(axis=1))
        return matched.capped(window.most_against(part.beta, lenient=least))

    def clearest(self, part: Part) -> Ints:
        """The residuals that a part shifts, the clearest first; or else the first of all."""
        anomalies = (self.weight * self.shift([part]) ** 2).sum(axis=0)
        return np.argsort(-anomalies, kind="stable")[: max(np.count_nonzero(anomalies), 1)]

    def is_best_kind(self, part: Part) -> bool:
        return self.window.is_best_kind(np.flatnonzero(self.rows[part]), self.clearest(part)[0])

    def improvement(self, part: Part) -> float:
        """Nats by which the fit is better with this part than with the others alone."""
        own, rest = self.shift([part]), self.window.blocks.residual - self.others(part)
        return float((self.window.weigh(own, self.weight) * (rest - own / 2)).sum())

    def ratio(self, part: Part, other: Part, cosine: float = _ALIKE) -> float:
        """How many times the other's shift is in this one's; 0 unless they lie along one line."""
        index = np.flatnonzero(self.rows[part])
        terms, root = self.window.terms[index], np.sqrt(self.weight[index])
        own, theirs = ((root * shift_at(terms, one.beta)).ravel() for one in (part, other))
        along, size = float(own @ theirs), float(theirs @ theirs)
        return along / size if along**2 > cosine**2 * size * (own @ own) else 0.0

    def alike(self, part: Part) -> list[Part]:
        """The parts with about the same shift, which one cause might also explain."""
        rows, alike = self.rows[part], []
        for one, theirs in self.rows.items():
            if one is part or one.fixed or not theirs.any():
                continue
            if not (0.4 < self.ratio(part, one) < 2.5 or self.fades_into(one, part)):
                continue
            shared = rows & theirs
            nested = shared.sum() >= min(rows.sum(), theirs.sum()) / 2
            # Where both shifts show on top of each other, they are two faults.
            if not nested or self.matched_filter(part).strength(shared) < 0.5:
                alike.append(one)
        return [one for one in alike if not any(self._is_on_top(one, other) for other in alike)]

    def _is_on_top(self, part: Part, other: Part) -> bool:
        """Whether a part lies mostly in a larger one, and adds its own shift there."""
        own, theirs = self.rows[part], self.rows[other]
        shared = own & theirs
        if not own.sum() / 2 <= shared.sum() < theirs.sum() / 2:
            return False
        return self.matched_filter(part).strength(shared) >= 0.5

    def cancelling(self, part: Part) -> list[Part]:
        """The parts within this one that undo its shift, and so hide where it does not hold."""
        inside = part.extent.inside(self.window)
        within = (one for one, rows in self.rows.items() if 2 * inside[rows].sum() > rows.sum())
        return [one for one in within if not one.fixed and self.ratio(one, part) < 0]

    def split_off(self, part: Part, new: Callable[[Extent], Part]) -> Part | None:
        """A part everywhere, for those residuals whose shift does not end where this part does."""
        window, rows = self.window, self.rows[part]
        shift, left = shift_at(window.terms, part.beta), window.blocks.residual - self.total
        left = np.clip(left, *band(shift, window.outlier * standard_error(self.weight)))
        beyond = np.abs(shift) > window.tolerance
        s1, s2 = ((self.weight * beyond * shift * one)[~rows].sum(axis=0) for one in (left, shift))
        wider = (s1 > s2 / 2) & (anomaly(s1, s2) > _SPLIT)
        if not wider.any() or not part.beta[~wider].any():
            return None
        other, others = new(Extent(Region.everywhere())), self.others(part)
        other.beta, part.beta = part.beta * wider[:, None], part.beta * ~wider[:, None]
        self.rows[other] = np.ones(len(window), bool)
        self.total = others + self.shift([part, other])
        return other

    def fades_into(self, graded: Part, part: Part) -> bool:
        """Whether `graded` grows and fades with the commands, and `part` has its kind of shift."""
        commands = {*graded.extent.region.features} <= {*self.window.prior.signed}
        if not commands or graded.extent.switches or not self.window.smooth:
            return False
        return 0 < self.ratio(part, graded, cosine=0.25) < 3 and self._is_uneven(graded)

    def _is_uneven(self, part: Part) -> bool:
        """Whether its strength differs much from stretch to stretch."""
        matched = self.matched_filter(part)
        rows = self.rows[part]
        starts = np.arange(0, rows.sum(), self.window.stretch)
        s1, s2 = (np.add.reduceat(one[rows], starts) for one in (matched.s1, matched.s2))
        scatter = (s1**2 / (s2 + 1e-12)).sum() - s1.sum() ** 2 / (s2.sum() + 1e-12) - len(s1)
        return bool(scatter > _UNEVEN**2 * s2.sum() + 3 * np.sqrt(2 * len(s1)))

    def coincide(self, part: Part, other: Part) -> bool:
        """Whether two parts are one region, whatever their shifts."""
        own, theirs = self.rows[part], self.rows[other]
        same = part.extent.region.features == other.extent.region.features
        return bool(same and (own & theirs).sum() > 0.7 * (own | theirs).sum())

    def is_one_pass(self, part: Part, parent: Part) -> bool:
        """Whether a past spell is only one visit to a small region, and an unusually bad one."""
        extent, inside = part.extent, parent.extent.inside(self.window)
        is_place = self.window.prior.is_place(extent.region.features)
        if part is parent or is_place or extent.until == np.inf or not self.rows[part].any():
            return False
        return bool(inside.mean() < BROAD and inside[self.rows[part]].mean() > 0.5)

    def is_interaction(self, part: Part, parent: Part) -> bool:
        """Whether it only makes a place worse, as a load does carpet. That is no third fault."""
        own, theirs = part.extent.region.features, parent.extent.region.features
        on_some_visits = {*own} - {*theirs} or len(part.extent.spells) > 1
        if not (self.window.prior.is_place(theirs) and on_some_visits):
            return False
        inside = self.rows[parent][self.rows[part]]
        return bool(inside.sum() > _WITHIN * len(inside) and self.ratio(part, parent) > 0)

    def is_leftover(self, part: Part, parent: Part) -> bool:
        """Whether a part only adjusts the outline or the strength of a larger one."""
        region, rows, prior = parent.extent.region, self.rows[part], self.window.prior
        own = part.extent.region.features
        # An error everywhere overlaps all others, so only its residual tells it apart from them.
        everywhere = not (part.extent.switches or (own and region.features))
        if everywhere and self.clearest(part)[0] != self.clearest(parent)[0]:
            return False
        commands = prior.are_signed(region.features) and prior.are_signed(own + region.features)
        if self.fades_into(parent, part) and (self.window.count_visits(rows) == 1 or commands):
            brief = rows.sum() < self.rows[parent].sum() / 4
            if brief or self.rows[parent][rows].mean() > 0.5:
                return True
        if self.is_interaction(part, parent):
            return True
        if not own or region.categories or not ({*own} <= {*region.features} or commands):
            return False
        radius = self.window.radius_squared(region)
        # Nearness is by rank, since a range with an open side has no size.
        count, ordered = self.rows[parent].sum(), np.sort(radius)
        touching, near = ordered[np.minimum([int(1.2 * count) + 2, 4 * count], len(radius) - 1)]
        if not (radius[rows] <= touching).any() or (radius[rows] > near).mean() > 0.5:
            return False
        ratio = self.ratio(part, parent)
        if self.rows[parent][rows].mean() > 0.5:
            # An error that grows with a command is one fault, however much it grows.
            grows = commands and own == region.features and ratio > 0
            return grows or 0 < abs(ratio) < _LEFTOVER
        # Outside, it is either small or weak beside its parent.
        return 0 < ratio < _LEFTOVER and ratio**2 * rows.sum() < 0.4 * count
