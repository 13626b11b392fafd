"""`enable` and its kin, inside real compiles. The pass is hooked into JAX's CPU backend, with a stand-in emitter."""

import concurrent.futures
import contextlib
import io
import os
import re
import sys
import unittest
import warnings
from pathlib import Path
from unittest import mock

import package

import hlofuse
from hlofuse import _compare, _hook, _module_proto, _rewrite, _wire

if package.HAS_JAX:
    import jax
    import jax.numpy as jnp
    import numpy as np
    from jax._src import cache_key
    from jax.experimental.compilation_cache import compilation_cache

    X = np.linspace(0, 1, 64, dtype=np.float32).reshape(8, 8)

PLATFORMS = _hook._PLATFORMS


def setUpModule():
    package.need_jax()
    _hook._PLATFORMS = ("cpu",)


def waves(x):
    y = jnp.sin(x)
    return y @ y


def whose(result):
    for side, wave in (("xla", np.sin(X)), ("ours", np.cos(X))):
        if np.allclose(result, wave @ wave, atol=1e-4):
            return side
    return "neither"


class HookTest(package.FolderTest):
    def setUp(self):
        super().setUp()
        (self.folder / "hlofuse").symlink_to(package.PROGRAMS / "hlofuse")
        script = f'#!/bin/sh\nexec "{sys.executable}" -I -S "{Path(__file__).with_name("stand_in.py")}" "$@"\n'
        self.write("hlofuse-emit", script).chmod(0o755)
        self.enterContext(mock.patch.dict(os.environ, HLOFUSE_BIN=str(self.folder)))
        self.warned = self.enterContext(warnings.catch_warnings(record=True))
        warnings.simplefilter("always", RuntimeWarning)
        self.addCleanup(hlofuse.disable)
        self.waves = jax.jit(waves)

    def assert_one_warning(self, pattern):
        messages = [str(each.message) for each in self.warned]
        self.assertEqual(len(messages), 1, messages)
        self.assertRegex(messages[0], f"^hlofuse .*{pattern}")
        self.warned.clear()


