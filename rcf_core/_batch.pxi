# Preparing a batch for the packet kernel: each distinct row once, and similar rows together.

cdef enum:
    PROBES = 16  # rows that are looked at to choose a split
    NEIGHBOURS = 32  # a packet's worth, whose order does not matter

cdef struct Batch:
    Forest* forest
    Kernel* kernel
    float* rows  # the distinct ones
    int32_t* order
    double* scores
    Py_ssize_t count
    Py_ssize_t tile  # rows in a task
    bint codisp


cdef Py_ssize_t keep_distinct(
    const Frame* frame, const double* values, Py_ssize_t count, float* rows, int32_t* twins,
    int32_t* table, size_t mask,
) noexcept nogil:
    """Fill `rows` with the distinct rows and `twins` with each row's place there; count them.

    `table` is a hash table of zeros, with mask + 1 places.
    """
    cdef Py_ssize_t i, j, dims = frame.dims, distinct = 0
    cdef uint32_t* row
    cdef uint64_t code
    for i in range(count):
        row = <uint32_t*>(rows + distinct * dims)
        place(frame, values + i * dims, <float*>row)
        code = 0
        for j in range(dims):
            code = ((code << 23 | code >> 41) + row[j]) * 0x9E3779B97F4A7C15ULL
        code = mix(code) & mask
        while table[code] and not same(row, <uint32_t*>(rows + (table[code] - 1) * dims), dims):
            code = (code + 1) & mask
        if not table[code]:
            distinct += 1
            table[code] = distinct
        twins[i] = table[code] - 1
    return distinct


cdef inline bint same(const uint32_t* a, const uint32_t* b, Py_ssize_t dims) noexcept nogil:
    cdef uint32_t differ = 0
    cdef Py_ssize_t j
    for j in range(dims):
        differ |= a[j] ^ b[j]
    return not differ


cdef void gather_neighbours(
    const float* rows, Py_ssize_t dims, int32_t* order, Py_ssize_t count, Py_ssize_t enough,
    float* scratch,
) noexcept nogil:
    """Put `order` in the order of a k-d tree that halves the widest column of a few probes.

    Parts of `enough` rows or fewer are left as they are. `scratch` holds two rows, or `order`.
    """
    cdef float* low = scratch
    cdef float* high = scratch + dims
    cdef const float* row
    cdef Py_ssize_t i, j, column, left
    cdef float middle
    while count > enough:
        for j in range(dims):
            low[j], high[j] = INFINITY, -INFINITY
        for i in range(PROBES):
            row = rows + order[i * count // PROBES] * dims
            for j in range(dims):
                low[j], high[j] = min(low[j], row[j]), max(high[j], row[j])
        column = 0
        for j in range(dims):
            if high[j] - low[j] > high[column] - low[column]:
                column = j
        middle = (low[column] + high[column]) / 2
        if middle == high[column]:
            middle = low[column]
        left = split(order, count, rows + column, dims, middle, <int32_t*>scratch)
        # Both parts hold a probe, since the rows are distinct. The smaller keeps the stack low.
        if 2 * left < count:
            gather_neighbours(rows, dims, order, left, enough, scratch)
            order += left
            count -= left
        else:
            gather_neighbours(rows, dims, order + left, count - left, enough, scratch)
            count = left


cdef void score_tile(void* argument, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef Batch* job = <Batch*>argument
    cdef int32_t* order = job.order + number * job.tile
    cdef Py_ssize_t count = min(job.tile, job.count - number * job.tile)
    gather_neighbours(job.rows, job.forest.dims, order, count, NEIGHBOURS, <float*>scratch)
    job.kernel.score_tile(job.forest, job.rows, order, count, job.codisp, scratch, job.scores)


cdef Py_ssize_t tile_size(Py_ssize_t count, Py_ssize_t dims, Py_ssize_t threads) noexcept nogil:
    """Enough rows to fill packets leaf by leaf, few enough for the cache, and equal shares."""
    cdef Py_ssize_t tiles = 1 + (count - 1) // min(8192, max(2048, 2 ** 18 // dims))
    tiles = min((tiles + threads - 1) // threads * threads, 1 + count // 64)
    return (count + tiles - 1) // tiles


cdef int score_batch(
    Forest* forest, Kernel* kernel, const Frame* frame, const double* values, Py_ssize_t count,
    bint codisp, Py_ssize_t threads, double* scores,
) except -1:
    cdef Py_ssize_t i, dims = forest.dims, places = 2
    while places < 2 * count:
        places *= 2
    floats = np.empty((count + 2) * dims + count, np.float32)  # the rows, then scratch
    integers = np.zeros(2 * count + places, np.int32)
    cdef float* rows = <float*>address(floats)
    cdef int32_t* twins = <int32_t*>address(integers)
    cdef int32_t* order = twins + count
    cdef Batch job = Batch(forest, kernel, rows, order, scores, 0, 0, codisp)
    with nogil:
        job.count = keep_distinct(frame, values, count, rows, twins, order + count, places - 1)
        job.tile = tile_size(job.count, dims, threads)
        for i in range(job.count):
            order[i] = i
        gather_neighbours(rows, dims, order, job.count, job.tile, rows + count * dims)
    cdef Py_ssize_t tiles = (job.count + job.tile - 1) // job.tile
    run(score_tile, &job, tiles, threads, kernel.tile_scratch(forest, job.tile))
    for i in reversed(range(count)):  # a row's twin never comes after it
        scores[i] = scores[twins[i]]
    return 0
