"""Command lines and reports. Programs: irida_perf_collectives, then other benchmarks and tools."""

import importlib.util
import json
import os
import re
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import launching
from launching import PROGRAMS, Case, main

PLOT = Path(__file__).resolve().parents[2] / "scripts" / "plot.py"
BRIEFLY = ["-b", "1K", "-e", "16 KiB", "-n2", "-w", "0", "--samples=1"]
APPS = next(program for program in PROGRAMS if Path(program).name == "irida_perf_apps")
GEMM = next(program for program in PROGRAMS if Path(program).name == "irida_perf_gemm")


def run(*arguments):
    return launching.run(2, PROGRAMS[0], *arguments)


class Benchmark(Case):
    def test_help_lists_the_usual_flags(self):
        result = run("--help")
        self.assertEqual(result.returncode, 0)
        for flag in "befnwdorc":
            self.assertEqual(result.stdout.count(f"  -{flag}, --"), 1)

    def test_mistakes_are_named_and_spare_an_earlier_report(self):
        report = self.folder / "report.json"
        report.write_text("earlier")
        for arguments, words in [
            (["allreduce"], "all_reduce"),
            (["gather", "-b", "lots"], '-b is "lots"'),
            (["gather", "-b", "1G"], "-b is 1073741824"),
            (["gather", "-r", "2"], "-r is 2"),
            (["gather", "-f", "1"], "-f is 1"),
            (["gather", "-d"], "needs a value"),
            (["gather", "--rewrite=yes"], "--rewrite takes no value"),
            (["gather", "--rew"], "unknown flag --rew;"),
            (["gather", "--rewrite", "scatter"], "name one collective"),
            (["gather", "--algorithm", "ring"], "no algorithm"),
            (["gather", "--json", self.folder / "absent" / "x"], "cannot write"),
        ]:
            result = run("--json", report, *arguments)
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn(words, result.stderr)
        self.assertEqual([path.read_text() for path in self.folder.iterdir()], ["earlier"])

    def test_the_collective_may_stand_anywhere_and_the_report_keeps_the_order(self):
        report = self.folder / "report.json"
        flags = ["--rewrite", "-dint8,float", "--kokkos-num-threads=1", "-d", "int64", *BRIEFLY]
        flags.append(f"--json={report}")
        for position in [0, 1, 3, len(flags)]:
            arguments = [*flags[:position], "gather", *flags[position:]]
            # With this variable, getopt stops at a positional argument unless it is told otherwise.
            self.output_of(2, PROGRAMS[0], *arguments, POSIXLY_CORRECT=1)
            found = json.loads(report.read_text())
            self.assertEqual(found["arguments"], arguments)
            (table,) = found["tables"]
            self.assertEqual((table["name"], table["rows"][0]["type"]), ("gather", "int64"))
            self.assertIn("input rewritten", table["caption"])

    def test_json_has_the_released_keys_in_order_with_their_types(self):
        report = self.folder / "report.json"
        arguments = ["barrier", "--peers", "copy,mpi", "-J", report, *BRIEFLY]
        self.output_of(2, PROGRAMS[0], *arguments)
        found = json.loads(report.read_text())
        self.assertEqual(list(found), ["ranks", "memory_space", "mpi", "arguments", "tables"])
        self.assertEqual(list(found["tables"][0]), ["name", "caption", "rows"])
        (row,) = found["tables"][0]["rows"]
        keys = "size count type redop root algorithm time algbw busbw wrong copy vs_copy mpi vs_mpi"
        self.assertEqual(list(row), keys.split())
        # A measurement has five digits, and no decimal point if it is whole.
        for key in ["time", "mpi", "vs_mpi"]:
            self.assertEqual(row[key], float(f"{row[key]:.5g}"))
        exact = [row[key] for key in ["size", "redop", "root", "algbw", "copy", "vs_copy"]]
        self.assertEqual(json.dumps(exact), '[0, "none", -1, 0, null, null]')

    def test_every_flag_of_every_program_refuses_nonsense(self):
        commands = []
        for program in PROGRAMS:
            flags = re.findall(
                r"^  (?:-\w, |    )(--\w+) \S", self.output_of(1, program, "-h"), re.M
            )
            self.assertGreater(len(flags), 1)
            commands += [(program, flag, "-7?") for flag in flags if flag != "--json"]
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda command: launching.run(1, *command), commands)
        for command, result in zip(commands, results, strict=True):
            self.assertEqual(result.returncode, 2, (command, result.stderr))
            self.assertIn(command[1], result.stderr)

    def test_the_shapes_of_products_can_be_rounded_up(self):
        report = self.folder / "report.json"
        flags = ["-s", "5x16x17", "--overlap=auto", "--samples=1", "--sample_us=1"]
        self.output_of(2, GEMM, "gemm_all_reduce", *flags, "--multiple=8", "-J", report)
        row = json.loads(report.read_text())["tables"][0]["rows"][0]
        self.assertEqual([row["m"], row["n"], row["k"]], [8, 16, 24])
        result = launching.run(1, GEMM, "gemm_all_reduce", *flags, "--multiple=1025")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("--multiple is 1025", result.stderr)

    def test_json_has_the_usual_sizes_and_keeps_text_as_text(self):
        name = 'a "b"\\\t é\u2028'
        report = self.folder / os.fsdecode(name.encode() + b"\xff.json")
        result = run("all_reduce,all_gather,reduce", "-d", "double", "-J", report, *BRIEFLY)
        self.assertEqual(result.returncode, 0, result.stderr)
        found = json.loads(report.read_text(encoding="utf-8"))
        self.assertIn(f"{self.folder}/{name}\xff.json", found["arguments"])
        for table, blocks, factor in zip(found["tables"], [1, 2, 1], [1, 0.5, 1], strict=True):
            self.assertEqual([row["size"] for row in table["rows"]], [1024, 4096, 16384])
            for row in table["rows"]:
                self.assertEqual((row["count"] * 8 * blocks, row["wrong"]), (row["size"], 0))
                self.assertAlmostEqual(row["busbw"] / row["algbw"], factor, 3)
                self.assertAlmostEqual(row["algbw"] * row["time"] * 1000 / row["size"], 1, 3)
                self.assertAlmostEqual(row["vs_mpi"] * row["time"] / row["mpi"], 1, 3)

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_the_report_can_be_plotted(self):
        report, picture = self.folder / "report.json", self.folder / "picture.png"
        self.assertEqual(
            run("barrier,broadcast", "-r", "all", "-J", report, *BRIEFLY).returncode, 0
        )
        subprocess.run([sys.executable, PLOT, report, picture], check=True)
        self.assertEqual(picture.read_bytes()[1:4], b"PNG")
        refused = subprocess.run([sys.executable, PLOT, picture, report], capture_output=True)
        self.assertEqual(refused.returncode, 2)


