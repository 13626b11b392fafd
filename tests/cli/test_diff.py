"""`diff`: matching kernels across a change, and the gate."""

import re
import unittest

from reports import SOFTMAX, ReportTest
from test_command_line import MODEL, hlofuse

SPLIT = SOFTMAX.replace(
    "  sums = f32[4096] reduce(exps,", "  held = opt-barrier(exps)\n  sums = f32[4096] reduce(held,"
)
CHAIN = "x = f32[1048576] parameter(0)\na = negate(x)\nb = abs(a)\n"
CUT_CHAIN = CHAIN.replace("abs(a)", "abs(opt-barrier(a))")


class Diff(ReportTest):
    def kinds(self, old, new):
        return [each["kind"] for each in self.json("diff", self.write("old.hlo", old), "-", stdin=new)["changes"]]

    def test_new_names_and_moved_lines_change_nothing(self):
        moved = re.sub(r"\bline=(\d+)", lambda found: f"line={int(found[1]) + 3}", MODEL.read_text())
        renamed = re.sub(r"%([\w.-]+)", r"%new_\1", moved)
        report = self.json("diff", MODEL, "-", "--fail-above", 0, stdin=renamed)
        self.assertEqual((report["changes"], report["unchanged"]), ([], report["old"]["totals"]["kernels"]))

    def test_each_kind_of_change(self):
        longer = CHAIN + 'c = f32[8] custom-call(b), custom_call_target="f"\nd = sine(c)\n'
        larger = SOFTMAX.replace("4096", "8192")
        self.assertEqual(self.kinds(CHAIN, CUT_CHAIN), ["split"])
        self.assertEqual(self.kinds(CUT_CHAIN, CHAIN), ["merged"])
        self.assertEqual(self.kinds(CHAIN, longer), ["appeared"])
        self.assertEqual(self.kinds(longer, CHAIN), ["vanished"])
        self.assertEqual(self.kinds(SOFTMAX, larger), ["grew"] * 3)
        self.assertEqual(self.kinds(larger, SOFTMAX), ["shrank"] * 3)

    def test_the_gate_fails_after_the_report(self):
        old, new = self.write("old.hlo", SOFTMAX), self.write("new.hlo", SPLIT)
        report = self.json("diff", old, new)
        growth = 100 * (report["new"]["totals"]["time_us"] / report["old"]["totals"]["time_us"] - 1)
        self.text("diff", old, new, "--fail-above", growth + 0.1)
        self.text("diff", new, old, "--fail-above", "0%")
        result = hlofuse("diff", old, new, "--fail-above", growth - 0.1)
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"({growth:+.1f}%), and the limit is", result.stderr)
        self.assertIn("model.py:", result.stdout)

    def test_bad_usage(self):
        self.assertIn("only one module", self.error("diff", "-", "-"))
        for percent in ["many", "nan"]:
            self.assertEqual(hlofuse("diff", MODEL, MODEL, "--fail-above", percent).returncode, 2)


if __name__ == "__main__":
    unittest.main()
