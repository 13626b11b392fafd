"""The prices of library calls and collectives, loops' trips, the step that they add up to, and the gate on it."""

import math
import unittest

from reports import ReportTest
from test_command_line import hlofuse

SUM = "sum { l = f32[] parameter(0) r = f32[] parameter(1) ROOT s = add(l, r) }\n"
CONTRACT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
SIDE = 4096
FLOPS = 2 * SIDE**3


def entry(*lines: str, before: str = "", header: str = "") -> str:
    return f"HloModule m{header}\n{before}\nENTRY main {{\n" + "\n".join(lines) + "\n}\n"


def matmul(kind: str = "bf16", rows: int = SIDE, attributes: str = "", after: str = "") -> str:
    return entry(
        f"x = {kind}[{rows},{SIDE}] parameter(0)",
        f"w = {kind}[{SIDE},{SIDE}] parameter(1)",
        f"y = {kind}[{rows},{SIDE}] dot(x, w), {CONTRACT}{attributes}",
        after,
    )


def loop(start: str, test: str, step: str) -> str:
    """The state is a counter `i`, a bound `n` of 12, and an array."""
    state = "(s32[], s32[], f32[1024])"
    unpack = f"""p = {state} parameter(0) i = get-tuple-element(p), index=0 n = get-tuple-element(p), index=1
        three = s32[] constant(3) twelve = s32[] constant(12)"""
    return entry(
        f"x = f32[1024] parameter(0) first = s32[] {start} bound = s32[] constant(12)",
        "w = while(tuple(first, bound, x)), condition=test, body=body",
        before=f"""test {{ {unpack} ROOT go = pred[] {test} }}
            body {{ {unpack} v = get-tuple-element(p), index=2 next = {step} ROOT t = tuple(next, n, sine(v)) }}""",
    )


class StepTest(ReportTest):
    def call(self, module: str, *args: object) -> dict:
        (call,) = self.json("analyze", "-", *args, stdin=module)["library_calls"]
        return call


