"""The trees' memory, and the loops that take rows through the kernel.

The kernel trusts its arguments, so everything that Python can call here checks its own. Each call
leaves the trees whole and runs no Python code, so a signal handler runs only between two calls.
docs/kernel.md is a map of this file and of the kernel.
"""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport INFINITY, copysign, expm1, fabs, isfinite, ldexp, log, log1p, log2
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from rcf_core._kernel.model cimport (
    ATTRIBUTION, CODISP, GROUP, ISOLATION, NONE, STREAMED, Cut, Forest, Kernel, Measure, Node, Rows,
    Tree, box_of, groups_of, is_leaf, next_in_preorder, point_of, split, width_for,
)
from rcf_core._kernel.random cimport SAMPLING, SEEDING, mix, stream, uniform

import numpy as np

CUT = np.dtype([("column", np.int32), ("value", np.float32)])
MAX_EXPONENT = 1000  # of a frame: its unit and the inverse are both normal numbers
MEASURES = {"score": ISOLATION, "codisp": CODISP, "attribution": ATTRIBUTION}


cdef int require(bint holds, str fault) except -1:
    if not holds:
        raise ValueError(fault)
    return 0


cdef void* address(array) except? NULL:
    """Where the data of one of this module's own arrays starts."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    return view.buf


cpdef require_finite(const double[:, ::1] rows, Py_ssize_t first_row=0):
    """Raise an error that names the first NaN or infinity, counting rows from `first_row`."""
    require(rows is not None and <size_t>&rows[0, 0] % 8 == 0, "the rows must be an aligned array")
    cdef const double* values = &rows[0, 0]
    cdef Py_ssize_t i, dims = rows.shape[1], count = rows.shape[0] * dims
    cdef uint64_t carried = 0
    for i in range(count):  # adding 1 to an exponent of all ones carries into the sign
        carried |= ((<uint64_t*>values)[i] & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    for i in range(count if carried >> 63 else 0):
        if not isfinite(values[i]):
            place = f"row {first_row + i // dims}, column {i % dims}"
            raise ValueError(f"X must be finite, but {place} is {values[i]}")


def any_above(const double[:] values not None, double limit):
    """Whether the size of any value is above the limit. On one row it is faster than NumPy."""
    cdef Py_ssize_t i
    cdef double value
    for i in range(values.shape[0]):
        memcpy(&value, &values[i], 8)  # it need not be aligned
        if fabs(value) > limit:
            return True
    return False


cdef struct Frame:
    const double* origin
    double scale
    Py_ssize_t dims

# Nearer or farther than these count as these. No sum overflows, and what differs from the origin
# stays different.
cdef double NEAREST = 2.0 ** -80, FARTHEST = 2.0 ** 80


cdef inline float coordinate(const Frame* frame, double value, Py_ssize_t j) noexcept nogil:
    """Finite even for a NaN, which another thread could write into rows that were checked."""
    cdef double offset = value - frame.origin[j]
    cdef double size = fabs(offset) * frame.scale
    cdef double by_halves = (fabs(value) / 2 + fabs(frame.origin[j]) / 2) * (2 * frame.scale)
    size = by_halves if fabs(offset) == INFINITY else size
    size = size if size > NEAREST else NEAREST
    size = size if size < FARTHEST else FARTHEST
    return <float>(copysign(size, offset) if offset != 0 else 0)


cdef inline void make_point(
    const Frame* frame, const double* values, float* point, Py_ssize_t width
) noexcept nogil:
    cdef Frame local = frame[0]  # which the stores below cannot change
    cdef Py_ssize_t j
    cdef float value
    memset(point + width - 8, 0, 8 * sizeof(float))
    for j in range(local.dims):
        value = coordinate(&local, values[j], j)
        point[2 * j], point[2 * j + 1] = -value, value


cdef inline uint32_t hash_of(const float* row, Py_ssize_t dims, Py_ssize_t stride) noexcept nogil:
    cdef uint64_t code = 0
    cdef Py_ssize_t j
    for j in range(dims):
        code = ((code << 23 | code >> 41) + (<uint32_t*>row)[j * stride]) * 0x9E3779B97F4A7C15ULL
    return mix(code)


include "_threads.pxi"
include "_sampling.pxi"
include "_batch.pxi"


cdef struct Building:
    Forest* forest
    Kernel* kernel
    uint64_t time
    Cut* cuts  # NULL has new ones drawn


cdef void build_tree(void* argument, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef Building* job = <Building*>argument
    cdef Tree* tree = job.forest.trees + number
    cdef const Cut* cuts = NULL if job.cuts == NULL else job.cuts + number * tree.size
    if not job.kernel.build(NULL, job.forest, tree, job.time, cuts, <int32_t*>scratch):
        tree.root = NONE


cdef enum:
    TASK_GROUPS = 4  # enough trees to overlap their waits, and few enough to stay in the cache

cdef struct Learning:
    Forest* forest
    Kernel* kernel
    uint64_t time  # of the first row
    const int32_t* rows
    Py_ssize_t count
    double* scores  # groups x rows, or NULL if none are wanted
    Py_ssize_t share  # trees in a task: whole groups


cdef void update_trees(void* argument, Py_ssize_t number, char* _scratch) noexcept nogil:
    cdef Learning* job = <Learning*>argument
    cdef Forest* forest = job.forest
    cdef Py_ssize_t first = number * job.share, stop = min(first + job.share, forest.n_trees)
    if job.scores == NULL:
        job.kernel.update_trees(NULL, forest, first, stop, job.time, job.rows, job.count)
        return
    cdef int32_t i
    cdef Rows row = Rows(STREAMED, NULL, 1, first, stop, NULL, job.scores, &i, job.count)
    for i in range(job.count):
        row.points = point_of(forest, job.rows[i])
        job.kernel.score_rows(NULL, forest, &row)
        job.kernel.update_trees(NULL, forest, first, stop, job.time + i, job.rows + i, 1)


@cython.final
cdef class Engine:
    """The trees of a `State`. It serves one call at a time, and refuses a second.

    Rows are kept in numbered slots that the trees share. When no slot is free, those of the rows
    that every tree has dropped are collected.
    """

    cdef Forest forest
    cdef Frame frame
    cdef Kernel* kernel
    cdef Py_ssize_t threads
    cdef bint in_use
    cdef float* point  # the row that `score_row` was given
    cdef float* row_scratch
    cdef list memory  # of the trees
    cdef object keys, members, origin, capsule
    cdef int exponent
    # For each slot: its row as given, its point and hash, and a number that rises with arrival.
    cdef double[:, ::1] values
    cdef object points
    cdef uint32_t[::1] hashes
    cdef int64_t[::1] arrivals
    cdef int32_t[::1] free_slots
    cdef Py_ssize_t next_free, free_end  # the part of `free_slots` that is still free
    cdef readonly uint64_t seed, time
    cdef readonly Py_ssize_t dims
    cdef readonly uint64_t rows_sorted  # by leaf, in all batches so far: for tests

    def __cinit__(self, kernel, state, Py_ssize_t capacity, double decay, Py_ssize_t threads):
        cdef Py_ssize_t i, n_trees, size, stored
        values, keys, members = map(np.asarray, (state.values, state.keys, state.members))
        cuts = None if state.cuts is None else np.array(state.cuts, CUT, order="C")
        stored, self.dims = values.shape
        n_trees, size = keys.shape
        self.seed, self.time, self.threads = state.seed, state.time, threads
        require(
            0 < n_trees <= 2 ** 25 and 0 < capacity <= 2 ** 25 // n_trees
            and 0 < self.dims < 2 ** 20 and 0 <= decay <= 1000 and self.time < 2ULL ** 62
            and stored <= n_trees * size and <uint64_t>size == min(self.time, <uint64_t>capacity)
            and members.shape == keys.shape and (cuts is None or cuts.shape == keys.shape),
            "it has sizes that no forest has",
        )
        self.capsule = kernel
        self.kernel = <Kernel*>PyCapsule_GetPointer(kernel, "rcf_core.Kernel")
        require(self.kernel.width in (0, width_for(self.dims)), "the kernel is for another width")

        # Copied before they are checked, so that nobody can change them afterwards.
        self.keys = np.zeros((n_trees, capacity))
        self.members = np.zeros((n_trees, capacity), np.int32)
        self.keys[:, :size], self.members[:, :size] = keys, members
        require(
            np.isfinite(values).all() and np.isfinite(self.keys).all()
            and (not size or 0 <= self.members.min() <= self.members.max() < stored),
            "it holds numbers that no forest has",
        )
        self.allocate_trees(n_trees, capacity, size, decay)
        self.set_frame(state.frame.origin, state.frame.exponent)
        # More free slots than the trees hold rows, so that collecting is rare; at most 256 MB.
        self.allocate_slots(stored + min(n_trees * capacity * 5 // 4 + 4096, 2 ** 24 // self.dims))
        self.values.base[:stored] = values
        for i in range(stored):
            self.arrivals[i] = i - stored
            self.make_point(i)
        self.build(NULL if cuts is None else <Cut*>address(cuts))
        for i in range(n_trees if size else 0):
            require(self.forest.trees[i].root != NONE, "its cuts do not fit its rows")

    cdef void* allocate(self, size_t size) except NULL:
        array = np.empty(size + 64, np.uint8)
        self.memory.append(array)
        return aligned(address(array))

    cdef allocate_trees(self, Py_ssize_t n_trees, Py_ssize_t capacity, int32_t size, double decay):
        cdef Forest* forest = &self.forest
        cdef Py_ssize_t i, width = width_for(self.dims)
        self.memory = []
        forest.n_trees, forest.capacity, forest.decay = n_trees, capacity, decay
        forest.dims, forest.width = self.dims, width
        forest.trees = <Tree*>self.allocate(n_trees * sizeof(Tree))
        forest.log2_1p = <float*>self.allocate((capacity + 1) * sizeof(float))
        self.point = <float*>self.allocate(width * sizeof(float))
        self.row_scratch = <float*>self.allocate(self.kernel.rows_scratch(forest))
        # With room to spare, so that the trees' roots do not compete for one set of the cache.
        cdef Py_ssize_t room = capacity | 1
        cdef Node* nodes = <Node*>self.allocate(n_trees * 2 * room * sizeof(Node))
        cdef float* boxes = <float*>self.allocate(n_trees * room * width * sizeof(float))
        cdef double* keys = <double*>address(self.keys)
        cdef int32_t* members = <int32_t*>address(self.members)
        for i in range(capacity + 1):
            forest.log2_1p[i] = <float>log2(i + 1)
        for i in range(n_trees):
            forest.trees[i].nodes = nodes + i * 2 * room
            forest.trees[i].boxes = boxes + i * room * width
            forest.trees[i].keys = keys + i * capacity
            forest.trees[i].rows = members + i * capacity
            forest.trees[i].size = size
            forest.trees[i].seed = stream(self.seed, i, SEEDING)

    cdef allocate_slots(self, Py_ssize_t count):
        """Have `count` slots, keeping the old ones. If memory runs out, nothing has changed."""
        cdef Py_ssize_t point_size = self.forest.width * sizeof(float)
        cdef double[:, ::1] values = np.empty((count, self.dims))
        cdef uint32_t[::1] hashes = np.empty(count, np.uint32)
        cdef int64_t[::1] arrivals = np.empty(count, np.int64)
        cdef int32_t[::1] free_slots = np.empty(count, np.int32)
        points = np.empty(count * point_size + 64, np.uint8)
        cdef float* first_point = <float*>aligned(address(points))
        cdef Py_ssize_t old = 0 if self.points is None else self.values.shape[0]
        if old:
            memcpy(&values[0, 0], &self.values[0, 0], old * self.dims * sizeof(double))
            memcpy(&hashes[0], &self.hashes[0], old * sizeof(uint32_t))
            memcpy(&arrivals[0], &self.arrivals[0], old * sizeof(int64_t))
            memcpy(first_point, self.forest.points, old * point_size)
        self.values, self.arrivals, self.free_slots = values, arrivals, free_slots
        self.points, self.forest.points = points, first_point
        self.hashes, self.forest.hashes = hashes, &hashes[0]
        self.next_free = self.free_end = 0

    cdef void mark_slots(self) noexcept:
        """Use `free_slots` as flags: 1 for each slot whose row some tree needs, and else 0."""
        cdef int32_t* needed = &self.free_slots[0]
        cdef Tree* tree
        cdef Py_ssize_t i, t
        self.next_free = self.free_end = 0
        memset(needed, 0, self.free_slots.shape[0] * sizeof(int32_t))
        for t in range(self.forest.n_trees):
            tree = self.forest.trees + t
            for i in range(tree.size):
                needed[tree.rows[i]] = 1
            # A leaf of equal rows may have the point of one that has left the sample.
            for i in range(self.forest.capacity, tree.fresh[1]):
                if tree.nodes[i].mass:
                    needed[tree.nodes[i].row] = 1

    cdef collect_slots(self):
        """Fill `free_slots`, and add slots if less than an eighth of them is free."""
        cdef Py_ssize_t slot, count = self.free_slots.shape[0]
        self.mark_slots()
        for slot in range(count):
            if not self.free_slots[slot]:
                self.free_slots[self.free_end] = slot
                self.free_end += 1
        if 8 * self.free_end < count:
            self.allocate_slots(count + count // 2)
            self.collect_slots()

    cdef set_frame(self, origin, int exponent):
        origin = np.array(origin, np.float64)
        require(
            origin.shape == (self.dims,) and -MAX_EXPONENT <= exponent <= MAX_EXPONENT
            and all(np.isfinite(origin).tolist()),  # an array's `all` would run Python code
            "it holds numbers that no forest has",
        )
        self.frame = Frame(<double*>address(origin), ldexp(1, -exponent), self.dims)
        self.origin, self.exponent = origin, exponent

    cdef void make_point(self, Py_ssize_t slot) noexcept:
        cdef float* point = point_of(&self.forest, slot)
        make_point(&self.frame, &self.values[slot, 0], point, self.forest.width)
        self.hashes[slot] = hash_of(point + 1, self.dims, 2)

    cdef void remake_points(self) noexcept:
        cdef Py_ssize_t slot
        self.mark_slots()
        for slot in range(self.free_slots.shape[0]):
            if self.free_slots[slot]:
                self.make_point(slot)

    cdef build(self, Cut* cuts):
        cdef Building job = Building(&self.forest, self.kernel, self.time, cuts)
        cdef size_t scratch = 2 * self.forest.trees.size * sizeof(int32_t)
        run_tasks(build_tree, &job, self.forest.n_trees, self.threads, scratch)

    cdef check_rows(self, const double[:, ::1] rows):
        require_finite(rows)
        if rows.shape[1] != self.dims:
            raise ValueError(f"expected {self.dims} columns, got {rows.shape[1]}")

    cdef enter(self):
        """Called first by each method, which must call `leave` however it ends."""
        with cython.critical_section(self):
            taken, self.in_use = self.in_use, True
        if taken:
            raise RuntimeError("the forest is in the middle of another call")

    cdef void leave(self) noexcept:
        with cython.critical_section(self):
            self.in_use = False

    @property
    def kernel_width(self):
        """The width that the kernel was compiled for, or 0 if it is the generic one."""
        return self.kernel.width

    def current_frame(self):
        """The origin and the exponent."""
        with cython.critical_section(self):
            origin, exponent = self.origin, self.exponent
        return origin.copy(), exponent

    def reframe(self, origin, int exponent):
        """Regrow the trees from their samples, in another frame."""
        self.enter()
        before = self.origin, self.exponent
        try:
            with cython.critical_section(self):
                self.set_frame(origin, exponent)
            self.remake_points()
            self.build(NULL)
        except MemoryError:  # no tree has changed
            with cython.critical_section(self):
                self.set_frame(before[0], before[1])
            self.remake_points()
            raise
        finally:
            self.leave()

    def snapshot(self):
        """Copies of the fields of a `State`, with the frame as a pair."""
        self.enter()
        try:
            size = self.forest.trees.size
            held = np.zeros(self.free_slots.shape[0], bool)
            held[self.members[:, :size]] = True
            slots = held.nonzero()[0]
            slots = slots[self.arrivals.base[slots].argsort()]
            places = np.empty(len(held), np.int32)
            places[slots] = np.arange(len(slots))
            return (
                self.seed, self.time, (self.origin.copy(), self.exponent), self.values.base[slots],
                self.keys[:, :size].copy(), places[self.members[:, :size]], self.cuts(),
            )
        finally:
            self.leave()

    cdef cuts(self):
        """Each tree's cuts in preorder, padded with zeros to the size of its sample."""
        cuts = np.zeros((self.forest.n_trees, self.forest.trees.size), CUT)
        cdef Cut* first = <Cut*>address(cuts)
        cdef Cut* cut
        cdef Tree* tree
        cdef Py_ssize_t t
        cdef int32_t node
        for t in range(self.forest.n_trees):
            tree = self.forest.trees + t
            cut, node = first + t * tree.size, tree.root
            while node != NONE:
                if not is_leaf(&self.forest, node):
                    cut[0] = tree.nodes[node].cut
                    cut += 1
                node = next_in_preorder(&self.forest, tree, node)
        return cuts

    def varied_sample(self):
        """The rows of the first tree whose rows are not all equal, or else of the first tree."""
        cdef Py_ssize_t t, chosen = 0
        self.enter()
        try:
            for t in range(self.forest.n_trees):
                if not is_leaf(&self.forest, self.forest.trees[t].root):
                    chosen = t
                    break
            return self.values.base[self.members[chosen, :self.forest.trees.size]]
        finally:
            self.leave()

    def describe(self, Py_ssize_t number):
        """One tree as it is in memory, for tests: its root and {node: (fields, box)}."""
        require(0 <= number < self.forest.n_trees, "there is no such tree")
        cdef Tree* tree = self.forest.trees + number
        cdef Py_ssize_t s
        cdef int32_t node
        self.enter()
        try:
            nodes, node = {}, tree.root
            while node != NONE:
                box = box_of(&self.forest, tree, node, self.forest.width)
                nodes[node] = tree.nodes[node], [box[s] for s in range(2 * self.dims)]
                node = next_in_preorder(&self.forest, tree, node)
            return tree.root, nodes
        finally:
            self.leave()

    def update(self, const double[:, ::1] rows not None, bint with_scores):
        """Learn the rows. If asked, return the score that each had just before it was learned."""
        self.check_rows(rows)
        cdef Py_ssize_t done = 0, count = rows.shape[0]
        scores = np.zeros(count) if with_scores else None
        cdef double* first = <double*>address(scores) if with_scores else NULL
        self.enter()
        try:
            while done < count:
                done += self.learn(&rows[done, 0], count - done, first + done if first else NULL)
        finally:
            self.leave()
        return scores

    cdef Py_ssize_t learn(self, const double* values, Py_ssize_t count, double* scores) except -1:
        """Learn as many of the rows as there are free slots, and tell how many."""
        if self.next_free == self.free_end:
            self.collect_slots()
        count = min(count, self.free_end - self.next_free)
        cdef const int32_t* slots = &self.free_slots[self.next_free]
        cdef Py_ssize_t i, group, dims = self.dims, groups = groups_of(&self.forest)
        cdef Py_ssize_t threads = self.threads if count >= 16 else 1
        cdef Py_ssize_t share = min((groups + threads - 1) // threads, <Py_ssize_t>TASK_GROUPS)
        cdef Learning job = Learning(
            &self.forest, self.kernel, self.time, slots, count, NULL, share * GROUP
        )
        if scores != NULL:
            by_group = np.zeros(groups * count)
            job.scores = <double*>address(by_group)
        for i in range(count):
            memcpy(&self.values[slots[i], 0], values + i * dims, dims * sizeof(double))
            self.arrivals[slots[i]] = self.time + i
            self.make_point(slots[i])
        run_tasks(update_trees, &job, (groups + share - 1) // share, threads, 0)
        self.next_free += count
        self.time += count
        for i in range(count if scores != NULL else 0):
            for group in range(groups):
                scores[i] += job.scores[group * count + i]
        return count

    def score_row(self, const double[:, ::1] row not None, str name):
        """One of the `MEASURES` for an array of one row: a float, or dims x 2 of attribution."""
        cdef Measure measure = MEASURES[name]
        self.check_rows(row)
        require(row.shape[0] == 1, "expected one row")
        shares = np.zeros((self.dims, 2)) if measure == ATTRIBUTION else None
        cdef double score = 0
        cdef double* result = &score
        if shares is not None:
            result = <double*>address(shares)
        cdef int32_t place = 0
        cdef Rows job = Rows(
            STREAMED if measure == ISOLATION else measure, self.point, 1, 0, self.forest.n_trees,
            self.row_scratch, result, &place, 0,
        )
        self.enter()
        with nogil:
            make_point(&self.frame, &row[0, 0], self.point, self.forest.width)
            self.kernel.score_rows(NULL, &self.forest, &job)
        self.leave()
        return score if shares is None else shares

    def score(self, const double[:, ::1] rows not None, str name):
        """One of the `MEASURES` for each row."""
        cdef Measure measure = MEASURES[name]
        cdef Py_ssize_t count = rows.shape[0]
        self.check_rows(rows)
        require(0 < count <= 2 ** 24 and self.time, "expected 1 to 2^24 rows, and a fitted forest")
        results = np.zeros((count, self.dims, 2)) if measure == ATTRIBUTION else np.zeros(count)
        self.enter()
        try:
            self.rows_sorted += score_batch(
                &self.forest, self.kernel, &self.frame, &rows[0, 0], count, measure, self.threads,
                <double*>address(results),
            )
        finally:
            self.leave()
        return results
