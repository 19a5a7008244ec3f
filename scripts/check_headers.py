"""Compiles each header of the library alone, with warnings as errors.

The compiler and its flags are those of a configured build. Nothing needs to have been built.

Parsing Kokkos would take most of the time, so on the host it is precompiled. A header gets the
precompiled Kokkos only if the preprocessor finds that it includes Kokkos_Core.hpp by itself, so
that a missing include of Kokkos is still an error.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = ["core/src", "collectives/src", "gemm/src", "include"]
GPU_BACKENDS = ["Cuda", "HIP"]
# These are only ever included in nvcc's pass for the device.
DEVICE_ONLY = [ROOT / "core/src/Cuda" / name for name in ("Irida_Arch.hpp", "Irida_CommonArch.hpp")]


@dataclass
class Compiler:
    command: list[str]
    directory: str
    precompiled_kokkos: Path | None = None

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.command, *arguments],
            cwd=self.directory,
            capture_output=True,
            text=True,
            check=False,
        )

    def precompile_kokkos(self, folder: Path) -> None:
        header = folder / "precompiled.hpp"
        header.write_text("#include <Kokkos_Core.hpp>\n")
        result = self.run("-x", "c++-header", header, "-o", f"{header}.gch")
        if result.returncode != 0:
            sys.exit(f"error: Kokkos cannot be precompiled:\n{result.stderr}")
        self.precompiled_kokkos = header

    def check(self, source: Path) -> subprocess.CompletedProcess[str]:
        if "nvcc" in Path(self.command[0]).name:  # it has no -fsyntax-only
            return self.run("-c", source, "-o", source.with_suffix(".o"))
        if self.precompiled_kokkos and "/Kokkos_Core.hpp" in self.run("-M", source).stdout:
            return self.run("-include", self.precompiled_kokkos, "-fsyntax-only", source)
        return self.run("-fsyntax-only", source)


def compiler_of(build: Path) -> Compiler:
    """The command that compiles the library, less its files and what only the library defines."""
    entries = json.loads((build / "compile_commands.json").read_text())
    entry = next(entry for entry in entries if "CMakeFiles/irida.dir/" in entry["command"])
    command = shlex.split(entry["command"])
    command = [word for word in command[: command.index("-o")] if word != "-DIRIDA_IMPL_IN_LIBRARY"]
    return Compiler([*command, "-Werror"], entry["directory"])


def gpu_backend_of(header: Path) -> str | None:
    return next((name for name in GPU_BACKENDS if name in header.relative_to(ROOT).parts), None)


def source_for(header: Path) -> str:
    include = f'#include "{header}"\n'
    if header in DEVICE_ONLY:
        # nvcc's pass for the host must see the same kernels, which are those of Kokkos.
        for_host = "#include <Kokkos_Core.hpp>\n"
        return f"#ifdef __CUDA_ARCH__\n{include}#else\n{for_host}#endif\n"
    return include


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder that holds compile_commands.json")
    parser.add_argument(
        "backend",
        nargs="?",
        choices=GPU_BACKENDS,
        help="check the headers in the folders of this name, instead of all the others",
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    compiler = compiler_of(arguments.build)
    headers = sorted(header for folder in LIBRARY for header in (ROOT / folder).rglob("*.hpp"))
    headers = [header for header in headers if gpu_backend_of(header) == arguments.backend]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(arguments.jobs) as pool:
        folder = Path(name)
        if arguments.backend is None:
            compiler.precompile_kokkos(folder)

        faulty = folder / "faulty.cpp"
        faulty.write_text("Kokkos::View<int*> view;\n")
        if compiler.check(faulty).returncode == 0:
            sys.exit("error: the check passes a file that uses Kokkos and does not include it")

        sources = [folder / f"{number}.cpp" for number in range(len(headers))]
        for header, source in zip(headers, sources, strict=True):
            source.write_text(source_for(header))
        results = list(pool.map(compiler.check, sources))

    failures = 0
    for header, result in zip(headers, results, strict=True):
        if result.returncode != 0:
            failures += 1
            print(f"{header.relative_to(ROOT)} does not compile alone:\n{result.stderr}")
    print(f"{len(headers) - failures} of {len(headers)} headers compile alone")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
