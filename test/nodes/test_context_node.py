"""The context node in its own process, beside robots that publish in different ways."""

import math

import numpy as np
import pytest
from ackermann_msgs.msg import AckermannDriveStamped
from action_msgs.msg import GoalStatus, GoalStatusArray
from geometry_msgs.msg import TransformStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.qos import qos_profile_action_status_default, qos_profile_sensor_data
from rim_detector.msg import ObservationBatch
from sensor_msgs.msg import LaserScan, Temperature
from std_msgs.msg import Float32, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from rim_detector.nodes.base import LATCHED, every, header
from rim_detector.observe.batches import batch_observations
from rim_detector.region import category_code
from rim_detector.sim.office import Scenario
from scenarios.graph import Graph
from scenarios.live_robot import calibrated


def publish(graph, topic, make, qos=10):
    """Publish at 20 Hz while the probe spins. Returns a function that withdraws the topic."""
    publisher = graph.node.create_publisher(type(make()), topic, qos)
    timer = every(graph.node, 0.05, lambda: publisher.publish(make()))
    return lambda: (graph.node.destroy_timer(timer), graph.node.destroy_publisher(publisher))


def odometry(graph):
    message = Odometry(header=header(graph.node, "odom"))
    message.twist.twist.linear.x = 0.2
    return message


def command(kind, speed):
    message = kind()
    if kind is AckermannDriveStamped:
        message.drive.speed = speed
    else:
        getattr(message, "twist", message).linear.x = speed
    return lambda: message


def latest(batches, feature):
    """The newest value of a feature, or None."""
    rows = [batch for batch in batches if batch.time]
    if not rows:
        return None
    batch = batch_observations(rows[-1])
    return batch.context[-1, batch.schema.features.index(feature)]


def test_topics_are_found_late_whatever_their_type_and_qos(graph):
    batches = graph.listen(ObservationBatch, "rim/observations")
    graph.start("context_node", {"observe.extras": ["load=payload:data"]}, "-r", "odom:=wheels")
    graph.diagnostic("context_node", "waiting: no odometry")

    with Graph(graph.folder) as other:
        publish(other, "odom", lambda: odometry(other))
        publish(other, "cmd_vel", command(Twist, 9.0))
        graph.node.create_publisher(Float32, "payload", LATCHED).publish(Float32(data=12.0))
        publish(graph, "odom", Odometry)
        publish(graph, "wheels", lambda: odometry(graph), qos_profile_sensor_data)
        graph.diagnostic("context_node", "waiting: no command")

    withdraw = publish(graph, "cmd_vel_nav", command(Twist, 0.125))
    graph.until(lambda: latest(batches, "cmd_vx") == 0.125)
    assert latest(batches, "load") == 12
    assert graph.details("context_node")["odometry topic"] == f"{graph.namespace}/wheels"

    withdraw()
    withdraw = publish(graph, "cmd_vel", command(TwistStamped, 0.25), qos_profile_sensor_data)
    graph.until(lambda: latest(batches, "cmd_vx") == 0.25)
    withdraw()
    publish(graph, "ackermann_cmd", command(AckermannDriveStamped, 0.5))
    graph.until(lambda: latest(batches, "cmd_vx") == 0.5)
    numbers = [batch.sequence for batch in batches if batch.time]
    assert numbers == list(range(1, len(numbers) + 1))
    # The robot moved with no command while each topic was found, which may leave it blind a while.
    graph.until(lambda: batches[-1].state == "calibrating")


