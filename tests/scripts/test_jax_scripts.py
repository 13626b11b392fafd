"""Runs the scripts that need jaxlib on tiny input. $HLOFUSE is the program's path."""

import contextlib
import importlib
import io
import math
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "examples"), str(ROOT / "benchmarks")]
os.environ["JAX_PLATFORMS"] = "cpu"  # The answers must not depend on whether a GPU is attached.

import compare_with_xla  # noqa: E402
import xla_gpu  # noqa: E402

HLOFUSE = os.environ.get("HLOFUSE", str(ROOT / "build/bin/hlofuse"))
COMPARE, FUSE = "benchmarks/compare_with_xla.py", "examples/fuse_jax_function.py"

# Three kernels unfused. Fused, it is one that reads 1 MB and writes 1 MB.
CHAIN = """HloModule chain
ENTRY main {
  x = f32[250000]{0} parameter(0)
  a = f32[250000]{0} exponential(x)
  b = f32[250000]{0} negate(a)
  ROOT c = f32[250000]{0} add(b, x)
}
"""
MATMUL_EXAMPLE = """
import jax.numpy as jnp
import numpy as np

def example():
    table = np.arange(1000, 1064, dtype=np.float32)
    return lambda x: jnp.tanh(x @ x) * table, (np.ones((64, 64), np.float32),)
"""


def setUpModule() -> None:
    try:
        xla_gpu.find_plugin()
        importlib.import_module("jax")
    except (xla_gpu.XlaError, ImportError) as error:
        raise unittest.SkipTest(f"needs jax and jaxlib's CUDA plugin in {sys.executable}: {error}") from error


class ScriptTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_script(self, script: str, *arguments: str | Path, status: int = 0) -> str:
        """What the script printed: its output if it is to succeed, and otherwise its errors."""
        command: list[str | Path] = [sys.executable, ROOT / script, "--hlofuse", HLOFUSE, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stderr if status else result.stdout


class CompareWithXlaTest(ScriptTest):
    def test_table_has_both_times_and_both_plans(self) -> None:
        (self.folder / "chain.hlo").write_text(CHAIN)
        output = self.run_script(COMPARE, self.folder, "--repeats", "1")
        _, _, row, mean = (line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("|"))
        name, xla_ms, _, speedup, launches, megabytes, _, _ = row
        self.assertEqual((name, launches, megabytes), ("chain", "1 / 1 = 1.000", "2.00 / 2.00 = 1.000"))
        self.assertGreater(float(xla_ms), 0)
        self.assertEqual(mean[:5], ["Geometric mean", "", "", speedup, "1.000"])
        self.assertIn("not measured on a GPU", output)

    def test_refuses_a_folder_without_modules(self) -> None:
        self.assertIn("no .hlo files", self.run_script(COMPARE, self.folder, status=2))

    def test_counts_only_the_fusion_pipelines_own_passes(self) -> None:
        def pipeline(name: str) -> str:
            return f"] Running HLO pass pipeline on module m: {name}"

        def hlo_pass(time_us: int, *inside: str) -> list[str]:
            return ["]   HLO pass p", *inside, f"] HLO pass: p time: 1 ms ({time_us} us) (cumulative: 9 ms)"]

        log = [pipeline("fusion"), *hlo_pass(9000), pipeline("later"), compare_with_xla.WARMED_UP]
        log += [pipeline("pre-fusion"), *hlo_pass(9000)]
        log += [pipeline("fusion"), *hlo_pass(1000, pipeline("nested"), *hlo_pass(700)), *hlo_pass(500)]
        self.assertEqual(compare_with_xla.read_fusion_ms([*log, pipeline("later"), *hlo_pass(9000)]), 1.5)
        with self.assertRaisesRegex(xla_gpu.XlaError, "did not get through"):
            compare_with_xla.read_fusion_ms(log)


class FuseJaxFunctionTest(ScriptTest):
    def fusions(self, module: str) -> set[str]:
        """The names of a module's fusions."""
        return set(re.findall(r"([\w.\-]+) = .* fusion\(", (self.folder / module).read_text()))

    def test_xla_compiles_the_fusions_as_they_were_planned(self) -> None:
        self.assertIn("not measured on a GPU", self.run_script(FUSE, "--output", self.folder))
        self.assertGreater(len(self.fusions("fused.hlo")), len(self.fusions("pre_fusion.hlo")))
        self.assertEqual(self.fusions("compiled.hlo"), self.fusions("fused.hlo"))

    def test_takes_a_users_function_and_keeps_its_constants(self) -> None:
        (self.folder / "mine.py").write_text(MATMUL_EXAMPLE)
        self.run_script(FUSE, self.folder / "mine.py", "--output", self.folder)
        self.assertIn("1062, 1063", (self.folder / "compiled.hlo").read_text())

    def test_refuses_a_file_without_an_example(self) -> None:
        (self.folder / "empty.py").touch()
        self.assertIn("does not define example()", self.run_script(FUSE, self.folder / "empty.py", status=2))


class TutorialTest(ScriptTest):
    def test_the_page_shows_what_its_commands_print(self) -> None:
        subprocess.run([sys.executable, ROOT / "examples/cross_entropy.py"], cwd=self.folder, check=True, timeout=300)
        runs = re.findall(r"^\$ hlofuse (.*?)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
        self.assertEqual(len(runs), 3)
        for arguments, shown in runs:
            printed = subprocess.check_output([HLOFUSE, *arguments.split()], cwd=self.folder, text=True)
            for excerpt in shown.split("...\n"):
                self.assertIn(excerpt, printed)


class GpuBranchTest(ScriptTest):
    """What fuse_jax_function.py does with a GPU, on the CPU backend."""

    def setUp(self) -> None:
        super().setUp()
        self.script = importlib.import_module("fuse_jax_function")
        self.cpu = self.script.jax.devices("cpu")[0]
        self.arguments = (self.script.np.array([1, 2, 3, math.inf], "float32"), 7)

    def compile(self, function: Any, device: Any) -> Any:
        return self.script.compile_with_jax(function, self.arguments, device, self.folder)

    def check_and_time(self, default_function: Any, our_function: Any) -> str:
        default = self.compile(default_function, self.cpu)
        _, executable = self.script.split_serialized(self.compile(our_function, self.cpu).serialize())
        ours = self.script.load_in_place_of(default, executable, self.cpu)
        with contextlib.redirect_stdout(io.StringIO()) as output:
            self.script.check_and_time(default, ours, self.arguments, self.cpu)
        return output.getvalue()

    def test_times_programs_that_agree(self) -> None:
        output = self.check_and_time(lambda x, _: (x * 2, x > 2), lambda x, _: (x + x, x >= 3))
        self.assertRegex(output, r"values agree.*\nXLA's fusion: [\d.]+ µs.*\nhlofuse: [\d.]+ µs")

    def test_catches_programs_that_disagree(self) -> None:
        with self.assertRaisesRegex(AssertionError, "Not equal to tolerance"):
            self.check_and_time(lambda x, _: x * 2, lambda x, _: x * 2.01)

    def test_our_executable_is_serialized_like_the_one_that_it_replaces(self) -> None:
        default = self.compile(lambda x, _: x * 2, self.script.compile_only_h100())
        _, theirs = self.script.split_serialized(default.serialize())
        ours = xla_gpu.compile_hlo(CHAIN, {"xla_enable_hlo_passes_only": self.script.LOWERING_PASSES})
        # Each is a field's tag, the field's length, and then the container format's signature.
        self.assertEqual(ours[0], theirs[0])
        self.assertIn(theirs[4:28], ours[:32])


if __name__ == "__main__":
    unittest.main()
