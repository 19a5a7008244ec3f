"""What a collective asks of MPI grows slowly with the ranks.

Programs: irida_test_message_counts and irida_info.
"""

import math

from launching import PROGRAMS, Case, main

LONG_BYTES = 2 << 20


class MessageCounts(Case):
    def counts_on(self, ranks):
        output = self.output_of(ranks, PROGRAMS[0], IRIDA_MAX_PEERS=1, IRIDA_PROGRESS_THREAD=0)
        print(f"{ranks} ranks\n{output}")
        rows = [line.split("|") for line in output.splitlines() if "|" in line]
        self.assertGreater(len(rows), 15)
        return {name: [int(count) for count in counts] for name, *counts in rows}

    def check(self, ranks):
        rounds = math.ceil(math.log2(ranks))
        counts = self.counts_on(ranks)
        for name, (messages, sent, receives, collectives) in counts.items():
            with self.subTest(ranks=ranks, name=name):
                self.assertEqual(collectives, 0)
                self.assertLessEqual(receives, 3 * 32)
                if name.startswith("long"):
                    self.assertLess(sent, 2.1 * LONG_BYTES)
                else:
                    self.assertIn(messages, range(rounds, 4 * rounds + 1))
        for name in ["barrier", "host value", "all_reduce", "all_reduce_begin", "all_gather"]:
            self.assertEqual(counts[name][0], rounds, name)
        self.assertLessEqual(counts["long sparse all_to_all_v"][0], 3 * rounds + 2)

    def test_on_4_16_and_64_ranks(self):
        has_gpu = "GPU" in self.output_of(1, PROGRAMS[1], "-t", "0")
        for ranks in [4, 16] if has_gpu else [4, 16, 64]:  # so many cannot share a GPU
            self.check(ranks)


if __name__ == "__main__":
    main()
