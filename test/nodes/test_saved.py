"""Saved state under a full disk and corrupt files, and the CPU budget."""

import resource

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from nodes.made_up import UNTHROTTLED, play_golf

from rim_detector.nodes.worker import CpuBudget


def test_a_corrupt_file_is_kept_and_a_full_disk_is_outlasted(graph):
    folder = graph.folder / "rim_detector" / f"domain_{graph.node.context.get_domain_id()}"
    path = folder / graph.namespace[1:] / "rims.yaml"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"format: rim_detector/rims\nversion: [\x00")
    worker = graph.start("detector_node", UNTHROTTLED)
    assert graph.diagnostic("detector_node", "not restored").level == DiagnosticStatus.WARN
    (kept,) = path.parent.glob("rims.yaml.unreadable-*")
    assert kept.read_bytes() == b"format: rim_detector/rims\nversion: [\x00"

    # With a limit on the size of its files, the worker's writes fail as on a full disk.
    graph.until(lambda: "searches" in graph.details("detector_node"))
    usual = resource.prlimit(worker.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (100, usual[1]))
    play_golf(graph)
    graph.rims("watching", count=1)
    graph.diagnostic("detector_node", "state not saved: cannot write")
    assert list(path.parent.iterdir()) == [kept]

    resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, usual)
    graph.until(path.exists)
    graph.until(lambda: "not saved" not in graph.diagnostic("detector_node").message)


def test_the_budget_holds_over_time_and_saves_up_only_so_much():
    budget, spent = CpuBudget(0.05, now=0.0), 0.0
    for now in range(10_000, 20_000):  # after a long rest, a search of 0.4 s is due each second
        if budget.allows(now):
            budget.spend(0.4)
            spent += 0.4
    assert spent == pytest.approx(0.05 * 10_000, abs=4)
