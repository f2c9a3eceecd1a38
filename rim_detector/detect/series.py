"""Noise in a time series, where a run of bad luck looks like a region.

Cosine coefficients of stationary or drifting noise are nearly independent, with a variance that
changes slowly with frequency. So each octave is given its own unknown variance.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.fft import dct, idct, irfft, rfft
from scipy.linalg import solve_toeplitz

from rim_detector.arrays import Bools, Floats
from rim_detector.detect.monte_carlo import MeritTest
from rim_detector.detect.noise import CLIP, Draw, clip, flipped, shuffled
from rim_detector.search.evidence import Evidence
from rim_detector.search.search import Search

MIN_ROWS = 32
_LOWEST = 8  # coefficients in the first band
_ORDER = 8  # of the autoregression
_GAINS = np.geomspace(0.25, 2.5, 25)[:, None, None]


class Bands(ABC):
    """Residuals (n, k) in an orthogonal basis with one variance for each band."""

    def __init__(self, white: Floats, starts: Sequence[int], counts: Sequence[int]) -> None:
        self._white, self._spectrum = white, self._transform(white)
        self._starts, self._counts = np.array(starts), np.array(counts)[:, None]
        self._energy = self._bands(self._spectrum**2) + 1e-12 * self._counts

    @abstractmethod
    def _transform(self, values: Floats) -> Floats: ...

    @abstractmethod
    def draws(self) -> list[Draw]: ...

    def _bands(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=0)

    def scale(self) -> Floats:
        """A standard deviation per row that is about right for sums over stretches of rows."""
        typical = np.exp(np.log(self._energy / self._counts).mean(axis=0))
        return np.sqrt(np.maximum(typical, self._white.var(axis=0)))

    def variance_of_mean(self, inside: Bools) -> float:
        """The variance of these rows' mean, times their number, in the noisiest column."""
        shares = self._bands(self._transform(inside[:, None] / np.sqrt(inside.sum())) ** 2)
        return float((shares * self._energy / self._counts).sum(axis=0).max())

    def log_ratio(self, fitted: Floats) -> float:
        """The log-likelihood ratio of a shift like `fitted` against none.

        Drift matches a region's rough outline by chance, but not its edges, so the fast octaves
        tell the two apart. The fastest are dropped where they only show how inexact the edges are.
        """
        shape = self._transform(fitted)
        along, own = self._bands(shape * self._spectrum), self._bands(shape**2)
        left = np.maximum(self._energy - 2 * _GAINS * along + _GAINS**2 * own, 1e-9 * self._energy)
        ratio = np.cumsum(self._counts / 2 * np.log(self._energy / left), axis=1)
        return float(np.maximum(ratio.max(axis=(0, 1)), 0).sum())


class Series(Bands):
    """Residuals in time order."""

    def __init__(self, white: Floats) -> None:
        n = len(white)
        starts = [0, *(_LOWEST << i for i in range((n // (2 * _LOWEST)).bit_length()))]
        super().__init__(white, starts, np.diff(starts, append=n).tolist())

    def _transform(self, values: Floats) -> Floats:
        return dct(values, axis=0, norm="ortho")

    def draws(self) -> list[Draw]:
        """Series with this one's spectrum and jumps, but no tie to the context."""
        centred = self._white - self._white.mean(axis=0)
        filters = [_autoregression(column) for column in centred.T]
        innovations = np.column_stack(
            [np.convolve(x, a)[: len(x)] for a, x in zip(filters, centred.T, strict=True)]
        )
        innovations[: len(filters[0]) - 1] = 0  # the filter has no past there yet
        colour = 1 / rfft(np.column_stack(filters), len(centred), axis=0)
        return [partial(self._draw, colour, partial(f, innovations)) for f in (shuffled, flipped)]

    def _draw(self, colour: Floats, innovations: Draw, rng: np.random.Generator) -> Floats:
        fast = irfft(colour * rfft(innovations(rng), axis=0), len(self._white), axis=0)
        spectrum = dct(fast, axis=0, norm="ortho")
        gain = np.sqrt(self._energy / (self._bands(spectrum**2) + 1e-12))
        spectrum *= np.repeat(gain, self._counts[:, 0], axis=0)
        spectrum[:_LOWEST] = flipped(self._spectrum[:_LOWEST], rng)
        # Nothing measures how far the mean wanders, so the rise towards it is carried on,
        # with room for the error of so few coefficients.
        slowest, next_slowest = (
            np.mean(self._spectrum[a:b] ** 2, axis=0) for a, b in ((1, 5), (5, 17))
        )
        wander = slowest * np.maximum(slowest / (next_slowest + 1e-12), 1)
        spectrum[0] = np.sqrt(2 * np.maximum(wander, next_slowest)) * rng.standard_t(3)
        return idct(spectrum, axis=0, norm="ortho")


def wander(residuals: Floats) -> Floats:
    """For each column, the size of its means over tenths of the rows, over its row-to-row noise."""
    known = residuals[~np.isnan(residuals).any(axis=1)]
    means = np.array([part.mean(axis=0) for part in np.array_split(known, 10)])
    return np.sqrt((means**2).mean(axis=0) / (np.diff(known, axis=0).var(axis=0) / 2 + 1e-300))


def _autoregression(x: Floats) -> Floats:
    """The Yule-Walker whitening filter (1, -φ₁, …), which is always stable."""
    lags = np.array([x[lag:] @ x[: len(x) - lag] for lag in range(min(_ORDER, len(x) // 16) + 1)])
    lags[0] = lags[0] * (1 + 1e-9) + 1e-30
    return np.concatenate([[1.0], -solve_toeplitz(lags[:-1], lags[1:])])


class DependentTest(MeritTest):
    """For rows that are not independent. Regions are found alike, but weighed band by band."""

    def __init__(
        self,
        bands: Callable[[Floats], Bands],
        search: Search,
        design: Floats,
        white: Floats,
        stated: bool,
    ) -> None:
        self._in_bands = bands
        super().__init__(search, design, white, stated)

    def _row_scale(self) -> Floats:
        return self._in_bands(self._white).scale()

    def _merit(self, evidence: Evidence, white: Floats) -> Callable[[Bools], float]:
        bands = self._in_bands(white)
        return lambda inside: bands.log_ratio(self._fitted(evidence, inside))

    def _draws(self) -> list[Draw]:
        # Clipping flattens a jump into a plateau, so the draws are clipped after they are made.
        draws = self._in_bands(clip(self._raw, self._bound, 3 * CLIP)).draws()
        return [lambda rng, draw=draw: self._clipped(draw(rng)) for draw in draws]  # type: ignore[misc]

    def long_run_scale(self, rest: Floats) -> Floats:
        return self._in_bands(rest).scale()

    def variance_of_mean(self, rest: Floats, inside: Bools) -> float:
        return self._in_bands(rest).variance_of_mean(inside)
