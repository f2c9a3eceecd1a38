"""Simulated runs as the behavior monitor's samples, for its benchmarks and tests."""

import numpy as np

from rim_detector.behavior.features import MOTION, Extractor
from rim_detector.behavior.learning import learn
from rim_detector.model.motion import AXES
from rim_detector.settings.behavior import BehaviorSettings
from rim_detector.sim.office import Scenario, simulate

FAULTS = ("weak_turns", "oscillation", "stop_and_go", "dragging_wheel")
SETTINGS = BehaviorSettings()


def columns(run):
    names = [f"cmd_{axis}" for axis in AXES] + list(AXES)
    return dict(zip(names, np.hstack([run.trace.command, run.trace.twist]).T, strict=True))


def samples(features=MOTION, **scenario):
    run = simulate(Scenario(**scenario))
    return Extractor(features).add(run.time, columns(run))


def learned(**scenario):
    """From ten healthy minutes."""
    return learn([samples(duration=600, **scenario).values], MOTION, SETTINGS)
