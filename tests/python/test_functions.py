"""`analyze` and `compare` on JAX functions where there is no CUDA plugin, and the measure of differences."""

import math
import unittest
from unittest import mock

import package

import hlofuse
from hlofuse import _compiling, _sides

if package.HAS_JAX:
    import jax
    import jax.numpy as jnp
    import numpy as np

    ROWS = jax.ShapeDtypeStruct((4096, 1024), jnp.float32)


def setUpModule():
    package.need_jax()


def softmax(x):
    y = jnp.exp(x)
    return y / y.sum(-1, keepdims=True)


class WithoutPluginTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(mock.patch("jax.experimental.topologies.get_topology_desc", side_effect=NotImplementedError))
        self.enterContext(mock.patch.object(_compiling.importlib.metadata, "entry_points", return_value=[]))

    def test_every_form_says_that_the_module_is_unoptimized(self):
        report = hlofuse.analyze(softmax, ROWS, device="a100-sxm-80")
        self.assertEqual(report.to_dict()["stage"], "unoptimized")
        for form in (str(report), report.to_dict()["notes"][0], report._repr_html_()):
            self.assertIn("CUDA plugin is not installed", form)
        self.assertIn("A100", str(report))

    def test_a_jitted_function_with_static_arguments_and_a_lowered_agree(self):
        scaled = jax.jit(lambda x, name: softmax(x), static_argnums=1)
        reports = hlofuse.analyze(scaled, ROWS, "a"), hlofuse.analyze(jax.jit(softmax).lower(ROWS))
        self.assertEqual(reports[0].to_dict()["totals"], reports[1].to_dict()["totals"])
        self.assertEqual(reports[0].to_dict()["totals"]["floor_bytes"], 2 * 4096 * 1024 * 4)

    def test_source_lines_can_be_asked_about(self):
        line = softmax.__code__.co_firstlineno
        answer = hlofuse.analyze(softmax, ROWS).why(f"test_functions.py:{line + 1}", f"test_functions.py:{line + 2}")
        self.assertIn(f"test_functions.py:{line + 1}", str(answer))

    def test_a_program_for_the_processor_is_refused(self):
        with self.assertRaisesRegex(hlofuse.Error, "compiled for a CPU"):
            hlofuse.analyze(jax.jit(softmax).lower(ROWS).compile())
        with self.assertRaisesRegex(TypeError, "already has its arguments"):
            hlofuse.analyze(jax.jit(softmax).lower(ROWS), ROWS)

    def test_compare_gives_estimates_and_calls_them_so(self):
        found = hlofuse.compare(softmax, ROWS)
        self.assertEqual((found.measured, found.largest_difference), (False, None))
        self.assertLess(found.hlofuse_time_us, found.xla_time_us)
        self.assertRegex(str(found), "(?s)^Estimates, not measured, for the NVIDIA H100.*plugin is not installed")


class DifferenceTest(unittest.TestCase):
    def test_it_is_a_share_of_each_arrays_own_largest_value(self):
        for kind in (np.float32, jnp.bfloat16, np.complex64):
            expected = {"large": np.array([1024, 0], kind), "small": np.array([-2, 1], kind), "none": np.zeros(0, kind)}
            actual = {**expected, "large": np.array([1024, 8], kind), "small": np.array([-2, 1.5], kind)}
            self.assertEqual(_sides.largest_difference(actual, expected), 0.25)

    def test_what_has_no_distance_must_be_equal(self):
        pairs = [([math.nan, 1], [0.0, 1]), ([1.0], [math.inf]), ([-math.inf], [math.inf]), ([7], [8]), ([1e-9], [0.0])]
        for actual, expected in pairs:
            self.assertEqual(_sides.largest_difference(np.array(actual), np.array(expected)), math.inf)
            self.assertEqual(_sides.largest_difference(np.array(actual), np.array(actual)), 0)
        keys = jax.random.key(0), jax.random.key(1)
        self.assertEqual([_sides.largest_difference(keys[0], each) for each in keys], [0, math.inf])


if __name__ == "__main__":
    unittest.main()
