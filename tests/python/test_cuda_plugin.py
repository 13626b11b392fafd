"""The package with XLA:GPU itself and the real emitter, compiling for a GPU that is not attached."""

import json
import os
import re
import subprocess
import sys
import unittest

import package

import hlofuse
from hlofuse import _compiling, _devices, _programs, _sides

if package.HAS_JAX:
    import jax
    import jax.numpy as jnp
    import no_gpu

    ROWS = jax.ShapeDtypeStruct((4096, 1024), jnp.float32)


def setUpModule():
    package.need_jax()
    if missing := no_gpu.why_not():
        raise unittest.SkipTest(missing)
    jax.config.update("jax_num_cpu_devices", 2)
    no_gpu.route_passes(_programs.cuda_folder())


def standardize(x):
    centered = x - x.mean(-1, keepdims=True)
    scaled = centered * jax.lax.rsqrt((centered**2).mean(-1, keepdims=True))
    return jnp.tanh(scaled), scaled.sum(0), centered.max(-1)


def compiled_for(device):
    (place,) = _compiling.compile_only_devices(_devices.figures_of(device), 1)
    rows = jax.ShapeDtypeStruct(ROWS.shape, ROWS.dtype, sharding=jax.sharding.SingleDeviceSharding(place))
    return jax.jit(standardize).lower(rows).compile()


class AnalyzeTest(unittest.TestCase):
    def test_a_function_is_compiled_for_each_generation(self):
        for device in ("t4", "a100-sxm-80", "h100-sxm", "b200"):
            with self.subTest(device):
                found = hlofuse.analyze(standardize, ROWS, device=device).to_dict()
                self.assertEqual((found["stage"], found["planned"]), ("optimized", False))
                self.assertIn("test_cuda_plugin.py", str(found["kernels"]))

    def test_a_function_a_lowered_and_a_compiled_agree_and_the_pass_stays_out(self):
        subjects = [(standardize, ROWS), (jax.jit(standardize).lower(ROWS),), (compiled_for("h100-sxm"),)]
        with hlofuse.enabled("h100-sxm"):
            totals = [hlofuse.analyze(*each).to_dict()["totals"] for each in subjects]
        self.assertEqual(totals, [totals[2]] * 3)

    def test_a_sharded_function_is_reported_for_one_of_its_devices(self):
        mesh = jax.sharding.Mesh(jax.devices(), ("rows",))
        rows = jax.ShapeDtypeStruct(ROWS.shape, ROWS.dtype, sharding=jax.NamedSharding(mesh, jax.P("rows")))
        self.assertEqual(hlofuse.analyze(jnp.exp, rows).to_dict()["totals"]["bytes"], 4096 * 1024 * 4)

    def test_a_machine_without_a_driver_needs_no_settings(self):
        code = "import hlofuse, jax; print(hlofuse.analyze(jax.nn.softmax, jax.numpy.ones((8, 8))).to_dict()['stage'])"
        plain = {name: value for name, value in os.environ.items() if name not in ("JAX_PLATFORMS", "XLA_FLAGS")}
        result = subprocess.run([sys.executable, "-B", "-c", code], env=plain, capture_output=True, text=True)
        self.assertEqual(result.stdout, "optimized\n", result.stderr)

    def test_another_vendors_device_gets_the_unoptimized_module(self):
        self.assertIn("unoptimized module", hlofuse.analyze(standardize, ROWS, device="mi300x").to_dict()["notes"][0])


class PassTest(package.FolderTest):
    def test_xla_compiles_our_kernels_with_their_source_lines(self):
        with hlofuse.enabled("h100-sxm"):
            calls = [each for each in compiled_for("h100-sxm").as_text().splitlines() if _sides.PTX_CALL in each]
        outcome = hlofuse.outcomes()[-1]
        self.assertLess(outcome.after["kernels"], outcome.before["kernels"], outcome)
        self.assertEqual(len(calls), len(outcome.kernels))
        for call in calls:
            self.assertIn(f'source_file="{__file__}"', call)
        self.assertNotIn(_sides.PTX_CALL, compiled_for("h100-sxm").as_text())

    def test_a_program_on_two_devices_keeps_its_collectives_and_shardings(self):
        mesh = jax.sharding.Mesh(_compiling.compile_only_devices(_devices.figures_of("h100-sxm"), 2), ("rows",))
        rows = jax.ShapeDtypeStruct(ROWS.shape, ROWS.dtype, sharding=jax.NamedSharding(mesh, jax.P("rows")))

        def exchange(x):
            for _ in range(2):
                x, total, _ = standardize(jax.lax.all_to_all(x, "rows", 0, 0, tiled=True))
                x = x * jax.lax.psum(total, "rows")
            return x

        spread = jax.shard_map(exchange, mesh=mesh, in_specs=jax.P("rows"), out_specs=jax.P("rows"))
        sides = _sides.compile_both(lambda: jax.jit(spread).lower(rows).compile(), _devices.figures_of("h100-sxm"))
        self.assertTrue(sides.outcome.changed, sides.outcome)
        self.assertEqual(sides.hlofuse.output_shardings, sides.xla.output_shardings)
        theirs, ours = (re.findall(r" (all-[\w\-]+)\(", each.as_text()) for each in (sides.xla, sides.hlofuse))
        self.assertEqual(ours, theirs)
        self.assertGreaterEqual(len(ours), 4)

    def test_compare_estimates_by_the_pass_itself(self):
        found = hlofuse.compare(standardize, ROWS)
        self.assertTrue(found.outcome.changed and not found.measured, found)
        self.assertLess(found.hlofuse_time_us, found.xla_time_us)

    def test_the_trial_can_be_rehearsed(self):
        output = self.folder / "trial.json"
        arguments = ["--rehearse", "layer_norm", "selective_scan", "-o", output]
        subprocess.run([sys.executable, "-B", package.ROOT / "benchmarks/trial", *arguments], check=True)
        for record in json.loads(output.read_text())["programs"]:
            self.assertGreater(record["kernels_assembled"], 0)
            self.assertNotIn("call_us", record["hlofuse"])


if __name__ == "__main__":
    unittest.main()
