"""`compare`: what the pass does to one function's values, time and memory."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from ._compiling import CannotCompile, compile_unattached, has_gpu, jitted, lower_for_cuda, unoptimized_text
from ._devices import DEFAULT_DEVICE, DeviceName, Figures, compute_capability, figures_of
from ._hook import choose_device, describe, switched
from ._module_proto import name_of
from ._programs import Error, printable, run
from ._rewrite import Outcome, rewrite
from ._sides import Arguments, call_times_us, compile_both, largest_difference, peak_bytes


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A function without the pass and with it."""

    device: str
    measured: bool
    """If so, a time is the median of a whole call. If not, it is an estimate that leaves out library calls."""
    largest_difference: float | None
    """As a share of the largest value in its array; infinite for unequal integers or NaNs; None unless measured."""
    xla_time_us: float
    hlofuse_time_us: float
    xla_peak_bytes: int
    hlofuse_peak_bytes: int
    outcome: Outcome

    def __str__(self) -> str:
        basis = "Measured on" if self.measured else "Estimates, not measured, for"
        time = "a call" if self.measured else "without library calls"
        apart = self.largest_difference
        lines = [
            f"{basis} the {self.device}",
            f"Values   {'not compared' if apart is None else f'differ by at most {apart:.2g} of the largest'}",
            f"Time     {self.xla_time_us:.1f} us with XLA, {self.hlofuse_time_us:.1f} with hlofuse, {time}",
            f"Memory   {self.xla_peak_bytes / 1e6:.1f} MB with XLA, {self.hlofuse_peak_bytes / 1e6:.1f} with hlofuse",
            f"Pass     {self.outcome}",
        ]
        return printable("\n".join(lines))


def _measure(function: Any, arguments: Sequence[Any], device: Figures) -> Comparison:
    sides = compile_both(lambda: jitted(function).lower(*arguments).compile(), device)
    placed = Arguments(sides.xla, arguments)
    difference = largest_difference(sides.hlofuse(*placed.fresh()), sides.xla(*placed.fresh()))
    theirs, ours = call_times_us([sides.xla, sides.hlofuse], placed)
    peaks = peak_bytes(sides.xla), peak_bytes(sides.hlofuse)
    return Comparison(device["name"], True, difference, theirs, ours, *peaks, sides.outcome)


def _estimate(function: Any, arguments: Sequence[Any], name: DeviceName) -> Comparison:
    from jaxlib import _hlo

    device = figures_of(name)
    if not compute_capability(device):
        raise Error(f"hlofuse's kernels are for NVIDIA GPUs, and the {device['name']} is not one")

    def analysis(text: str, option: str) -> Any:
        return json.loads(run("hlofuse", "analyze", "-", "--format=json", f"--device={name}", option, stdin=text))

    lowered = lower_for_cuda(function, arguments)
    try:
        with switched(None):
            module = compile_unattached(lowered, device).hlo_modules()[0]
    except CannotCompile as error:
        plans = [analysis(unoptimized_text(lowered), f"--emitters={each}") for each in ("xla", "native")]
        old, new = (each["totals"] for each in plans)
        why = f"it did not run, so both sides are hlofuse's plans for the unoptimized module: {error}"
        outcome, times = Outcome(plans[0]["module"], reason=why), (old["time_us"], new["time_us"])
    else:
        original = module.as_serialized_hlo_module_proto()
        try:
            changed, outcome = rewrite(original, device)
        except Exception as error:  # As `enable` would take it.
            changed, outcome = None, Outcome(name_of(original), reason=describe(error))
        modules = module, _hlo.HloModule.from_serialized_hlo_module_proto(changed or original)
        old, new = (analysis(each.to_string(), "--stage=optimized")["totals"] for each in modules)
        times = (outcome.before or old)["time_us"], (outcome.after or old)["time_us"]
    return Comparison(device["name"], False, None, *times, old["peak_memory_bytes"], new["peak_memory_bytes"], outcome)


def compare(f: Any, /, *args: Any, device: DeviceName | None = None) -> Comparison:
    """Runs `f(*args)` on the GPU without the pass and with it, some tens or hundreds of times each.

    Donated arguments are copied, and so survive. Without a GPU, or where an argument is only a shape, nothing is run
    and the figures are estimates. `device` is as for `enable`; without a GPU its default is an H100 SXM.
    """
    import jax

    if not has_gpu():
        return _estimate(f, args, device or DEFAULT_DEVICE)
    if any(isinstance(each, jax.ShapeDtypeStruct) for each in jax.tree.leaves(args)):
        return _estimate(f, args, device or "auto")
    return _measure(f, args, choose_device(device))
