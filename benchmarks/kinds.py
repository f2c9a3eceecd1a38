"""Every kind of RIM on the office robot, with realistic noise and all residual sources.

Sections: troubles, healthy. Both run when none is named.
"""

import math
from collections import Counter

import numpy as np

from benchmarks.common import heading, row, sections_parser
from scenarios.kinds import HEALTHY, TROUBLES, score, trial


def troubles(options):
    heading("trouble", "right", "in time", "on pass: median", "latest", "misses")
    seeds = range(options.seed, options.seed + (2 if options.quick else 20))
    for name in options.only or TROUBLES:
        scores = [score(one, one.rims()) for one in (trial(name, seed) for seed in seeds)]
        passes = [one.confirmed_on for one in scores if not one.miss]
        target = TROUBLES[name].by_pass
        in_time = f"{sum(n <= target for n in passes)} by {target}" if target < math.inf else ""
        when = (f"{np.median(passes):g}", max(passes)) if passes else ("", "")
        misses = Counter(one.miss for one in scores if one.miss)
        told = ", ".join(f"{miss} {count}" for miss, count in misses.most_common())
        row(name, f"{len(passes)} of {len(scores)}", in_time, *when, told)


def healthy(options):
    heading("healthy hours", "emergency stops", "RIMs")
    hours, stops, kinds = 1 if options.quick else 20, 0, Counter()
    for seed in range(options.seed, options.seed + hours):
        one = trial(HEALTHY, seed)
        stops += len(one.run.spans(HEALTHY))
        kinds.update(rim.kind.value for rim in one.rims())
    row(hours, stops, ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or 0)


def main():
    parser = sections_parser(__doc__, 93_000, troubles, healthy)
    parser.add_argument("--only", action="append", choices=TROUBLES, help="may be repeated")
    options = parser.parse_args()
    for section in options.sections:
        section(options)


if __name__ == "__main__":
    main()
