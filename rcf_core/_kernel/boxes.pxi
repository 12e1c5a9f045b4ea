# Arithmetic on whole boxes, eight sides at a time.

cdef inline void prefetch_box(const float* box, Py_ssize_t width) noexcept nogil:
    """Of a wide box only the start, after which the CPU sees the pattern."""
    cdef Py_ssize_t s
    for s in range(0, min(width, 128), 16):
        prefetch(box + s)


cdef inline Sides beyond(const float* point, const float* box) noexcept nogil:
    return sides_max(sides_sub(sides_load(point), sides_load(box)), sides_all(0))


cdef inline float distance(const float* point, const float* box, Py_ssize_t width) noexcept nogil:
    """The L1 distance from the point to the box."""
    cdef Sides total = beyond(point, box)
    cdef Py_ssize_t s
    for s in range(8, width, 8):
        total = sides_add(total, beyond(point + s, box + s))
    return sides_sum(total)


cdef inline bint lies_outside(
    const float* point, const float* box, Py_ssize_t width
) noexcept nogil:
    cdef Sides most = sides_sub(sides_load(point), sides_load(box))
    cdef Py_ssize_t s
    for s in range(8, width, 8):
        most = sides_max(most, sides_sub(sides_load(point + s), sides_load(box + s)))
    return sides_above(most, sides_all(0)) != 0


cdef inline Sides edges(Sides sides) noexcept nogil:
    """The lengths of four edges, each twice."""
    return sides_add(sides, sides_swapped(sides))


cdef inline float extent_of(const float* box, Py_ssize_t width) noexcept nogil:
    cdef Sides total = sides_all(0)
    cdef Py_ssize_t s
    for s in range(0, width, 8):
        total = sides_add(total, edges(sides_load(box + s)))
    return sides_sum(total) / 2


cdef inline bint unite(
    float* box, float* extent, const float* a, const float* b, Py_ssize_t width
) noexcept nogil:
    """Make `box` the union of two others, find its `extent_of`, and tell whether it has shrunk."""
    cdef Sides new, total = sides_all(0), lost = sides_all(0)
    cdef Py_ssize_t s
    for s in range(0, width, 8):
        new = sides_max(sides_load(a + s), sides_load(b + s))
        lost = sides_max(lost, sides_sub(sides_load(box + s), new))
        total = sides_add(total, edges(new))
        sides_store(box + s, new)
    extent[0] = sides_sum(total) / 2
    return sides_above(lost, sides_all(0)) != 0


cdef inline void enclose(
    const Forest* forest, const int32_t* rows, Py_ssize_t count, float* box, Py_ssize_t width
) noexcept nogil:
    """The box of some points. Four at a time, so that it is read and written less often."""
    cdef Py_ssize_t i, s, last = count - 1
    cdef const float* points = forest.points
    cdef const float* so_far = points + rows[0] * width
    cdef const float *a
    cdef const float *b
    cdef const float *c
    cdef const float *d
    for i in range(1, count, 4):
        a = points + rows[i] * width
        b = points + rows[min(i + 1, last)] * width
        c = points + rows[min(i + 2, last)] * width
        d = points + rows[min(i + 3, last)] * width
        for s in range(0, width, 8):
            sides_store(box + s, sides_max(sides_load(so_far + s), sides_max(
                sides_max(sides_load(a + s), sides_load(b + s)),
                sides_max(sides_load(c + s), sides_load(d + s)),
            )))
        so_far = box


cdef inline Sides weights(const float* box, const float* point, Py_ssize_t s) noexcept nogil:
    if point == NULL:
        return edges(sides_load(box + s))
    return beyond(point + s, box + s)


cdef inline Py_ssize_t pick_side(
    const float* box, const float* point, Py_ssize_t width, double target
) noexcept nogil:
    """The side at which the running sum of weights passes `target`.

    A side weighs as much as the point lies beyond it or, without a point, as its edge is long.
    Whatever the rounding, a side that weighs nothing is never picked.
    """
    cdef Py_ssize_t s, block = 0
    cdef float weight
    cdef float[8] each
    for s in range(0, width, 8):
        weight = sides_sum(weights(box, point, s))
        if weight > 0:
            block = s
            if target < weight:
                break
            target -= weight
    cdef Sides chosen = weights(box, point, block)
    cdef size_t passed = 0
    sides_store(each, chosen)
    for s in range(8):
        passed |= (target >= 0) << s
        target -= each[s]
    passed &= sides_above(chosen, sides_all(0))
    return block + BIT_PLACES[passed][max(BIT_COUNTS[passed] - 1, 0)]


cdef inline float cut_between(float low, float high, uint64_t* random) noexcept nogil:
    """A uniform cut, given finite low < high.

    Always low <= result < high, so that a point at `low` goes left and one at `high` right, even
    if the two are adjacent floats. The exact cut is rounded down, by a step on the float's bits,
    which keeps every float on the side of it that it was on.
    """
    cdef double exact = low + uniform(random) * (<double>high - low)
    cdef float value = <float>exact
    cdef int32_t bits
    memcpy(&bits, &value, 4)
    bits -= ((value > exact) | (value >= high)) * (1 if value > 0 else -1)
    memcpy(&value, &bits, 4)
    return value if low <= value < high else low
