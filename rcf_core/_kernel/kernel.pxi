# The kernel's one source. Each instruction set's module includes it, under its own compiler flags.

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from rcf_core._kernel.chance cimport *
from rcf_core._kernel.model cimport *
from rcf_core._kernel.vector cimport *

include "boxes.pxi"
include "tree.pxi"
include "row.pxi"
include "packets.pxi"
include "tiles.pxi"

cdef Kernel kernel = Kernel(build, offer, score_row, tile_scratch, score_tile)
CALLS = PyCapsule_New(&kernel, "rcf_core.Kernel", NULL)
