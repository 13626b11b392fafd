"""Compiles HLO text with XLA:GPU, which jaxlib's CUDA plugin holds. No GPU is needed.

jaxlib's own `compile` takes only StableHLO, and the conversion would lose the layouts that a pre-fusion module has
been given. So this calls the plugin's PJRT C API, which takes HLO as it is. The structs follow XLA's pjrt_c_api.h.
"""

import ctypes
import functools
import importlib.util
from collections.abc import Mapping
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

# The GPU to compile for where none is attached: a GpuTargetConfigProto with the figures of an H100 SXM.
H100_TARGET = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  device_memory_size: 84942979072  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  thread_dim_limit_x: 1024  thread_dim_limit_y: 1024  thread_dim_limit_z: 64
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
  driver_version: "13.0.0"  runtime_version: "12.8.0"  compile_time_toolkit_version: "12.8.0"  dnn_version: "9.10.0"
}
"""
ONE_DEVICE = "1x1x1"  # Partitions, hosts in each, devices in each.

# Indices into PJRT_Api's functions. The table only ever grows at its end.
_FUNCTION_INDEX = {"Error_Message": 1, "Executable_Serialize": 49, "TopologyDescription_Create": 82, "Compile": 89}
_WORDS_BEFORE_FUNCTIONS = 5  # The struct's size, its extensions and the API's version.

_Field = c_char_p | c_int | c_size_t | c_void_p
XlaFlags = Mapping[str, str | bool | int]


class XlaError(Exception):
    """XLA is missing, or refused what it was given."""


def find_plugin() -> Path:
    spec = importlib.util.find_spec("jax_plugins")
    for folder in (spec and spec.submodule_search_locations) or ():
        for library in Path(folder).glob("xla_cuda*/xla_cuda_plugin.so"):
            return library
    raise XlaError("jaxlib's CUDA plugin is not installed; see docs/xla-integration.md")


@functools.cache
def _function_table() -> "ctypes._Pointer[c_void_p]":
    get_api = ctypes.CDLL(str(find_plugin())).GetPjrtApi
    get_api.restype = c_void_p
    return ctypes.cast(get_api(), ctypes.POINTER(c_void_p))


def _struct(**fields: _Field) -> ctypes.Structure:
    """A PJRT struct with these fields, after the size and the extension list that each one starts with."""
    layout: list[tuple[str, type]] = [("struct_size", c_size_t), ("extension_start", c_void_p)]
    layout += [(name, type(value)) for name, value in fields.items()]
    struct_type = type("PjrtStruct", (ctypes.Structure,), {"_fields_": layout})
    struct: ctypes.Structure = struct_type(ctypes.sizeof(struct_type), None, **fields)
    return struct


def _sized(name: str, data: bytes) -> dict[str, _Field]:
    return {name: c_char_p(data), f"{name}_size": c_size_t(len(data))}


def _call(function: str, **fields: _Field) -> ctypes.Structure:
    """Calls PJRT_<function> and returns its arguments, among which it leaves its results."""
    address = _function_table()[_WORDS_BEFORE_FUNCTIONS + _FUNCTION_INDEX[function]]
    arguments = _struct(**fields)
    error = ctypes.CFUNCTYPE(c_void_p, c_void_p)(address)(ctypes.byref(arguments))
    if error and function != "Error_Message":  # That one returns void.
        message = _call("Error_Message", error=c_void_p(error), text=c_void_p(), size=c_size_t())
        raise XlaError(ctypes.string_at(message.text, message.size).decode(errors="replace"))
    return arguments


@functools.cache
def _topology(target: str) -> c_void_p:
    string_type = c_int(0)
    options = [
        _struct(**_sized("name", name), type=string_type, **_sized("value", value.encode()))
        for name, value in ((b"target_config", target), (b"topology", ONE_DEVICE))
    ]
    created = _call(
        "TopologyDescription_Create",
        **_sized("topology_name", b"gpu"),
        create_options=c_char_p(b"".join(map(bytes, options))),
        num_options=c_size_t(len(options)),
        topology=c_void_p(),
    )
    return c_void_p(created.topology)


def compile_hlo(text: str, flags: XlaFlags, target: str = H100_TARGET) -> bytes:
    """Compiles a module for `target` and returns the serialized PJRT executable.

    XLA's own copy of the executable lives until the process ends.
    """
    topology = _topology(target)
    # Imported late, so that a missing installation is reported by find_plugin.
    from jax.extend.backend import get_compile_options
    from jaxlib import xla_client

    module = xla_client.hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    options = get_compile_options(
        num_replicas=1, num_partitions=1, device_assignment=[[0]], env_options_overrides=dict(flags)
    )
    program = _struct(**_sized("code", module), **_sized("format", b"hlo"))
    compiled = _call(
        "Compile",
        topology=topology,
        program=c_void_p(ctypes.addressof(program)),
        **_sized("compile_options", options.SerializeAsString()),
        client=c_void_p(),
        executable=c_void_p(),
    )
    serialized = _call(
        "Executable_Serialize",
        executable=c_void_p(compiled.executable),
        data=c_void_p(),
        size=c_size_t(),
        owner=c_void_p(),
        deleter=c_void_p(),
    )
    executable = ctypes.string_at(serialized.data, serialized.size)
    ctypes.CFUNCTYPE(None, c_void_p)(serialized.deleter)(serialized.owner)
    return executable


def find_dump(folder: Path, suffix: str) -> Path:
    """The last file with this suffix that XLA wrote to its --xla_dump_to folder."""
    dumps = sorted(folder.glob(f"*{suffix}"))
    if not dumps:
        raise XlaError(f"XLA dumped no file that ends in {suffix}")
    return dumps[-1]
