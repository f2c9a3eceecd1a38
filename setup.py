"""Installs the library and the command line; colcon uses CMakeLists.txt instead.

Where the build can see ROS 2, as under `pip install --no-build-isolation`, it adds the messages,
nodes and launch files.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py
from setuptools.command.install import install

ROOT = Path(__file__).parent.resolve()


class BuildWithKernels(build_py):
    """Also compiles the kernels. Should that fail, they are compiled on first use."""

    def run(self):
        super().run()
        if not getattr(self, "editable_mode", False):
            command = [sys.executable, "-B", "-m", "rim_detector.cli", "compile"]
            if subprocess.run(command, cwd=self.build_lib).returncode:
                self.warn("the kernels are not compiled; run `rim-detector compile`")


class RosDistribution(Distribution):
    def has_ext_modules(self):
        return True


class InstallWithRos(install):
    """Also builds the ROS package, and makes the Python environment its prefix."""

    def run(self):
        super().run()
        with tempfile.TemporaryDirectory() as folder:
            build, prefix = Path(folder, "build"), Path(folder, "prefix")
            options = {
                "BUILD_TESTING": "OFF",
                "CMAKE_INSTALL_PREFIX": prefix,
                "CMAKE_PREFIX_PATH": os.environ["AMENT_PREFIX_PATH"].replace(os.pathsep, ";"),
                "COMPILE_KERNELS": "OFF",  # build_py has
                "Python3_EXECUTABLE": sys.executable,
            }
            defines = [f"-D{name}={value}" for name, value in options.items()]
            subprocess.run(["cmake", "-S", ROOT, "-B", build, *defines], check=True)
            subprocess.run(["cmake", "--build", build, "-j", str(os.cpu_count())], check=True)
            subprocess.run(["cmake", "--install", build], check=True)

            (module,) = prefix.glob("**/*-packages/rim_detector")
            shutil.copytree(
                module,
                Path(self.install_lib, "rim_detector"),
                ignore=shutil.ignore_patterns("__pycache__"),
                dirs_exist_ok=True,
            )
            shutil.rmtree(module.parent)
            shutil.rmtree(prefix / "bin")  # pip writes this script itself
            shutil.copytree(prefix, self.install_data, dirs_exist_ok=True)


def requirements(name):
    return (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()


sees_ros = "AMENT_PREFIX_PATH" in os.environ and find_spec("rosidl_adapter")
setup(
    install_requires=requirements("runtime"),
    extras_require={"fleet": requirements("fleet")},
    cmdclass={"build_py": BuildWithKernels} | ({"install": InstallWithRos} if sees_ros else {}),
    distclass=RosDistribution if sees_ros else Distribution,
)
