"""Ten times the live objects take at most 15 times the instructions. Program: irida_test_growth."""

import re
import shutil

from launching import PROGRAMS, Case, main

KINDS = ["views", "plans", "labels"]


class Growth(Case):
    def test_instructions_grow_in_proportion(self):
        if not shutil.which("valgrind"):
            self.skipTest("valgrind is not installed")
        profiler = [
            "valgrind",
            "--tool=callgrind",
            "--zero-before=measured",
            "--dump-after=measured",
            f"--callgrind-out-file={self.folder}/counts",
        ]
        self.output_of(1, *profiler, PROGRAMS[0], "500", IRIDA_TRACE=self.folder / "trace.json")
        counts = []
        for part in range(1, 2 * len(KINDS) + 1):
            profile = (self.folder / f"counts.{part}").read_text()
            counts.append(int(re.search(r"^totals: (\d+)", profile, re.M)[1]))
        for kind, few, many in zip(KINDS, counts[: len(KINDS)], counts[len(KINDS) :], strict=True):
            print(f"{kind}: {few} and {many} instructions, {many / few:.1f} times as many")
            self.assertTrue(5 * few < many <= 15 * few, kind)


if __name__ == "__main__":
    main()
