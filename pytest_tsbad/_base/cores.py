"""Sharing the machine's cores among worker processes."""

import os

from joblib import cpu_count  # it knows of affinity and of a container's quota

# Not NUMBA_NUM_THREADS: that is a ceiling, above which `numba.set_num_threads` raises.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_limits(workers: int) -> dict[str, str]:
    """The workers' environment. Left alone, each would start a thread for every core."""
    if any(name in os.environ for name in THREAD_VARIABLES):
        return {}  # the user has chosen, and the libraries fall back on each other's variables
    return dict.fromkeys(THREAD_VARIABLES, str(max(1, cpu_count() // workers)))
