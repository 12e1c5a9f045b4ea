# The forest in memory, and the calls that every build of the kernel offers.
#
# A box is stored as its sides: -min and max of column 0, then of column 1, and so on, padded with
# zeros to a multiple of 8. A point is a box without extent. With the minima negated, every side
# is treated alike: a union is a maximum, and a point lies outside by max(0, its side - the box's).

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef enum:
    NONE = -1
    GROUP = 8  # trees whose streamed scores are added up first, so that no sum depends on threads

cdef struct Cut:
    int32_t column
    float value  # x <= value goes left

cdef struct Node:
    int32_t child[2]  # left and right; a leaf is its own child
    Cut cut
    int32_t parent  # in an unused node, the next unused one
    int32_t mass  # sampled rows below
    float extent  # of an inner node: the sum of its box's edge lengths
    int32_t row  # of a leaf: its point

cdef struct Tree:
    Node* nodes  # `capacity` inner nodes, then as many leaves
    float* boxes  # one for each inner node
    double* keys  # the sample, as a heap with the largest key first
    int32_t* rows  # the point of each key
    int32_t size  # of the sample
    int32_t root
    int32_t fresh[2]  # the first inner node and the first leaf that were never used
    int32_t unused[2]  # the last inner node and the last leaf that were given back
    uint64_t seed

cdef struct Forest:
    Tree* trees
    float* points  # shared by the trees
    uint32_t* hashes  # of each point
    float* log2_1p  # log2(m + 1) for each mass m
    Py_ssize_t n_trees
    Py_ssize_t capacity  # of a sample
    Py_ssize_t dims
    Py_ssize_t width  # floats in a box
    double decay

cdef enum Measure:
    ISOLATION  # added up from the root down
    CODISP
    STREAMED  # the isolation score, added up from the leaf: quicker for one row, but other bits
    ATTRIBUTION

cdef struct Rows:  # what `score_rows` is to do
    Measure measure
    const float* points
    Py_ssize_t count
    Py_ssize_t first_tree  # of a group. Only STREAMED can take less than all the trees
    Py_ssize_t stop_tree
    float* scratch
    double* results  # added to: for each row one number, or 2 x dims of attribution
    const int32_t* places  # of each row in `results`
    Py_ssize_t group_stride  # from one group's STREAMED results to the next's; 0 adds them up

# The first argument of these four is always NULL: see widths.pxi.
ctypedef bint (*Build)(
    const void*, const Forest*, Tree*, uint64_t, const Cut*, int32_t*
) noexcept nogil
ctypedef void (*UpdateTrees)(
    const void*, const Forest*, Py_ssize_t, Py_ssize_t, uint64_t, const int32_t*, Py_ssize_t
) noexcept nogil
ctypedef void (*ScoreRows)(const void*, const Forest*, const Rows*) noexcept nogil
ctypedef void (*ScoreTile)(
    const void*, const Forest*, const float*, const uint32_t*, const int32_t*, Py_ssize_t,
    Measure, char*, double*,
) noexcept nogil

cdef struct Kernel:
    Py_ssize_t width  # for which it is specialised, or 0
    size_t (*rows_scratch)(const Forest*) noexcept nogil
    size_t (*tile_scratch)(const Forest*, Py_ssize_t, Measure) noexcept nogil
    Build build
    UpdateTrees update_trees
    ScoreRows score_rows
    ScoreTile score_tile


cdef inline Py_ssize_t width_for(Py_ssize_t dims) noexcept nogil:
    return (2 * dims + 7) // 8 * 8


cdef inline Py_ssize_t groups_of(const Forest* forest) noexcept nogil:
    return (forest.n_trees + GROUP - 1) // GROUP


cdef inline bint is_leaf(const Forest* forest, int32_t node) noexcept nogil:
    return node >= forest.capacity


cdef inline float* point_of(const Forest* forest, int32_t row) noexcept nogil:
    return forest.points + row * forest.width


cdef inline float* box_of(
    const Forest* forest, const Tree* tree, int32_t node, Py_ssize_t width
) noexcept nogil:
    if is_leaf(forest, node):
        return forest.points + tree.nodes[node].row * width
    return tree.boxes + node * width


cdef inline bint goes_right(const float* point, Cut cut) noexcept nogil:
    return point[2 * cut.column + 1] > cut.value


cdef inline int32_t next_in_preorder(
    const Forest* forest, const Tree* tree, int32_t node
) noexcept nogil:
    """The node after this one, or NONE after the last."""
    if not is_leaf(forest, node):
        return tree.nodes[node].child[0]
    while node != tree.root and tree.nodes[tree.nodes[node].parent].child[1] == node:
        node = tree.nodes[node].parent
    return NONE if node == tree.root else tree.nodes[tree.nodes[node].parent].child[1]


cdef inline Py_ssize_t split(
    int32_t* rows, Py_ssize_t count, const float* column, Py_ssize_t stride, float cut,
    int32_t* spare,
) noexcept nogil:
    """Move the rows whose value is at most `cut` to the front, without a branch, and count them."""
    cdef Py_ssize_t i, left = 0
    cdef int32_t row
    for i in range(count):
        row = rows[i]
        rows[left] = spare[i - left] = row
        left += column[row * stride] <= cut
    memcpy(rows + left, spare, (count - left) * sizeof(int32_t))
    return left
