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
    float* blame,
) noexcept nogil:
    """One tree's score, from the leaf up to the first box that holds the point.

    `blame`, if given, receives each side's share of it.
    """
    cdef Py_ssize_t s, width = forest.width
    cdef const float* box = box_of(forest, tree, node)
    cdef float score, extent, share, gap = distance(point, box, width)
    if gap == 0:
        score = depth_if_equal(forest, tree, depth, tree.nodes[node].mass)
        if blame != NULL:
            for s in range(width):
                blame[s] = score / (2 * forest.dims)
        return score
    score = <float>1 / (depth + 1)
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


cdef double score_row(
    Forest* forest, Py_ssize_t group, const float* point, float* scratch, double* blame
) noexcept nogil:
    """The part of a row's score that comes from one group of trees.

    Each side's share is added to `blame`, if given; `scratch` is then a box of finite numbers.
    """
    cdef Tree* trees = forest.trees + group * GROUP
    cdef Py_ssize_t s, t, count = min(<Py_ssize_t>GROUP, forest.n_trees - group * GROUP)
    if trees.size == 0:
        return 0
    cdef int32_t[GROUP] node, depth
    cdef const Node* nodes[GROUP]
    cdef const Node* at
    cdef int32_t inner, moving = True, capacity = forest.capacity
    for t in range(GROUP):
        nodes[t] = trees[min(t, count - 1)].nodes
        node[t] = trees[min(t, count - 1)].root
        depth[t] = 0
    while moving:
        moving = False
        for t in range(GROUP):
            at = nodes[t] + node[t]
            inner = node[t] < capacity
            depth[t] += inner
            moving |= inner
            node[t] = at.child[goes_right(point, at.cut)]

    cdef double total = 0, scale = <double>forest.log2_1p[trees.size] / forest.n_trees
    for t in range(count):
        if blame == NULL:
            total += climb(forest, trees + t, point, node[t], depth[t], NULL)
        else:
            total += climb(forest, trees + t, point, node[t], depth[t], scratch)
            for s in range(2 * forest.dims):
                blame[s] += scale * scratch[s]
    return scale * total
