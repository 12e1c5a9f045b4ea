"""What this CPU and its operating system can run."""

cdef extern from *:
    """
    #if defined(X86_KERNELS)  /* by setup.py, if it builds them */
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && __builtin_cpu_supports("avx512f"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512

# From the slowest to the fastest.
SUPPORTED = {"baseline": True, "avx2": HAS_AVX2, "avx512": HAS_AVX512}
