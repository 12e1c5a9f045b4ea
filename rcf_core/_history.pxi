# The latest points of one column, and the search for the one most like the present.
#
# An array that is SLACK longer than a history holds its points side by side, from `count % SLACK`
# on, where `count` is the number of points so far. So compilers make vector loops of the searches.

cdef enum:
    SHAPE_HISTORY = 1024
    STATISTICS_HISTORY = 512
    SLACK = 64
    SHAPE_SPAN = SHAPE_HISTORY + SLACK
    STATISTICS_SPAN = STATISTICS_HISTORY + SLACK
    # The youngest 32 points are made of the same rows as the present, so they are not searched.
    SHAPE_LAGS = SHAPE_HISTORY - 32
    STATISTICS_LAGS = STATISTICS_HISTORY - 32
    LANES = 32  # minima kept side by side. It divides the lags. GCC makes no vectors of only 16
    FEATURES = 5

cdef double FAR = 1e300  # the squared distance to a point that may not be matched


# A point's doubt is added to its squared distance: see `doubt_of`.
cdef struct Shapes:
    double points[SHAPE_SPAN]  # each divided by the root of the memory, so a sum is a mean
    double doubts[SHAPE_SPAN]
    double sums[SHAPE_LAGS]  # of the fading squared differences at each lag, the longest first


cdef struct Statistics:
    double points[FEATURES * STATISTICS_SPAN]
    double doubts[STATISTICS_SPAN]


cdef inline void append(double* history, int length, uint64_t count, double value) noexcept nogil:
    history[length + count % SLACK] = value
    if count % SLACK == SLACK - 1:
        memmove(history, history + SLACK, length * sizeof(double))


cdef inline double nearest(const double* squares, const double* doubts, int lags) noexcept nogil:
    """The root of the least sum of the two, or -1 if no point may be matched."""
    cdef double[LANES] least
    cdef double total
    cdef Py_ssize_t block, lane
    for lane in range(LANES):
        least[lane] = FAR
    for block in range(lags // LANES):
        for lane in range(LANES):
            total = squares[block * LANES + lane] + doubts[block * LANES + lane]
            least[lane] = total if total < least[lane] else least[lane]
    total = FAR
    for lane in range(LANES):
        total = min(total, least[lane])
    return sqrt(total) if total < FAR else -1


cdef double nearest_shape(
    Shapes* shapes, uint64_t count, double point, double keep, bint learn
) noexcept nogil:
    """The distance from the stretch that ends in `point` to the past stretch most like it."""
    cdef double[SHAPE_LAGS] spare
    cdef double* sums = shapes.sums
    cdef const double* points = &shapes.points[count % SLACK]
    cdef double difference
    cdef Py_ssize_t lag
    if not learn:
        sums = <double*>memcpy(spare, sums, sizeof(spare))
    if count % SLACK == 0:  # keeps a sum from fading to a subnormal number, which is slow
        for lag in range(SHAPE_LAGS):
            sums[lag] += 1e-290
    for lag in range(SHAPE_LAGS):
        difference = points[lag] - point
        sums[lag] = keep * sums[lag] + difference * difference
    return nearest(sums, &shapes.doubts[count % SLACK], SHAPE_LAGS)


cdef double expected_point(const Shapes* shapes, uint64_t count) noexcept nogil:
    """What came next after the past stretch that is most like the present one."""
    cdef Py_ssize_t oldest = count % SLACK, lag
    cdef double least = FAR, point = 0
    for lag in range(SHAPE_LAGS):
        if shapes.sums[lag] + shapes.doubts[oldest + lag] < least:
            least = shapes.sums[lag] + shapes.doubts[oldest + lag]
            point = shapes.points[oldest + lag]
    return point


cdef double nearest_statistics(
    const Statistics* past, uint64_t count, const double* features
) noexcept nogil:
    cdef double[STATISTICS_LAGS] squares
    cdef const double* points = &past.points[count % SLACK]
    cdef double difference, total
    cdef Py_ssize_t lag, feature
    for lag in range(STATISTICS_LAGS):
        total = 0
        for feature in range(FEATURES):
            difference = points[feature * STATISTICS_SPAN + lag] - features[feature]
            total += difference * difference
        squares[lag] = total
    return nearest(squares, &past.doubts[count % SLACK], STATISTICS_LAGS)
