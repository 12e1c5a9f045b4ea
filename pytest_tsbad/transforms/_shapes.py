"""Shape-based distance (SBD): one minus the best normalised cross-correlation over all shifts.

Shapes are arrays of count x rows x dims. All columns of a shape shift together.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pytest_tsbad.transforms._common import scipy

if TYPE_CHECKING:
    from pytest_tsbad._base.series import Floats

# The transforms run in float32, which is twice as fast; a distance below this is rounding.
RESOLUTION = 1e-6
_BLOCK = 16  # shapes on each side of one batch of correlations, which then fits in the cache


def distances(shapes: Floats) -> Floats:
    """The square matrix of distances. A flat shape is at 0 from its like, and 1 from the rest."""
    unit = _standardised(shapes)
    spectra, count = _spectra(unit), len(shapes)
    upper = np.zeros((count, count))
    for i in range(0, count, _BLOCK):
        for j in range(i, count, _BLOCK):
            these, those = slice(i, i + _BLOCK), slice(j, j + _BLOCK)
            upper[these, those] = 1 - _correlations(spectra[:, these], spectra[:, those]).max(0)
    flat = ~unit.any(axis=(1, 2))
    upper[np.outer(flat, flat) | (upper < RESOLUTION)] = 0
    upper = np.triu(upper, 1)
    return upper + upper.T


def centroid(shapes: Floats, reference: int) -> Floats:
    """The mean of the shapes, once each is shifted to match `shapes[reference]` best."""
    unit = _standardised(shapes)
    spectra = _spectra(unit)
    correlations = _correlations(spectra, spectra[:, [reference]])[:, :, 0]
    size, rows = len(correlations), unit.shape[1]
    source = (np.arange(rows) + correlations.argmax(axis=0)[:, None]) % size
    padded = np.pad(unit, ((0, 0), (0, size - rows), (0, 0)))
    mean: Floats = padded[np.arange(len(unit))[:, None], source].mean(axis=0)
    return mean


def _standardised(shapes: Floats) -> Floats:
    """Each column z-scored, or 0 where it is constant, and then each shape of length 1."""
    unit = shapes - shapes[:, :1]  # makes a constant column exactly 0
    unit -= unit.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("srd,srd->sd", unit, unit))
    lengths *= np.sqrt(np.count_nonzero(lengths, axis=1))[:, None]
    unit /= np.where(lengths > 0, lengths, 1)[:, None]
    return unit


def _spectra(unit: Floats) -> NDArray[Any]:
    """Frequencies x count x dims, padded so that a shift does not wrap around."""
    fft = scipy("fft")
    size = 2 * fft.next_fast_len(unit.shape[1], real=True)
    return np.ascontiguousarray(fft.rfft(unit.astype(np.float32).swapaxes(0, 1), size, axis=0))


def _correlations(these: NDArray[Any], those: NDArray[Any]) -> NDArray[np.float32]:
    """Shifts x these x those."""
    others = those.conj().swapaxes(1, 2)
    # With one column the product is an outer one, which matmul does slowly.
    products = these * others if these.shape[2] == 1 else these @ others
    correlations: NDArray[np.float32] = scipy("fft").irfft(products, axis=0)
    return correlations
