# Drawing each tree's sample from a whole array, in time that does not depend on its length.

cdef struct Sampling:
    uint64_t seed
    double decay
    int64_t count  # rows to choose from
    Py_ssize_t size  # rows to choose
    double* keys
    int64_t* rows


cdef inline bint is_set(const char* bits, int64_t i) noexcept nogil:
    return bits[i >> 3] >> (i & 7) & 1


cdef void sample_tree(void* argument, Py_ssize_t tree, char* taken) noexcept nogil:
    """Find the smallest keys in rising order, without drawing the others.

    exp(key) of row t is the first ring of a Poisson clock of rate exp(decay * t). All the clocks
    together ring at the sum of their rates, and each ring belongs to a row in proportion to its
    rate. Rates are taken relative to the newest row that has not rung, so that none overflows.
    """
    cdef Sampling* job = <Sampling*>argument
    cdef uint64_t random = stream(stream(job.seed, tree, SEEDING), job.count, SAMPLING)
    cdef double* keys = job.keys + tree * job.size
    cdef int64_t* rows = job.rows + tree * job.size
    cdef int64_t row, newest = job.count - 1
    cdef Py_ssize_t slot = job.size
    cdef double decay = max(job.decay, 1e-100)  # as good as none, and no 0 / 0
    cdef double step = expm1(-decay), clock = 0, span = 0, waits, share
    while slot:
        if span == 0:
            span = expm1(-decay * (newest + 1))
        waits = 1  # exp(-time), so that rings of rows already taken cost no logarithm
        while True:
            waits *= uniform(&random)
            share = uniform(&random) * span
            share = log(1 + share) if span < -1e-3 else log1p(share)  # the slower is seldom needed
            row = max(0, newest - <int64_t>(share / -decay))
            if not is_set(taken, row):
                break
            if waits < 1e-200:
                clock -= log(waits) * (step / span)
                waits = 1
        clock -= log(waits) * (step / span)
        taken[row >> 3] |= 1 << (row & 7)
        slot -= 1  # falling keys are a heap
        keys[slot], rows[slot] = log(clock) - job.decay * newest, row
        while slot and is_set(taken, newest):
            newest -= 1
            clock *= 1 + step
            span = 0
    for slot in range(job.size):
        taken[rows[slot] >> 3] = 0


def draw_samples(int64_t count, Py_ssize_t n_trees, Py_ssize_t size, double decay, seed, threads):
    """The keys and the row numbers of each tree's sample of `size` among `count` rows."""
    require(0 < size <= count < 2LL ** 48 and 0 <= decay <= 1000, "no such sample can be drawn")
    keys, rows = np.empty((n_trees, size)), np.empty((n_trees, size), np.int64)
    cdef Sampling job = Sampling(
        seed, decay, count, size, <double*>address(keys), <int64_t*>address(rows)
    )
    run_tasks(sample_tree, &job, n_trees, threads, count // 8 + 1)
    return keys, rows
