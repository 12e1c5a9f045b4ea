# cython: wraparound=False, initializedcheck=False
"""The stream detector's work on each row. docs/stream.md has the method.

All that is remembered lies in the arrays of `new_state`, which _stream.py refits and saves.
Every position in them is a remainder of an unsigned count, so no file can put one out of range.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, copysign, fabs, isnan, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove

include "_history.pxi"
include "_column.pxi"
include "_threshold.pxi"

cdef enum:
    SAMPLE = 512  # the rows kept for the forest and for the columns' units
    HORIZON = 8192  # the mean age of those rows, in a long stream
    LASTING_MEMORY = 24  # the rows over which the forest's score is averaged
    SWEEPS = 4  # over the missing columns of a row

# The weights of each of the columns' views, of the forest's score, and of that score's average.
cdef double VIEW_WEIGHT = 0.25, ROW_WEIGHT = 0.05, LASTING_WEIGHT = 0.2
cdef double SURPRISE_UNIT = 0.3  # a surprise of this much doubles a view's score
cdef double SWITCH_WEIGHT = 0.03  # of a two-valued column, against 1 for any other
cdef double WORST_WEIGHT = 0.1  # of the most surprising column, against 0.9 for the columns' mean

LARGEST = 1e100  # a value may be this large, so that squares of differences cannot overflow


cdef struct Stream:
    uint64_t seed
    uint64_t rows
    uint64_t next_fit  # the row count at which _stream.py fits the next forest
    double typical, high  # the mean and the 99th percentile of that forest's scores on its sample
    double lasting  # the average of its latest scores, where those two are 0 and 1
    Threshold threshold


def dtype_of(str counts, str numbers, *nested):
    fields = [(name, "u8") for name in counts.split()] + [(name, "f8") for name in numbers.split()]
    return np.dtype([*fields, *nested])


# These mirror the structs, which Cython checks when the arrays are bound. They are the file format.
THRESHOLD = dtype_of("", "count mean deviation recent recent_deviation")
STREAM = dtype_of("seed rows next_fit", "typical high lasting", ("threshold", THRESHOLD))
VIEW = dtype_of("", "distance typical count surprise")
COLUMN = dtype_of(
    "age gap settled distinct modelled",
    "first second centre unit last step observed before level block_level lasting "
    "block_sum block_high block_low block_change mean variance high low change",
    ("fine", VIEW), ("coarse", VIEW), ("statistics", VIEW),
)
SHAPES_PAST = np.dtype(
    [("points", "f8", SHAPE_SPAN), ("doubts", "f8", SHAPE_SPAN), ("sums", "f8", SHAPE_LAGS)]
)
STATISTICS_PAST = np.dtype(
    [("points", "f8", FEATURES * STATISTICS_SPAN), ("doubts", "f8", STATISTICS_SPAN)]
)
PAST = np.dtype([("fine", SHAPES_PAST), ("coarse", SHAPES_PAST), ("statistics", STATISTICS_PAST)])


def new_state(Py_ssize_t dims, uint64_t seed):
    """The arrays of a tracker that has seen no row."""
    stream, pasts = np.zeros(1, STREAM), np.zeros(dims, PAST)
    stream["seed"] = seed
    for view in PAST.names:
        pasts[view]["doubts"] = FAR
    return {
        "stream": stream,
        "columns": np.zeros(dims, COLUMN),
        "pasts": pasts,
        "sampled_at": np.zeros(SAMPLE, np.uint64),
        "pairs": np.full((SAMPLE, 2 * dims), np.nan),  # each sampled row, after the row before it
        "matrix": np.zeros((2 * dims, dims)),  # from a pair to its residual
    }


def first_too_large(const double[:, ::1] rows):
    """The row and column of the first value that is infinite or beyond LARGEST, or None."""
    cdef Py_ssize_t row, index
    cdef double largest = LARGEST
    for row in range(rows.shape[0]):
        for index in range(rows.shape[1]):
            if fabs(rows[row, index]) > largest:
                return row, index
    return None


def stretch(double[:, ::1] residuals):
    """Makes large residuals larger still, so that the forest can hear one column among many."""
    cdef Py_ssize_t row, index
    for row in range(residuals.shape[0]):
        for index in range(residuals.shape[1]):
            residuals[row, index] *= sqrt(1 + residuals[row, index] ** 2 / 4)


cdef inline uint64_t mixed(uint64_t bits) noexcept nogil:
    """The output step of the SplitMix64 generator."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline bint all_missing(const double* row, Py_ssize_t dims) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(dims):
        if not isnan(row[index]):
            return False
    return True


