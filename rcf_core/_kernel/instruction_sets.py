"""What each build of the kernel may use, from the slowest build to the fastest.

setup.py makes the compiler's flags from this table, and the CPU is checked against it at import.
"""

NEEDS = {
    "baseline": [],
    "avx2": ["avx2", "fma", "bmi", "bmi2", "popcnt"],
    "avx512": ["avx2", "fma", "bmi", "bmi2", "popcnt", "avx512f"],
}
