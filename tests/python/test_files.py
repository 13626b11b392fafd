"""`analyze` and the command line on files. HLO text needs no JAX."""

import gzip
import html
import json
import re
import subprocess
import sys
import unittest

import package

import hlofuse
from hlofuse import _devices, _wire

SOFTMAX = package.ROOT / "tests/cli/softmax.txt"
CHAIN = """HloModule chain
ENTRY main {
  x = f32[1000]{0} parameter(0)
  a = f32[1000]{0} exponential(x), metadata={source_file="</script><b>\\"&.py" source_line=3}
  ROOT b = f32[1000]{0} negate(a)
}
"""


def command(*arguments, stdin=b"", python=("-m", "hlofuse")):
    line = [sys.executable, "-B", *python, *map(str, arguments)]
    return subprocess.run(line, input=stdin, capture_output=True, check=False)


def direct(*arguments):
    return subprocess.check_output([package.PROGRAMS / "hlofuse", *arguments], text=True)


class TextTest(package.FolderTest):
    def test_the_report_is_the_programs(self):
        report = hlofuse.analyze(SOFTMAX, device="t4")
        self.assertEqual(str(report), direct("analyze", SOFTMAX, "--device=t4").rstrip("\n"))
        self.assertEqual(report.to_dict(), json.loads(direct("analyze", SOFTMAX, "--device=t4", "--format=json")))

    def test_a_profile_adds_measured_times_and_leaves_the_other_questions_alone(self):
        module = self.write("fused.hlo", direct("fuse", self.write("chain.hlo", CHAIN)))
        plain = hlofuse.analyze(module)
        (kernel,) = plain.to_dict()["kernels"]
        events = [
            {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "/device:GPU:0"}},
            {"ph": "X", "pid": 1, "dur": 7, "args": {"hlo_op": kernel["name"], "hlo_module": "chain"}},
        ]
        trace = self.write("trace.json", json.dumps({"traceEvents": events}))
        packed = self.write("packed.gz", gzip.compress(trace.read_bytes()))
        self.assertIn(b"Measured 7.0 us", command("analyze", module, "--profile", packed).stdout)
        for report in hlofuse.analyze(module, profile=trace), plain.with_profile(self.folder):
            self.assertEqual(report.to_dict()["kernels"][0]["measured_us"], 7)
            self.assertTrue(report.why("a", "b").to_dict()["fused"])
            self.assertEqual(report.diff(plain).to_dict()["changes"], [])

    def test_it_imports_no_jax(self):
        code = "import hlofuse, sys; hlofuse.analyze(sys.argv[1]); print({'jax', 'jaxlib', 'numpy'} & set(sys.modules))"
        self.assertEqual(command(SOFTMAX, python=("-c", code)).stdout, b"set()\n")

    def test_a_notebook_gets_the_page_in_a_frame_that_names_cannot_leave(self):
        report = hlofuse.analyze(self.write("chain.hlo", CHAIN))
        frame = re.fullmatch(
            r'<iframe [^<>]*sandbox="allow-scripts"[^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_()
        )
        self.assertEqual(html.unescape(frame[1]), report.to_html())
        self.assertNotIn("<b>", report.to_html())

    def test_why_and_diff_speak_of_the_file_as_it_was(self):
        path = self.write("chain.hlo", CHAIN)
        old = hlofuse.analyze(path)
        new = hlofuse.analyze(self.write("chain.hlo", CHAIN.replace("1000", "9000000")))
        self.assertTrue(old.why("a", "b").to_dict()["fused"])
        difference = old.diff(new)
        self.assertEqual([difference.to_dict()[each]["totals"]["bytes"] for each in ("old", "new")], [8000, 72_000_000])
        self.assertIn("72.0 MB", str(difference))
        with self.assertRaisesRegex(hlofuse.Error, "--help"):
            old.why("--help", "b")

    def test_a_dump_folder_gives_the_module_that_is_asked_for(self):
        self.write("dump/module_1.chain.before_optimizations.txt", CHAIN)
        self.write(
            "dump/module_2.large.before_optimizations.txt", CHAIN.replace("1000", "9000").replace("chain", "large")
        )
        self.assertEqual(hlofuse.analyze(self.folder / "dump").to_dict()["module"], "large")
        self.assertEqual(hlofuse.analyze(self.folder / "dump", module="chain").to_dict()["module"], "chain")

    def test_errors_name_the_users_file(self):
        with self.assertRaisesRegex(hlofuse.Error, r"bad\.hlo:5:\d+: error: unknown opcode 'negat'"):
            hlofuse.analyze(self.write("bad.hlo", "HloModule" + CHAIN[9:].replace("negate", "negat")))
        with self.assertRaisesRegex(hlofuse.Error, "none.hlo.*No such file"):
            hlofuse.analyze(self.folder / "none.hlo")
        with self.assertRaisesRegex(TypeError, "no arguments"):
            hlofuse.analyze(SOFTMAX, 1)

    def test_the_command_passes_on_input_output_and_status(self):
        self.assertEqual(command("fuse", SOFTMAX).stdout.decode(), direct("fuse", SOFTMAX))
        self.assertEqual(
            command("fuse", "-", stdin=b"\n" + SOFTMAX.read_bytes()).stdout.decode(), direct("fuse", SOFTMAX)
        )
        self.assertEqual(command("fuse", "-", stdin=b"nonsense").returncode, 1)
        self.assertEqual(command().returncode, 2)

    def test_a_target_config_holds_all_of_a_devices_figures(self):
        for name in ("t4", "h100-sxm", "rtx5090"):
            figures = _devices.figures_of(name)
            read_back = _devices.figures_of(self.write("gpu.txtpb", _devices.target_config(figures)))
            for key in ("architecture", *figures["sources"]):
                self.assertEqual(read_back[key], figures[key], key)

    def test_the_wire_format_reads_back_and_refuses_what_is_cut_short(self):
        message = _wire.field(1, 300) + _wire.field(70, b"x" * 200)
        self.assertEqual(message[:7], b"\x08\xac\x02\xb2\x04\xc8\x01")
        self.assertEqual([each[:2] for each in _wire.fields(message)], [(1, 300), (70, b"x" * 200)])
        for size in (2, 4, 100):
            with self.assertRaises(ValueError):
                list(_wire.fields(message[:size]))


