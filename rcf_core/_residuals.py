"""What the row before does not predict, whitened. Both detectors give that to a forest."""

import numpy as np

from rcf_core._arrays import Floats

RIDGE = 0.001  # variance that every column is granted, so that an exact relation can be inverted


def residual_matrix(pairs: Floats) -> Floats:
    """The matrix that takes a pair to the residual of its second row.

    A pair is two consecutive rows side by side, with columns centred and of about unit spread.
    Prediction takes out slow drift. Whitening magnifies a move that other columns fail to share.
    """
    dims = pairs.shape[1] // 2
    past, present = slice(dims), slice(dims, None)
    moments = pairs.T @ pairs / len(pairs)
    # With many columns to few rows, chance makes relations. So each column is granted more
    # variance of its own: that share of what its own last value leaves unexplained.
    variance, carried = moments.diagonal(), moments[past, present].diagonal()
    unexplained = variance[present] - carried**2 / (variance[past] + RIDGE)
    moments += np.diag(np.tile(RIDGE + unexplained * dims / len(pairs), 2))
    predict = np.linalg.solve(moments[past, past], moments[past, present])
    variances, axes = np.linalg.eigh(moments[present, present] - moments[present, past] @ predict)
    whiten = axes / np.sqrt(variances) @ axes.T
    return np.vstack([-predict @ whiten, whiten])
