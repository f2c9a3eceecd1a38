"""The fleet's page answers its three questions, and is green only if all could be seen."""

import re
from dataclasses import replace

import numpy as np
import pytest
from fleet.results import DAY, FAULT, START, sound, troubled
from offline.report_runs import dotted

from rim_detector.detect.draw import CALM, ORANGE
from rim_detector.fleet import charts
from rim_detector.fleet.page import write_fleet_report
from rim_detector.fleet.result import Blame, Change, Fleet, Robot
from rim_detector.observations import State
from rim_detector.offline.report.chart import Chart

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture
def page(tmp_path, quick_charts):
    """Writes a page, and returns its tone and the words of each section."""

    def write(fleet):
        write_fleet_report(tmp_path / "page.html", "fleet", fleet)
        html = (tmp_path / "page.html").read_text("utf-8")
        sections = re.findall(r'(?s)<section id="(\w+)"[^>]*>(.*?)</section>', html)
        words = {name: " ".join(re.sub("<[^>]*>", " ", one).split()) for name, one in sections}
        return re.search(r'id="verdict" class="(\w+)"', html)[1], words

    return write


def test_the_verdict_answers_all_three_questions(page):
    tone, words = page(troubled())
    assert tone == "found"
    for answer in ("1 bad place, 1 bad robot, 1 shared RIM, 4 changes", "hall : 1 place"):
        assert answer in words["verdict"]
    assert f"r0 : {FAULT.description}" in words["verdict"]
    assert "slower at the door The floor · on r0, r1, r2 · since 2027-01-20" in words["places"]
    assert "RIM 2, ended" in words["places"]
    assert re.search("r0 .*a wheel falls short.* r1 .* r2 ", words["robots"])
    assert "2027-01-20 08:00 UTC Release , RIM 4 : commands act later" in words["changes"]
    assert "r0/monday.mcap it has no odometry" in words["skipped"]


@pytest.mark.parametrize(("blame", "headline"), [(Blame.ROBOT, "robot"), (Blame.UNCLEAR, "place")])
def test_a_place_on_one_robot_counts_once(page, blame, headline):
    fleet, place = sound(2, days=1), replace(troubled().rims[0], blame=blame, robots=("r0",))
    robots = replace(fleet.robots[0], rims=(1,)), fleet.robots[1]
    assert (
        f"! 1 bad {headline} Which"
        in page(replace(fleet, rims=(place,), robots=robots))[1]["verdict"]
    )


def test_a_floor_that_is_known_by_its_pitch_blames_no_robot(page):
    ramp = replace(troubled().rims[3], blame=Blame.FLOOR)
    _, words = page(replace(sound(days=1), rims=(ramp,)))
    assert "1 other floor RIM" in words["verdict"] and "None stands out" in words["verdict"]
    assert "RIM 4" in words["places"] and "RIM 4" not in words["robots"]


def test_a_fault_that_was_mended_is_told(page):
    repair = Change("repair", START, "no longer: it veers", ("r0",))
    tone, words = page(replace(sound(1, days=1), changes=(repair,)))
    assert tone == "found" and "Repair : no longer: it veers" in words["changes"]


def test_only_a_fleet_that_was_watched_is_green(page):
    fleet = sound(1, days=1)
    assert page(fleet)[0] == "clear"
    blind = Robot("r9", 0.0, State.BLIND, "it has no run")
    tone, words = page(replace(fleet, state=State.BLIND, robots=(*fleet.robots, blind)))
    assert tone == "unseen" and "No verdict on r9" in words["verdict"]
    for robots in ((), (blind,)):
        tone, words = page(Fleet(State.BLIND, "no run could be read", robots=robots))
        assert tone == "unseen" and words["verdict"].count("Unknown") == 3
        assert "found" not in " ".join(words.values())


@pytest.mark.parametrize(("start", "scale"), [(START, DAY), (0.0, 1.0)])
def test_the_timeline_turns_where_a_place_began(monkeypatch, start, scale):
    monkeypatch.setattr(Chart, "finish", lambda chart, *_: chart)
    chart = charts.timeline(troubled(start=start))
    row = chart.y.texts.index("RIM 1")

    def days(colour):
        time, rows = dotted(chart.ax, colour).T
        return {*np.round((time[np.round(rows) == row] * scale - start) / DAY)}

    assert days(ORANGE) == {5, 6, 7, 8, 9} and days(CALM) >= {0, 1, 2, 3, 4}


def test_the_map_shows_where_robots_drove_and_each_place(monkeypatch):
    monkeypatch.setattr(Chart, "finish", lambda chart, *_: chart)
    fleet = troubled()
    (site,) = fleet.sites
    chart = charts.site_map(site, fleet.places(site))
    assert [text for _, _, text in chart.labels] == ["1", "2"]
    assert [label[:2] for label in chart.labels] == pytest.approx(
        np.array([(6.5, 5), (12.5, 9)]), abs=0.05
    )
    (image,) = chart.ax.images
    left, _, bottom, _ = image.get_extent()
    j, i = np.nonzero(~image.get_array().mask)
    drawn = {*zip(left + i / 2 + 0.25, bottom + j / 2 + 0.25, strict=True)}
    assert drawn == {*map(tuple, site.cells[:, :2])}
