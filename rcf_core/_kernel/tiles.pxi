# Scoring a tile: some thousands of similar rows, which meet one tree after another.
#
# For each tree the rows are sorted by leaf. A chunk of them at a time is then turned into columns
# and goes down the tree, one row in each vector lane.
#
# A child's box lies inside its parent's, so a row's distance from it is its distance from the
# parent's plus a term for each side that moved. That term is exactly zero for a side that no row
# of the chunk reaches, and is then skipped. So a row's score does not depend on its companions.

cdef enum:
    CHUNK = 64  # rows, whose distances from a box fit in the registers together
    SHARED_TREES = 64  # whose attribution is added up as floats, before it goes into the doubles

cdef struct Chunk:
    float gap[CHUNK]  # each row's distance from the last box
    float stay[CHUNK]  # its chance of not having been cut off yet
    float score[CHUNK]  # its score so far

cdef struct RowHead:  # lies before each row's values, with which it comes into the cache
    double total  # the row's sum over the trees
    uint64_t hash

cdef struct Tile:
    const Forest* forest
    Sorting sorting
    char* rows  # for each a RowHead, and its values padded with zeros to width / 2
    Py_ssize_t row_size  # in bytes
    float* everywhere  # a box without bounds
    # Of one chunk:
    Chunk* chunk
    float* columns  # its rows, column by column
    float* reach  # the box around them
    const Visit** visits  # those that have some of them
    int32_t* moved  # the sides that add a term, for one of those visits after another
    int32_t** moved_ends
    # Only for attribution:
    float* shares  # rows x sides, and a spare row
    float* chunk_shares  # sides x CHUNK
    int32_t* reached  # the sides of the present visit's box that some row lies beyond
    int32_t* reached_end


cdef inline RowHead* head_of(const Tile* tile, int32_t row) noexcept nogil:
    return <RowHead*>(tile.rows + row * tile.row_size)


cdef inline void* reserve(size_t* free, Py_ssize_t count, size_t size) noexcept nogil:
    cdef size_t start = free[0]
    free[0] += (count * size + 63) // 64 * 64
    return <void*>start


