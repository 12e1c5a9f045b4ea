# Scoring a tile of similar rows: which of them share a packet, and in what order the work is done.
#
# A packet pays for every node that any of its rows visits. Where neighbours mostly take one path,
# the same packets serve every tree. Where they scatter, as in wide and noisy data, it is cheaper
# to sort the rows by leaf and pack them anew for each tree. The scores are the same either way.

cdef enum:
    CACHED_FLOATS = 32768  # of packets that meet one tree after another
    SORTING_COST = 4  # of sorting and packing a packet, in visits to nodes

cdef struct Party:  # the rows of one packet of neighbours that reach some node
    int32_t first  # the packet's first row
    uint32_t rows  # a bit for each lane

cdef struct Fork:  # a node that is still to be visited
    int32_t node
    int32_t depth
    int32_t start  # its first party

cdef struct Tile:
    const Forest* forest
    Py_ssize_t count
    Py_ssize_t packets
    Py_ssize_t cached  # packets that fit in `sides`
    ScorePacket score
    bint codisp
    # The rest is scratch.
    float* rows  # side by side
    float* columns  # the same, column by column
    float* sides  # packets as `score_packet` reads them
    float* boxes  # the box of each of those
    float* everywhere  # a box without bounds
    double* totals  # each row's sum over the trees
    int32_t* order  # the rows, as they are packed
    Party* parties  # a stack of those of each fork
    Party* lefts  # those that go left at one node
    Fork* forks


cdef inline void* carve(size_t* free, Py_ssize_t count, size_t size) noexcept nogil:
    cdef size_t start = free[0]
    free[0] += (count * size + 63) // 64 * 64
    return <void*>start


