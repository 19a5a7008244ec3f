"""Faults that end a process or involve several jobs. Program: irida_test_misbehave."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from launching import (
    LAUNCH,
    PROGRAMS,
    SHARED_MEMORY,
    Case,
    holders_of_shared_memory,
    is_open_mpi,
    main,
    run,
)

PROGRAM = PROGRAMS[0]


def start(what, prefix=(), arguments=()):
    command = [*prefix, LAUNCH, "2", PROGRAM, what, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(job):
    output, _ = job.communicate(timeout=120)
    return job.returncode, output


def shared_mappings(path):
    """From a copy of /proc/PID/maps, the file behind each shared range of addresses."""
    files = {}
    for line in path.read_text().splitlines():
        addresses, permissions, _, _, _, *file = line.split(maxsplit=5)
        if permissions.endswith("s"):
            begin, end = (int(address, 16) for address in addresses.split("-"))
            files[range(begin, end)] = "".join(file)
    return files


class Processes(Case):
    def test_an_unreported_failure_aborts_with_its_message(self):
        status, output = finish(start("unreported"))
        self.assertNotEqual(status, 0)
        self.assertIn("never reported", output)
        self.assertIn("rank 2 is out of range", output)

    def test_a_bad_rank_in_a_kernel_stops_the_program(self):
        status, output = finish(start("bad-rank"))
        self.assertNotEqual(status, 0)
        self.assertRegex(output, "SymmetricView::remote.*out of range")

    def test_a_job_with_a_rank_that_comes_too_late_ends(self):
        status, output = finish(start("late"))
        self.assertEqual((status, output.count("finished")), (0, 2), output)

    def test_a_job_goes_on_after_a_suspension_that_outlasts_the_time_out(self):
        self.require_visible_ranks()
        self.adopt_orphans()
        for max_peers in ["0", "1"]:
            folder = self.folder / max_peers
            folder.mkdir()
            settings = ["env", "IRIDA_TIMEOUT=2", f"IRIDA_MAX_PEERS={max_peers}"]
            job = start("suspended", settings, [folder])
            ranks = []
            while len(ranks) < 2 and job.poll() is None:
                time.sleep(0.3)
                ranks = "".join(path.read_text() for path in folder.glob("*.pid")).split()
            for number, seconds in [(signal.SIGSTOP, 3), (signal.SIGCONT, 0.5)]:
                for rank in ranks:
                    os.kill(int(rank), number)
                time.sleep(seconds)
            (folder / "resumed").touch()
            status, output = finish(job)
            self.assertEqual((status, output.count("finished")), (0, 2), output)

    def test_a_trace_is_valid_json_in_a_locale_with_a_decimal_comma(self):
        locale = self.folder / "de_DE.UTF-8"
        if shutil.which("localedef"):
            subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", locale], check=False)
        if not (locale / "LC_NUMERIC").exists():
            self.skipTest("there are no sources of locales here")
        trace = self.folder / "trace.json"
        settings = {"LOCPATH": self.folder, "LC_ALL": locale.name, "IRIDA_TRACE": trace}
        self.output_of(2, PROGRAM, "locale", **settings)
        self.assertIn("Irida::barrier", {event["name"] for event in json.loads(trace.read_text())})

    def files_left_by(self, what):
        """Runs a job that is killed. Returns the files that its context mapped and that remain."""
        self.adopt_orphans()
        self.assertNotEqual(run(2, PROGRAM, what, self.folder).returncode, 0)
        files = set()
        for rank in range(2):
            before = shared_mappings(self.folder / f"{rank}.before")
            after = shared_mappings(self.folder / f"{rank}.after")
            view = int((self.folder / f"{rank}.address").read_text(), 16)
            # The heap is where holders_of_shared_memory() looks.
            heap = [file for addresses, file in after.items() if view in addresses]
            self.assertEqual(heap, [SHARED_MEMORY])
            files |= set(after.values()) - set(before.values())
        return {Path(file).name for file in files if Path(file).is_file()}

    def test_killed_ranks_leave_nothing_behind(self):
        self.assertEqual(self.files_left_by("killed"), set())
        self.require_visible_ranks()
        self.assertEqual(holders_of_shared_memory(), [])

    def test_a_file_or_a_mapping_that_killed_ranks_leave_is_noticed(self):
        self.assertEqual(self.files_left_by("killed-leaking"), {"0.leak", "1.leak"})
        self.require_visible_ranks()
        self.assertEqual(len(holders_of_shared_memory(patience=2)), 2)

    def test_a_descriptor_that_is_left_open_is_noticed(self):
        self.require_visible_ranks()
        self.adopt_orphans()
        with os.fdopen(os.memfd_create("irida")) as memory:
            holder = subprocess.Popen(["sleep", "60"], stdin=memory)
        self.assertEqual(holders_of_shared_memory(patience=0), [holder.pid])
        holder.kill()
        holder.wait()
        self.assertEqual(holders_of_shared_memory(patience=0), [])

    def test_two_jobs_at_once_have_separate_heaps(self):
        for status, output in [finish(job) for job in [start("one"), start("another")]]:
            self.assertEqual((status, output.count("finished")), (0, 2), output)

    def test_a_heap_needs_no_room_in_dev_shm(self):
        # The second is full, so Open MPI must keep its own segments elsewhere.
        elsewhere = ["env", f"OMPI_MCA_btl_vader_backing_directory={self.folder}"]
        cases = [("size=64m tmpfs /dev/shm", [])]
        if is_open_mpi():
            cases.append(("size=4k tmpfs /dev/shm && echo > /dev/shm/full", elsewhere))
        for mount, variables in cases:
            script = f'mount -t tmpfs -o {mount} && exec "$@"'
            # As a make-believe root, MPI must not meet the real root's files in /tmp.
            unshare = ["env", f"TMPDIR={self.folder}", "unshare", "--map-root-user", "--mount"]
            small = [*unshare, "sh", "-c", script, "sh", *variables]
            if subprocess.run([*small, "true"], capture_output=True, check=False).returncode != 0:
                self.skipTest("mount namespaces are not allowed here")
            status, output = finish(start("work", small))
            self.assertEqual((status, output.count("finished")), (0, 2), output)

    def check_peers_without_proc(self, *command):
        # Open MPI's own shared memory works only between ranks that see each other's processes.
        settings = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
        for ranks, max_peers in [(3, 0), (5, 3)]:
            output = self.output_of(ranks, *command, IRIDA_MAX_PEERS=max_peers, **settings)
            self.assertEqual(output.count("finished"), ranks, output)

    def test_ranks_that_are_not_dumpable_are_peers(self):
        self.check_peers_without_proc(PROGRAM, "undumpable")

    def test_ranks_in_containers_of_their_own_are_peers(self):
        container = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc"]
        if run(1, *container, "true").returncode != 0:
            self.skipTest("user namespaces are not allowed here")
        self.check_peers_without_proc(*container, PROGRAM, "host")

    def test_any_launcher_can_start_the_tests(self):
        launcher = "env 'RANKS=exactly {ranks}'"
        output = self.output_of(7, "printenv", "RANKS", IRIDA_TEST_LAUNCHER=launcher)
        self.assertEqual(output, "exactly 7\n")
        self.assertIn("needs {ranks}", run(7, "true", IRIDA_TEST_LAUNCHER="srun -n").stderr)


if __name__ == "__main__":
    main()
