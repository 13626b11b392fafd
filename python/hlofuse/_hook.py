"""Turns the pass on and off. It is registered with JAX once, and reads the switch at each compile."""

import collections
import contextlib
import functools
import hashlib
import json
import sys
import threading
import warnings
from collections.abc import Callable, Iterator

from . import _module_proto
from ._devices import DeviceName, Figures, compute_capability, figures_of
from ._programs import Error, Refusal, printable, program_path
from ._rewrite import Outcome, rewrite

_PLATFORMS = ("gpu", "cuda")  # The CUDA client's name in JAX 0.10, and in 0.11.
_OUTCOMES_KEPT = 1000

# XLA compiles on several threads. The lock is never held while a module is rewritten.
_lock = threading.RLock()
_device: Figures | None = None  # None while the pass is off.
_is_registered = False
_outcomes: collections.deque[Outcome] = collections.deque(maxlen=_OUTCOMES_KEPT)
_causes_told: set[str] = set()


def _warn(message: str) -> None:
    message = printable(f"hlofuse {message}")
    try:
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    except RuntimeWarning:  # Under `-W error`, which must not fail a compile that XLA can finish.
        print(message, file=sys.stderr)


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _transform(module: bytes) -> bytes | None:
    device, name = _device, "a module"
    if device is None:
        return None
    try:
        name = _module_proto.name_of(module)
        changed, outcome = rewrite(module, device)
    except Exception as error:  # Whatever escapes here fails the user's compile.
        changed, outcome = None, Outcome(name, reason=describe(error))
        with _lock:
            is_new = outcome.reason not in _causes_told
            _causes_told.add(outcome.reason)
        if is_new:
            _warn(f"left {name} as XLA compiled it: {outcome.reason}")
    else:
        if not outcome.before and not name.startswith("jit_"):  # The autotuner's candidates would bury the rest.
            return None
    with _lock:
        _outcomes.append(outcome)
    return changed


@functools.cache
def _emitter_digest() -> str:
    """Stands for our version, and also tells apart two builds of one version."""
    try:
        return hashlib.sha256(program_path("hlofuse-emit").read_bytes()).hexdigest()
    except OSError:
        return "missing"  # The pass then changes nothing, and says so.


class _CacheKeyHook:
    """Keeps programs with our kernels apart from those without, in JAX's cache on disk."""

    def __init__(self, earlier: Callable[[], str]) -> None:
        self._earlier = earlier

    def __call__(self) -> str:
        device = _device
        return self._earlier() + (f"hlofuse {_emitter_digest()} {json.dumps(device)}" if device else "")


def _register() -> None:
    global _is_registered
    import jax.extend.xla
    from jax._src import cache_key

    if not isinstance(cache_key.custom_hook, _CacheKeyHook):
        cache_key.custom_hook = _CacheKeyHook(cache_key.custom_hook)
    # It is never cleared again: JAX 0.10 looks for the client under a name that it does not have.
    if not _is_registered:
        stage = jax.extend.xla.PipelineStage.POST_SCHEDULER
        jax.extend.xla.register_hlo_module_transformation(_transform, name="hlofuse", stage=stage, platforms=_PLATFORMS)
        _is_registered = True


def _switch(device: Figures | None) -> None:
    global _device
    with _lock:
        if device is not None:
            _register()
        if device != _device:
            import jax

            _device = device
            _causes_told.clear()
            jax.clear_caches()  # JAX would go on using what it compiled before.


@contextlib.contextmanager
def switched(device: Figures | None) -> Iterator[None]:
    """The pass is on for this device, or off for None, and afterwards as it was."""
    earlier = _device
    try:
        _switch(device)
        yield
    finally:
        _switch(earlier)


class _BadDevice(Error):
    """The caller's mistake, where every other failure to turn the pass on is only warned of."""


def choose_device(device: DeviceName | None) -> Figures:
    """The device to write kernels for, which the attached GPU, if there is one, must be able to run."""
    if device is None or device == "auto":
        chosen = figures_of("auto")
        if not compute_capability(chosen):
            raise Error(f"its kernels are for NVIDIA GPUs, and this machine has the {chosen['name']}")
        return chosen
    try:
        chosen = figures_of(device)
    except Refusal as error:
        raise _BadDevice(error) from None
    if not compute_capability(chosen):
        raise _BadDevice(f"hlofuse's kernels are for NVIDIA GPUs, and the {chosen['name']} is not one")
    with contextlib.suppress(Refusal):  # No GPU is attached.
        attached = figures_of("auto")
        if compute_capability(attached) < compute_capability(chosen):
            raise Error(f"this machine's {attached['name']} cannot run kernels for the {chosen['name']}")
        # A later GPU may have less shared memory than an earlier one.
        room = "shared_memory_per_block_opt_in_bytes"
        chosen[room] = min(chosen[room], attached[room])
    return chosen


def enable(device: DeviceName | None = None) -> None:
    """Puts hlofuse's kernels in every program that JAX compiles for an NVIDIA GPU from now on. Experimental.

    `device` is a name from `hlofuse devices` or a target config file, and by default the first attached GPU. A wrong
    one raises Error. Any other failure, now or in a compile, is a warning and leaves XLA's kernels in place.

    Call it after `jax.distributed.initialize()`, since it may start JAX's backends.
    """
    try:
        _switch(choose_device(device))
    except _BadDevice as error:
        raise Error(*error.args) from None
    except Exception as error:
        _warn(f"was not enabled: {describe(error)}")


def disable() -> None:
    """Leaves later compiles to XLA. A `Compiled` that already has hlofuse's kernels keeps them."""
    _switch(None)


@contextlib.contextmanager
def enabled(device: DeviceName | None = None) -> Iterator[None]:
    """Enables the pass, on all threads, for a `with` block."""
    with switched(_device):
        enable(device)
        yield


def outcomes() -> list[Outcome]:
    """What the pass did to each of the last 1,000 modules that it saw, oldest first. Empty if it has never run."""
    with _lock:
        return list(_outcomes)
