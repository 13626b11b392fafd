"""One function compiled twice, without the pass and with it, and how the two are run and compared."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from ._devices import Figures
from ._hook import outcomes, switched
from ._programs import Error
from ._rewrite import Outcome

PTX_CALL = 'custom_call_target="__gpu$xla.gpu.ptx"'

_WARM_UP_ROUNDS = 3  # XLA records a CUDA graph in a program's first calls.
_LEAST_ROUNDS, _MOST_ROUNDS, _TIMING_S = 10, 200, 1.0


@dataclasses.dataclass(frozen=True)
class Sides:
    xla: Any
    hlofuse: Any
    outcome: Outcome


def compile_both(compile_it: Callable[[], Any], device: Figures) -> Sides:
    """`compile_it` must lower afresh, since a Lowered remembers its executable, and return a Compiled."""
    with switched(None):
        theirs = compile_it()
    earlier = outcomes()
    with switched(device):
        ours = compile_it()
    known, text = {id(each) for each in earlier}, ours.as_text()
    name = text.partition(",")[0].removeprefix("HloModule ")
    seen = [each for each in outcomes() if id(each) not in known and each.module == name]
    if PTX_CALL in theirs.as_text():
        raise Error("the side without the pass has PTX kernels too, so the two cannot be told apart")
    if seen and seen[-1].changed and PTX_CALL not in text:
        raise Error("the pass wrote kernels, but the compiled program has none of them")
    if seen or PTX_CALL in text:
        return Sides(theirs, ours, seen[-1] if seen else Outcome(name, changed=True))
    return Sides(theirs, ours, Outcome(name, reason="it came from JAX's cache on disk, or JAX did not call the pass"))


def peak_bytes(compiled: Any) -> int:
    """What XLA allocates on each device for one call."""
    sizes = compiled.memory_analysis()
    held = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    return int(held - sizes.alias_size_in_bytes)


class Arguments:
    """A program's arguments on its devices, of which a call gets copies where it would use them up."""

    def __init__(self, compiled: Any, arguments: Sequence[Any]) -> None:
        import jax

        self._facts = compiled.args_info[0]
        if len(self._facts) != len(arguments):
            raise Error("bind static arguments first, as in jax.jit(functools.partial(f, size=8))")
        self._placed = jax.device_put(tuple(arguments), compiled.input_shardings[0])

    def fresh(self) -> Any:
        import jax

        copies = jax.tree.map(lambda each, facts: each.copy() if facts.donated else each, self._placed, self._facts)
        return jax.block_until_ready(copies)


def _array_difference(actual: Any, expected: Any) -> float:
    import jax
    import numpy as np

    if jax.dtypes.issubdtype(expected.dtype, jax.dtypes.prng_key):
        actual, expected = jax.random.key_data(actual), jax.random.key_data(expected)
    actual, expected = np.asarray(actual), np.asarray(expected)
    if not jax.dtypes.issubdtype(expected.dtype, np.inexact):
        return 0.0 if np.array_equal(actual, expected) else math.inf
    if expected.dtype.itemsize < 4:
        actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    finite = np.isfinite(expected) & np.isfinite(actual)
    if not finite.all():
        if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
            return math.inf
        actual, expected = actual[finite], expected[finite]
    apart, largest = float(np.abs(actual - expected).max(initial=0)), float(np.abs(expected).max(initial=0))
    return apart / largest if largest else (math.inf if apart else 0.0)


def largest_difference(actual: Any, expected: Any) -> float:
    """Over all arrays, as a share of the array's largest value. Unequal integers, NaNs or infinities give infinity."""
    import jax

    return max(jax.tree.leaves(jax.tree.map(_array_difference, actual, expected)), default=0.0)


def call_times_us(programs: Sequence[Any], arguments: Arguments) -> list[float]:
    """The median time of a call from Python. The programs take turns, in changing order, so that drift hits all."""
    import jax

    samples: list[list[float]] = [[] for _ in programs]
    turns, end = list(zip(programs, samples, strict=True)), math.inf
    for number in range(-_WARM_UP_ROUNDS, _MOST_ROUNDS):
        if number == 0:
            end = time.perf_counter() + _TIMING_S
        if number >= _LEAST_ROUNDS and time.perf_counter() > end:
            break
        turns.reverse()
        for program, times in turns:
            inputs = arguments.fresh()
            start = time.perf_counter()
            results = jax.block_until_ready(program(*inputs))
            times.append((time.perf_counter() - start) * 1e6)
            del results  # Freed off the clock.
    return [statistics.median(each[_WARM_UP_ROUNDS:]) for each in samples]
