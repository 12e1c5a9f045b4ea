from libc.stdint cimport uint64_t


cdef extern from "vector.h" nogil:
    enum: PACKET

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
    void transpose(Sides*, const float**, Py_ssize_t)

    ctypedef struct Lanes:
        pass
    Lanes lanes_all(float)
    Lanes lanes_load(const float*)
    void lanes_store(float*, Lanes)
    void lanes_store_where(float*, Lanes, uint64_t)
    Lanes lanes_add(Lanes, Lanes)
    Lanes lanes_sub(Lanes, Lanes)
    Lanes lanes_mul(Lanes, Lanes)
    Lanes lanes_div(Lanes, Lanes)
    Lanes lanes_max(Lanes, Lanes)
    Lanes lanes_min(Lanes, Lanes)
    uint64_t lanes_above(Lanes, Lanes)
    void lanes_reach(float*, const float*)

    int count_bits(uint64_t)
    int lowest_bit(uint64_t)
    void prefetch(const void*)


cdef inline Py_ssize_t pop_bit(uint64_t* bits) noexcept nogil:
    """Clear the lowest set bit, and return its place."""
    cdef Py_ssize_t place = lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return place
