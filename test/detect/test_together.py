"""Faults that are uneven, or that meet, as real ones do."""

import numpy as np
from detect.circuit import confirmed, drive, elsewhere, overlap, patch

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind


def watched(rows):
    detector = Detector()
    detector.add(rows)
    detector.finish()
    return detector


def context(rows):
    return dict(zip(rows.schema.features, rows.context.T, strict=True))


def test_what_a_load_leaves_unexplained_hides_no_patch():
    rows = drive(0, 420, lambda c: patch(c) & (c["x"] > 4.2), slowdown=0.12)
    loaded = rows.time % 140 < 85
    rows.context[:, -1] = 40.0 * loaded
    rows.residual[:, 0] -= loaded * (0.2 + 0.06 * np.sin(rows.time / 2.3))
    assert {rim.features for rim in confirmed(watched(rows))} == {("ray_0",), ("x", "y")}


def test_a_patch_that_is_far_weaker_on_some_passes_does_not_retire():
    rows = drive(0, 300, lambda c: patch(c) * np.where(c["time"] < 180, 1, 0.15), slowdown=0.9)
    (rim,) = watched(rows).history()
    assert rim.features == ("x", "y") and rim.retired_at is None


def test_a_spread_that_shows_only_in_turns_is_the_whole_place():
    rows = drive(0, 480, elsewhere)
    c = context(rows)
    rows.residual[:, 1] += 0.2 * np.sin(9 * rows.time) * (patch(c) & (np.abs(c["cmd_wz"]) > 0.33))
    (rim,) = watched(rows).history()
    assert (rim.kind, rim.features) == (Kind.SPREAD, ("x", "y"))
    assert overlap(rim, rows, patch) > 0.85
