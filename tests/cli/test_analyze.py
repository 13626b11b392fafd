"""`analyze`: its report, filters, what-ifs, dump folders and manners."""

import os
import pty
import signal
import subprocess
import unittest

from reports import MARKED_UP, MARKUP, SOFTMAX, ReportTest
from test_command_line import CALLS, MODEL, NORM, hlofuse

ARRAY_BYTES = 4096 * 1024 * 4


def lines_of(report):
    return [sorted(int(source.split(":")[1]) for source in kernel["sources"]) for kernel in report["kernels"]]


def stencil(side, op):
    """One fusion that folds every window of a square with `op`."""
    whole, part = f"f64[{1023 + side},{1023 + side}]", "f64[1024,1024]"
    lines = [f"body {{ x = {whole} parameter(0)"]
    for at in range(side * side):
        row, column = divmod(at, side)
        lines.append(f"w{at} = {part} slice(x), slice={{[{row}:{row + 1024}], [{column}:{column + 1024}]}}")
        lines.append(f"v{at} = {op}(v{at - 1}, w{at})" if at else "v0 = negate(w0)")
    lines.append(f"}} ENTRY main {{ p = {whole} parameter(0) stencil = {part} fusion(p), kind=kLoop, calls=body }}")
    return "\n".join(lines)


class Report(ReportTest):
    def test_kernels_have_sources_and_boundaries_have_reasons(self):
        report = self.json("analyze", "-")
        self.assertCountEqual(lines_of(report), [[10, 11], [10, 12], [120]])
        self.assertEqual(report["totals"]["floor_bytes"], 2 * ARRAY_BYTES)
        found = [(each["reason"], each["bytes"]) for each in report["boundaries"]]
        self.assertEqual(found, [("library_call", ARRAY_BYTES)] * 2 + [("reduction_would_loop", 4096 * 4)])

    def test_the_text_fits_a_screen(self):
        lines = self.text("analyze", MODEL).splitlines()
        self.assertLessEqual(len(lines), 40)
        self.assertLessEqual(max(map(len, lines)), 140)
        self.assertGreater(len(self.text("analyze", MODEL, "--top", 0).splitlines()), 1000)

    def test_both_targets_count_the_same_launch_time(self):
        launch_us = 2
        tiny = "x = f32[4] parameter(0)\nROOT y = negate(x)"
        for emitters in ("xla", "native"):
            args = ("analyze", "-", "--emitters", emitters)
            (kernel,) = self.json(*args, stdin=tiny)["kernels"]
            self.assertEqual(kernel["bound"], "launch")
            share = 100 * launch_us / kernel["time_us"]
            self.assertIn(f"{share:.0f}% of it is launching", self.text(*args, stdin=tiny))
            barred = "x = f32[4] parameter(0)\ny = negate(x)\nb = opt-barrier(y)\nROOT z = abs(b)"
            (boundary,) = self.json(*args, stdin=barred)["boundaries"]
            self.assertAlmostEqual(boundary["time_us"], launch_us, places=2)

    def test_one_kernel_takes_the_same_time_whoever_emits_it(self):
        lone = "x = f32[4096,4096] parameter(0) t = tanh(x) m = multiply(t, x) ROOT y = add(m, x)"
        report = self.json("analyze", "-", "--compare", "native", stdin=lone)
        self.assertEqual([each["time_us"] for each in report["alternatives"]], [report["totals"]["time_us"]])

    def test_a_kernel_that_arithmetic_bounds_names_its_heaviest_op(self):
        costly = SOFTMAX.replace("f32", "f16").replace("divide(", "power(")
        self.assertIn("bound by compute, above all power at model.py:12", self.text("analyze", "-", stdin=costly))

    def test_a_ragged_concatenate_has_its_own_remedy(self):
        module = "a = u8[4096,1] parameter(0) c0 = u8[4096,4096] parameter(1) " + " ".join(
            f"c{i + 1} = concatenate(a, c{i}), dimensions={{1}}" for i in range(12)
        )
        self.assertIn("warps diverge", " ".join(self.text("analyze", "-", stdin=module).split()))

    def test_a_native_report_says_so_and_does_not_suggest_itself(self):
        small = "a = f32[8] parameter(0) b = negate(a)"
        for target in "xla", "native":
            self.assertEqual(self.json("analyze", "-", "--emitters", target, stdin=small)["target"], target)
            words = " ".join(self.text("analyze", "-", "--emitters", target, stdin=small).split())
            self.assertEqual("for native emitters" in words, target == "native")
            self.assertEqual("try --emitters native" in words, target == "xla")

    def test_a_wide_stencil_spills_if_its_ops_branch(self):
        for side, op, spills in [(16, "divide", True), (8, "divide", False), (16, "add", False)]:
            report = self.json("analyze", "-", stdin=stencil(side, op))
            self.assertEqual(report["kernels"][0]["registers_per_thread"] > 255, spills)
            self.assertEqual([each["kind"] for each in report["warnings"]], ["register_spill"] * spills)

    def test_an_optimized_module_is_set_beside_our_plan(self):
        report = self.json("analyze", "-", "--stage", "optimized")
        self.assertEqual((report["planned"], report["totals"]["launches"]), (False, 5))
        self.assertEqual(report["alternatives"][0]["time_us"], self.json("analyze", "-")["totals"]["time_us"])

    def test_the_peak_is_set_beside_the_memory_of_the_device(self):
        peak = int(self.json("analyze", "-")["totals"]["peak_memory_bytes"])
        for memory, fits, words in [(peak, True, "which fits"), (peak - 1, False, "DOES NOT FIT")]:
            args = ["analyze", "-", "--device-figure", f"memory_bytes={memory}"]
            self.assertIs(self.json(*args)["totals"]["fits_in_memory"], fits)
            self.assertIn(words, self.text(*args))

    def test_filters(self):
        self.assertEqual(lines_of(self.json("analyze", "-", "--filter", "model.py:12")), [[10, 12]])
        self.assertEqual(lines_of(self.json("analyze", "-", "--filter", "reduction")), [[10, 11]])
        self.assertEqual(len(self.json("analyze", "-", "--reason", "library_call")["boundaries"]), 2)
        self.assertEqual(len(self.json("analyze", "-", "--around", "sums")["kernels"]), 2)
        self.assertEqual(len(self.json("analyze", "-", "--around", "sums", "--radius", 3)["kernels"]), 3)
        self.assertIn("No kernel passes", self.text("analyze", "-", "--filter", "nothing"))
        self.assertEqual(hlofuse("analyze", "-", "--reason", "nothing").returncode, 2)

    def test_groups_add_up(self):
        report = self.json("analyze", MODEL, "--by", "function")
        self.assertIn("attention", [each["name"] for each in report["groups"]])
        self.assertEqual(sum(each["launches"] for each in report["groups"]), report["totals"]["launches"])

    def test_without_stack_frames_a_function_is_an_inlined_call(self):
        groups = self.json("analyze", CALLS / "outline_layers.hlo", "--by", "function")["groups"]
        self.assertEqual({each["name"]: each["kernels"] for each in groups}, {"layer": 3, "main": 4})

    def test_names_stay_text(self):
        self.assertIn(
            MARKUP,
            [name for each in self.json("analyze", "-", stdin=MARKED_UP)["kernels"] for name in each["op_names"]],
        )
        for args in [
            ["analyze", "-", "--by", "line"],
            ["why", "-", "sums", "shares"],
            ["analyze", "-", "--format", "json"],
        ]:
            self.assertRegex(self.text(*args, stdin=MARKED_UP), r"\A[\n -~]*<b>[\n -~]*\Z")


