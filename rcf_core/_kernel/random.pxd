# Random numbers (SplitMix64). Each use starts a stream from the tree's seed, the time and its
# purpose, so there is no state to save, and no result depends on threads or on batch sizes.

from libc.stdint cimport int64_t, uint64_t


cdef enum Purpose:
    SEEDING, SAMPLING, BUILDING, STREAMING


cdef inline uint64_t mix(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return z ^ (z >> 31)


cdef inline uint64_t stream(uint64_t seed, uint64_t time, Purpose purpose) noexcept nogil:
    return mix(seed + (4 * time + <uint64_t>purpose + 1) * 0x9E3779B97F4A7C15ULL)


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """Strictly between 0 and 1."""
    state[0] += 0x9E3779B97F4A7C15ULL
    return (<int64_t>(mix(state[0]) >> 12) + 0.5) * (1.0 / 4503599627370496.0)
