"""The peak memory, and the buffers that are live at it."""

import unittest

from reports import ReportTest
from test_step import entry

ARRAY, ARRAY_BYTES = "f32[1048576]", 4 * 1048576
X = f"x = {ARRAY} parameter(0)"
DONATED = ", input_output_alias={ {}: (0, {}, may-alias) }"


def loop_over(shape: str, update: str) -> str:
    """A condition `test` and a body `body`, for eight trips over an array `v`."""
    unpack = f"p = (s32[], {shape}) parameter(0) i = get-tuple-element(p), index=0"
    return f"""test {{ {unpack} ROOT go = compare(i, s32[] constant(8)), direction=LT }}
        body {{ {unpack} v = get-tuple-element(p), index=1 next = add(i, s32[] constant(1))
        {update}
        ROOT t = tuple(next, new) }}"""


def run_loop(name: str, value: str) -> str:
    return f"""{name}_loop = while(tuple(s32[] constant(0), {value})), condition=test, body=body
        {name} = get-tuple-element({name}_loop), index=1"""


class Memory(ReportTest):
    def arrays(self, module: str) -> float:
        return round(self.json("analyze", "-", stdin=module)["totals"]["peak_memory_bytes"] / ARRAY_BYTES, 2)

    def test_an_elementwise_result_takes_its_operands_place(self) -> None:
        call = f'c = ({ARRAY}, s8[0]) custom-call(x), custom_call_target="f" v = get-tuple-element(c), index=0'
        self.assertEqual(self.arrays(entry(X, call, "y = add(x, v)")), 2)
        self.assertEqual(self.arrays(entry(X, call, "y = reverse(v), dimensions={0}")), 3)

    def test_a_donor_holds_a_result(self) -> None:
        for header, arrays in [("", 2), (DONATED, 1), (", buffer_donor={ (0, {}) }", 1)]:
            self.assertEqual(self.arrays(entry(X, "y = negate(x)", header=header)), arrays)

    def test_a_loop_gets_the_copies_that_it_lacks(self) -> None:
        for update, header, arrays in [
            ("new = sine(v)", DONATED, 1),
            ("new = sine(v)", "", 2),
            ("new = reverse(v), dimensions={0}", DONATED, 2),
        ]:
            self.assertEqual(
                self.arrays(entry(X, run_loop("y", "x"), before=loop_over(ARRAY, update), header=header)), arrays
            )

    def test_two_loops_may_share_a_body(self) -> None:
        module = entry(X, run_loop("a", "x"), run_loop("b", "a"), before=loop_over(ARRAY, "new = sine(v)"))
        self.assertEqual(self.arrays(module), 2)
        self.assertEqual(
            [each["role"] for each in self.json("analyze", "-", stdin=module)["peak_buffers"][:2]].count("argument"), 1
        )

    def test_a_scans_history_is_named_by_what_fills_it(self) -> None:
        update = """row = f32[1,1048576] broadcast(f32[] convert(i)), dimensions={}
            new = dynamic-update-slice(v, row, i, s32[] constant(0)), metadata={source_file="scan.py" source_line=7}"""
        module = entry(
            X,
            "zeros = f32[8,1048576] broadcast(f32[] constant(0)), dimensions={}",
            run_loop("history", "zeros"),
            f'y = {ARRAY} custom-call(history, x), custom_call_target="backward"',
            before=loop_over("f32[8,1048576]", update),
        )
        largest, *rest = self.json("analyze", "-", stdin=module)["peak_buffers"]
        found = [largest[each] for each in ("role", "shape", "bytes", "sources")]
        self.assertEqual(found, ["loop_history", "f32[8,1048576]", 8 * ARRAY_BYTES, ["scan.py:7"]])
        self.assertCountEqual([(each["name"], each["role"]) for each in rest[:2]], [("x", "argument"), ("y", "result")])
        self.assertIn("jax.checkpoint", self.text("analyze", "-", stdin=module))


if __name__ == "__main__":
    unittest.main()
