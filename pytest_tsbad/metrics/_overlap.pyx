# cython: boundscheck=False, wraparound=False, cdivision=True
"""Walks over two ordered lists of disjoint ranges, each (first row, row after the last)."""

cdef enum:
    FLAT, FRONT, MIDDLE, BACK


cdef inline double triangle(Py_ssize_t n) noexcept nogil:
    return n * (n + 1.0) / 2


cdef inline double weight(Py_ssize_t rows, Py_ssize_t length, int bias) noexcept nogil:
    """The summed positional weight of a range's first `rows` rows."""
    if bias == FLAT:
        return rows
    if bias == BACK:
        return triangle(rows)
    cdef Py_ssize_t rising = min(rows, length // 2) if bias == MIDDLE else 0
    return triangle(rising) + triangle(length - rising) - triangle(length - rows)


def range_reward(
    const Py_ssize_t[:, ::1] ranges,
    const Py_ssize_t[:, ::1] others,
    double existence,
    int bias=FLAT,
    bint reciprocal=True,
):
    """How well `others` cover `ranges`, on average (Tatbul et al., 2018). 0 without ranges."""
    cdef Py_ssize_t i, j, first = 0, start, end, length
    cdef double covered, total = 0
    with nogil:
        for i in range(ranges.shape[0]):
            start, end = ranges[i, 0], ranges[i, 1]
            length = end - start
            while first < others.shape[0] and others[first, 1] <= start:
                first += 1
            j, covered = first, 0
            while j < others.shape[0] and others[j, 0] < end:
                covered += (
                    weight(min(others[j, 1], end) - start, length, bias)
                    - weight(max(others[j, 0], start) - start, length, bias)
                )
                j += 1
            if j > first:
                covered /= weight(length, length, bias) * (j - first if reciprocal else 1)
                total += existence + (1 - existence) * covered
    return total / max(ranges.shape[0], 1)


# The stretch of time that is nearer to one event than to any other.
cdef struct Zone:
    double low
    double start  # of the event
    double end
    double high


cdef inline double ramp(double height, double near, double far) noexcept nogil:
    """The integral of max(height - d, 0) for d from `near` to `far`."""
    cdef double first = max(height - near, 0.0), last = max(height - far, 0.0)
    return (first - last) * (first + last) / 2


cdef inline double farther_from_event(Zone zone, double near, double far) noexcept nogil:
    """How much of the zone is over d from the event, integrated for d from `near` to `far`."""
    return ramp(zone.start - zone.low, near, far) + ramp(zone.high - zone.end, near, far)


cdef inline double farther_than_alarm(
    double behind, double ahead, double near, double far
) noexcept nogil:
    """How much of the zone is farther than the alarm from a point d past that alarm,
    integrated for d from `near` to `far`. The zone reaches `behind` and `ahead` of the alarm.
    """
    if far <= near:
        return 0
    return behind * (far - near) + ramp(ahead, 2 * near, 2 * far) / 2


cdef inline double recall_before(Zone zone, double alarm, double since) noexcept nogil:
    """The credit for the event's part between `since` and the start of the nearest alarm."""
    return farther_than_alarm(
        zone.high - alarm,
        alarm - zone.low,
        max(alarm - zone.end, 0.0),
        alarm - max(since, zone.start),
    )


cdef inline double recall_after(Zone zone, double alarm, double until) noexcept nogil:
    """The credit for the event's part between the end of the nearest alarm and `until`."""
    return farther_than_alarm(
        alarm - zone.low,
        zone.high - alarm,
        max(zone.start - alarm, 0.0),
        min(until, zone.end) - alarm,
    )


def affiliation(const Py_ssize_t[:, ::1] events, const Py_ssize_t[:, ::1] alarms, Py_ssize_t rows):
    """Affiliation precision and recall (Huet et al., 2022). Both are 0 without alarms.

    A distance earns the chance that a random point of the zone would be farther away.
    """
    cdef Py_ssize_t i, j, first = 0, zones_with_alarms = 0, last_event = events.shape[0] - 1
    cdef double start, end, last_end, midway, width, flagged, inside, near_event, near_alarm
    cdef double precision = 0, recall = 0
    cdef Zone zone
    zone.high = 0
    with nogil:
        for i in range(events.shape[0]):
            zone.low, zone.start, zone.end = zone.high, events[i, 0], events[i, 1]
            zone.high = (zone.end + events[i + 1, 0]) / 2 if i < last_event else rows
            while first < alarms.shape[0] and alarms[first, 1] <= zone.low:
                first += 1
            flagged = inside = near_event = near_alarm = last_end = 0
            j = first
            while j < alarms.shape[0] and alarms[j, 0] < zone.high:
                start = max(<double>alarms[j, 0], zone.low)
                end = min(<double>alarms[j, 1], zone.high)
                flagged += end - start
                inside += max(min(end, zone.end) - max(start, zone.start), 0.0)
                if start < zone.start:
                    near_event += farther_from_event(
                        zone, max(zone.start - end, 0.0), zone.start - start
                    )
                if end > zone.end:
                    near_event += farther_from_event(
                        zone, max(start - zone.end, 0.0), end - zone.end
                    )
                if j == first:
                    near_alarm += recall_before(zone, start, zone.low)
                elif start > zone.start and last_end < zone.end:
                    midway = (last_end + start) / 2
                    near_alarm += recall_after(zone, last_end, midway)
                    near_alarm += recall_before(zone, start, midway)
                last_end = end
                j += 1
            if j > first:
                near_alarm += recall_after(zone, last_end, zone.high)
                width = zone.high - zone.low
                precision += (inside + near_event / width) / flagged
                recall += (inside + near_alarm / width) / (zone.end - zone.start)
                zones_with_alarms += 1
    return precision / max(zones_with_alarms, 1), recall / events.shape[0]
