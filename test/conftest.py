import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from rim_detector.cli import main

SLOW_FOLDERS = ("nodes", "detect", "test", "fleet", "examples", "model", "offline", "observe")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so their fixtures. The slow folders go first."""
    for item in items:
        # Two graphs at once could share a ROS domain and its clock.
        group = "nodes" if item.path.parent.name == "nodes" else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    order = {folder: rank for rank, folder in enumerate(SLOW_FOLDERS)}
    items.sort(key=lambda item: order.get(item.path.parent.name, len(order)))


def pytest_collection_finish():
    """Or every full collection would walk through all that the imports have made."""
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("RIM_DETECTOR_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real recordings; set RIM_DETECTOR_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs `rim-detector` and returns its exit status, output and messages."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def quick_charts(monkeypatch):
    """Pages draw each chart at one width and with no ticks, which the browser's tests look at."""
    from rim_detector.offline.report.chart import Chart

    finish = Chart.finish

    def quickly(chart, *words):
        chart.widths = chart.widths[-1:]
        chart.ax.set_axis_off()
        return finish(chart, *words)

    monkeypatch.setattr(Chart, "_spare", [])
    monkeypatch.setattr(Chart, "finish", quickly)
