# Growing and changing one tree.

cdef inline int32_t new_node(Tree* tree, bint leaf, int32_t mass) noexcept nogil:
    cdef int32_t node = tree.unused[leaf]
    if node == NONE:
        node = tree.fresh[leaf]
        tree.fresh[leaf] += 1
    else:
        tree.unused[leaf] = tree.nodes[node].parent
    tree.nodes[node].child[0] = tree.nodes[node].child[1] = node
    tree.nodes[node].cut = Cut(0, 0)
    tree.nodes[node].mass = mass
    return node


cdef inline int32_t new_leaf(Tree* tree, int32_t row, int32_t mass) noexcept nogil:
    cdef int32_t leaf = new_node(tree, True, mass)
    tree.nodes[leaf].row = row
    return leaf


cdef inline void release(Tree* tree, bint leaf, int32_t node) noexcept nogil:
    tree.nodes[node].parent = tree.unused[leaf]
    tree.unused[leaf] = node


cdef inline void attach(Tree* tree, int32_t parent, bint right, int32_t node) noexcept nogil:
    tree.nodes[node].parent = parent
    if parent == NONE:
        tree.root = node
    else:
        tree.nodes[parent].child[right] = node


cdef inline void replace(Tree* tree, int32_t old, int32_t new) noexcept nogil:
    cdef int32_t parent = tree.nodes[old].parent
    attach(tree, parent, parent != NONE and tree.nodes[parent].child[1] == old, new)


cdef bint build(
    const Width* shape, const Forest* forest, Tree* tree, uint64_t time, const Cut* cuts,
    int32_t* rows,
) noexcept nogil:
    """Grow the tree from its sample, with random cuts or with the given ones, in preorder.

    `rows` is scratch, twice as long as the sample.
    False if a given cut does not part its node's points.
    """
    cdef uint64_t random = stream(tree.seed, time, BUILDING)
    cdef Py_ssize_t column, left, count = tree.size, width = width_of(shape, forest)
    cdef int32_t node, parent = NONE
    cdef bint right = False
    cdef float extent
    cdef float* box
    cdef Cut cut
    cdef int32_t* spare = rows + count
    tree.root = tree.unused[0] = tree.unused[1] = NONE
    tree.fresh[0] = 0
    tree.fresh[1] = forest.capacity
    memcpy(rows, tree.rows, count * sizeof(int32_t))
    while count:
        extent = 0
        if count > 1:
            box = box_of(forest, tree, tree.fresh[0], width)
            enclose(forest, rows, count, box, width)
            extent = extent_of(box, width)
        if extent > 0:
            if cuts == NULL:
                column = pick_side(box, NULL, width, 2 * uniform(&random) * extent) // 2
                cut = Cut(column, cut_between(-box[2 * column], box[2 * column + 1], &random))
            else:
                cut = cuts[tree.fresh[0]]
                cut.value += 0  # no minus zero, for `step`
                if not 0 <= cut.column < forest.dims:
                    return False
            left = split(
                rows, count, forest.points + 2 * cut.column + 1, width, cut.value, spare
            )
            if not 0 < left < count:
                return False
            node = new_node(tree, False, count)
            tree.nodes[node].cut = cut
            tree.nodes[node].extent = extent
            attach(tree, parent, right, node)
            parent, right, count = node, False, left
        else:
            attach(tree, parent, right, new_leaf(tree, rows[0], count))
            rows += count
            # On to the nearest ancestor whose right child is still itself.
            while parent != NONE and tree.nodes[parent].child[1] != parent:
                parent = tree.nodes[parent].parent
            if parent == NONE:
                break
            right = True
            count = tree.nodes[parent].mass - tree.nodes[tree.nodes[parent].child[0]].mass
    return True


