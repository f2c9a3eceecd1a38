import subprocess
import sys
from pathlib import Path

GOLF = Path(__file__).parents[2] / "examples" / "golf.py"


def test_the_golf_example_finds_its_bump(graph):
    graph.start("detector_node", {"live.cpu_budget": 1.0})
    command = [sys.executable, GOLF, "--ros-args", "-r", f"__ns:={graph.namespace}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as golf:
        try:
            graph.until(lambda: golf.poll() is not None)
        finally:
            golf.kill()
        assert golf.returncode == 0
        assert "below the model" in golf.stdout.read()
    rim = graph.rims().rims[0]
    assert (rim.features, rim.frame_id) == (["x", "y"], "field")
    assert -0.25 < rim.shift[0] < -0.12
