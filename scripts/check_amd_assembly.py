"""Checks the AMD assembly on standard input for system scope, spills and the GEMM pipeline.

The instructions looked for are those of the memory model in LLVM's AMDGPU user guide.
"""

import re
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class SystemScope:
    """Patterns for a target's instructions at system scope."""

    release: str
    acquire: str
    flag_store: str
    flag_load: str
    atomic: str


CDNA3 = SystemScope(
    release=r"buffer_wbl2 sc0 sc1",
    acquire=r"buffer_inv sc0 sc1",
    flag_store=r"(global|flat)_store_dwordx2 .* sc0 sc1",
    flag_load=r"(global|flat)_load_dwordx2 .* sc0 sc1",
    atomic=r".* sc1",
)
TARGETS = {
    # On gfx90a the scope shows in the cache operations alone: narrower ones leave the L2 be.
    "gfx90a": SystemScope(
        release=r"buffer_wbl2",
        acquire=r"buffer_invl2",
        flag_store=r"(global|flat)_store_dwordx2 .*",
        flag_load=r"(global|flat)_load_dwordx2 .* glc",
        atomic=r".*",
    ),
    "gfx942": CDNA3,
    "gfx950": CDNA3,
}

LDS_BYTES = {"gfx90a": 64 << 10, "gfx942": 64 << 10, "gfx950": 160 << 10}
# What Kokkos adds at the launch of a team of 512 threads.
KOKKOS_LDS_BYTES = 8 * (512 + 2)
# Instructions without their underscores, for fp32, fp64, fp16 and bf16.
WIDE_MFMA = {"vmfmaf3216x16x4f32", "vmfmaf6416x16x4f64"}
MFMA = {
    "gfx90a": {*WIDE_MFMA, "vmfmaf3216x16x16f16", "vmfmaf3216x16x16bf161k"},
    "gfx942": {*WIDE_MFMA, "vmfmaf3216x16x16f16", "vmfmaf3216x16x16bf16"},
    "gfx950": {*WIDE_MFMA, "vmfmaf3216x16x32f16", "vmfmaf3216x16x32bf16"},
}

# Parts of the kernels' mangled names.
GEMM = "PipelinedLoop"
REDUCE = "Impl12ReduceKernel"
MIGRATION_COPY = "MigrationStepE3"
MIGRATION_POST = "MigrationStepE4"
EXCHANGES = (
    "ReduceStep",
    "PartialsStep",
    "MoveStep",
    "UnevenPlan",
    "LowLatencyKernel",
    "GhostKernel",
    "MailKernel",
    "MessageJob",
    "BoxJob",
    "StreamTaskKernel",
    GEMM,
    "GpuCheck13TeamAllReduce",
    "GpuCheck17TeamReduceScatter",
    "GpuCheck13TeamAllGather",
    "GpuCheck12TeamAllToAll",
)
RELEASES = (*EXCHANGES, "GpuCheck6Signal", MIGRATION_POST, REDUCE)
ACQUIRES = (*EXCHANGES, "GpuCheck4Wait", "UnpackReduceKernel", MIGRATION_COPY)
ATOMICS = "GpuCheck7Atomics"
# SymmetricView::remote calls Kokkos::abort, which takes a stack.
HAS_STACK = "GpuCheck8Transfer"
# The digits of an exact sum are indexed at run time.
HAS_ARRAY = "ReproducibleSum"
EXPECTED = {*RELEASES, *ACQUIRES, ATOMICS, HAS_STACK, "PackKernel", "CombineKernel"}


@dataclass(frozen=True)
class Kernel:
    name: str
    code: list[str]
    written_by_hand: set[int]  # indices of the instructions that come from inline assembly
    resources: dict[str, int]

    def is_any(self, parts: tuple[str, ...]) -> bool:
        return any(part in self.name for part in parts)


def read_code(lines: list[str]) -> tuple[list[str], set[int]]:
    code: list[str] = []
    written_by_hand = set()
    in_inline_assembly = False
    for line in lines:
        if "#ASM" in line:
            in_inline_assembly = "#ASMSTART" in line
        elif line.startswith("\t"):
            if in_inline_assembly:
                written_by_hand.add(len(code))
            code.append(" ".join(line.split(";")[0].split()))
    return code, written_by_hand


def read_kernels(assembly: str) -> list[Kernel]:
    kernels = []
    for name, fields in re.findall(r"\n +\.name: +(_Z\S+)\n(.*?)\.wavefront_size", assembly, re.S):
        start = assembly.index(f"\n{name}:")
        lines = assembly[start : assembly.index("\n.Lfunc_end", start)].splitlines()
        code, written_by_hand = read_code(lines)
        resources = {key: int(value) for key, value in re.findall(r"\.(\w+): +(\d+)\n", fields)}
        lds = re.compile(r"\.amdhsa_group_segment_fixed_size (\d+)").search(assembly, start)
        resources["lds_bytes"] = int(lds[1]) if lds else sys.maxsize
        kernels.append(Kernel(name, code, written_by_hand, resources))
    return [kernel for kernel in kernels if kernel.is_any(tuple(EXPECTED))]


def memory_operations(code: list[str]) -> list[str]:
    return [line for line in code if re.match(r"(global|flat|buffer)_", line)]


def count_pairs(operations: list[str], first: str, second: str) -> int:
    return sum(
        1
        for before, after in zip(operations, operations[1:], strict=False)
        if re.fullmatch(first, before) and re.fullmatch(second, after)
    )


