# The latest HISTORY points of one column, and the search for the one most like the present.
#
# An array of SPAN numbers holds them side by side, from `count % SLACK` on, where `count` is the
# number of points so far. So the compiler can make vector loops of the searches.

cdef enum:
    HISTORY = 1024
    SLACK = 64
    SPAN = HISTORY + SLACK
    LAGS = HISTORY - 32  # the youngest points are made of the same rows as the present
    LANES = 32  # minima kept side by side. It divides LAGS. GCC unrolls 16, and makes no vectors
    FEATURES = 5

cdef double FAR = 1e300  # the squared distance to a point that may not be matched


# A point's doubt is added to its squared distance: see `doubt_of`.
cdef struct Shapes:
    double points[SPAN]
    double doubts[SPAN]
    double sums[LAGS]  # the fading mean squared difference at each lag, the longest lag first


cdef struct Statistics:
    double points[FEATURES * SPAN]
    double doubts[SPAN]


cdef inline void append(double* history, uint64_t count, double value) noexcept nogil:
    history[HISTORY + count % SLACK] = value
    if count % SLACK == SLACK - 1:
        memmove(history, history + SLACK, HISTORY * sizeof(double))


cdef double nearest(const double* squares, const double* doubts) noexcept nogil:
    """The root of the least of LAGS sums of the two, or -1 if none may be matched."""
    cdef double[LANES] least
    cdef double total
    cdef Py_ssize_t block, lane
    for lane in range(LANES):
        least[lane] = FAR
    for block in range(LAGS // LANES):
        for lane in range(LANES):
            total = squares[block * LANES + lane] + doubts[block * LANES + lane]
            least[lane] = total if total < least[lane] else least[lane]
    total = FAR
    for lane in range(LANES):
        total = min(total, least[lane])
    return sqrt(total) if total < FAR else -1


cdef double nearest_shape(
    Shapes* shapes, uint64_t count, double point, double rate, bint learn
) noexcept nogil:
    """The distance from the stretch that ends in `point` to the past stretch most like it."""
    cdef double[LAGS] spare
    cdef double* sums = shapes.sums
    cdef const double* points = &shapes.points[count % SLACK]
    cdef double difference, keep = 1 - rate
    cdef Py_ssize_t lag
    if not learn:
        sums = <double*>memcpy(spare, sums, sizeof(spare))
    for lag in range(LAGS):
        difference = points[lag] - point
        # The constant keeps a sum from fading to a subnormal number, on which CPUs are slow.
        sums[lag] = keep * sums[lag] + (rate * difference * difference + 1e-300)
    return nearest(sums, &shapes.doubts[count % SLACK])


cdef double expected_point(const Shapes* shapes, uint64_t count) noexcept nogil:
    """What came next after the past stretch that is most like the present one."""
    cdef Py_ssize_t oldest = count % SLACK, lag
    cdef double least = FAR, point = 0
    for lag in range(LAGS):
        if shapes.sums[lag] + shapes.doubts[oldest + lag] < least:
            least = shapes.sums[lag] + shapes.doubts[oldest + lag]
            point = shapes.points[oldest + lag]
    return point


cdef double nearest_statistics(
    const Statistics* past, uint64_t count, const double* features
) noexcept nogil:
    cdef double[LAGS] squares
    cdef const double* points = &past.points[count % SLACK]
    cdef double difference, total
    cdef Py_ssize_t lag, feature
    for lag in range(LAGS):
        total = 0
        for feature in range(FEATURES):
            difference = points[feature * SPAN + lag] - features[feature]
            total += difference * difference
        squares[lag] = total
    return nearest(squares, &past.doubts[count % SLACK])
