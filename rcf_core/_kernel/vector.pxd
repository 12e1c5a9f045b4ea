from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t


cdef extern from "vector.h" nogil:
    enum: LANES

    ctypedef struct Sides:
        pass
    Sides sides_all(float)
    Sides sides_load(const float*)
    void sides_store(float*, Sides)
    Sides sides_add(Sides, Sides)
    Sides sides_sub(Sides, Sides)
    Sides sides_mul(Sides, Sides)
    Sides sides_max(Sides, Sides)
    Sides sides_min(Sides, Sides)
    uint64_t sides_above(Sides, Sides)
    Sides sides_swapped(Sides)
    float sides_sum(Sides)
    Sides sides_join(const float*, const float*)
    void sides_split(float*, float*, Sides)
    void store_sides_around(float*, Sides low, Sides high)
    void transpose_halves(Sides*)

    ctypedef struct Lanes:
        pass
    Lanes lanes_all(float)
    Lanes lanes_load(const float*)
    void lanes_store(float*, Lanes)
    Lanes lanes_add(Lanes, Lanes)
    Lanes lanes_sub(Lanes, Lanes)
    Lanes lanes_mul(Lanes, Lanes)
    Lanes lanes_div(Lanes, Lanes)
    Lanes lanes_max(Lanes, Lanes)
    Lanes lanes_min(Lanes, Lanes)
    Lanes lanes_past(Lanes, float sign, float side, float most)
    uint32_t values_above(const float*, float)

    uint8_t BIT_PLACES[256][8]
    uint8_t BIT_COUNTS[256]
    int32_t* list_bits(int32_t* to, size_t byte, int32_t first)
    int lowest_bit(uint64_t)
    void prefetch(const void*)


cdef inline Py_ssize_t pop_bit(uint64_t* bits) noexcept nogil:
    """Clear the lowest set bit, and return its place."""
    cdef Py_ssize_t place = <uint32_t>lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return place
