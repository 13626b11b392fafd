#!/usr/bin/env python3
"""Fuses a JAX function with hlofuse and has XLA:GPU compile the result. docs/xla-emitters.md is the manual."""

import argparse
import functools
import os
import runpy
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xla_gpu
from jax.experimental import topologies

ROOT = Path(__file__).resolve().parents[1]

# What code generation cannot do without; the autotuner gives each matrix product its tiling or library call.
# XLA's other passes stay off, so that hlofuse's fusions reach its emitters as they are.
LOWERING_PASSES = "autotuner,copy-insertion,fusion-wrapper,sanitize-constant-names,scatter_simplifier"

Example = tuple[Callable[..., Any], Sequence[Any]]


def example() -> Example:
    """A function and its arguments: one SGD step on a layer norm's scale and bias."""

    def loss(weights: Any, inputs: Any, targets: Any) -> Any:
        centered = inputs - inputs.mean(axis=-1, keepdims=True)
        normalized = centered * jax.lax.rsqrt(jnp.mean(centered**2, axis=-1, keepdims=True) + 1e-5)
        return jnp.mean((jax.nn.gelu(normalized * weights["scale"] + weights["bias"]) - targets) ** 2)

    def train_step(weights: Any, inputs: Any, targets: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, inputs, targets)
        return value, jax.tree.map(lambda weight, gradient: weight - 0.1 * gradient, weights, gradients)

    inputs, targets = np.random.default_rng(0).standard_normal((2, 2048, 1024), np.float32)
    return train_step, ({"scale": np.ones(1024, np.float32), "bias": np.zeros(1024, np.float32)}, inputs, targets)


def attached_gpu() -> Any | None:
    try:
        return jax.devices("cuda")[0]
    except RuntimeError:
        return None


def compile_only_h100() -> Any:
    options = {"target_config": xla_gpu.H100_TARGET, "topology": xla_gpu.ONE_DEVICE}
    return topologies.get_topology_desc("gpu", "cuda", **options).devices[0]


def dump_flags(folder: Path) -> xla_gpu.XlaFlags:
    # By default a large constant is printed as {...}, which loses its values.
    return {"xla_dump_to": str(folder), "xla_dump_large_constants": True}


def compile_with_jax(function: Callable[..., Any], arguments: Sequence[Any], device: Any, dumps: Path) -> Any:
    """Compiles as JAX does by default, while XLA dumps the module as it is before fusion."""
    sharding = jax.sharding.SingleDeviceSharding(device)
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(np.shape(x), jnp.result_type(x), sharding=sharding), arguments)
    flags: xla_gpu.XlaFlags = {**dump_flags(dumps), "xla_dump_hlo_pass_re": "priority-fusion"}
    # With unused arguments kept, the executable's parameters are exactly the arguments' leaves.
    return jax.jit(function, keep_unused=True).lower(*shapes).compile(flags).runtime_executable()


def load_in_place_of(default: Any, pjrt_executable: bytes, device: Any) -> Any:
    """Loads a serialized PJRT executable that has the same parameters and results as `default`."""
    header, _ = split_serialized(default.serialize())
    return device.client.deserialize_executable(header + pjrt_executable, [device])


def split_serialized(serialized: bytes) -> tuple[bytes, bytes]:
    """Splits jaxlib's form of an executable into its header, which describes the signature, and the PJRT executable."""
    header_size = 0
    for index, byte in enumerate(serialized):  # The header starts with its size, as a varint.
        header_size |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            end = index + 1 + header_size
            return serialized[:end], serialized[end:]
    raise xla_gpu.XlaError("the serialized executable has no header")


def run(executable: Any, inputs: Sequence[Any]) -> Any:
    return jax.block_until_ready(executable.execute(inputs))


def check_same_values(actual: Any, expected: Any) -> None:
    """Fusion changes the order of sums and the rounding of intermediates, so floats get a tolerance."""
    if not jnp.issubdtype(expected.dtype, jnp.inexact):
        np.testing.assert_array_equal(actual, expected)
        return
    tolerance = float(jnp.finfo(expected.dtype).eps) ** 0.5
    actual, expected = np.asarray(actual).astype(np.complex128), np.asarray(expected).astype(np.complex128)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * largest)


def check_and_time(default: Any, ours: Any, arguments: Sequence[Any], device: Any) -> None:
    inputs = jax.device_put(jax.tree.leaves(arguments), device)
    for actual, expected in zip(run(ours, inputs), run(default, inputs), strict=True):
        check_same_values(actual, expected)
    print(f"The values agree on {device.device_kind}.")
    for name, executable in (("XLA's fusion", default), ("hlofuse", ours)):
        seconds = min(timeit.repeat(functools.partial(run, executable, inputs), number=1, repeat=100))
        print(f"{name}: {seconds * 1e6:.1f} µs a call, the best of 100")


def fuse_and_compile(function: Callable[..., Any], arguments: Sequence[Any], hlofuse: Path, output: Path) -> None:
    gpu = attached_gpu()
    before, after = output / "pre_fusion.hlo", output / "fused.hlo"
    with tempfile.TemporaryDirectory() as dumps:
        default = compile_with_jax(function, arguments, gpu or compile_only_h100(), Path(dumps))
        before.write_text(xla_gpu.find_dump(Path(dumps), "before_priority-fusion.txt").read_text())
        target = xla_gpu.find_dump(Path(dumps), "gpu_target_config.pbtxt").read_text()

    subprocess.check_call([hlofuse, "fuse", before, "-o", after])

    with tempfile.TemporaryDirectory() as dumps:
        flags: xla_gpu.XlaFlags = {**dump_flags(Path(dumps)), "xla_enable_hlo_passes_only": LOWERING_PASSES}
        ours = xla_gpu.compile_hlo(after.read_text(), flags, target)
        compiled = xla_gpu.find_dump(Path(dumps), "gpu_after_optimizations.txt").read_text()
    (output / "compiled.hlo").write_text(compiled)
    print(f"XLA compiled hlofuse's module into an executable of {len(ours):,} bytes.")
    default_fusions, our_fusions = (text.count(" fusion(") for text in (default.hlo_modules()[0].to_string(), compiled))
    print(f"Fusions: {our_fusions} with hlofuse, {default_fusions} with XLA's own passes.")

    if gpu is None:
        print("Values and run time: not measured on a GPU.")
    else:
        check_and_time(default, load_in_place_of(default, ours, gpu), arguments, gpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", help="a Python file whose example() replaces the built-in one")
    parser.add_argument("--hlofuse", type=Path, default=ROOT / "build/bin/hlofuse", help="default: build/bin/hlofuse")
    parser.add_argument("--output", type=Path, help="a folder in which to keep the modules")
    options = parser.parse_args()
    if not os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/dxg"):
        # With no driver, the CUDA plugin fails its start-up checks and offers no compile-only device either.
        jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)  # A cached compilation dumps nothing.
    try:
        xla_gpu.find_plugin()
        make_example = runpy.run_path(str(options.file)).get("example") if options.file else example
        if make_example is None:
            parser.error(f"{options.file} does not define example()")
        with tempfile.TemporaryDirectory() as scratch:
            output = options.output or Path(scratch)
            output.mkdir(parents=True, exist_ok=True)
            function, arguments = make_example()
            fuse_and_compile(function, arguments, options.hlofuse.absolute(), output)
    except (xla_gpu.XlaError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"{parser.prog}: error: {error}")


if __name__ == "__main__":
    main()
