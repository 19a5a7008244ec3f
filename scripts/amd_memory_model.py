"""Checks that a kernel's releases, acquires and atomics have system scope.

The instructions looked for are those of the memory model in LLVM's AMDGPU user guide.
"""

import re
from dataclasses import dataclass

from amd_kernels import Kernel


@dataclass(frozen=True)
class SystemScope:
    """Patterns for a target's instructions at system scope."""

    release: str
    acquire: str
    flag_store: str
    flag_load: str
    atomic: str
    wait_for_stores: str = "s_waitcnt vmcnt(0)"


CDNA3 = SystemScope(
    release=r"buffer_wbl2 sc0 sc1",
    acquire=r"buffer_inv sc0 sc1",
    flag_store=r"(global|flat)_store_dwordx2 .* sc0 sc1",
    flag_load=r"(global|flat)_load_dwordx2 .* sc0 sc1",
    atomic=r".* sc1",
)
SYSTEM_SCOPES = {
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
    "gfx1250": SystemScope(
        release=r"global_wb scope:SCOPE_SYS",
        acquire=r"global_inv scope:SCOPE_SYS",
        flag_store=r"(global|flat)_store_b64 .* scope:SCOPE_SYS",
        flag_load=r"(global|flat)_load_b64 .* scope:SCOPE_SYS",
        atomic=r".* scope:SCOPE_SYS",
        wait_for_stores="s_wait_storecnt 0x0",
    ),
}

WRITE_BACK = "buffer_wbl2|global_wb"
INVALIDATION = "buffer_inv|global_inv"

# Parts of the kernels' mangled names.
GEMM = "GemmTeams"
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


def memory_operations(code: list[str]) -> list[str]:
    return [line for line in code if re.match(r"(global|flat|buffer)_", line)]


def count_pairs(operations: list[str], first: str, second: str) -> int:
    return sum(
        1
        for before, after in zip(operations, operations[1:], strict=False)
        if re.fullmatch(first, before) and re.fullmatch(second, after)
    )


def waits_for_write_back(kernel: Kernel, write_back: int, scope: SystemScope) -> bool:
    """Whether Irida's own wait follows that instruction, before any write or branch does.

    The compiler's wait does not count, since some versions of LLVM drop it in some places.
    """
    for index in range(write_back + 1, len(kernel.code)):
        line = kernel.code[index]
        if line == scope.wait_for_stores and index in kernel.written_by_hand:
            return True
        if re.match(r"(global|flat|buffer)_(store|atomic)|s_c?branch|s_endpgm", line):
            break
    return False


def scope_problems(kernel: Kernel, target: str) -> list[str]:
    scope = SYSTEM_SCOPES[target]
    problems = []
    operations = memory_operations(kernel.code)
    # The first atomic of a team kernel is Kokkos's, which locks scratch memory within the device.
    atomics = [line for line in operations if "_atomic_" in line][1:]
    # Posting a failure is a claim by compare-and-swap that acquires, then a store that releases.
    # What is left over belongs to the flags.
    claims = count_pairs(operations, r"\w+_atomic_cmpswap_(x2|b64) .*", scope.acquire)
    releases = count_pairs(operations, scope.release, scope.flag_store)
    acquires = sum(1 for line in operations if re.fullmatch(scope.acquire, line))

    if kernel.is_any(RELEASES) and releases <= claims:
        problems.append("no flag is stored after a release at system scope")
    polls = any(re.fullmatch(scope.flag_load, line) for line in operations)
    if kernel.is_any(ACQUIRES) and (acquires <= claims or not polls):
        problems.append("no flag is polled and then acquired at system scope")
    write_backs = [i for i, line in enumerate(kernel.code) if re.match(WRITE_BACK, line)]
    if not all(waits_for_write_back(kernel, index, scope) for index in write_backs):
        problems.append("a release does not wait for its write-back explicitly")
    if ATOMICS in kernel.name and count_pairs(operations, scope.release, r"\w+_atomic_.*") < 10:
        problems.append("not all ten atomics release at system scope")
    # The teams of a parallel_reduce also take tickets among themselves, within the device.
    is_all_system = REDUCE not in kernel.name
    # So do those of a GEMM with the flags of its tiles.
    fences_are_system = is_all_system and GEMM not in kernel.name
    for line in operations:
        is_system = re.fullmatch(f"{scope.release}|{scope.acquire}", line)
        if fences_are_system and re.match(f"{WRITE_BACK}|{INVALIDATION}", line) and not is_system:
            problems.append(f"narrower than system scope: {line}")
    for line in atomics:
        if is_all_system and not re.fullmatch(scope.atomic, line):
            problems.append(f"narrower than system scope: {line}")
        if not re.match(r"\w+_atomic_(add|swap|cmpswap)(_x2|_[bu]32|_[bu]64)? ", line):
            problems.append(f"not an atomic that works on every link and memory: {line}")

    return problems
