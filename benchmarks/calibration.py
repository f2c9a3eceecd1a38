"""How well calibration recovers a robot, how honest its residuals are, and what it costs."""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.common import add_data, cpu, heading, row
from rim_detector.model.calibration import calibrate
from rim_detector.model.motion import MotionLog
from rim_detector.model.predictor import Predictor
from rim_detector.sim.office import Drive, Fault, Scenario, simulate
from rim_detector.sim.scenario import NOISES
from scenarios.residuals import PAIRS, recording, window_means

FIRST_SEED = 8000
CASES = {
    **{f"{noise} noise": {"noise": noise} for noise in NOISES if noise != "none"},
    "omnidirectional": {"base": "omnidirectional"},
    "car": {"base": "car"},
    "5 Hz": {"rate": 5.0},
    "100 Hz": {"rate": 100.0, "duration": 180.0},
    "slow base, clamped at 0.55 m/s": {"drive": Drive(latency=0.3, lag=0.2, max_speed=0.55)},
    "45 s": {"duration": 45.0},
    **{
        f"3 min, {name}": {"duration": 180.0, "faults": faults}
        for name, faults in {
            "healthy": [],
            "corridor fault": ["corridor"],
            "left-turn fault": ["left_turn"],
            "both": ["corridor", "left_turn"],
            "5% slow in the second half": [Fault("low_battery", 0.05)],
        }.items()
    },
}


def score_sd(log, prediction, model, name):
    """The RMS of window means in standard errors, drift included. Honest residuals give 1."""
    column = model.residuals.index(name)
    residual, error, _ = window_means(log, prediction, column)
    return np.sqrt(np.mean(residual**2 / (error**2 + model.drift[column] ** 2)))


def trial(scenario):
    model = calibrate([simulate(scenario).motion_log()])
    later = simulate(replace(scenario, duration=600, seed=scenario.seed + 500, faults=()))
    log, truth = later.motion_log(), scenario.drive
    prediction, forward = Predictor(model).step(log), model.dynamics.vx
    return (
        abs(model.sources["vx"].gain.vx / truth.linear_gain - 1),
        abs(model.sources["wz"].gain.wz / truth.angular_gain - 1),
        abs(forward.latency + forward.lag - truth.latency - truth.lag),
        score_sd(log, prediction, model, "vx"),
        score_sd(log, prediction, model, "wz"),
        prediction.uncovered / len(log.time),
        forward.max_speed,
    )


def recovery(seeds):
    errors = ("vx gain", "wz gain", "delay")
    heading("calibrated on", *errors, "vx score", "wz score", "uncovered", "speed limits found")
    for name, case in CASES.items():
        scenarios = (Scenario(**{"duration": 600.0, **case}, seed=seed) for seed in seeds)
        results = np.array([trial(scenario) for scenario in scenarios])
        middle, worst = np.median(results, axis=0), results.max(axis=0)
        forms = (".1%", ".1%", ".3f", ".2f", ".2f", ".0%")
        cells = [f"{middle[k]:{form}} ({worst[k]:{form}})" for k, form in enumerate(forms)]
        limits = results[np.isfinite(results[:, -1]), -1]
        found = f", {limits.min():.3f} to {limits.max():.3f} m/s" if len(limits) else ""
        row(name, *cells, f"{len(limits)}{found}")


def real_pairs(folder):
    heading("model", "run", "residual", "gain", "drift", "score", "worst window", "5% slow")
    for first, second in [*PAIRS, *(pair[::-1] for pair in PAIRS)]:
        model, log = calibrate([recording(folder, first)]), recording(folder, second)
        prediction = Predictor(model).step(log)
        slowed = Predictor(model).step(replace(log, twist=0.95 * log.twist))
        for column, name in enumerate(model.residuals):
            residual, error, _ = window_means(log, prediction, column)
            worst = np.argmax(np.abs(residual) / error)
            slow, slow_error, predicted = window_means(log, slowed, column)
            fast = np.abs(predicted) > np.abs(predicted).max() / 2
            source, unit = model.sources[name], model.units[column]
            row(
                first,
                second,
                name,
                f"{getattr(source.gain, name):.3f} ± {source.gain_sd:.1%}",
                f"{source.drift:.3f}",
                f"{score_sd(log, prediction, model, name):.2f}",
                f"{residual[worst]:+.4f} ± {error[worst]:.4f} {unit}",
                f"{np.median(np.abs(slow / slow_error)[fast]):.1f}",
            )


def half_seconds(log, count):
    edges = np.arange(count + 1) / 2
    sent, read = log.command_time.searchsorted(edges), log.time.searchsorted(edges)
    for k in range(count):
        commands, rows = slice(*sent[k : k + 2]), slice(*read[k : k + 2])
        channels = {name: values[rows] for name, values in log.channels.items()}
        samples = log.time[rows], log.twist[rows], log.usable[rows], channels
        yield MotionLog(log.command_time[commands], log.command[commands], *samples)


def cost(minutes):
    heading("50 Hz data", "residuals", "calibrate", "predict it all", "a half-second step")
    for length, channels in [*((one, False) for one in minutes), (minutes[1], True)]:
        log = simulate(Scenario(60.0 * length, FIRST_SEED, rate=50.0)).motion_log(channels)
        model, fitting = calibrate([log]), cpu(calibrate, [log])
        predicting = cpu(Predictor(model).step, log)
        stepping = cpu(list, map(Predictor(model).step, list(half_seconds(log, 100))))
        times = f"{fitting:.2f} s", f"{predicting * 1e3:.0f} ms", f"{stepping * 10:.2f} ms"
        row(f"{length} min", str(len(model.residuals)), *times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    add_data(parser)
    arguments = parser.parse_args()
    recovery(range(FIRST_SEED, FIRST_SEED + (1 if arguments.quick else 5)))
    if arguments.data:
        real_pairs(arguments.data)
    cost((1, 2) if arguments.quick else (1, 10, 60))
