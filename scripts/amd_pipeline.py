"""Checks that the compiler has kept the pipeline of gemm/src/HIP/Irida_PipelinedLoop.hpp.

Each memory stage starts by raising the priority. Every path from there is followed through that
stage and the matrix stage after it.
"""

import re
from dataclasses import dataclass, field, replace

from amd_kernels import Kernel

PIPELINED = "PipelinedLoop"

LDS_BYTES = {"gfx90a": 64 << 10, "gfx942": 64 << 10, "gfx950": 160 << 10, "gfx1250": 320 << 10}
# What Kokkos adds at the launch of a team of 512 threads.
KOKKOS_LDS_BYTES = 8 * (512 + 2)

WIDE_MFMA = (r"v_mfma_f32_16x16x4_?f32", r"v_mfma_f64_16x16x4_?f64")
MATRIX_INSTRUCTIONS = {
    "gfx90a": (*WIDE_MFMA, "v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k"),
    "gfx942": (
        *WIDE_MFMA,
        *(f"v_mfma_f32_16x16x{name}" for name in ("16_f16", "16_bf16", "32_fp8_fp8", "32_bf8_bf8")),
    ),
    "gfx950": (
        *WIDE_MFMA,
        "v_mfma_f32_16x16x32_f16",
        "v_mfma_f32_16x16x32_bf16",
        r"v_mfma_f32_16x16x128_f8f6f4 .*\]$",
        r"v_mfma_f32_16x16x128_f8f6f4 .* cbsz:1 blgp:1$",
    ),
    "gfx1250": tuple(
        f"v_wmma_f32_16x16x{name}"
        for name in ("4_f32", "32_f16", "32_bf16", "64_fp8_fp8", "64_bf8_bf8")
    ),
}

MATRIX = re.compile(r"v_mfma|v_wmma")
MEMORY = re.compile(r"(buffer|global|flat|scratch)_")
WIDE_LOAD = re.compile(r"(buffer|global)_load_(lds_)?(dwordx4|b128) ")
WAIT_FOR_LOADS = re.compile(r"s_waitcnt .*vmcnt|s_wait_loadcnt")
WAIT_FOR_LDS = re.compile(r"s_waitcnt .*lgkmcnt\(0\)|s_wait_(\w+_)?dscnt (0x)?0$")
NARROW_LDS = re.compile(r"ds_\w+_[biu](8|16)\b")
ARRIVAL = re.compile(r"s_barrier$|s_barrier_signal")
DEPARTURE = re.compile(r"s_barrier$|s_barrier_wait")
RAISE_PRIORITY = "s_setprio 1"


@dataclass(frozen=True)
class Path:
    """What has happened on the way to an instruction."""

    index: int
    in_matrix_stage: bool = False
    has_loaded: bool = False
    lds_is_pending: bool = False
    has_low_priority: bool = False
    products: int = 0


@dataclass
class Stages:
    """What all paths through a memory stage and its matrix stage have shown."""

    problems: set[str] = field(default_factory=set)
    loads: set[str] = field(default_factory=set)
    counted_waits: set[int] = field(default_factory=set)
    ends: set[int] = field(default_factory=set)


