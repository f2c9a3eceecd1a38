"""Close the loop on the simulated robot, with no ROS: find a RIM, correct for it, plan around it.

A wheel drags in the main corridor. On a real robot, `RimClient(node).rims` is the `RimSet` below,
and Nav2 reads the mask from `rim/keepout_mask`.
"""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_dilation

from rim_detector.arrays import wrap
from rim_detector.detect.detector import Detector
from rim_detector.model.calibration import calibrate
from rim_detector.planning.masks import Grid, keepout_mask
from rim_detector.planning.query import RimSet
from rim_detector.settings import Settings
from rim_detector.settings.masks import MaskSettings
from rim_detector.sim import floor
from rim_detector.sim.observed import observations
from rim_detector.sim.office import Fault, Robot, Scenario, simulate

FAULT = Fault("dragging_wheel", place=floor.MAIN_CORRIDOR)
WEST, EAST = (5.4, 5.4), (12.4, 5.4)
LAP = floor.smooth_path(np.array([(5.4, 7.4), WEST, EAST, (12.4, 9.4), (5.4, 9.4), (5.4, 7.4)]))
SPEED = 0.6  # m/s


@dataclass
class Outcome:
    before: np.ndarray  # RMS error from the fault inside the RIM, in vx and wz
    after: np.ndarray
    history: list  # every RIM that was ever confirmed
    faulty_seconds: dict[str, float]  # spent in the fault on the way from WEST to EAST


def steer(pose, path):
    """Pure pursuit: the velocity that is wanted at each step along a path."""
    nearest = 0
    while nearest < len(path) - 4:
        x, y, yaw = pose()
        nearest += np.hypot(*(path[nearest : nearest + 20] - (x, y)).T).argmin()
        dx, dy = path[min(nearest + 14, len(path) - 1)] - (x, y)
        bearing = wrap(np.arctan2(dy, dx) - yaw)
        vx = SPEED / (1 + 1.5 * bearing**2)
        yield {"vx": vx, "wz": 2 * vx * np.sin(bearing) / max(np.hypot(dx, dy), 0.5)}


def corrected(wanted, pose, rims, latency):
    """Ask about the place where the command will take effect."""
    x, y, yaw = pose
    ahead = wanted["vx"] * latency
    context = {"x": x + ahead * np.cos(yaw), "y": y + ahead * np.sin(yaw), "yaw": yaw}
    return rims.command(context, wanted, "map").values


def plan(cost, start, goal):
    """Dijkstra's search over the map's cells, weighted as Nav2's NavFn weighs them."""
    blocked = binary_dilation(floor.walls(), np.ones((3, 3)), iterations=2)
    start, goal = (tuple(int(one / floor.CELL) for one in point[::-1]) for point in (start, goal))
    queue = [(0.0, [start])]
    while True:
        length, route = heapq.heappop(queue)
        j, i = route[-1]
        if (j, i) == goal:
            return floor.smooth_path((np.array(route)[:, ::-1] + 0.5) * floor.CELL)
        for cell in ((j, i + 1), (j, i - 1), (j + 1, i), (j - 1, i)):
            if not blocked[cell]:
                blocked[cell] = True
                heapq.heappush(queue, (length + 50 + 0.8 * cost[cell], [*route, cell]))


def faulty_seconds(cost):
    robot = Robot(Scenario(faults=[FAULT]), (*WEST, 0.0))
    robot.follow(plan(cost, WEST, EAST), SPEED)
    return robot.run().truth[FAULT.name].sum() / Scenario.rate


def close_the_loop(seed=0, plain_laps=4, corrected_laps=8):
    model = calibrate([simulate(Scenario(duration=300, seed=1000 + seed)).motion_log()])
    detector = Detector(Settings().detect)
    duration, start = 60 * (plain_laps + corrected_laps), (*LAP[0], -np.pi / 2)
    robot = Robot(Scenario(duration, seed, [FAULT]), start)
    twin = Robot(Scenario(duration, seed), start)  # has no fault: it shows what was wanted

    seen, rims = 0, RimSet()
    for lap in range(plain_laps + corrected_laps):
        for wanted in steer(lambda: robot.pose, LAP):
            sent = corrected(wanted, robot.pose, rims, model.latency)
            robot.step((sent["vx"], 0.0, sent["wz"]))
            twin.step((wanted["vx"], 0.0, wanted["wz"]))
        # The detector sees the commands as sent, so the fault still shows while it is corrected.
        run = observations(robot.run(), model, features=7)
        detector.add(run[seen:])
        seen = len(run)
        if lap + 1 == plain_laps:
            correcting = seen
        if lap + 1 >= plain_laps:
            rims = RimSet(detector.findings(), detector.status().state)

    error = (robot.run().trace.driven - twin.run().trace.driven)[:, [0, 2]]
    inside = ~rims.query(dict(zip(run.schema.features, run.context.T, strict=True))).clear
    before, after = (
        np.sqrt(np.mean(error[rows][inside[rows]] ** 2, axis=0))
        for rows in (slice(correcting), slice(correcting, None))
    )

    # A RIM is only as wide as the lanes that were driven, so the margin closes the corridor.
    grid = Grid("map", floor.CELL, *floor.walls().shape[::-1])
    mask = keepout_mask(rims.findings, grid, MaskSettings(margin=0.8))
    cost = mask.cells.clip(0) * 2.54
    routes = {"without the mask": faulty_seconds(0 * cost), "with the mask": faulty_seconds(cost)}
    return Outcome(before, after, detector.history(), routes)


def main():
    outcome = close_the_loop()
    for rim in outcome.history:
        print(f"RIM {rim.id}, {rim.stage.value}: {rim.description}")
    names = ("Speed", "m/s"), ("Yaw rate", "rad/s")
    for (name, unit), before, after in zip(names, outcome.before, outcome.after, strict=True):
        fall = 1 - after / before
        print(f"{name} error inside it: {before:.4f} -> {after:.4f} {unit}, {fall:.0%} less")
    for route, seconds in outcome.faulty_seconds.items():
        print(f"Route {route}: {seconds:.1f} s in the fault")


if __name__ == "__main__":
    main()
