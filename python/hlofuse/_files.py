"""Turns the files that the C++ programs do not read, HLO protos and StableHLO, into HLO text."""

import re

from ._module_proto import find_module
from ._programs import Error

_MLIR_BYTECODE = b"ML\xefR"
# Locations and comments may come first.
_MLIR_TEXT = re.compile(
    rb'(?:\s|(?:#|//)[^\n]*\n)*+(?:module\s+(?:@|attributes\b|\{\s*(?:func|sdy)\.)|func\.func\b|"builtin)'
)


def converted(data: bytes, name: str) -> str | None:
    """None for anything else, which is left to the programs to read or to refuse."""
    proto = find_module(data) if data.startswith(b"\n") else None
    if proto is None and not data.startswith(_MLIR_BYTECODE) and not _MLIR_TEXT.match(data):
        return None
    form = "an HLO proto" if proto else "StableHLO"
    try:
        from jaxlib import _hlo, _jax
    except ImportError as error:
        raise Error(f"{name} is {form}, and reading that needs jaxlib 0.10.2 or later: {error}") from None
    try:
        proto = proto or _jax.mlir.mlir_module_to_xla_computation(data).as_serialized_hlo_module_proto()
        options = _hlo.HloPrintOptions()
        options.print_large_constants = True
        return str(_hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string(options))
    except RuntimeError as error:
        raise Error(f"jaxlib cannot read {name} as {form}: {error}") from None
