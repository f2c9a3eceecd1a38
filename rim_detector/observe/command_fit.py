"""How well the odometry follows each of several twists, and which of them come before it."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rim_detector.arrays import Bools, Floats

STEP = 1 / 47  # s; in step with no usual rate, so that rounding to it averages out
BLOCK = 10  # steps that are judged together
_LAGS = 48  # steps, about a second, by which the motion may follow a command
_AHEAD = 12  # steps by which an estimate may follow the motion
_HISTORY = 2 * BLOCK + _LAGS + _AHEAD
_ARM = np.array([1.0, 1.0, 0.3])  # m: weighs a yaw rate against a speed
_GAINS = 0.5, 1.5
_LEAST_NOISE = 0.005  # m/s
_AT_REST = 0.03  # m/s
_LEAST_CHANGE = 0.2  # (m/s)², summed over steps: about one start from rest
_LEAST_LEAD = 0.02  # s; no base answers sooner


class CommandFit:
    """Least squares of the odometry on each candidate, over a gain per axis and a latency."""

    def __init__(self, usual: Bools) -> None:
        count = len(usual)
        self.squares = np.zeros(count)  # the sum of squared errors so far, (m/s)²
        self.error = np.zeros(count)  # the squared error in the last block
        self.leads = np.zeros(count, bool)  # shown to come before the motion
        self.estimate = np.zeros(count, bool)  # shown to be a measurement of the motion
        self.usual = usual
        self._blocks = self._filled = 0
        self._history = np.zeros((count + 1, 3, _HISTORY))  # the odometry's is last
        self._uu, self._uy = np.zeros((2, count, 3, _LAGS))
        self._yy = 0.0
        self._cross = np.zeros((count, _AHEAD + _LAGS))  # of changes, from the longest lead down
        self._change = np.zeros(count + 1)
        self._jitter, self._rests = np.zeros(count), 0

    @property
    def noise(self) -> float:
        """The mean squared error of a block, under the best candidate."""
        squares = self.squares[~self.estimate].min(initial=self._yy)
        return max(squares / max(self._blocks, 1), _LEAST_NOISE**2)

    def inherit(self, old: CommandFit, sources: list[int], known: Bools) -> None:
        """Take over the fits of `sources`. Only `known` candidates keep their timing as well."""
        self._uu, self._uy, self.squares = old._uu[sources], old._uy[sources], old.squares[sources]
        self._yy, self._blocks = old._yy, old._blocks
        self.leads, self.estimate = old.leads[sources] & known, old.estimate[sources] & known

    def restart(self) -> None:
        """The steps to come do not continue the last ones."""
        self._filled = 0

    def differs(self, twists: Floats, index: int) -> Bools:
        """Which of (n, 3) twists are further from one of them than the noise."""
        return (((twists - twists[index]) * _ARM) ** 2).sum(axis=1) > 4 * self.noise

    def add(self, steps: Floats) -> None:
        """Take (BLOCK, candidates + 1, 3) twists, with the odometry's last."""
        new = (steps * _ARM).transpose(1, 2, 0)
        if not self._filled and np.abs(new.mean(axis=2)).max() < _AT_REST:
            self._history[:], self._filled = 0, _HISTORY  # at rest, the past is known well enough
        self._history = history = np.concatenate([self._history[..., BLOCK:], new], axis=2)
        self._filled += BLOCK
        self.error[:] = 0
        if self._filled < _HISTORY + BLOCK:
            return
        size = np.abs(history).max(axis=(1, 2))
        if size[-1] < _AT_REST:  # a command is then zero or silent, and a sensor is noisy
            self._rests += 1
            self._jitter += (size[:-1] < _AT_REST) & np.ptp(new[:-1], axis=2).any(axis=1)
        if size.max() > _AT_REST:
            self._fit(history)
            self._correlate(history)

    def _fit(self, history: Floats) -> None:
        sums = history.cumsum(axis=2)
        means = (sums[..., -_LAGS:] - sums[..., -_LAGS - BLOCK : -BLOCK]) / BLOCK
        u, y = means[:-1], means[-1, :, -1:]
        self._uu += u * u
        self._uy += u * y
        self._yy += float((y * y).sum())
        self._blocks += 1
        gain = np.clip((self._uy + 0.1) / (self._uu + 0.1), *_GAINS)  # 1 until there is data
        squares = self._yy + (gain * (gain * self._uu - 2 * self._uy)).sum(axis=1)
        best = np.arange(len(u)), squares.argmin(axis=1)
        self.squares, self.error = squares[best], ((y - gain * u) ** 2).sum(axis=1)[best]

    def _correlate(self, history: Floats) -> None:
        """The peak of the cross-correlation of changes tells which of two signals is first."""
        change = history[..., BLOCK:] - history[..., :-BLOCK]
        aligned = change[..., -BLOCK - _AHEAD : -_AHEAD]
        shifted = sliding_window_view(change[:-1, :, 1:], BLOCK, axis=2)
        self._cross += np.einsum("calb,ab->cl", shifted, aligned[-1])
        self._change += (aligned**2).sum(axis=(1, 2))
        jitters = (self._jitter > 0.8 * self._rests) & (self._rests > 2) & ~self.usual
        for index, cross in enumerate(self._cross):
            peak, own, measured = int(cross.argmax()), self._change[index], self._change[-1]
            if min(own, measured) < _LEAST_CHANGE:
                continue
            correlation = cross[peak] / np.sqrt(own * measured)
            if correlation < 0.3:
                continue
            lead = (_LAGS - 1 - _vertex(cross, peak)) * STEP
            least = _LEAST_LEAD
            if self.usual[index]:  # a simulated base may obey at once, but not copy to the digit
                least = STEP / 4 if correlation > 0.98 else -2 * STEP
            self.leads[index] = lead >= least and not jitters[index]
            self.estimate[index] = not self.leads[index]


def _vertex(values: Floats, peak: int) -> float:
    """The place of a peak between samples, by a parabola through three."""
    if not 0 < peak < len(values) - 1:
        return peak
    left, top, right = values[peak - 1 : peak + 2]
    return peak + (right - left) / (2 * (2 * top - left - right))
