"""The kernel for x86-64 with AVX-512."""
include "kernel.pxi"
