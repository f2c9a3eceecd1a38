"""The build goes on if the kernels fail to compile, so only this shows that they did."""

import os
import subprocess
import sys
from pathlib import Path

from ament_index_python import get_package_prefix


def test_the_first_start_compiles_nothing(tmp_path):
    (package,) = Path(get_package_prefix("rim_detector")).glob("**/*-packages/rim_detector")
    start = "from rim_detector.detect.warm_up import warm_up; warm_up()"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", start], cwd=package.parent, env=environment, check=True)
    assert [path.name for path in tmp_path.rglob("*.nbc")] == []
