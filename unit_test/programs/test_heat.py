"""The heat example does not depend on how its box is split. Program: irida_example_heat."""

import re

from launching import PROGRAMS, Case, main, run


class Heat(Case):
    def test_the_bits_and_the_picture_are_the_same_on_any_ranks(self):
        results = set()
        for ranks, max_peers in [(1, 0), (2, 0), (4, 0), (6, 0), (4, 1), (6, 4)]:
            picture = self.folder / f"{ranks} {max_peers}.ppm"
            output = self.output_of(ranks, PROGRAMS[0], picture, IRIDA_MAX_PEERS=max_peers)
            results.add((re.search(r"checksum (\w+)", output)[1], picture.read_bytes()))
        self.assertEqual(len(results), 1)
        header, pixels = results.pop()[1].split(b"\n", 1)
        self.assertEqual((header, len(pixels)), (b"P6 400 400 255", 3 * 400 * 400))
        self.assertGreater(len(set(pixels)), 50)

    def test_a_picture_that_cannot_be_written_is_an_error(self):
        result = run(1, PROGRAMS[0], self.folder / "absent" / "slice.ppm")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("cannot write", result.stderr)


if __name__ == "__main__":
    main()
