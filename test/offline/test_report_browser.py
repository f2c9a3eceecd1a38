"""Pages as a real browser lays them out."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest
from fleet.results import troubled
from offline.report_runs import (
    CORRIDOR,
    HOSTILE,
    LATE,
    LEFT_TURNS,
    ON_CARPET,
    STALLS,
    SWINGS,
    dotted,
    in_walls,
    made_up,
    troubled_laps,
)
from planning.findings import finding, region

from rim_detector.cli import main
from rim_detector.detect.draw import CALM, RAMP
from rim_detector.fleet.page import write_fleet_report
from rim_detector.observations import State, Status
from rim_detector.offline.replay import replay
from rim_detector.offline.report.floor import floor_chart
from rim_detector.offline.report.replay import last_map, survey, write_replay_report
from rim_detector.region import PLACE
from rim_detector.settings import Settings

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")

PAGES = ("found", "clear", "blind", "hostile", "kinds", "bag", "fleet")
WIDTHS = (360, 1200)
MEASURE = """
onload = () => document.body.textContent = JSON.stringify(Object.fromEntries(
  [...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, all = query => [...page.querySelectorAll(query)];
    const box = element => element.getBoundingClientRect();
    const texts = all("svg text").filter(text => text.checkVisibility());
    const meet = (a, b) => a.left < b.right && b.left < a.right
      && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
    const boxes = texts.map(box);
    return [frame.name, {
      text: page.body.innerText,
      title: page.title,
      tags: [...new Set(all("*").map(element => element.localName))],
      loads: frame.contentWindow.performance.getEntriesByType("resource").length,
      deadLinks: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
      verdictBottom: box(page.querySelector("h1")).bottom,
      verdictColour: getComputedStyle(page.querySelector("#verdict")).borderColor,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      smallestText: Math.min(...boxes.map(one => one.height)),
      clipped: texts.filter((_, i) => boxes[i].left < 0).map(text => text.textContent),
      overlaps: texts.filter((_, i) => boxes.slice(0, i).some(other => meet(boxes[i], other)))
        .map(text => text.textContent),
    }];
  })));
"""


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    bag = tmp_path_factory.mktemp("bag") / "run.mcap"
    assert main(["simulate", "-o", str(bag), "--fault", "corridor", "--duration", "120"]) == 0
    return replay(bag, Settings())


@pytest.fixture(scope="module")
def seen(tmp_path_factory, simulated):
    folder = tmp_path_factory.mktemp("pages")
    named = finding(region([HOSTILE], [3], [1]), description=HOSTILE, rivals=((HOSTILE,),), id=3)
    runs = {
        "found": made_up([CORRIDOR, replace(LEFT_TURNS, anomaly=1.0)]),
        "kinds": made_up([CORRIDOR, STALLS, SWINGS, LATE, ON_CARPET], batches=[*troubled_laps(2)]),
        "bag": simulated,
        "clear": made_up(),
        "blind": made_up(state=State.BLIND),
        "hostile": made_up(
            [named],
            name="<b>&amp;.mcap",
            status=Status(State.BLIND, HOSTILE, (HOSTILE,), {HOSTILE: HOSTILE}),
            topics={"odometry": HOSTILE},
        ),
    }
    for name, run in runs.items():
        write_replay_report(folder / f"{name}.html", run)
    write_fleet_report(folder / "fleet.html", HOSTILE, troubled(200, 4, name=HOSTILE + "{}"))

    pages = {name: html.escape((folder / f"{name}.html").read_text("utf-8")) for name in PAGES}
    frames = [
        f'<iframe name="{name} {width}" width={width} height=800 srcdoc="{page}"></iframe>'
        for name, page in pages.items()
        for width in WIDTHS
    ]
    harness = folder / "harness.html"
    harness.write_text(
        f"<!doctype html><meta charset=utf-8><script>{MEASURE}</script>{''.join(frames)}", "utf-8"
    )
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    command = [CHROMIUM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", *quiet]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder / 'profile'}"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--dump-dom", harness.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=300).stdout.decode()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_readable_and_needs_nothing_else(seen, name, width):
    page = seen[f"{name} {width}"]
    assert 0 < page["verdictBottom"] < 250
    assert page["smallestText"] >= 12
    assert (page["overflow"], page["clipped"], page["overlaps"]) == (0, [], [])
    assert (page["loads"], page["deadLinks"]) == (0, 0)
    assert not {"script", "img", "iframe"} & {*page["tags"]}


def test_names_stay_text(seen):
    assert seen["hostile 1200"]["text"].count(HOSTILE) >= 5
    assert seen["fleet 1200"]["text"].count(HOSTILE) >= 5
    assert seen["hostile 1200"]["title"].startswith("<b>&amp;.mcap")


def test_each_verdict_has_its_own_colour(seen):
    assert len({seen[f"{name} 1200"]["verdictColour"] for name in ("found", "clear", "blind")}) == 3


def test_the_ellipse_holds_the_strong_residuals_and_the_path_keeps_off_the_walls(simulated):
    sample, (card,) = survey(simulated)
    ax = floor_chart(sample, [card], PLACE, card.view.axis, last_map(simulated, sample)).ax
    edge = ax.collections[0].get_paths()[0]
    assert edge.contains_points(dotted(ax, RAMP[0], RAMP[-1])).mean() > 0.8
    path = dotted(ax, CALM)
    assert len(path) > 100 and not in_walls(ax, path).any()
