from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning.findings import finding, region, sized
from ruamel.yaml import YAML

from rim_detector.detect.rim import Stage
from rim_detector.errors import RimError
from rim_detector.planning.masks import Grid, keepout_mask, speed_mask
from rim_detector.region import Region
from rim_detector.settings.masks import MaskSettings

MAP = Grid("map", 0.05, 200, 120, x=-3.0, y=-2.0)
DEFAULTS = MaskSettings()


def nav2_reads(mask, x, y):
    """The cell under a point as a costmap filter finds it: the origin's rotation is not used."""
    i = int(np.floor((x - mask.grid.x) / mask.grid.resolution))
    j = int(np.floor((y - mask.grid.y) / mask.grid.resolution))
    on_mask = 0 <= i < mask.grid.width and 0 <= j < mask.grid.height
    return int(mask.cells[j, i]) if on_mask else None


def documented_info(server):
    """The CostmapFilterInfo that the manual tells users to publish."""
    page = (Path(__file__).parents[2] / "docs" / "planners.md").read_text("utf-8")
    block = next(part for part in page.split("```") if f"\n{server}:" in part)
    info = YAML(typ="safe").load(block.removeprefix("yaml"))[server]["ros__parameters"]
    return info["type"], info["base"], info["multiplier"]


def test_keepout_is_costly_but_not_lethal_and_leaves_the_rest_alone():
    mask = keepout_mask([finding()], MAP, DEFAULTS)
    assert (mask.grid, mask.cells.dtype, mask.cells.shape) == (MAP, np.int8, (120, 200))
    assert documented_info("rim_keepout_info") == (0, 0, 1)
    assert 200 < nav2_reads(mask, 2, 1) * 254 / 100 < 253
    assert nav2_reads(mask, 1, 2) == -1


@pytest.mark.parametrize("kind", ["spread", "delay", "events"])
@pytest.mark.parametrize("paint", [keepout_mask, speed_mask])
def test_a_place_with_no_shift_is_masked_all_the_same(kind, paint):
    on_carpet = region().intersection(Region.among("floor", ["carpet"]))
    mask = paint([sized(kind, {"stall": 1.0}, on_carpet)], MAP, DEFAULTS)
    assert nav2_reads(mask, 2, 1) > 0
    assert (mask.cells == paint([finding()], MAP, DEFAULTS).cells).all()


@pytest.mark.parametrize("percent", [1, 50, 99])
def test_speed_limit_is_never_read_as_unlimited(percent):
    mask = speed_mask([finding()], MAP, MaskSettings(speed_limit=percent))
    kind, base, multiplier = documented_info("rim_speed_info")
    assert kind == 1
    assert base + multiplier * nav2_reads(mask, 2, 1) == percent
    assert set(np.unique(mask.cells)) == {0, 100 - percent}


@given(st.floats(0.01, 2), st.floats(0.01, 2), st.floats(0, np.pi), st.floats(0, 0.6))
def test_the_margin_is_kept_all_round_and_no_more(a, b, angle, margin):
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [a, b]
    place, grid = region(shape=axes @ axes.T), Grid("map", 0.1, 60, 60, -1.0, -2.0)
    marked = keepout_mask([finding(place)], grid, MaskSettings(margin=margin)).cells.ravel() > 0

    j, i = np.indices((60, 60)).reshape(2, -1)
    centers = np.column_stack([-1 + 0.1 * (i + 0.5), -2 + 0.1 * (j + 0.5)])
    turn = np.linspace(0, 2 * np.pi, 400)
    edge = place.center + np.column_stack([np.cos(turn), np.sin(turn)]) @ axes.T
    distance = np.linalg.norm(centers[:, None] - edge, axis=2).min(axis=1)
    distance[place.contains(centers, ["x", "y"])] = 0
    assert marked[distance < margin + 0.07].all()
    assert not marked[distance > margin + 0.12].any()


@pytest.mark.parametrize("yaw", [0.3, np.pi / 2, -2.0])
def test_a_rotated_map_is_covered_where_nav2_looks(yaw):
    grid = replace(MAP, yaw=yaw)
    origin = grid.x + 1j * grid.y
    spot = origin + (8 + 4j) * np.exp(1j * yaw)
    mask = speed_mask([finding(region(center=(spot.real, spot.imag)))], grid, DEFAULTS)
    assert mask.grid.yaw == 0
    assert nav2_reads(mask, spot.real, spot.imag) == 50
    for corner in (0.01 + 0.01j, 9.99 + 0.01j, 0.01 + 5.99j, 9.99 + 5.99j):
        for point in (origin + corner, origin + corner * np.exp(1j * yaw)):
            assert nav2_reads(mask, point.real, point.imag) is not None


@pytest.mark.parametrize(
    "unfit",
    [
        finding(stage=Stage.CANDIDATE),
        finding(stage=Stage.RETIRED),
        finding(frame_id="odom"),
        finding(region(["cmd_vx", "cmd_wz"]), spots=np.array([[2.0, 1.0]])),
        finding(Region.everywhere()),
        finding(region(center=(500, 1))),
    ],
)
def test_only_confirmed_places_on_the_map_reach_a_mask(unfit):
    assert (keepout_mask([unfit], MAP, DEFAULTS).cells == -1).all()
    assert not speed_mask([unfit], MAP, DEFAULTS).cells.any()


def test_a_place_with_a_heading_marks_its_shadow():
    shape = [[1, 0, 0.9], [0, 0.25, 0], [0.9, 0, 1]]
    mask = keepout_mask([finding(region(["x", "y", "yaw"], [2, 1, 0], shape))], MAP, DEFAULTS)
    assert (mask.cells == keepout_mask([finding()], MAP, DEFAULTS).cells).all()


def test_an_open_side_runs_to_the_edge_of_the_map():
    mask = keepout_mask([finding(region(open_side=[1, 0]))], MAP, DEFAULTS)
    assert [nav2_reads(mask, x, y) for x, y in [(6.9, 1), (0, 1), (6.9, 3)]] == [90, -1, -1]


@pytest.mark.parametrize(
    "change", [{"resolution": 0.0}, {"width": 0}, {"x": np.nan}, {"width": 2**31, "height": 2**31}]
)
def test_unusable_maps_are_refused(change):
    with pytest.raises(RimError):
        keepout_mask([], replace(MAP, **change), DEFAULTS)
