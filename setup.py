"""The Cython extensions. Everything else is in pyproject.toml."""

import os
import runpy
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PLATFORM = sysconfig.get_platform()
MACOS = PLATFORM.startswith("macosx")
X86 = PLATFORM.endswith(("x86_64", "amd64", "universal2")) or "x86_64" in os.getenv("ARCHFLAGS", "")
# The forest's kernel is built once for each of these, and one build is chosen at import.
INSTRUCTION_SETS = {
    f"rcf_core._kernel.{name}": needs
    for name, needs in runpy.run_path("rcf_core/_kernel/instruction_sets.py")["NEEDS"].items()
}
DIRECTIVES = {"language_level": 3, "freethreading_compatible": True}
FOREST_DIRECTIVES = {"boundscheck": False, "cdivision": True, "cpow": True, "auto_pickle": False}


def flags(compiler, module: str) -> list[str]:
    """No compiler may fuse a multiplication and an addition, so that every CPU rounds alike."""
    needs = INSTRUCTION_SETS.get(module, [])
    if compiler.compiler_type == "msvc":
        arch = ["/arch:AVX512" if "avx512f" in needs else "/arch:AVX2"] if needs else []
        return ["/O2", "/fp:precise", *arch]
    level = os.getenv("RCF_OPTIMIZE", "-O3")  # sanitize.mk lowers it, for a quicker build
    found = [level, "-g0", "-ffp-contract=off"]
    if module.startswith("rcf_core"):
        found += ["-fno-strict-aliasing", "-fno-trapping-math"]
    for name in needs:  # a universal2 build compiles each file for Arm too
        found += ["-Xarch_x86_64", f"-m{name}"] if MACOS else [f"-m{name}"]
    if needs and "mingw" in compiler.compiler_type + compiler.compiler_so[0]:
        # GCC for Windows spills AVX registers to a stack that it has not aligned (its bug 54412).
        found.append("-Wa,-muse-unaligned-vector-move")
    return found


class BuildExtensions(build_ext):
    """Adds the flags, which depend on the compiler that setuptools has chosen."""

    def build_extension(self, ext: Extension) -> None:
        ext.extra_compile_args = flags(self.compiler, ext.name)
        super().build_extension(ext)


def extensions(package: str, directives: dict[str, object]) -> list[Extension]:
    found = []
    for source in sorted(Path(package).rglob("*.pyx")):
        name = ".".join(source.with_suffix("").parts)
        if X86 or not INSTRUCTION_SETS.get(name):
            macros = [("X86_KERNELS", None)] if X86 else []
            found.append(Extension(name, [source.as_posix()], define_macros=macros))
    return cythonize(found, compiler_directives=DIRECTIVES | directives)


setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=extensions("rcf_core", FOREST_DIRECTIVES) + extensions("pytest_tsbad", {}),
)
