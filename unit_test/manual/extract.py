"""Takes the code out of the manual.

Usage: extract.py tutorial FOLDER    writes the tutorial's project
       extract.py fragments FOLDER   writes all other C++ blocks as fragments.cpp, to be compiled
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = ROOT / "docs" / "tutorial.md"

PRELUDE = """#include <Irida.hpp>
#include <vector>
using Team = Kokkos::TeamPolicy<>::member_type;
using Vector = Kokkos::View<double*>;
using Matrix = Kokkos::View<float**>;
KOKKOS_INLINE_FUNCTION double f(int i) { return i; }
"""

# What a fragment may use without declaring it.
GIVEN = """const Kokkos::DefaultExecutionSpace& exec, const Irida::Context<>& ctx,
  const Irida::Halo<3>& halo, Vector in, Vector out, Vector x, Vector tile,
  Kokkos::View<float*> bias, Matrix A, Matrix B, Matrix C, Kokkos::View<double***> density,
  Kokkos::View<double****> velocity, int n, int nx, int ny, int nz, int i, int j, int r, int teams,
  MPI_Comm comm, int left, int right"""


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(rf"^```{language}\n(.*?)^```", text, re.M | re.S):
        yield text.count("\n", 0, block.start(1)) + 1, block[1]


def fragments():
    source = PRELUDE
    for page in sorted({ROOT / "README.md", *ROOT.glob("docs/*.md")} - {TUTORIAL}):
        for line, code in blocks(page, "cpp"):
            source += (
                f'void {page.stem}_{line}({GIVEN}) {{{{\n#line {line} "{page.name}"\n{code}}}}}\n'
            )
    return source


if __name__ == "__main__":
    what, folder = sys.argv[1], Path(sys.argv[2])
    if what == "fragments":
        (folder / "fragments.cpp").write_text(fragments(), encoding="utf-8")
    else:
        for name, language in [("main.cpp", "cpp"), ("CMakeLists.txt", "cmake")]:
            code = "\n".join(code for _, code in blocks(TUTORIAL, language))
            (folder / name).write_text(code, encoding="utf-8")