class SwitchTest(HookTest):
    def test_a_function_that_is_already_compiled_follows_the_switch(self):
        self.assertEqual(whose(self.waves(X)), "xla")
        hlofuse.enable("h100-sxm")
        self.assertEqual(whose(self.waves(X)), "ours")
        hlofuse.disable()
        self.assertEqual(whose(self.waves(X)), "xla")
        self.assertEqual(self.warned, [])

    def test_a_second_call_compiles_nothing_again(self):
        hlofuse.disable()
        count = len(hlofuse.outcomes())
        for _ in range(2):
            hlofuse.enable("h100-sxm")
            self.waves(X)
        self.assertEqual(len(hlofuse.outcomes()), count + 1)

    def test_blocks_nest_and_survive_an_exception(self):
        with self.assertRaises(KeyError), hlofuse.enabled("h100-sxm"):
            with hlofuse.enabled("t4"):
                self.waves(X)
                self.assertIn("major: 7 minor: 5", (self.folder / "device.txtpb").read_text())
            self.assertEqual(whose(self.waves(X)), "ours")
            self.assertIn("major: 9 minor: 0", (self.folder / "device.txtpb").read_text())
            raise KeyError
        self.assertEqual(whose(self.waves(X)), "xla")

    def test_it_is_registered_after_scheduling_under_both_names_of_the_platform(self):
        with (
            mock.patch.multiple(_hook, _PLATFORMS=PLATFORMS, _is_registered=False),
            mock.patch("jax.extend.xla.register_hlo_module_transformation") as register,
        ):
            hlofuse.enable("h100-sxm")
            hlofuse.enable("t4")
        register.assert_called_once()
        self.assertEqual(set(register.call_args.kwargs["platforms"]), {"gpu", "cuda"})
        self.assertEqual(register.call_args.kwargs["stage"].name, "POST_SCHEDULER")

    def test_a_wrong_device_is_an_error(self):
        for device, word in (("h1000", "h1000"), ("mi300x", "NVIDIA"), ("--help", "help")):
            with self.assertRaisesRegex(hlofuse.Error, word):
                hlofuse.enable(device)
        self.assertEqual(whose(self.waves(X)), "xla")

    def test_without_a_gpu_it_warns(self):
        hlofuse.enable()
        self.assert_one_warning("not enabled")
        self.assertEqual(whose(self.waves(X)), "xla")

    def test_the_attached_gpu_is_the_default_and_must_be_able_to_run_the_kernels(self):
        # The numbers are cuda.h's attributes: the warp size and the compute capability.
        os.environ.update(LD_LIBRARY_PATH=package.FAKE_DRIVERS, FAKE_CUDA_NAME="Tesla T4")
        os.environ.update(FAKE_CUDA_10="32", FAKE_CUDA_75="7", FAKE_CUDA_76="5")
        hlofuse.enable("b200")
        self.assert_one_warning("cannot run kernels for the NVIDIA B200")
        self.assertEqual(whose(self.waves(X)), "xla")
        hlofuse.enable()
        self.assertEqual(whose(self.waves(X)), "ours")
        self.assertIn("major: 7 minor: 5", (self.folder / "device.txtpb").read_text())

    def test_the_cache_on_disk_keeps_the_sides_apart_and_a_users_hook_stays(self):
        settings = {
            "jax_compilation_cache_dir": str(self.folder / "cache"),
            "jax_persistent_cache_min_compile_time_secs": 0,
        }
        self.addCleanup(compilation_cache.reset_cache)
        for name, value in settings.items():
            self.addCleanup(jax.config.update, name, getattr(jax.config, name))
            jax.config.update(name, value)
        compilation_cache.reset_cache()
        jax.clear_caches()
        self.enterContext(mock.patch.object(cache_key, "custom_hook", lambda: "mine"))
        count = len(hlofuse.outcomes())
        for device in ("h100-sxm", "h100-sxm", "t4"):
            self.assertEqual(whose(self.waves(X)), "xla")
            with hlofuse.enabled(device):
                self.assertEqual(whose(self.waves(X)), "ours")
                self.assertRegex(cache_key.custom_hook(), "^minehlofuse [0-9a-f]{64}")
        self.assertEqual(len(hlofuse.outcomes()), count + 2)  # One came from the disk.
        self.assertEqual(cache_key.custom_hook(), "mine")
        with mock.patch.object(_compare, "has_gpu", return_value=True), mock.patch("hlofuse._sides.PTX_CALL", "cosine"):
            self.assertIn("from JAX's cache on disk", str(hlofuse.compare(self.waves, X, device="t4")))


