"""Faint slip and drag, by a scan over fixed discs (Kulldorff, 1997).

The engine pays for every shape and shift that it might have fitted, and never takes the noise for
less than a model declares. A site has enough passes to measure their noise, and how even its floor
is. Yaw rates are left to the engine: a controller steers against their noise, which on a straight
looks like a loss of gain.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial import cKDTree
from scipy.special import stdtr

from rim_detector.arrays import Bools, Floats, Ints
from rim_detector.detect.places import ellipse
from rim_detector.detect.window import CLIP, standard_error
from rim_detector.fleet.pool import FineWindow
from rim_detector.region import Region

_SPEEDS = ("vx", "loc_vx")
_RADII = (1.6, 2.4, 3.6)  # lanes
_AWAY = 2.0  # s outside a disc that end a pass
_PER_PASS = 4.0  # standard deviations that one can count for, so that none makes a place alone
_INDEPENDENT = 3  # blocks for each degree of freedom in the noise
_CHANCE = 1.5  # times the noise, up to which the discs of an even floor may vary


class Disc(NamedTuple):
    region: Region
    p_value: float  # a bound, over all discs
    noise: float  # the variance of a pass, as a share of the declared


def clearest_disc(window: FineWindow) -> Disc | None:
    """Of those in which a speed is off by enough to be reported."""
    blocks, lane, axes = window.blocks, window.prior.lane, np.isin(window.schema.residuals, _SPEEDS)
    seen = np.isfinite(window.positions).all(axis=1) & blocks.weight[:, axes].any(axis=1)
    if not len(points := window.positions[seen]):
        return None
    lattice = lane * np.unique(np.round(points / lane), axis=0)
    centres, radii = np.tile(lattice, (len(_RADII), 1)), lane * np.repeat(_RADII, len(lattice))
    disc, passes = _passes(points, blocks.time[seen], centres, radii)
    firsts = np.flatnonzero(np.diff(disc, prepend=-1))

    # The sums of each pass, for a gain in each speed.
    reach, weighted = CLIP * standard_error(blocks.weight), blocks.weight * blocks.predicted
    values = np.clip(blocks.residual, -reach, reach), blocks.predicted
    sums = *(weighted * one for one in values), np.abs(weighted) * window.least
    s1, s2, s_least = (passes @ one[seen][:, axes] for one in sums)
    matters = np.abs(np.add.reduceat(s1, firsts)) > np.add.reduceat(s_least, firsts)
    information: Floats = np.add.reduceat(s2, firsts) + 1e-12

    def scores(healthy: Bools) -> tuple[Floats, Floats]:
        rows = healthy[disc]
        noise = ((s1[rows] ** 2).sum(axis=0) + 1e-12) / (s2[rows].sum(axis=0) + 1e-12)
        most = _PER_PASS * np.sqrt(noise * s2)
        return np.add.reduceat(np.clip(s1, -most, most), firsts), noise

    score, noise = scores(np.ones(len(radii), bool))
    best, axis = np.unravel_index((matters * score**2 / information / noise).argmax(), score.shape)
    # A place must not pass for the noise that it is measured against.
    apart = np.hypot(*(centres - centres[best]).T) - radii[best]
    if not (matters[best, axis] and (healthy := apart > radii).any()):
        return None
    score, noise, information = (one[..., axis] for one in (*scores(healthy), information))
    # No real floor is even. The variance between discs follows DerSimonian and Laird (1986).
    surplus = np.mean((score**2 / information)[healthy]) - _CHANCE * noise
    between = max(surplus, 0) / information[healthy].mean()
    t = abs(score[best]) / np.sqrt(information[best] * (noise + between * information[best]))
    outside = np.count_nonzero(np.hypot(*(points - centres[best]).T) > radii[best])
    p_value = 2 * matters.size * stdtr(outside / _INDEPENDENT + 1, -t)
    region = ellipse(window.prior, centres[best], radii[best] ** 2 * np.eye(2))
    return Disc(region, float(p_value), float(noise))


def _passes(
    points: Floats, time: Floats, centres: Floats, radii: Floats
) -> tuple[Ints, csr_matrix]:
    """The disc of each pass, and (passes, blocks) which blocks it has. No disc may be empty."""
    inside = cKDTree(points).query_ball_point(centres, radii, return_sorted=True)
    block, disc = np.concatenate(inside), np.repeat(range(len(inside)), [*map(len, inside)])
    begins = (np.diff(disc, prepend=-1) > 0) | (np.diff(time[block], prepend=0) > _AWAY)
    starts = np.append(np.flatnonzero(begins), len(block))
    return disc[begins], csr_matrix((np.ones(len(block)), block, starts))
