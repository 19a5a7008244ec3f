#!/usr/bin/env python3
"""Plots the JSON of Irida's benchmarks: a panel for each test, with time against size."""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Table = dict[str, Any]

COLUMNS = 4
PEER_COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#555555")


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


def draw(axes: Axes, table: Table, title: str) -> None:
    rows = table["rows"]
    peers = [key.removeprefix("vs_") for key in rows[0] if key.startswith("vs_")]
    lines = [("time", "Irida", "#0072b2")]
    lines += [(peer, peer, PEER_COLOURS[i % len(PEER_COLOURS)]) for i, peer in enumerate(peers)]
    for key, label, colour in lines:
        points = [(row["size"], row[key]) for row in rows if row[key] is not None]
        if points:
            axes.plot(*zip(*points, strict=True), marker=".", label=label, color=colour)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    sizes = [row["size"] for row in rows]
    axes.set_xticks([2**k for k in range(0, 50, 5) if min(sizes) <= 2**k <= max(sizes)] or sizes)
    axes.xaxis.set_major_formatter(format_bytes)
    axes.set_title(title, fontsize=10, parse_math=False)
    axes.set_ylabel("time (µs)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def plot(report: dict[str, Any], title: str | None) -> Figure:
    tables = [t for t in report["tables"] if t["rows"] and t["rows"][0]["size"] > 0]
    if not tables:
        raise ValueError("it has no table with sizes")
    names = [table["name"] for table in tables]
    columns = min(len(tables), COLUMNS)
    rows = math.ceil(len(tables) / columns)
    figure = Figure(figsize=(max(3.6 * columns, 6), 2.9 * rows + 0.4), layout="constrained")
    for index, table in enumerate(tables, start=1):
        name = table["name"]
        panel_title = name if names.count(name) == 1 else f"{name}\n{variant_of(table)}"
        draw(figure.add_subplot(rows, columns, index), table, panel_title)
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