cdef size_t lay_out(
    Tile* tile, const Forest* forest, Py_ssize_t count, Measure measure, size_t free
) noexcept nogil:
    """Share out the scratch that starts at the address `free`, and tell where it ends."""
    cdef Py_ssize_t width = forest.width, size = forest.trees.size
    cdef Py_ssize_t visits = 2 * size if measure == ATTRIBUTION else size
    cdef Py_ssize_t padded = (count + PACKET - 1) // PACKET * PACKET
    cdef Sorting* sorting = &tile.sorting
    tile.forest, sorting.count, sorting.stride = forest, count, padded | PACKET
    sorting.measure = measure
    sorting.columns = <float*>reserve(&free, width // 2 * sorting.stride, sizeof(float))
    sorting.order = <int32_t*>reserve(&free, count + 8, sizeof(int32_t))
    sorting.leaf_of = <int32_t*>reserve(&free, count + PACKET, sizeof(int32_t))
    sorting.visits = <Visit*>reserve(&free, visits + 1, sizeof(Visit))
    sorting.leaves = <Leaf*>reserve(&free, min(count, size), sizeof(Leaf))
    sorting.waiting = <Packet*>reserve(&free, count + 1, sizeof(Packet))
    sorting.lefts = <Packet*>reserve(&free, padded // PACKET, sizeof(Packet))
    sorting.forks = <Fork*>reserve(&free, min(count, size), sizeof(Fork))
    tile.row_size = sizeof(RowHead) + width // 2 * sizeof(float)
    tile.rows = <char*>reserve(&free, count, tile.row_size)
    tile.everywhere = <float*>reserve(&free, width, sizeof(float))
    tile.chunk = <Chunk*>reserve(&free, 1, sizeof(Chunk))
    tile.columns = <float*>reserve(&free, width // 2 * CHUNK, sizeof(float))
    tile.reach = <float*>reserve(&free, width, sizeof(float))
    tile.visits = <const Visit**>reserve(&free, visits, sizeof(Visit*))
    tile.moved = <int32_t*>reserve(&free, visits * width, sizeof(int32_t))
    tile.moved_ends = <int32_t**>reserve(&free, visits, sizeof(int32_t*))
    if measure == ATTRIBUTION:
        tile.shares = <float*>reserve(&free, (count + 1) * width, sizeof(float))
        tile.chunk_shares = <float*>reserve(&free, width * CHUNK, sizeof(float))
        tile.reached = <int32_t*>reserve(&free, width, sizeof(int32_t))
    return free


cdef size_t tile_scratch(const Forest* forest, Py_ssize_t count, Measure measure) noexcept nogil:
    """The bytes that `score_tile` needs for up to so many rows."""
    cdef Tile tile
    return lay_out(&tile, forest, count, measure, 0)


cdef void gather(
    const Tile* tile, const int32_t* order, Py_ssize_t count, float* columns, Py_ssize_t stride
) noexcept nogil:
    """Write up to a chunk of rows column by column, `stride` floats apart, and find their reach.

    It moves eight rows and four columns at a time. So `order` must go on with valid rows up to
    the next multiple of 8, and `columns` must have room for those, in width / 2 columns.
    """
    cdef const float* rows[CHUNK]
    cdef Sides[4] four
    cdef Sides low, high
    cdef Py_ssize_t i, j, k, length = tile.forest.width // 2
    for i in range((count + 7) & -8):
        rows[i] = <float*>(head_of(tile, order[i]) + 1)
    for j in range(0, length, 4):
        low, high = sides_all(INFINITY), sides_all(-INFINITY)
        for i in range(0, count, 8):
            for k in range(4):
                four[k] = sides_join(rows[i + k] + j, rows[i + k + 4] + j)
            low = sides_min(
                low, sides_min(sides_min(four[0], four[1]), sides_min(four[2], four[3]))
            )
            high = sides_max(
                high, sides_max(sides_max(four[0], four[1]), sides_max(four[2], four[3]))
            )
            transpose_halves(four)
            for k in range(4):
                sides_store(columns + (j + k) * stride + i, four[k])
        store_sides_around(tile.reach + 2 * j, low, high)


cdef float[2] SIGNS = [-1, 1]  # of a side, by the parity of its number
# The minimum with a vector from here makes the lanes before or after some lane zero.
cdef float[3 * LANES] WINDOW
WINDOW[:] = [0] * LANES + [INFINITY] * LANES + [0] * LANES


cdef inline void cut_off_vectors(
    const Tile* tile, const Visit* visit, const int32_t* moved, const int32_t* end, size_t start,
    size_t stop, bint attribute, Py_ssize_t vectors,
) noexcept nogil:
    """Widen the gaps of the chunk's rows from `start` to `stop` by the terms of the moved sides.

    Then add to each score the chance that this node cuts the row off, times what that is worth.
    """
    cdef Lanes[8] gap, gained
    cdef float sign, side
    cdef float* chunk_shares = tile.chunk_shares
    cdef Lanes stay, chance
    cdef size_t s, first = start // LANES * LANES
    cdef Py_ssize_t k, last = vectors - 1
    cdef const float* column
    cdef const float* columns = tile.columns + first
    cdef const float* box = visit.box
    cdef const float* outer = visit.outer
    cdef float* gaps = tile.chunk.gap + first
    cdef float* stays = tile.chunk.stay + first
    cdef float* scores = tile.chunk.score + first
    for k in range(vectors):  # the maximum changes nothing, but GCC makes a plain copy a memcpy
        gap[k] = lanes_max(lanes_load(gaps + k * LANES), lanes_all(0))
    while moved < end:
        s = <uint32_t>moved[0]
        moved += 1
        column = columns + s // 2 * CHUNK
        for k in range(vectors):
            gap[k] = lanes_add(gap[k], lanes_past(
                lanes_load(column + k * LANES), SIGNS[s & 1], box[s], outer[s] - box[s]
            ))
    # Other nodes' rows in the first and the last vector get no gap here, and keep the one they had.
    gap[0] = lanes_min(gap[0], lanes_load(&WINDOW[LANES - start % LANES]))
    gap[last] = lanes_min(gap[last], lanes_load(&WINDOW[2 * LANES - 1 - (stop - 1) % LANES]))
    cdef Lanes extent = lanes_all(visit.extent), worth = lanes_all(visit.worth)
    for k in range(vectors):
        if k == last:
            lanes_store(gaps + k * LANES, lanes_max(gap[k], lanes_load(gaps + k * LANES)))
        else:  # the rows before `start` have reached their leaves
            lanes_store(gaps + k * LANES, gap[k])
        stay = lanes_load(stays + k * LANES)
        chance = lanes_mul(stay, lanes_div(gap[k], lanes_add(gap[k], extent)))
        lanes_store(stays + k * LANES, lanes_sub(stay, chance))
        gained[k] = lanes_mul(chance, worth)
        if not attribute:
            lanes_store(scores + k * LANES, lanes_add(lanes_load(scores + k * LANES), gained[k]))
    if not attribute:
        return

    # Each side gets of that as much as it adds to the gap.
    cdef float* shares
    for k in range(vectors):
        gained[k] = lanes_div(gained[k], lanes_max(gap[k], lanes_all(FLT_MIN)))
    moved, end = tile.reached, tile.reached_end
    while moved < end:
        s = <uint32_t>moved[0]
        moved += 1
        column, shares = columns + s // 2 * CHUNK, chunk_shares + s * CHUNK + first
        sign, side = SIGNS[s & 1], box[s]
        for k in range(vectors):
            lanes_store(shares + k * LANES, lanes_add(lanes_load(shares + k * LANES), lanes_mul(
                gained[k], lanes_past(lanes_load(column + k * LANES), sign, side, INFINITY)
            )))


cdef void cut_off(
    const Tile* tile, const Visit* visit, const int32_t* moved, const int32_t* end, size_t start,
    size_t stop, bint attribute,
) noexcept nogil:
    """`cut_off_vectors`, compiled for each number of vectors so that they stay in registers."""
    cdef Py_ssize_t vectors = (stop - 1) // LANES - start // LANES + 1
    if vectors == CHUNK // LANES:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, CHUNK // LANES)
    elif vectors == 1:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 1)
    elif vectors == 2:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 2)
    elif vectors == 3 or CHUNK // LANES == 4:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 3)
    elif vectors == 4:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 4)
    elif vectors == 5:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 5)
    elif vectors == 6:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 6)
    else:
        cut_off_vectors(tile, visit, moved, end, start, stop, attribute, 7)


