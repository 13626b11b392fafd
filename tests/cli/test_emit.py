"""`hlofuse-emit` and `hlofuse-launch` as their users meet them."""

import ctypes.util
import json
import os
import resource
import signal
import struct
import subprocess
import time
import unittest
from pathlib import Path

from reports import SOFTMAX, ReportTest

PROGRAMS = Path(os.environ["HLOFUSE"]).parent
FAKE_GPU = {"LD_LIBRARY_PATH": os.environ["FAKE_DRIVERS"]}
NEGATE = "x = f32[2,3]{0,1} parameter(0)\nROOT y = f32[2,3]{0,1} negate(x)\n"
CALLS_LIBRARY = 'x = f32[4] parameter(0)\nn = negate(x)\nROOT c = f32[4] custom-call(n), custom_call_target="f"\n'
LONG_ROWS = """sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT s = add(a, b) }
ENTRY main {
  x = bf16[4096,49152] parameter(0)
  wide = f32[4096,49152] convert(x)
  total = reduce(wide, f32[] constant(0)), dimensions={1}, to_apply=sum
  totals = f32[4096,49152] broadcast(total), dimensions={0}
  ROOT y = bf16[4096,49152] convert(divide(wide, totals))
}"""


def run(program, *args, stdin="", **options):
    command = [PROGRAMS / program, *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False, **options)


