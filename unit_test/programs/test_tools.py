"""irida_soak, irida_info and Kokkos Tools. Programs: those two, and a tool's library."""

import re
from concurrent.futures import ThreadPoolExecutor

from launching import PROGRAMS, Case, main, run

SOAK, INFO, TOOL = PROGRAMS


class Tools(Case):
    def test_a_kokkos_tool_sees_regions_kernels_and_allocations(self):
        output = self.output_of(3, SOAK, "-s", "5", "-n", "3000", KOKKOS_TOOLS_LIBS=TOOL)
        for line in [
            "region Irida::all_reduce",
            "region Irida::Halo::gather",
            "region Irida::gemm_all_scatter",
            "kernel Irida::all_reduce::two_shot",
            "allocation fresh",
            "3000 operations, none wrong",
        ]:
            self.assertIn(line, output)
        self.assertEqual(output.count("left open: 0 regions, 0 blocks"), 3)

    def test_a_soak_names_its_seed_and_keeps_its_descriptors(self):
        output = self.output_of(2, SOAK, "-n", "8000", "-e", "64K", "-s", "6")
        self.assertIn("irida_soak -s 6 -n 8000 -e 65536 on 2 ranks", output)
        rows = re.findall(r"^ +\d+ +[\d.]+ +\d+ +\d+ +(\d+)$", output, re.M)
        self.assertEqual(len(rows), 10)
        counts = [int(row) for row in rows[1:]]
        # With CUDA, one descriptor comes and goes, and may stay for several reports.
        self.assertLessEqual(max(counts) - min(counts), 1 if "ranks in Cuda" in output else 0)

    def test_info_says_who_is_a_peer_and_why_not(self):
        output = self.output_of(3, INFO, "-t", "1", "-e", "1M", IRIDA_MAX_PEERS=2)
        rank = r"rank 0 on .*\n(  atomics between peers: .*\n)?"
        self.assertRegex(output, rank + r"  peers: 0-1\n.*IRIDA_MAX_PEERS\) is 2: 2\n")
        self.assertRegex(output, r"from 1:  to 0: [\d.]+  to 1: [\d.]+\n  from 2:  to 2: [\d.]+\n")
        self.assertIn("The self-test passed.", output)

    def test_info_stays_short_on_many_ranks(self):
        output = self.output_of(17, INFO, "-t", "1", "-e", "64K", IRIDA_MAX_PEERS=4)
        self.assertIn("17 ranks on 1 node, in 5 groups of peers\nranks 0-", output)
        self.assertRegex(output, r"the median of 65 pairs: [\d.]+; the slowest:\n  from \d+ to")
        self.assertLess(len(output.splitlines()), 45)


class CommandLines(Case):
    """The forms that all tools and benchmarks take, tried on irida_soak, which prints its flags."""

    def test_a_value_follows_its_flag_in_any_of_four_ways(self):
        for arguments in [
            "-s 7 -n 3 -e 8K",
            "-s7 -n3 -e8K",
            "--seed 7 --operations 3 --maxbytes 8K",
            "--seed=7 --operations=3 --maxbytes=8K",
        ]:
            self.assertIn("-s 7 -n 3 -e 8192 on", self.output_of(1, SOAK, *arguments.split()))

    def test_the_last_of_a_repeated_flag_counts(self):
        output = self.output_of(1, SOAK, "-s1", "-n", "9", "--seed=7", "-e8K", "--operations", "3")
        self.assertIn("-s 7 -n 3 -e 8192 on", output)

    def test_kokkos_gets_its_own_flags(self):
        output = self.output_of(1, SOAK, "-s7", f"--kokkos-tools-libs={TOOL}", "-n3", "-e8K")
        self.assertIn("-s 7 -n 3 -e 8192 on", output)
        self.assertIn("left open: 0 regions", output)

    def test_help_runs_nothing_and_ignores_positional_arguments(self):
        for arguments in [["-h"], ["-n3", "--help", "stray"]]:
            output = self.output_of(2, SOAK, *arguments)
            self.assertEqual(output.count("Usage: mpirun -n RANKS irida_soak"), 1)
            self.assertNotIn("none wrong", output)

    def test_the_first_mistake_is_named_as_it_was_typed(self):
        unknown = ["-x", "-xn3", "-hn3", "-:", "-?", "-", "--", "--nothing=1", "--help=1"]
        abbreviated = ["--see", "--see=7", "--op", "--he", "--kokkos"]
        mistakes = [
            *[([word, "3"], f"unknown flag {word}; see --help") for word in unknown + abbreviated],
            (["--see"], "unknown flag --see; see --help"),
            (["--help", "-x"], "unknown flag -x; see --help"),
            (["-s"], "-s needs a value"),
            (["--seed"], "--seed needs a value"),
            (["--seed=", "7"], '--seed is ""'),
            (["-s=7"], '-s is "=7"'),
            (["-seed", "7"], '-s is "eed"'),
            (["-s", "--help"], '-s is "--help"'),
            (["-s", "--"], '-s is "--"'),
            (["-s", "--kokkos-help"], '-s is "--kokkos-help"'),
            (["--operations", "0", "-x"], "--operations is 0; expected at least 1"),
            (["stray", "-n0"], "-n is 0; expected at least 1"),
            (["-n3", "stray", "other"], "unexpected argument stray; see --help"),
        ]
        with ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda mistake: run(1, SOAK, *mistake[0]), mistakes)
        for (arguments, message), result in zip(mistakes, results, strict=True):
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn(f"error: {message}", result.stderr)


if __name__ == "__main__":
    main()
