"""A given model, set against a calibration on the present run."""

from __future__ import annotations

from dataclasses import astuple, replace

import numpy as np

from rim_detector.model.nominal import NominalModel
from rim_detector.model.standing.dynamics import dynamics_change

_OF_DYNAMICS = {"latency", "deadband"}
_SAME_GAIN = 0.005
_CHANGED = (
    "the robot has changed since it was calibrated, so this run's own {} used; calibrate again"
)


def reconciled(model: NominalModel, own: NominalModel) -> NominalModel:
    """The model with the faults that the robot has now.

    It takes over what a new or mended fault has changed, or that would come out as RIMs too.
    A fault of the model stands until the run rules it out.
    """
    found = own.faults
    if change := not model.blind and dynamics_change(model.dynamics, own.dynamics, own.coverage):
        found = (*(fault for fault in found if fault.cause != change.cause), change)
    before, now = ({fault.cause for fault in faults} for faults in (model.faults, found))
    mended = before.intersection(own.ruled_out) - now
    changed = (now - before) | mended | ({change.cause} if change else set())
    faults = (*found, *(fault for fault in model.faults if fault.cause not in now | mended))

    if changed and (own.blind or (changed - _OF_DYNAMICS and _gains_differ(model, own))):
        model = replace(own, notes=(*own.notes, _CHANGED.format("model is")))
    elif changed & _OF_DYNAMICS:
        notes = (*model.notes, _CHANGED.format("dynamics are"))
        model = replace(model, dynamics=own.dynamics, notes=notes)
    standing = {fault.cause for fault in faults}
    ruled_out = tuple(cause for cause in own.ruled_out if cause not in standing)
    return replace(model, faults=faults, ruled_out=ruled_out)


def _gains_differ(model: NominalModel, own: NominalModel) -> bool:
    """They do not if the fault was there all along, and calibration could not yet name it."""
    for name in model.sources.keys() & own.sources.keys():
        old, new = model.sources[name], own.sources[name]
        difference = np.subtract(astuple(new.gain), astuple(old.gain))
        if np.abs(difference).max() > _SAME_GAIN + 3 * np.hypot(old.gain_sd, new.gain_sd):
            return True
    return bool(model.blind or model.sources.keys() - own.sources.keys())
