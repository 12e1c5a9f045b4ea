# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The VUS kernel. It reads only the rows within half a window of an event.

At buffer width w, a normal row at distance d <= w // 2 from an event has the soft label
sqrt(1 - d / w). Labels from several events add up, to at most 1. Each is over 0.7, so a row within
reach of two events has label 1. Widths are visited in order, and each step of the reach adds one
ring of rows around the events.

A row's level is the index of the first cut that flags it.
"""

cimport cython
from libc.math cimport sqrt

import numpy as np

cdef Py_ssize_t NONE = -1


cdef inline Py_ssize_t level_of(const double* cuts, Py_ssize_t count, double score) noexcept nogil:
    """A binary search without branches. The cuts descend, and the last one flags every row."""
    cdef Py_ssize_t level = 0, half
    while count > 1:
        half = count >> 1
        level += half * (cuts[level + half - 1] > score)
        count -= half
    return level


@cython.final
cdef class Buffers:
    """The normal rows within `reach` of an event, counted by distance and level."""

    cdef const double[::1] scores
    cdef const double[::1] cuts
    cdef const Py_ssize_t[:, ::1] events
    cdef Py_ssize_t reach, max_reach
    cdef Py_ssize_t[::1] event_level  # the lowest level in each event and its buffers
    # A cell counts the rows of one ring and one level that only one event reaches.
    cdef Py_ssize_t n_cells
    cdef Py_ssize_t[::1] cell_level
    cdef double[::1] cell_rows
    cdef Py_ssize_t[::1] ring_end  # by distance: one past the ring's last cell
    cdef Py_ssize_t[::1] latest_cell  # by level
    # The rows that a second event will reach, as one linked list for each reach.
    cdef Py_ssize_t n_waiting
    cdef Py_ssize_t[::1] first_waiting, next_waiting, waiting_cell
    cdef double[::1] shared_rows  # by level: the rows that two events reach

    def __init__(self, scores, events, peaks, cuts, Py_ssize_t max_reach):
        self.scores, self.events, self.cuts, self.max_reach = scores, events, cuts, max_reach
        self.event_level = np.searchsorted(-cuts, -peaks)
        most_rows = min(len(scores), 2 * len(events) * max_reach)
        self.cell_level, self.next_waiting, self.waiting_cell = np.empty((3, most_rows), np.intp)
        self.cell_rows = np.empty(most_rows)
        self.ring_end = np.zeros(max_reach + 1, np.intp)
        self.latest_cell = np.full(len(cuts), NONE, np.intp)
        self.first_waiting = np.full(max_reach + 1, NONE, np.intp)
        self.shared_rows = np.zeros(len(cuts))

    cdef inline void add_row(
        self, Py_ssize_t row, Py_ssize_t event, Py_ssize_t second_distance
    ) noexcept nogil:
        cdef Py_ssize_t level = level_of(&self.cuts[0], self.cuts.shape[0], self.scores[row])
        cdef Py_ssize_t cell = self.latest_cell[level]
        self.event_level[event] = min(self.event_level[event], level)
        if cell < self.ring_end[self.reach - 1]:
            cell = self.latest_cell[level] = self.n_cells
            self.cell_level[cell], self.cell_rows[cell] = level, 0
            self.n_cells += 1
        self.cell_rows[cell] += 1
        if second_distance <= self.max_reach:
            self.waiting_cell[self.n_waiting] = cell
            self.next_waiting[self.n_waiting] = self.first_waiting[second_distance]
            self.first_waiting[second_distance] = self.n_waiting
            self.n_waiting += 1

    cdef void widen(self) noexcept nogil:
        """Reach one row further. A row goes to its nearest event; in a tie, the earlier one."""
        self.reach += 1
        cdef Py_ssize_t event, row, waiting, cell, last_before, first_after
        cdef Py_ssize_t rows = self.scores.shape[0], count = self.events.shape[0]
        cdef Py_ssize_t far = 2 * self.max_reach + 1  # beyond the ends, where no event is
        for event in range(count):
            last_before = self.events[event - 1, 1] - 1 if event > 0 else -far
            first_after = self.events[event + 1, 0] if event + 1 < count else rows + far
            row = self.events[event, 0] - self.reach
            if row >= 0 and row - last_before > self.reach:
                self.add_row(row, event, min(row - last_before, first_after - row))
            row = self.events[event, 1] - 1 + self.reach
            if row < rows and first_after - row >= self.reach:
                self.add_row(row, event, min(row - last_before, first_after - row))
        self.ring_end[self.reach] = self.n_cells

        waiting = self.first_waiting[self.reach]
        while waiting != NONE:
            cell = self.waiting_cell[waiting]
            self.cell_rows[cell] -= 1
            self.shared_rows[self.cell_level[cell]] += 1
            waiting = self.next_waiting[waiting]

    cdef void sum_labels(self, double[:, ::1] labels) noexcept nogil:
        """The soft labels at each level, for the even and the odd width of this reach."""
        cdef Py_ssize_t level, distance, cell
        cdef double even, odd, rows
        cdef double* pair
        for level in range(labels.shape[0]):
            labels[level, 0] = labels[level, 1] = self.shared_rows[level]
        for distance in range(1, self.reach + 1):
            even = sqrt(1 - distance / (2.0 * self.reach))
            odd = sqrt(1 - distance / (2.0 * self.reach + 1))
            for cell in range(self.ring_end[distance - 1], self.ring_end[distance]):
                pair, rows = &labels[0, 0] + 2 * self.cell_level[cell], self.cell_rows[cell]
                pair[0] += rows * even
                pair[1] += rows * odd

    cdef void share_found(self, double[::1] found) noexcept nogil:
        """The share of segments flagged at each level. Events whose buffers overlap are one."""
        cdef Py_ssize_t event, count = self.events.shape[0], segments = 0
        cdef Py_ssize_t level = found.shape[0]
        cdef double so_far = 0
        found[:] = 0
        for event in range(count):
            level = min(level, self.event_level[event])
            if (
                event + 1 == count
                or self.events[event + 1, 0] - self.events[event, 1] >= 2 * self.reach
            ):
                found[level] += 1
                segments += 1
                level = found.shape[0]
        for level in range(found.shape[0]):
            so_far += found[level]
            found[level] = so_far / segments


def volumes(
    scores,
    events,
    peaks,
    cuts,
    const Py_ssize_t[::1] flagged,
    const Py_ssize_t[::1] hits,
    Py_ssize_t window,
):
    """The mean areas under the ROC and the precision-recall curve, over widths 0 to `window`.

    `flagged` and `hits` count the rows, and the anomalous rows, that each cut flags.
    """
    cdef Buffers buffers = Buffers(scores, events, peaks, cuts, window // 2)
    cdef Py_ssize_t width, level, levels = len(cuts)
    cdef double[:, ::1] labels = np.empty((levels, 2))
    cdef double[::1] found = np.empty(levels)
    cdef double rows = len(scores), anomalous = hits[levels - 1], roc = 0, pr = 0
    cdef double soft, credit, positives, tpr, fpr, last_tpr, last_fpr
    with nogil:
        for width in range(window + 1):
            if width % 2 == 0:
                if width > 0:
                    buffers.widen()
                buffers.sum_labels(labels)
                buffers.share_found(found)
            soft = last_tpr = last_fpr = 0
            for level in range(levels):
                soft += labels[level, width % 2]
                credit = hits[level] + soft
                positives = anomalous + soft / 2
                tpr = min(credit / positives, 1.0) * found[level]
                fpr = (flagged[level] - credit) / (rows - positives)
                roc += (fpr - last_fpr) * (tpr + last_tpr) / 2
                pr += (tpr - last_tpr) * credit / flagged[level]
                last_tpr, last_fpr = tpr, fpr
            roc += (1 - last_fpr) * (1 + last_tpr) / 2
    return roc / (window + 1), pr / (window + 1)
