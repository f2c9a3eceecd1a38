"""Each kind of RIM, in a stream and in a table."""

from dataclasses import replace

import numpy as np
import pytest
from detect.circuit import confirmed, drive, elsewhere, patch

from rim_detector.detect.detector import Detector
from rim_detector.detect.rim import Kind
from rim_detector.errors import RimError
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


def test_a_swing_where_the_base_stalls_is_part_of_the_stall():
    rows = drive(0, 360, elsewhere, events=("stall",))
    stalls = np.abs(rows.time % 60 - 20) < 1
    rows.residual[:, 0] += 0.3 * np.sin(9 * rows.time) * stalls
    assert [rim.kind for rim in watched(rows).history()] == [Kind.SPREAD]
    found = watched(replace(rows, events=stalls[:, None] * 1.0)).history()
    assert [rim.kind for rim in found] == [Kind.EVENTS]


def test_commands_that_come_late_in_one_place_are_a_delay():
    rows = drive(0, 180, elsewhere)
    inside = patch(dict(zip(rows.schema.features, rows.context.T, strict=True)))
    rows.residual[:] += (np.roll(rows.predicted, 6, axis=0) - rows.predicted) * inside[:, None]
    (rim,) = watched(rows).history()
    assert (rim.kind, rim.features) == (Kind.DELAY, ("x", "y"))
    assert rim.size["wz"] == pytest.approx(0.6, abs=0.1)


def test_a_delay_in_a_table_leaves_no_shift():
    def motion(time):
        return np.sin(time / 1.3) + np.sin(time / 0.7)

    time = np.arange(0, 150, 0.1)
    late = np.sin(time / 5) > 0.7
    error = motion(time - 0.4 * late) - motion(time)
    error += np.random.default_rng(0).normal(0, 0.05, len(time))
    context = np.column_stack([np.sin(time / 5), motion(time)])
    (rim,) = find_rims(context, error, predicted=motion(time), times=time, kinds=list(Kind))
    assert (rim.kind, rim.features) == (Kind.DELAY, ("f0",))
    assert rim.size["residual_0"] == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("kind", ["events", "delay"])
def test_a_kind_that_cannot_show_is_refused(kind):
    with pytest.raises(RimError, match="events need outcomes, and a delay needs times"):
        find_rims(np.arange(50.0), np.ones(50), kinds=[kind])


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
