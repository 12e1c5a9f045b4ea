# Sorting a tile's rows by their leaves in one tree, so that those below any node lie side by side.

cdef enum:
    PACKET = 32  # neighbouring rows that are held against a cut together

# Those of a packet's rows that reach some node: a bit for each, and in the upper half the number
# of the packet's first row.
ctypedef uint64_t Packet

cdef struct Fork:  # a node that `sort_by_leaf` has still to visit
    int32_t node
    int32_t parent  # its number among the visits
    int32_t depth
    int32_t parent_mass
    float displaced  # the largest `displaced_by` on the way to the parent
    int32_t packets

cdef struct Visit:  # an inner node that some rows reach; for attribution, a leaf too
    const float* box
    const float* outer  # the parent's box
    int32_t start  # its rows are order[start:stop]
    int32_t stop
    int32_t parent
    float extent
    float worth  # of being cut off here

cdef struct Leaf:  # a leaf that some rows reach
    int32_t node
    int32_t depth
    float displaced
    float worth
    uint32_t hash  # of its point

cdef struct Sorting:
    const float* columns  # the tile's rows, column by column
    Py_ssize_t stride  # from one column to the next
    Py_ssize_t count
    Measure measure
    # The result:
    int32_t* order  # the rows, from the leftmost leaf to the rightmost
    int32_t* leaf_of  # for each place in `order`, an index into `leaves`
    Visit* visits  # in preorder. The first stands for the root's parent, and the last for the end
    Leaf* leaves
    # Scratch:
    Packet* waiting
    Packet* lefts
    Fork* forks


cdef inline Py_ssize_t list_rows(
    const Sorting* sorting, Py_ssize_t start, const Packet* packet, const Packet* end, int32_t leaf
) noexcept nogil:
    """Put a leaf's rows into `order` at `start`, and tell where they stop. Junk follows them."""
    cdef int32_t* placed = sorting.order + start
    cdef int32_t* leaf_of = sorting.leaf_of
    cdef Packet rows
    cdef int32_t i
    while packet < end:
        rows = packet[0]
        for i in range(0, PACKET, 8):
            placed = list_bits(placed, rows >> i & 255, (rows >> 32) + i)
        packet += 1
    cdef Py_ssize_t stop = placed - sorting.order
    while start < stop:
        for i in range(PACKET):
            leaf_of[start + i] = leaf
        start += PACKET
    return stop


cdef void sort_by_leaf(
    const Forest* forest, const Tree* tree, const Sorting* sorting
) noexcept nogil:
    """Fill the result of `sorting`, whose first visit must have a box without bounds.

    The present node has the last `fork.packets` packets before `end`. Those that go left are
    written to `lefts`, and those that go right onto the stack `waiting`, above those of the waiting
    forks. The present packets always start where one of these two is written next, so the writing
    never overtakes the reading. No packet is empty and no row is in two, so the stack holds at
    most `count`. A visit's rows start at `placed`, since left children come first.
    All of a node's packets pass it before any goes on, so that their loads overlap.
    """
    cdef Fork* top = sorting.forks
    cdef Fork fork = Fork(tree.root, 0, 0, tree.size, 0, (sorting.count + PACKET - 1) // PACKET)
    cdef Visit* visits = sorting.visits
    cdef Packet* end = sorting.lefts
    cdef Packet* right = sorting.waiting
    cdef Packet* left
    cdef Packet* first_right
    cdef const Packet* packet
    cdef Packet rows, stays
    cdef const Node* at
    cdef const float* column
    cdef const float* box
    cdef float cut, worth
    cdef bint codisp = sorting.measure == CODISP
    cdef Py_ssize_t i, placed = 0, n_visits = 1, n_leaves = 0, width = forest.width
    for i in range(fork.packets):
        end[0] = <Packet>i * PACKET << 32 | 0xFFFFFFFFU >> max(0, (i + 1) * PACKET - sorting.count)
        end += 1
    while True:
        at = &tree.nodes[fork.node]
        if codisp:
            fork.displaced = max(fork.displaced, displaced_by(fork.parent_mass, at.mass))
        worth = worth_at(at, fork.depth, fork.displaced, codisp)
        if is_leaf(forest, fork.node):
            sorting.leaves[n_leaves] = Leaf(
                fork.node, fork.depth, fork.displaced, worth, forest.hashes[at.row]
            )
            if sorting.measure == ATTRIBUTION:
                # A leaf is a box without extent, which cuts off every row but its own point.
                visits[n_visits] = Visit(
                    point_of(forest, at.row), visits[fork.parent].box, placed, 0, fork.parent,
                    FLT_MIN, worth,
                )
                prefetch_box(visits[n_visits].box, width)
                sorting.leaves[n_leaves].worth, fork.parent = 0, n_visits
                n_visits += 1
            placed = list_rows(sorting, placed, end - fork.packets, end, n_leaves)
            visits[fork.parent].stop = placed
            n_leaves += 1
        else:
            prefetch(tree.nodes + at.child[0])
            prefetch(tree.nodes + at.child[1])
            box = tree.boxes + fork.node * width
            prefetch_box(box, width)
            visits[n_visits] = Visit(
                box, visits[fork.parent].box, placed, 0, fork.parent, at.extent, worth
            )
            top[0] = Fork(at.child[1], n_visits, fork.depth + 1, at.mass, fork.displaced, 0)
            column, cut = sorting.columns + at.cut.column * sorting.stride, at.cut.value
            packet, left, first_right = end - fork.packets, sorting.lefts, right
            while packet < end:  # each is always written, and kept only if it has rows
                rows = packet[0]
                packet += 1
                stays = rows & ~<Packet>values_above(column + (rows >> 32), cut)
                left[0] = stays
                left += <uint32_t>stays != 0
                right[0] = rows ^ <uint32_t>stays
                right += rows != stays
            fork = Fork(
                at.child[0], n_visits, fork.depth + 1, at.mass, fork.displaced, left - sorting.lefts
            )
            top.packets, end = right - first_right, left
            top += right > first_right
            n_visits += 1
            if left > sorting.lefts:
                continue
        if top == sorting.forks:
            break
        top -= 1
        fork, end = top[0], right
        right -= fork.packets

    visits[n_visits].start = INT32_MAX
    for i in range(n_visits - 1, 0, -1):
        visits[visits[i].parent].stop = max(visits[visits[i].parent].stop, visits[i].stop)
