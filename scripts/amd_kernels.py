"""Reads the kernels from the assembly that clang writes for AMD GPUs."""

import re
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Kernel:
    name: str
    code: list[str]
    labels: dict[str, int]  # the index of the instruction that follows each
    written_by_hand: set[int]  # indices of the instructions that come from inline assembly
    resources: dict[str, int]

    def is_any(self, parts: tuple[str, ...]) -> bool:
        return any(part in self.name for part in parts)

    def successors(self, index: int) -> list[int]:
        """The instructions that can run next."""
        operation, _, operand = self.code[index].partition(" ")
        if operation == "s_endpgm":
            return []
        if operation == "s_branch":
            return [self.labels[operand]]
        if operation.startswith("s_cbranch"):
            return [index + 1, self.labels[operand]]
        if operation in ("s_setpc_b64", "s_add_pc_i64", "s_set_pc_i64"):
            # A branch that is too long for s_branch computes its target just before.
            nearby = " ".join(self.code[max(index - 5, 0) : index + 1])
            return [self.labels[label] for label in re.findall(r"\.LBB\w+", nearby)[-1:]]
        return [index + 1]


def read_kernel(name: str, lines: list[str], resources: dict[str, int]) -> Kernel:
    kernel = Kernel(name, [], {}, set(), resources)
    in_inline_assembly = False
    for line in lines:
        if "#ASM" in line:
            in_inline_assembly = "#ASMSTART" in line
        elif line.startswith(".LBB"):
            kernel.labels[line.split(":")[0]] = len(kernel.code)
        elif line.startswith("\t"):
            if in_inline_assembly:
                kernel.written_by_hand.add(len(kernel.code))
            kernel.code.append(" ".join(line.split(";")[0].split()))
    return kernel


def read_kernels(assembly: str, parts: tuple[str, ...]) -> list[Kernel]:
    """Those whose mangled names contain one of `parts`."""
    kernels = []
    for name, fields in re.findall(r"\n +\.name: +(_Z\S+)\n(.*?)\.wavefront_size", assembly, re.S):
        if all(part not in name for part in parts):
            continue
        start = assembly.index(f"\n{name}:")
        lines = assembly[start : assembly.index("\n.Lfunc_end", start)].splitlines()
        resources = {key: int(value) for key, value in re.findall(r"\.(\w+): +(\d+)\n", fields)}
        lds = re.compile(r"\.amdhsa_group_segment_fixed_size (\d+)").search(assembly, start)
        resources["lds_bytes"] = int(lds[1]) if lds else sys.maxsize
        kernels.append(read_kernel(name, lines, resources))
    return kernels
