"""The fields that each reader needs. Other packages have types named Imu, Path or Twist too."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from rim_detector.errors import RimError

_HEADER = "header.frame_id header.stamp.sec"
_POSE = "{0}.position.x {0}.orientation.w"
_TWIST = "{0}linear.x {0}angular.z"
_RASTER = f"{_HEADER} height width is_bigendian data"
_FORMS = {
    "odometry": [
        f"{_HEADER} child_frame_id {_POSE.format('pose.pose')} {_TWIST.format('twist.twist.')}"
    ],
    "command": [
        _TWIST.format(""),
        _TWIST.format("twist."),
        "speed steering_angle",
        "drive.speed drive.steering_angle",
    ],
    "tf": ["transforms"],
    "tf_static": ["transforms"],
    "pose": [f"{_HEADER} {_POSE.format(body)}" for body in ("pose.pose", "pose")],
    "map": [f"data info.width info.height info.resolution {_POSE.format('info.origin')}"],
    "scan": [f"{_HEADER} ranges angle_min angle_increment range_min range_max"],
    "depth": [f"{_RASTER} encoding step", f"{_RASTER} fields row_step point_step"],
    "path": [f"{_HEADER} poses"],
    "pose of a path": [_POSE.format("pose")],
    "goal statuses": ["status_list"],
    "goal status": ["goal_info.goal_id.uuid status"],
    "joints": [f"{_HEADER} name position velocity"],
    "imu": [f"{_HEADER} angular_velocity.z angular_velocity_covariance"],
}
_GETTERS = {kind: [attrgetter(*form.split()) for form in forms] for kind, forms in _FORMS.items()}
_COMPLETE: set[tuple[str, type]] = set()  # classes of rosbags and rclpy, whose fields are fixed


def require_fields(kind: str, message: Any) -> None:
    """Refuse a message that has none of the forms of its kind."""
    if (kind, type(message)) in _COMPLETE:
        return
    missing = None
    for getter in _GETTERS.get(kind, ()):
        try:
            getter(message)
            if hasattr(message, "__msgtype__") or hasattr(message, "SLOT_TYPES"):
                _COMPLETE.add((kind, type(message)))
            return
        except AttributeError as error:
            missing = missing or error.name
    if missing:
        raise RimError(f"it has no field {missing}")
