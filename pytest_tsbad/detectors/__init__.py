"""Ready-made detectors, and the one way in which any detector is run."""

from pytest_tsbad.detectors._command import command
from pytest_tsbad.detectors._dispatch import run
from pytest_tsbad.detectors._fitted import fitted
from pytest_tsbad.detectors._forest import rcf
from pytest_tsbad.detectors._frames import with_frames
from pytest_tsbad.detectors._job import Job, Recipe, check_scores
from pytest_tsbad.detectors._multiscale import multiscale_rcf
from pytest_tsbad.detectors._stream import stream_rcf
from pytest_tsbad.detectors._windowed import windowed

__all__ = [
    "Job",
    "Recipe",
    "check_scores",
    "command",
    "fitted",
    "multiscale_rcf",
    "rcf",
    "run",
    "stream_rcf",
    "windowed",
    "with_frames",
]
