"""Runs the detector on simulated robots, and scores what it confirms against the truth."""

from dataclasses import dataclass, replace
from functools import lru_cache

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Rim
from rim_detector.model.calibration import calibrate
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Scenario, simulate

CALIBRATION = 600.0  # s
BATCH = 10_000


@lru_cache(maxsize=64)
def _model(healthy, sources):
    return calibrate([simulate(healthy).motion_log(channels=sources)])


def model_for(scenario, sources=False):
    """Calibrated on ten healthy minutes of the same robot, on another route.

    With `sources`, the wheels, the gyro and localisation give residuals too.
    """
    healthy = replace(scenario, duration=CALIBRATION, seed=scenario.seed + 10**6, faults=())
    return _model(healthy, sources)


def detect(rows, settings=None):
    detector = Detector(settings)
    for start in range(0, len(rows), BATCH):
        detector.add(rows[start : start + BATCH])
    detector.finish()
    return detector


def f1(truth, found):
    """FS-RIM's equation 13."""
    return 2 * (truth & found).sum() / max(truth.sum() + found.sum(), 1)


@dataclass
class Match:
    """The confirmed RIM that overlaps a fault best."""

    finding: Rim | None
    f1: float

    @property
    def features(self):
        return self.finding and self.finding.region.features


class Trial:
    def __init__(self, features=100, settings=None, sources=False, **scenario):
        self.run = simulate(Scenario(**scenario))
        self.rows = observations(self.run, model_for(self.run.scenario, sources), features=features)
        detector = detect(self.rows, settings)
        self.rims = detector.history()
        self.withdrawn = int(detector.status().details["withdrawn RIMs"])

    def inside(self, finding):
        return finding.region.contains(self.rows.context, self.rows.schema.features)

    def match(self, fault):
        """Scored while the fault was there: a region is not wrong for having been healthy once."""
        (one,) = (one for one in self.run.scenario.fault_list() if one.name == fault)
        rows = (self.run.time >= one.start) & (self.run.time < one.end)
        truth = self.run.truth[fault][rows]
        matches = [Match(rim, f1(truth, self.inside(rim)[rows])) for rim in self.rims]
        return max(matches, key=lambda match: match.f1, default=Match(None, 0.0))
