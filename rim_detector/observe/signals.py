"""The robot's other signals as features, each named after its topic, and which are ruled out."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any

import numpy as np

from rim_detector.arrays import Bools, Floats
from rim_detector.model.motion import AXES
from rim_detector.observations import Observations
from rim_detector.observe import symptoms
from rim_detector.observe.context import MAX_TEXT
from rim_detector.observe.fields import field_names
from rim_detector.observe.late_features import LateFeatures
from rim_detector.observe.signal_topics import ASIDE, MAX_VALUES, is_excluded, over_the_limit
from rim_detector.observe.symptoms import BIN
from rim_detector.region import category_code
from rim_detector.settings.observe import ObserveSettings

MAX_TEXTS = 16  # values of a signal that is text
PERIOD = 5.0  # s between screenings
_HISTORY = 3000  # bins
_LARGEST = 1e30

NOISE, MOTION = "it shares a residual's noise", "it follows the motion"
LATE, FLICKERS = "it changes after the error does", "it flickers"
COUNTS, WORDY = "it only counts", f"it has over {MAX_TEXTS} values, or long ones"


def is_signal(feature: str) -> bool:
    """Whether a feature came unasked. No other name starts as a topic's does."""
    return feature.startswith("/")


@dataclass
class _Signal:
    texts: dict[str, float] = field(default_factory=dict)  # when each was first seen
    wordy_since: float = math.inf
    ruled_out: str = ""  # why it is no cause
    _value: float = math.nan
    _repeats: bool = False
    _times: deque[float] = field(default_factory=lambda: deque(maxlen=6))

    def read(self, value: Any, now: float) -> float:
        if isinstance(value, str):
            if len(value) <= MAX_TEXT and len(self.texts) < MAX_TEXTS:
                self.texts.setdefault(value, now)
            if value not in self.texts:
                self.wordy_since = min(self.wordy_since, now)
            value = category_code(value) if value in self.texts else math.nan
        value = float(value) if abs(value) < _LARGEST else math.nan
        self._repeats |= value == self._value
        self._value = value
        self._times.append(now)
        return value

    @property
    def delay(self) -> int:
        """Bins for which a change may go untold, unless it is published just when it changes."""
        interval = median(np.diff(self._times)) if len(self._times) > 1 else 0.0
        return round(interval / BIN) if self._repeats or interval < 2 else 0


