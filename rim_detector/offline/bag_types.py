"""The message types of a bag. Those from Humble and earlier may hold no definitions."""

from __future__ import annotations

from functools import cache, lru_cache

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from rim_detector.offline.bag_salvage import Channel


def _each(kind: str, names: str) -> str:
    return "".join(f"{kind} {name}\n" for name in names.split())


_HEADER = "std_msgs/Header header\n"
_POINTS = "reference feedback error output desired actual"
# What rosbags does not know, as it is on Humble.
_DEFINITIONS = {
    "ackermann_msgs/msg/AckermannDrive": _each(
        "float32", "steering_angle steering_angle_velocity speed acceleration jerk"
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": _HEADER + "AckermannDrive drive",
    "control_msgs/msg/JointTrajectoryControllerState": _HEADER
    + "string[] joint_names\n"
    + _each("trajectory_msgs/JointTrajectoryPoint", _POINTS)
    + "string[] multi_dof_joint_names\n"
    + _each(
        "trajectory_msgs/MultiDOFJointTrajectoryPoint",
        " ".join(f"multi_dof_{name}" for name in _POINTS.split()),
    ),
    "rim_detector/msg/Category": "string feature\nstring[] values",
    "rim_detector/msg/StandingFault": _each("string", "cause description advice")
    + "string[] fix_parameters\nfloat64[] fix_factors",
    "rim_detector/msg/ObservationBatch": _HEADER
    + "uint64 stream\nuint64 sequence\nstring state\nstring reason\nStandingFault[] faults\n"
    + _each("string[]", "features residuals")
    + _each("float64[]", "time context residual covariance predicted")
    + "uint8[] valid\nstring[] units\nstring[] angles\nfloat64[] drift\nfloat64[] gain_sd\n"
    + "string model_id\nint64 frame_epoch\nstring map_id\n"
    + "string[] event_names\nfloat64[] events\nCategory[] categories",
}


def types_of(channel: Channel) -> Typestore:
    """A store that holds the channel's type. Raises TypesysError or KeyError if there is none."""
    return _store(channel.type, channel.definition)


@lru_cache(maxsize=256)  # rosbags takes some 50 ms to generate a type's code
def _store(kind: str, definition: str) -> Typestore:
    store = get_typestore(Stores.EMPTY) if definition else standard_types()
    if definition:
        store.register(get_types_from_msg(definition, kind))
    store.get_msgdef(kind)
    return store


def field_types(channel: Channel) -> dict[str, str]:
    """As `signal_topics.FieldTypes`. Empty if the type is unknown."""
    try:
        fields = types_of(channel).fielddefs[channel.type][1]
    except (TypesysError, KeyError):
        return {}
    return {name: str(one[0]) if kind == Nodetype.BASE else "" for name, (kind, one) in fields}


@cache
def standard_types() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in _DEFINITIONS.items():
        store.register(get_types_from_msg(definition, name))
    return store
