"""The main job as a whole process, beside the same protocol on each peer's forest.

python benchmarks/end_to_end.py data/TSB-AD-M [--peers krcf rcf3 aws]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import peers
from processes import main_job, pytest_command, timed

PEER_TEST = """
import peers
import pytest

from pytest_tsbad.detectors import command


@pytest.mark.tsb_ad_floor(auc_roc=0.65)
def test_peer(tsb_ad_m_series, tsb_ad):
    tsb_ad.evaluate({detector})
"""
PEERS = {"krcf": "peers.krcf", "rcf3": "peers.rcf3", "aws": "command(peers.aws_argv())"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    args = parser.parse_args()
    corpus = args.corpus.resolve()
    if "aws" in args.peers:
        peers.aws_argv()  # fetches and compiles, which is not to be timed

    times = [timed(main_job(corpus)).seconds for _ in range(6)][1:]  # the first warms the caches
    ours = statistics.median(times)
    print("| Forest | Seconds | Ours is faster by |\n|---|---:|---:|")
    print(f"| rcf_core | {ours:.2f} ({min(times):.2f} to {max(times):.2f}) | |", flush=True)
    for peer in args.peers:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "test_peer.py").write_text(PEER_TEST.format(detector=PEERS[peer]))
            seconds = timed(pytest_command(corpus), cwd=folder).seconds
        print(f"| {peer} | {seconds:.1f} | {seconds / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