@unittest.skipUnless(package.HAS_JAX, "needs JAX")
class OtherFormsTest(package.FolderTest):
    def setUp(self):
        super().setUp()
        import jax
        import numpy as np

        table = np.arange(1000, 1064, dtype=np.float32)
        function = jax.jit(lambda x: jax.numpy.exp(x) * table)
        lowered = function.lower(table)
        module = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
        self.forms = {
            "module.pb": module,
            "dumped.hlo.pb": _wire.field(1, module),
            "snapshot.pb": _wire.field(1, _wire.field(1, module)),
            "plain.mlir": lowered.as_text(),
            "with_locations.mlir": lowered.as_text(debug_info=True),
            "exported.mlirbc": jax.export.export(function)(table).mlir_module_serialized,
        }

    def test_each_gives_the_same_kernel(self):
        for name, content in self.forms.items():
            with self.subTest(name):
                kernels = hlofuse.analyze(self.write(name, content)).to_dict()["kernels"]
                self.assertEqual([each["bytes"] for each in kernels], [3 * 64 * 4])

    def test_the_command_keeps_constants_and_does_not_read_its_output(self):
        output = self.write("out", self.forms["module.pb"])
        self.assertEqual(command("opt", self.write("in", self.forms["plain.mlir"]), "-o", output).returncode, 0)
        self.assertIn("1062, 1063", output.read_text())
        self.assertIn(b"1062, 1063", command("opt", "-", stdin=self.forms["module.pb"]).stdout)

    def test_a_broken_file_or_a_missing_jaxlib_is_named(self):
        with self.assertRaisesRegex(hlofuse.Error, "cannot read .*cut.mlir as StableHLO"):
            hlofuse.analyze(self.write("cut.mlir", self.forms["plain.mlir"][:-20]))
        result = command("analyze", self.write("m.pb", self.forms["module.pb"]), python=("-S", "-m", "hlofuse"))
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"m.pb is an HLO proto, and reading that needs jaxlib", result.stderr)


if __name__ == "__main__":
    unittest.main()