cdef void add_leaves(
    const Tile* tile, const Tree* tree, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Finish the chunk's scores with what their leaves are worth, and add them to the totals."""
    cdef const int32_t* order = tile.sorting.order + start
    cdef const int32_t* leaf_of = tile.sorting.leaf_of + start
    cdef const Leaf* leaves = tile.sorting.leaves
    cdef const Chunk* chunk = tile.chunk
    cdef RowHead* heads[CHUNK]
    cdef const Leaf* leaf
    cdef Py_ssize_t i
    cdef float score
    for i in range(count):
        heads[i] = head_of(tile, order[i])
    for i in range(count):
        leaf = leaves + leaf_of[i]
        score = chunk.score[i] + chunk.stay[i] * leaf.worth
        if heads[i].hash == leaf.hash:
            score = score_if_equal(tile, tree, leaf, <float*>(heads[i] + 1), score)
        heads[i].total += score


cdef float score_if_equal(
    const Tile* tile, const Tree* tree, const Leaf* leaf, const float* row, float otherwise
) noexcept nogil:
    """A row that equals its leaf's point lay inside every box, so the leaf is all of its score."""
    cdef const Node* at = &tree.nodes[leaf.node]
    cdef const float* point = point_of(tile.forest, at.row)
    cdef Py_ssize_t j
    for j in range(tile.forest.dims):
        if row[j] != point[2 * j + 1]:
            return otherwise
    if tile.sorting.measure == CODISP:
        return leaf.displaced
    return depth_if_equal(tile.forest, tree.size, leaf.depth, at.mass)


cdef void add_chunk_shares(const Tile* tile, const int32_t* order, Py_ssize_t count) noexcept nogil:
    """Add the chunk's shares to those of its rows, and leave zeros. It is `gather` in reverse."""
    cdef float* rows[8]
    cdef float* shares
    cdef Sides[4] four
    cdef Py_ssize_t i, k, s, width = tile.forest.width
    for i in range(0, count, 8):
        for k in range(8):
            rows[k] = tile.shares + (order[i + k] if i + k < count else tile.sorting.count) * width
        shares = tile.chunk_shares + i
        for s in range(0, width, 4):
            for k in range(4):
                four[k] = sides_load(shares + (s + k) * CHUNK)
                sides_store(shares + (s + k) * CHUNK, sides_all(0))
            transpose_halves(four)
            for k in range(4):
                four[k] = sides_add(four[k], sides_join(rows[k] + s, rows[k + 4] + s))
                sides_split(rows[k] + s, rows[k + 4] + s, four[k])


cdef void score_tree(const Width* shape, Tile* tile, const Tree* tree) noexcept nogil:
    """Add one tree's scores to the totals."""
    cdef const Sorting* sorting = &tile.sorting
    cdef const Visit** visits = tile.visits
    cdef const Visit* unseen = sorting.visits + 1
    cdef const Visit* visit
    cdef int32_t* moved
    cdef Py_ssize_t i, size, count, start = 0, kept = 0, width = width_of(shape, tile.forest)
    cdef bint attribute = sorting.measure == ATTRIBUTION
    sort_by_leaf(tile.forest, tree, sorting)
    for i in range(sorting.count, sorting.count + 8):
        sorting.order[i] = sorting.order[sorting.count - 1]
    while start < sorting.count:
        size = min(<Py_ssize_t>CHUNK, sorting.count - start)
        gather(tile, sorting.order + start, size, tile.columns, CHUNK)
        for i in range(CHUNK // LANES):  # zeros that GCC cannot see, for its memset starts slowly
            lanes_store(tile.chunk.gap + i * LANES, lanes_load(WINDOW))
            lanes_store(tile.chunk.stay + i * LANES, lanes_all(1))
            lanes_store(tile.chunk.score + i * LANES, lanes_load(WINDOW))
        count, kept = kept, 0
        while unseen.start < start + size:
            visits[count] = unseen
            count += 1
            unseen += 1
        moved = tile.moved
        for i in range(count):  # first, so that the loops over the sides know their lengths early
            moved = list_moved(moved, visits[i].outer, visits[i].box, tile.reach, width)
            tile.moved_ends[i] = moved
        moved = tile.moved
        for i in range(count):
            visit = visits[i]
            if tile.moved_ends[i] > tile.moved:  # or else all the rows lay inside every box so far
                if attribute:
                    tile.reached_end = list_moved(
                        tile.reached, tile.everywhere, visit.box, tile.reach, width
                    )
                cut_off(
                    tile, visit, moved, tile.moved_ends[i], max(visit.start - start, 0),
                    min(visit.stop - start, size), attribute,
                )
            moved = tile.moved_ends[i]
            visits[kept] = visit
            kept += visit.stop > start + size
        add_leaves(tile, tree, start, size)
        if attribute:
            add_chunk_shares(tile, sorting.order + start, size)
        start += size


cdef void score_tile(
    const Width* shape, const Forest* forest, const float* rows, const uint32_t* hashes,
    const int32_t* chosen, Py_ssize_t count, Measure measure, char* scratch, double* results,
) noexcept nogil:
    """Score the rows that `chosen` lists, in which neighbours are similar, into zeroed results."""
    cdef Tile tile
    cdef Sorting* sorting = &tile.sorting
    cdef Py_ssize_t i, s, t, dims = forest.dims
    cdef RowHead* head
    lay_out(&tile, forest, count, measure, <size_t>scratch)
    sorting.visits[0].box = tile.everywhere
    for i in range(forest.width):
        tile.everywhere[i] = INFINITY
    for i in range(count):
        head = head_of(&tile, i)
        head[0] = RowHead(0, hashes[chosen[i]])
        memset(<float*>(head + 1) + forest.width // 2 - 4, 0, 4 * sizeof(float))
        memcpy(head + 1, rows + chosen[i] * dims, dims * sizeof(float))
    for i in range(count + 8):
        sorting.order[i] = min(i, count - 1)
    i = 0
    while i < count:
        gather(
            &tile, sorting.order + i, min(<Py_ssize_t>CHUNK, count - i),
            <float*>sorting.columns + i, sorting.stride,
        )
        i += CHUNK
    if measure != ATTRIBUTION:
        for t in range(forest.n_trees):
            score_tree(shape, &tile, forest.trees + t)
        for i in range(count):
            results[chosen[i]] = mean_over_trees(forest, head_of(&tile, i).total, measure == CODISP)
        return

    cdef double* result
    cdef const float* shares
    cdef double equal, scale = mean_over_trees(forest, 1, False)
    memset(tile.chunk_shares, 0, forest.width * CHUNK * sizeof(float))
    for t in range(forest.n_trees):
        if t % SHARED_TREES == 0:
            memset(tile.shares, 0, (count + 1) * forest.width * sizeof(float))
        score_tree(shape, &tile, forest.trees + t)
        if (t + 1) % SHARED_TREES and t + 1 < forest.n_trees:
            continue
        for i in range(count):
            head = head_of(&tile, i)  # has the leaves that equal the row, where no side stands out
            result, shares = results + chosen[i] * 2 * dims, tile.shares + i * forest.width
            equal, head.total = head.total / (2 * dims), 0
            for s in range(2 * dims):
                result[s] += scale * (shares[s] + equal)
