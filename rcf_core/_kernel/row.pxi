# Scoring rows one by one: for single rows and streams.
#
# A walk is one row on its way through one tree. Each step of it waits for memory, and nothing
# predicts its length. So many walks take each step together, and those that have ended are dropped
# without a branch, from a set that has a bit for each walk.

cdef enum:
    WALKS = 64  # at most, at one time
    SHARED_FLOATS = 4096  # of the walks' attribution, which should stay in the first-level cache

cdef struct Walk:
    const Node* nodes
    const float* boxes
    const float* point
    const float* box  # the last one that it has met
    const float* outer  # the one before
    float* shares  # each side's share of the score
    int32_t node
    int32_t depth
    float gap  # from that box
    float score
    const Node* at  # the node of that box
    int32_t mass  # of that node
    float stay  # the chance of not having been cut off yet
    float displaced  # the largest `displaced_by` so far
    bint equal  # whether the row is its leaf's own point


cdef inline float depth_if_equal(
    const Forest* forest, int32_t size, int32_t depth, int32_t mass
) noexcept nogil:
    """What a leaf adds to the isolation score of its own point."""
    return (1 - mass / <float>(2 * size)) / (depth + forest.log2_1p[mass])


cdef inline float displaced_by(int32_t parent_mass, int32_t mass) noexcept nogil:
    """The ratio of the other child's mass to that of the row's own child, with the row in it."""
    return <float>(parent_mass - mass) / (mass + 1)


cdef inline float worth_at(
    const Node* node, int32_t depth, float displaced, bint codisp
) noexcept nogil:
    """What a row scores in a tree if it is cut off at this node."""
    return max(displaced, <float>node.mass) if codisp else <float>1 / (depth + 1)


cdef inline double mean_over_trees(const Forest* forest, double total, bint codisp) noexcept nogil:
    return total * (1 if codisp else forest.log2_1p[forest.trees.size]) / forest.n_trees


cdef inline int32_t* list_moved(
    int32_t* sides, const float* outer, const float* box, const float* reach, Py_ssize_t width
) noexcept nogil:
    """List the sides of `box` that lie inside both `outer` and `reach`, and return the end."""
    cdef Py_ssize_t s
    for s in range(0, width, 8):
        sides = list_bits(sides, sides_above(
            sides_min(sides_load(outer + s), sides_load(reach + s)), sides_load(box + s)
        ), s)
    return sides