class Applications(Case):
    def report_of(self, *arguments):
        report = self.folder / "report.json"
        sizes = ["-b4", "-e8", "--particles=640", "--fft_edge=9"]
        self.output_of(2, APPS, *arguments, *sizes, "-w0", "--samples=1", "-J", report)
        return report

    def test_each_has_a_table_even_when_the_solver_outlasts_its_convergence(self):
        report = self.report_of("particles,cg,heat", "--peers=mpi", "-n150")
        tables = json.loads(report.read_text())["tables"]
        self.assertEqual([table["name"] for table in tables], ["particles", "cg", "heat"])
        particles, *stencils = (table["rows"] for table in tables)
        self.assertEqual([row["particles"] for row in particles], [10, 40, 160, 640])
        for rows in stencils:
            self.assertEqual([(row["edge"], row["size"]) for row in rows], [(4, 512), (8, 4096)])
            keys = "size edge time wrong mpi vs_mpi overlapped"
            self.assertEqual(list(rows[0]), keys.split())
        for row in (row for table in tables for row in table["rows"]):
            self.assertEqual(row["wrong"], 0)
            self.assertAlmostEqual(row["vs_mpi"] * row["time"] / row["mpi"], 1, 3)

    def test_mistakes_are_named(self):
        for arguments, words in [
            ([], "name one application"),
            (["heat,wave"], '"wave"'),
            (["heat", "-e", "8"], "-e is 8"),
        ]:
            result = launching.run(1, APPS, *arguments)
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn(words, result.stderr)

    @unittest.skipUnless(importlib.util.find_spec("matplotlib"), "needs matplotlib")
    def test_the_plot_names_cubes_and_particles(self):
        picture = self.folder / "picture.svg"
        subprocess.run([sys.executable, PLOT, self.report_of("all", "-n1"), picture], check=True)
        for label in ["heat", "cg", "8³", "640", "Irida", "mpi"]:
            self.assertIn(f"<!-- {label} -->", picture.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
