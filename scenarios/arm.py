"""A six-joint arm whose torque residuals come with no usable covariance."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind, Rim
from rim_detector.observations import Observations, Schema

RATE, JOINTS = 50.0, 6
FAULT = 0.8  # N·m
FEATURES = (*(f"{name}{joint}" for name in ("q", "v") for joint in range(JOINTS)), "time")
SCHEMA = Schema(FEATURES, tuple(f"torque{joint}" for joint in range(JOINTS)), ("N·m",) * JOINTS)


class Noise(NamedTuple):
    correlation_time: float = 0.4  # s
    stated: bool = False  # whether the covariance of single samples is given
    heavy_tails: bool = False
    pauses: bool = False  # whether it is mostly parked, with a twentieth of the noise
    sd: float = 0.3  # N·m


NOISES = {
    "0.4 s, no covariance": Noise(),
    "0.4 s, ordinary covariance": Noise(stated=True),
    "0.4 s, heavy tails": Noise(heavy_tails=True),
    "0.4 s, with pauses": Noise(pauses=True),
    "white": Noise(0.001),
    "2 s": Noise(2.0),
    "10 s": Noise(10.0),
}


def arm(seed: int, seconds: float, noise: Noise, faulty: bool) -> tuple[Observations, str, str]:
    """The rows, and the feature and the residual of the fault."""
    rng, t = np.random.default_rng(seed), np.arange(0, seconds, 1 / RATE)
    rate, phase = rng.uniform(0.15, 0.9, (2, 1, JOINTS)), rng.uniform(0, 7, (2, 1, JOINTS))
    moving = ((t % 100 > rng.uniform(50, 70)) | (not noise.pauses))[:, None]
    angle = rate * np.cumsum(moving, axis=0) / RATE + phase
    q, v = 0.8 * np.sin(angle).sum(axis=0), 0.8 * (rate * np.cos(angle)).sum(axis=0) * moving
    predicted = 8 * np.cos(q) + 2 * v

    keep = np.exp(-1 / (RATE * noise.correlation_time))
    shocks = rng.standard_normal(q.shape)
    if noise.heavy_tails:  # Student's t, with a scale that lasts as long as the noise does
        scale = np.sqrt(2 / rng.chisquare(4, (len(t) // 25 + 1, JOINTS)))
        shocks *= np.repeat(scale, 25, axis=0)[: len(t)]
    start = keep * rng.standard_normal((1, JOINTS))
    residual = noise.sd * lfilter([np.sqrt(1 - keep**2)], [1, -keep], shocks, axis=0, zi=start)[0]
    residual = np.where(moving, residual, noise.sd / 20 * rng.standard_normal(q.shape))

    joint, low = int(rng.integers(JOINTS)), rng.uniform(-1.0, 0.4)
    residual[:, joint] += faulty * FAULT * ((q[:, joint] > low) & (q[:, joint] < low + 0.6))
    rows = Observations.of(SCHEMA, t, np.column_stack([q, v, t]), residual, predicted)
    if noise.stated:
        stated = np.broadcast_to(noise.sd**2 * np.eye(JOINTS), rows.covariance.shape)
        rows = replace(rows, covariance=stated)
    return rows, f"q{joint}", f"torque{joint}"


def watch(rows: Observations) -> tuple[Detector, list[Rim]]:
    """The detector, and every RIM that it ever confirmed."""
    detector, ever = Detector(), {}
    for start in range(0, len(rows), 250):
        detector.add(rows[start : start + 250])
        ever |= {rim.id: rim for rim in detector.history()}
    detector.finish()
    ever |= {rim.id: rim for rim in detector.history()}
    return detector, list(ever.values())


def is_exact(rims: list[Rim], feature: str, residual: str) -> bool:
    if len(rims) != 1:
        return False
    rim = rims[0]
    shifted = [*compress(rim.residuals, (rim.offset != 0) | rim.gain.any(axis=1))]
    return (rim.kind, rim.features, shifted) == (Kind.SHIFT, (feature,), [residual])
