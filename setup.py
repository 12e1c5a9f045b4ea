"""The Cython extensions. Everything else is in pyproject.toml."""

import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# No fused multiply-add, so that every CPU rounds alike.
FLAGS = ["-O3", "-g0", "-ffp-contract=off"]
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
# Builds of the forest's kernel for newer x86-64 CPUs, chosen among at import.
X86_FLAGS = {
    "rcf_core._kernel.avx2": ["-mavx2", "-mbmi", "-mbmi2", "-mpopcnt"],
    "rcf_core._kernel.avx512": ["-mavx512f", "-mbmi", "-mbmi2", "-mpopcnt"],
}
FOREST_FLAGS = [*FLAGS, "-fno-strict-aliasing", "-fno-trapping-math"]
FOREST_DIRECTIVES = {"boundscheck": False, "cdivision": True, "cpow": True, "auto_pickle": False}


def extensions(package: str, flags: list[str]) -> list[Extension]:
    found = []
    for source in sorted(Path(package).rglob("*.pyx")):
        name = ".".join(source.with_suffix("").parts)
        if X86 or name not in X86_FLAGS:
            arguments = flags + X86_FLAGS.get(name, [])
            found.append(Extension(name, [source.as_posix()], extra_compile_args=arguments))
    return found


forest = extensions("rcf_core", FOREST_FLAGS + (["-DX86_KERNELS"] if X86 else []))
setup(
    ext_modules=[
        *cythonize(forest, language_level=3, compiler_directives=FOREST_DIRECTIVES),
        *cythonize(extensions("pytest_tsbad", FLAGS), language_level=3),
    ]
)
