"""What the tests of whole programs share. Their arguments are mpiexec and then programs."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

MPIEXEC, *PROGRAMS = sys.argv[1:]


def run(ranks, *command, launcher=(), **variables):
    return subprocess.run(
        [MPIEXEC, *launcher, "-n", str(ranks), *command],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
        check=False,
    )


def is_open_mpi():
    version = subprocess.run([MPIEXEC, "--version"], capture_output=True, text=True, check=False)
    return "open-mpi.org" in version.stdout


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output_of(self, ranks, *command, **options):
        result = run(ranks, *command, **options)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout


def main():
    unittest.main(argv=sys.argv[:1], verbosity=2)
