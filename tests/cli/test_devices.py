"""`hlofuse devices`, and `--device` with names, files and overrides."""

import json
import tempfile
import unittest
from pathlib import Path

from test_command_line import NORM, hlofuse

CONFIG = Path(__file__).resolve().parents[2] / "examples/small_gpu.txtpb"


def device(*args):
    return json.loads(hlofuse("devices", *args, "--format", "json").stdout)


class Devices(unittest.TestCase):
    def setUp(self):
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "gpu.txtpb"

    def fails(self, *args):
        result = hlofuse(*args, stdin=NORM)
        self.assertEqual((result.returncode, result.stdout), (1, ""), args)
        return result.stderr

    def test_the_table_and_the_json_list_the_same_devices(self):
        ids = [line.split()[0] for line in hlofuse("devices").stdout.splitlines()[1:]]
        self.assertEqual(ids, [each["id"] for each in device()])
        self.assertLessEqual({"h100-sxm", "mi300x", "bmg-b580", "tpu-7x"}, set(ids))

    def test_one_device_shows_where_each_figure_came_from(self):
        text = hlofuse("devices", "p5.48xlarge", "--device-figure", "memory_bytes=4e10, warp_size = 64").stdout
        self.assertRegex(text, r"^h100-sxm: NVIDIA H100 SXM \(cuda, sm_90\)\n +memory_bytes +40000000000 +override\n")
        self.assertRegex(text, r"bandwidth_bytes_per_s +3352320000000 +catalogue\n(?s:.*)warp_size +64 +override")

    def test_nothing_falls_back_to_a_default(self):
        self.assertIn("could be h100-sxm or h100-pcie", self.fails("devices", "H100"))
        self.assertIn("Did you mean a10", self.fails("fuse", "-", "--device", "NVIDIA A10G"))
        self.assertIn("unknown device ''", self.fails("devices", ""))
        self.assertIn("No such file", self.fails("devices", "./h200"))

    def test_a_tpu_has_figures_and_no_plan(self):
        tpu = device("TPU7x")
        self.assertEqual((tpu["memory_bytes"], tpu["bandwidth_bytes_per_s"], tpu["warp_size"]), (103e9, 3.7e12, None))
        self.assertIn("cannot plan for TPU 7x", self.fails("fuse", "-", "--device", "TPU7x"))

    def test_an_override_must_be_a_possible_figure(self):
        for figure, wanted in [
            ("speed=1", "the figures are memory_bytes, "),
            ("core_count", "is not FIGURE=VALUE"),
            ("core_count=0", "above 0"),
            ("core_count=1.5", "a whole number"),
            ("memory_bytes=80GB", "not '80GB'"),
            ("clock_ghz=nan", "not 'nan'"),
            ("clock_ghz=1980", "at most 100"),
            ("warp_size=48", "a power of two"),
        ]:
            self.assertIn(wanted, self.fails("fuse", "-", "--device-figure", figure))

    def test_a_target_config_is_a_device(self):
        found = device(CONFIG)
        self.assertEqual((found["id"], found["architecture"], found["core_count"]), ("small-gpu", "sm_86", 16))
        rates = {name: source for name, source in found["sources"].items() if source != "target-config"}
        self.assertEqual((found["clock_ghz"], found["f16_flops_per_s"]), (1.5, 16 * 1024 * 1.5e9))
        self.assertEqual(rates.pop("link_bytes_per_s"), "unknown")
        self.assertEqual(rates.pop("f8_flops_per_s"), "unknown")
        assumed = [f"{each}_flops_per_s" for each in ("f16", "bf16", "tf32", "f64")] + ["int8_ops_per_s"]
        self.assertEqual(rates, dict.fromkeys(assumed, "assumed"))
        self.assertIn("Small GPU", hlofuse("analyze", "-", "--device", CONFIG, stdin=NORM).stdout)

    def test_a_target_config_may_be_written_in_any_style(self):
        text = CONFIG.read_text()
        one_line = " ".join(line for line in text.splitlines() if not line.startswith("#"))
        for each in ["\ufeff" + text.replace("\n", "\r\n"), one_line, text.replace(" {", ": {") + "later { a: [1] }"]:
            self.file.write_text(each)
            self.assertEqual(device(self.file), device(CONFIG))

    def test_a_target_config_names_its_platform(self):
        for field, wanted in [
            ('rocm_compute_capability { gcn_arch_name: "gfx90a:xnack-" }', ("rocm", "gfx90a")),
            ('oneapi_compute_capability { architecture: "PVC" }', ("level-zero", "PVC")),
            ("cuda_compute_capability { major: 10 }", ("cuda", "sm_100")),
        ]:
            self.file.write_text(CONFIG.read_text().replace("cuda_compute_capability { major: 8 minor: 6 }", field))
            found = device(self.file)
            self.assertEqual((found["platform"], found["architecture"]), wanted)

    def test_a_mistake_in_a_target_config_is_shown_at_its_line(self):
        for old, new, wanted in [
            ("core_count: 16", "core_count: many", ":3:15: error: core_count must be a whole number"),
            ("core_count: 16", "core_count 16", ":3:14: error: expected ':' or '{'"),
            (
                "core_count: 16",
                "core_count: 16 core_count: 8",
                ":3:18: error: gpu_device_info.core_count is given twice",
            ),
            ("core_count: 16", "", ":2:1: error: gpu_device_info lacks core_count"),
            ("gpu_device_info", "other", ":1:1: error: this is not an XLA target config"),
            ("\n}", "\n", "error: expected '}'"),
        ]:
            self.file.write_text(CONFIG.read_text().replace(old, new))
            self.assertIn(wanted, self.fails("devices", self.file))


if __name__ == "__main__":
    unittest.main()