class Signals:
    """Adds each signal as a feature, and screens out those that cannot be a cause.

    One that is ruled out keeps its column, as a category with no values. No RIM can name that,
    whatever evidence the detector holds, and none of it is lost if the signal is cleared again.
    """

    def __init__(self, settings: ObserveSettings, features: LateFeatures) -> None:
        self._limit, self._exclude = settings.max_signals, settings.exclude
        self._features = features
        self._signals: dict[str, _Signal] = {}
        self._refused: dict[str, bool] = {}  # and whether for lack of room
        self._history: deque[dict[tuple[str, str], Floats]] = deque()  # bins, by kind and name
        self._pending: list[Observations] = []

    def add(self, topic: str, message: Any, now: float) -> None:
        values = _values("/" + topic.lstrip("/"), message)
        for name in values:
            if name not in self._signals and name not in self._refused:
                excluded = is_excluded(name, self._exclude)
                if excluded or len(self._signals) >= self._limit:
                    self._refused[name] = not excluded
                else:
                    self._signals[name] = _Signal()
        if names := tuple(name for name in values if name in self._signals):
            self._features.add(names, [self._signals[n].read(values[n], now) for n in names], now)

    def cuts(self, time: Floats) -> Floats:
        """The times at which batches must be cut, so that verdicts do not depend on their size."""
        return np.unique(np.floor(time / PERIOD)) * PERIOD if self._signals else time[:0]

    def screened(self, batch: Observations) -> Observations:
        """The next batch, with its signals' categories."""
        if not self._signals:
            return batch
        if self._pending and self._pending[0].time[0] // PERIOD != batch.time[0] // PERIOD:
            self._remember()
            self._judge(batch.time[0])
        self._pending.append(batch)
        categories = dict(batch.schema.categories)
        for name, signal in self._signals.items():
            if name in batch.schema.features and (signal.texts or signal.ruled_out):
                texts = (text for text, since in signal.texts.items() if since <= batch.time[-1])
                categories[name] = () if signal.ruled_out else tuple(texts)
        return replace(batch, schema=replace(batch.schema, categories=categories))

    def problems(self) -> list[str]:
        crowded = [name for name, no_room in self._refused.items() if no_room]
        return [over_the_limit(crowded)] if crowded else []

    def details(self) -> dict[str, str]:
        return {f"signal {name}": use for name, use in self.uses().items()}

    def uses(self) -> dict[str, str]:
        return {
            name: f"no cause, since {one.ruled_out}" if one.ruled_out else "context"
            for name, one in self._signals.items()
        }

    def _remember(self) -> None:
        """The last period in bins: each signal's latest value, and the mean of all else."""
        schema = self._pending[-1].schema
        columns = schema.features, schema.residuals
        alike = [b for b in self._pending if (b.schema.features, b.schema.residuals) == columns]
        rows, self._pending, size = Observations.concatenate(alike), [], round(PERIOD / BIN)
        slot = np.minimum(rows.time % PERIOD // BIN, size - 1).astype(int)
        # A bin with no row of its own takes the row before, as with slow odometry.
        last = np.maximum(np.searchsorted(slot, np.arange(size), "right") - 1, 0)
        near = np.where(np.abs(np.arange(size) - slot[last]) * BIN <= 1, 1.0, np.nan)

        def means(values: Floats, valid: Floats | Bools) -> Floats:
            count = np.bincount(slot, valid, size)[slot[last]]
            sums = np.bincount(slot, values * valid, size)[slot[last]]
            return near * sums / np.where(count > 0, count, np.nan)

        bins = {
            ("signal", name): near * rows.context[last, column]
            for column, name in enumerate(schema.features)
            if name in self._signals
        }
        for axis, name in enumerate(schema.residuals):
            residual, valid = np.nan_to_num(rows.residual[:, axis]), rows.valid[:, axis]
            bins["residual", name] = means(residual, valid)
            bins["residual", f"|{name}|"] = means(np.abs(residual), valid)
            if name in AXES:  # elsewhere no feature stands in for what follows the prediction
                bins["motion", name] = means(rows.predicted[:, axis], np.ones(len(rows)))
        self._history.append(bins)
        if len(self._history) * size > _HISTORY:
            self._history.popleft()

    def _series(self, kind: str, name: str) -> Floats:
        unknown = np.full(round(PERIOD / BIN), np.nan)
        return np.concatenate([bins.get((kind, name), unknown) for bins in self._history])

    def _all(self, kind: str) -> Floats | None:
        series = [self._series(*key) for key in self._history[-1] if key[0] == kind]
        return np.column_stack(series) if series else None

    def _judge(self, now: float) -> None:
        """Sharing the noise or the motion is for good. Later data may overturn the rest."""
        tried: list[tuple[_Signal, Floats]] = []
        for name, signal in self._signals.items():
            if signal.wordy_since <= now:
                signal.ruled_out = WORDY
            if signal.ruled_out in (NOISE, MOTION, WORDY):
                continue
            series = self._series("signal", name)
            if not np.fmax.reduce(series) > np.fmin.reduce(series):
                continue
            if not signal.texts and symptoms.counts(series):
                signal.ruled_out = COUNTS
            elif symptoms.flickers(series):
                signal.ruled_out = FLICKERS
            else:
                cleared = {COUNTS: _reverses(series), FLICKERS: not symptoms.is_flag(series)}
                if cleared.get(signal.ruled_out):
                    signal.ruled_out = ""
                each = [0 * series + (series == category_code(text)) for text in signal.texts]
                tried += [(signal, one) for one in each or [series]]
        if not tried or (residuals := self._all("residual")) is None:
            return

        table, motion = np.column_stack([series for _, series in tried]), self._all("motion")
        earliest = np.column_stack([_earlier(series, one.delay) for one, series in tried])
        order, noisy = (
            symptoms.precedence(earliest, residuals),
            symptoms.shares_noise(table, residuals),
        )
        moving = order * 0 if motion is None else symptoms.follows_motion(table, motion)
        for column in np.argsort(order, kind="stable").tolist():
            signal = tried[column][0]
            if noisy[column] or moving[column]:
                signal.ruled_out = NOISE if noisy[column] else MOTION
            elif order[column] and signal.ruled_out in ("", LATE):
                signal.ruled_out = LATE if order[column] > 0 else ""


def _reverses(series: Floats) -> bool:
    steps = np.diff(series)
    return bool((steps > 0).any() and (steps < 0).any())


def _earlier(series: Floats, bins: int) -> Floats:
    return np.append(series[bins:], np.full(min(bins, len(series)), np.nan))


def _values(topic: str, message: Any) -> dict[str, Any]:
    """By feature: `/payload` for a lone value, and else `/status:mode` or `/loads:data[0]`."""
    values: dict[str, Any] = {}
    for name in field_names(message):
        value = getattr(message, name)
        if name in ASIDE:
            continue
        if isinstance(value, bytes):  # rclpy's `byte`
            values[name] = value[0]
        elif isinstance(value, str | int | float | np.generic):
            values[name] = value
        elif name == "data" and len(value) <= MAX_VALUES:
            values |= {f"data[{index}]": one for index, one in enumerate(value)}
    return {topic if len(values) == 1 else f"{topic}:{name}": one for name, one in values.items()}