class Products(StepTest):
    def test_a_matmul_is_the_same_in_each_form(self) -> None:
        square = f"bf16[{SIDE},{SIDE}]"
        operands = f"x = {square} parameter(0) w = {square} parameter(1)"
        config = '{"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"]}}}'
        cublas = f'y = ({square}, s8[33554432]) custom-call(x, w), custom_call_target="__cublas$lt$matmul"'
        triton = f"y = {square} fusion(x, w), kind=kCustom, calls=gemm"
        gemm = f"gemm {{ {operands} ROOT y = {square} dot(x, w), {CONTRACT} }}"
        (kernel,) = self.json("analyze", "-", stdin=entry(operands, triton, before=gemm))["kernels"]
        dot = self.call(matmul())
        for row in dot, self.call(entry(operands, f"{cublas}, backend_config={config}")), kernel:
            self.assertEqual((row["kind"], row["flops"], row["bytes"]), ("matmul", FLOPS, 6 * SIDE**2))
            self.assertAlmostEqual(row["time_us"], dot["time_us"], places=3)
        self.assertEqual(kernel["bound"], "compute")
        self.assertTrue(0.6 < FLOPS / 989e6 / dot["time_us"] < 0.8)

    def test_types_and_precisions_have_their_own_rates(self) -> None:
        for kind, attributes, teraflops in [
            ("bf16", "", 989),
            ("f32", "", 989 / 2),
            ("s8", "", 989 * 2),
            ("f8e4m3fn", "", 989 * 2),
            ("f32", ", algorithm=dot_bf16_bf16_f32_x6", 989 / 6),
            ("f32", ", operand_precision={highest,highest}", 2 * 132 * 128 * 1.98e-3),
        ]:
            call = self.call(matmul(kind, attributes=attributes))
            self.assertAlmostEqual(FLOPS / call["roofline_us"] / 1e6, teraflops, places=3, msg=kind + attributes)

    def test_quantized_weights_are_read_narrow(self) -> None:
        module = entry(
            "x = bf16[16,4096] parameter(0) q = s8[4096,4096] parameter(1) s = bf16[4096] parameter(2)",
            "wide = bf16[4096,4096] convert(q) scales = bf16[4096,4096] broadcast(s), dimensions={1}",
            f"y = bf16[16,4096] dot(x, multiply(wide, scales)), {CONTRACT}",
        )
        self.assertEqual(self.json("analyze", "-", stdin=module)["kernels"], [])
        self.assertEqual(self.call(module)["bytes"], 4096 * 4096 + 2 * 2 * 16 * 4096)

    def test_a_convolutions_gradients_do_its_work(self) -> None:
        image, filters, output = "bf16[8,32,32,16]", "bf16[64,2,2,16]", "bf16[8,16,16,64]"
        labels = "window={size=2x2 stride=2x2}, dim_labels=b01f_o01i->b01f"
        cudnn = f'custom-call(a, b), {labels}, custom_call_target="__cudnn$conv'
        dilated = "window={size=2x2 pad=1_1x1_1 lhs_dilate=2x2}, dim_labels=b01f_i01o->b01f"
        for a, b, op in [
            (image, filters, f"{output} convolution(a, b), {labels}"),
            (output, filters, f"{image} convolution(a, b), {dilated}"),
            (output, filters, f'({image}, u8[0]) {cudnn}BackwardInput"'),
            (image, output, f'({filters}, u8[0]) {cudnn}BackwardFilter"'),
        ]:
            call = self.call(entry(f"a = {a} parameter(0) b = {b} parameter(1) y = {op}"))
            self.assertEqual((call["kind"], call["flops"]), ("convolution", 2 * 8 * 16 * 16 * 64 * 2 * 2 * 16), op)

    def test_attention_skips_what_is_masked(self) -> None:
        product = 2 * 2 * 4 * 512 * 512 * 64
        for target, mask, products in [("", "NO_MASK", 2), ("", "CAUSAL", 1), ("Backward", "NO_MASK", 5)]:
            module = entry(
                "q = bf16[2,512,4,64] parameter(0)",
                f'y = (bf16[2,512,4,64], u8[0]) custom-call(q, q, q), custom_call_target="__cudnn$fmhaSoftmax{target}",'
                ' backend_config={"intermediate_tensor_shape": {"dimensions": ["2", "4", "512", "512"]},'
                f' "mask_type": "{mask}"}}',
            )
            call = self.call(module)
            self.assertEqual((call["kind"], call["flops"]), ("attention", products * product))

    def test_the_transposes_around_a_calls_own_layout_cancel(self) -> None:
        module = entry(
            'x = f32[64,32,16] parameter(0) y = f32[32,64,16]{2,0,1} custom-call(x), custom_call_target="f",'
            " operand_layout_constraints={f32[64,32,16]{2,1,0}}",
            "z = f32[64,32,16]{2,1,0} transpose(y), dimensions={1,0,2}",
        )
        self.assertEqual(self.json("analyze", "-", "--stage", "unoptimized", stdin=module)["kernels"], [])


