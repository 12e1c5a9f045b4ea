"""Sharing the machine's cores among worker processes."""

import os

# Not NUMBA_NUM_THREADS: that is a ceiling, above which `numba.set_num_threads` raises.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def thread_limits(workers: int) -> dict[str, str]:
    """The workers' environment. Left alone, each would start a thread for every core."""
    if any(name in os.environ for name in THREAD_VARIABLES):
        return {}  # the user has chosen, and the libraries fall back on each other's variables
    threads = 1
    if workers < (os.cpu_count() or 1):  # else no worker has to wait for this slow import
        from joblib import cpu_count  # it knows of affinity and of a container's quota

        threads = max(1, cpu_count() // workers)
    return dict.fromkeys(THREAD_VARIABLES, str(threads))
