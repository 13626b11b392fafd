"""A device's figures, as the `hlofuse` program knows them, and the same in XLA's form."""

import json
import os
from typing import Any

from ._programs import run

DEFAULT_DEVICE = "h100-sxm"

# A catalogue name, the path of a target config, or "auto".
DeviceName = str | os.PathLike[str]
Figures = dict[str, Any]

_XLA_NAMES = {
    "memory_bytes": "device_memory_size",
    "bandwidth_bytes_per_s": "memory_bandwidth",
    "core_count": "core_count",
    "fpus_per_core": "fpus_per_core",
    "clock_ghz": "clock_rate_ghz",
    "l2_cache_bytes": "l2_cache_size",
    "warp_size": "threads_per_warp",
    "threads_per_core": "threads_per_core_limit",
    "shared_memory_per_block_bytes": "shared_memory_per_block",
    "shared_memory_per_block_opt_in_bytes": "shared_memory_per_block_optin",
    "shared_memory_per_core_bytes": "shared_memory_per_core",
}

# The limits are those of every NVIDIA GPU since sm_60. XLA turns features on by the versions, so these are recent.
_COMMON_FIELDS = """\
  threads_per_block_limit: 1024
  block_dim_limit_x: 2147483647
  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
  registers_per_block_limit: 65536
  registers_per_core_limit: 65536
  driver_version: "13.0.0"
  runtime_version: "12.9.0"
  compile_time_toolkit_version: "12.9.0"
  dnn_version: "9.10.0"
"""


def figures_of(device: DeviceName) -> Figures:
    figures: Figures = json.loads(run("hlofuse", "devices", "--format=json", f"--device={os.fspath(device)}"))
    return figures


def compute_capability(device: Figures) -> int:
    """90 for sm_90, and 0 for another vendor's device."""
    architecture: str = device["architecture"]
    return int(architecture.removeprefix("sm_")) if architecture.startswith("sm_") else 0


def target_config(device: Figures) -> str:
    """XLA's GpuTargetConfigProto as text, for an NVIDIA GPU."""
    major, minor = divmod(compute_capability(device), 10)
    # XLA takes a real GPU from Hopper on to have the instructions of its `a` target.
    extension = " feature_extension: ACCELERATED_FEATURES" if major >= 9 else ""
    figures = "".join(f"  {theirs}: {device[ours]}\n" for ours, theirs in _XLA_NAMES.items() if device[ours])
    return (
        f'platform_name: "CUDA"\n'
        f"device_description_str: {json.dumps(device['name'], ensure_ascii=False)}\n"
        f"dnn_version_info {{ major: 9 minor: 10 }}\n"
        f"gpu_device_info {{\n"
        f"  cuda_compute_capability {{ major: {major} minor: {minor}{extension} }}\n"
        f"{figures}{_COMMON_FIELDS}}}\n"
    )
