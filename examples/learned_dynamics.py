"""Monitor a learned dynamics model: the torques that a two-joint arm should need.

The model is fitted to a healthy arm. Then a cable catches on the simulated one, and costs 0.8 Nm
while its elbow is between 0.2 and 0.8 rad. Nothing here imports rim_detector: the model only
publishes its prediction, and `learned_dynamics.yaml` says what to compare it with.

    ros2 launch rim_detector rim_detector.launch.py namespace:=arm_demo persist:=false \\
        params_file:=examples/learned_dynamics.yaml
    python3 examples/learned_dynamics.py
"""

from contextlib import suppress
from itertools import count

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import JointState

JOINTS = ["shoulder", "elbow"]
PERIOD = 0.02  # s
PACES = np.array([[0.31, 0.53], [0.83, 0.19]])  # rad/s, of the two sines that each joint follows


def arm(times, rng, snag=0.0):
    """Positions, velocities and torques: gravity, friction, noise and the cable."""
    angles = np.multiply.outer(times, PACES)
    q, v = 0.7 * np.sin(angles).sum(axis=1), 0.7 * (PACES * np.cos(angles)).sum(axis=1)
    forearm = 4 * np.cos(q.sum(axis=1))
    torque = np.column_stack([9 * np.cos(q[:, 0]) + forearm, forearm]) + 1.5 * v
    torque[:, 1] += snag * ((q[:, 1] > 0.2) & (q[:, 1] < 0.8))
    return q, v, torque + rng.normal(0, 0.2, torque.shape)


class Dynamics:
    """Ridge regression on random Fourier features. Put your own network in its place."""

    def __init__(self, q, v, torque, rng):
        self._frequencies, self._phases = rng.normal(0, 0.6, (4, 200)), rng.uniform(0, 7, 200)
        basis = self._basis(q, v)
        self._weights = np.linalg.solve(basis.T @ basis + 0.1 * np.eye(200), basis.T @ torque)

    def predict(self, q, v):
        return self._basis(q, v) @ self._weights

    def _basis(self, q, v):
        return np.cos(np.hstack([q, v]) @ self._frequencies + self._phases)


def main():
    rng, ticks = np.random.default_rng(0), count()
    model = Dynamics(*arm(np.arange(0, 1200, 0.1), rng), rng)
    # rclpy's own handler of Ctrl-C can end a busy `spin` with a traceback.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("learned_dynamics", namespace="arm_demo")
    states = node.create_publisher(JointState, "joint_states", 10)
    expected = node.create_publisher(JointState, "expected", 10)

    def simulate():
        q, v, torque = (one[0].tolist() for one in arm([next(ticks) * PERIOD], rng, snag=0.8))
        state = JointState(name=JOINTS, position=q, velocity=v, effort=torque)
        state.header.stamp = node.get_clock().now().to_msg()
        states.publish(state)

    def predict(state):
        """The state's own stamp pairs the prediction with it, however long this takes."""
        torque = model.predict(np.array(state.position), np.array(state.velocity))
        expected.publish(JointState(header=state.header, name=state.name, effort=torque.tolist()))

    node.create_timer(PERIOD, simulate)  # on a real arm, leave this out
    node.create_subscription(JointState, "joint_states", predict, 10)
    with suppress(KeyboardInterrupt):
        rclpy.spin(node)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
