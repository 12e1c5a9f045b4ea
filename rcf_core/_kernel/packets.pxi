# Scoring many rows: a packet of them goes down a tree together, one row in each vector lane.
#
# A child's box lies inside its parent's, so a row's distance from it is its distance from the
# parent's plus a term for each side that moved. That term is exactly zero for a side that no row
# of the packet reaches, and is then skipped. So a row's score does not depend on its companions.

# The size of each struct makes the number of columns a constant when the kernel is compiled.
cdef struct Dims2:
    char columns[2]
cdef struct Dims3:
    char columns[3]
cdef struct Dims7:
    char columns[7]
cdef struct Dims8:
    char columns[8]
cdef struct Dims9:
    char columns[9]
cdef struct Dims12:
    char columns[12]
cdef struct Dims16:
    char columns[16]
cdef struct Dims17:
    char columns[17]
cdef struct Dims18:
    char columns[18]
cdef struct Dims19:
    char columns[19]
cdef struct Dims25:
    char columns[25]
cdef struct Dims29:
    char columns[29]
cdef struct Dims31:
    char columns[31]
cdef struct Dims38:
    char columns[38]
cdef struct Dims51:
    char columns[51]
cdef struct Dims55:
    char columns[55]
cdef struct Dims66:
    char columns[66]
cdef struct AnyDims:
    char unknown

ctypedef fused Dims:
    Dims2
    Dims3
    Dims7
    Dims8
    Dims9
    Dims12
    Dims16
    Dims17
    Dims18
    Dims19
    Dims25
    Dims29
    Dims31
    Dims38
    Dims51
    Dims55
    Dims66
    AnyDims

cdef struct Branch:  # where some rows of a packet stand
    float gap[PACKET]  # the distance from the parent's box
    float stay[PACKET]  # the chance of not having been cut off yet
    float score[PACKET]
    uint64_t rows  # a bit for each lane that came this way
    const float* outer  # the parent's box
    int32_t node
    int32_t depth
    float displaced  # the largest ratio so far of a sibling's mass to the row's own side's

cdef struct Packet:
    const float* sides  # for each side, its value in every row
    const float* box  # around all the rows
    uint64_t rows  # a bit for each lane in use


cdef inline uint64_t rows_equal(
    const Packet* packet, const float* point, Py_ssize_t dims, uint64_t rows
) noexcept nogil:
    cdef Py_ssize_t s = 1
    cdef Lanes values, wanted
    while rows and s < 2 * dims:
        values, wanted = lanes_load(packet.sides + s * PACKET), lanes_all(point[s])
        rows &= ~(lanes_above(values, wanted) | lanes_above(wanted, values))
        s += 2
    return rows


cdef inline Lanes widen(
    Lanes gap, const Packet* packet, const float* outer, const float* box, Py_ssize_t width
) noexcept nogil:
    """From the rows' distance to `outer`, their distance to a box inside it."""
    cdef Py_ssize_t s, start
    cdef uint64_t moved
    cdef Lanes past
    for start in range(0, width, 64):
        moved = 0
        for s in range(start, min(start + 64, width), 8):
            moved |= sides_above(
                sides_min(sides_load(outer + s), sides_load(packet.box + s)), sides_load(box + s)
            ) << (s - start)
        while moved:
            s = start + pop_bit(&moved)
            past = lanes_sub(lanes_load(packet.sides + s * PACKET), lanes_all(box[s]))
            past = lanes_min(lanes_max(past, lanes_all(0)), lanes_all(outer[s] - box[s]))
            gap = lanes_add(gap, past)
    return gap


cdef inline float displaced_at(const Node* nodes, const Node* parent, bint right) noexcept nogil:
    cdef int32_t mass = nodes[parent.child[right]].mass
    return <float>(parent.mass - mass) / (mass + 1)


