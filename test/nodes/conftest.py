"""These tests need ROS 2 and the built package, and fail without them: run `make test`."""

from pathlib import Path

import pytest

from scenarios.graph import Graph


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """They run one after another, since two graphs at once could share a domain and its clock."""
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("nodes"))


@pytest.fixture
def graph(tmp_path):
    with Graph(tmp_path) as graph:
        yield graph
