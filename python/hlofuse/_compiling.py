"""Has XLA compile a function for an NVIDIA GPU, attached or not."""

import importlib.metadata
import os
import threading
from collections.abc import Sequence
from typing import Any

from ._devices import Figures, compute_capability, target_config
from ._programs import Error, cuda_folder

_SKIP_DRIVER_CHECK = "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"
_plugin_lock = threading.Lock()


class CannotCompile(Error):
    """The function is sound, but only its unoptimized module is to be had."""


def has_gpu() -> bool:
    import jax

    return jax.default_backend() in ("gpu", "cuda")


def jitted(function: Any) -> Any:
    import jax

    return function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)


def lower_for_cuda(function: Any, arguments: Sequence[Any]) -> Any:
    return jitted(function).trace(*arguments).lower(lowering_platforms=("cuda",))


def unoptimized_text(lowered: Any) -> str:
    return str(lowered.as_text(dialect="hlo", debug_info=True))


def _start_plugin_without_driver() -> None:
    """The plugin checks the driver before it tells JAX of itself, though compiling needs none."""
    plugins = [each for each in importlib.metadata.entry_points(group="jax_plugins") if "cuda" in each.name]
    if not plugins:
        raise CannotCompile("JAX's CUDA plugin is not installed")
    was_set = _SKIP_DRIVER_CHECK in os.environ
    os.environ.setdefault(_SKIP_DRIVER_CHECK, "1")
    try:
        plugins[0].load().initialize()
    finally:
        if not was_set:
            del os.environ[_SKIP_DRIVER_CHECK]


def compile_only_devices(device: Figures, count: int) -> list[Any]:
    from jax.experimental import topologies

    if not compute_capability(device):
        raise CannotCompile(f"the {device['name']} is not attached, and only NVIDIA's GPUs are compiled for unattached")
    options = {"target_config": target_config(device), "topology": f"1x1x{count}"}
    with _plugin_lock:
        try:
            return list(topologies.get_topology_desc("gpu", "cuda", **options).devices)
        except NotImplementedError:
            _start_plugin_without_driver()
            return list(topologies.get_topology_desc("gpu", "cuda", **options).devices)


def compile_unattached(lowered: Any, device: Figures) -> Any:
    """jaxlib's executable, which cannot be run. It goes by the StableHLO, so the arguments may lie on any devices."""
    import numpy as np
    from jax.extend.backend import get_compile_options
    from jaxlib import _jax

    module = lowered.compiler_ir("stablehlo")
    replicas, partitions = (
        module.operation.attributes[f"mhlo.num_{each}"].value for each in ("replicas", "partitions")
    )
    flags: dict[str, int | str] = {"xla_gpu_autotune_level": 0}  # Autotuning runs kernels.
    if cuda := cuda_folder():
        flags["xla_gpu_cuda_data_dir"] = str(cuda)
    try:
        devices = compile_only_devices(device, replicas * partitions)
        grid = np.array(devices).reshape(replicas, partitions)
        options = get_compile_options(replicas, partitions, device_assignment=grid, env_options_overrides=flags)
        return devices[0].client.compile(module, _jax.DeviceList(tuple(devices)), options)
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise CannotCompile(f"XLA cannot compile it for a GPU that is not attached ({cause})") from None
