"""`hlofuse shape`."""

import unittest

from test_command_line import hlofuse

TILED = "f32[3,200]{1,0:T(4,128)}"


class Shape(unittest.TestCase):
    def test_the_shape_comes_first_and_then_its_sizes(self):
        lines = [TILED, "600 elements", "4096 bytes with padding", "2400 bytes without padding"]
        self.assertEqual(hlofuse("shape", TILED).stdout.splitlines(), lines)

    def test_a_bitcast_is_inferred_from_a_type_and_verified_from_a_shape(self):
        narrow = "bf16[6,200]{1,0:T(8,128)(2,1)}"
        for target in ["bf16", "BF16", narrow]:
            self.assertEqual(hlofuse("shape", TILED, "--bitcast", target).stdout.splitlines()[0], narrow)

    def test_a_refusal_exits_1_with_its_reason(self):
        for args, wanted in [
            ([TILED, "--bitcast", "f64"], "f64 is wider than the 32-bit words"),
            ([TILED, "--bitcast", "bf16[3,400]"], "dimension 0 holds 96 bits in the source and 48 in the target"),
            ([TILED, "--bitcast", "half"], "unknown element type 'half'"),
            (["f32[8] x"], "<shape>:1:8: error: expected the end of the shape"),
        ]:
            result = hlofuse("shape", *args)
            self.assertEqual((result.returncode, result.stdout), (1, ""))
            self.assertIn(wanted, result.stderr)


if __name__ == "__main__":
    unittest.main()
