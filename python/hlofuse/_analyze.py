"""`analyze`: gets a module out of whatever the user holds, and reports on it."""

import os
from pathlib import Path
from typing import Any

from ._compiling import CannotCompile, compile_unattached, has_gpu, jitted, lower_for_cuda, unoptimized_text
from ._devices import DEFAULT_DEVICE, DeviceName, figures_of
from ._files import converted
from ._hook import switched
from ._programs import Error
from ._report import Input, Report, TracePath

_FUNCTION = "<function>"


def _read(path: str) -> Input:
    if os.path.isdir(path):
        return Input(path)
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise Error(f"cannot read {path[:200]!r}: {error.strerror}") from None
    text = converted(data, path)
    return Input(path, data if text is None else text.encode())


def _of_compiled(text: str, device: DeviceName, *notes: str) -> Report:
    return Report(Input(_FUNCTION, text.encode(), is_compiled=True), [f"--device={os.fspath(device)}"], notes)


def _of_lowered(lowered: Any, device: DeviceName) -> Report:
    figures = figures_of(device)
    try:
        executable = compile_unattached(lowered, figures)
    except CannotCompile as error:
        note = f"These kernels are hlofuse's plan for the unoptimized module, and not XLA's: {error}."
        return Report(Input(_FUNCTION, unoptimized_text(lowered).encode()), [f"--device={os.fspath(device)}"], [note])
    return _of_compiled(executable.hlo_modules()[0].to_string(), device)


def _of_jax_object(subject: Any, arguments: tuple[Any, ...], device: DeviceName | None) -> Report:
    import jax

    if isinstance(subject, jax.stages.Compiled | jax.stages.Lowered) and arguments:
        raise TypeError(f"a {type(subject).__name__} already has its arguments")
    if isinstance(subject, jax.stages.Compiled):
        shardings = jax.tree.leaves((subject.input_shardings, subject.output_shardings))
        if others := {each.platform for sharding in shardings for each in sharding.device_set} & {"cpu", "tpu"}:
            raise Error(f"this was compiled for a {others.pop().upper()}; pass the function or its Lowered instead")
        return _of_compiled(subject.as_text(), device or ("auto" if has_gpu() else DEFAULT_DEVICE))

    is_lowered = isinstance(subject, jax.stages.Lowered)
    with switched(None):  # The report explains XLA's kernels; `outcomes` tells of ours.
        if device in (None, "auto") and has_gpu():
            return _of_compiled(
                (subject if is_lowered else jitted(subject).lower(*arguments)).compile().as_text(), "auto"
            )
        return _of_lowered(subject if is_lowered else lower_for_cuda(subject, arguments), device or DEFAULT_DEVICE)


def analyze(
    f: Any, /, *args: Any, device: DeviceName | None = None, module: str | None = None, profile: TracePath | None = None
) -> Report:
    """Compiles `f(*args)` for a GPU, and reports on XLA's kernels. Nothing is run, so shapes will do as arguments.

    `f` may also be a `Lowered`, a `Compiled`, or the path of HLO text, an HLO proto, StableHLO or a folder that XLA
    dumped to, of whose modules `module` picks one by a part of its name.

    `device` is a name from `hlofuse devices` or a target config file. It need not be attached. The default is the GPU
    that JAX uses or that a dump names, and otherwise an H100 SXM.

    `profile` is the folder that `jax.profiler.trace` wrote while this program ran, or a `.trace.json.gz` in it.
    """
    if not isinstance(f, str | os.PathLike):
        if module is not None:
            raise TypeError("`module` picks from a dump folder")
        report = _of_jax_object(f, args, device)
        return report if profile is None else report.with_profile(profile)
    if args:
        raise TypeError("a file takes no arguments")
    given = {"device": device, "module": module}
    options = [f"--{name}={os.fspath(value)}" for name, value in given.items() if value]
    return Report(_read(os.fspath(f)), options, profile=profile)
