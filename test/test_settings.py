import subprocess
import sys

import pytest

from rim_detector import storage
from rim_detector.cli import COMMANDS
from rim_detector.errors import RimError
from rim_detector.settings import Settings


def loaded(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
    return Settings.load(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "detect: {period: 7}",
        "\ufeffdetect.period: 7e0\r\n",
        "/**: {ros__parameters: {use_sim_time: true, detect: {period: 7.0}}}",
        "robot1: {detector_node: {ros__parameters: {detect.period: 7}}}",
        "amcl: {ros__parameters: {alpha1: 0.2}}\n/**/detector_node: {ros__parameters: {detect.period: 7}}",  # noqa: E501
    ],
)
def test_every_layout_of_a_parameter_file(tmp_path, text):
    assert loaded(tmp_path, text) == Settings().updated({"detect.period": 7.0})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("period: 7", "did you mean detect.period"),
        ("detect.period: soon", "must be a number, not 'soon'"),
        ("detect.period: .nan", "must be from 1 to 600"),
        ("detect.seed: 1.5", "must be a whole number"),
        ("detect.seed: true", "must be a whole number"),
        ("[1, 2]", "expected a mapping"),
        ("rim_node: {ros__parameters: {detect.period: 7}}", "instead of rim_node"),
        ("a: &a {a: *a}", "nested more than"),
        pytest.param("[" * 1000, "nested too deeply|not valid YAML", id="deep"),
        ("detect: !!python/object/apply:print [1]", "not valid YAML"),
    ],
)
def test_a_wrong_parameter_is_named(tmp_path, text, words):
    with pytest.raises(RimError, match=words):
        loaded(tmp_path, text)


def test_every_default_passes_its_own_check():
    assert Settings().updated({name: value for name, value, _ in Settings().items()}) == Settings()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "state.yaml"
    storage.save(path, "test", 1, {"value": 1})
    script = (
        "import resource, sys, pathlib; from rim_detector import storage;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "storage.save(pathlib.Path(sys.argv[1]), 'test', 1, {'value': 'x' * 1000})"
    )
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "cannot write" in result.stderr
    assert storage.load(path, "test", 1) == {"value": 1}
    assert [*tmp_path.iterdir()] == [path]


def test_a_version_may_be_quoted_but_not_missing_or_another(tmp_path):
    def load(version):
        (tmp_path / "state.yaml").write_text(f"format: rim_detector/test\n{version}\nvalue: 7")
        return storage.load(tmp_path / "state.yaml", "test", 1)

    assert load("version: '1'") == load("version: 1") == {"value": 7}
    for version, cause in (("version: 2", "version 2;"), ("version: '1 '", "'1 '"), ("", "has no")):
        with pytest.raises(RimError, match=cause):
            load(version)


def test_help_imports_no_numba():
    script = (
        "import contextlib, sys; from rim_detector.cli import COMMANDS, main\n"
        "for name in COMMANDS:\n"
        "    with contextlib.suppress(SystemExit): main([name, '--help'])\n"
        "sys.exit('numba' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout.count("usage:")) == (0, len(COMMANDS))