def test_static_transforms_from_before_the_start_and_later_signals_are_read(graph):
    for parent, child in ("base_link", "plate"), ("plate", "laser"):  # a quarter turn each
        link = TransformStamped(header=header(graph.node, parent), child_frame_id=child)
        link.transform.rotation.z = link.transform.rotation.w = math.sqrt(0.5)
        publisher = graph.node.create_publisher(TFMessage, "tf_static", LATCHED)
        publisher.publish(TFMessage(transforms=[link]))
    scan = LaserScan(header=header(graph.node, "laser"), angle_increment=math.pi, ranges=[1.0, 2.0])
    batches = graph.listen(ObservationBatch, "rim/observations")
    publish(graph, "odom", lambda: odometry(graph))
    publish(graph, "cmd_vel", command(Twist, 0.21))
    publish(graph, "scan", lambda: scan)
    graph.start("context_node")
    assert graph.until(lambda: latest(batches, "ray_00") == 2)

    graph.node.create_publisher(Float32, "payload", LATCHED).publish(Float32(data=12.0))
    publish(graph, "heat", lambda: Temperature(temperature=41.0), qos_profile_sensor_data)
    for signal, value in ("payload", 12), ("heat", 41):
        name = f"{graph.namespace}/{signal}"
        graph.until(lambda name=name: name in batches[-1].features)
        graph.until(lambda name=name, value=value: latest(batches, name) == value)


def test_a_saved_model_returns_until_recalibration(graph):
    folder = graph.folder / "rim_detector" / f"domain_{graph.node.context.get_domain_id()}"
    calibrated(folder / graph.namespace[1:] / "model.yaml", Scenario())
    saved = graph.state_file("model.yaml").read_bytes()

    batches = graph.listen(ObservationBatch, "rim/observations")
    publish(graph, "odom", lambda: odometry(graph))
    publish(graph, "cmd_vel", command(Twist, 0.21))
    graph.start("context_node")
    graph.until(lambda: any(batch.model_id for batch in batches))
    assert graph.call(Trigger, "rim/recalibrate").success
    graph.until(lambda: batches[-1].state == "calibrating")
    assert graph.state_file("model.yaml").read_bytes() == saved


def test_hidden_status_topics_and_text_are_read(graph):
    def tell(*states):
        message = GoalStatusArray(status_list=[GoalStatus(status=state) for state in states])
        for number, goal in enumerate(message.status_list):
            goal.goal_info.goal_id.uuid = [number] * 16
        status.publish(message)

    def aborts():
        rows = [batch_observations(batch) for batch in batches if batch.time]
        marks = [one.events[:, one.schema.events.index("goal_aborted")] for one in rows]
        return np.concatenate([[], *marks])

    calibrated(graph.folder / "model.yaml", Scenario())
    topic, qos = "navigate_to_pose/_action/status", qos_profile_action_status_default
    status = graph.node.create_publisher(GoalStatusArray, topic, qos)
    tell(GoalStatus.STATUS_ABORTED, GoalStatus.STATUS_EXECUTING)
    graph.node.create_publisher(String, "floor", LATCHED).publish(String(data="carpet"))
    batches = graph.listen(ObservationBatch, "rim/observations")
    publish(graph, "odom", lambda: odometry(graph))
    publish(graph, "cmd_vel", command(Twist, 0.21))
    model = str(graph.folder / "model.yaml")
    graph.start("context_node", {"observe.extras": ["floor=floor:data"], "live.model": model})
    graph.until(lambda: latest(batches, "floor") == category_code("carpet"))
    graph.until(lambda: (aborts() == 0).sum() > 20)
    assert np.nansum(aborts()) == 0
    tell(GoalStatus.STATUS_ABORTED, GoalStatus.STATUS_ABORTED)
    graph.until(lambda: np.nansum(aborts()) == 1)
    newest = batch_observations([batch for batch in batches if batch.time][-1])
    assert newest.schema.categories == {"floor": ("carpet",)}


@pytest.mark.parametrize(
    ("executable", "parameters", "cause"),
    [
        ("context_node", {"observe.ray": 5}, "unknown setting observe.ray; did you mean"),
        ("context_node", {"live.model": "absent.yaml"}, "cannot read absent.yaml"),
        ("detector_node", {"live.cpu_budget": 7}, "live.cpu_budget must be from"),
        ("sim_robot", {"faults": ["rust"]}, "unknown fault 'rust'"),
    ],
)
def test_a_wrong_parameter_gives_one_clear_error(graph, executable, parameters, cause):
    assert graph.start(executable, parameters).wait(120) == 1
    assert cause in graph.log(executable).splitlines()[-1]
    assert "Traceback" not in graph.log(executable)
