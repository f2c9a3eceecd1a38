"""Compiled kernels are found again wherever they were put, and never once they are out of date."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rim_detector import jit

CALLEE = """from rim_detector.jit import kernel
@kernel
def scaled(x): return {} * x
"""
CALLER = """from rim_detector.jit import kernel
@kernel
def shifted(x): return scaled(x) + OFFSET
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Loads both modules anew. Gives a result, and whether that took the compiler."""
    monkeypatch.setattr(jit, "folders", [tmp_path / "user", tmp_path / "installed"])

    def load(name, text, **imported):
        path = tmp_path / f"{name}.py"
        path.write_text(text)
        monkeypatch.setitem(sys.modules, name, module := type(sys)(name))
        vars(module).update(runpy.run_path(str(path), imported, name))
        return module

    def run(factor=2, offset=1):
        monkeypatch.setattr(jit, "_digests", {})
        scaled = load("callee", CALLEE.format(factor)).scaled
        shifted = load("caller", CALLER, scaled=scaled, OFFSET=offset).shifted
        return shifted(10), bool(shifted.stats.cache_misses)

    return run


def test_installed_kernels_are_read_and_nothing_is_written(start):
    user, installed = jit.folders
    assert start() == (21, True)
    shutil.copytree(user, installed, copy_function=shutil.copy)  # with new dates, as pip does
    shutil.rmtree(user)
    assert start() == (21, False)
    assert not user.exists()


def test_a_change_in_another_module_is_compiled_in(start):
    assert [start(), start(factor=3), start(offset=2)] == [(21, True), (31, True), (22, True)]
    assert start() == (21, False)


def test_empty_files_are_compiled_anew(start):
    start()
    for path in jit.folders[0].iterdir():
        path.write_bytes(b"")
    assert [start(), start()] == [(21, True), (21, False)]


def test_with_nowhere_to_write_it_compiles_each_time(start):
    for folder in jit.folders:
        folder.touch()
    assert [start(), start()] == [(21, True), (21, True)]


def test_the_command_refuses_to_compile_for_nothing(cli, start, monkeypatch):
    monkeypatch.setattr(jit, "INSTALLED", jit.folders[1])
    for folder in jit.folders:
        folder.touch()
    status, _, message = cli("compile")
    assert status == 1 and "set NUMBA_CACHE_DIR" in message


def test_only_generic_kernels_serve_another_cpu(tmp_path):
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    program = "from callee import scaled; print(scaled(10), len(scaled.stats.cache_misses))"
    path = os.pathsep.join([str(tmp_path), str(Path(jit.__file__).parents[1])])

    def on(cpu):
        given = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": path, **cpu}
        return subprocess.check_output([sys.executable, "-c", program], env=os.environ | given)

    cpus = {}, {"NUMBA_CPU_NAME": "generic"}, {"NUMBA_CPU_FEATURES": ""}
    assert [on(cpu).split() for cpu in cpus] == [[b"20", b"1"], [b"20", b"1"], [b"20", b"0"]]