class OtherCalls(StepTest):
    def reduce(self, groups: str, header: str = "") -> str:
        line = f"x = f32[33554432] parameter(0) y = f32[33554432] all-reduce(x), replica_groups={groups}, to_apply=sum"
        return entry(line, before=SUM, header=header)

    def test_a_group_is_read_in_each_spelling(self) -> None:
        for groups in ["{{0,1,2,3},{4,5,6,7}}", "[2,4]<=[4,2]T(1,0)", "mesh['a'=2,'b'=4] {'b'}", "{}"]:
            call = self.call(self.reduce(groups, ", num_partitions=4"))
            self.assertEqual((call["kind"], call["group_size"]), ("collective", 4), groups)
            self.assertTrue(0.5 < 2 * 0.75 * 4 * 33554432 / 450e3 / call["time_us"] < 0.75)

    def test_what_runs_between_a_start_and_its_end_hides_a_collective(self) -> None:
        start = "s = f32[1048576] all-reduce-start(x), replica_groups={{0,1}}, to_apply=sum"
        done, work = "d = f32[1048576] all-reduce-done(s)", "n = negate(big)"
        for lines, is_hidden in [
            ((start, work, done), True),
            ((start, done, work), False),
            ((start + ', backend_config={"is_sync":true}', work, done), False),
        ]:
            arguments = "x = f32[1048576] parameter(0) big = f32[268435456] parameter(1)"
            module = entry(arguments, *lines, "ROOT t = tuple(d, n)", before=SUM, header=", is_scheduled=true")
            report = self.json("analyze", "-", "--stage", "optimized", stdin=module)
            waited = 0 if is_hidden else report["library_calls"][0]["time_us"]
            self.assertAlmostEqual(report["totals"]["step_parts_us"]["collectives"], waited)

    def test_a_started_computation_counts_once(self) -> None:
        started = "op { p = f32[64] parameter(0) ROOT r = f32[64] all-to-all(p), replica_groups={{0,1}} }"
        start = "x = f32[64] parameter(0) s = ((f32[64]), f32[64]) async-start(x), calls=op"
        self.assertEqual(self.call(entry(start, "d = f32[64] async-done(s)", before=started))["name"], "r")

    def test_a_long_sort_makes_more_passes_and_exchanges(self) -> None:
        less = "less { l = s32[] parameter(0) r = s32[] parameter(1) ROOT c = compare(l, r), direction=LT }"
        short, long = (
            self.call(entry(f"x = s32[{sizes}] parameter(0) y = sort(x), dimensions={{1}}, to_apply=less", before=less))
            for sizes in ("4096,1024", "1024,4096")
        )
        self.assertEqual(short["kind"], "sort")
        # Three launches of 2 us and 1 + ... + 12 rounds of exchanges, against one launch and 1 + ... + 10.
        self.assertAlmostEqual((long["time_us"] - 6) / (short["time_us"] - 2), 78 / 55)

    def test_what_has_no_price_is_said_to_have_none(self) -> None:
        unknown = entry('x = f32[8] parameter(0) y = f32[8] custom-call(x), custom_call_target="mine"')
        for module, device, why in [
            (unknown, "h100-sxm", "mine, since its work is not known"),
            (self.reduce("{{0,1}}"), "t4", "link_bytes_per_s is not known"),
            (matmul(), "bmg-b580", "rate for matrix products is not known"),
        ]:
            self.assertIsNone(self.call(module, "--device", device)["time_us"])
            self.assertRegex(self.text("analyze", "-", "--device", device, stdin=module), f"NOT PRICED.*{why}")
        given = self.call(self.reduce("{{0,1}}"), "--device", "t4", "--device-figure", "link_bytes_per_s=16e9")
        self.assertGreater(given["time_us"], 4 * 33554432 / 16e3)

    def test_a_copy_of_a_slice_moves_only_the_slice(self) -> None:
        arguments = "all = f32[256,1024] parameter(0) row = f32[1,1024] parameter(1) i = s32[] parameter(2)"
        config = 'backend_config={"fusion_backend_config":{"kind":"__custom_fusion"}}'
        for shape, op in [
            ("f32[256,1024]", "dynamic-update-slice(all, row, i, i)"),
            ("f32[1,1024]", "dynamic-slice(all, i, i), dynamic_slice_sizes={1,1024}"),
        ]:
            fusion = f"y = {shape} fusion(all, row, i), kind=kCustom, calls=copier, {config}"
            module = entry(arguments, fusion, before=f"copier {{ {arguments} ROOT r = {shape} {op} }}")
            self.assertEqual(self.json("analyze", "-", stdin=module)["kernels"][0]["bytes"], 2 * 4096 + 4)


class Loops(StepTest):
    def test_trips_are_inferred(self) -> None:
        for start, test, step, trips in [
            ("constant(0)", "compare(i, twelve), direction=LT", "add(i, three)", 4),
            ("constant(1)", "compare(i, n), direction=LT", "add(three, i)", 4),
            ("constant(0)", "compare(n, i), direction=GE", "add(i, three)", 5),
            ("constant(30)", "compare(i, n), direction=GT", "subtract(i, three)", 6),
            ("constant(3)", "compare(i, n), direction=NE", "add(i, three)", 3),
            ("constant(20)", "compare(i, n), direction=LT", "add(i, three)", 0),
            ("constant(1)", "compare(i, n), direction=NE", "add(i, three)", None),
            ("constant(1)", "compare(i, n), direction=LT", "multiply(i, three)", None),
            ("constant(0)", "compare(i, n), direction=LT", "subtract(i, three)", None),
            ("parameter(1)", "compare(i, n), direction=LT", "add(i, three)", None),
        ]:
            report = self.json("analyze", "-", stdin=loop(start, test, step))
            runs = {each["runs"] for each in report["kernels"] if each["computation"] == "body"}
            wanted = ({1}, 1) if trips is None else ({trips}, 0)
            self.assertEqual((runs, report["totals"]["unknown_loops"]), wanted, (start, test, step))

    def test_an_unknown_length_is_said(self) -> None:
        module = loop("parameter(1)", "compare(i, n), direction=LT", "add(i, three)")
        self.assertIn("1 loop of unknown length", self.text("analyze", "-", stdin=module))


