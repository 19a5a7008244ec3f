"""Includes point one way, and the library's folders stay small. It only reads the sources."""

import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ["core/src", "collectives/src", "gemm/src", "include"]
INCLUDE_PATH = [*LIBRARY, "tools", "perf_test"]
MAX_FILES_IN_A_FOLDER = 20

DENSE = "collectives/src/impl/dense"
NEIGHBOUR = "collectives/src/impl/neighbour"
INTERNODE = "collectives/src/impl/internode"
RUNTIME = "collectives/src/impl/runtime"

# What the files of a folder must not include, directly or through other headers.
FORBIDDEN = {
    "core": ["collectives", "gemm"],
    "collectives": ["gemm"],
    DENSE: [NEIGHBOUR],
    NEIGHBOUR: [DENSE],
    INTERNODE: [DENSE, NEIGHBOUR],
    RUNTIME: [DENSE, NEIGHBOUR, INTERNODE],
    "tools": ["perf_test"],
}


def files_under(root: Path, folders: list[str]) -> list[Path]:
    return sorted(path for name in folders for path in (root / name).rglob("*") if path.is_file())


def direct_includes(root: Path, source: Path) -> list[Path]:
    """The project's files that `source` includes, under any #if."""
    included = []
    for name in re.findall(r'^\s*#\s*include\s*[<"](.+?)[>"]', source.read_text(), re.M):
        candidates = [source.parent / name, *(root / folder / name for folder in INCLUDE_PATH)]
        included += [path.resolve() for path in candidates if path.is_file()]
    return included


def include_chains(graph: dict[Path, list[Path]], source: Path) -> list[list[Path]]:
    """A shortest chain of includes from `source` to each file that it reaches."""
    chains = [[source]]
    reached = {source}
    for chain in chains:  # the list grows as the search goes on
        for header in graph.get(chain[-1], []):
            if header not in reached:
                reached.add(header)
                chains.append([*chain, header])
    return chains


def forbidden_includes(root: Path) -> list[str]:
    sources = [path for path in files_under(root, INCLUDE_PATH) if path.suffix in (".hpp", ".cpp")]
    graph = {source: direct_includes(root, source) for source in sources}
    found = []
    for source in sources:
        forbidden = [
            root / other
            for folder, others in FORBIDDEN.items()
            if source.is_relative_to(root / folder)
            for other in others
        ]
        for chain in include_chains(graph, source):
            if any(chain[-1].is_relative_to(folder) for folder in forbidden):
                found.append(" -> ".join(str(path.relative_to(root)) for path in chain))
                break
    return found


def crowded_folders(root: Path) -> list[str]:
    counts = Counter(path.parent.relative_to(root) for path in files_under(root, LIBRARY))
    return [str(folder) for folder, count in counts.items() if count > MAX_FILES_IN_A_FOLDER]


class Layout(unittest.TestCase):
    def test_the_rules_name_folders_that_exist(self) -> None:
        for folder in [*INCLUDE_PATH, *FORBIDDEN]:
            self.assertTrue((ROOT / folder).is_dir(), folder)

    def test_includes_point_one_way(self) -> None:
        found = forbidden_includes(ROOT)
        self.assertFalse(found, "\n" + "\n".join(found))

    def test_no_folder_of_the_library_is_crowded(self) -> None:
        self.assertEqual(crowded_folders(ROOT), [])


class TheChecksCanFail(unittest.TestCase):
    def tree_of(self, files: dict[str, str]) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        root = Path(folder.name).resolve()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    def test_each_wrong_direction_is_found(self) -> None:
        for folder, include, header in [
            ("core/src/Host", "<B.hpp>", "collectives/src/B.hpp"),
            ("core/src", "<Cuda/B.hpp>", "gemm/src/Cuda/B.hpp"),
            ("collectives/src", "<impl/B.hpp>", "gemm/src/impl/B.hpp"),
            (f"{DENSE}/algorithms", "<impl/neighbour/B.hpp>", f"{NEIGHBOUR}/B.hpp"),
            (NEIGHBOUR, '"../dense/B.hpp"', f"{DENSE}/B.hpp"),
            (INTERNODE, "<impl/dense/B.hpp>", f"{DENSE}/B.hpp"),
            (INTERNODE, "<impl/neighbour/B.hpp>", f"{NEIGHBOUR}/B.hpp"),
            (RUNTIME, "<impl/dense/B.hpp>", f"{DENSE}/B.hpp"),
            (RUNTIME, "<impl/neighbour/B.hpp>", f"{NEIGHBOUR}/B.hpp"),
            (RUNTIME, "<impl/internode/B.hpp>", f"{INTERNODE}/B.hpp"),
            ("tools/soak", "<support/B.hpp>", "perf_test/support/B.hpp"),
        ]:
            root = self.tree_of({f"{folder}/A.cpp": f"#include {include}\n", header: ""})
            self.assertEqual(forbidden_includes(root), [f"{folder}/A.cpp -> {header}"])

    def test_a_detour_through_a_public_header_is_found(self) -> None:
        chain = {
            f"{NEIGHBOUR}/A.hpp": "#include <Public.hpp>\n",
            "collectives/src/Public.hpp": "#include <impl/dense/B.hpp>\n",
            f"{DENSE}/B.hpp": "",
        }
        allowed = {"gemm/src/C.hpp": "#include <impl/dense/B.hpp>\n"}
        self.assertEqual(forbidden_includes(self.tree_of(chain | allowed)), [" -> ".join(chain)])

    def test_one_file_too_many_is_found(self) -> None:
        files = {f"core/src/full/{i}.hpp": "" for i in range(20)}
        files |= {f"gemm/src/impl/{i}.hpp": "" for i in range(21)}
        self.assertEqual(crowded_folders(self.tree_of(files)), ["gemm/src/impl"])


if __name__ == "__main__":
    unittest.main(verbosity=2)
