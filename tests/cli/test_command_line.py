"""Runs the program that $HLOFUSE names, as a user would."""

import json
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "examples/gpt2_train.hlo"
CALLS = Path(__file__).resolve().parents[1] / "hlo/passes"
NORM = """
sum {
  l = f32[] parameter(0)
  r = f32[] parameter(1)
  ROOT s = f32[] add(l, r)
}
ENTRY main {
  x = f32[128,512] parameter(0)
  square = f32[128,512] multiply(x, x)
  zero = f32[] constant(0)
  rows = f32[128] reduce(square, zero), dimensions={1}, to_apply=sum
  ROOT norm = f32[128] sqrt(rows)
}
"""


def hlofuse(*args, stdin="", **options):
    command = [os.environ["HLOFUSE"], *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, timeout=60, **options)


class CommandLine(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out.hlo"

    def succeeds(self, *args, stdin=NORM):
        result = hlofuse(*args, stdin=stdin)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def test_fuse_writes_a_module_and_its_times(self):
        self.succeeds("fuse", MODEL, "-o", self.out, "--stats", self.folder / "stats.json", "--emitters", "xla")
        self.assertEqual(self.succeeds("opt", self.out), self.out.read_text())
        self.assertEqual(self.succeeds("opt", "--passes", "dce,fuse", MODEL), self.out.read_text())
        stats = json.loads((self.folder / "stats.json").read_text())
        self.assertEqual((stats["stage"], stats["device"]), ("pre-fusion", "h100-sxm"))
        self.assertGreater(min(stats["parse_ms"], stats["fusion_ms"], stats["print_ms"]), 0)

    def test_analyze_fuses_unless_the_module_is_optimized(self):
        report = self.succeeds("analyze", "-", "--device", "A100 SXM 80GB")
        self.assertIn("pre-fusion", report)
        self.assertIn("NVIDIA A100", report)
        self.assertRegex(report, r"Kernels  1,.* 262\.7 kB in an estimated")
        self.assertRegex(report, r"reduction +input_reduce_fusion")
        self.assertIn("Kernels  3,", self.succeeds("analyze", "-", "--stage", "optimized"))
        self.assertIn("taken as it stands", self.succeeds("analyze", "-", stdin=self.succeeds("fuse", "-")))

    def test_analyze_lists_the_costliest_first(self):
        rows = self.succeeds("analyze", MODEL, "--top", 5).split("source\n")[1].split("  The first is")[0].splitlines()
        times = [float(row.split()[0]) for row in rows]
        self.assertEqual((len(times), times), (5, sorted(times, reverse=True)))

    def test_analyze_as_json_adds_up(self):
        report = json.loads(self.succeeds("analyze", MODEL, "--format", "json", "--threads", 2))
        apart = json.loads(self.succeeds("analyze", MODEL, "--format", "json", "--no-horizontal"))
        total = sum(kernel["runs"] * kernel["time_us"] for kernel in report["kernels"])
        self.assertAlmostEqual(report["totals"]["time_us"], total, places=3)
        self.assertLess(report["totals"]["launches"], apart["totals"]["launches"])

    def test_only_an_unoptimized_module_is_prepared(self):
        text = "f { p = f32[4] parameter(0) ROOT n = negate(p) } ENTRY e { c = call(f32[4] parameter(0)), to_apply=f }"
        self.assertNotIn(" call(", self.succeeds("fuse", "-", stdin=text))
        self.assertIn(" call(", self.succeeds("fuse", "-", "--stage", "pre-fusion", stdin=text))

    def test_keep_calls_runs_the_passes_in_order(self):
        passes = "inline-calls,fuse,outline-calls,strip-debug-info"
        fused = self.succeeds("fuse", CALLS / "outline_layers.hlo", "--keep-calls", "--strip-debug-info")
        self.assertEqual(fused, self.succeeds("opt", CALLS / "outline_layers.hlo", "--passes", passes))
        self.assertEqual((fused.count("to_apply=%layer\n"), fused.count("metadata")), (3, 0))
        self.assertIn("metadata", self.succeeds("fuse", CALLS / "outline_layers.hlo", "--keep-calls"))

    def test_a_call_that_stays_inline_is_explained(self):
        result = hlofuse("fuse", CALLS / "outline_cycle.hlo", "--keep-calls")
        self.assertEqual(result.returncode, 0)
        self.assertRegex(result.stderr, "note: call 'c' of 'f' stays inline, since 'loop_.*' lies outside it")

    def test_predicates_answer_with_reasons(self):
        pairs = self.folder / "pairs"
        pairs.write_bytes(b"%square rows\r\n\r\nsquare norm\r\n")
        report = json.loads(self.succeeds("predicates", "-", "--pairs", pairs, "--format", "json"))
        self.assertTrue(report["instructions"]["rows"]["input_fusible_reduction"])
        found = [(pair["relation"], pair["shapes_compatible"]) for pair in report["pairs"]]
        self.assertEqual(found, [("producer-consumer", True), ("sibling", False)])
        self.assertEqual(report["pairs"][1]["reasons"]["shapes_compatible"]["code"], "different_loop_shapes")
        self.assertIn("rows and norm (producer-consumer)\n  shapes_compatible: no, ", self.succeeds("predicates", "-"))

    def test_a_wrong_name_in_the_pairs_is_reported_at_its_line(self):
        (self.folder / "pairs").write_text("square rows\nsquare mean\n")
        result = hlofuse("predicates", "-", "--pairs", self.folder / "pairs", stdin=NORM)
        self.assertEqual(result.returncode, 1)
        self.assertIn("pairs:2:8: error: no instruction outside a fusion is named 'mean'", result.stderr)

    def test_bad_input_exits_1_and_leaves_the_output_alone(self):
        self.out.write_text("old")
        result = hlofuse("fuse", "-", "-o", self.out, stdin="x = f32[] parameter(0)\ny = f32[] negate(z)\n")
        self.assertEqual(result.returncode, 1)
        message = "<stdin>:2:18: error: operand 'z' is not defined earlier in this computation"
        self.assertEqual(result.stderr.splitlines(), [message, "y = f32[] negate(z)", " " * 17 + "^"])
        self.assertEqual(self.out.read_text(), "old")

    def test_a_failed_write_leaves_the_old_output_and_nothing_else(self):
        def fill_disk():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        self.out.write_text("old")
        result = hlofuse("fuse", MODEL, "-o", self.out, preexec_fn=fill_disk)
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write", result.stderr)
        self.assertEqual((self.out.read_text(), list(self.folder.iterdir())), ("old", [self.out]))

    def test_an_output_keeps_its_mode_and_a_new_one_follows_the_umask(self):
        self.out.touch()
        self.out.chmod(0o664)
        longest_name = self.folder / ("n" * 255)
        for path, mode in [(self.out, 0o664), (longest_name, 0o640)]:
            self.assertEqual(hlofuse("opt", "-", "-o", path, stdin=NORM, umask=0o027).stderr, "")
            self.assertEqual(path.stat().st_mode & 0o777, mode)

    def test_output_goes_through_a_link(self):
        self.out.write_text("old")
        (self.folder / "link").symlink_to(self.out)
        self.succeeds("opt", "-", "-o", self.folder / "link")
        self.assertIn("ENTRY %main", self.out.read_text())

    def test_missing_things_are_named(self):
        for args, wanted in [
            (["opt", self.folder / "none.hlo"], "none.hlo': No such file"),
            (["opt", self.folder], "Is a directory"),
            (["opt", "-", "-o", self.folder / "none/out.hlo"], "cannot write"),
            (["opt", "-", "-o", "/dev/full"], "No space left on device"),
            (["opt", "-", "-o", self.folder], "Is a directory"),
            (["fuse", "-", "--device", "h900"], "unknown device 'h900'; the known ones are h100-sxm"),
        ]:
            result = hlofuse(*args, stdin=NORM)
            self.assertEqual(result.returncode, 1, args)
            self.assertIn(wanted, result.stderr)

    def test_bad_usage_exits_2(self):
        for args in [[], ["fuse"], ["melt", "-"], ["opt", "-", "--passes", "x"], ["fuse", "-", "--stage", "late"]]:
            self.assertEqual(hlofuse(*args).returncode, 2, args)
        self.assertIn("Example:", self.succeeds("fuse", "--help"))


if __name__ == "__main__":
    unittest.main()
