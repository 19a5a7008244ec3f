"""What a collective asks of MPI grows slowly with the ranks. Program: irida_test_message_counts."""

import math

from launching import PROGRAMS, Case, main

LONG_BYTES = 2 << 20


class MessageCounts(Case):
    def counts_on(self, ranks, **variables):
        output = self.output_of(
            ranks, PROGRAMS[0], IRIDA_MAX_PEERS=1, IRIDA_PROGRESS_THREAD=0, **variables
        )
        print(f"{ranks} ranks\n{output}")
        rows = [line.split("|") for line in output.splitlines() if "|" in line]
        self.assertGreater(len(rows), 15)
        return {name: [int(count) for count in counts] for name, *counts in rows}

    def check(self, ranks, **variables):
        rounds = math.ceil(math.log2(ranks))
        counts = self.counts_on(ranks, **variables)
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
        for ranks in [4, 16, 64]:
            self.check(ranks)


if __name__ == "__main__":
    main()
