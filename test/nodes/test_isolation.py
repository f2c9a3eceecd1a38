"""An isolated node binds no network socket, whatever its shell was set up for."""

import os
import subprocess
import sys
from pathlib import Path

from rim_detector.nodes.isolation import isolated

# Where it takes effect, it reaches no further than this host.
LOOPBACK_PROFILE = """<profiles xmlns="http://www.eprosima.com">
  <transport_descriptors><transport_descriptor>
    <transport_id>udp</transport_id><type>UDPv4</type>
    <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
  </transport_descriptor></transport_descriptors>
  <participant profile_name="site" is_default_profile="true"><rtps>
    <userTransports><transport_id>udp</transport_id></userTransports>
    <useBuiltinTransports>false</useBuiltinTransports>
  </rtps></participant>
</profiles>"""
NODE = "import rclpy; rclpy.init(); n = rclpy.create_node('n'); print(flush=True); input()"


def sockets(folder, environment):
    """How many network sockets a node binds that is started in this folder."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", NODE], cwd=folder, env=environment, **pipes) as n:
        assert n.stdout.readline() == b"\n"
        files = [os.readlink(file) for file in Path(f"/proc/{n.pid}/fd").iterdir()]
        tables = [*Path("/proc/net").glob("udp*"), *Path("/proc/net").glob("tcp*")]
        rows = [row.split() for table in tables for row in table.read_text().splitlines()]
        n.communicate(b"\n")
    return sum(f"socket:[{row[9]}]" in files for row in rows)


def test_a_profile_in_the_working_folder_is_ignored(tmp_path):
    for name in ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml"):
        (tmp_path / name).write_text(LOOPBACK_PROFILE)
    environment = os.environ | isolated()
    assert sockets(tmp_path, environment) == 0
    assert sockets(tmp_path, environment | {"SKIP_DEFAULT_XML_FILE": "0"}) > 0


def test_the_users_own_profile_is_ignored_under_either_name(tmp_path):
    # Loaded first, a transport with the same name as ours would get our whole profile refused.
    (tmp_path / "own.xml").write_text(LOOPBACK_PROFILE.replace(">udp<", ">shm<"))
    own = dict.fromkeys(
        ["FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"], "own.xml"
    )
    assert sockets(tmp_path, os.environ | own | isolated()) == 0


def test_variables_that_outrank_the_profile_are_cleared():
    assert isolated()["ROS2_EASY_MODE"] == isolated()["FASTDDS_ENVIRONMENT_FILE"] == ""
