"""Each kind of RIM has pictures that show it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from offline.report_runs import (
    LATE,
    ON_CARPET,
    STALLS,
    SWINGS,
    dotted,
    laps,
    made_up,
    troubled_laps,
)
from planning.findings import region, sized

from rim_detector.offline.report import sample
from rim_detector.offline.report.floor import floor_chart
from rim_detector.offline.report.replay import survey, write_replay_report
from rim_detector.offline.report.scan import write_scan_report
from rim_detector.offline.table_roles import Roles
from rim_detector.region import PLACE, Region, category_code

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def text(tmp_path, quick_charts):
    """Writes a page, and returns its words."""

    def write(writer, *arguments):
        writer(tmp_path / "page.html", *arguments)
        html = re.sub('base64,[^"]*', "", (tmp_path / "page.html").read_text(encoding="utf-8"))
        assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", html)
        return re.sub(r"(\s*<[^>]*>\s*)+", "|", html)

    return write


def troubled(*rims, minutes=3):
    return made_up(rims, batches=[*troubled_laps(minutes)])


def test_the_map_marks_stalls_and_swings_where_they_are():
    chart = floor_chart(*survey(troubled(STALLS, SWINGS)), PLACE, 0)
    for colour, within in (("#c4122f", 0.5), ("#6a22a0", 1.3)):
        metres = np.hypot(*(dotted(chart.ax, colour) - (4, 0)).T)
        assert len(metres) > 0 and metres.max() < within


def test_a_stall_counts_once_even_across_batches(text):
    halves = [part for batch in troubled_laps(3) for part in (batch[:600], batch[600:])]
    words = text(write_replay_report, made_up([STALLS], batches=halves))
    assert "in 100% of passes" in words and "Shift in" not in words
    assert re.findall(r"\d s\|[\d.]+ s\|(\d+)\|", words) == ["1"] * 3
    assert "|outside|0|" in words


def test_a_long_run_keeps_its_events_and_their_rate(monkeypatch):
    run = troubled(STALLS, minutes=20)
    (whole,) = survey(run)[1]
    monkeypatch.setattr(sample, "MAX_ROWS", 3000)
    rows, (card,) = survey(run)
    assert len(rows.frame) <= 3000 and np.nansum(rows.events["stall"]) == 20
    rates = [one.view.value(one.view.inside) for one in (whole, card)]
    assert rates[1] == pytest.approx(rates[0], rel=0.2)


def test_a_spread_is_not_smoothed_away(text):
    words = text(write_replay_report, troubled(SWINGS))
    assert "Spread of wz|5.0 times as wide" in words
    outside, inside = map(float, re.findall(r"side, RMS ([\d.]+) rad/s", words))
    assert (outside, inside) == pytest.approx((0.01, 0.05), rel=0.15)


def test_the_delay_curve_is_lowest_at_the_true_delay():
    (card,) = survey(troubled(replace(LATE, size={"vx": 1.0})))[1]
    (svg,) = next(card.view.contrast(card.spans)).svgs
    lowest = []
    for curve in re.findall(r'd="([^"]*)"[^>]*stroke-width: 2;', svg):
        x, down = np.array(re.findall(r"([\d.]+) ([\d.]+)", curve), float).T
        lowest.append(np.interp(x[down.argmax()], x[[0, -1]], (-1, 2)))
    assert lowest == pytest.approx([0, 0.6], abs=0.05)


def test_a_category_has_a_bar_for_each_value_and_shows_no_code(text):
    words = text(write_replay_report, troubled(ON_CARPET))
    assert re.search(r"The region in floor\|.*longlong\|−0\.03 m/s\|[\d,]+\|tile\|", words)
    assert "e+09" not in words


@pytest.mark.parametrize("rim", [STALLS, SWINGS, LATE], ids=lambda rim: rim.kind.value)
@pytest.mark.parametrize(
    "where",
    [Region.everywhere(), region(["yaw"], [0], [1]), Region.among("never_recorded", ["a"])],
    ids=lambda where: ",".join(where.features),
)
def test_any_kind_in_any_region_has_a_page(text, rim, where):
    run = made_up([replace(rim, region=where)], batches=[*laps(1)])
    assert f"Kind|{rim.kind.value}" in text(write_replay_report, run)


def test_a_table_in_any_order_shows_its_delay(text):
    time = np.random.default_rng(0).permutation(2000)[:, None] * 50.0  # ms
    predicted = np.sin(time / 1000)
    residual = (np.sin((time - 400) / 1000) - predicted) * (time > 50_000)
    roles = Roles(["t"], time, ["v"], residual, predicted, [], "t", time[:, 0], [])
    late = sized("delay", {"v": 400.0}, Region.interval("t", 50_000, np.inf))
    words = text(write_scan_report, "t.csv", roles, [late], {})
    assert "Delay in v|400|" in words and "Close up" in words


def grasps(predicted):
    """They succeed in 80% of tries, but in 20% on glass with x below 5."""
    rng, materials = np.random.default_rng(0), ("glass", "wood")
    x, material = rng.uniform(0, 10, 8000), rng.choice([*map(category_code, materials)], 8000)
    chance = np.where((x < 5) & (material == category_code("glass")), 0.2, 0.8)
    held = (rng.random(8000) < chance)[:, None].astype(float)
    predicted = predicted and np.full((8000, 1), predicted)
    columns = ["material", "x"], np.column_stack([material, x]), ["held"], held, predicted
    return Roles(*columns, [], None, None, [], categories={"material": materials}, outcome=True)


@pytest.mark.parametrize(("predicted", "expected"), [(None, 80), (0.7, 70)])
def test_outcomes_are_rates_beside_the_expected_ones(text, predicted, expected):
    where = Region.interval("x", -np.inf, 5).intersection(Region.among("material", ["glass"]))
    words = text(
        write_scan_report, "t.csv", grasps(predicted), [sized("events", {"held": 0.2}, where)], {}
    )
    bars = re.findall(r"\|(\w+)\|([\d.]+)%; ([\d.]+)% expected", words)
    assert [name for name, _, _ in bars] == ["glass", "wood", "inside", "outside"]
    rates = np.array([bar[1:] for bar in bars], float)
    assert rates == pytest.approx(np.array([(20, expected), (80, expected)] * 2), abs=2)
    assert "Noise" not in words


def test_outcomes_with_no_rim_are_not_called_residuals(text):
    assert "outcomes more or less frequent" in text(
        write_scan_report, "t.csv", grasps(None), [], {}
    )


def test_a_table_whose_residual_wanders_is_not_green(text):
    words = text(write_scan_report, "t.csv", grasps(None), [], {}, "But it wanders.")
    assert "No verdict" in words and "But it wanders." in words
