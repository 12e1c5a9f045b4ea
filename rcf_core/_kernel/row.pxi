# Scoring one row at a time, for streams and for attribution.

cdef inline float depth_if_equal(
    const Forest* forest, const Tree* tree, int32_t depth, int32_t mass
) noexcept nogil:
    """What a leaf adds to the isolation score of its own point."""
    return (1 - mass / <float>(2 * tree.size)) / (depth + forest.log2_1p[mass])


cdef inline void add_blame(
    float* blame, float keep, const float* point, const float* box, float weight, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t s
    for s in range(0, width, 8):
        sides_store(blame + s, sides_add(
            sides_mul(sides_load(blame + s), sides_all(keep)),
            sides_mul(beyond(point + s, box + s), sides_all(weight)),
        ))


cdef inline float climb(
    const Forest* forest, const Tree* tree, const float* point, int32_t node, int32_t depth,
    float gap, float* blame,
) noexcept nogil:
    """One tree's score, from a leaf that is `gap` away up to the first box that holds the point.

    `blame`, if given, receives each side's share of it.
    """
    cdef Py_ssize_t width = forest.width
    cdef const float* box = box_of(forest, tree, node)
    cdef float extent, share, score = <float>1 / (depth + 1)
    if blame != NULL:
        add_blame(blame, 0, point, box, score / gap, width)
    while depth:
        node = tree.nodes[node].parent
        box = tree.boxes + node * width
        gap = distance(point, box, width)
        if gap == 0:
            break
        extent = tree.nodes[node].extent
        share = <float>1 / (gap + extent)
        score = score * (extent * share) + gap * (share / depth)
        if blame != NULL:
            add_blame(blame, extent * share, point, box, share / depth, width)
        depth -= 1
    return score


cdef inline void descend(
    const Forest* forest, const Tree* trees, Py_ssize_t count, const float* point, int32_t* leaves,
    int32_t* depths,
) noexcept nogil:
    """The point's leaf in each tree of a group. Those that arrive early step on the spot."""
    cdef const Node* nodes[GROUP]
    cdef const Node* at
    cdef Py_ssize_t t
    cdef int32_t moving = True, capacity = forest.capacity
    for t in range(GROUP):
        nodes[t] = trees[min(t, count - 1)].nodes
        leaves[t] = trees[min(t, count - 1)].root
        depths[t] = 0
    while moving:
        moving = False
        for t in range(GROUP):
            at = nodes[t] + leaves[t]
            depths[t] += leaves[t] < capacity
            leaves[t] = at.child[goes_right(point, at.cut)]
            moving |= leaves[t] < capacity


cdef double score_row(
    Forest* forest, Py_ssize_t group, const float* point, float* scratch, double* blame
) noexcept nogil:
    """The part of a row's score that comes from one group of trees.

    Each side's share is added to `blame`, if given; `scratch` is then two boxes of finite numbers.
    """
    cdef Tree* trees = forest.trees + group * GROUP
    cdef Py_ssize_t s, t, width = forest.width
    cdef Py_ssize_t count = min(<Py_ssize_t>GROUP, forest.n_trees - group * GROUP)
    if trees.size == 0:
        return 0
    cdef int32_t[GROUP] leaf, depth
    cdef float[GROUP] gap
    descend(forest, trees, count, point, leaf, depth)
    for t in range(count):
        gap[t] = distance(point, box_of(forest, trees + t, leaf[t]), width)
        prefetch(trees[t].boxes + max(trees[t].nodes[leaf[t]].parent, 0) * width)

    cdef double apart = 0, equal = 0, scale = <double>forest.log2_1p[trees.size] / forest.n_trees
    cdef float* shares = NULL
    if blame != NULL:
        shares = <float*>memset(scratch + width, 0, width * sizeof(float))
    for t in range(count):
        if gap[t] == 0:
            equal += depth_if_equal(forest, trees + t, depth[t], trees[t].nodes[leaf[t]].mass)
        elif blame == NULL:
            apart += climb(forest, trees + t, point, leaf[t], depth[t], gap[t], NULL)
        else:
            apart += climb(forest, trees + t, point, leaf[t], depth[t], gap[t], scratch)
            for s in range(0, width, 8):
                sides_store(shares + s, sides_add(sides_load(shares + s), sides_load(scratch + s)))
    if blame != NULL:
        for s in range(2 * forest.dims):  # where the row is a leaf's own, no side stands out
            blame[s] += scale * (shares[s] + equal / (2 * forest.dims))
    return scale * (apart + equal)
