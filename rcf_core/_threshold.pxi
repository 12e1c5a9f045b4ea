# The score above which a row raises an alarm: the lower of a limit on the score's height and a
# limit on its rise over the last few rows.

cdef enum:
    WARM_UP = 192  # rows that raise no alarm. The scores of the first half are not learned
    USUAL_MEMORY = 2048
    RECENT_MEMORY = 16

# Each limit lies so many mean deviations up, and no less than its least margin.
cdef double HEIGHT = 6, LEAST_HEIGHT = 0.5
cdef double RISE = 4, LEAST_RISE = 0.05


cdef struct Threshold:
    double count, mean, deviation  # of the scores
    double recent, recent_deviation  # the mean of the last few, and how far the next lies from it


cdef inline double height_margin(const Threshold* past) noexcept nogil:
    return max(HEIGHT * past.deviation, LEAST_HEIGHT)


cdef inline double rise_margin(const Threshold* past) noexcept nogil:
    return max(RISE * past.recent_deviation, LEAST_RISE)


cdef double threshold_for(const Threshold* past, double sensitivity) noexcept nogil:
    if past.count < WARM_UP:
        return INFINITY
    return min(
        past.mean + height_margin(past) / sensitivity,
        max(past.recent, past.mean) + rise_margin(past) / sensitivity,
    )


cdef void learn_score(Threshold* past, double score) noexcept nogil:
    past.count += 1
    if past.count <= WARM_UP // 2:
        past.mean = past.recent = score
        return
    cdef double rate = max(2 / (past.count - WARM_UP // 2 + 1), 1.0 / USUAL_MEMORY)
    # An anomaly counts only so far, or it would hide the next one.
    cdef double height = min(score - past.mean, height_margin(past) / 2)
    cdef double rise = min(fabs(score - past.recent), rise_margin(past))
    past.mean = faded(past.mean, past.mean + height, rate)
    past.deviation = faded(past.deviation, fabs(height), rate)
    past.recent = faded(past.recent, score, 1.0 / RECENT_MEMORY)
    past.recent_deviation = faded(past.recent_deviation, rise, rate)
