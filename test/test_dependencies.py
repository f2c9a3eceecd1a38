"""Whatever the package imports or launches is declared, in a way that its installer accepts."""

import ast
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).parents[1]
KEYS = {key.text for key in ElementTree.parse(ROOT / "package.xml").iter() if "depend" in key.tag}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def required(name):
    requirements = (ROOT / "requirements" / f"{name}.txt").read_text().replace("-", "_")
    return set(re.findall(r"^\w+", requirements, re.M))


def test_optional_libraries_are_imported_only_on_use():
    at_the_top = re.compile(rf"^(import|from) ({'|'.join(required('notebook'))})\b", re.M)
    files = ROOT.glob("rim_detector/**/*.py")
    assert [path.name for path in files if at_the_top.search(path.read_text("utf-8"))] == []


def test_every_import_is_declared():
    declared = KEYS | required("runtime") | required("notebook") | required("fleet")
    built_in = sys.stdlib_module_names | {"rim_detector", "compression"}  # the last from 3.14 on
    files = [*ROOT.glob("rim_detector/**/*.py"), *ROOT.glob("launch/*.py")]
    assert {name for path in files for name in imported(path)} - built_in - declared == set()


def test_every_launched_package_is_declared():
    code = "".join(path.read_text() for path in ROOT.glob("launch/*.py"))
    assert set(re.findall(r'package="(\w+)"', code)) - KEYS == {"rim_detector"}


def test_rosdep_is_never_asked_to_run_pip():
    assert [key for key in KEYS if key.endswith("-pip")] == []


def test_only_benchmarks_import_benchmarks():
    files = [*ROOT.glob("test/**/*.py"), *ROOT.glob("scenarios/*.py")]
    assert [path.name for path in files if "benchmarks" in imported(path)] == []
