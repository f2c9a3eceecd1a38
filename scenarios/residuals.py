"""Real robots' motion, and its residuals in windows of a few seconds."""

from functools import cache

import numpy as np

from rim_detector.model.motion import MotionLog
from rim_detector.offline.bag import Bag
from rim_detector.offline.bag_runs import motion_log
from rim_detector.settings import Settings

WINDOW = 4.0  # s
PAIRS = [("tb3-loop-a", "tb3-loop-b"), ("normal_plan.csv", "normal_plan_1.csv")]


def window_means(log, prediction, column):
    """Each window's weighted mean residual, its standard error, and the mean prediction."""
    window = ((log.time - log.time[0]) // WINDOW).astype(int)
    weight = prediction.valid[:, column] / prediction.variance[:, column]
    total = np.bincount(window, weight)
    seen = total > 0
    residual, predicted = (
        np.bincount(window, weight * values[:, column])[seen] / total[seen]
        for values in (prediction.residual, prediction.predicted)
    )
    return residual, total[seen] ** -0.5, predicted


@cache
def recording(folder, name):
    if name.endswith(".csv"):
        table = np.loadtxt(folder / "kairos-motion" / name, delimiter=",", skiprows=1)
        time, command, twist = table[:, 0], table[:, 4:7], table[:, 7:10]
        return MotionLog(time, command, time, twist, np.ones(len(time), bool))
    with Bag(folder / name, Settings()) as bag:
        return motion_log(bag, Settings())
