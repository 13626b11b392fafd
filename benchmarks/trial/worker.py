"""Tries one program, both sides in this one process, and writes its record. `__main__.py` starts one for each."""

import argparse
import dataclasses
import json
import math
import os
import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import no_gpu
import profiles
from catalogue import PROGRAMS
from program import Program

from hlofuse import Error, _compiling, _devices, _hook, _programs, _rewrite, _sides

Record = dict[str, Any]
SIDES = ("xla", "hlofuse")
_PTX = re.compile(r'kernel_data = "((?:[^"\\]|\\.)*)"')


def assemble(module: str, figures: _devices.Figures) -> int:
    """Does to each distinct kernel what the driver would on loading it, since XLA passes PTX on unread."""

    def unescape(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if len(escape[1]) == 2 else {"n": "\n", "t": "\t"}.get(escape[1], escape[1])

    ptxas = (_programs.cuda_folder() or Path()) / "bin/ptxas"
    kernels = {re.sub(r"\\([0-9A-Fa-f]{2}|.)", unescape, each) for each in _PTX.findall(module)}
    if not kernels and _sides.PTX_CALL in module:
        raise Error("the kernels' PTX was not found in the compiled module")
    for ptx in kernels:
        command = [str(ptxas), f"-arch={figures['architecture']}", "-o", os.devnull, "/dev/stdin"]
        subprocess.run(command, input=ptx, text=True, check=True)
    return len(kernels)


def compile_sides(program: Program, place: Any, figures: _devices.Figures, record: Record) -> _sides.Sides:
    seconds = []

    def compile_it() -> Any:
        lowered, start = program.lower(place), time.perf_counter()
        compiled = lowered.compile()
        seconds.append(time.perf_counter() - start)
        return compiled

    sides = _sides.compile_both(compile_it, figures)
    record["outcome"] = dataclasses.asdict(sides.outcome)
    for side, compiled, spent in zip(SIDES, (sides.xla, sides.hlofuse), seconds, strict=True):
        record[side] = {"compile_s": spent, "peak_bytes": _sides.peak_bytes(compiled)}
    if not sides.outcome.before:
        raise Error(f"the pass did not plan it: {sides.outcome.reason}")
    return sides


def beside_estimates(kernels: list[Record], measured: profiles.KernelTimes) -> list[Record]:
    """A row for each symbol, which is all that a profile of a CUDA graph tells apart. Times are for one launch."""
    rows = []
    for symbol in dict.fromkeys(each["symbol"] for each in kernels):
        equal, seen = [each for each in kernels if each["symbol"] == symbol], measured.get(symbol)
        rows.append(
            {
                "symbol": symbol,
                "names": [each["name"] for each in equal],
                "emitter": equal[0]["emitter"],
                "bytes": equal[0]["bytes"],
                "estimated_us": equal[0]["time_us"],
                "measured_us": seen and seen["us"] / seen["launches"],
                "launches": seen and seen["launches"],
            }
        )
    return rows


def run_sides(program: Program, sides: _sides.Sides, seed: int, record: Record, save: Callable[[], None]) -> None:
    both = [sides.xla, sides.hlofuse]
    arguments = _sides.Arguments(sides.xla, program.draw(seed))
    expected = jax.device_get(sides.xla(*arguments.fresh()))
    if not all(math.isfinite(abs(each).max()) for each in jax.tree.leaves(expected)):
        raise Error("XLA's own results are not finite, so the program tests nothing")
    differences = [_sides.largest_difference(sides.hlofuse(*arguments.fresh()), expected)]
    for side, each in zip(SIDES, _sides.call_times_us(both, arguments), strict=True):
        record[side]["call_us"] = each
    # Again, now that it runs as a CUDA graph, in memory that earlier calls have left dirty.
    differences.append(_sides.largest_difference(sides.hlofuse(*arguments.fresh()), expected))
    worst = max(differences)
    record.update(largest_difference=worst if math.isfinite(worst) else None, values_agree=worst <= program.tolerance)
    save()  # The profiler is the likeliest thing to be refused on a borrowed machine.

    symbols = {each["symbol"] for each in sides.outcome.kernels}
    for side, compiled, traces in zip(SIDES, both, profiles.kernel_times(both, arguments), strict=True):
        record[side]["profile"] = traces[0]
        # A kernel that the profile lacks would pass for time saved.
        if _compiling.has_gpu() and (not traces[0] or side == "hlofuse" and not symbols <= traces[0].keys()):
            raise Error(f"the profile lacks kernels of {side}'s side")
        record[side].update(
            device_us=profiles.total_us(traces[0]),
            device_us_by_trace=[profiles.total_us(each) for each in traces],
            fusible_us=profiles.fusible_us(traces[0], compiled.as_text(), symbols),
        )
    record["kernels"] = beside_estimates(sides.outcome.kernels, record["hlofuse"]["profile"])


def rehearse_running(name: str, sides: _sides.Sides, seed: int) -> None:
    """Takes a small twin through the measuring code on the processor. Its figures say nothing of a GPU."""
    twin = PROGRAMS[name](True)
    compiled = twin.lower(jax.devices("cpu")[0]).compile()
    scrap: Record = {each: {} for each in SIDES}
    run_sides(twin, _sides.Sides(compiled, compiled, sides.outcome), seed, scrap, lambda: None)
    if not scrap["values_agree"]:
        raise Error("the program gives other values each time")


def attempt(options: argparse.Namespace, record: Record, save: Callable[[], None]) -> None:
    if options.rehearse:
        if missing := no_gpu.why_not():
            raise Error(missing)
        no_gpu.route_passes(_programs.cuda_folder())
        figures = _devices.figures_of(options.device or _devices.DEFAULT_DEVICE)
        place = _compiling.compile_only_devices(figures, 1)[0]
    elif _compiling.has_gpu():
        figures, place = _hook.choose_device(options.device), jax.devices()[0]
    else:
        raise Error("JAX finds no GPU; --rehearse needs none")

    program = PROGRAMS[options.name](options.small)
    if not _rewrite.jaxlib_keeps_donation():  # The pass would leave the program alone.
        program = dataclasses.replace(program, donated=())
    record.update(
        device=figures["name"], jax=jax.__version__, donates=bool(program.donated), tolerance=program.tolerance
    )
    sides = compile_sides(program, place, figures, record)
    save()
    if options.rehearse:
        record["kernels"] = beside_estimates(sides.outcome.kernels, {})
        record["kernels_assembled"] = assemble(sides.hlofuse.as_text(), figures)
        rehearse_running(options.name, sides, options.seed)
    else:
        run_sides(program, sides, options.seed, record, save)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=PROGRAMS)
    parser.add_argument("record", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--device")
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    jax.config.update("jax_enable_compilation_cache", False)  # A cached program does not go through the pass.
    record: Record = {}

    def save() -> None:
        draft = options.record.with_suffix(".draft")  # This process may be killed at any time.
        draft.write_text(json.dumps(record))
        draft.replace(options.record)

    try:
        attempt(options, record, save)
    except Error as error:
        raise SystemExit(str(error)) from None
    finally:
        save()


if __name__ == "__main__":
    main()