cdef inline int32_t step(
    Node* nodes, int32_t last_inner, int32_t node, const float* point, int32_t mass
) noexcept nogil:
    """Add `mass` to an inner node, and go to the point's child. A leaf is left as it is."""
    cdef Node* at = nodes + <uint32_t>node
    # As `goes_right`, but on the floats' bits, which takes half as long to answer.
    cdef int32_t value, cut, left = at.child[0], right = at.child[1]
    memcpy(&value, point + 1 + 2 * <size_t><uint32_t>at.cut.column, 4)
    memcpy(&cut, &at.cut.value, 4)
    cdef int32_t flip = <uint32_t>(cut >> 31) >> 1
    at.mass += mass * (node <= last_inner)
    return left ^ ((left ^ right) & -<int32_t>((value ^ flip) > (cut ^ flip)))


cdef inline void shrink_upwards(
    const Forest* forest, Tree* tree, int32_t node, Py_ssize_t width
) noexcept nogil:
    """Make the boxes from their children's, from an inner node up to the first that stays."""
    cdef Node* at
    while node != NONE:
        at = &tree.nodes[node]
        if not unite(
            tree.boxes + node * width, &at.extent, box_of(forest, tree, at.child[0], width),
            box_of(forest, tree, at.child[1], width), width,
        ):
            break
        node = at.parent


