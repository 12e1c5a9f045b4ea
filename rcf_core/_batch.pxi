# Preparing a batch for the packet kernel: each distinct row once, and similar rows together.

cdef enum:
    PROBES = 16  # rows that are looked at to choose a split
    NEIGHBOURS = 32  # a packet's worth, whose order does not matter
    CONVERTED_CELLS = 65536  # in one task

cdef struct Batch:
    Forest* forest
    Kernel* kernel
    const Frame* frame
    const double* values
    float* rows  # the values in the frame
    uint32_t* twins  # each row's hash, and then the first row that equals it
    int32_t* order  # the distinct rows
    double* scores
    Py_ssize_t count  # of the rows, and then of the distinct ones
    Py_ssize_t share  # rows in a task
    bint codisp


cdef void convert(void* argument, Py_ssize_t number, char* _scratch) noexcept nogil:
    cdef Batch* job = <Batch*>argument
    cdef Frame frame = job.frame[0]
    cdef Py_ssize_t i, j, dims = frame.dims
    cdef const double* values
    cdef float* row
    cdef uint64_t code
    for i in range(number * job.share, min((number + 1) * job.share, job.count)):
        values, row, code = job.values + i * dims, job.rows + i * dims, 0
        for j in range(dims):
            row[j] = coordinate(&frame, values[j], j)
        for j in range(dims):
            code = ((code << 23 | code >> 41) + (<uint32_t*>row)[j]) * 0x9E3779B97F4A7C15ULL
        job.twins[i] = mix(code)


cdef Py_ssize_t list_distinct(Batch* job, int32_t* table, uint32_t mask) noexcept nogil:
    """Fill `order` and `twins`, using a hash table of mask + 1 zeros. Count the distinct rows."""
    cdef const uint32_t* rows = <uint32_t*>job.rows
    cdef Py_ssize_t i, dims = job.frame.dims, distinct = 0
    cdef uint32_t place
    for i in range(job.count):
        place = job.twins[i] & mask
        while table[place] and not same(rows + i * dims, rows + (table[place] - 1) * dims, dims):
            place = (place + 1) & mask
        if not table[place]:
            table[place] = i + 1
            job.order[distinct] = i
            distinct += 1
        job.twins[i] = table[place] - 1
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
    cdef int32_t* order = job.order + number * job.share
    cdef Py_ssize_t count = min(job.share, job.count - number * job.share)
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
    cdef int32_t* order = <int32_t*>address(integers)
    cdef Batch job = Batch(
        forest, kernel, frame, values, rows, <uint32_t*>order + count, order, scores, count,
        1 + CONVERTED_CELLS // dims, codisp,
    )
    run_tasks(convert, &job, (count + job.share - 1) // job.share, threads, 0)
    with nogil:
        job.count = list_distinct(&job, order + 2 * count, places - 1)
        job.share = tile_size(job.count, dims, threads)
        gather_neighbours(rows, dims, order, job.count, job.share, rows + count * dims)
    cdef Py_ssize_t tiles = (job.count + job.share - 1) // job.share
    run_tasks(score_tile, &job, tiles, threads, kernel.tile_scratch(forest, job.share))
    for i in range(count):
        scores[i] = scores[job.twins[i]]
    return 0
