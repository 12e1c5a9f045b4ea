# How unlike its own past one column is, in three views. A memory of n means a fading average
# that gives each new point the weight 1/n.

cdef enum:
    BLOCK = 4  # the rows in one point of the coarse view and of the statistics view
    LEVEL_MEMORY = 16  # points. A shape is taken from its local level
    FINE_MEMORY = 24
    COARSE_MEMORY = 16
    STATISTICS_MEMORY = 8
    TYPICAL_MEMORY = 8192  # rows
    LONGEST_BRIDGE = 64  # missing rows that get stand-ins. In a longer gap the column pauses
    SETTLING = 64  # points, after a start or a pause, that are not judged

cdef enum:
    FINE, COARSE, STATISTICS, VIEWS

cdef double FLOOR = 0.02  # in units: a distance that is too small to matter
cdef double DOUBT = 0.9
cdef double REACH = 10  # in units: a larger step is taken only in part


cdef struct View:
    double distance  # to the nearest past point, or -1
    double typical  # the mean of those distances
    double count  # how many there have been
    double surprise


cdef struct Column:
    uint64_t age  # rows in its history
    uint64_t gap  # rows since its latest value
    uint64_t settled  # rows since its start or its latest pause
    uint64_t distinct  # how many different values it has had, counted up to 3
    uint64_t modelled  # 1 if the forest was fitted with it
    double first, second  # the first two different values
    double centre, unit  # its mean and spread, from the sample
    double last, step  # the latest point of its history, and the step to it
    double observed  # the latest such point that was no stand-in
    double before  # the same for the residuals, which have stand-ins of their own
    double level, block_level
    double lasting  # the average of its latest squared residuals
    double block_sum, block_high, block_low, block_change  # of the block so far
    double mean, variance, high, low, change
    View fine, coarse, statistics


cdef struct Past:
    Shapes fine, coarse
    Statistics statistics


cdef inline double faded(double mean, double value, double rate) noexcept nogil:
    """The next fading mean. It ends at 0, and not at a slow subnormal number."""
    mean += rate * (value - mean)
    return mean if fabs(mean) > 1e-250 else 0


cdef inline View* view_of(Column* column, int which) noexcept nogil:
    """Cython cannot bind an array of structs that hold arrays of structs."""
    if which == FINE:
        return &column.fine
    return &column.coarse if which == COARSE else &column.statistics


cdef inline double in_units(const Column* column, double value) noexcept nogil:
    if not (column.modelled and column.unit > 0):
        return 0
    return max(-30, min((value - column.centre) / column.unit, 30))


cdef inline double latest_value(const Column* column) noexcept nogil:
    return column.observed if column.distinct and column.gap <= LONGEST_BRIDGE else NAN


cdef void follow_column(Column* column, Past* past, double value, bint learn) noexcept nogil:
    """Moves `column` on by a row, and `past` too if the row is learned."""
    cdef int view
    if isnan(value):
        column.gap += 1
        if column.gap > LONGEST_BRIDGE or not column.distinct:
            for view in range(VIEWS):
                judge(column, view_of(column, view), -1, 1)
            return
        value = expected_value(column, past)
    else:
        count_distinct(column, value)
        if column.gap:
            end_gap(column, past, value)
        value = column.observed = tamed(column, value)
    column.step, column.last = value - column.last, value
    column.settled += 1
    follow_shape(column, FINE, &past.fine, value - column.level, learn)
    column.level = faded(column.level, value, 1.0 / LEVEL_MEMORY)
    add_to_block(column, value)
    if column.age % BLOCK == BLOCK - 1:
        follow_block(column, past, learn)
    column.age += 1


cdef inline double expected_value(const Column* column, const Past* past) noexcept nogil:
    return column.level + expected_point(&past.fine, column.age) * sqrt(FINE_MEMORY)


cdef void count_distinct(Column* column, double value) noexcept nogil:
    """Tells constant columns and switches from the rest. A first move stands in for the unit."""
    if column.distinct == 0:
        column.distinct, column.first, column.gap = 1, value, 0
        shift_level(column, value)
    elif column.distinct == 1 and value != column.first:
        column.distinct, column.second = 2, value
        if not column.unit:
            column.unit = fabs(value - column.first)
    elif column.distinct == 2 and value != column.first and value != column.second:
        column.distinct = 3


cdef void shift_level(Column* column, double jump) noexcept nogil:
    column.last += jump
    column.level += jump
    column.block_level += jump
    column.block_sum += jump * (column.age % BLOCK)
    column.block_high += jump
    column.block_low += jump
    column.mean += jump
    column.high += jump
    column.low += jump


cdef void end_gap(Column* column, const Past* past, double value) noexcept nogil:
    """The longer the gap, the less a jump across it says about the column's shape."""
    cdef double jump = value - expected_value(column, past)
    if column.gap > LONGEST_BRIDGE:
        column.settled = 0
    shift_level(column, within_reach(column, jump) * column.gap / (column.gap + 8.0))
    column.gap = 0


