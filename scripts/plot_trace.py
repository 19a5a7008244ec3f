#!/usr/bin/env python3
"""Draws a trace from IRIDA_TRACE: a row for each team, and a panel for each rank."""

import argparse
import json
import sys
from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch

Span = dict[str, Any]

# Later ones are drawn on top, as a wait lies inside a transfer.
COLOURS = {"other": "#009e73", "compute": "#0072b2", "transfer": "#e69f00", "wait": "#cccccc"}


def spans_of(events: list[Span], call: str | None) -> list[Span]:
    """The teams' spans; with `call`, those from the last call of that name to the next call."""
    spans = [event for event in events if event["ph"] == "X"]
    calls = [span for span in spans if span["args"]["team"] < 0]
    spans = [span for span in spans if span["args"]["team"] >= 0]
    if call is None:
        return spans
    kept = []
    for rank in {span["pid"] for span in calls}:
        own = [span for span in calls if span["pid"] == rank]
        last = max((s for s in own if s["name"] == call), key=itemgetter("ts"), default=None)
        if last is None:
            continue
        later = [span["ts"] for span in own if span["ts"] > last["ts"] + last["dur"]]
        end = min(later, default=float("inf"))
        kept += [span for span in spans if span["pid"] == rank and last["ts"] <= span["ts"] < end]
    return kept


def plot(spans: list[Span], title: str | None) -> Figure:
    if not spans:
        raise ValueError("it has no such spans")
    origin = min(span["ts"] for span in spans)
    ranks = sorted({span["pid"] for span in spans})
    figure = Figure(figsize=(10, 2.4 * len(ranks) + 0.8), layout="constrained")
    panels = figure.subplots(len(ranks), sharex=True, squeeze=False)[:, 0]
    bars = defaultdict(list)
    for span in spans:
        kind = span["name"] if span["name"] in COLOURS else "other"
        key = (list(COLOURS).index(kind), ranks.index(span["pid"]), span["args"]["team"])
        bars[key].append(((span["ts"] - origin) / 1000, span["dur"] / 1000))
    for (kind_index, panel, team), times in sorted(bars.items()):
        colour = list(COLOURS.values())[kind_index]
        panels[panel].broken_barh(times, (team - 0.45, 0.9), facecolors=colour)
    for axes, rank in zip(panels, ranks, strict=True):
        axes.set_ylabel(f"teams of rank {rank}")
        axes.yaxis.get_major_locator().set_params(integer=True)
    panels[-1].set_xlabel("time (ms)")
    shown = [list(COLOURS)[index] for index in sorted({key[0] for key in bars})]
    handles = [Patch(color=COLOURS[kind], label=kind) for kind in shown]
    panels[0].legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path, help="the file that IRIDA_TRACE named")
    parser.add_argument("picture", type=Path, help="the file to write: .png, .svg or .pdf")
    parser.add_argument("--call", help="draw only the last such call, as in Irida::all_reduce")
    parser.add_argument("--title", help="the heading")
    arguments = parser.parse_args()
    try:
        events = json.loads(arguments.trace.read_text(encoding="utf-8"))
        figure = plot(spans_of(events, arguments.call), arguments.title)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot draw {arguments.trace} as a trace: {error}")
    try:
        figure.savefig(arguments.picture, dpi=90)
    except (OSError, ValueError) as error:
        parser.error(f"cannot write {arguments.picture}: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