class WhatIf(ReportTest):
    def test_forbidding_splits_a_kernel_and_shows_both_prices(self):
        report = self.json("analyze", "-", "--forbid", "model.py:10", "model.py:11")
        self.assertIn([11], lines_of(report))
        self.assertIn("forbidden", [each["reason"] for each in report["boundaries"]])
        self.assertEqual(report["alternatives"][0]["time_us"], self.json("analyze", "-")["totals"]["time_us"])

    def test_forcing_takes_a_merge_that_loses(self):
        module = (
            "x = f32[1024] parameter(0)\np = power(x, x)\nb = f32[4096,1024] broadcast(p), dimensions={1}\nn = sine(b)"
        )
        report = self.json("analyze", "-", "--force", "p", "n", stdin=module)
        (free,) = report["alternatives"]
        self.assertEqual((report["totals"]["launches"], free["launches"]), (1, 2))
        self.assertGreater(report["totals"]["time_us"], free["time_us"])

    def test_a_rule_still_refuses_a_forced_merge(self):
        self.assertIn("is refused (library_call)", self.text("analyze", "-", "--force", "shares", "solved"))
        self.assertIn("does no work of its own", self.error("analyze", "-", "--force", "wide", "shares"))

    def test_a_comparison_is_what_that_target_would_report(self):
        report = self.json("analyze", "-", "--compare", "a100-sxm-80", "--compare", "native")
        alone = [self.json("analyze", "-", *args) for args in [["--device", "a100-sxm-80"], ["--emitters", "native"]]]
        self.assertEqual(
            [each["time_us"] for each in report["alternatives"]], [each["totals"]["time_us"] for each in alone]
        )
        self.assertIn("unknown device", self.error("analyze", "-", "--compare", "h900"))


