"""The Cython extensions. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# No fused multiply-add, so that every CPU rounds alike.
FLAGS = ["-O3", "-g0", "-ffp-contract=off"]


def extension(source: Path) -> Extension:
    name = ".".join(source.with_suffix("").parts)
    return Extension(name, [source.as_posix()], extra_compile_args=FLAGS)


sources = sorted([*Path("rcf_core").rglob("*.pyx"), *Path("pytest_tsbad").rglob("*.pyx")])
setup(ext_modules=cythonize([extension(source) for source in sources], language_level=3))
