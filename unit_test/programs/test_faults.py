"""A rank is absent, stopped or killed inside every operation. Program: irida_test_faults."""

from concurrent.futures import ThreadPoolExecutor

from launching import PROGRAMS, Case, holders_of_shared_memory, is_open_mpi, main, run

# The time-out is a quarter of a second. This only tells it from waiting for something else.
PATIENCE = 20


class Faults(Case):
    def setUp(self):
        super().setUp()
        self.operations = self.output_of(1, PROGRAMS[0], "list").split()
        self.assertGreater(len(self.operations), 20)

    def check(self, result, operations, ranks):
        """Returns the messages by operation."""
        endings = [line.split("|", 3) for line in result.stdout.splitlines() if "|" in line]
        self.assertCountEqual(
            [(operation, int(rank)) for operation, rank, _, _ in endings],
            [(operation, rank) for operation in operations for rank in ranks],
            result.stderr,
        )
        messages = dict.fromkeys(operations, "")
        for operation, _, seconds, message in endings:
            self.assertLess(float(seconds), PATIENCE)
            self.assertRegex(message, r"^Irida::\w+.*(timed out after|waited) 0.25 s")
            messages[operation] += message
        return messages

    def test_an_absent_rank_is_named(self):
        result = run(3, PROGRAMS[0], "absent")
        self.assertEqual(result.returncode, 0, result.stderr)
        messages = self.check(result, [*self.operations, "context"], [0, 1])
        for operation in ["barrier", "all_reduce", "team_all_gather", "gemm_all_reduce"]:
            self.assertRegex(messages[operation], r"for rank 2 \(expected flag \d+, saw \d+\)")

    def test_an_absent_rank_that_is_not_a_peer(self):
        result = run(3, PROGRAMS[0], "absent", IRIDA_MAX_PEERS=2)
        self.assertEqual(result.returncode, 0, result.stderr)
        messages = self.check(result, {*self.operations, "context"} - {"put_signal"}, [0, 1])
        for operation in ["barrier", "all_to_all_v", "gemm_all_reduce"]:
            self.assertIn("for rank 2", messages[operation])

    def test_a_stopped_rank_also_gets_an_error_when_it_goes_on(self):
        result = run(3, PROGRAMS[0], "stopped")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.check(result, self.operations, [0, 1, 2])

    def test_with_the_progress_thread_a_stopped_rank_is_an_error_too(self):
        result = run(3, PROGRAMS[0], "stopped", IRIDA_MAX_PEERS=2, IRIDA_PROGRESS_THREAD=1)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.check(result, self.operations, [0, 1, 2])

    def test_a_killed_rank_leaves_errors_and_nothing_else(self):
        self.check_kills(self.operations)

    def test_with_the_progress_thread_a_killed_rank_is_an_error_too(self):
        operations = ["all_reduce", "put_signal", "gemm_all_reduce"]
        self.check_kills(operations, IRIDA_MAX_PEERS=2, IRIDA_PROGRESS_THREAD=1)

    def check_kills(self, operations, **variables):
        if not is_open_mpi():
            self.skipTest("only Open MPI is known to let the other ranks live")

        def kill_in(operation):
            folder = self.folder / operation
            folder.mkdir()
            settings = {
                "OMPI_MCA_orte_enable_recovery": 1,
                "PRTE_MCA_state_base_recoverable": 1,
                "OMPI_MCA_btl_vader_backing_directory": folder,
                # No MPS answers here. Under MPS, a killed rank's kernels take the others' down.
                "CUDA_MPS_PIPE_DIRECTORY": folder,
            }
            return run(3, PROGRAMS[0], "killed", operation, TMPDIR=folder, **settings, **variables)

        self.adopt_orphans()
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(kill_in, operations)
        for operation, result in zip(operations, results, strict=True):
            self.check(result, [operation], [0, 1])
        self.require_visible_ranks()
        self.assertEqual(holders_of_shared_memory(), [])


if __name__ == "__main__":
    main()
