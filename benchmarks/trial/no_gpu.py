"""Lets the pass run in a compile for a GPU that is not attached, for rehearsals and tests.

JAX gives a pass to the CUDA plugin through a client, and there is no client without a GPU. This gives it to the
plugin's PJRT extension directly. The structs are those of jaxlib 0.10.2.
"""

import ctypes
import importlib.metadata
import os
import sys
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

_XLA_TRANSFORM_EXTENSION = 24
_JAXLIB = "0.10.2"


class _Api(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("extensions", c_void_p)]


class _Extension(ctypes.Structure):
    _fields_ = [("size", c_size_t), ("kind", c_int), ("next", c_void_p), ("first_function", c_void_p)]


class _Exchange(ctypes.Structure):
    _fields_ = [
        ("header", c_void_p * 7),
        ("module", c_void_p),
        ("module_size", c_size_t),
        ("result", c_char_p),
        ("result_size", c_size_t),
        ("changed", c_bool),
    ]


_Transform = ctypes.CFUNCTYPE(None, c_void_p, POINTER(_Exchange))


class _Callbacks(ctypes.Structure):
    _fields_ = [("version", c_int64), ("destructor", c_void_p), ("transform", _Transform)]


class _Registration(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("name_size", c_size_t),
        ("stage", c_int),
        ("callbacks", POINTER(_Callbacks)),
    ]


_in_xlas_hands: list[object] = []  # XLA keeps pointers to these.


def _plugin() -> Path | None:
    for each in importlib.metadata.entry_points(group="jax_plugins"):
        if "cuda" in each.name:
            return Path(each.load().__file__).with_name("xla_cuda_plugin.so")
    return None


def why_not() -> str | None:
    """What is missing for `route_passes`, if anything."""
    if _plugin() is None:
        return f"{sys.executable} lacks JAX's CUDA plugin"
    version = importlib.metadata.version("jaxlib")
    return None if version == _JAXLIB else f"without a GPU, a pass reaches only jaxlib {_JAXLIB}, and this is {version}"


def _register(callback: Callable[[bytes], bytes | None], *, name: str, stage: Any, platforms: Any = None) -> None:
    def transform(_: int, pointer: Any) -> None:
        exchange = pointer.contents
        result = callback(ctypes.string_at(exchange.module, exchange.module_size))
        exchange.changed = result is not None
        if result is not None:
            _in_xlas_hands.append(result)
            exchange.result, exchange.result_size = result, len(result)

    get_api = ctypes.CDLL(str(_plugin())).GetPjrtApi
    get_api.restype = POINTER(_Api)
    extension = _Extension.from_address(get_api().contents.extensions)
    while extension.kind != _XLA_TRANSFORM_EXTENSION:
        extension = _Extension.from_address(extension.next)
    callbacks = _Callbacks(version=1, transform=_Transform(transform))
    request = _Registration(
        ctypes.sizeof(_Registration), name.encode(), len(name), stage.value, ctypes.pointer(callbacks)
    )
    _in_xlas_hands.append(request)
    if ctypes.CFUNCTYPE(c_void_p, POINTER(_Registration))(extension.first_function)(request):
        raise RuntimeError("the CUDA plugin refused the pass")


def route_passes(cuda_folder: Path | None) -> None:
    """Call this before JAX compiles anything."""
    import jax.extend.xla

    jax.config.update("jax_platforms", "cpu")
    flags = f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={cuda_folder or ''}"
    os.environ["XLA_FLAGS"] = f"{flags} {os.environ.get('XLA_FLAGS', '')}"
    jax.extend.xla.register_hlo_module_transformation = _register
