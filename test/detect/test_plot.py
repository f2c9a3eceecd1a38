"""A RIM's picture shows its region where it is."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from offline.report_runs import dotted

from rim_detector.detect.draw import GREY, ORANGE
from rim_detector.detect.rim import Kind, Rim, Stage
from rim_detector.errors import RimError
from rim_detector.region import Region

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

RNG = np.random.default_rng(0)
CONTEXT = {name: RNG.uniform(-3, 3, 200) for name in ("x", "y", "yaw")}
CONTEXT |= {"tool": RNG.choice(["$^$", "saw"], 200), "time": 1.8e9 + np.arange(200.0)}
CONTEXT["y"][0] = np.nan
RESIDUALS = {"quiet": RNG.normal(size=200), "loud": RNG.normal(size=200)}
X = Region.interval("x", 1, 2)
PLACE = X.intersection(Region.interval("y", -2, 0))
YAW = replace(Region.interval("yaw", 2.5, 4), angular=np.array([True]))
TOOL = Region.among("tool", ["$^$"])
LATE = Region.interval("time", 1.8e9 + 100, np.inf)


def rim(region, kind=Kind.SHIFT, **more):
    figures = {"shift": np.array([0.1, 2]), "shift_sd": np.ones(2), "size": {"loud": 3.0}}
    words = {"residuals": (*RESIDUALS,), "description": "costs $^$"}
    return Rim(1, Stage.CONFIRMED, region, kind=kind, **figures, **words, **more)


def drawn(rim, *rows, **options):
    ax = Figure((3, 2), 30).subplots()
    assert rim.plot(*rows, ax=ax, **options) is ax
    return ax


def shows(ax, colour, x, y):
    """Whether the dots of a colour lie at these points, and cover them all."""
    apart = np.abs(dotted(ax, colour)[:, None] - np.column_stack([x, y])).max(axis=2)
    return apart.min(axis=1).max() < 0.01 and apart.min(axis=0).max() < 0.2


def shaded(ax, x, y=0.5):
    return any(path.contains_point((x, y)) for path in ax.collections[0].get_paths())


@pytest.mark.parametrize(
    ("region", "kind"),
    [
        (Region.everywhere(), Kind.SHIFT),
        (Region.everywhere(), Kind.DELAY),
        (LATE, Kind.SPREAD),
        (TOOL, Kind.EVENTS),
        (X.intersection(TOOL), Kind.DELAY),
        (PLACE.intersection(YAW), Kind.EVENTS),
    ],
)
def test_every_kind_and_shape_renders_with_rows_and_without(region, kind, tmp_path):
    for rows in ((), (CONTEXT, RESIDUALS)):
        ax = drawn(rim(region, kind), *rows)
        ax.figure.savefig(tmp_path / "rim.png")
        assert ax.has_data() and "costs" in ax.get_title()


def test_a_range_is_shaded_under_the_clearest_residual():
    ax = drawn(rim(X), CONTEXT, RESIDUALS)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "loud")
    assert [shaded(ax, x) for x in (0.9, 1.1, 1.9, 2.1)] == [False, True, True, False]
    inside = np.abs(CONTEXT["x"] - 1.5) < 0.5
    assert shows(ax, ORANGE, CONTEXT["x"][inside], RESIDUALS["loud"][inside])
    assert shows(ax, GREY, CONTEXT["x"][~inside], RESIDUALS["loud"][~inside])


def test_angles_wrap_and_every_spell_is_shaded():
    ax = drawn(rim(YAW))
    assert [shaded(ax, x) for x in (-3, 0, 3)] == [True, False, True]
    spells = Region.interval("time", 0, 10), Region.interval("time", 20, 30)
    ax = drawn(rim(spells[-1], spells=spells))
    assert [shaded(ax, x) for x in (5, 15, 25)] == [True, False, True]


def test_a_place_is_outlined_and_rows_outside_in_a_third_feature_are_grey():
    ax = drawn(rim(PLACE.intersection(TOOL)), CONTEXT, RESIDUALS)
    assert shaded(ax, 1.5, -1.8) and not shaded(ax, 1.9, -1.8)
    saw = (CONTEXT["tool"] == "saw") & np.isfinite(CONTEXT["y"])
    (faint,) = (one.get_color() for one in ax.lines if one.get_label() == "outside in tool")
    assert shows(ax, faint, CONTEXT["x"][saw], CONTEXT["y"][saw])


def test_arrays_are_read_in_the_order_of_the_search():
    late = rim(LATE, feature_names=("x", "time"))
    residuals = np.column_stack([*RESIDUALS.values()])
    ax = drawn(late, CONTEXT["x"], residuals, times=CONTEXT["time"], features="x", residual="quiet")
    inside = LATE.contains(CONTEXT["time"][:, None], ["time"])
    assert shows(ax, ORANGE, CONTEXT["x"][inside], RESIDUALS["quiet"][inside])


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (({"y": [1]},), {}, "lacks the columns"),
        ((CONTEXT, [1, 2]), {}, "residuals"),
        ((None, RESIDUALS), {}, "need a context"),
        ((CONTEXT,), {"features": ["z"]}, "one or two of"),
        ((CONTEXT, RESIDUALS), {"residual": "z"}, "must be one of"),
    ],
)
def test_bad_arguments_are_named(rows, options, message):
    with pytest.raises(RimError, match=message):
        drawn(rim(X), *rows, **options)
