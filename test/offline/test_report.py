import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace as Namespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from offline.report_runs import CORRIDOR, LEFT_TURNS, SCHEMA, in_walls, laps, made_up
from planning.findings import finding, region

from rim_detector.detect.draw import Axis, outline
from rim_detector.detect.rim import Stage
from rim_detector.errors import RimError
from rim_detector.observations import State, Status
from rim_detector.offline.report import sample
from rim_detector.offline.report.chart import Chart
from rim_detector.offline.report.floor import floor_chart
from rim_detector.offline.report.page import check_output
from rim_detector.offline.report.picture import write_picture
from rim_detector.offline.report.replay import survey, write_replay_report
from rim_detector.region import Region
from rim_detector.settings import Settings

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def page(tmp_path, quick_charts):
    def write(replay):
        write_replay_report(tmp_path / "page.html", replay)
        html = re.sub('base64,[^"]*', "", (tmp_path / "page.html").read_text(encoding="utf-8"))
        assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", html)
        return html

    return write


def tone(html):
    return re.search(r'id="verdict" class="(\w+)"', html)[1]


def test_a_page_tells_all_about_a_rim(page):
    status = Status(State.WATCHING, "", ("12 spikes in wz",))
    settings = Settings().updated({"detect.buffer_duration": 123})
    run = made_up([replace(CORRIDOR, rivals=(("time",),))], status=status, settings=settings)
    html = page(run)
    passes = [f"<td>{start:.1f} s</td><td>{end:.1f} s</td>" for start, end in run.spans[1]]
    assert len(passes) == 3
    parts = [
        "The model is wrong in 1 region",
        CORRIDOR.description,
        ">RIM 1</text>",
        "The region in x and y",
        "inside, median −0.05 m/s",
        *passes,
        "<li>time</li>",
        "Yaw rate reaches 0.88",
        "12 spikes in wz",
        "<td>123.0 s</td>",
    ]
    places = [html.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize("state", State)
@pytest.mark.parametrize("batches", [None, []])
def test_only_a_watched_run_looks_healthy(page, state, batches):
    html = page(made_up(state=state, batches=batches))
    assert tone(html) == ("clear" if state is State.WATCHING else "unseen")
    assert ("No RIM found" in html) == (state is State.WATCHING)
    assert ("only echoes the command" in html) == (state is not State.WATCHING)


def test_findings_do_not_hide_that_a_run_ended_blind(page):
    assert "ended blind: odometry only echoes" in page(made_up([CORRIDOR], State.BLIND))


def test_a_retired_rim_is_told_as_past(page):
    html = page(made_up([replace(CORRIDOR, stage=Stage.RETIRED, retired_at=150.0)]))
    assert "The model was wrong in 1 region" in html
    assert "150.0 s" in html


@pytest.mark.parametrize(
    "where",
    [
        LEFT_TURNS.region,
        Region.everywhere(),
        region(["time"], [100], [400]),
        region(["yaw"], [3.1], [0.3]),
        region(["cmd_wz", "yaw", "time"], [0, 3, 90], np.diag([1, 1, 900]), [0, 0, 1]),
        region(["never_recorded"], [0], [1]),
    ],
    ids=lambda where: ",".join(where.features),
)
def test_a_rim_in_other_features_is_never_drawn_as_a_place(page, where):
    html = page(made_up([finding(where)]))
    assert 'id="rim-1"' in html
    assert ">RIM 1</text>" not in html
    assert all(re.search(f"The region[^<]* {name}", html) for name in where.features)


def test_a_place_that_reaches_beyond_the_map_has_its_label(page):
    assert ">RIM 1</text>" in page(made_up([finding(region(center=(0, 4), shape=4 * np.eye(2)))]))


def test_a_place_is_not_drawn_over_another_frame(page):
    moved = replace(SCHEMA, frame_epoch=1)
    html = page(made_up([CORRIDOR], batches=[*laps(1), *laps(2, moved, start=1)]))
    assert ">RIM 1</text>" not in html
    assert "The frame changed" in html


def test_a_run_without_positions_or_evidence_still_has_a_page(page):
    lost = [replace(b, context=b.context * np.nan, valid=~b.valid) for b in laps(1)]
    html = page(made_up(state=State.BLIND, batches=lost))
    assert "0% of its samples could be judged" in html
    assert "<svg" not in html  # an empty timeline would pass for a flat one


def test_size_and_memory_do_not_grow_with_the_run(page, monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 10_000)
    sizes, peaks = [], []
    for minutes in (30, 240):
        run = made_up([CORRIDOR], batches=list(laps(minutes)))
        tracemalloc.start()
        survey(run)  # the charts see only this sample
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        html = page(run)
        sizes.append(len(html))
        assert re.search(r"inside, median −0\.0(49|5|51) m/s", html)
    assert sizes[1] < 1.6 * sizes[0] < 500_000
    assert peaks[1] < 1.5 * peaks[0]


def test_smoothing_skips_what_is_not_valid():
    (batch,) = laps(1)
    batch.valid[::7], batch.residual[::7] = False, 125.0
    smoothed = sample.sample_run([batch], []).residual[:, 0]
    assert np.isnan(smoothed[::7]).all()
    for row in (1, 500, 1199):
        near = (np.abs(batch.time - batch.time[row] + 1e-9) < 0.25) & batch.valid[:, 0]
        assert smoothed[row] == pytest.approx(batch.residual[near, 0].mean(), abs=0.003)


@pytest.mark.parametrize("open_side", [[0, 0], [1, 0], [-1, 1]])
def test_an_outline_follows_the_edge_of_a_small_region(open_side):
    where = region(shape=[[4e6, 1.5], [1.5, 1e-6]], open_side=open_side)
    reach = (3 if any(open_side) else 1000) * np.sqrt(np.diag(where.shape))
    axes = [*map(Axis, where.features, where.center - reach, where.center + reach)]
    chart = Chart(*axes)
    outline(chart.ax, finding(where), where.features, axes)
    edge = chart.ax.collections[0].get_paths()[0].vertices
    assert len(edge) > 100
    assert where.radius_squared(edge) == pytest.approx(1, abs=0.05)


def test_the_users_matplotlibrc_changes_nothing(page):
    with matplotlib.rc_context({"text.usetex": True, "svg.image_inline": False}):
        assert ">RIM 1</text>" in page(made_up([CORRIDOR]))
        assert matplotlib.rcParams["text.usetex"]


def test_a_chart_keeps_nothing_of_the_one_before(page):
    pages = [page(run) for run in (made_up(), made_up([CORRIDOR]), made_up())]
    first, _, again = (re.sub(r"[pm][0-9a-f]{10}", "", one) for one in pages)
    assert first == again


def test_only_a_page_imports_matplotlib():
    light = "offline.replay", "offline.gate.rims", "offline.report.page", "cli.replay", "cli.scan"
    code = "".join(f"import rim_detector.{name}\n" for name in light)
    code += "import sys; assert not {'matplotlib', 'jinja2'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_walls_lie_where_a_rotated_map_puts_them():
    cells = np.zeros((20, 30), np.int8)
    cells[4, 10:12] = 100
    quarter_turn = Namespace(x=0, y=0, z=0.5**0.5, w=0.5**0.5)
    origin = Namespace(position=Namespace(x=3, y=-5), orientation=quarter_turn)
    info = Namespace(resolution=0.5, width=30, height=20, origin=origin)
    grid = Namespace(info=info, data=cells.ravel())
    chart = floor_chart(sample.sample_run(laps(1), []), [], ("x", "y"), 0, grid)
    assert in_walls(chart.ax, [(0.95, 0.05), (0.55, 0.95)]).all()
    assert not in_walls(chart.ax, [(1.05, 0.5), (0.45, 0.5), (0.75, -0.05), (0.75, 1.05)]).any()


def test_the_picture_stands_alone(tmp_path):
    words = "costs $^$ <b>"
    write_picture(tmp_path / "run.svg", made_up([replace(CORRIDOR, description=words)]))
    root = ElementTree.parse(tmp_path / "run.svg").getroot()
    assert root.tag == "{http://www.w3.org/2000/svg}svg"
    assert words in "".join(root.itertext())
    with pytest.raises(RimError, match="no positions"):
        write_picture(tmp_path / "none.svg", made_up(batches=[]))


def test_a_report_replaces_only_a_report(tmp_path):
    own = '<!doctype html>\n<html lang="en"><head><title>Notes on rim-detector replay</title>'
    for name in ("mine.html", "run.db3"):
        (tmp_path / name).write_text(own)
    run = made_up(batches=[], name="<größe>\n\udcff.mcap")
    for name in ("table.html", "old.html"):
        write_replay_report(tmp_path / name, run)
    check_output(tmp_path / "old.html", tmp_path / "table.html", None)
    check_output(tmp_path / "new" / "page.html")
    for name in ("mine.html", "table.html", "run.db3", "run.db3/page.html", "."):
        with pytest.raises(RimError):
            check_output(tmp_path / name, tmp_path / "table.html")
    with pytest.raises(RimError, match="not a rim-detector report"):
        write_replay_report(tmp_path / "mine.html", run)
    assert (tmp_path / "mine.html").read_text() == own
