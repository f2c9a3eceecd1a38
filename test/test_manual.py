"""The manual's links lead somewhere, and the messages that it quotes are real."""

import ast
import re
import runpy
from pathlib import Path

import pytest

from rim_detector.settings import Settings

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
        for path, anchor in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"#]*)#?([^)"]*)', prose(page))
    ]
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert links and not broken


def test_the_settings_and_source_files_that_are_named_exist():
    named = {name for page in MANUAL for name in re.findall(r"`([\w./]+)`", prose(page))}
    known = {name for name, _, _ in Settings().items()}
    groups = tuple({name.split(".")[0] + "." for name in known})
    files = {name for name in named if name.endswith(".py")}
    settings = {name for name in named - files if name.startswith(groups)}
    assert settings and settings - known == set()

    folders = "rim_detector", "examples", "launch", "scripts", "benchmarks"
    paths = [path.as_posix() for folder in folders for path in ROOT.glob(f"{folder}/**/*.py")]
    assert (
        files and {one for one in files if not any(p.endswith(f"/{one}") for p in paths)} == set()
    )


def test_the_recipes_use_names_that_the_source_has():
    page = ROOT / "docs" / "extending.md"
    code = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    code += re.findall(r"`(.*?)`", prose(page))
    used = set(re.findall(r"\b_\w+|\b[A-Z]\w+(?=[(.]|$)|\w+(?=\()", "\n".join(code), re.M))
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("rim_detector/**/*.py"))
    assert used - set(re.findall(r"\w+", source)) == {"read_slope", "add_flow"}


def test_troubleshooting_quotes_real_messages():
    said = "\n".join(
        node.value
        for path in ROOT.glob("rim_detector/**/*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    first_cells = re.findall(r"^\| (`.*?`) \|", prose(ROOT / "docs" / "troubleshooting.md"), re.M)
    parts = [part for cell in first_cells for part in re.split("`, `|`|…", cell)]
    assert parts and [part for part in parts if part.strip() not in said] == []


def test_the_nav2_setup_keeps_the_sites_filters_and_has_one_speed_filter():
    page = (ROOT / "docs" / "planners.md").read_text("utf-8")
    assert not re.search(r"^ +filters:", page, re.M)  # pasted, it would replace the site's list
    lists = re.findall(r"`\[(.*rim_keepout.*)\]`", page)
    assert lists and all(one.count("speed") == 1 for one in lists)


def test_the_python_page_runs_and_prints_what_it_says(cli, capsys, monkeypatch, tmp_path):
    pytest.importorskip("pandas")
    pytest.importorskip("matplotlib").use("agg")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert cli(*re.search("rim-detector (simulate .*)", page)[1].split())[0] == 0
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.S))
    Path("page.py").write_text(code)
    frame = runpy.run_path("page.py")["frame"]
    assert frame.residual.vx.abs().mean() < 0.1 * frame.predicted.vx.abs().mean()
    promised = re.findall(r"print\(.*\)  # (.*)", code)
    assert promised and {*promised} <= {*capsys.readouterr().out.splitlines()}
