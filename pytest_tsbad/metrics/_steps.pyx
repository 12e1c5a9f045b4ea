# cython: boundscheck=False, wraparound=False
"""The corners of the ROC and precision-recall curves, from sorted values alone."""

import numpy as np


def steps(const double[::1] scores, const double[::1] positives):
    """The four fields of `Steps`, as rows. Both inputs ascend, and `scores` holds `positives`."""
    table = np.empty((4, positives.shape[0]))
    cdef double[:, ::1] out = table
    cdef Py_ssize_t row = scores.shape[0], positive = positives.shape[0], before, count = 0
    cdef double score
    with nogil:
        while positive > 0:
            score, before = positives[positive - 1], positive
            while positive > 0 and positives[positive - 1] == score:
                positive -= 1
            out[0, count] = positives.shape[0] - positive
            out[1, count] = before - positive
            while row > 0 and scores[row - 1] > score:
                row -= 1
            out[3, count] = scores.shape[0] - row
            while row > 0 and scores[row - 1] == score:
                row -= 1
            out[2, count] = scores.shape[0] - row
            count += 1
    return table[:, :count]
