"""Reads and runs the manual's examples. Set TSBAD_MANUAL to try those of another release."""

import os
import re
from pathlib import Path

# The folder that holds README.md and docs/.
MANUAL = Path(os.environ.get("TSBAD_MANUAL", Path(__file__).parents[1])).resolve()


def run_examples(page, **runners):
    """Give each fenced block, in order, to the runner named after its language. Returns results.

    A block with no language is `plain`. Those of a language with no runner are passed over.
    """
    text = (MANUAL / page).read_text(encoding="utf-8")
    results = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if runner := runners.get(language or "plain"):
            results.append(runner(block))
    assert results, f"{page} has no example in {' or '.join(runners)}"
    return results


def examples(page, language="python"):
    """The blocks as text, for a test that changes them or hands them to pytest."""
    return run_examples(page, **{language: str})


def commands(block):
    """Each command of a shell block, and what it prints. Only a block with `$ ` shows that."""
    block = block.replace("\\\n", "")
    prompted = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", block, re.MULTILINE)
    return prompted or [(line, "") for line in block.splitlines()]
