"""A six-joint arm whose torque residuals come with no usable covariance.

Sections: healthy, found. Both run when none is named.
"""

import time

import numpy as np

from benchmarks.common import heading, row, sections_parser
from scenarios.arm import NOISES, arm, is_exact, watch


def healthy(options):
    """Long runs, and many starts, when least is known about the noise."""
    first, quick = options.seed, options.quick
    heading("noise", "hours", "starts", "false RIMs", "runs that end blind", "× real time")
    for index, (name, noise) in enumerate(NOISES.items()):
        hours = 0 if quick else 1 if index else 19
        lengths = [3600.0] * hours + [120.0] * (5 if quick else 15 if index else 30)
        false, blind, began = 0, 0, time.process_time()
        for seed, seconds in enumerate(lengths, first + 100 * index):
            detector, ever = watch(arm(seed, seconds, noise, False)[0])
            false, blind = false + len(ever), blind + (detector.status().state != "watching")
        speed = sum(lengths) / (time.process_time() - began)
        row(name, f"{sum(lengths) / 3600:g}", len(lengths), false, blind, f"{speed:.0f}")


def found(options):
    first, quick = options.seed, options.quick
    heading("noise", "exactly that RIM", "no other ever confirmed", "median s to confirm")
    for index, (name, noise) in enumerate(NOISES.items()):
        seeds = range(
            first + 1000 + 100 * index,
            first + 1000 + 100 * index + (2 if quick else 5 if index else 20),
        )
        exact, alone, times = 0, 0, []
        for seed in seeds:
            rows, *truth = arm(seed, 600.0, noise, True)
            detector, ever = watch(rows)
            exact, alone = exact + is_exact(detector.history(), *truth), alone + (len(ever) == 1)
            times += [rim.confirmed_at for rim in ever[:1]]
        row(name, f"{exact} of {len(seeds)}", alone, f"{np.median(times or np.nan):.0f}")


def main():
    options = sections_parser(__doc__, 95000, healthy, found).parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
