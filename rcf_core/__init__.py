"""A Random Cut Forest: anomaly scores for batches and streams of rows."""

from rcf_core._arrays import shingle
from rcf_core._forest import RandomCutForest
from rcf_core._kernel import NAME as KERNEL
from rcf_core._stream import StreamDetector

__all__ = ["KERNEL", "RandomCutForest", "StreamDetector", "shingle"]