class DumpFolder(ReportTest):
    def setUp(self):
        super().setUp()
        self.write("module_0001.jit_norm.before_optimizations.txt", NORM)
        self.write("module_0002.jit_f.before_optimizations.txt", SOFTMAX)
        self.write("module_0002.jit_f.0000.fusion.after_sort-iota-fusion.before_priority-fusion.txt", SOFTMAX)
        self.write("module_0002.jit_f.sm_9.0a_gpu_after_optimizations.txt", self.text("fuse", "-"))
        self.write("module_0002.jit_f.sm_9.0a_gpu_after_optimizations-buffer-assignment.txt", "allocation 0")
        self.write("module_0003.jit_cut.before_optimizations.txt", SOFTMAX[:200])

    def test_the_costliest_module_is_taken_at_its_latest_stage(self):
        report = self.json("analyze", self.folder)
        self.assertEqual(report["stage"], "optimized")
        self.assertIn("took module_0002.jit_f.sm_9.0a_gpu_after_optimizations.txt", report["notes"][0])
        listed = [(each["name"], each["taken"], "error" in each) for each in report["modules"]]
        wanted = [
            ("module_0002.jit_f", True, False),
            ("module_0003.jit_cut", False, True),
            ("module_0001.jit_norm", False, False),
        ]
        self.assertEqual(listed, wanted)

    def test_another_module_or_stage_can_be_picked(self):
        self.assertIn("took module_0001.jit_norm", self.text("analyze", self.folder, "--module", "norm"))
        self.assertIn("before_priority-fusion.txt", self.text("analyze", self.folder, "--stage", "pre-fusion"))
        self.assertIn("the folder has module_0001.jit_norm", self.error("analyze", self.folder, "--module", "step"))
        self.assertRegex(
            self.error("analyze", self.folder, "--module", "cut"), r"cut.before_optimizations.txt:\d+:\d+: error"
        )

    def test_the_dumped_device_is_taken_unless_one_is_named(self):
        self.assertIn("dumped for sm_90, so took h100-sxm", self.text("analyze", self.folder))
        self.write("module_0002.jit_f.gpu_target_config.pbtxt", MODEL.with_name("small_gpu.txtpb").read_text())
        self.assertRegex(self.text("analyze", self.folder), r"took the device from module_0002.*\nDevice +Small GPU")
        self.assertEqual(self.json("analyze", self.folder, "--device", "h100-sxm")["device"], "h100-sxm")

    def test_without_a_target_config_the_device_has_the_architecture_in_the_names(self):
        file = self.folder / "module_0002.jit_f.sm_9.0a_gpu_after_optimizations.txt"
        for written, device, note in [
            ("sm_8.0", "a100-sxm-80", "dumped for sm_80, so took a100-sxm-80"),
            ("sm_10.0a", "b200", "dumped for sm_100, so took b200"),
            ("gfx950", "mi355x", "dumped for gfx950, so took mi355x"),
            ("sm_8.7", "a10", "dumped for sm_87, which the catalogue lacks, so took a10"),
            ("gfx1100", "h100-sxm", "dumped for gfx1100, which the catalogue lacks, so took h100-sxm"),
        ]:
            file = file.rename(self.folder / f"module_0002.jit_f.{written}_gpu_after_optimizations.txt")
            for args in [[file], [self.folder], [self.folder, "--stage", "unoptimized", "--module", "norm"]]:
                report = self.json("analyze", *args)
                self.assertEqual(report["device"], device)
                self.assertIn(note, report["notes"][-1])
            self.assertEqual(self.json("analyze", file, "--device", "t4")["device"], "t4")
        file.unlink()
        self.assertIn("the dump has no target config", self.text("analyze", self.folder))

    def test_a_folder_without_a_dump_says_how_to_make_one(self):
        (self.folder / "empty").mkdir()
        self.assertIn("--xla_dump_to", self.error("analyze", self.folder / "empty"))


class Manners(ReportTest):
    def on_a_terminal(self, **environment):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        command = [os.environ["HLOFUSE"], "analyze", self.write("norm.hlo", NORM)]
        subprocess.run(
            command,
            stdout=terminal,
            env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment,
            check=True,
            timeout=60,
        )
        return os.read(screen, 4096)

    def test_colour_is_for_a_terminal_that_wants_it(self):
        self.assertIn(b"\x1b[1mModule", self.on_a_terminal())
        self.assertNotIn(b"\x1b", self.on_a_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", self.text("analyze", "-"))

    def test_a_closed_pipe_is_no_error_to_report(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        command = [os.environ["HLOFUSE"], "analyze", self.write("norm.hlo", NORM)]
        # Python ignores SIGPIPE, and here the program inherits that.
        result = subprocess.run(
            command, stdout=writer, stderr=subprocess.PIPE, restore_signals=False, check=False, timeout=60
        )
        self.assertEqual((result.returncode, result.stderr), (-signal.SIGPIPE, b""))

    def test_help_has_examples(self):
        for command in ["analyze", "why", "diff"]:
            self.assertIn(f"Examples:\n  hlofuse {command} ", self.text(command, "--help"))


if __name__ == "__main__":
    unittest.main()
