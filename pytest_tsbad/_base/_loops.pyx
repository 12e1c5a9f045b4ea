# cython: boundscheck=False, wraparound=False, cdivision=True
"""Loops for preprocessing.py, where NumPy has none or is slow on tall, narrow arrays."""

from libc.math cimport fabs, isfinite, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    BLOCK = 256  # rows that stay in cache while a column-ordered input is turned round


cdef (double, double) centre_and_spread(const double[:] column) noexcept nogil:
    cdef Py_ssize_t row, rows = column.shape[0]
    cdef double first = column[0], reach = 0, total = 0, squares = 0, centre, scaled
    for row in range(rows):
        total += column[row] - first
        reach = max(reach, fabs(column[row] - first))
    if reach == 0:
        return first, 1.0
    centre = first + total / rows
    for row in range(rows):
        scaled = (column[row] - centre) / reach  # so that no square overflows or vanishes
        squares += scaled * scaled
    return centre, reach * sqrt(squares / rows)


def standardize(const double[:, :] values, const double[:, :] by, double[:, ::1] result):
    """Fill `result`, and tell whether all of it is finite."""
    cdef Py_ssize_t rows = values.shape[0], dims = values.shape[1], start = 0, row, dim
    cdef double[::1] centres = np.empty(dims), spreads = np.empty(dims)
    cdef double centre, spread, value
    cdef bint finite = True
    with nogil:
        for dim in range(dims):
            centres[dim], spreads[dim] = centre_and_spread(by[:, dim])
        while start < rows:
            for dim in range(dims):
                centre, spread = centres[dim], spreads[dim]
                for row in range(start, min(start + BLOCK, rows)):
                    value = (values[row, dim] - centre) / spread
                    result[row, dim] = value
                    finite &= isfinite(value) != 0
            start += BLOCK
    return finite


def moving_average(const double[:] scores, double alpha, double[::1] result):
    cdef Py_ssize_t row
    cdef double level = scores[0], keep = 1 - alpha
    with nogil:
        for row in range(scores.shape[0]):
            if scores[row] != level:  # rounding must not put an order into equal scores
                level = keep * level + alpha * scores[row]
            result[row] = level


def hash_columns(const double[:, :] values, uint64_t[::1] sums):
    """Add to each column's sum a mix of every value with its row.

    The low bits are rounded away, since number parsers differ in the last one.
    """
    cdef Py_ssize_t rows = values.shape[0], start = 0, row, dim
    cdef uint64_t bits, total
    cdef double value
    with nogil:
        while start < rows:
            for dim in range(values.shape[1]):
                total = sums[dim]
                for row in range(start, min(start + BLOCK, rows)):
                    value = values[row, dim] + 0.0  # -0.0 becomes 0.0
                    memcpy(&bits, &value, 8)
                    bits = (bits + (1ULL << 23)) >> 24
                    bits = (bits + row * 0x9E3779B97F4A7C15ULL) * 0xBF58476D1CE4E5B9ULL
                    total += (bits ^ (bits >> 31)) * 0x94D049BB133111EBULL
                sums[dim] = total
            start += BLOCK
