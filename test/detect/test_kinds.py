"""Each kind of RIM, in a stream and in a table."""

from dataclasses import replace

import numpy as np
from detect.circuit import confirmed, drive, elsewhere, patch

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind
from rim_detector.region import category_code
from rim_detector.search import find_rims


def watched(rows):
    detector = Detector()
    detector.add(rows)
    detector.finish()
    return detector


def test_stalls_at_one_place_are_a_rim_that_is_saved(tmp_path):
    rows = drive(0, 360, elsewhere, events=("stall",))
    detector = watched(replace(rows, events=(rows.time % 60 == 20)[:, None] * 1.0))
    detector.save(tmp_path / "rims.yaml")
    restored = Detector()
    restored.restore(tmp_path / "rims.yaml")
    restored.add(rows[:0])
    (rim,) = confirmed(restored)
    assert (rim.kind, rim.features, rim.size) == (Kind.EVENTS, ("x", "y"), {"stall": 1.0})


def test_stalls_at_random_places_are_none():
    rows = drive(0, 360, elsewhere, events=("stall",))
    events = np.isin(rows.time, [20, 97, 131, 232, 305, 344])[:, None] * 1.0
    assert not watched(replace(rows, events=events)).history()


def test_a_swing_about_the_right_mean_is_one_spread():
    rows = drive(0, 180, elsewhere)
    inside = patch(dict(zip(rows.schema.features, rows.context.T, strict=True)))
    rows.residual[:, 0] += 0.15 * np.sin(9 * rows.time) * inside
    (rim,) = watched(rows).history()
    assert (rim.kind, rim.features) == (Kind.SPREAD, ("x", "y"))


def test_outcomes_that_depend_on_a_text():
    rng = np.random.default_rng(0)
    floor = rng.choice(["carpet", "tile", "wood"], 600)
    context = np.column_stack([rng.random(600), [*map(category_code, floor)]])
    failed = rng.random(600) < np.where(floor == "carpet", 0.5, 0.05)
    (rim,) = find_rims(context, outcomes=failed, categories={"f1": ("carpet", "tile", "wood")})
    assert (rim.kind, rim.categories) == (Kind.EVENTS, {"f1": ("carpet",)})


def test_copies_and_episodes_are_not_independent_rows():
    rng = np.random.default_rng(0)
    episode = np.repeat(np.arange(40), 10)
    context, error = rng.random((40, 2))[episode], rng.normal(size=40)[episode]
    assert not find_rims(context, error)
    assert not find_rims(context, error + rng.normal(0, 0.3, 400), groups=episode)
