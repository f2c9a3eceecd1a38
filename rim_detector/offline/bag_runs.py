"""A bag, run through the same code as the live topics."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

from rim_detector.errors import RimError, naming
from rim_detector.fault import Diagnosis
from rim_detector.model.calibration import NotEnoughMotion, calibrate
from rim_detector.model.changes import reconciled
from rim_detector.model.motion import MotionLog
from rim_detector.model.nominal import NominalModel
from rim_detector.observations import Observations, State, Status
from rim_detector.observe.aligner import Aligner
from rim_detector.observe.calibrator import MotionRecord
from rim_detector.observe.observer import Observer
from rim_detector.observe.signal_topics import SIGNAL
from rim_detector.offline.bag import Bag
from rim_detector.settings import Settings

_BATCH = 2000  # messages between flushes
_TOO_SHORT = "too little motion to calibrate on; a rough model needs a half minute"


def motion_log(bag: Bag, settings: Settings, seconds: float = 1800.0) -> MotionLog:
    """The bag's first `seconds` of motion, to calibrate on."""
    if "command" not in bag.topics:
        raise RimError(f"{bag.path}: calibration needs a base's commands and odometry")
    aligner, record = Aligner(settings), MotionRecord(seconds)
    for now in _feed(bag, aligner):
        if rows := aligner.take(now):
            record.add(rows)
        if record.full_at < math.inf:
            break
    return record.log(until=record.full_at)


def self_calibrate(bag: Bag, settings: Settings) -> NominalModel | None:
    """A model from the bag's first ten minutes of motion. None if it has too little."""
    if "command" not in bag.topics:
        return None
    try:
        return calibrate([motion_log(bag, settings, seconds=600.0)])
    except NotEnoughMotion:
        return None


def model_for(own: NominalModel | None, given: NominalModel | None) -> NominalModel | None:
    """The model to judge a bag by, with the bag's standing faults. `own` is the bag's own."""
    return reconciled(given, own) if given and own else given or own


def calibrated_observer(
    bag: Bag, settings: Settings, given: NominalModel | None = None
) -> Observer:
    """The bag is first calibrated on, for its standing faults and, if none is `given`, a model."""
    return Observer(settings, model_for(self_calibrate(bag, settings), given))


def observe_bag(bag: Bag, observer: Observer) -> Iterator[Observations]:
    """Every observation of the bag. Afterwards, `verdict` gives its state."""
    if bag.recording:
        with naming(bag.path):
            yield from bag.recording.batches(bag.messages())
        return
    observer.expect(bag.topics)
    for now in _feed(bag, observer.aligner, observer):
        yield from observer.flush(now)
        if error := observer.error(finished=now == math.inf):
            raise RimError(f"{bag.path}: {error}")


def verdict(bag: Bag, observer: Observer) -> Status:
    """Whether the observer could see in the bag as a whole, and what was wrong with its data."""
    status = bag.recording.status() if bag.recording else observer.overall()
    too_short = status.state is State.CALIBRATING and not bag.recording
    reason = _TOO_SHORT if too_short else status.reason
    return replace(status, reason=reason, problems=(*bag.notes, *status.problems))


def diagnosis_of(bag: Bag, observer: Observer) -> Diagnosis:
    """The standing faults of a bag that has been observed."""
    if bag.recording:
        return Diagnosis(bag.recording.status().faults, unchecked=())
    return observer.diagnosis


def _feed(bag: Bag, aligner: Aligner, observer: Observer | None = None) -> Iterator[float]:
    """Pass the messages on, and now and then yield the time at which to flush."""
    aligner.origin = bag.start_time
    for start, end in bag.command.overridden:
        aligner.choice.doubts.add(start, True)
        aligner.choice.doubts.add(end, False)
    signals = [role for role in bag.topics if observer and role.startswith(SIGNAL)]
    for count, (role, message, time) in enumerate(bag.messages({*aligner.readers, *signals}), 1):
        (observer or aligner).add(role, message, time)
        if count % _BATCH == 0:
            yield time
    yield math.inf
