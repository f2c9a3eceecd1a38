"""The reference pages say what the code does."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from ament_index_python import get_package_prefix

from rim_detector.observations import MAX_BATCH_ROWS, MAX_FEATURES, MAX_RESIDUALS, State
from rim_detector.observe.odometry import MAX_RATE

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "ros.md").read_text()


def table(heading):
    """The rows of a section that start with a name in backticks."""
    section = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("| `")]
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows]


def test_the_settings_page_is_current():
    page = subprocess.check_output([sys.executable, "-m", "scripts.settings_page"], cwd=ROOT)
    assert page == (ROOT / "docs" / "settings.md").read_bytes(), "run `make docs`"


def test_topics_and_services_are_those_of_the_running_nodes(graph):
    nodes = ("context_node", "detector_node")
    for name in nodes:
        graph.start(name, {"masks.keepout": True, "masks.speed": True})
    for name in nodes:
        graph.diagnostic(name)

    def offered(look_up):
        return {
            (topic.removeprefix(f"{graph.namespace}/"), kinds[0], name)
            for name in nodes
            for topic, kinds in look_up(name, graph.namespace)
            if "/rim/" in topic
        }

    for heading, look_up in (
        ("Topics", graph.node.get_publisher_names_and_types_by_node),
        ("Services", graph.node.get_service_names_and_types_by_node),
    ):
        assert offered(look_up) == {tuple(row[:3]) for row in table(heading) if row[2] in nodes}


def test_every_launch_argument_is_listed():
    files = [*ROOT.glob("launch/*.py"), ROOT / "rim_detector" / "nodes" / "launching.py"]
    code = "".join(path.read_text() for path in files)
    main_arguments = ast.literal_eval(re.search(r"^ARGUMENTS = (\(.*?^\))", code, re.M | re.S)[1])
    declared = {name for name, _, _ in main_arguments}
    declared |= set(re.findall(r'DeclareLaunchArgument\(\s*"(\w+)"', code))
    assert {row[0] for row in table("Launch files")} == declared


def test_executables_states_and_limits_are_listed():
    executables = Path(get_package_prefix("rim_detector"), "lib", "rim_detector").iterdir()
    assert {row[0] for row in table("Nodes")} == {path.name for path in executables}
    assert [row[0] for row in table("States")] == [state.value for state in State]
    assert f"{MAX_BATCH_ROWS:,} rows, {MAX_FEATURES:,} features, {MAX_RESIDUALS} residuals" in PAGE
    assert f"| {MAX_RATE:.0f} Hz |" in PAGE
