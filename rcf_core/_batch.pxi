# Preparing a batch for the kernel: each distinct row once, and similar rows together.

cdef enum:
    PROBES = 16  # rows that are looked at to choose a split
    NEIGHBOURS = 32  # rows that are sorted together, so that their order does not matter
    FEW_ROWS = 4  # fewer distinct rows than these are not worth sorting by leaf
    CONVERTED_CELLS = 65536  # in one task

cdef struct Batch:
    Forest* forest
    Kernel* kernel
    const Frame* frame
    const double* values
    float* rows  # the values in the frame
    uint32_t* hashes
    int32_t* first_equal  # for each row, the first one that equals it
    int32_t* order  # the distinct rows
    double* results
    Py_ssize_t count  # of the rows, and then of the distinct ones
    Py_ssize_t share  # rows in a task
    Measure measure


cdef void convert(void* argument, Py_ssize_t number, char* _scratch) noexcept nogil:
    cdef Batch* job = <Batch*>argument
    cdef Frame frame = job.frame[0]
    cdef Py_ssize_t i, j, dims = frame.dims
    cdef const double* values
    cdef float* row
    for i in range(number * job.share, min((number + 1) * job.share, job.count)):
        values, row = job.values + i * dims, job.rows + i * dims
        for j in range(dims):
            row[j] = coordinate(&frame, values[j], j)
        job.hashes[i] = hash_of(row, dims, 1)


cdef Py_ssize_t list_distinct(Batch* job, int32_t* table, uint32_t mask) noexcept nogil:
    """Fill `order` and `first_equal`, with a table of mask + 1 zeros. Count the distinct rows."""
    cdef const uint32_t* rows = <uint32_t*>job.rows
    cdef Py_ssize_t i, dims = job.frame.dims, distinct = 0
    cdef uint32_t place
    for i in range(job.count):
        place = job.hashes[i] & mask
        while table[place] and not (
            job.hashes[table[place] - 1] == job.hashes[i]
            and same(rows + i * dims, rows + (table[place] - 1) * dims, dims)
        ):
            place = (place + 1) & mask
        if not table[place]:
            table[place] = i + 1
            job.order[distinct] = i
            distinct += 1
        job.first_equal[i] = table[place] - 1
    return distinct


cdef inline bint same(const uint32_t* a, const uint32_t* b, Py_ssize_t dims) noexcept nogil:
    cdef uint32_t differ = 0
    cdef Py_ssize_t j
    for j in range(dims):
        differ |= a[j] ^ b[j]
    return not differ


cdef void order_by_similarity(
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
            order_by_similarity(rows, dims, order, left, enough, scratch)
            order += left
            count -= left
        else:
            order_by_similarity(rows, dims, order + left, count - left, enough, scratch)
            count = left


cdef void score_tile(void* argument, Py_ssize_t number, char* scratch) noexcept nogil:
    cdef Batch* job = <Batch*>argument
    cdef int32_t* order = job.order + number * job.share
    cdef Py_ssize_t count = min(job.share, job.count - number * job.share)
    order_by_similarity(job.rows, job.forest.dims, order, count, NEIGHBOURS, <float*>scratch)
    if not one_by_one(job):
        job.kernel.score_tile(
            NULL, job.forest, job.rows, job.hashes, order, count, job.measure, scratch,
            job.results,
        )
        return
    cdef Py_ssize_t i, j, dims = job.forest.dims, width = job.forest.width
    cdef float* points = <float*>memset(scratch, 0, count * width * sizeof(float))
    for i in range(count):
        for j in range(dims):
            points[i * width + 2 * j] = -job.rows[order[i] * dims + j]
            points[i * width + 2 * j + 1] = job.rows[order[i] * dims + j]
    cdef Rows rows = Rows(
        job.measure, points, count, 0, job.forest.n_trees, points + count * width, job.results,
        order, 0,
    )
    job.kernel.score_rows(NULL, job.forest, &rows)


cdef inline bint one_by_one(const Batch* job) noexcept nogil:
    """Whether `score_rows` serves the batch, and not `score_tile`. They give the same bits."""
    return job.measure != ATTRIBUTION and job.count < FEW_ROWS


cdef Py_ssize_t tile_size(Py_ssize_t count, Py_ssize_t dims, Py_ssize_t threads) noexcept nogil:
    """Enough rows to fill the lanes at each leaf, few enough for the cache, and equal shares."""
    cdef Py_ssize_t tiles = 1 + (count - 1) // min(32768, max(4096, 2 ** 19 // dims))
    tiles = min((tiles + threads - 1) // threads * threads, 1 + count // 64)
    return (count + tiles - 1) // tiles


cdef Py_ssize_t score_batch(
    Forest* forest, Kernel* kernel, const Frame* frame, const double* values, Py_ssize_t count,
    Measure measure, Py_ssize_t threads, double* results,
) except -1:
    """Fill the zeroed results, and tell how many rows were sorted by leaf."""
    cdef Py_ssize_t i, dims = forest.dims, places = 2
    while places < 2 * count:
        places *= 2
    floats = np.empty((count + 2) * dims + count, np.float32)  # the rows, then scratch
    integers = np.zeros(3 * count + places, np.int32)
    cdef float* rows = <float*>address(floats)
    cdef int32_t* order = <int32_t*>address(integers)
    cdef Batch job = Batch(
        forest, kernel, frame, values, rows, <uint32_t*>order + count, order + 2 * count, order,
        results, count, 1 + CONVERTED_CELLS // dims, measure,
    )
    run_tasks(convert, &job, (count + job.share - 1) // job.share, threads, 0)
    with nogil:
        job.count = list_distinct(&job, order + 3 * count, places - 1)
        job.share = tile_size(job.count, dims, threads)
        order_by_similarity(rows, dims, order, job.count, job.share, rows + count * dims)
    cdef Py_ssize_t tiles = (job.count + job.share - 1) // job.share
    cdef size_t scratch = kernel.tile_scratch(forest, job.share, measure)
    if one_by_one(&job):
        scratch = job.share * forest.width * sizeof(float) + kernel.rows_scratch(forest)
    run_tasks(score_tile, &job, tiles, threads, scratch)
    cdef Py_ssize_t j, each = 2 * dims if measure == ATTRIBUTION else 1
    for i in range(count):
        for j in range(each if job.first_equal[i] != i else 0):
            results[i * each + j] = results[job.first_equal[i] * each + j]
    return 0 if one_by_one(&job) else job.count
