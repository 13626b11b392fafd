"""The parts of benchmarks/trial that need neither a GPU nor the CUDA plugin."""

import importlib.util
import json
import os
import subprocess
import sys
import unittest
from unittest import mock

import package
import table

import hlofuse
from hlofuse import _sides

TRIAL = package.ROOT / "benchmarks/trial"

if package.HAS_JAX:
    import jax
    import profiles
    import worker
    from catalogue import PROGRAMS

PROFILE = """
planes {
  name: "/device:GPU:0"
  lines { name: "Stream #13(Compute)"
    events { metadata_id: 1 duration_ps: 3000000 } events { metadata_id: 1 duration_ps: 5000000 }
    events { metadata_id: 2 duration_ps: 20000000 } events { metadata_id: 3 duration_ps: 2000000 }
    events { metadata_id: 4 duration_ps: 14000000 } }
  lines { name: "XLA Ops" events { metadata_id: 1 duration_ps: 3000000 } }
  event_metadata { key: 1 value { id: 1 name: "loop_fusion_2" } }
  event_metadata { key: 2 value { id: 2 name: "gemm_fusion" } }
  event_metadata { key: 3 value { id: 3 name: "MemcpyD2D" } }
  event_metadata { key: 4 value { id: 4 name: "ours" } }
}
planes {
  name: "/host:CPU"
  lines { name: "Stream" events { metadata_id: 1 duration_ps: 9000000 } }
  event_metadata { key: 1 value { id: 1 name: "loop_fusion_2" } }
}
"""
MODULE = """HloModule m

%product (a: f32[4,4]) -> f32[4,4] {
  %a = f32[4,4]{1,0} parameter(0)
  ROOT %d = f32[4,4]{1,0} dot(%a, %a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}

%body (b: f32[4,4]) -> f32[4,4] {
  %b = f32[4,4]{1,0} parameter(0)
  ROOT %n = f32[4,4]{1,0} negate(%b)
}

ENTRY %main (x: f32[4,4]) -> f32[4,4] {
  %x = f32[4,4]{1,0} parameter(0)
  %gemm_fusion = f32[4,4]{1,0} fusion(%x), kind=kCustom, calls=%product
  ROOT %loop_fusion.2 = f32[4,4]{1,0} fusion(%gemm_fusion), kind=kLoop, calls=%body
}
"""


def setUpModule():
    package.need_jax()


class MeasuringTest(unittest.TestCase):
    def test_every_program_runs_and_gives_finite_values_of_its_own(self):
        self.assertEqual(len(PROGRAMS), 17)
        for name, make in PROGRAMS.items():
            with self.subTest(name):
                program = make(True)
                compiled = program.lower(jax.devices()[0]).compile()
                results = [compiled(*jax.device_put(program.draw(seed))) for seed in (0, 1)]
                self.assertTrue(program.tolerance < _sides.largest_difference(*results) < float("inf"))

    def test_a_profile_gives_each_kernel_once_and_the_fusible_share(self):
        kernels = profiles.read(jax.profiler.ProfileData.from_text_proto(PROFILE), calls=2)
        self.assertEqual(kernels["loop_fusion_2"], {"launches": 1, "us": 4})
        self.assertEqual(profiles.total_us(kernels), 22)
        self.assertEqual(profiles.fusible_us(kernels, MODULE, {"ours"}), 12)
        planned = [{"name": each, "symbol": "ours", "emitter": "loop", "bytes": 8, "time_us": 9} for each in "ab"]
        (row,) = worker.beside_estimates(planned, kernels)
        self.assertEqual((row["names"], row["estimated_us"], row["measured_us"]), (["a", "b"], 9, 14))

    def test_wrong_values_are_caught_and_count_for_no_speed(self):
        program, records = PROGRAMS["cross_entropy"](True), []
        right = program.lower(jax.devices()[0]).compile()
        wrong = jax.jit(lambda x, labels: program.function(x * 1.01, labels)).lower(*program.draw(0)).compile()
        for name, ours in (("right", right), ("wrong", wrong)):
            records.append({"name": name, "xla": {}, "hlofuse": {}})
            worker.run_sides(program, _sides.Sides(right, ours, hlofuse.Outcome(name)), 0, records[-1], lambda: None)
        found = table.summary(records)
        self.assertEqual((found["values_differ"], found["call_speedup"]["programs"]), (["wrong"], 1))
        self.assertIn("DIFFER", table.row(records[1]))
        self.assertIn("device: not measured", table.footer(found))

    def test_a_profile_that_lacks_one_of_our_kernels_gives_no_speed(self):
        program, record = PROGRAMS["cross_entropy"](True), {"xla": {}, "hlofuse": {}}
        compiled = program.lower(jax.devices()[0]).compile()
        sides = _sides.Sides(compiled, compiled, hlofuse.Outcome("m", kernels=[{"symbol": "unseen"}]))
        with (
            mock.patch("hlofuse._compiling.has_gpu", return_value=True),
            mock.patch("profiles.read", return_value={"other": {"launches": 1, "us": 2}}),
            self.assertRaisesRegex(hlofuse.Error, "lacks kernels of hlofuse's side"),
        ):
            worker.run_sides(program, sides, 0, record, lambda: None)
        self.assertEqual((table.speedup(record, "device_us"), record["values_agree"]), (None, True))


class CommandTest(package.FolderTest):
    def test_a_failure_is_recorded_and_does_not_stop_the_rest(self):
        output = self.folder / "out.json"
        command = [sys.executable, "-B", TRIAL, "decode", "adam", "-o", output]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual((result.returncode, result.stdout.count("FAILED: JAX finds no GPU")), (1, 2))
        self.assertEqual(json.loads(output.read_text())["summary"]["failed"], ["adam", "decode"])

    def test_a_crash_or_a_hang_keeps_what_was_measured_before_it(self):
        spec = importlib.util.spec_from_file_location("trial", TRIAL / "__main__.py")
        spec.loader.exec_module(trial := importlib.util.module_from_spec(spec))
        start = "import os, sys, time; open(sys.argv[2], 'w').write('{\"jax\": 1}')\n"
        for ending, limit_s, error in (("os.kill(os.getpid(), 9)", 60, "Killed"), ("time.sleep(60)", 2, "stopped")):
            self.write("worker.py", start + ending)
            with mock.patch.object(trial, "HERE", self.folder):
                record = trial.try_program(error, [], dict(os.environ), limit_s, self.folder)
            self.assertEqual(record["jax"], 1)
            self.assertIn(error, record["error"])


if __name__ == "__main__":
    unittest.main()