def step(kernel: Kernel, path: Path, loads_to_lds: bool, stages: Stages) -> Path | None:
    """Notes what one instruction shows. Returns None at the end of the matrix stage."""
    line = kernel.code[path.index]
    if WAIT_FOR_LOADS.match(line):
        if loads_to_lds and path.index in kernel.written_by_hand and "vmcnt(0)" not in line:
            stages.counted_waits.add(path.index)
        elif loads_to_lds or path.has_loaded or path.in_matrix_stage:
            stages.problems.add(f"a wait undoes the pipeline: {line}")
    if WAIT_FOR_LDS.match(line):
        return replace(path, lds_is_pending=False)
    if path.in_matrix_stage and (MEMORY.match(line) or line.startswith("ds_")):
        stages.problems.add(f"a matrix stage accesses memory: {line}")
    elif MEMORY.match(line):
        if not WIDE_LOAD.match(line) or ("lds" in line) != loads_to_lds:
            stages.problems.add(f"a memory stage has another access than its loads: {line}")
        stages.loads.add(line.split("_")[0])
        return replace(path, has_loaded=True)
    elif line.startswith("ds_"):
        if NARROW_LDS.match(line):
            stages.problems.add(f"an LDS access is narrower than a bank: {line}")
        return replace(path, lds_is_pending=True)
    if MATRIX.match(line):
        if not path.in_matrix_stage or not path.has_low_priority:
            stages.problems.add("a product is outside a matrix stage of low priority")
        return replace(path, products=path.products + 1)
    if line == "s_setprio 0":
        return replace(path, has_low_priority=True)
    if ARRIVAL.match(line) and path.lds_is_pending:
        stages.problems.add("a stage does not wait for its LDS accesses")
    if DEPARTURE.match(line):
        if not path.in_matrix_stage:
            return replace(path, in_matrix_stage=True)
        if path.products < 4:
            stages.problems.add("a matrix stage has hardly any products")
        stages.ends.add(path.index)
        return None
    return path


def follow_stages(kernel: Kernel, start: int, loads_to_lds: bool) -> Stages:
    stages = Stages()
    seen = {Path(start)}
    open_paths = [Path(start)]
    while open_paths and not stages.problems:
        path = step(kernel, open_paths.pop(), loads_to_lds, stages)
        if path is not None:
            following = {replace(path, index=index) for index in kernel.successors(path.index)}
            open_paths += following - seen
            seen |= following
    return stages


def ends_staggered(kernel: Kernel, end: int) -> bool:
    """Whether a loop ends here, and a scalar branch then lets only some waves take a barrier.

    A wave takes a barrier even if all its lanes are masked, so another kind of branch will not do.
    """
    open_paths = [(end + 1, 0)]
    while open_paths:
        index, branches = open_paths.pop()
        line = kernel.code[index]
        if ARRIVAL.match(line):
            # The first branch is the loop's own.
            if branches == 2:
                return True
        elif line != RAISE_PRIORITY and branches <= 2 and "s_cbranch_exec" not in line:
            branches += line.startswith("s_cbranch")
            open_paths += [(following, branches) for following in kernel.successors(index)]
    return False


def pipeline_problems(kernel: Kernel, target: str) -> list[str]:
    if PIPELINED not in kernel.name:
        return []
    loads_to_lds = target == "gfx950"
    starts = [index for index, line in enumerate(kernel.code) if line == RAISE_PRIORITY]
    all_stages = [follow_stages(kernel, start, loads_to_lds) for start in starts]
    problems = sorted({problem for stages in all_stages for problem in stages.problems})
    if problems:
        return problems

    # There is a loop for whole tiles, and one for thin tiles.
    if len(starts) != (4 if loads_to_lds else 2):
        problems.append(f"it has {len(starts)} memory stages")
    if {frozenset(stages.loads) for stages in all_stages} != {
        frozenset({"buffer"}),
        frozenset({"global"}),
    }:
        problems.append("one loop must have buffer loads, and the other global loads")
    if loads_to_lds and sum(len(stages.counted_waits) for stages in all_stages) != 4:
        problems.append("each loop must have two counted waits")
    if sum(ends_staggered(kernel, end) for stages in all_stages for end in stages.ends) != 2:
        problems.append("only some waves must take a barrier after each loop")
    if kernel.resources["lds_bytes"] + KOKKOS_LDS_BYTES > LDS_BYTES[target]:
        problems.append(f"its {kernel.resources['lds_bytes']} bytes of LDS do not fit")
    return problems


def missing_instructions(kernels: list[Kernel], target: str) -> list[str]:
    used = {line for kernel in kernels for line in kernel.code if MATRIX.match(line)}
    return [
        f"no kernel uses {pattern}"
        for pattern in MATRIX_INSTRUCTIONS[target]
        if not any(re.match(pattern, line) for line in used)
    ]
