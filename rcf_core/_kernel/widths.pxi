# The widths of a box for which the kernel is specialised: those of the TSB-AD-M files of 2 to 66
# columns. Each loop over a box's sides is then unrolled, and its sums stay in registers.
#
# A function that takes `const Width* shape` is compiled once for each member. The pointer is
# always NULL: only its type counts, whose size is the width.

cdef struct Width8:
    char sides[8]
cdef struct Width16:
    char sides[16]
cdef struct Width24:
    char sides[24]
cdef struct Width32:
    char sides[32]
cdef struct Width40:
    char sides[40]
cdef struct Width56:
    char sides[56]
cdef struct Width64:
    char sides[64]
cdef struct Width80:
    char sides[80]
cdef struct Width104:
    char sides[104]
cdef struct Width112:
    char sides[112]
cdef struct Width136:
    char sides[136]
cdef struct AnyWidth:
    char unknown

ctypedef fused Width:
    Width8
    Width16
    Width24
    Width32
    Width40
    Width56
    Width64
    Width80
    Width104
    Width112
    Width136
    AnyWidth


cdef inline Py_ssize_t width_of(const Width* shape, const Forest* forest) noexcept nogil:
    return forest.width if Width is AnyWidth else <Py_ssize_t>sizeof(Width)
