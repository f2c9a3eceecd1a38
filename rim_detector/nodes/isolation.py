"""An environment in which a simulated robot cannot be heard by a real one."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from xml.etree import ElementTree

from ament_index_python import get_package_share_directory


def isolated() -> dict[str, str]:
    """Variables for a ROS domain of its own, on shared memory alone: no socket is bound."""
    profile = str(Path(get_package_share_directory("rim_detector"), "config", "shm-only.xml"))
    domains = [str(n) for n in range(1, 101) if str(n) != os.environ.get("ROS_DOMAIN_ID")]
    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": "",  # Kilted loads this before the newer name's file
        _profile_variable(): profile,
        "ROS_DOMAIN_ID": secrets.choice(domains),
        # Any other value of these would add a network transport to the profile's.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
        "ROS2_EASY_MODE": "",
        # A file of variables outranks these, and a profile in the working folder outranks ours.
        "FASTDDS_ENVIRONMENT_FILE": "",
        "SKIP_DEFAULT_XML_FILE": "1",
    }


def _profile_variable() -> str:
    """Kilted's rmw_fastrtps 9 renamed it, and loads the profile twice if both names are set."""
    manifest = Path(get_package_share_directory("rmw_fastrtps_cpp"), "package.xml")
    major = int(ElementTree.parse(manifest).findtext("version", "").split(".")[0])
    return "FASTDDS_DEFAULT_PROFILES_FILE" if major >= 9 else "FASTRTPS_DEFAULT_PROFILES_FILE"
