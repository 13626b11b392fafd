"""`hlofuse-emit xla` as its users meet it."""

import json
import re
import resource
import unittest

from reports import ReportTest
from test_emit import LONG_ROWS, run

HEADER = "HloModule m, is_scheduled=true\n"
SUM = "sum {\na = f32[] parameter(0)\nb = f32[] parameter(1)\nROOT s = add(a, b)\n}\n"


def layers(count, shape="f32[256,256]", reduced="{1}"):
    """Equal layers with a library call after each."""
    lines = [f"x0 = {shape} parameter(0)", "zero = f32[] constant(0)"]
    for i in range(count):
        lines += [
            f"square{i} = multiply(x{i}, x{i})",
            f"total{i} = reduce(square{i}, zero), dimensions={reduced}, to_apply=sum",
            f'root{i} = sqrt(total{i}), metadata={{op_name="norm" source_file="model.py" source_line=7}}',
            f'x{i + 1} = {shape} custom-call(x{i}, root{i}), custom_call_target="f"',
        ]
    return HEADER + SUM + "ENTRY main {\n" + "\n".join(lines) + "\n}\n"


class EmitXla(ReportTest):
    def replan(self, text, **options):
        report = self.folder / "report.json"
        result = run("hlofuse-emit", "xla", "-", "--report", report, stdin=text, **options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout, json.loads(report.read_text())

    def test_the_report_tells_what_was_replaced(self):
        text, report = self.replan(layers(1))
        self.assertEqual((report["changed"], report["before"]["kernels"], report["after"]["kernels"]), (True, 3, 1))
        (kernel,) = report["kernels"]
        self.assertEqual(kernel["replaces"], ["square0", "total0", "root0"])
        self.assertRegex(text, rf'{kernel["name"]} = .*"__gpu\$xla.gpu.ptx".*name = "{kernel["symbol"]}"')
        self.assertIn("is_scheduled=true", text)

    def test_its_output_is_read_and_left_as_it_is(self):
        text, _ = self.replan(layers(2))
        again, report = self.replan(text)
        self.assertEqual((again, report["changed"]), (text, False))

    def test_equal_kernels_have_equal_text(self):
        for text in (layers(3), layers(3, "f32[4096,1024]", "{0,1}")):
            configs = re.findall(r"backend_config=.*", self.replan(text)[0])
            self.assertEqual((len(configs), len(set(configs))), (3, 1))

    def test_a_long_row_is_kept_in_dynamic_shared_memory(self):
        text, _ = self.replan(HEADER + LONG_ROWS)
        (asked,) = re.findall(r"shared_mem_bytes = (\d+)", text)
        self.assertGreater(int(asked), 2 * 49152)

    def test_a_lone_kernel_stays_with_its_reason(self):
        text, report = self.replan(HEADER + "ENTRY main {\nx = f32[4] parameter(0)\nROOT y = negate(x)\n}\n")
        self.assertNotIn("custom-call", text)
        self.assertEqual([(each["instructions"], each["reason"]) for each in report["kept"]], [(["y"], "no_gain")])

    def test_a_module_without_a_schedule_is_refused_and_nothing_is_written(self):
        result = run("hlofuse-emit", "xla", "-", "-o", self.folder / "out", stdin=layers(1).replace(HEADER, ""))
        self.assertEqual((result.returncode, list(self.folder.iterdir())), (1, []))
        self.assertIn("not scheduled", result.stderr)

    def test_it_works_where_no_thread_can_be_started(self):
        def ask_for_huge_stacks():
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 40, resource.RLIM_INFINITY))
            resource.setrlimit(resource.RLIMIT_AS, (1 << 33, 1 << 33))

        text = layers(2).replace("square1 = multiply", "square1 = add")
        self.assertEqual(self.replan(text, preexec_fn=ask_for_huge_stacks), self.replan(text))


if __name__ == "__main__":
    unittest.main()
