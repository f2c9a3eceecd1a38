"""`scan` on a million rows × 20 columns, beside pandas and a depth-4 tree."""

import argparse
import json
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from benchmarks.common import cpu, heading, process, row
from rim_detector.offline.table import read_table
from rim_detector.search import find_rims
from rim_detector.sim.golf import golf

FORMS = {
    "CSV": ("COLUMNS(*)", "FORMAT csv"),
    "CSV, decimal commas": ("replace(COLUMNS(*)::TEXT, '.', ',')", "FORMAT csv, DELIMITER ';'"),
    "Parquet": ("COLUMNS(*)", "FORMAT parquet"),
}


def scan(path, *options):
    """The result, CPU seconds and peak megabytes of the whole command."""
    out, seconds, megabytes = process("scan", path, "--residual", "error", "--json", *options)
    return json.loads(out), seconds, megabytes


def main(rows, folder):
    field = golf(dimensions=19, shift=-0.05, seed=100, shots=rows)
    frame = pd.DataFrame(field.context, columns=field.names).assign(error=field.residuals).round(6)
    for name, (columns, form) in FORMS.items():
        duckdb.from_df(frame).query(
            "t", f"COPY (SELECT {columns} FROM t) TO '{folder / name}' ({form})"
        )
    find_rims(field.context[:1000], field.residuals[:1000])  # compiles

    heading("table", "size", "whole `scan`", "peak memory", "RIMs")
    page = folder / "page.html"
    for name, options in [*((name, ()) for name in FORMS), ("CSV", ("--report", page))]:
        result, seconds, megabytes = scan(folder / name, *options)
        label = f"{name}, with a report of {page.stat().st_size / 1e3:.0f} kB" if options else name
        found = "; ".join(", ".join(rim["features"]) for rim in result["rims"])
        size = (folder / name).stat().st_size / 1e6
        row(label, f"{size:.0f} MB", f"{seconds:.1f} s", f"{megabytes:.0f} MB", found)

    heading("step", "ours", "peer", "peer / ours")
    tree = cpu(DecisionTreeRegressor(max_depth=4).fit, field.context, field.residuals)
    data = field.context, field.residuals
    steps = {
        "reading the CSV; pandas": (
            cpu(read_table, folder / "CSV"),
            cpu(pd.read_csv, folder / "CSV"),
        ),
        "one search; the tree": (cpu(find_rims, *data, alpha=None), tree),
        "all RIMs with p-values; the tree": (cpu(find_rims, *data), tree),
    }
    for name, (ours, peer) in steps.items():
        row(name, f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(50_000 if parser.parse_args().quick else 1_000_000, Path(scratch))
