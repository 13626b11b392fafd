"""Times kernels by the GPU's own clock, through JAX's profiler."""

import collections
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

# One entry for each kernel's name: its launches and its microseconds, in one call of the program.
KernelTimes = dict[str, dict[str, float]]

_PASSES, _CALLS = 2, 5
_FUSION = re.compile(r"^ *(?:ROOT )?%([\w.\-]+) = .*? fusion\(.*?calls=%([\w.\-]+)", re.MULTILINE)
_COMPUTATION = re.compile(r"^%([\w.\-]+) .*\{\n((?:.+\n)+?)\}", re.MULTILINE)
_LIBRARY_WORK = re.compile(r" (?:dot|scaled-dot|ragged-dot|convolution|sort|custom-call)\(")
_DEVICE_COPY = re.compile(r"memcpy.*d(?:2|to)d|memset", re.IGNORECASE)


def read(profile: Any, calls: int) -> KernelTimes:
    launches: collections.Counter[str] = collections.Counter()
    nanoseconds: dict[str, float] = collections.defaultdict(float)
    for plane in profile.planes:
        for line in plane.lines:
            # A device's other lines are derived from its streams, and would count each kernel again.
            if plane.name.startswith("/device:GPU:") and line.name.startswith("Stream"):
                for event in line.events:
                    launches[event.name] += 1
                    nanoseconds[event.name] += event.duration_ns
    return {name: {"launches": launches[name] / calls, "us": nanoseconds[name] / 1e3 / calls} for name in launches}


def _trace(program: Any, arguments: Any) -> KernelTimes:
    inputs = [arguments.fresh() for _ in range(_CALLS)]  # Copied beforehand, so that the trace is the program's alone.
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            for each in inputs:
                jax.block_until_ready(program(*each))
        (file,) = Path(folder).rglob("*.xplane.pb")
        return read(jax.profiler.ProfileData.from_file(str(file)), _CALLS)


def total_us(kernels: KernelTimes) -> float:
    return sum(each["us"] for each in kernels.values())


def kernel_times(programs: Sequence[Any], arguments: Any) -> list[list[KernelTimes]]:
    """Each program's traces, the fastest first. The order of running is ABBA, so that drift hits both alike."""
    traces: list[list[KernelTimes]] = [[] for _ in programs]
    turns = list(zip(programs, traces, strict=True))
    for _ in range(_PASSES):
        for program, own in turns:
            own.append(_trace(program, arguments))
        turns.reverse()
    return [sorted(each, key=total_us) for each in traces]


def fusible_us(kernels: KernelTimes, module: str, symbols: set[str]) -> float:
    """The time in the module's fusions without a matrix product or a sort, in its copies, and in these kernels."""
    bodies = dict(_COMPUTATION.findall(module))
    fusions = [name for name, body in _FUSION.findall(module) if not _LIBRARY_WORK.search(bodies[body])]
    # XLA names a kernel after its instruction, or after an equal one's.
    names = symbols | {re.sub(r"[.\-]", "_", each) for each in fusions}
    return sum(each["us"] for name, each in kernels.items() if name in names or _DEVICE_COPY.match(name))