def npy(values, shape="(2, 3)", descr="<f4", fortran=False):
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}".ljust(117) + "\n"
    elements = values if isinstance(values, bytes) else struct.pack(f"{descr[0]}{len(values)}f", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", 118) + header.encode() + elements


class Emit(ReportTest):
    def setUp(self):
        super().setUp()
        self.argument = self.folder / "arg0.npy"
        self.argument.write_bytes(npy(range(6)))
        self.folders = ("--inputs", self.folder, "--outputs", self.folder / "out")

    def result(self):
        return struct.unpack("<6f", (self.folder / "out/out0.npy").read_bytes()[-24:])

    def assert_fails(self, result, *words):
        self.assertEqual(result.returncode, 1, result.stderr)
        for word in words:
            self.assertIn(word, result.stderr)

    def emit(self, text, form="ptx", *options):
        result = run("hlofuse-emit", form, "-", "-o", self.folder / "kernels", *options, stdin=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads((self.folder / "kernels/manifest.json").read_text())

    def test_each_fusion_gets_a_file_with_one_kernel(self):
        for emitters, count in (("xla", 3), ("native", 2)):
            kernels = self.emit(self.text("fuse", "-", "--emitters", emitters, stdin=SOFTMAX), "llvm")["kernels"]
            self.assertEqual(len(kernels), count)
            for kernel in kernels:
                self.assertIn(f"@{kernel['symbol']}(", (self.folder / "kernels" / kernel["file"]).read_text())

    def test_a_blueprint_is_shown_for_each_kernel(self):
        result = run("hlofuse-emit", "blueprint", "-", stdin=NEGATE)
        self.assertRegex(result.stdout, r"^y: 32 threads.*\npart: blocks=1 .*\n  loop .*\n    write y \(result 0\)\n$")

    def test_the_host_runs_row_major_files_whatever_the_layout(self):
        self.assertEqual(run("hlofuse-emit", "run", "-", *self.folders, stdin=NEGATE).returncode, 0)
        self.assertEqual(self.result(), (0, -1, -2, -3, -4, -5))

    def test_a_file_in_fortran_order_is_the_same_array(self):
        self.argument.write_bytes(npy([0, 3, 1, 4, 2, 5], fortran=True))
        self.assertEqual(run("hlofuse-emit", "run", "-", *self.folders, stdin=NEGATE).returncode, 0)
        self.assertEqual(self.result(), (0, -1, -2, -3, -4, -5))

    def test_arrays_are_read_as_numpy_and_ml_dtypes_save_them(self):
        for element_type, descr, pair in (  # Each pair is 1 and -2, or 1 and 2 if unsigned.
            ("f8e5m2", "<f1", b"\x3c\xc0"),
            ("f8e4m3fn", "<V1", b"\x38\xc0"),
            ("f4e2m1fn", "<V1", b"\x02\x0c"),
            ("bf16", "|V2", b"\x80\x3f\x00\xc0"),
            ("s4", "<V1", b"\x01\x0e"),
            ("s4", "|i1", b"\x01\xfe"),
            ("s2", "<V1", b"\x01\x02"),
            ("u4", "<V1", b"\x01\x02"),
            ("u2", "<V1", b"\x01\x02"),
            ("f32", ">f4", struct.pack(">2f", 1, -2)),
            ("c64", ">c8", struct.pack(">4f", 1, 5, -2, 7)),
        ):
            self.argument.write_bytes(npy(pair * 3, descr=descr))
            text = f"x = {element_type}[2,3] parameter(0)\nROOT y = f32[2,3] convert(x)"
            result = run("hlofuse-emit", "run", "-", *self.folders, stdin=text)
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(self.result(), (1, 2 if element_type[0] == "u" else -2) * 3, element_type)

    def test_the_bytes_of_one_narrow_type_are_not_taken_for_another(self):
        for element_type, descr in (("f8e4m3fn", "<f1"), ("s8", "<V1"), ("pred", "<V1")):
            self.argument.write_bytes(npy(bytes(6), descr=descr))
            text = f"x = {element_type}[2,3] parameter(0)\nROOT y = f32[2,3] convert(x)"
            self.assert_fails(run("hlofuse-emit", "run", "-", *self.folders, stdin=text), "arg0.npy", descr)

    def test_bad_arguments_are_named(self):
        for content, word in (
            (npy(range(6), shape="(3, 2)"), "(3,2)"),
            (npy(range(6), descr="<i4"), "<i4"),
            (npy(range(5)), "bytes"),
            (b"0 1 2\n3 4 5\n", "npy"),
        ):
            self.argument.write_bytes(content)
            self.assert_fails(run("hlofuse-emit", "run", "-", *self.folders, stdin=NEGATE), "arg0.npy", word)
        self.argument.unlink()
        self.assert_fails(run("hlofuse-emit", "run", "-", *self.folders, stdin=NEGATE), "arg0.npy")

    def test_a_library_call_is_listed_but_cannot_be_run(self):
        self.assertEqual([step["kind"] for step in self.emit(CALLS_LIBRARY)["steps"]], ["launch", "external"])
        self.assert_fails(run("hlofuse-emit", "run", "-", *self.folders, stdin=CALLS_LIBRARY), "'c'", "library call")

    def test_a_fusion_that_no_emitter_takes_is_named(self):
        body = "body {\np = f32[4,4] parameter(0)\nROOT q = f32[4,4] cholesky(p)\n}\n"
        text = body + "ENTRY e {\nx = f32[4,4] parameter(0)\nROOT f = f32[4,4] fusion(x), kind=kLoop, calls=body\n}"
        self.assert_fails(run("hlofuse-emit", "ptx", "-", "-o", self.folder, stdin=text), "'f'", "cholesky")

    def test_layouts_that_no_kernel_could_follow_are_named(self):
        body = "body {\np = f32[2,3]{0,1} parameter(0)\nROOT q = f32[2,3]{0,1} negate(p)\n}\n"
        body += "wrapped {\np = f32[2,3]{0,1} parameter(0)\nROOT t = (f32[2,3]{1,0}) tuple(negate(p))\n}\n"
        for line, word in (
            ("y = f32[?,3] parameter(1)", "no buffer"),
            ("y = f32[2,3]{1,0:E(4)} negate(x)", "no buffer"),
            ("y = (f32[2,3]{1,0}) tuple(x)", "layout"),
            ("y = f32[2,3]{1,0} get-tuple-element(tuple(x)), index=0", "layout"),
            ("y = f32[2,3]{1,0} opt-barrier(x)", "layout"),
            ("y = f32[2,3]{1,0} fusion(x), kind=kLoop, calls=body", "layout"),
            ("y = (f32[2,3]{1,0}) fusion(x), kind=kLoop, calls=wrapped", "layout"),
        ):
            text = f"{body}ENTRY e {{\nx = f32[2,3]{{0,1}} parameter(0)\nROOT {line}\n}}"
            self.assert_fails(run("hlofuse-emit", "llvm", "-", "-o", self.folder, stdin=text), "'y'", word)

    def test_a_missing_libdevice_and_another_vendor_are_named(self):
        sine = NEGATE.replace("negate", "sine")
        write = ("hlofuse-emit", "ptx", "-", "-o", self.folder)
        self.assert_fails(run(*write, "--libdevice", self.folder / "none.bc", stdin=sine), "libdevice", "none.bc")
        self.assert_fails(run(*write, "--libdevice", self.argument, stdin=sine), "is not libdevice")
        self.assert_fails(run(*write, "--device", "mi300x", stdin=sine), "NVIDIA")

    @unittest.skipIf(ctypes.util.find_library("cuda"), "this machine has a driver")
    def test_a_missing_driver_is_named(self):
        self.emit(NEGATE)
        self.assert_fails(run("hlofuse-launch", self.folder / "kernels", *self.folders), "driver")
        self.assert_fails(run("hlofuse-emit", "run", "-", "--backend", "cuda", *self.folders, stdin=NEGATE), "driver")

    def test_the_launcher_needs_only_the_folder_and_a_driver(self):
        kernel = self.emit(NEGATE)["kernels"][0]
        result = run("hlofuse-launch", self.folder / "kernels", *self.folders, env=FAKE_GPU)
        self.assertEqual(result.stderr, f"launch {kernel['symbol']} {kernel['blocks']} {kernel['threads']}\n")
        self.assertEqual(self.result(), (0, 1, 2, 3, 4, 5))  # The stand-in's kernels only copy.
        report = json.loads(run("hlofuse-launch", self.folder / "kernels", "--benchmark", env=FAKE_GPU).stdout)
        self.assertEqual([(each["kernel"], each["time_us"]) for each in report["launches"]], [("y", 100)])

    def test_dynamic_shared_memory_needs_an_option_and_another_format(self):
        fused = self.text("fuse", "-", "--emitters", "native", stdin=LONG_ROWS)
        plain = self.emit(fused)
        self.assertEqual((plain["format"], "dynamic_shared_memory_bytes" in plain["kernels"][0]), (1, False))
        manifest = self.emit(fused, "ptx", "--dynamic-shared-memory")
        (kernel,) = manifest["kernels"]
        self.assertEqual((manifest["format"], kernel["shared_memory_bytes"]), (2, 0))
        self.assertGreater(kernel["dynamic_shared_memory_bytes"], 48 << 10)
        self.assertIn(".extern .shared", (self.folder / "kernels" / kernel["file"]).read_text())
        manifest |= {"arguments": [], "results": []}  # Too large for the stand-in.
        (self.folder / "kernels/manifest.json").write_text(json.dumps(manifest))
        result = run("hlofuse-launch", self.folder / "kernels", *self.folders, env=FAKE_GPU)
        self.assertIn(f"with {kernel['dynamic_shared_memory_bytes']} bytes: launch", result.stderr)

    def test_a_full_disk_leaves_the_whole_folder_as_it_was(self):
        def cap_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

        def contents(folder):
            return {each.name: each.read_bytes() for each in folder.iterdir()}

        self.emit(NEGATE)
        run("hlofuse-emit", "run", "-", *self.folders, stdin=NEGATE)
        small_then_large = "x = f32[2,3] parameter(0)\na = abs(x)\nc = f32[9000] constant(1)\nROOT t = tuple(a, c)"
        kernels = self.folder / "kernels"
        for folder, args in (
            (kernels, ("ptx", "-", "-o", kernels)),
            (self.folder / "out", ("run", "-", *self.folders)),
        ):
            before = contents(folder)
            self.assert_fails(
                run("hlofuse-emit", *args, stdin=small_then_large, preexec_fn=cap_file_size), "cannot write"
            )
            self.assertEqual(contents(folder), before)

    def test_an_interrupt_leaves_no_temporary_file(self):
        kernels = self.folder / "kernels"
        kernels.mkdir()
        os.mkfifo(kernels / "z.ptx")  # The last kernel. Nothing reads it, so the program waits with the others pending.
        module = self.write("two.hlo", "x = f32[4] parameter(0)\na = abs(x)\nROOT z = negate(a)")
        for number in (signal.SIGINT, signal.SIGTERM):
            with subprocess.Popen(
                [PROGRAMS / "hlofuse-emit", "ptx", module, "-o", kernels],
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            ) as program:
                while not any(kernels.glob(".hlofuse-*")):
                    self.assertIsNone(program.poll())
                    time.sleep(0.01)
                while program.poll() is None:
                    program.send_signal(number)
                    time.sleep(0.01)
            self.assertEqual(program.returncode, -number)
            self.assertEqual([each.name for each in kernels.iterdir()], ["z.ptx"])

    def test_a_constant_of_the_wrong_size_is_named(self):
        manifest = self.emit("x = f32[2,3] parameter(0)\nc = f32[2,3] constant({{1,2,3},{4,5,6}})\nROOT y = add(x, c)")
        (buffer,) = (each for each in manifest["buffers"] if each["constant"])

        def launch_with(size):
            (self.folder / "kernels" / buffer["constant"]).write_bytes(bytes(size))
            return run("hlofuse-launch", self.folder / "kernels", *self.folders, env=FAKE_GPU)

        self.assertEqual(launch_with(24).returncode, 0)
        for size in (0, 23, 25, 33):
            self.assert_fails(launch_with(size), buffer["constant"], f"{size} bytes")
        del buffer["constant_bytes"]  # As release 0.1 wrote it.
        (self.folder / "kernels/manifest.json").write_text(json.dumps(manifest))
        self.assertEqual(launch_with(24).returncode, 0)
        self.assert_fails(launch_with(16), buffer["constant"])

    def test_a_manifest_cannot_name_a_file_outside_its_folder(self):
        manifest = self.emit(NEGATE)
        manifest["kernels"][0]["file"] = "../arg0.npy"
        (self.folder / "kernels/manifest.json").write_text(json.dumps(manifest))
        self.assert_fails(run("hlofuse-launch", self.folder / "kernels", *self.folders, env=FAKE_GPU), "manifest")

    def test_a_damaged_manifest_is_refused_with_the_name_of_the_field(self):
        text = json.dumps(self.emit(NEGATE))
        for old, new, field in (
            ('"format": 1', '"format": ' + "[" * 200_000 + "]" * 200_000, "'format'"),
            ('"blocks": 1', '"blocks": 4294967297', "'blocks'"),
            ('"blocks": 1', '"blocks": "1"', "'kernels[0].blocks' is \"1\""),
            ('"blocks": 1', '"blocks": 1.5', "'kernels[0].blocks'"),
            ('"blocks": 1,', "", "'kernels[0].blocks' is missing"),
            ('"in_place": []', '"in_place": {}', "'kernels[0].in_place'"),
            ('"symbol": "hlo_y"', '"symbol": null', "'kernels[0].symbol'"),
            ('"kind": "launch"', '"kind": "lunch"', "'steps[0].kind'"),
            ('"scratch_bytes": 0', '"scratch_bytes": 1e30', "'kernels[0].scratch_bytes'"),
            ('"scratch_bytes": 0', '"scratch_bytes": -16', "'kernels[0].scratch_bytes'"),
            ('"stored_bits": 32', '"stored_bits": 4294967328', "'arguments[0].layout.stored_bits'"),
            ('"type": "f32"', '"type": "float32"', "'arguments[0].layout.type'"),
            ('"dimensions": [2, 3]', '"dimensions": [2, true]', "'arguments[0].layout.dimensions[1]'"),
            ('"dimensions": [2, 3]', '"dimensions": [0, 9223372036854775807]', "'arguments[0]"),
            ('"stored_bits": 32, "type": "f32"', '"stored_bits": -2147483648, "type": "pred"', "stored_bits"),
        ):
            self.assertIn(old, text)
            (self.folder / "kernels/manifest.json").write_text(text.replace(old, new))
            result = run("hlofuse-launch", self.folder / "kernels", *self.folders, env=FAKE_GPU)
            self.assert_fails(result, "manifest", field)


if __name__ == "__main__":
    unittest.main()