cdef inline uint64_t at_inner_nodes(
    const Forest* forest, const Walk* walks, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t found = 0
    for i in range(count):
        found |= <uint64_t>(walks[i].node < forest.capacity) << i
    return found


cdef void descend(const Forest* forest, Walk* walks, Py_ssize_t count) noexcept nogil:
    """Take each walk from its root to its leaf."""
    cdef Walk* walk
    cdef const Node* at
    cdef int32_t node, depth = 0, capacity = forest.capacity
    cdef Py_ssize_t i
    cdef uint64_t waiting, going = at_inner_nodes(forest, walks, count)
    while going:
        waiting, going, depth = going, 0, depth + 1
        while waiting:
            i = pop_bit(&waiting)
            walk = walks + i
            at = walk.nodes + walk.node
            node = at.child[goes_right(walk.point, at.cut)]
            prefetch(walk.nodes + node)
            walk.node, walk.depth = node, depth
            going |= <uint64_t>(node < capacity) << i


cdef inline void add_shares(
    float* shares, float keep, const float* point, const float* box, float weight, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t s
    for s in range(0, width, 8):
        sides_store(shares + s, sides_add(
            sides_mul(sides_load(shares + s), sides_all(keep)),
            sides_mul(beyond(point + s, box + s), sides_all(weight)),
        ))


cdef inline bint step_up(Walk* walk, Py_ssize_t width) noexcept nogil:
    """Go to the parent, and tell whether there is one."""
    cdef int32_t node = walk.nodes[walk.node].parent
    walk.node, walk.box = node, walk.boxes + max(node, 0) * width
    prefetch_box(walk.box, width)
    return node != NONE


cdef void climb(
    const Width* shape, const Forest* forest, Walk* walks, Py_ssize_t count, int32_t size,
    bint attribute,
) noexcept nogil:
    """Add up each walk's isolation score, from its leaf to the first box that holds the row."""
    cdef Walk* walk
    cdef uint64_t waiting, going = 0
    cdef Py_ssize_t i, width = width_of(shape, forest)
    cdef float extent, share
    for i in range(count):
        walks[i].box = forest.points + walks[i].nodes[walks[i].node].row * width
        prefetch_box(walks[i].box, width)
    for i in range(count):
        walk = walks + i
        walk.gap = distance(walk.point, walk.box, width)
        walk.equal = walk.gap == 0
        if walk.equal:
            walk.score = depth_if_equal(forest, size, walk.depth, walk.nodes[walk.node].mass)
            continue
        walk.score = <float>1 / (walk.depth + 1)
        if attribute:
            add_shares(walk.shares, 0, walk.point, walk.box, walk.score / walk.gap, width)
        going |= <uint64_t>step_up(walk, width) << i
    while going:
        waiting, going = going, 0
        while waiting:
            i = pop_bit(&waiting)
            walk = walks + i
            walk.gap = distance(walk.point, walk.box, width)
            going |= <uint64_t>(walk.gap > 0) << i
        waiting, going = going, 0
        while waiting:
            i = pop_bit(&waiting)
            walk = walks + i
            extent = walk.nodes[walk.node].extent
            share = <float>1 / (walk.gap + extent)
            walk.score = walk.score * (extent * share) + walk.gap * (share / walk.depth)
            if attribute:
                add_shares(
                    walk.shares, extent * share, walk.point, walk.box, share / walk.depth, width
                )
            walk.depth -= 1
            going |= <uint64_t>step_up(walk, width) << i


cdef void score_downwards(
    const Width* shape, const Forest* forest, Walk* walks, Py_ssize_t count, bint codisp,
    float* scratch,
) noexcept nogil:
    """Add up each walk's score from the root down, with the very arithmetic of `score_tile`."""
    cdef Walk* walk
    cdef const Node* at
    cdef const float* box
    cdef Py_ssize_t i, s, width = width_of(shape, forest)
    cdef int32_t* moved = <int32_t*>scratch + width
    cdef int32_t* side
    cdef int32_t* end
    cdef float gap, chance
    for s in range(width):
        scratch[s] = INFINITY
    for i in range(count):
        walk = walks + i
        walk.box, walk.gap, walk.stay, walk.score, walk.displaced = scratch, 0, 1, 0, 0
        walk.mass = forest.trees.size
    cdef int32_t node, depth = 0, last = forest.capacity - 1
    cdef uint64_t waiting, outside, going = at_inner_nodes(forest, walks, count)
    while going:
        waiting, going, outside = going, 0, 0
        while waiting:
            i = pop_bit(&waiting)
            walk = walks + i
            at, box = walk.nodes + walk.node, walk.boxes + walk.node * width
            outside |= <uint64_t>lies_outside(walk.point, box, width) << i
            node = at.child[goes_right(walk.point, at.cut)]
            going |= <uint64_t>(node <= last) << i
            prefetch(walk.nodes + node)
            prefetch_box(walk.boxes + min(node, last) * width, width)
            if codisp:
                walk.displaced = max(walk.displaced, displaced_by(walk.mass, at.mass))
            walk.at, walk.outer, walk.box, walk.mass = at, walk.box, box, at.mass
            walk.node, walk.depth = node, depth + 1
        while outside:
            walk = walks + pop_bit(&outside)
            box, gap = walk.box, walk.gap
            side, end = moved, list_moved(moved, walk.outer, box, walk.point, width)
            while side < end:
                gap += min(walk.point[side[0]], walk.outer[side[0]]) - box[side[0]]
                side += 1
            chance = walk.stay * (gap / (gap + walk.at.extent))
            walk.score += chance * worth_at(walk.at, depth, walk.displaced, codisp)
            walk.gap, walk.stay = gap, walk.stay - chance
        depth += 1
    for i in range(count):
        walk = walks + i
        at = walk.nodes + walk.node
        walk.displaced = max(walk.displaced, displaced_by(walk.mass, at.mass))
        if walk.gap > 0 or distance(walk.point, forest.points + at.row * width, width) > 0:
            walk.score += walk.stay * worth_at(at, walk.depth, walk.displaced, codisp)
        elif codisp:
            walk.score = walk.displaced
        else:
            walk.score = depth_if_equal(forest, forest.trees.size, walk.depth, at.mass)


cdef inline void add_group(
    const Forest* forest, const Walk* walks, Py_ssize_t count, int32_t size, bint attribute,
    float* sums, double* result, Py_ssize_t width,
) noexcept nogil:
    """Add what `climb` has found for one row in one group of trees to the row's result."""
    cdef double apart = 0, equal = 0
    cdef double scale = <double>forest.log2_1p[size] / forest.n_trees
    cdef Py_ssize_t s, t
    if attribute:
        memset(sums, 0, width * sizeof(float))
    for t in range(count):
        if walks[t].equal:
            equal += walks[t].score
            continue
        apart += walks[t].score
        for s in range(0, width if attribute else 0, 8):
            sides_store(sums + s, sides_add(sides_load(sums + s), sides_load(walks[t].shares + s)))
    if attribute:
        equal /= 2 * forest.dims  # where the row is a leaf's own, no side stands out
        for s in range(2 * forest.dims):
            result[s] += scale * (sums[s] + equal)
    else:
        result[0] += scale * (apart + equal)


cdef inline Py_ssize_t most_walks(const Forest* forest, Measure measure) noexcept nogil:
    if measure != ATTRIBUTION:
        return WALKS
    return max(<Py_ssize_t>GROUP, min(<Py_ssize_t>WALKS, SHARED_FLOATS // forest.width) & -GROUP)


cdef size_t rows_scratch(const Forest* forest) noexcept nogil:
    """The bytes that `score_rows` needs."""
    return (1 + most_walks(forest, ATTRIBUTION)) * forest.width * sizeof(float)


cdef void score_rows(const Width* shape, const Forest* forest, const Rows* rows) noexcept nogil:
    """Add the scores from some trees to the rows' results, a few trees and rows at a time."""
    cdef Walk[WALKS] walks
    cdef Walk* walk
    cdef const Tree* tree
    cdef Measure measure = rows.measure
    cdef Py_ssize_t i, t, n_trees, n_rows, first_row, first_tree = rows.first_tree
    cdef Py_ssize_t width = width_of(shape, forest), most = most_walks(forest, measure)
    cdef Py_ssize_t each = 2 * forest.dims if measure == ATTRIBUTION else 1
    cdef double* result
    cdef int32_t size = forest.trees[first_tree].size  # in a stream, other trees may be ahead
    if size == 0:
        return
    if measure == ATTRIBUTION:  # `add_shares` starts by multiplying them by 0
        memset(rows.scratch, 0, rows_scratch(forest))
    while first_tree < rows.stop_tree:
        n_trees = max(<Py_ssize_t>GROUP, most // rows.count & -GROUP)
        n_trees = min(n_trees, rows.stop_tree - first_tree)
        first_row = 0
        while first_row < rows.count:
            n_rows, walk = min(most // n_trees, rows.count - first_row), walks
            for i in range(first_row, first_row + n_rows):
                for t in range(n_trees):
                    tree = forest.trees + first_tree + t
                    walk.nodes, walk.boxes, walk.node = tree.nodes, tree.boxes, tree.root
                    walk.point, walk.depth = rows.points + i * width, 0
                    if measure == ATTRIBUTION:
                        walk.shares = rows.scratch + (1 + walk - walks) * width
                    walk += 1
            if measure == ISOLATION or measure == CODISP:
                score_downwards(shape, forest, walks, walk - walks, measure == CODISP, rows.scratch)
            else:
                descend(forest, walks, walk - walks)
                climb(shape, forest, walks, walk - walks, size, measure == ATTRIBUTION)
            for i in range(n_rows):
                walk, result = walks + i * n_trees, rows.results + rows.places[first_row + i] * each
                if measure == ISOLATION or measure == CODISP:
                    for t in range(n_trees):
                        result[0] += walk[t].score
                    if first_tree + n_trees == forest.n_trees:
                        result[0] = mean_over_trees(forest, result[0], measure == CODISP)
                    continue
                for t in range((n_trees + GROUP - 1) // GROUP):
                    add_group(
                        forest, walk + t * GROUP, min(<Py_ssize_t>GROUP, n_trees - t * GROUP), size,
                        measure == ATTRIBUTION, rows.scratch,
                        result + (first_tree // GROUP + t) * rows.group_stride, width,
                    )
            first_row += n_rows
        first_tree += n_trees