class Step(StepTest):
    def test_the_parts_add_up_and_the_largest_is_named(self) -> None:
        module = matmul(after="z = tanh(y)")
        report = self.json("analyze", "-", "--compare", "a100-sxm-80", stdin=module)
        totals, gaps_us = report["totals"], 2
        self.assertAlmostEqual(totals["step_us"], totals["time_us"] + self.call(module)["time_us"] + gaps_us)
        self.assertAlmostEqual(totals["step_us"], math.fsum(totals["step_parts_us"].values()))
        self.assertGreater(report["alternatives"][0]["step_us"], 2 * totals["step_us"])
        self.assertEqual(totals["step_floor_bytes"], 4 * 2 * SIDE**2)
        for each, advice in [
            (module, "matmuls: most are bound by the matrix units"),
            (matmul("f32"), "matmuls: .* use bf16"),
            (matmul(rows=8), "matmuls: most wait for memory"),
            (entry("x = f32[8] parameter(0) y = sine(x)"), "launches: "),
        ]:
            self.assertRegex(self.text("analyze", "-", stdin=each), f"Attack +{advice}")

    def test_calls_are_filtered_and_grouped_with_kernels(self) -> None:
        module = matmul(attributes=', metadata={source_file="a.py" source_line=3}', after="z = tanh(y)")
        report = self.json("analyze", "-", "--filter", "a.py:3", "--by", "line", stdin=module)
        (call,), (group,) = report["library_calls"], report["groups"]
        self.assertEqual((report["kernels"], group["name"], group["step_us"]), ([], "a.py:3", call["time_us"]))

    def test_the_gate_watches_the_step_and_its_fusible_work(self) -> None:
        one, two = "z = tanh(y)", "z = tanh(opt-barrier(negate(y)))"
        for new, percent, complaint in [
            (matmul(rows=3 * SIDE), 100, "the step"),
            (matmul(rows=3 * SIDE), 250, ""),
            (matmul(after=two), 50, "the fusible work"),
            (matmul(after=two).replace("bf16", "f16"), 150, ""),
        ]:
            result = hlofuse("diff", self.write("old.hlo", matmul(after=one)), "-", "--fail-above", percent, stdin=new)
            self.assertEqual(result.returncode, 1 if complaint else 0)
            self.assertIn(complaint, result.stderr)
        slow = self.write("slow.hlo", matmul("f32", attributes=", operand_precision={highest,highest}"))
        self.text("diff", slow, "-", "--fail-above", 0, stdin=matmul(after=two))


class Warnings(StepTest):
    def kinds(self, module: str) -> list[str]:
        return [each["kind"] for each in self.json("analyze", "-", stdin=module)["warnings"]]

    def test_a_copy_of_images_for_a_convolution(self) -> None:
        shape = "bf16[256,3,3,256]"
        for image, filters, warns in [("t", "x", True), ("x", "t", False), ("negate(t)", "x", False)]:
            module = entry(
                f"x = {shape} parameter(0) o = bf16[256,256,3,3] parameter(1)",
                f"t = {shape} transpose(o), dimensions={{0,2,3,1}}",
                f"y = bf16[256,1,1,256] convolution({image}, {filters}), window={{size=3x3}},"
                " dim_labels=b01f_o01i->b01f",
            )
            self.assertEqual("layout_copy" in self.kinds(module), warns)

    def test_many_updates_to_few_bins(self) -> None:
        for bins, promise, kinds in [(16, "", ["contention"]), (65536, "", []), (16, ", indices_are_sorted=true", [])]:
            module = entry(
                f"bins = f32[{bins}] parameter(0) at = s32[1048576,1] parameter(1) x = f32[1048576] parameter(2)",
                f"y = f32[{bins}] scatter(bins, at, x), update_window_dims={{}}, inserted_window_dims={{0}},"
                f" scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=sum{promise}",
                before=SUM,
            )
            self.assertEqual(self.kinds(module), kinds)


if __name__ == "__main__":
    unittest.main()
