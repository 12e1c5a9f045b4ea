"""The kernel for x86-64 with AVX2."""
include "kernel.pxi"
