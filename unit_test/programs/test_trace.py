"""Traces. Programs: irida_soak, and irida_example_fused_all_reduce, which adds its own spans."""

import importlib.util
import json
import subprocess
import sys
import unittest
from collections import defaultdict
from pathlib import Path

from launching import PROGRAMS, Case, main, run

SOAK, EXAMPLE = PROGRAMS
PLOT = Path(__file__).resolve().parents[2] / "scripts" / "plot_trace.py"


class Trace(Case):
    def setUp(self):
        super().setUp()
        self.path = self.folder / 'a "trace".json'

    def spans(self):
        return [event for event in json.loads(self.path.read_text()) if event["ph"] == "X"]

    def test_all_ranks_record_nested_spans_of_every_kind_in_one_file(self):
        self.output_of(3, SOAK, "-s", "7", "-n", "400", IRIDA_TRACE=self.path)
        spans = self.spans()
        for rank in range(3):
            names = {span["name"] for span in spans if span["pid"] == rank}
            self.assertLessEqual({"compute", "transfer", "wait", "Irida::all_reduce"}, names)
        self.assertTrue(any(s["args"]["peer"] >= 0 and s["args"]["bytes"] > 0 for s in spans))

        # Perfetto leaves out a span that overlaps another in its row without lying inside it.
        ends = defaultdict(list)
        for span in sorted(spans, key=lambda span: (span["ts"], -span["dur"])):
            begin = round(1000 * span["ts"])
            end, open_ends = begin + round(1000 * span["dur"]), ends[span["pid"], span["tid"]]
            while open_ends and open_ends[-1] <= begin:
                open_ends.pop()
            self.assertLessEqual(end, min(open_ends, default=end), span)
            open_ends.append(end)

    def test_users_add_spans_and_a_new_run_replaces_the_last(self):
        for ranks in [3, 2]:
            self.output_of(ranks, EXAMPLE, IRIDA_TRACE=self.path)
            own = {span["pid"] for span in self.spans() if span["name"] == "my computation"}
            self.assertEqual(own, set(range(ranks)))

    def test_dropped_events_are_counted(self):
        result = run(2, SOAK, "-s", "7", "-n", "400", IRIDA_TRACE=self.path, IRIDA_TRACE_SIZE="4K")
        self.assertRegex(result.stderr, r"rank 1 dropped its last \d+ events")
        self.assertIn('"dropped events"', self.path.read_text())
        self.assertGreater(len(self.spans()), 50)

    def test_a_bad_path_fails_at_once_and_another_file_is_spared(self):
        self.path.write_text("results")
        for path, expected_text in [
            (self.path, "not a trace"),
            (self.folder / "no/x", "cannot be written"),
        ]:
            result = run(2, SOAK, "-n", "1", IRIDA_TRACE=path)
            self.assertEqual(result.returncode, 2)
            self.assertIn(expected_text, result.stderr)
        self.assertEqual(self.path.read_text(), "results")

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_a_trace_can_be_drawn(self):
        self.output_of(2, EXAMPLE, IRIDA_TRACE=self.path)
        picture = self.folder / "trace.png"
        subprocess.run([sys.executable, PLOT, self.path, picture], check=True)
        self.assertEqual(picture.read_bytes()[1:4], b"PNG")


if __name__ == "__main__":
    main()
