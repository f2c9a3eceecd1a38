"""The MCAP of a replay, and the page of a live run."""

from dataclasses import replace

import numpy as np
import pytest
from offline.report_runs import CORRIDOR, LATE, LEFT_TURNS, ON_CARPET, STALLS, SWINGS, laps, made_up
from planning.findings import finding
from rosbags.highlevel import AnyReader

from rim_detector.errors import RimError
from rim_detector.observations import State, Status
from rim_detector.offline.mcap import write_mcap
from rim_detector.offline.report.live import write_live_report
from rim_detector.region import Region
from rim_detector.settings import Settings
from rim_detector.sim.bag import START, write_bag
from rim_detector.sim.office import Scenario, simulate


def values(entry):
    return {pair.key: pair.value for pair in entry.values}


def test_the_mcap_is_on_the_bags_clock_and_replaces_only_its_like(tmp_path):
    bag, path, (batch,) = tmp_path / "bag", tmp_path / "found.mcap", laps(1)
    write_bag(bag, simulate(Scenario(duration=2)), topics=["odom"])
    batch.valid[:10, 1] = False
    spotted = replace(LEFT_TURNS, spots=np.ones((3, 2)), confirmed_at=9.0, retired_at=40.0)
    replay = made_up([CORRIDOR, spotted], batches=[batch], name=bag)
    write_mcap(path, made_up(batches=[], name=bag))
    write_mcap(path, replay)
    topics = {}
    with AnyReader([path]) as reader:
        for connection, time, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, []).append((time / 1e9 - START, message))

    times, residuals = zip(*topics["/rim/residuals"], strict=True)
    np.testing.assert_allclose(times, batch.time, atol=1e-5)
    plotted = [float(values(one.status[0])["residual"]) for one in residuals]
    np.testing.assert_allclose(plotted, batch.residual[:, 0], rtol=1e-6)
    assert [[one.name for one in residuals[row].status] for row in (0, 10)] == [
        ["vx"],
        ["vx", "wz"],
    ]

    first, *_, last = (message.markers for _, message in topics["/rim/markers"])
    assert [one.ns for one in first] == ["", "regions", "labels", "spots", "labels"]
    assert (len(last), last[1].pose.position.x, last[1].header.stamp.sec) == (3, 4, START + 60)
    inside = [t for t, one in topics["/rim/findings"] if values(one.status[1])["inside"] == "1"]
    ((start, end),) = replay.spans[1]
    assert inside[0] == pytest.approx(start, abs=1e-4) and end - 1 <= inside[-1] < end

    recording = next(bag.glob("*.mcap")).replace(tmp_path / "recording.mcap")
    for wrong in (recording, bag / "found.mcap", tmp_path / "found.txt"):
        with pytest.raises(RimError, match=wrong.name):
            write_mcap(wrong, replay)


def test_a_live_page_is_red_for_rims_that_its_rows_do_not_show(tmp_path, quick_charts):
    def page(batches, rims, state=State.WATCHING):
        write_live_report(
            tmp_path / "a.html", "/r1", batches, rims, Status(state, "so"), Settings()
        )
        return (tmp_path / "a.html").read_text()

    (batch,) = laps(1, start=START // 60)
    episode = finding(Region.interval("time", batch.time[0] + 50, np.inf), id=6)
    rims = [CORRIDOR, STALLS, SWINGS, LATE, ON_CARPET, episode]
    whole = page([batch], rims)
    assert "wrong in 6 regions" in whole and "<td>50.0 s</td>" in whole
    assert "wrong in 6 regions" in page([batch[:3]], rims)
    assert "wrong in 6 regions" in page([], rims, State.WAITING)
    assert 'class="clear"' in page([batch], [])
    assert 'class="unseen"' in page([], [], State.WAITING)
