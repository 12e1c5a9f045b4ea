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


cdef inline Py_ssize_t split(
    const Forest* forest, int32_t* rows, Py_ssize_t count, Cut cut
) noexcept nogil:
    """Move the rows that go left to the front, without a branch, and count them."""
    cdef Py_ssize_t i, left = 0
    cdef int32_t row
    for i in range(count):
        row = rows[i]
        rows[i] = rows[left]
        rows[left] = row
        left += not goes_right(point_of(forest, row), cut)
    return left


cdef bint build(
    Forest* forest, Tree* tree, uint64_t time, const Cut* cuts, int32_t* rows
) noexcept nogil:
    """Grow the tree from its sample, with random cuts or with the given ones, in preorder.

    `rows` is scratch for the sample. False if a given cut does not part its node's points.
    """
    cdef uint64_t chance = stream(tree.seed, time, BUILDING)
    cdef Py_ssize_t column, left, count = tree.size
    cdef int32_t node, parent = NONE
    cdef bint right = False
    cdef float extent
    cdef float* box
    cdef Cut cut
    tree.root = tree.unused[0] = tree.unused[1] = NONE
    tree.fresh[0] = 0
    tree.fresh[1] = forest.capacity
    memcpy(rows, tree.rows, count * sizeof(int32_t))
    while count:
        extent = 0
        if count > 1:
            box = box_of(forest, tree, tree.fresh[0])
            enclose(forest, rows, count, box)
            extent = extent_of(box, forest.width)
        if extent > 0:
            if cuts == NULL:
                column = pick_side(box, NULL, forest.width, 2 * uniform(&chance) * extent) // 2
                cut = Cut(column, cut_between(-box[2 * column], box[2 * column + 1], &chance))
            else:
                cut = cuts[tree.fresh[0]]
                if not 0 <= cut.column < forest.dims:
                    return False
            left = split(forest, rows, count, cut)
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


cdef inline int32_t descend(
    const Forest* forest, Tree* tree, const float* point, int32_t mass
) noexcept nogil:
    """The leaf to which the cuts lead. Adds `mass` to it and to every node on the way."""
    cdef int32_t node = tree.root
    while not is_leaf(forest, node):
        tree.nodes[node].mass += mass
        node = tree.nodes[node].child[goes_right(point, tree.nodes[node].cut)]
    tree.nodes[node].mass += mass
    return node


cdef inline bint refresh(const Forest* forest, Tree* tree, int32_t node) noexcept nogil:
    """Make a node's box from its children's, and tell whether it changed."""
    cdef Node* at = &tree.nodes[node]
    cdef float* box = box_of(forest, tree, node)
    cdef bint changed = unite(
        box, box_of(forest, tree, at.child[0]), box_of(forest, tree, at.child[1]), forest.width
    )
    at.extent = extent_of(box, forest.width)
    return changed


cdef inline void refresh_upwards(const Forest* forest, Tree* tree, int32_t node) noexcept nogil:
    while node != NONE and refresh(forest, tree, node):
        node = tree.nodes[node].parent


cdef void insert(const Forest* forest, Tree* tree, int32_t row, uint64_t* chance) noexcept nogil:
    if tree.root == NONE:
        attach(tree, NONE, False, new_leaf(tree, row, 1))
        return
    cdef Node* nodes = tree.nodes
    cdef const float* point = point_of(forest, row)
    cdef int32_t leaf = descend(forest, tree, point, 1)
    cdef float gap = distance(point, box_of(forest, tree, leaf), forest.width)
    if gap == 0:
        return

    # Each box that the point lies outside may cut it off. The highest that does so counts.
    cdef int32_t sibling = leaf, node = nodes[leaf].parent
    cdef float sibling_gap = gap
    while node != NONE:
        gap = distance(point, box_of(forest, tree, node), forest.width)
        if gap == 0:
            break
        if uniform(chance) * (<double>gap + nodes[node].extent) < gap:
            sibling, sibling_gap = node, gap
        node = nodes[node].parent
    node = leaf
    while node != nodes[sibling].parent:  # the point does not get this far down after all
        nodes[node].mass -= 1
        node = nodes[node].parent

    cdef const float* box = box_of(forest, tree, sibling)
    cdef Py_ssize_t side = pick_side(box, point, forest.width, uniform(chance) * sibling_gap)
    cdef bint above = side % 2
    node = new_node(tree, False, nodes[sibling].mass + 1)
    if above:
        nodes[node].cut = Cut(side // 2, cut_between(box[side], point[side], chance))
    else:
        nodes[node].cut = Cut(side // 2, cut_between(-point[side], -box[side], chance))
    replace(tree, sibling, node)
    attach(tree, node, not above, sibling)
    attach(tree, node, above, new_leaf(tree, row, 1))
    refresh(forest, tree, node)
    refresh_upwards(forest, tree, nodes[node].parent)


cdef void remove(const Forest* forest, Tree* tree, int32_t row) noexcept nogil:
    cdef Node* nodes = tree.nodes
    cdef int32_t leaf = descend(forest, tree, point_of(forest, row), -1)
    cdef int32_t sibling, parent = nodes[leaf].parent
    if nodes[leaf].mass:
        return
    release(tree, True, leaf)
    if parent == NONE:
        tree.root = NONE
        return
    sibling = nodes[parent].child[nodes[parent].child[0] == leaf]
    replace(tree, parent, sibling)
    release(tree, False, parent)
    refresh_upwards(forest, tree, nodes[sibling].parent)


cdef void offer(Forest* forest, Tree* tree, uint64_t time, int32_t row) noexcept nogil:
    """Draw the row's key. If it is among the smallest, the row joins the sample and the tree."""
    cdef uint64_t chance = stream(tree.seed, time, STREAMING)
    cdef double u = uniform(&chance), age = forest.decay * <int64_t>time
    cdef double* keys = tree.keys
    cdef bint full = tree.size == forest.capacity
    # Most rows are turned away without a logarithm, since -ln u >= 1 - u.
    if full and 1 - u >= exp(keys[0] + age):
        return
    cdef double key = log(-log(u)) - age
    cdef Py_ssize_t slot, other
    if full:
        if key >= keys[0]:
            return
        remove(forest, tree, tree.rows[0])
        slot, other = 0, 1
        while other < tree.size:
            other += keys[min(other + 1, tree.size - 1)] > keys[other]
            if keys[other] <= key:
                break
            keys[slot], tree.rows[slot] = keys[other], tree.rows[other]
            slot, other = other, 2 * other + 1
    else:
        slot = tree.size
        tree.size += 1
        while slot and keys[(slot - 1) // 2] < key:
            other = (slot - 1) // 2
            keys[slot], tree.rows[slot] = keys[other], tree.rows[other]
            slot = other
    keys[slot], tree.rows[slot] = key, row
    insert(forest, tree, row, &chance)