cdef void insert(
    const Width* shape, const Forest* forest, Tree* tree, int32_t row, int32_t start,
    uint64_t* random,
) noexcept nogil:
    """Insert a point, which the nodes above `start` on its way have already counted."""
    if start == NONE:
        attach(tree, NONE, False, new_leaf(tree, row, 1))
        return
    cdef Node* nodes = tree.nodes
    cdef const float* point = point_of(forest, row)
    cdef Py_ssize_t width = width_of(shape, forest)
    cdef int32_t leaf = start, last = forest.capacity - 1
    while leaf <= last:
        leaf = step(nodes, last, leaf, point, 1)
    nodes[leaf].mass += 1
    cdef float gap = distance(point, box_of(forest, tree, leaf, width), width)
    if gap == 0:
        return

    # Each box that the point lies outside may cut it off. The highest that does so counts.
    cdef int32_t sibling = leaf, node = nodes[leaf].parent
    cdef bint cuts
    cdef uint64_t state = random[0]
    while node != NONE:
        gap = distance(point, tree.boxes + node * width, width)
        if gap == 0:
            break
        cuts = uniform(&state) * (<double>gap + nodes[node].extent) < gap
        sibling += (node - sibling) * cuts  # no branch could be predicted
        node = nodes[node].parent
    random[0] = state
    cdef int32_t holder = node  # the first box that holds the point already
    node = leaf
    while node != nodes[sibling].parent:  # the point does not get this far down after all
        nodes[node].mass -= 1
        node = nodes[node].parent

    cdef const float* box = box_of(forest, tree, sibling, width)
    gap = distance(point, box, width)
    cdef Py_ssize_t side = pick_side(box, point, width, uniform(random) * gap)
    cdef bint above = side % 2
    node = new_node(tree, False, nodes[sibling].mass + 1)
    if above:
        nodes[node].cut = Cut(side // 2, cut_between(box[side], point[side], random))
    else:
        nodes[node].cut = Cut(side // 2, cut_between(-point[side], -box[side], random))
    replace(tree, sibling, node)
    attach(tree, node, not above, sibling)
    attach(tree, node, above, new_leaf(tree, row, 1))
    while node != holder:
        unite(tree.boxes + node * width, &nodes[node].extent, box, point, width)
        node = nodes[node].parent
        box = tree.boxes + max(node, 0) * width


cdef inline int32_t remove_leaf(
    const Forest* forest, Tree* tree, int32_t leaf, Py_ssize_t width
) noexcept nogil:
    """Remove a leaf and its parent, and return the sibling that takes their place."""
    cdef Node* nodes = tree.nodes
    cdef int32_t sibling, parent = nodes[leaf].parent
    release(tree, True, leaf)
    if parent == NONE:
        return NONE
    sibling = nodes[parent].child[nodes[parent].child[0] == leaf]
    replace(tree, parent, sibling)
    release(tree, False, parent)
    shrink_upwards(forest, tree, nodes[sibling].parent, width)
    return sibling


cdef void exchange(
    const Width* shape, const Forest* forest, Tree* tree, int32_t old_row, int32_t row,
    uint64_t* random,
) noexcept nogil:
    """Remove one point and insert another. They descend in step, so that their waits overlap."""
    cdef Node* nodes = tree.nodes
    cdef const float* boxes = tree.boxes
    cdef const float* old_point = point_of(forest, old_row)
    cdef const float* point = point_of(forest, row)
    cdef int32_t sibling, old = tree.root, new = tree.root, last = forest.capacity - 1
    cdef Py_ssize_t width = width_of(shape, forest)
    while min(old, new) <= last:
        old = step(nodes, last, old, old_point, -1)
        new = step(nodes, last, new, point, 1)
        if width > 8:  # smaller boxes are mostly in the cache
            prefetch_box(boxes + min(old, last) * width, width)
            prefetch_box(boxes + min(new, last) * width, width)
    nodes[old].mass -= 1
    if nodes[old].mass == 0:
        sibling = remove_leaf(forest, tree, old, width)
        if new == old:
            new = sibling
    insert(shape, forest, tree, row, new, random)


cdef bint offer(
    const Width* shape, const Forest* forest, Tree* tree, int32_t row, double key, uint64_t* random
) noexcept nogil:
    """If the row's key is among the smallest, the row joins the sample and the tree."""
    cdef double* keys = tree.keys
    cdef int32_t* rows = tree.rows
    cdef Py_ssize_t slot, other, size = tree.size
    cdef int32_t old_row
    if size == forest.capacity:
        if key >= keys[0]:
            return False
        old_row, slot, other = rows[0], 0, 1
        while other < size:
            other += keys[min(other + 1, size - 1)] > keys[other]
            if keys[other] <= key:
                break
            keys[slot], rows[slot] = keys[other], rows[other]
            slot, other = other, 2 * other + 1
        keys[slot], rows[slot] = key, row
        prefetch_box(point_of(forest, rows[0]), width_of(shape, forest))  # the next to leave
        exchange(shape, forest, tree, old_row, row, random)
    else:
        slot = size
        while slot and keys[(slot - 1) // 2] < key:
            other = (slot - 1) // 2
            keys[slot], rows[slot] = keys[other], rows[other]
            slot = other
        keys[slot], rows[slot] = key, row
        tree.size += 1
        insert(shape, forest, tree, row, tree.root, random)
    return True


cdef void update_trees(
    const Width* shape, const Forest* forest, Py_ssize_t first_tree, Py_ssize_t stop_tree,
    uint64_t time, const int32_t* rows, Py_ssize_t count,
) noexcept nogil:
    """Offer some rows to some trees: one tree at a time, while it is in the cache.

    Most rows are turned away without a logarithm. Since -ln u >= 1 - u, a key is too large if 1 - u
    reaches exp(largest key + age). `limit` is never below that.
    """
    cdef Py_ssize_t i, t
    cdef Tree* tree
    cdef uint64_t random
    cdef double u, age, limit, growth = exp(forest.decay) * (1 + 1e-12)
    cdef bint changed
    for t in range(first_tree, stop_tree):
        tree, changed = forest.trees + t, True
        for i in range(count):
            random = stream(tree.seed, time + i, STREAMING)
            u, age = uniform(&random), forest.decay * <int64_t>(time + i)
            if changed:
                limit = exp(tree.keys[0] + age) if tree.size == forest.capacity else 1
            else:
                limit *= growth
            changed = not 1 - u >= limit and offer(
                shape, forest, tree, rows[i], log(-log(u)) - age, &random
            )