class ModuleTest(HookTest):
    def setUp(self):
        super().setUp()
        hlofuse.enable("h100-sxm")

    def test_the_outcome_gives_the_kernels_and_what_was_kept(self):
        self.waves(X)
        self.assertEqual(
            str(hlofuse.outcomes()[-1]),
            "jit_waves: 3 -> 2 kernels, 5 -> 4 launches, an estimated 9.0 -> 7.5 us\n"
            "  kept a and 1 more (dear): ours\\x1b[2J cost more\n"
            "  kept the loop w (wide): its state is large",
        )

    def test_no_gain_is_no_warning(self):
        os.environ["STAND_IN"] = "no gain"
        self.assertEqual(whose(self.waves(X)), "xla")
        self.assertIn("left alone: every region", str(hlofuse.outcomes()[-1]))
        self.assertEqual(self.warned, [])

    def test_a_module_of_one_kernel_starts_no_program(self):
        np.testing.assert_allclose(jax.jit(lambda x: jnp.sin(x) * 2)(X), np.sin(X) * 2, atol=1e-6)
        self.assertFalse((self.folder / "input.hlo").exists())
        self.assertIn("one kernel", hlofuse.outcomes()[-1].reason)

    def test_a_lone_loop_is_not_taken_for_one_kernel(self):
        loop = jax.jit(lambda x: jax.lax.while_loop(lambda y: y[0, 0] > 9, waves, x), donate_argnums=0)
        with mock.patch.object(_rewrite, "jaxlib_keeps_donation", return_value=True):
            loop.lower(X).compile()
        self.assertTrue(hlofuse.outcomes()[-1].changed)

    def test_constants_keep_every_bit_and_large_ones_are_not_printed(self):
        bits = np.random.default_rng(0).integers(2**32, size=(2, 50_000), dtype=np.uint32)
        bits[0, :4] = 0x7FC01234, 0xFF800001, 0x80000000, 1
        tables = [bits.view(np.float32), bits[0, :4].view(np.float32), bits.view(jnp.bfloat16)]
        tables += [bits.view(np.complex64), np.arange(250, 256, dtype=np.uint8).view(jnp.float8_e5m2)]
        result, *copies = jax.jit(lambda x: (waves(x), *map(jnp.asarray, tables)))(X)
        self.assertEqual(whose(result), "ours")
        for copy, table in zip(copies, tables, strict=True):
            self.assertEqual(np.asarray(copy).tobytes(), table.tobytes())
        self.assertLess((self.folder / "input.hlo").stat().st_size, 30_000)

    def test_a_packed_constant_stays_packed(self):
        table = (np.arange(64).reshape(8, 8) % 7).astype(jnp.int4)
        compiled = jax.jit(lambda x: (waves(x), jnp.asarray(table))).lower(X).compile()
        self.assertRegex(compiled.as_text(), r"s4\[8,8\]\{1,0:E\(4\)\} constant")
        result, copy = compiled(X)
        self.assertEqual(whose(result), "ours")
        np.testing.assert_array_equal(copy, table)

    def test_only_the_shardings_are_taken_from_the_original(self):
        # An entry whose id is 0 has no field 6, and must not get the original's.
        name, shardings = _wire.field(1, b"m"), _wire.field(12, b"result") + _wire.field(14, b"parameter")
        self.assertEqual(_module_proto.mend(name, name + _wire.field(6, 9) + shardings, {}), name + shardings)

    def test_source_lines_survive_and_name_the_users_code(self):
        library = {}
        exec(compile("def square(y):\n    return y @ y", "/lib/site-packages/layers.py", "exec"), library)

        def model(x):
            return library["square"](jnp.sin(x)), jnp.sort(x)

        text = jax.jit(model).lower(X).compile().as_text()
        place = f'source_file="{__file__}" source_line={model.__code__.co_firstlineno + 1}'
        for opcode in ("cosine", "dot", "sort"):
            self.assertIn(place, re.search(f".* {opcode}\\(.*", text)[0])

    def test_donation_is_never_lost(self):
        for function in (waves, lambda x: waves(x) + 0):
            compiled = jax.jit(function, donate_argnums=0).lower(X).compile()
            self.assertIn("input_output_alias", compiled.as_text())
        if _rewrite.jaxlib_keeps_donation():
            self.assertEqual(whose(compiled(X)), "ours")
        else:
            self.assert_one_warning("0.11.1")

    def test_which_jaxlib_keeps_donation(self):
        for version, keeps in (("0.10.2", False), ("0.11.0", False), ("0.11.1.dev20260901", True), ("1.0.0", True)):
            with mock.patch("jaxlib.__version__", version):
                self.assertEqual(_rewrite.jaxlib_keeps_donation(), keeps, version)

    def test_compiles_on_several_threads(self):
        count = len(hlofuse.outcomes())
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            sides = list(pool.map(lambda n: whose(np.asarray(jax.jit(lambda x: waves(x) * n)(X)) / n), range(2, 6)))
        self.assertEqual(sides, ["ours"] * 4)
        self.assertEqual(sum(each.changed for each in hlofuse.outcomes()[count:]), 4)