cdef inline double within_reach(const Column* column, double step) noexcept nogil:
    """One reading of -9999 would take ages to fade. The reach grows if such values stay."""
    cdef double reach = max(REACH * column.unit, 2 * fabs(column.step))
    if fabs(step) <= reach or reach == 0:
        return step
    return copysign(reach * (1 + log(1 + log(fabs(step)) - log(reach))), step)


cdef inline double tamed(const Column* column, double value) noexcept nogil:
    cdef double step = within_reach(column, value - column.last)
    return value if step == value - column.last else column.last + step


cdef void add_to_block(Column* column, double value) noexcept nogil:
    if column.age % BLOCK == 0:
        column.block_sum = column.block_change = 0
        column.block_high = column.block_low = value
    column.block_sum += value
    column.block_change += fabs(column.step)
    column.block_high = max(column.block_high, value)
    column.block_low = min(column.block_low, value)


cdef void follow_block(Column* column, Past* past, bint learn) noexcept nogil:
    cdef uint64_t count = column.age // BLOCK
    cdef double mean = column.block_sum / BLOCK, rate = 1.0 / STATISTICS_MEMORY, distance, doubt
    cdef double extent = column.block_high - column.block_low
    cdef double[FEATURES] features
    cdef double* points
    cdef Py_ssize_t feature
    follow_shape(column, COARSE, &past.coarse, mean - column.block_level, learn)
    column.block_level = faded(column.block_level, mean, 1.0 / LEVEL_MEMORY)

    column.mean = faded(column.mean, mean, rate)
    # The variance within a block is about a seventh of its extent's square.
    column.variance = faded(column.variance, (mean - column.mean) ** 2 + extent**2 / 7, rate)
    column.high = max(column.block_high, faded(column.high, column.block_high, rate))
    column.low = min(column.block_low, faded(column.low, column.block_low, rate))
    column.change = faded(column.change, column.block_change / BLOCK, rate)
    # The factors make up for the larger swings of a level and of extremes.
    features[0], features[1] = column.mean / 2, 2 * sqrt(column.variance)
    features[2], features[3] = (column.high - column.mean) / 2, (column.low - column.mean) / 2
    features[4] = 2 * column.change
    if column.distinct > 1:
        distance = nearest_statistics(&past.statistics, count, features)
        judge(column, &column.statistics, distance, BLOCK)
    if learn:
        for feature in range(FEATURES):
            points = &past.statistics.points[feature * STATISTICS_SPAN]
            append(points, STATISTICS_HISTORY, count, features[feature])
        doubt = doubt_of(column, &column.statistics, BLOCK)
        append(past.statistics.doubts, STATISTICS_HISTORY, count, doubt)


cdef void follow_shape(
    Column* column, int which, Shapes* shapes, double point, bint learn
) noexcept nogil:
    cdef View* view = view_of(column, which)
    cdef int rows = 1 if which == FINE else BLOCK
    cdef double memory = FINE_MEMORY if which == FINE else COARSE_MEMORY
    cdef uint64_t count = column.age // rows
    # Until its level has settled, a column's points say nothing about the lag that will match.
    cdef double keep = 0 if column.settled <= rows * SETTLING // 2 else 1 - 1 / memory
    point /= sqrt(memory)
    if column.distinct > 1:
        judge(column, view, nearest_shape(shapes, count, point, keep, learn), rows)
    if learn:
        append(shapes.points, SHAPE_HISTORY, count, point)
        append(shapes.doubts, SHAPE_HISTORY, count, doubt_of(column, view, rows))


cdef void judge(const Column* column, View* view, double distance, int rows) noexcept nogil:
    """The surprise is the logarithm of the distance over the typical one, which it then joins."""
    cdef double floor = FLOOR * column.unit, rate
    view.distance = distance
    if distance < 0 or column.gap or column.settled <= rows * SETTLING:
        # Without news a high surprise fades. A low one stays, since its rise could raise an alarm.
        view.surprise = min(view.surprise, faded(view.surprise, 0, rows / 32.0))
        return
    # A stream's first distances have few others to be compared with, so they count for less.
    view.surprise = log(max((distance + floor) / (view.typical + floor), 0.1))
    view.surprise *= min(view.count / 128, 1)
    # An anomaly must not make the next one look typical.
    if view.count >= 128:
        distance = min(distance, 2 * view.typical + 0.1 * column.unit)
    view.count += rows
    rate = max(2 * rows / (view.count + rows), rows / <double>TYPICAL_MEMORY)
    view.typical = faded(view.typical, distance, rate)


cdef inline double doubt_of(const Column* column, const View* view, int rows) noexcept nogil:
    """A point that was itself odd is a poor witness that a later one like it is normal."""
    if column.settled <= rows * SETTLING // 2 or column.gap > 8:
        return FAR
    cdef double excess = max(view.distance - view.typical, 0) if view.count else 0
    return min(DOUBT * excess, 2 * column.unit) ** 2  # the limit lets a huge shift become normal
