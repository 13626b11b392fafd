"""A sharded program that no compiler has seen is priced for one of its devices."""

import unittest

from reports import ReportTest
from test_step import CONTRACT, SUM, entry, loop

ROWS, COLUMNS, WHOLE = "{devices=[8,1]<=[8]}", "{devices=[1,8]<=[8]}", "{replicated}"
# On a mesh of 4 by 2.
ROWS_BY_FOUR = "{devices=[4,1,2]<=[8] last_tile_dim_replicate}"
COLUMNS_BY_TWO = "{devices=[1,2,4]<=[4,2]T(1,0) last_tile_dim_replicate}"
ROWS_BY_TWO = "{devices=[2,1,4]<=[4,2]T(1,0) last_tile_dim_replicate}"
X_BYTES, W_BYTES, FLOPS = 4 * 1024 * 256, 4 * 256 * 256, 2 * 1024 * 256 * 256


def arguments(x: str, *weights: str) -> str:
    lines = [f"w{at} = f32[256,256] parameter({at + 1}), sharding={each}" for at, each in enumerate(weights)]
    return "\n".join([f"x = f32[1024,256] parameter(0), sharding={x}", *lines])


class Sharding(ReportTest):
    def analyze(self, module: str) -> dict:
        report = self.json("analyze", "-", stdin=module)
        self.assertIn("one of 8 devices", report["notes"][0])
        return report

    def assert_runs(self, module: str, flops: float, collectives: list[tuple[str, int, float]]) -> None:
        """A collective is its kind, the size of its group, and the bytes that it reads and writes."""
        calls = self.analyze(module)["library_calls"]
        found = [(each["callee"], each["group_size"], each["bytes"]) for each in calls if each["kind"] == "collective"]
        self.assertEqual((sum(each["flops"] for each in calls), sorted(found)), (flops, collectives))

    def test_a_split_batch_needs_no_collective_and_a_constraint_is_no_launch(self) -> None:
        module = entry(
            arguments(ROWS, WHOLE),
            f"y = dot(x, w0), {CONTRACT} a = tanh(y)",
            f'b = f32[1024,256] custom-call(a), custom_call_target="Sharding", sharding={ROWS} c = negate(b)',
        )
        self.assert_runs(module, FLOPS / 8, [])
        self.assertEqual([each["bytes"] for each in self.analyze(module)["kernels"]], [2 * X_BYTES / 8])

    def test_split_weights_are_gathered_and_their_gradient_is_scattered(self) -> None:
        module = entry(
            arguments(ROWS, ROWS),
            f"y = dot(x, w0), {CONTRACT}",
            "g = dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0} ROOT new = subtract(w0, g)",
        )
        moved = W_BYTES + W_BYTES / 8
        self.assert_runs(module, 2 * FLOPS / 8, [("all-gather", 8, moved), ("reduce-scatter", 8, moved)])

    def test_two_axes_are_told_apart(self) -> None:
        module = entry(
            arguments(ROWS_BY_FOUR, COLUMNS_BY_TWO, ROWS_BY_TWO),
            f"h = dot(x, w0), {CONTRACT} y = dot(tanh(h), w1), {CONTRACT}",
        )
        self.assert_runs(module, 2 * FLOPS / 8, [("all-reduce", 2, 2 * X_BYTES / 4)])

    def test_a_constraint_that_moves_the_split_is_an_exchange(self) -> None:
        moved = f'y = f32[1024,256] custom-call(x), custom_call_target="Sharding", sharding={COLUMNS}'
        self.assert_runs(entry(arguments(ROWS), moved), 0, [("all-to-all", 8, 2 * X_BYTES / 8)])

    def test_a_results_sharding_is_met_once(self) -> None:
        dead = f"dead = f32[1024,256] reshape(y), sharding={WHOLE}"
        module = entry(arguments(ROWS), "y = negate(x)", dead, f"ROOT t = tuple(y), sharding={{{WHOLE}}}")
        self.assert_runs(module, 0, [("all-gather", 8, X_BYTES + X_BYTES / 8)])

    def test_it_passes_through_reshapes_slices_gathers_and_sums(self) -> None:
        module = entry(
            arguments(ROWS, WHOLE),
            "r = f32[32,32,256] reshape(x) t = transpose(r), dimensions={2,0,1}",
            "one = slice(t), slice={[5:6], [0:32], [0:32]} s = s32[1,32,32] convert(one)",
            "g = f32[32,32,256] gather(w0, s), offset_dims={2}, collapsed_slice_dims={0}, start_index_map={0},"
            " index_vector_dim=0, slice_sizes={1,256}",
            "y = f32[256] reduce(g, f32[] constant(0)), dimensions={0,1}, to_apply=sum",
            before=SUM,
        )
        self.assert_runs(module, 0, [("all-reduce", 8, 2 * 4 * 256)])
        self.assertLess(self.analyze(module)["totals"]["peak_memory_bytes"], X_BYTES)

    def test_a_loop_carries_it_and_keeps_its_trips(self) -> None:
        module = loop("constant(0)", "compare(i, n), direction=LT", "add(i, three)")
        report = self.analyze(
            module.replace("x = f32[1024] parameter(0)", "x = f32[1024] parameter(0), sharding={devices=[8]<=[8]}")
        )
        largest = max(report["kernels"], key=lambda each: each["bytes"])
        self.assertEqual((largest["runs"], round(largest["bytes"], -2)), (4, 1000))

    def test_a_shard_map_is_local_already(self) -> None:
        named = r'"#sdy.sharding_per_value<[<@mesh, [{\"d\"}, {}]>]>"'
        module = entry(
            "x = f32[1024,256] parameter(0)",
            'a = f32[128,256] custom-call(negate(x)), custom_call_target="xla.sdy.GlobalToLocalShape",'
            f" frontend_attributes={{xla.sdy.in_shardings={named}}}",
            "b = f32[128,256] all-reduce(a), replica_groups=[1,8]<=[8], to_apply=sum",
            'c = f32[1024,256] custom-call(b), custom_call_target="xla.sdy.LocalToGlobalShape",'
            f" frontend_attributes={{xla.sdy.out_shardings={named}}}",
            "y = sine(c)",
            before=SUM,
            header=', frontend_attributes={xla.sdy.meshes={mesh = #sdy.mesh<["d"=8]>}}',
        )
        self.assert_runs(module, 0, [("all-reduce", 8, 2 * X_BYTES / 8)])
        self.assertEqual([each["bytes"] for each in self.analyze(module)["kernels"]], [2 * X_BYTES / 8] * 2)

    def test_a_shard_map_whose_shardings_cannot_be_read_goes_by_its_sizes(self) -> None:
        for attribute in "", ', frontend_attributes={xla.sdy.in_shardings="[<@mesh, >]>"}':
            local = f'a = f32[128,256] custom-call(x), custom_call_target="xla.sdy.GlobalToLocalShape"{attribute}'
            report = self.analyze(entry(arguments(ROWS), local, "y = sine(a)"))
            self.assertEqual(report["totals"]["bytes"], 2 * X_BYTES / 8)

    def test_where_it_is_lost_is_said(self) -> None:
        module = entry(arguments(ROWS), 'mine = f32[1024,256] custom-call(x), custom_call_target="f"')
        self.assert_runs(module, 0, [("all-gather", 8, X_BYTES + X_BYTES / 8)])
        self.assertIn("the sharding is lost at mine", self.text("analyze", "-", stdin=module))

    def test_a_partitioned_module_is_not_split_again_nor_is_one_that_is_only_fused(self) -> None:
        module = entry(arguments(ROWS), "y = negate(x)")
        report = self.json("analyze", "-", stdin=module.replace("main", "main.0_spmd"))
        self.assertEqual((report["notes"], report["totals"]["bytes"]), ([], 2 * X_BYTES))
        self.assertNotIn("f32[128,256]", self.text("fuse", "-", stdin=module))


if __name__ == "__main__":
    unittest.main()