def waits_for_write_back(kernel: Kernel, write_back: int) -> bool:
    """Whether Irida's own wait follows that instruction, before any write or branch does.

    The compiler's wait does not count, since some versions of LLVM drop it in some places.
    """
    for index in range(write_back + 1, len(kernel.code)):
        line = kernel.code[index]
        if line == "s_waitcnt vmcnt(0)" and index in kernel.written_by_hand:
            return True
        if re.match(r"(global|flat|buffer)_(store|atomic)|s_c?branch|s_endpgm", line):
            break
    return False


def problems_of(kernel: Kernel, scope: SystemScope) -> list[str]:
    problems = []
    operations = memory_operations(kernel.code)
    # The first atomic of a team kernel is Kokkos's, which locks scratch memory within the device.
    atomics = [line for line in operations if "_atomic_" in line][1:]
    # Posting a failure is a claim by compare-and-swap that acquires, then a store that releases.
    # What is left over belongs to the flags.
    claims = count_pairs(operations, r"\w+_atomic_cmpswap_x2 .*", scope.acquire)
    releases = count_pairs(operations, scope.release, scope.flag_store)
    acquires = sum(1 for line in operations if re.fullmatch(scope.acquire, line))

    if kernel.is_any(RELEASES) and releases <= claims:
        problems.append("no flag is stored after a release at system scope")
    polls = any(re.fullmatch(scope.flag_load, line) for line in operations)
    if kernel.is_any(ACQUIRES) and (acquires <= claims or not polls):
        problems.append("no flag is polled and then acquired at system scope")
    write_backs = [i for i, line in enumerate(kernel.code) if line.startswith("buffer_wbl2")]
    if not all(waits_for_write_back(kernel, index) for index in write_backs):
        problems.append("a release does not wait for its write-back explicitly")
    if ATOMICS in kernel.name and count_pairs(operations, scope.release, r"\w+_atomic_.*") < 10:
        problems.append("not all ten atomics release at system scope")
    # The teams of a parallel_reduce also take tickets among themselves, within the device.
    is_all_system = REDUCE not in kernel.name
    for line in operations:
        is_system = re.fullmatch(f"{scope.release}|{scope.acquire}", line)
        if is_all_system and re.match(r"buffer_(wbl2|inv)", line) and not is_system:
            problems.append(f"narrower than system scope: {line}")
    for line in atomics:
        if is_all_system and not re.fullmatch(scope.atomic, line):
            problems.append(f"narrower than system scope: {line}")
        if not re.match(r"\w+_atomic_(add|swap|cmpswap)(_x2)? ", line):
            problems.append(f"not an atomic that works on every link and memory: {line}")

    if kernel.resources["vgpr_spill_count"] > 0:
        problems.append("it spills vector registers")
    # The size of the private segment does not tell, since LLVM can leave an unused slot in it.
    uses_scratch = any(re.match(r"scratch_|buffer_(load|store)", line) for line in kernel.code)
    if uses_scratch and not kernel.is_any((HAS_STACK, HAS_ARRAY)):
        problems.append("it uses scratch memory")
    return problems


def pipeline_problems(kernel: Kernel, target: str) -> list[str]:
    """What is wrong with the loop of gemm/src/HIP/Irida_PipelinedLoop.hpp."""
    watched = r"s_barrier|s_setprio|s_waitcnt|s_cbranch|v_mfma|ds_|global_|flat_|buffer_"
    outline = "".join(f"{line};" for line in kernel.code if re.match(watched, line))
    wanted = {
        "no matrix stage between two barriers, after a wait for the LDS alone": (
            r"s_waitcnt lgkmcnt\(0\);s_barrier;s_setprio 0;(v_mfma[^;]*;){16,}s_barrier;"
        ),
        "no memory stage at a raised priority": r"s_setprio 1;(ds_read_b128[^;]*;){8}",
        "only some waves must take a barrier before the loop": (
            r";s_barrier;s_cbranch_(vcc|scc)[^;]*;s_barrier;"
        ),
        "only some waves must take a barrier after the loop": (
            r"s_setprio 1;.*s_cbranch_(vcc|scc)[^;]*;s_barrier;(s_waitcnt[^;]*;|s_cbranch[^;]*;)*"
            r"global_store"
        ),
    }
    problems = [text for text, pattern in wanted.items() if not re.search(pattern, outline)]
    if kernel.resources["lds_bytes"] + KOKKOS_LDS_BYTES > LDS_BYTES[target]:
        problems.append(f"its {kernel.resources['lds_bytes']} bytes of LDS do not fit")
    return problems


def main() -> int:
    if len(sys.argv) != 2 or sys.argv[1] not in TARGETS:
        print(f"usage: check_amd_assembly.py {'|'.join(TARGETS)} < assembly", file=sys.stderr)
        return 2
    target = sys.argv[1]
    kernels = read_kernels(sys.stdin.read())
    problems = [
        f"no kernel {part}" for part in EXPECTED if all(part not in k.name for k in kernels)
    ]
    for kernel in kernels:
        problems += [f"{kernel.name}: {text}" for text in problems_of(kernel, TARGETS[target])]
        if GEMM in kernel.name:
            problems += [f"{kernel.name}: {text}" for text in pipeline_problems(kernel, target)]
    used = {line.split()[0].replace("_", "") for k in kernels for line in k.code if line}
    problems += [f"no kernel uses {instruction}" for instruction in MFMA[target] - used]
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
