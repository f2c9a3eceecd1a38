"""Runs the manual's worked examples, pastes in what they print, and draws their pictures again.

    python -m scripts.manual [PAGE...]

In a `console` block, each line after `$ ` is run and followed by its standard output. A `python`
block is run, and a `text` block directly after it gets its output. Each page has an empty folder
of its own. The pictures need `chromium`.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib
from PIL import Image, ImageOps

from rim_detector.offline.replay import replay
from rim_detector.offline.report.picture import write_picture
from rim_detector.settings import Settings

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
WIDTH = 100  # characters, at which output wraps
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```\n(\n```text\n.*?^```\n)?", re.M | re.S)
COMMAND = 'rim-detector() { python -m rim_detector.cli "$@"; }; '
NEEDS_ROS = re.compile(r"rclpy|client\.")


def map_of_run(picture: Path, variables: dict) -> None:
    """As a bitmap, since the SVG of a long path is ten times as large."""
    write_picture(Path("map.svg"), replay(Path("run"), Settings()))
    Path("map.html").write_text('<img src="map.svg" width="940">')
    screenshot(Path("map.html"), picture)


def report(picture: Path, variables: dict) -> None:
    (page,) = Path().glob("*.html")
    screenshot(page, picture)


def plot(picture: Path, variables: dict) -> None:
    variables["ax"].figure.savefig(picture, dpi=100)


PICTURES = {
    "demo.png": map_of_run,
    "method.png": map_of_run,
    "kinds.png": map_of_run,
    "report.png": report,
    "behavior.png": report,
    "python.png": plot,
    "search.png": plot,
}


def screenshot(page: Path, picture: Path) -> None:
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={Path.cwd()}/profile"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--hide-scrollbars"]
    command += ["--window-size=960,1000", f"--screenshot={picture}", page.resolve().as_uri()]
    subprocess.run(command, capture_output=True, check=True)


def shrink(picture: Path) -> None:
    image = Image.open(picture).convert("RGB")
    image = ImageOps.expand(image.crop(ImageOps.invert(image).getbbox()), 10, "white")
    image.quantize(256, Image.FASTOCTREE).save(picture, optimize=True)


def wrapped(output: str) -> str:
    lines = (textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in output.splitlines())
    return "".join(f"{line}\n" for line in lines)


def run_console(block: str) -> str:
    """What `simulate` prints is left out where it only prepares the example."""
    session, commands = "", re.findall(r"^\$ (.*)", block, re.M)
    for command in commands:
        done = subprocess.run(["bash", "-c", COMMAND + command], stdout=subprocess.PIPE, check=True)
        session += f"$ {command}\n"
        if " simulate " not in command or len(commands) == 1:
            session += wrapped(done.stdout.decode())
    return session


def refresh(page: Path) -> None:
    variables: dict = {}

    def run(match: re.Match) -> str:
        language, code, after = match.groups("")
        if language == "console":
            code = run_console(code)
        elif not NEEDS_ROS.search(code):
            with redirect_stdout(io.StringIO()) as output:
                exec(code, variables)
            after = after and f"\n```text\n{wrapped(output.getvalue())}```\n"
        return f"```{language}\n{code}```\n{after}"

    text = BLOCK.sub(run, page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    for name, draw in PICTURES.items():
        if re.search(rf'src="(docs/)?{name}"', text):
            draw(DOCS / name, variables)
            shrink(DOCS / name)


def main() -> None:
    matplotlib.use("agg")
    os.environ["PYTHONPATH"] = os.pathsep.join((str(ROOT), os.environ.get("PYTHONPATH", "")))
    os.environ["PATH"] = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    # The fleet's examples need sixty bags.
    every = [ROOT / "README.md", *sorted({*DOCS.glob("*.md")} - {DOCS / "fleet.md"})]
    for page in [Path(name).resolve() for name in sys.argv[1:]] or every:
        print(page.name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            Path("examples").symlink_to(ROOT / "examples")
            refresh(page)


if __name__ == "__main__":
    main()
