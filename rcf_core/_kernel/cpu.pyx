"""What this CPU and its operating system can run."""

from libc.stdint cimport uint32_t


cdef extern from *:
    """
    /* setup.py defines X86_KERNELS if it builds them. A universal2 build has an Arm half too. */
    #if !defined(X86_KERNELS) || !(defined(__x86_64__) || defined(_M_X64))
    #define read_cpuid(leaf, words) memset(words, 0, 16)
    #define read_xcr0() 0
    #elif defined(_MSC_VER)
    #include <intrin.h>
    #define read_cpuid(leaf, words) __cpuidex((int *)(words), leaf, 0)
    #define read_xcr0() _xgetbv(0)
    #else
    #include <cpuid.h>
    #define read_cpuid(leaf, w) __cpuid_count(leaf, 0, (w)[0], (w)[1], (w)[2], (w)[3])
    static unsigned read_xcr0(void) {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #endif
    """
    void read_cpuid(uint32_t leaf, uint32_t* words)
    uint32_t read_xcr0()


def features():
    """The instruction sets that can be used here, by the names of the compiler's -m flags."""
    cdef uint32_t[4] words
    read_cpuid(0, words)
    if words[0] < 7:
        return set()
    read_cpuid(1, words)
    basic = int(words[2])
    read_cpuid(7, words)
    extended = int(words[1])
    # The registers that the system saves when it switches threads, if it tells.
    saved = int(read_xcr0()) if basic >> 27 & 1 else 0
    found = {
        "fma": basic >> 12 & 1,
        "popcnt": basic >> 23 & 1,
        "bmi": extended >> 3 & 1,
        "bmi2": extended >> 8 & 1,
        "avx2": basic >> 28 & extended >> 5 & 1 and saved & 0x06 == 0x06,
        "avx512f": extended >> 16 & 1 and saved & 0xE6 == 0xE6,
    }
    return {name for name, usable in found.items() if usable}