cdef inline double weight_of(const Column* column) noexcept nogil:
    if column.distinct < 2:
        return 0
    return SWITCH_WEIGHT if column.distinct == 2 else 1


cdef double blame(
    double weight, double surprise, const double* evidence, double* parts, Py_ssize_t dims
) noexcept nogil:
    """Returns a view's weighted square, and shares its excess among the columns by `evidence`."""
    # 1 is a typical score. Views add as squares, so that one with a finding drowns others' noise.
    cdef double square = max(1 + surprise / SURPRISE_UNIT, 0) ** 2, total = 0
    cdef Py_ssize_t index
    for index in range(dims):
        total += evidence[index]
    if square > 1 and total > 0:
        for index in range(dims):
            parts[index] += weight * (square - 1) * (evidence[index] / total)
    return weight * square


cdef void to_shares(double* parts, Py_ssize_t dims) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t index
    for index in range(dims):
        total += parts[index]
    for index in range(dims if total else 0):
        parts[index] /= total


cdef class Tracker:
    """Follows a stream in the arrays of `new_state`, which it shares with the caller."""

    cdef readonly dict state
    cdef readonly Py_ssize_t dims
    cdef Stream[::1] stream
    cdef Column[::1] columns
    cdef Past[::1] pasts
    cdef uint64_t[::1] sampled_at
    cdef double[:, ::1] pairs, matrix
    cdef double[::1] evidence  # scratch, for `blame`
    cdef Column[::1] draft  # the columns after the row at hand, kept only if that row is learned

    def __cinit__(self, dict state):
        self.dims = len(state["columns"])
        for name, blank in new_state(self.dims, 0).items():
            if (state[name].shape, state[name].dtype) != (blank.shape, blank.dtype):
                raise ValueError(f"its {name} array has the wrong shape or type")
        self.stream, self.columns, self.pasts = state["stream"], state["columns"], state["pasts"]
        self.sampled_at, self.pairs = state["sampled_at"], state["pairs"]
        self.matrix, self.draft = state["matrix"], np.zeros(self.dims, COLUMN)
        self.state, self.evidence = state, np.zeros(self.dims)

    @property
    def rows(self):
        return self.stream[0].rows

    @property
    def rows_until_fit(self):
        return max(self.stream[0].next_fit, self.stream[0].rows) - self.stream[0].rows

    def follow(self, const double[:, ::1] rows, forest, double sensitivity, bint learn):
        """Scores, thresholds and attribution. Unless they are learned, each row is the next one."""
        cdef Py_ssize_t count = rows.shape[0], row
        if rows.shape[1] != self.dims:
            raise ValueError(f"expected {self.dims} columns, got {rows.shape[1]}")
        attribution, residuals = np.zeros((count, self.dims)), np.zeros((count, self.dims))
        figures = np.zeros((4, count))
        cdef double[:, ::1] parts = attribution, residual = residuals
        cdef double[:, ::1] out = figures
        cdef double[::1] scores = out[0], thresholds = out[1]
        cdef double[::1] relations = out[2], forest_scores = out[3]
        with nogil:
            for row in range(count):
                self.take_row(&rows[row, 0], learn, &residual[row, 0])
                scores[row] = self.judge_columns(&parts[row, 0], &relations[row])
        stretch(residual)
        if forest is not None:  # a lone row is a batch too: the forest rounds a 1-D row differently
            figures[3] = forest.score(residuals)
        for row in range(count):
            scores[row] += self.judge_relations(
                forest_scores[row], relations[row], &residual[row, 0], learn, &parts[row, 0]
            )
            scores[row] = sqrt(scores[row])
            to_shares(&parts[row, 0], self.dims)
            thresholds[row] = threshold_for(&self.stream[0].threshold, sensitivity)
            if learn and not all_missing(&rows[row, 0], self.dims):
                learn_score(&self.stream[0].threshold, scores[row])
        return figures[0], figures[1], attribution

    cdef void take_row(self, const double* row, bint learn, double* residual) noexcept nogil:
        cdef Py_ssize_t index
        memcpy(&self.draft[0], &self.columns[0], self.dims * sizeof(Column))
        for index in range(self.dims):
            follow_column(&self.draft[index], &self.pasts[index], row[index], learn)
        self.find_residual(residual)
        if learn:
            self.sample()
            memcpy(&self.columns[0], &self.draft[0], self.dims * sizeof(Column))
            self.stream[0].rows += 1

    cdef double judge_columns(self, double* parts, double* relations) noexcept nogil:
        """The weighted squares of the draft columns' views.

        Also tells how much relations count: 0 for one column, 0.25 for two, and 0.9 for twenty.
        """
        cdef Py_ssize_t index
        cdef int view
        cdef Column* column
        cdef double total = 0, heaviest = 0, squares = 0, surprise, summed, worst
        for index in range(self.dims):
            total += weight_of(&self.draft[index])
            heaviest = max(heaviest, weight_of(&self.draft[index]))
        if not total:
            return VIEWS * VIEW_WEIGHT
        relations[0] = (1 - heaviest / total) ** 2
        for view in range(VIEWS):
            summed, worst = 0, -INFINITY
            for index in range(self.dims):
                column = &self.draft[index]
                surprise = weight_of(column) * view_of(column, view).surprise
                summed += surprise
                if weight_of(column):
                    worst = max(worst, surprise)
                self.evidence[index] = max(surprise, 0) ** 2
            surprise = (1 - WORST_WEIGHT) * summed / total + WORST_WEIGHT * worst / heaviest
            squares += blame(VIEW_WEIGHT, surprise, &self.evidence[0], parts, self.dims)
        return squares

    cdef double judge_relations(
        self, double score, double relations, const double* residual, bint learn, double* parts
    ) noexcept nogil:
        """The weighted squares of the forest's score and of its average."""
        cdef Stream* stream = &self.stream[0]
        cdef double* evidence = &self.evidence[0]
        cdef double surprise = 0, total = 0, squares, lasting, rate = 1.0 / LASTING_MEMORY
        cdef Py_ssize_t index
        for index in range(self.dims):
            evidence[index] = residual[index] * residual[index]
            total += evidence[index]
        if total:
            surprise = (score - stream.typical) / max(stream.high - stream.typical, 0.02)
        squares = blame(ROW_WEIGHT, surprise, evidence, parts, self.dims)
        for index in range(self.dims):
            evidence[index] = faded(self.columns[index].lasting, evidence[index], rate)
            if learn:
                self.columns[index].lasting = evidence[index]
        lasting = faded(stream.lasting, surprise, rate)
        if learn:
            stream.lasting = lasting
        return squares + blame(LASTING_WEIGHT, relations * lasting, evidence, parts, self.dims)

    cdef void sample(self) noexcept nogil:
        """A reservoir that stops growing at HORIZON rows, and so lets old rows go."""
        cdef uint64_t now = self.stream[0].rows, slot = now
        cdef Py_ssize_t index
        if now >= SAMPLE:
            slot = mixed(self.stream[0].seed + now * 0x9E3779B97F4A7C15ULL)
            slot %= min(now, <uint64_t>HORIZON)
        if slot < SAMPLE:
            self.sampled_at[slot] = now
            for index in range(self.dims):
                self.pairs[slot, index] = latest_value(&self.columns[index])
                self.pairs[slot, self.dims + index] = latest_value(&self.draft[index])

    cdef void find_residual(self, double* residual) noexcept nogil:
        """Also moves each draft column's `before` on to this row."""
        cdef Py_ssize_t index, _sweep
        cdef Column* column
        cdef double along
        for index in range(self.dims):
            column = &self.draft[index]
            if column.gap == 0 and (self.columns[index].gap or column.age == 1):
                column.before = column.last  # a step across a gap is no evidence
            self.add_row(index, in_units(column, column.before), residual)
            if column.gap == 0:
                column.before = column.last
            self.add_row(self.dims + index, in_units(column, column.before), residual)
        # A value that is missing, now or in the row before, is given what best fits the others.
        for _sweep in range(SWEEPS):
            for index in range(self.dims):
                column = &self.draft[index]
                if column.gap:
                    along = self.cancel_row(self.dims + index, residual)
                    column.before += along * column.unit
                if self.columns[index].gap:
                    self.cancel_row(index, residual)

    cdef inline void add_row(self, Py_ssize_t row, double times, double* total) noexcept nogil:
        cdef const double* weights = &self.matrix[row, 0]
        cdef Py_ssize_t index
        if times != 0:
            for index in range(self.dims):
                total[index] += times * weights[index]

    cdef double cancel_row(self, Py_ssize_t row, double* total) noexcept nogil:
        """Adds the multiple of a matrix row that leaves `total` shortest, and returns it."""
        cdef const double* weights = &self.matrix[row, 0]
        cdef double along = 0, length = 0.01  # so a row of next to nothing cancels nothing
        cdef Py_ssize_t index
        for index in range(self.dims):
            along -= weights[index] * total[index]
            length += weights[index] * weights[index]
        self.add_row(row, along / length, total)
        return along / length
