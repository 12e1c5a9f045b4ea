"""The kernel for any CPU: SSE2 on x86-64, NEON on Arm."""
include "kernel.pxi"
