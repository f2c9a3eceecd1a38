"""Hours of messages through the whole pipeline, with two standing faults."""

from rosbags.typesys import Stores, get_typestore

from rim_detector.detect.detector import Detector
from rim_detector.observe.buffer import RollingBuffer
from rim_detector.observe.observer import Observer
from rim_detector.observe.topics import pick_topics
from rim_detector.sim.messages import TOPICS, messages
from rim_detector.sim.office import Scenario, simulate
from scenarios.scoring import model_for

READ = ("map", "tf", "plan", "battery_state", "scan", "odom", "cmd_vel")
FLUSH_PERIOD = 5.0  # s


def soak(duration, settings, seed=80_000):
    """Yields the time and the detector after each flush."""
    scenario = Scenario(duration, seed, ("corridor", "left_turn"), rate=10.0)
    observer, detector = Observer(settings, model_for(scenario)), Detector(settings.detect)
    buffer = RollingBuffer(settings.detect.buffer_duration)
    picks = pick_topics(((f"/{name}", TOPICS[name]) for name in READ), settings)
    roles = {topic.name[1:]: role for role, topic in picks.topics.items()}
    types, due = get_typestore(Stores.ROS2_HUMBLE).types, FLUSH_PERIOD
    for time, topic, message in messages(simulate(scenario), types, READ):
        observer.add(roles[topic], message, time)
        if time >= due:
            for batch in observer.flush(time):
                buffer.append(batch)
                detector.add(batch)
            yield due, detector
            due += FLUSH_PERIOD