cdef size_t lay_out(Tile* tile, const Forest* forest, Py_ssize_t count, size_t free) noexcept nogil:
    """Share out the scratch that starts at the address `free`, and tell where it ends."""
    cdef Py_ssize_t width = forest.width, packets = (count + PACKET - 1) // PACKET
    tile.forest, tile.count, tile.packets = forest, count, packets
    tile.cached = min(packets, 1 + CACHED_FLOATS // (PACKET * width))
    # Columns are moved four at a time, hence the room for a few more.
    tile.rows = <float*>carve(&free, count * forest.dims + 4, sizeof(float))
    tile.columns = <float*>carve(&free, (forest.dims + 3) * packets * PACKET, sizeof(float))
    tile.sides = <float*>carve(&free, tile.cached * width * PACKET, sizeof(float))
    tile.boxes = <float*>carve(&free, tile.cached * width, sizeof(float))
    tile.everywhere = <float*>carve(&free, width, sizeof(float))
    tile.totals = <double*>carve(&free, count, sizeof(double))
    tile.order = <int32_t*>carve(&free, count + PACKET, sizeof(int32_t))
    tile.parties = <Party*>carve(&free, count, sizeof(Party))
    tile.lefts = <Party*>carve(&free, packets, sizeof(Party))
    tile.forks = <Fork*>carve(&free, min(count, forest.capacity), sizeof(Fork))
    return free


cdef size_t tile_scratch(Forest* forest, Py_ssize_t count) noexcept nogil:
    """The bytes that `score_tile` needs for up to so many rows."""
    cdef Tile tile
    return lay_out(&tile, forest, count, 0)


cdef inline Py_ssize_t rows_in(const Tile* tile, Py_ssize_t packet) noexcept nogil:
    return min(<Py_ssize_t>PACKET, tile.count - packet * PACKET)


cdef inline uint64_t lanes_in(const Tile* tile, Py_ssize_t packet) noexcept nogil:
    return ~(<uint64_t>0) >> (64 - rows_in(tile, packet))


cdef inline void gather(
    const Tile* tile, Py_ssize_t packet, float* columns, Py_ssize_t stride, bint with_negated
) noexcept nogil:
    """Write a packet's rows column by column, each column after its negation if so asked."""
    cdef const float* rows[8]
    cdef Sides[4] four
    cdef float* to
    cdef const int32_t* order = tile.order + packet * PACKET
    cdef Py_ssize_t i, j, k, dims = tile.forest.dims
    for i in range(0, PACKET, 8):
        for k in range(8):
            rows[k] = tile.rows + order[i + k] * dims
        to = columns + i
        for j in range(0, dims, 4):
            transpose(four, rows, j)
            for k in range(4):
                if with_negated:
                    sides_store(to, sides_sub(sides_all(0), four[k]))
                    to += stride
                sides_store(to, four[k])
                to += stride


cdef inline void fill_last_packet(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tile.count, tile.packets * PACKET):
        tile.order[i] = tile.order[tile.count - 1]


cdef inline void prefetch_rows(const Tile* tile, Py_ssize_t packet) noexcept nogil:
    cdef Py_ssize_t i, j, dims = tile.forest.dims
    cdef const float* row
    for i in range(rows_in(tile, packet)):
        row = tile.rows + tile.order[packet * PACKET + i] * dims
        for j in range(0, dims, 16):
            prefetch(row + j)
        prefetch(row + dims - 1)


cdef void pack(const Tile* tile, Py_ssize_t packet, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t s, width = tile.forest.width
    cdef float* sides = tile.sides + slot * width * PACKET
    cdef float* box = tile.boxes + slot * width
    gather(tile, packet, sides, PACKET, True)
    for s in range(0, 2 * tile.forest.dims, 2):
        lanes_reach(box + s, sides + (s + 1) * PACKET)


cdef inline void add_scores(
    const Tile* tile, const Tree* tree, Py_ssize_t packet, Py_ssize_t slot, bint in_order
) noexcept nogil:
    cdef Py_ssize_t i, width = tile.forest.width
    cdef Branch[PACKET] stack  # each entry holds at least one of the rows
    cdef float[PACKET] found
    cdef Packet rows = Packet(
        tile.sides + slot * width * PACKET, tile.boxes + slot * width, lanes_in(tile, packet)
    )
    lanes_store(found, lanes_all(0))
    tile.score(NULL, tile.forest, tree, &rows, tile.codisp, tile.everywhere, stack, found)
    if in_order:
        for i in range(rows_in(tile, packet)):
            tile.totals[packet * PACKET + i] += found[i]
    else:
        for i in range(rows_in(tile, packet)):
            tile.totals[tile.order[packet * PACKET + i]] += found[i]


cdef inline Py_ssize_t list_bits(int32_t* places, uint64_t bits, int32_t first) noexcept nogil:
    """Write `first` plus the place of each set bit, and count them. Up to three more are junk."""
    cdef Py_ssize_t i, count = count_bits(bits)
    while bits:
        for i in range(4):  # spares most of the loop's unpredictable exits
            places[i] = first + lowest_bit(bits | <uint64_t>1 << 63)
            bits &= bits - 1
        places += 4
    return count


cdef Py_ssize_t sort_by_leaf(const Tile* tile, const Tree* tree) noexcept nogil:
    """Put `order` in the order of the tree's leaves, and estimate how many visits that saves.

    All the parties pass a node before any goes on, so that their loads do not wait for each other.
    """
    cdef Party* parties = tile.parties
    cdef Party* lefts = tile.lefts
    cdef int32_t* order = tile.order
    cdef Fork* top = tile.forks
    cdef Fork fork = Fork(tree.root, 0, 0)
    cdef Py_ssize_t i, left, right, end = tile.packets, saved = 0, placed = 0, depths = 0
    cdef const Node* at
    cdef const float* column
    cdef Party party
    cdef uint32_t above
    cdef Lanes cut
    for i in range(end):
        parties[i] = Party(i * PACKET, lanes_in(tile, i))
    while True:
        if is_leaf(tile.forest, fork.node):
            depths -= placed * fork.depth
            for i in range(fork.start, end):
                placed += list_bits(order + placed, parties[i].rows, parties[i].first)
            depths += placed * fork.depth
            saved -= 1
            if top == tile.forks:
                fill_last_packet(tile)
                return saved - depths // PACKET
            top -= 1
            end, fork = fork.start, top[0]
            continue
        at = &tree.nodes[fork.node]
        column = tile.columns + at.cut.column * tile.packets * PACKET
        cut, left, right = lanes_all(at.cut.value), 0, fork.start
        saved += end - fork.start
        for i in range(fork.start, end):  # each is always written, and kept only if it has rows
            party = parties[i]
            above = party.rows & lanes_above(lanes_load(column + party.first), cut)
            parties[right] = Party(party.first, above)
            right += above != 0
            lefts[left] = Party(party.first, party.rows ^ above)
            left += above != party.rows
        fork.depth += 1
        fork.node, end = at.child[1], right + left
        if left:
            top[0] = fork
            top += right > fork.start
            memcpy(parties + right, lefts, left * sizeof(Party))
            fork.node, fork.start = at.child[0], right


cdef bint scatters(const Tile* tile) noexcept nogil:
    """Whether sorting for each tree is worth its cost, going by the first few trees."""
    cdef Py_ssize_t t, saved = 0, trees = min(3, tile.forest.n_trees)
    if tile.packets < 4:
        return False
    for t in range(tile.packets):
        gather(tile, t, tile.columns + t * PACKET, tile.packets * PACKET, False)
    for t in range(trees):
        saved += sort_by_leaf(tile, tile.forest.trees + t)
    return saved > SORTING_COST * trees * tile.packets


cdef void number_rows(const Tile* tile) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(tile.count):
        tile.order[i] = i
    fill_last_packet(tile)


cdef void score_tile(
    Forest* forest, const float* rows, const int32_t* chosen, Py_ssize_t count, bint codisp,
    char* scratch, double* scores,
) noexcept nogil:
    """Score the rows that `chosen` lists, in which neighbours are similar."""
    cdef Tile tile
    cdef Py_ssize_t i, t, first, last, dims = forest.dims
    lay_out(&tile, forest, count, <size_t>scratch)
    tile.score, tile.codisp = specialised(dims), codisp
    for i in range(count):
        memcpy(tile.rows + i * dims, rows + chosen[i] * dims, dims * sizeof(float))
        tile.totals[i] = 0
    for i in range(forest.width):
        tile.everywhere[i] = INFINITY
    memset(tile.boxes, 0, tile.cached * forest.width * sizeof(float))
    number_rows(&tile)

    if scatters(&tile):
        for t in range(forest.n_trees):
            sort_by_leaf(&tile, forest.trees + t)
            for i in range(tile.packets):
                pack(&tile, i, 0)
                prefetch_rows(&tile, i + 1)
                add_scores(&tile, forest.trees + t, i, 0, False)
    else:
        number_rows(&tile)
        first = 0
        while first < tile.packets:
            last = min(first + tile.cached, tile.packets)
            for i in range(first, last):
                pack(&tile, i, i - first)
            for t in range(forest.n_trees):
                for i in range(first, last):
                    add_scores(&tile, forest.trees + t, i, i - first, True)
            first = last

    cdef double scale = 1 if codisp else forest.log2_1p[forest.trees.size]
    for i in range(count):
        scores[chosen[i]] = tile.totals[i] * scale / forest.n_trees
