# The kernel's one source. Each instruction set's module includes it, under its own compiler flags.
# docs/kernel.md is a map of it.

from cpython.pycapsule cimport PyCapsule_New
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from rcf_core._kernel.model cimport *
from rcf_core._kernel.random cimport *
from rcf_core._kernel.vector cimport *

include "widths.pxi"
include "boxes.pxi"
include "tree.pxi"
include "row.pxi"
include "sorting.pxi"
include "tiles.pxi"


cdef fill_bit_tables():
    for byte in range(256):
        places = [place for place in range(8) if byte >> place & 1]
        BIT_COUNTS[byte] = len(places)
        for i, place in enumerate(places):
            BIT_PLACES[byte][i] = place


fill_bit_tables()

cdef Kernel[12] kernels
cdef dict capsules = {}  # by width; filled at import, and only read afterwards


cdef add_kernel(const Width* shape):
    cdef Kernel* kernel = &kernels[len(capsules)]
    kernel.width = 0 if Width is AnyWidth else sizeof(Width)
    kernel.rows_scratch, kernel.tile_scratch = rows_scratch, tile_scratch
    kernel.build = <Build>build[Width]
    kernel.update_trees = <UpdateTrees>update_trees[Width]
    kernel.score_rows = <ScoreRows>score_rows[Width]
    kernel.score_tile = <ScoreTile>score_tile[Width]
    capsules[kernel.width] = PyCapsule_New(kernel, "rcf_core.Kernel", NULL)


add_kernel(<Width8*>NULL)
add_kernel(<Width16*>NULL)
add_kernel(<Width24*>NULL)
add_kernel(<Width32*>NULL)
add_kernel(<Width40*>NULL)
add_kernel(<Width56*>NULL)
add_kernel(<Width64*>NULL)
add_kernel(<Width80*>NULL)
add_kernel(<Width104*>NULL)
add_kernel(<Width112*>NULL)
add_kernel(<Width136*>NULL)
add_kernel(<AnyWidth*>NULL)


def kernel_for(int dims):
    """The capsule of the `Kernel` that is specialised for so many columns, or the generic one."""
    return capsules.get(width_for(dims), capsules[0])
