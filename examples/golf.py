"""Monitor a model that is not motion: the reward that a golf robot expects for a shot.

Start `detector_node`, then this. It publishes shots until a RIM holds 50, and prints it.
"""

from itertools import count

import rclpy
from rim_detector.msg import ObservationBatch

from rim_detector.nodes.client import RimClient
from rim_detector.sim.golf import NOISE, golf

SHOTS = 20  # in a batch


def main():
    rclpy.init()
    node = rclpy.create_node("golf_robot")
    publisher = node.create_publisher(ObservationBatch, "rim/observations", 100)
    client = RimClient(node)
    field, starts = golf(dimensions=10, seed=1, shots=20_000), count(0, SHOTS)

    def shoot():
        start = next(starts)
        shots = slice(start, start + SHOTS)
        batch = ObservationBatch(
            features=field.names,
            residuals=["reward"],
            time=[float(second) for second in range(start, start + SHOTS)],
            context=field.context[shots].ravel().tolist(),
            residual=(field.reward[shots] - field.predicted[shots]).tolist(),
            covariance=[NOISE**2],
        )
        batch.header.frame_id = "field"
        publisher.publish(batch)

    node.create_timer(0.5, lambda: publisher.get_subscription_count() and shoot())
    # The first few shots behind the bump may be told apart by one of x and y alone.
    while not any(rim.support >= 50 for rim in client.rims.findings):
        rclpy.spin_once(node)
    print(client.rims.findings[0].description)
    rclpy.shutdown()


if __name__ == "__main__":
    main()
