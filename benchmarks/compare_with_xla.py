#!/usr/bin/env python3
"""Compares hlofuse with XLA:GPU's fusion pipeline on a folder of pre-fusion modules, and prints a Markdown table.

Needs jaxlib's CUDA plugin (see docs/xla-integration.md), but no GPU.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "examples"))

import xla_gpu  # noqa: E402

FUSION_PIPELINE_ONLY: xla_gpu.XlaFlags = {"xla_enable_hlo_passes_only": "fusion", "xla_gpu_autotune_level": 0}
# Compiled first, so that XLA's one-time setup is not counted as fusion.
WARM_UP_MODULE = """
HloModule warm_up
ENTRY main {
  x = f32[32]{0} parameter(0)
  square = f32[32]{0} multiply(x, x)
  ROOT sum = f32[32]{0} add(square, x)
}
"""
WARMED_UP = "compare_with_xla: warmed up"

# What XLA's hlo_pass_pipeline.cc logs at verbosity 1.
PIPELINE_START = re.compile(r"\] Running HLO pass pipeline on module \S+: (.*)")
PASS_START = re.compile(r"\] +HLO pass \S")
PASS_END = re.compile(r"\] HLO pass: .* time: .*?\((\d+) us\)")

# Each plan column's key in the totals of `hlofuse analyze`, its heading, and the divisor and format that give its unit.
PLAN_COLUMNS = (
    ("launches", "Launches", 1, ",.0f"),
    ("bytes", "MB moved", 1e6, ",.2f"),
    ("time_us", "Estimated µs", 1, ",.1f"),
    ("peak_memory_bytes", "Peak MB", 1e6, ",.2f"),
)


@dataclass(frozen=True)
class Outcome:
    fusion_ms: float
    totals: dict[str, float]


def compile_and_log(module: Path, flags: xla_gpu.XlaFlags, log_descriptor: int) -> None:
    """The child process. XLA reads its logging settings when it is loaded, so the parent must never load it."""
    os.dup2(log_descriptor, 2)
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="0", TF_CPP_VMODULE="hlo_pass_pipeline=1")
    xla_gpu.compile_hlo(WARM_UP_MODULE, FUSION_PIPELINE_ONLY)
    print(WARMED_UP, file=sys.stderr, flush=True)
    xla_gpu.compile_hlo(module.read_text(), {**FUSION_PIPELINE_ONLY, **flags})


def read_fusion_ms(log: Iterable[str]) -> float:
    """Reads XLA's log until its fusion pipeline has ended, and adds up the times of that pipeline's passes."""
    last_lines: deque[str] = deque(maxlen=3)
    warmed_up = in_fusion = False
    pass_times_us = []
    open_passes = 0  # A pass may run a pipeline of its own, whose time it already includes.
    for line in log:
        last_lines.append(line)
        if not warmed_up:
            warmed_up = line.startswith(WARMED_UP)
        elif (pipeline := PIPELINE_START.search(line)) and not in_fusion:
            in_fusion = pipeline[1] == "fusion"
        elif in_fusion and PASS_START.search(line):
            open_passes += 1
        elif in_fusion and (finished := PASS_END.search(line)):
            open_passes -= 1
            if open_passes == 0:
                pass_times_us.append(int(finished[1]))
        elif pipeline and open_passes == 0 and pass_times_us:
            return sum(pass_times_us) / 1000
    raise xla_gpu.XlaError(f"XLA did not get through its fusion pipeline:\n{''.join(last_lines).rstrip()}")


def run_xla_fusion(module: Path, flags: xla_gpu.XlaFlags) -> float:
    """Runs XLA's fusion pipeline in a child process, and returns the milliseconds that it took."""
    reader, writer = os.pipe()
    child = multiprocessing.get_context("fork").Process(target=compile_and_log, args=(module, flags, writer))
    child.start()
    os.close(writer)
    with open(reader, errors="replace") as log:
        try:
            return read_fusion_ms(log)
        finally:
            child.kill()  # PJRT cannot stop after a pass, and generating code takes far longer than fusion.
            child.join()


