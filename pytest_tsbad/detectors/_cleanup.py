"""Leaving no process and no file of a `command` detector behind, however the run ends.

A process that is killed cannot clean up after itself. So this file is also run as a script, the
watchdog, which does it then. It imports nothing of ours, so as to start quickly.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path


class Workspace(ExitStack):
    """A temporary folder for one run of a program, with its watchdog. Use it in a `with`."""

    def __enter__(self) -> "Workspace":
        folder = tempfile.TemporaryDirectory(prefix="tsbad-", ignore_cleanup_errors=True)
        self.folder = Path(folder.name)
        self._watchdog = self.enter_context(
            subprocess.Popen(
                [sys.executable, __file__, self.folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of reach of a signal to our process group
            )
        )
        self.callback(self._watchdog.kill)
        self.callback(folder.cleanup)
        return self

    def watch(self, pid: int) -> None:
        """Tell the watchdog which program to end."""
        assert self._watchdog.stdin
        os.write(self._watchdog.stdin.fileno(), b"%d\n" % pid)


def end_process_tree(pid: int) -> None:
    """Kill a program and all that it started, since it is often a script around the real one."""
    import psutil

    processes = []
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        processes = [program, *program.children(recursive=True)]
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":  # a process whose parent has ended is found only by its group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _watchdog(folder: str) -> None:
    """Standard input ends when the process that started us does."""
    for pid in sys.stdin.read().split():
        end_process_tree(int(pid))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watchdog(sys.argv[1])
