"""Builds the extension with CMake and ninja. Everything else about the package is in pyproject.toml."""

import os
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class CMakeBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": Path(self.get_ext_fullpath(ext.name)).resolve().parent,
            "Python_EXECUTABLE": sys.executable,
            "YOLO9000_CUDA": os.environ.get("YOLO9000_CUDA", ""),
        }
        source, build = Path(__file__).resolve().parent, self.build_temp
        defines = [f"-D{name}={value}" for name, value in settings.items()]
        # --fresh, because a cache from an earlier build names tools in an environment that pip has since deleted.
        subprocess.run(["cmake", "--fresh", "-G", "Ninja", "-S", source, "-B", build, *defines], check=True)
        subprocess.run(["cmake", "--build", build], check=True)


# The CPU kernels use the vector types of GCC and Clang, which MSVC lacks: on Windows the PyTorch twins run.
extensions = [] if sys.platform == "win32" else [Extension("yolo9000._native", sources=[])]
setup(ext_modules=extensions, cmdclass={"build_ext": CMakeBuild})