def score(hlofuse: Path, fused: Path) -> dict[str, float]:
    report = subprocess.check_output([hlofuse, "analyze", fused, "--stage", "optimized", "--format", "json"])
    return dict(json.loads(report)["totals"])


def measure_xla(module: Path, hlofuse: Path, repeats: int) -> Outcome:
    fusion_ms = min(run_xla_fusion(module, {}) for _ in range(repeats))
    # XLA counts a dump as part of the pass before it, so the plan comes from a run of its own.
    with tempfile.TemporaryDirectory() as dumps:
        dump_flags = {"xla_dump_hlo_pipeline_re": "^fusion$", "xla_dump_hlo_pass_re": "pipeline-end"}
        run_xla_fusion(module, {"xla_dump_to": dumps, **dump_flags})
        return Outcome(fusion_ms, score(hlofuse, xla_gpu.find_dump(Path(dumps), "before_pipeline-end.txt")))


def measure_hlofuse(module: Path, hlofuse: Path, repeats: int) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        fused, stats = Path(scratch, "fused.hlo"), Path(scratch, "stats.json")
        times_ms = []
        for _ in range(repeats):
            subprocess.check_call([hlofuse, "fuse", module, "-o", fused, "--stats", stats])
            times_ms.append(json.loads(stats.read_text())["fusion_ms"])
        return Outcome(min(times_ms), score(hlofuse, fused))


def ratios(ours: Outcome, xla: Outcome) -> list[float | None]:
    """The speedup, then ours over XLA's for each plan column. None where a zero leaves no ratio to average."""
    pairs = [(xla.fusion_ms, ours.fusion_ms), *((ours.totals[key], xla.totals[key]) for key, *_ in PLAN_COLUMNS)]
    return [above / below if above and below else None for above, below in pairs]


def geometric_mean(column: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in column if ratio is not None]
    return statistics.geometric_mean(known) if known else None


def format_ratios(row: Sequence[float | None]) -> list[str]:
    formats = ["{:.1f}x", *["{:.3f}"] * len(PLAN_COLUMNS)]
    return ["n/a" if row[index] is None else form.format(row[index]) for index, form in enumerate(formats)]


def module_cells(ours: Outcome, xla: Outcome) -> list[str]:
    speedup, *plan_ratios = format_ratios(ratios(ours, xla))
    cells = [f"{xla.fusion_ms:,.2f}", f"{ours.fusion_ms:,.2f}", speedup]
    for index, (key, _, unit, form) in enumerate(PLAN_COLUMNS):
        cells.append(f"{ours.totals[key] / unit:{form}} / {xla.totals[key] / unit:{form}} = {plan_ratios[index]}")
    return cells


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def compare(modules: Sequence[Path], hlofuse: Path, repeats: int) -> None:
    headings = ["XLA ms", "hlofuse ms", "Speedup", *(heading for _, heading, *_ in PLAN_COLUMNS)]
    print_row("Module", *headings)
    print_row("---", *["---:"] * len(headings))
    rows = []
    for module in modules:
        ours, xla = measure_hlofuse(module, hlofuse, repeats), measure_xla(module, hlofuse, repeats)
        rows.append(ratios(ours, xla))
        print_row(module.stem, *module_cells(ours, xla))
    means = [geometric_mean(column) for column in zip(*rows, strict=True)]
    print_row("Geometric mean", "", "", *format_ratios(means))
    print(f"\nFusion times are measured: the best of {repeats} on {os.cpu_count()} cores.")
    print("The last four columns read hlofuse / XLA = ratio. They are estimates by hlofuse's model of an H100 SXM,")
    print("not measured on a GPU.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the pre-fusion modules, as .hlo files")
    parser.add_argument("--hlofuse", type=Path, default=ROOT / "build/bin/hlofuse", help="default: build/bin/hlofuse")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each side; default: 3")
    arguments = parser.parse_args()
    modules = sorted(arguments.folder.glob("*.hlo"))
    if not modules:
        parser.error(f"no .hlo files in {arguments.folder}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    try:
        xla_gpu.find_plugin()
        compare(modules, arguments.hlofuse.absolute(), arguments.repeats)
    except (xla_gpu.XlaError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