class FailureTest(HookTest):
    def test_each_failure_costs_one_warning_and_nothing_else(self):
        causes = {
            "refuse": "no such op",
            "crash": "signal 9",
            "garbage": "Syntax error",
            "bad report": "JSON",
            "unscheduled": "not scheduled",
            "other layout": "other parameters",
            "renamed constant": "lost the value",
        }
        for fault, cause in causes.items():
            with self.subTest(fault), hlofuse.enabled("h100-sxm"):
                os.environ["STAND_IN"] = fault
                self.assertEqual(whose(jax.jit(lambda x: (waves(x), x * X))(X)[0]), "xla")
                self.assert_one_warning(cause)
                self.assertRegex(hlofuse.outcomes()[-1].reason, cause)

    def test_a_hang_meets_the_deadline(self):
        os.environ["STAND_IN"] = "hang"
        with mock.patch.object(_rewrite, "DEADLINE_S", 0.3), hlofuse.enabled("h100-sxm"):
            self.assertEqual(whose(self.waves(X)), "xla")
        self.assert_one_warning("did not finish")

    def test_missing_programs_are_told_of_once(self):
        hlofuse.enable("h100-sxm")
        (self.folder / "hlofuse-emit").unlink()
        for function in (self.waves, jax.jit(lambda x: waves(x))):
            self.assertEqual(whose(function(X)), "xla")
        self.assert_one_warning("jit_waves.*cannot run")
        (self.folder / "hlofuse").unlink()
        hlofuse.enable("t4")
        self.assert_one_warning("not enabled: cannot run")

    def test_warnings_as_errors_do_not_fail_the_compile(self):
        os.environ["STAND_IN"] = "refuse"
        warnings.simplefilter("error")
        with hlofuse.enabled("h100-sxm"), contextlib.redirect_stderr(io.StringIO()) as printed:
            self.assertEqual(whose(self.waves(X)), "xla")
        self.assertIn("no such op", printed.getvalue())


class MeasureTest(HookTest):
    """What `compare` does on a GPU. The stand-in's mark takes the place of a PTX call."""

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.object(_compare, "has_gpu", return_value=True))
        self.enterContext(mock.patch("hlofuse._sides.PTX_CALL", " cosine("))

    def test_it_gives_the_difference_and_leaves_the_switch_as_it_was(self):
        found = hlofuse.compare(waves, X, device="h100-sxm")
        theirs, ours = np.sin(X) @ np.sin(X), np.cos(X) @ np.cos(X)
        self.assertAlmostEqual(found.largest_difference, abs(ours - theirs).max() / theirs.max(), places=4)
        self.assertTrue(found.measured and found.outcome.changed)
        self.assertGreater(min(found.xla_time_us, found.hlofuse_time_us), 0)
        self.assertGreaterEqual(found.xla_peak_bytes, 2 * X.nbytes)
        self.assertIn("Measured on the NVIDIA H100", str(found))
        self.assertEqual(whose(self.waves(X)), "xla")

    def test_the_pass_is_on_one_side_only_even_if_it_is_enabled(self):
        hlofuse.enable("h100-sxm")
        self.assertGreater(hlofuse.compare(self.waves, X, device="h100-sxm").largest_difference, 0.1)
        self.assertEqual(whose(self.waves(X)), "ours")
        with self.assertRaisesRegex(hlofuse.Error, "cannot be told apart"):
            hlofuse.compare(lambda x: waves(jnp.cos(x)), X, device="h100-sxm")

    def test_donated_arguments_survive_and_unused_ones_are_taken(self):
        step = jax.jit(lambda state, unused, rate: {"w": state["w"] @ state["w"] * rate}, donate_argnums=0)
        os.environ["STAND_IN"] = "no gain"
        state = {"w": jnp.asarray(X)}
        self.assertEqual(hlofuse.compare(step, state, X, 0.5, device="h100-sxm").largest_difference, 0)
        np.testing.assert_array_equal(state["w"], X)

    def test_static_arguments_get_a_remedy(self):
        with self.assertRaisesRegex(hlofuse.Error, "functools.partial"):
            hlofuse.compare(jax.jit(lambda x, n: waves(x)[:n], static_argnums=1), X, 2, device="h100-sxm")


if __name__ == "__main__":
    unittest.main()
