"""These tests need ROS 2 and the built package, and fail without them: run `make test`."""

import pytest

from scenarios.graph import Graph


@pytest.fixture
def graph(tmp_path):
    with Graph(tmp_path) as graph:
        yield graph
