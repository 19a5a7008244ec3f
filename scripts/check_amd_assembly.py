"""Checks the AMD assembly on standard input for system scope, spills and the GEMM pipeline.

It then damages a GEMM kernel in several ways, and requires the checks to notice each.
"""

import argparse
import re
import sys
from dataclasses import replace

from amd_kernels import Kernel, read_kernels
from amd_memory_model import (
    ACQUIRES,
    ATOMICS,
    GEMM,
    INVALIDATION,
    RELEASES,
    SYSTEM_SCOPES,
    WRITE_BACK,
    scope_problems,
)
from amd_pipeline import PIPELINED, missing_instructions, pipeline_problems

# SymmetricView::remote calls Kokkos::abort, which takes a stack.
HAS_STACK = "GpuCheck8Transfer"
# The digits of an exact sum are indexed at run time.
HAS_ARRAY = "ReproducibleSum"
# Parts of the kernels' mangled names.
EXPECTED = {
    "all": (*RELEASES, *ACQUIRES, PIPELINED, ATOMICS, HAS_STACK, "PackKernel", "CombineKernel"),
    "gemm": (GEMM, PIPELINED),
}


def spill_problems(kernel: Kernel) -> list[str]:
    problems = []
    if kernel.resources["vgpr_spill_count"] > 0:
        problems.append("it spills vector registers")
    # The size of the private segment does not tell, since LLVM can leave an unused slot in it.
    # gfx90a reaches it with buffer instructions, of which Irida itself uses only loads.
    uses_scratch = any(line.startswith(("scratch_", "buffer_store")) for line in kernel.code)
    if uses_scratch and not kernel.is_any((HAS_STACK, HAS_ARRAY)):
        problems.append("it uses scratch memory")
    return problems


def problems_of(kernel: Kernel, target: str) -> list[str]:
    return [
        *scope_problems(kernel, target),
        *spill_problems(kernel),
        *pipeline_problems(kernel, target),
    ]


def unnoticed_damage(kernel: Kernel, target: str) -> list[str]:
    nothing = "s_nop 0"
    wait_for_loads = "s_wait_loadcnt 0x0" if target == "gfx1250" else "s_waitcnt vmcnt(0)"
    # Instructions, what takes their place, and a part of the complaint.
    damages = [
        (WRITE_BACK, nothing, "no flag is stored"),
        (INVALIDATION, nothing, "no flag is polled"),
        (re.escape(SYSTEM_SCOPES[target].wait_for_stores), nothing, "its write-back"),
        ("s_endpgm", "scratch_store_dword off, v0, off", "scratch memory"),
        ("s_setprio 1", nothing, "memory stages"),
        ("s_setprio 0", nothing, "low priority"),
        ("s_setprio 0", wait_for_loads, "undoes the pipeline"),
        ("ds_(read|load)_b128", wait_for_loads, "undoes the pipeline"),
        ("ds_(read|load)_b128", "ds_read_u16 v0, v0", "narrower than a bank"),
        (r"s_waitcnt .*lgkmcnt|s_wait_\w*dscnt", nothing, "wait for its LDS"),
    ]
    if target == "gfx950":
        damages.append((r"s_waitcnt vmcnt\([1-9]\)$", wait_for_loads, "undoes the pipeline"))
        damages.append((r"s_waitcnt vmcnt\([1-9]\)$", nothing, "counted waits"))
    unnoticed = []
    for pattern, substitute, complaint in damages:
        matches = re.compile(pattern).match
        code = [substitute if matches(line) else line for line in kernel.code]
        if all(complaint not in text for text in problems_of(replace(kernel, code=code), target)):
            unnoticed.append(f"the check passes even with '{substitute}' for '{pattern}'")
    return unnoticed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=SYSTEM_SCOPES)
    parser.add_argument("kernels", choices=EXPECTED, help="which ones the assembly must hold")
    arguments = parser.parse_args()
    target, expected = arguments.target, EXPECTED[arguments.kernels]

    kernels = read_kernels(sys.stdin.read(), expected)
    problems = [f"no kernel {p}" for p in set(expected) if all(p not in k.name for k in kernels)]
    problems += missing_instructions(kernels, target)
    for kernel in kernels:
        problems += [f"{kernel.name}: {text}" for text in problems_of(kernel, target)]
    if not problems:
        pipelined = [kernel for kernel in kernels if PIPELINED in kernel.name]
        problems = unnoticed_damage(min(pipelined, key=lambda kernel: len(kernel.code)), target)
    for problem in problems:
        print(f"{target}: {problem}", file=sys.stderr)
    if problems:
        return 1
    parked = max(kernel.resources["sgpr_spill_count"] for kernel in kernels)
    print(
        f"{target}: {len(kernels)} kernels have system scope and spill nothing to memory; "
        f"up to {parked} scalar values are kept in vector registers"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