cdef void score_packet(
    const Dims* shape, const Forest* forest, const Tree* tree, const Packet* packet, bint codisp,
    const float* everywhere, Branch* stack, float* scores,
) noexcept nogil:
    """One tree's score for each row of the packet."""
    cdef Py_ssize_t dims = forest.dims if Dims is AnyDims else sizeof(Dims)
    cdef Py_ssize_t width = (2 * dims + 7) // 8 * 8
    cdef Lanes gap = lanes_all(0), stay = lanes_all(1), score = lanes_all(0), cut_off
    cdef uint64_t rows = packet.rows, right, equal
    cdef int32_t node = tree.root, depth = 0
    cdef float worth, displaced = 0
    cdef const float* outer = everywhere
    cdef const float* box
    cdef const Node* at
    cdef Branch* top = stack
    cdef bint turn
    while True:
        at = &tree.nodes[node]
        worth = max(displaced, <float>at.mass) if codisp else <float>1 / (depth + 1)
        if not is_leaf(forest, node):
            box = tree.boxes + node * width
            right = rows & lanes_above(
                lanes_load(packet.sides + (2 * at.cut.column + 1) * PACKET), lanes_all(at.cut.value)
            )
            gap = widen(gap, packet, outer, box, width)
            cut_off = lanes_mul(stay, lanes_div(gap, lanes_add(gap, lanes_all(at.extent))))
            score = lanes_add(score, lanes_mul(cut_off, lanes_all(worth)))
            stay = lanes_sub(stay, cut_off)
            outer = box
            depth += 1
            turn = right == rows
            if right and not turn:
                lanes_store(top.gap, gap)
                lanes_store(top.stay, stay)
                lanes_store(top.score, score)
                top.rows, top.outer, top.node, top.depth = right, outer, at.child[1], depth
                if codisp:
                    top.displaced = max(displaced, displaced_at(tree.nodes, at, True))
                top += 1
                rows ^= right
            if codisp:
                displaced = max(displaced, displaced_at(tree.nodes, at, turn))
            node = at.child[turn]
            continue

        lanes_store_where(scores, lanes_add(score, lanes_mul(stay, lanes_all(worth))), rows)
        equal = rows & ~lanes_above(gap, lanes_all(0))
        equal = rows_equal(packet, point_of(forest, at.row), dims, equal)
        if equal:  # these lay inside every box, so the leaf is all of their score
            worth = displaced if codisp else depth_if_equal(forest, tree, depth, at.mass)
            lanes_store_where(scores, lanes_all(worth), equal)
        if top == stack:
            return
        top -= 1
        gap, stay, score = lanes_load(top.gap), lanes_load(top.stay), lanes_load(top.score)
        rows, outer, node, depth = top.rows, top.outer, top.node, top.depth
        displaced = top.displaced if codisp else 0


ctypedef void (*ScorePacket)(
    const void*, const Forest*, const Tree*, const Packet*, bint, const float*, Branch*, float*
) noexcept nogil


cdef ScorePacket specialised(Py_ssize_t dims) noexcept nogil:
    if dims == 2:
        return <ScorePacket>score_packet[Dims2]
    if dims == 3:
        return <ScorePacket>score_packet[Dims3]
    if dims == 7:
        return <ScorePacket>score_packet[Dims7]
    if dims == 8:
        return <ScorePacket>score_packet[Dims8]
    if dims == 9:
        return <ScorePacket>score_packet[Dims9]
    if dims == 12:
        return <ScorePacket>score_packet[Dims12]
    if dims == 16:
        return <ScorePacket>score_packet[Dims16]
    if dims == 17:
        return <ScorePacket>score_packet[Dims17]
    if dims == 18:
        return <ScorePacket>score_packet[Dims18]
    if dims == 19:
        return <ScorePacket>score_packet[Dims19]
    if dims == 25:
        return <ScorePacket>score_packet[Dims25]
    if dims == 29:
        return <ScorePacket>score_packet[Dims29]
    if dims == 31:
        return <ScorePacket>score_packet[Dims31]
    if dims == 38:
        return <ScorePacket>score_packet[Dims38]
    if dims == 51:
        return <ScorePacket>score_packet[Dims51]
    if dims == 55:
        return <ScorePacket>score_packet[Dims55]
    if dims == 66:
        return <ScorePacket>score_packet[Dims66]
    return <ScorePacket>score_packet[AnyDims]
