#!/usr/bin/env python3
"""Times each kernel on an NVIDIA GPU, beside the same computation compiled by JAX, and prints a Markdown table.

`prepare` needs LLVM but no GPU. `run` needs the folder that it wrote, hlofuse-launch, a driver and JAX.
"""

import argparse
import json
import re
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

# JAX's side is timed from the host, which is fair only where a kernel far outlasts its dispatch.
LEAST_BYTES = 64e6
LAUNCHES_PER_SAMPLE = 20
SAMPLES = 7

COMPUTATION = re.compile(r"^(?:ENTRY )?%(\S+) .*\{\n(?:.+\n)+?\}", re.MULTILINE)
FUSION = re.compile(r"%(\S+) = .* fusion\(.*calls=%([\w.\-]+)")


def is_row_major(text: str) -> bool:
    orders = ([int(each) for each in order.split(",")] for order in re.findall(r"\]\{(\d[\d,]*)", text))
    return all(order == sorted(order, reverse=True) for order in orders)


def as_module(computations: dict[str, str], entry: str) -> str:
    """A fusion's body as a module of its own. Between row-major arrays a bitcast is a reshape."""
    needed = [entry]
    for name in needed:
        needed += [each for each in re.findall(r"to_apply=%([\w.\-]+)", computations[name]) if each not in needed]
    callees = [text for name, text in computations.items() if name in needed[1:]]
    text = "\n\n".join(["HloModule kernel", *callees, "ENTRY " + computations[entry]])
    return re.sub(r", metadata=\{.*\}", "", text.replace(" bitcast(", " reshape("))


def prepare(programs: Path, folder: Path, modules: list[Path], emitters: str) -> None:
    for module in modules:
        place = folder / module.stem
        fused = subprocess.check_output([programs / "hlofuse", "fuse", module, "--emitters", emitters], text=True)
        subprocess.run([programs / "hlofuse-emit", "ptx", "-", "-o", place], input=fused, text=True, check=True)
        computations = {match[1]: match[0] for match in COMPUTATION.finditer(fused)}
        bodies = {name: body for name, body in FUSION.findall(fused) if is_row_major(computations[body])}
        # JAX would copy the array that a kernel updates in place.
        kernels = json.loads((place / "manifest.json").read_text())["kernels"]
        rivals = {
            each["instruction"]: as_module(computations, bodies[each["instruction"]])
            for each in kernels
            if each["instruction"] in bodies and each["bytes"] >= LEAST_BYTES and not each["in_place"]
        }
        (place / "for_jax.json").write_text(json.dumps(rivals))


def time_with_jax(text: str) -> float:
    """The median of several samples, in microseconds."""
    import jax
    from jax.extend.backend import get_backend, get_compile_options
    from jaxlib import xla_client

    proto = xla_client.hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    computation = xla_client.XlaComputation(proto)
    program = xla_client._xla.mlir.xla_computation_to_mlir_module(computation)
    backend = get_backend()
    executable = backend.compile_and_load(program, backend.devices()[:1], get_compile_options(1, 1))
    with jax.enable_x64():
        shapes = computation.program_shape().parameter_shapes()
        arguments = [jax.numpy.zeros(each.dimensions(), each.numpy_dtype()) for each in shapes]
    samples = []
    for _ in range(1 + SAMPLES):
        start = time.perf_counter()
        for _ in range(LAUNCHES_PER_SAMPLE):
            results = executable.execute(arguments)
        jax.block_until_ready(results)
        samples.append((time.perf_counter() - start) * 1e6 / LAUNCHES_PER_SAMPLE)
    return statistics.median(samples[1:])


def run(programs: Path, folder: Path) -> None:
    rows: list[dict[str, Any]] = []
    for manifest in sorted(folder.glob("*/manifest.json")):
        command = [programs / "hlofuse-launch", manifest.parent, Path("--benchmark")]
        launched = subprocess.run(command, capture_output=True, text=True, check=False)
        if "no NVIDIA driver" in launched.stderr or "cuInit" in launched.stderr:
            print(f"skipped, as there is no NVIDIA GPU: {launched.stderr.strip()}")
            return
        if launched.returncode:
            raise SystemExit(launched.stderr)
        report = json.loads(launched.stdout)
        rivals = json.loads((manifest.parent / "for_jax.json").read_text())
        if not rows:
            print(f"{report['device']}, which copies at {report['copy_bytes_per_s'] / 1e9:.0f} GB/s\n")
            print("| Module | Kernel | MB | µs | Estimated µs | Share of copy bandwidth | JAX µs |")
            print("|---|---|---:|---:|---:|---:|---:|")
        for each in report["launches"]:
            theirs = time_with_jax(rivals[each["kernel"]]) if each["kernel"] in rivals else None
            rows.append({**each, "jax_us": theirs})
            print(
                f"| {manifest.parent.name} | {each['kernel']} | {each['bytes'] / 1e6:.1f} | {each['time_us']:.1f} "
                f"| {each['estimated_time_us']:.1f} | {each['share_of_copy_bandwidth']:.2f} "
                f"| {'' if theirs is None else f'{theirs:.1f}'} |"
            )
    if ratios := [each["jax_us"] / each["time_us"] for each in rows if each["jax_us"]]:
        print(f"\nOver {len(ratios)} kernels, {statistics.geometric_mean(ratios):.2f} times as fast as JAX.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin")
    steps = parser.add_subparsers(dest="step", required=True)
    preparing = steps.add_parser("prepare", help="fuse the modules, and write their PTX into the folder")
    preparing.add_argument("folder", type=Path)
    preparing.add_argument("modules", type=Path, nargs="+")
    preparing.add_argument("--emitters", choices=("xla", "native"), default="native")
    steps.add_parser("run", help="time what is in the folder").add_argument("folder", type=Path)
    options = parser.parse_args()
    if options.step == "prepare":
        prepare(options.programs, options.folder, options.modules, options.emitters)
    else:
        run(options.programs, options.folder)


if __name__ == "__main__":
    main()
