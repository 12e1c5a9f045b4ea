"""Asking git about the user's checkout."""

import os
import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str, given: str = "") -> bytes:
    """What it prints. That is nothing if it fails, as where there is no checkout or no git."""
    command = ["git", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=os.fsencode(given), capture_output=True)
    except OSError:
        return b""
    return b"" if done.returncode else done.stdout
