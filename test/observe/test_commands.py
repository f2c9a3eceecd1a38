"""The command is the topic that the odometry follows."""

import copy
import json

import pytest
from observe import robot
from observe.robot import START, events, merged
from observe.test_bags import write
from observe.test_topics import graph

from rim_detector.observations import Observations, State
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import command_role, pick_topics
from rim_detector.settings import Settings


def offered(name, factor=1.0, start=0.0, end=99.0, only_then=False):
    """What the base obeyed, with the speed scaled for a while."""
    stream = []
    for role, message, time in events():
        then = start <= time - START < end
        if role == "command" and (then or not only_then):
            message.linear.x *= factor if then else 1.0
            stream.append((command_role(name), message, time))
    return stream


def estimate(name, delay):
    return [
        (command_role(name), copy.deepcopy(message.twist.twist), START + time + delay)
        for message, time in robot.odometry(events())
    ]


def watch(*topics):
    observer = Observer(Settings(), robot.model())
    observer.aligner.choice.offer([topic[0][0].split()[1] for topic in topics])
    stream = merged(robot.without(events(), "command"), *topics)
    return Observations.concatenate(robot.feed(observer, stream)), observer


@pytest.mark.parametrize("factor", [2.0, 1.2, 0.5])
@pytest.mark.parametrize("names", [("/cmd_vel", "/out"), ("/a", "/b")])
def test_topics_that_differ_only_at_a_door(names, factor):
    rows, observer = watch(offered(names[0], factor, 25, 31), offered(names[1]))
    assert observer.aligner.choice.topic == names[1]
    robot.assert_healthy(rows, least=0.7)


def test_a_joystick_is_not_taken_for_the_multiplexer():
    joystick = offered("/joy", 1, 20, 30, only_then=True)
    rows, observer = watch(offered("/cmd_vel", 2, 20, 30), joystick, offered("/out"))
    assert observer.aligner.choice.topic == "/out"
    robot.assert_healthy(rows, least=0.6)


@pytest.mark.parametrize("delay", [-0.002, 0.002, 0.1])
@pytest.mark.parametrize("name", ["/twist", "/cmd_vel"])
def test_an_estimate_is_never_the_command(name, delay):
    _, observer = watch(estimate(name, delay), offered("/setpoint"))
    assert observer.aligner.choice.passed_over() == {name: "it measures the motion"}


def test_an_estimate_alone_is_no_command():
    rows, observer = watch(estimate("/twist", 0.002))
    assert observer.overall().state == State.WAITING
    assert not rows.valid.any()


def test_a_topic_may_appear_late():
    observer, first = Observer(Settings(), robot.model()), offered("/cmd_vel", 2, 25, 31)
    stream = merged(robot.without(events(), "command"), first, offered("/out"))
    observer.aligner.choice.offer(["/cmd_vel"])
    robot.feed(observer, stream[:600])
    observer.aligner.choice.offer(["/cmd_vel", "/out"])
    robot.feed(observer, stream[600:])
    assert observer.aligner.choice.topic == "/out"


def test_a_bag_takes_the_followed_topic_and_names_the_others(tmp_path, cli):
    topics = {"/cmd_vel": offered("/cmd_vel", 2, 25, 31), "/out": offered("/out")}
    topics["/twist"] = estimate("/twist", 0.002)
    names = {command_role(name): name for name in topics} | {"odometry": "/odom"}
    stream = merged(robot.without(events(), "command"), *topics.values())
    result = json.loads(cli("check", write(tmp_path / "bag", stream, names=names), "--json")[1])
    assert (result["state"], result["topics"]["command"]["name"]) == ("watching", "/out")
    assert "passed over /cmd_vel (the odometry follows it less well)" in result["problems"][0]


def test_a_takeover_is_no_evidence_when_the_multiplexer_was_not_recorded(tmp_path, cli):
    topics = offered("/cmd_vel", 0.5, 25, 31), offered("/joy", 1, 25, 31, only_then=True)
    names = {command_role(name): name for name in ("/cmd_vel", "/joy")} | {"odometry": "/odom"}
    bag = write(tmp_path / "bag", merged(robot.without(events(), "command"), *topics), names=names)
    robot.model().save(tmp_path / "model.yaml")
    output = cli("replay", bag, "--model", tmp_path / "model.yaml")[1:]
    assert "no RIM" in output[0]
    assert "obeying another command topic" in "".join(output)


def test_every_stage_is_a_candidate_and_a_costmap_is_no_depth():
    stages = ["cmd_vel", "cmd_vel_out", "twist_mux/cmd_vel", "diff_drive_controller/cmd_vel"]
    others = " odom:Odometry diff_drive_controller/odom:Odometry localization/twist:Twist"
    others += " local_costmap/clearing_endpoints:PointCloud2 velodyne_points:PointCloud2"
    picks = pick_topics(graph(" ".join(f"{name}:Twist" for name in stages) + others), Settings())
    assert sorted(topic.name[1:] for topic in picks.commands) == sorted(stages)
    assert picks.topics["depth"].name == "/velodyne_points"
