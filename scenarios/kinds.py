"""A trouble for every kind of RIM, and what counts as finding it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.ndimage import maximum_filter1d

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind, Rim
from rim_detector.model.motion import LOCALISATION_JUMP, ODOMETRY_JUMP, STALL
from rim_detector.observations import Observations
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import pick_topics
from rim_detector.region import PLACE
from rim_detector.settings import Settings
from rim_detector.sim.bag import START
from rim_detector.sim.messages import TOPICS, messages
from rim_detector.sim.observed import batches
from rim_detector.sim.office import Fault, Run, Scenario, simulate
from scenarios.scoring import model_for

FEATURES = 30
SHORTEST, LONGEST = 600.0, 5400.0  # s of a run
PASSES = 12  # over the trouble, after which a run ends
NEAR = 2.0  # s before and after the trouble, in which a RIM is still on it
COMMANDS = ("cmd_vx", "cmd_wz")


class Trouble(NamedTuple):
    fault: Fault
    kinds: tuple[Kind, ...]  # any of these is right
    features: tuple[tuple[str, ...], ...] = (PLACE,)  # and any of these
    event: str | None = None
    by_pass: float = math.inf


_EVENTS, _STANDSTILL = (Kind.EVENTS,), (Kind.EVENTS, Kind.SHIFT)
_TURNS = ("cmd_wz",), COMMANDS
TROUBLES = {
    "stuck": Trouble(Fault("stuck"), _EVENTS, event=STALL, by_pass=4),
    "stiction": Trouble(Fault("stiction"), _STANDSTILL, _TURNS),
    "reverse_limit": Trouble(Fault("reverse_limit"), _STANDSTILL, (("cmd_vx",),)),
    "jumps_2m": Trouble(Fault("localisation_jumps"), _EVENTS, event=LOCALISATION_JUMP),
    "jumps_35cm": Trouble(Fault("localisation_jumps", 0.35), _EVENTS, event=LOCALISATION_JUMP),
    "counter_wrap": Trouble(Fault("counter_wrap"), _EVENTS, ((),), ODOMETRY_JUMP),
    "judder": Trouble(Fault("judder"), (Kind.SPREAD,)),
    "turn_judder": Trouble(Fault("turn_judder"), (Kind.SPREAD,), _TURNS),
    "dead_zone": Trouble(Fault("dead_zone"), (Kind.DELAY,)),
    "sill": Trouble(Fault("sill"), (Kind.SHIFT,), by_pass=10),
}
HEALTHY = "emergency_stops"


@dataclass(frozen=True)
class Trial:
    """All that comes before the detector, so that it can be kept while the detector changes."""

    name: str
    run: Run
    rows: list[Observations]

    def rims(self, settings=None) -> list[Rim]:
        detector = Detector(settings)
        for batch in self.rows:
            detector.add(batch)
        detector.finish()
        return detector.history()


class Score(NamedTuple):
    miss: str | None  # the first thing that is wrong
    confirmed_on: int | None = None  # which pass


def trial(name, seed):
    """One of `TROUBLES`, or an hour that is `HEALTHY`."""
    if name == HEALTHY:
        run = simulate(Scenario(3600, seed, [HEALTHY], manoeuvres=bool(seed % 2)))
        return Trial(name, run, list(batches(run, model_for(run.scenario, True), FEATURES)))
    trouble = TROUBLES[name]
    scenario = Scenario(LONGEST, seed, [trouble.fault])
    scenario = replace(scenario, manoeuvres=scenario.has_manoeuvres())  # in calibration too
    run, model = simulate(scenario), model_for(scenario, sources=True)
    run = run.until(max(SHORTEST, run.spans(trouble.fault.name)[:PASSES][-1][1] + 20))
    if trouble.event in (LOCALISATION_JUMP, ODOMETRY_JUMP):
        return Trial(name, run, list(_through_messages(run, model)))
    return Trial(name, run, list(batches(run, model, FEATURES)))


def _through_messages(run, model):
    """Without the scan and the depth image, which take most of the time."""
    settings = Settings().updated({"observe.rays": 0})
    names = [name for name in TOPICS if not name.startswith(("scan", "camera"))]
    picks = pick_topics([(f"/{name}", TOPICS[name]) for name in names], settings)
    picked = picks.topics | {"command": picks.commands[0]}
    roles = {topic.name[1:]: role for role, topic in picked.items()}
    observer, types = Observer(settings, model), get_typestore(Stores.ROS2_HUMBLE).types
    observer.aligner.origin = START
    for count, (time, topic, message) in enumerate(messages(run, types, roles, START), 1):
        observer.add(roles[topic], message, time)
        if count % 2000 == 0:
            yield from observer.flush(time)
    yield from observer.flush(math.inf)


def score(trial, rims):
    """Right is one RIM that holds half of the trouble, and of which half is near the trouble."""
    trouble, run = TROUBLES[trial.name], trial.run
    if len(rims) != 1:
        return Score("several RIMs" if rims else "no RIM")
    (rim,) = rims
    if rim.kind not in trouble.kinds or (trouble.event and trouble.event not in rim.size):
        return Score("kind")
    if set(rim.features) not in map(set, trouble.features):
        return Score("features")
    truth = run.truth[trouble.fault.name]
    context = np.hstack([run.trace.pose[:, :2], run.trace.delayed[:, ::2]])
    # A parked robot is no evidence, for or against.
    inside = rim.inside(context, (*PLACE, *COMMANDS)) & (context[:, 2:].any(axis=1) | truth)
    near = maximum_filter1d(truth, 2 * round(NEAR * run.scenario.rate) + 1)
    if rim.features and (inside[truth].mean() < 0.5 or near[inside].mean() < 0.5):
        return Score("place")
    starts = [start for start, _ in run.spans(trouble.fault.name)]
    return Score(None, int(np.searchsorted(starts, rim.confirmed_at)))
