"""The trees' memory, and the loops that take rows through the kernel.

Nothing here checks its arguments: `forest.py` hands over finite, C-contiguous float64 rows of the
right width, and holds the forest's lock.
"""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, copysign, expm1, fabs, log, log1p, log2
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from rcf_core._kernel.chance cimport SAMPLING, SEEDING, mix, stream, uniform
from rcf_core._kernel.model cimport (
    GROUP, NONE, Cut, Forest, Kernel, Node, Tree, box_of, groups_of, is_leaf,
    next_in_preorder, point_of, split,
)

import numpy as np

CUT = np.dtype([("column", np.int32), ("value", np.float32)])


cdef void* address(array) except? NULL:
    """Where an array's data starts. Good for as long as the array lives."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    return view.buf


def all_finite(values):
    """Whether a C-contiguous float64 array holds neither NaN nor infinity."""
    cdef const uint64_t* bits = <uint64_t*>address(values)
    cdef Py_ssize_t i, count = values.size
    cdef uint64_t carried = 0
    for i in range(count):  # adding 1 to an exponent of all ones carries into the sign
        carried |= (bits[i] & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return not carried >> 63


cdef struct Frame:
    const double* origin
    double scale
    Py_ssize_t dims

# Nearer or farther than these count as these. No sum overflows, and what differs from the origin
# stays different.
cdef double NEAREST = 2.0 ** -80, FARTHEST = 2.0 ** 80


cdef inline float coordinate(const Frame* frame, double value, Py_ssize_t j) noexcept nogil:
    cdef double offset = value - frame.origin[j]
    cdef double size = fabs(offset) * frame.scale
    if size == INFINITY and frame.scale < 1:  # the difference overflowed
        size = (fabs(value) / 2 + fabs(frame.origin[j]) / 2) * (2 * frame.scale)
    return <float>copysign(min(max(size, NEAREST), FARTHEST), offset) if offset else 0


cdef inline void make_point(
    const Frame* frame, const double* values, float* point, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float value
    memset(point + width - 8, 0, 8 * sizeof(float))
    for j in range(frame.dims):
        value = coordinate(frame, values[j], j)
        point[2 * j], point[2 * j + 1] = -value, value


include "_threads.pxi"
include "_sampling.pxi"
include "_batch.pxi"


cdef enum:
    BLAME_TILE = 128  # rows in one task of attribution

cdef struct Job:
    Forest* forest
    Kernel* kernel
    Frame* frame
    uint64_t time
    const double* values
    Py_ssize_t first  # the place of the first row among the forest's points
    Py_ssize_t count
    double* out
    Cut* cuts


cdef void build_tree(void* argument, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Tree* tree = job.forest.trees + number
    cdef const Cut* cuts = NULL if job.cuts == NULL else job.cuts + number * tree.size
    if not job.kernel.build(job.forest, tree, job.time, cuts, <int32_t*>scratch):
        tree.root = NONE


cdef void teach_group(void* argument, Py_ssize_t group, char* _scratch) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Forest* forest = job.forest
    cdef Py_ssize_t i, t, first = group * GROUP, last = min(first + GROUP, forest.n_trees)
    if job.out == NULL:  # one tree at a time, while it is in the cache
        for t in range(first, last):
            for i in range(job.count):
                job.kernel.offer(forest, forest.trees + t, job.time + i, job.first + i)
        return
    for i in range(job.count):
        job.out[group * job.count + i] = job.kernel.score_row(
            forest, group, point_of(forest, job.first + i), NULL, NULL
        )
        for t in range(first, last):
            job.kernel.offer(forest, forest.trees + t, job.time + i, job.first + i)


cdef void blame_tile(void* argument, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Py_ssize_t i, group, dims = job.forest.dims, width = job.forest.width
    cdef Py_ssize_t start = number * BLAME_TILE
    cdef Py_ssize_t count = min(<Py_ssize_t>BLAME_TILE, job.count - start)
    cdef float* points = <float*>scratch + 2 * width
    for i in range(count):
        make_point(job.frame, job.values + (start + i) * dims, points + i * width, width)
    for group in range(groups_of(job.forest)):
        for i in range(count):
            job.kernel.score_row(
                job.forest, group, points + i * width, <float*>scratch,
                job.out + (start + i) * 2 * dims,
            )


cdef class Engine:
    """The trees of a `State`, with room for `room` more rows."""

    cdef Forest forest
    cdef Frame frame
    cdef Kernel* kernel
    cdef double* stored  # the data of `values`
    cdef float* point  # scratch for one row
    cdef Py_ssize_t used
    cdef list memory
    cdef readonly object values, keys, members, origin
    cdef readonly int exponent
    cdef readonly uint64_t seed, time
    cdef readonly Py_ssize_t dims, room

    def __init__(self, calls, state, Py_ssize_t capacity, double decay, Py_ssize_t room, threads):
        cdef Forest* forest = &self.forest
        cdef Py_ssize_t i, n_trees, size
        n_trees, size = state.keys.shape
        self.kernel = <Kernel*>PyCapsule_GetPointer(calls, "rcf_core.Kernel")
        self.used, self.dims = state.values.shape
        self.seed, self.time, self.room = state.seed, state.time, room
        self.origin, self.exponent = np.array(state.frame.origin, float), state.frame.exponent
        self.frame = Frame(<double*>address(self.origin), 2.0 ** -self.exponent, self.dims)
        self.values = np.empty((self.used + room, self.dims))
        self.keys = np.empty((n_trees, capacity))
        self.members = np.empty((n_trees, capacity), np.int32)
        self.values[:self.used] = state.values
        self.keys[:, :size] = state.keys
        self.members[:, :size] = state.members
        self.stored = <double*>address(self.values)

        cdef Py_ssize_t width = (2 * self.dims + 7) // 8 * 8
        self.memory = []
        forest.n_trees, forest.capacity, forest.decay = n_trees, capacity, decay
        forest.dims, forest.width = self.dims, width
        forest.trees = <Tree*>self.allocate(n_trees * sizeof(Tree))
        forest.points = <float*>self.allocate((self.used + room) * width * sizeof(float))
        forest.log2_1p = <float*>self.allocate((capacity + 1) * sizeof(float))
        self.point = <float*>self.allocate(width * sizeof(float))
        cdef Node* nodes = <Node*>self.allocate(n_trees * 2 * capacity * sizeof(Node))
        cdef float* boxes = <float*>self.allocate(n_trees * capacity * width * sizeof(float))
        cdef double* keys = <double*>address(self.keys)
        cdef int32_t* members = <int32_t*>address(self.members)
        for i in range(capacity + 1):
            forest.log2_1p[i] = log2(i + 1)
        for i in range(n_trees):
            forest.trees[i].nodes = nodes + i * 2 * capacity
            forest.trees[i].boxes = boxes + i * capacity * width
            forest.trees[i].keys = keys + i * capacity
            forest.trees[i].rows = members + i * capacity
            forest.trees[i].size = size
            forest.trees[i].seed = stream(self.seed, i, SEEDING)
        self.make_points(0, self.used)

        cdef Job job = self.job()
        if state.cuts is not None:
            cuts = np.array(state.cuts, CUT, order="C")
            job.cuts = <Cut*>address(cuts)
        run_tasks(build_tree, &job, n_trees, threads, 2 * size * sizeof(int32_t))
        for i in range(n_trees):
            if size and forest.trees[i].root == NONE:
                raise ValueError("its cuts do not fit its rows")

    cdef void* allocate(self, size_t size) except NULL:
        self.memory.append(np.empty(size + 64, np.uint8))
        return aligned(address(self.memory[len(self.memory) - 1]))

    cdef Job job(self) noexcept:
        return Job(&self.forest, self.kernel, &self.frame, self.time, NULL, 0, 0, NULL, NULL)

    cdef void make_points(self, Py_ssize_t start, Py_ssize_t stop) noexcept:
        cdef Py_ssize_t i
        for i in range(start, stop):
            make_point(
                &self.frame, self.stored + i * self.dims, point_of(&self.forest, i),
                self.forest.width,
            )

    def cuts(self):
        """Each tree's cuts in preorder, padded with zeros to the size of its sample."""
        cuts = np.zeros((self.forest.n_trees, self.forest.trees.size), CUT)
        cdef Cut* first = <Cut*>address(cuts)
        cdef Cut* cut
        cdef Tree* tree
        cdef Py_ssize_t t
        cdef int32_t node, depth = 0
        for t in range(self.forest.n_trees):
            tree = self.forest.trees + t
            cut, node = first + t * tree.size, tree.root
            while node != NONE:
                if not is_leaf(&self.forest, node):
                    cut[0] = tree.nodes[node].cut
                    cut += 1
                node = next_in_preorder(&self.forest, tree, node, &depth)
        return cuts

    def varied_tree(self):
        """The first tree whose rows are not all equal, or else the first tree."""
        cdef Py_ssize_t t
        for t in range(self.forest.n_trees):
            if not is_leaf(&self.forest, self.forest.trees[t].root):
                return t
        return 0

    def describe(self, Py_ssize_t number):
        """One tree as it is in memory, for inspection: its root and {node: (fields, box)}."""
        cdef Tree* tree = self.forest.trees + number
        cdef Py_ssize_t s
        cdef int32_t node
        nodes, waiting = {}, [tree.root]
        while waiting:
            node = waiting.pop()
            sides = [box_of(&self.forest, tree, node)[s] for s in range(2 * self.dims)]
            nodes[node] = tree.nodes[node], sides
            if not is_leaf(&self.forest, node):
                waiting += tree.nodes[node].child
        return tree.root, nodes

    def learn(self, values, Py_ssize_t count, scores, Py_ssize_t threads):
        """Learn `count` rows, at most `room`. `scores`, if given, gets each one's score first."""
        cdef Py_ssize_t i, group, groups = groups_of(&self.forest)
        cdef Job job = self.job()
        cdef double* totals = NULL
        if scores is not None:
            totals = <double*>address(scores)
            parts = np.empty(groups * count)
            job.out = <double*>address(parts)
        job.first, job.count = self.used, count
        memcpy(self.stored + self.used * self.dims, address(values), count * self.dims * 8)
        self.make_points(self.used, self.used + count)
        run_tasks(teach_group, &job, groups, threads if count >= 16 else 1, 0)
        self.used += count
        self.room -= count
        self.time += count
        if totals != NULL:
            for i in range(count):
                totals[i] = 0
                for group in range(groups):
                    totals[i] += job.out[group * count + i]

    def score_row(self, values):
        cdef Py_ssize_t group
        cdef double score = 0
        make_point(&self.frame, <double*>address(values), self.point, self.forest.width)
        with nogil:
            for group in range(groups_of(&self.forest)):
                score += self.kernel.score_row(&self.forest, group, self.point, NULL, NULL)
        return score

    def score(self, values, bint codisp, scores, Py_ssize_t threads):
        score_batch(
            &self.forest, self.kernel, &self.frame, <double*>address(values), len(values), codisp,
            threads, <double*>address(scores),
        )

    def attribute(self, values, shares, Py_ssize_t threads):
        """Add each side's share of each row's score to `shares`."""
        cdef Job job = self.job()
        job.values, job.count = <double*>address(values), len(values)
        job.out = <double*>address(shares)
        cdef Py_ssize_t points = min(<Py_ssize_t>BLAME_TILE, job.count) + 2
        run_tasks(
            blame_tile, &job, (job.count + BLAME_TILE - 1) // BLAME_TILE, threads,
            points * self.forest.width * sizeof(float),
        )
