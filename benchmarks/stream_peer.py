"""AWS's ThresholdedRandomCutForest, for the stream benchmarks. It needs a JDK and Maven."""

import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "aws_stream"
VERSION = "4.4.0"


def _jar(part):
    name, target = f"randomcutforest-{part}", FOLDER / "target"
    jar = target / f"{name}-{VERSION}.jar"
    if not jar.exists():
        artifact = f"-Dartifact=software.amazon.randomcutforest:{name}:{VERSION}"
        fetch = ["dependency:copy", artifact, f"-DoutputDirectory={target}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *fetch], check=True, stdout=sys.stderr)
    return jar


@contextmanager
def thresholded_forest():
    """Yields `run(values, shingle)`, which gives a new forest's scores, alarms and seconds.

    A `shingle` of 0 means AWS's defaults. Any other also has the columns normalized.
    """
    jars = f"{_jar('core')}:{_jar('parkservices')}"
    argv = ["java", "-XX:+UseSerialGC", "-cp", jars, FOLDER / "Thresholded.java"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as java:

        def run(values, shingle=0):
            java.stdin.write(struct.pack(">3i", shingle, *values.shape))
            java.stdin.write(values.astype(">f8").tobytes())
            java.stdin.flush()
            answer = np.frombuffer(java.stdout.read(16 * len(values) + 8), ">f8").astype(float)
            return answer[:-1:2], answer[1::2] > 0, answer[-1]

        yield run
        java.stdin.write(struct.pack(">i", -1))
