#!/usr/bin/env python3
"""Plots the JSON of Irida's benchmarks: a panel for each test, or for each GEMM shape."""

import argparse
import json
import math
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Table = dict[str, Any]

COLUMNS = 4
OURS = "#0072b2"
BASELINE_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#555555")


def format_bytes(size: float, _position: object = None) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:g} {unit}"
        size /= 1024
    return f"{size:g} GiB"


def variant_of(table: Table) -> str:
    first = table["rows"][0]
    words = (table["caption"], first.get("type"), first.get("redop"))
    return ", ".join(word for word in words if word not in (None, "none"))


def label_sizes(axes: Axes, rows: list[dict[str, Any]]) -> None:
    """Names each size by its cube or its particles if it has those, and otherwise marks bytes."""
    sizes = [row["size"] for row in rows]
    if "edge" in rows[0]:
        axes.set_xticks(sizes, [f"{row['edge']}³" for row in rows])
        axes.set_xlabel("cells")
    elif "particles" in rows[0]:
        axes.set_xticks(sizes, [str(row["particles"]) for row in rows])
        axes.set_xlabel("particles on each rank")
    else:
        ticks = [2**k for k in range(0, 50, 5) if min(sizes) <= 2**k <= max(sizes)]
        axes.set_xticks(ticks or sizes)
        axes.xaxis.set_major_formatter(format_bytes)


def draw(axes: Axes, table: Table, title: str) -> None:
    rows = table["rows"]
    baselines = [key for key in rows[0] if f"vs_{key}" in rows[0]]
    lines = [("time", "Irida", OURS)]
    lines += [
        (baseline, baseline, BASELINE_COLOURS[i % len(BASELINE_COLOURS)])
        for i, baseline in enumerate(baselines)
    ]
    for key, label, colour in lines:
        points = [(row["size"], row[key]) for row in rows if row[key] is not None]
        if points:
            axes.plot(*zip(*points, strict=True), marker=".", label=label, color=colour)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    label_sizes(axes, rows)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_ylabel("time (µs)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def draw_gemm(axes: Axes, table: Table, title: str) -> None:
    rows = table["rows"]
    first = rows[0]
    baselines = [key.removeprefix("vs_") for key in first if key.startswith("vs_") and first[key]]
    names = [row["overlap"] for row in rows] + baselines
    rates = [row["tflops"] for row in rows]
    rates += [first["tflops"] / first[f"vs_{baseline}"] for baseline in baselines]
    bars = axes.barh(
        names, rates, color=[OURS] * len(rows) + list(BASELINE_COLOURS[: len(baselines)])
    )
    axes.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
    axes.invert_yaxis()
    axes.margins(x=0.2)
    axes.tick_params(labelsize=8)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_xlabel("TFLOP/s")


def panels_of(report: dict[str, Any]) -> list[tuple[Table, str]]:
    tables = [table for table in report["tables"] if table["rows"]]
    names = [table["name"] for table in tables]
    panels = []
    for table in tables:
        name = table["name"]
        if "overlap" in table["rows"][0]:
            for shape, rows in groupby(table["rows"], "{0[type]} {0[m]}×{0[n]}×{0[k]}".format):
                panels.append(({"rows": list(rows)}, f"{name}\n{shape}"))
        elif table["rows"][0].get("size", 0) > 0:
            panels.append(
                (table, f"{name}\n{variant_of(table)}" if names.count(name) > 1 else name)
            )
    return panels


def plot(report: dict[str, Any], title: str | None) -> Figure:
    panels = panels_of(report)
    if not panels:
        raise ValueError("it has no table with sizes")
    columns = min(len(panels), COLUMNS)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(3.6 * columns, 6), 2.9 * rows + 0.4), layout="constrained")
    for index, (table, panel_title) in enumerate(panels, start=1):
        painter = draw_gemm if "overlap" in table["rows"][0] else draw
        painter(figure.add_subplot(rows, columns, index), table, panel_title)
    default = f"{report['ranks']} ranks, {report['memory_space']} memory, {report['mpi']}"
    figure.suptitle(title or default, parse_math=False)
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="what a benchmark wrote with --json")
    parser.add_argument("picture", type=Path, help="the file to write: .png, .svg or .pdf")
    parser.add_argument("--title", help="the heading, such as the hardware")
    arguments = parser.parse_args()
    try:
        figure = plot(json.loads(arguments.json.read_text(encoding="utf-8")), arguments.title)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot plot {arguments.json} as a benchmark's JSON: {error}")
    try:
        figure.savefig(arguments.picture, dpi=90)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {arguments.picture}: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
