"""What the tests of whole programs share. Their arguments are `launch` and then programs."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

LAUNCH, *PROGRAMS = sys.argv[1:]

# How /proc shows Irida's shared memory. It has no name in any folder, so it lasts exactly as long
# as some process has it mapped or open.
SHARED_MEMORY = "/memfd:irida (deleted)"
PR_SET_CHILD_SUBREAPER = 36


def run(ranks, *command, **variables):
    return subprocess.run(
        [LAUNCH, str(ranks), *command],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
        check=False,
    )


def is_open_mpi():
    return "OMPI_COMM_WORLD_SIZE=" in run(1, "env").stdout


def descendants(process="self"):
    """The ids of the living or unreaped processes that descend from this one."""
    found = []
    for listing in Path(f"/proc/{process}").glob("task/*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for child in listing.read_text().split():
                found += [int(child), *descendants(child)]
    return found


def holds_shared_memory(process):
    folder = Path(f"/proc/{process}")
    try:
        return SHARED_MEMORY in (folder / "maps").read_text() or any(
            os.readlink(descriptor) == SHARED_MEMORY for descriptor in (folder / "fd").iterdir()
        )
    except (FileNotFoundError, ProcessLookupError):
        return False
    except PermissionError:  # a process that has ended belongs to root until it is reaped
        return False


def holders_of_shared_memory(patience=10):
    """The descendants that keep Irida's shared memory, after `patience` seconds to finish dying."""
    deadline = time.monotonic() + patience
    while True:
        holders = [process for process in descendants() if holds_shared_memory(process)]
        if not holders or time.monotonic() >= deadline:
            return holders
        time.sleep(0.1)


def end_descendants():
    for process in descendants():
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def adopt_orphans(self):
        """Makes whatever outlives a job a descendant of this process, until the test ends.

        That sets the job's processes apart from those of other jobs on the machine.
        """
        prctl = ctypes.CDLL(None).prctl
        self.assertEqual(prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)), 0)
        self.addCleanup(prctl, PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(0))
        self.addCleanup(end_descendants)

    def require_visible_ranks(self):
        """Skips the rest of a test where descendants() would miss the job's processes."""
        if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
            self.skipTest("this kernel does not list a process's children")
        if "IRIDA_TEST_LAUNCHER" in os.environ:
            self.skipTest("another launcher's ranks need not descend from this process")

    def output_of(self, ranks, *command, **options):
        result = run(ranks, *command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout


def main():
    unittest.main(argv=sys.argv[:1], verbosity=2)
