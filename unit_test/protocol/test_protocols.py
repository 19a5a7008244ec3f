"""The protocols have no race, and each of their parts is needed for that.

Arguments: threads.cpp as built from the real headers, and as built from those of weaken.py.
"""

import os
import platform
import subprocess
import sys
import unittest

REAL, WEAKENED = sys.argv[1:]


def run(program, protocol, without=""):
    # ThreadSanitizer cannot start where addresses are randomised very widely.
    prefix = ["setarch", platform.machine(), "-R"]
    if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode != 0:
        prefix = []
    return subprocess.run(
        [*prefix, program, protocol],
        env=os.environ | {"WITHOUT": without, "TSAN_OPTIONS": "halt_on_error=1 symbolize=0"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


class Protocols(unittest.TestCase):
    def test_whole_protocols_have_no_race(self):
        for program in [REAL, WEAKENED]:
            for protocol in ["collectives", "neighbours", "mailbox", "pipes", "requests"]:
                result = run(program, protocol)
                self.assertEqual(
                    (result.returncode, result.stdout), (0, "0 wrong\n"), result.stderr
                )

    def test_taking_any_part_away_makes_a_race(self):
        for protocol, parts in [
            ("collectives", ["release", "acquire", "exit_handshake", "second_slot"]),
            ("neighbours", ["release", "acquire", "second_inbox"]),
            ("mailbox", ["release", "acquire", "second_area"]),
            ("pipes", ["release", "acquire", "credit"]),
            ("requests", ["release", "acquire", "turn"]),
        ]:
            for part in parts:
                with self.subTest(protocol=protocol, part=part):
                    self.assertIn(
                        "ThreadSanitizer: data race", run(WEAKENED, protocol, part).stderr
                    )


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
