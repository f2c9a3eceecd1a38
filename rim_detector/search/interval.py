"""The exact most anomalous range of one feature (FS-RIM, appendix 1).

The paper fills a table of all n² ranges. This is branch and bound in O(n) memory: the anomaly of
a union is at most the sum of its parts', which bounds all ranges between two blocks at once.
"""

from __future__ import annotations

import numpy as np

from rim_detector.arrays import Floats, Ints
from rim_detector.jit import kernel
from rim_detector.search.evidence import Evidence, anomaly_between


def best_interval(
    values: Floats, evidence: Evidence, open_margin: float = -np.inf
) -> tuple[float, float]:
    """The ends of the most anomalous range, halfway to the next values outside.

    A range that takes in the last value on a side has an infinite end there, as has one that
    loses at most `open_margin` of anomaly by going on. Rows with NaN are outside.
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    # Equal values cannot be parted, so ranges start and end only at these cuts.
    cuts = np.concatenate([[0], np.flatnonzero(ordered[1:] > ordered[:-1]) + 1, [len(order)]])
    sums = _running_sums(evidence.stats, order, cuts)
    work = np.zeros((len(evidence.first) + 2, len(evidence.first)))
    start, end, best = _branch_and_bound(sums, evidence.first, work)
    last = len(cuts) - 1
    if start > 0 and end < last:
        wider = [(0, end), (start, last)]
        anomalies = [anomaly_between(sums, *ends, evidence.first, work) for ends in wider]
        if max(anomalies) >= best - open_margin:
            start, end = wider[int(np.argmax(anomalies))]
    low = -np.inf if start == 0 else ordered[cuts[start] - 1 : cuts[start] + 1].mean()
    high = np.inf if end == last else ordered[cuts[end] - 1 : cuts[end] + 1].mean()
    return float(low), float(high)


@kernel
def _running_sums(stats: Floats, order: Ints, cuts: Ints) -> Floats:
    sums = np.zeros((len(cuts), len(stats)))
    for cut in range(1, len(cuts)):
        for stat in range(len(stats)):
            total = sums[cut - 1, stat]
            for i in range(cuts[cut - 1], cuts[cut]):
                total += stats[stat, order[i]]
            sums[cut, stat] = total
    return sums


@kernel
def _branch_and_bound(sums: Floats, first: Ints, work: Floats) -> tuple[int, int, float]:
    n = len(sums) - 1
    leaves = 1
    while leaves < n:
        leaves *= 2
    # A binary tree of blocks, stored as a heap. For each: its anomaly, and bounds on the anomaly
    # of any head of it, any tail of it, and any range in it.
    whole, head, tail = np.zeros(2 * leaves), np.zeros(2 * leaves), np.zeros(2 * leaves)
    within = np.zeros(2 * leaves)
    best, best_start, best_end = -1.0, 0, n
    size = 1
    while size <= leaves:
        for start in range(0, n, size):
            block, end = (leaves + start) // size, min(start + size, n)
            value = whole[block] = anomaly_between(sums, start, end, first, work)
            if value > best:
                best, best_start, best_end = value, start, end
            if size == 1:
                head[block] = tail[block] = within[block] = value
            else:
                left, right = 2 * block, 2 * block + 1
                head[block] = max(head[left], whole[left] + head[right])
                tail[block] = max(tail[right], whole[right] + tail[left])
                within[block] = max(within[left], within[right], tail[left] + head[right])
        size *= 2

    # Pairs of blocks of one size, standing for the ranges that start in one and end in the other.
    stack = np.zeros((256, 3), np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2] = 1, 1, leaves
    depth = 1
    while depth:
        depth -= 1
        opening, closing, size = stack[depth, 0], stack[depth, 1], stack[depth, 2] // 2
        for left in range(2 * opening, 2 * opening + 2 if size else 0):
            for right in range(max(left, 2 * closing), 2 * closing + 2):
                start, end = (left + 1) * size - leaves, right * size - leaves
                if end >= n:
                    continue
                bound = within[left]
                if left < right:
                    if size == 1:
                        start, end = start - 1, end + 1
                    core = anomaly_between(sums, start, end, first, work)
                    if core > best and end > start:
                        best, best_start, best_end = core, start, end
                    ends = tail[left] + head[right]
                    bound = core + ends
                    if size > 1 and bound > best:
                        share = _share(sums, start, end, size, first, work)
                        bound = min(bound, (np.sqrt(core) + np.sqrt(share * ends)) ** 2)
                if size > 1 and bound > best * (1 + 1e-12):
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = left, right, size
                    depth += 1
    return best_start, best_end, best


@kernel
def _share(sums: Floats, start: int, end: int, size: int, first: Ints, work: Floats) -> float:
    """A bound on how much S₂ of a range, factorised in `work`, grows with a block at each end.

    Ends that add little information move the root of the anomaly little, whatever they hold.
    Without this a long, weak shift would take quadratic time.
    """
    p, outer_start, outer_end = len(first), start - size, min(end + size, len(sums) - 1)
    at, share = p - 1, 0.0
    for j in range(p):
        at += j - first[j] + 1
        added = sums[outer_end, at] - sums[end, at] + sums[start, at] - sums[outer_start, at]
        reach = np.sqrt(abs(added))
        for k in range(first[j], j):
            reach += abs(work[j, k]) * work[p + 1, k]
        work[p + 1, j] = reach
        if reach > 0:
            share += reach * reach * work[p, j] if work[p, j] > 0 else 1e30
    return share
