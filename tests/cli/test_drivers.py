"""`--device auto`, against the fake drivers in $FAKE_DRIVERS and against a real GPU where there is one."""

import json
import os
import shutil
import subprocess
import unittest
from pathlib import Path

from test_command_line import NORM, hlofuse

FAKES = Path(os.environ["FAKE_DRIVERS"])
LEVEL_ZERO = FAKES / "libze_fake.so"

# By the attribute numbers of cuda.h and hip_runtime_api.h.
H100 = {"NAME": "NVIDIA H100 80GB HBM3", "MEMORY": 85_029_158_912, 36: 2_619_000, 37: 5120, 13: 1_980_000, 16: 132}
H100 |= {38: 52_428_800, 10: 32, 39: 2048, 8: 49_152, 97: 232_448, 81: 233_472, 75: 9, 76: 0}
MI210 = {"NAME": "AMD Instinct MI210", "MEMORY": 68_702_699_520, 60: 1_600_000, 59: 4096, 5: 1_700_000, 63: 104}
MI210 |= {19: 8_388_608, 87: 64, 57: 2048, 74: 65_536}
# No driver reports these.
RATES = [
    *(f"{each}_flops_per_s" for each in ("f16", "bf16", "tf32", "f8")),
    "int8_ops_per_s",
    "f64_flops_per_s",
    "link_bytes_per_s",
]


def with_drivers(*args, **drivers):
    fakes = {f"FAKE_{name.upper()}_{key}": str(value) for name in drivers for key, value in drivers[name].items()}
    paths = {"LD_LIBRARY_PATH": str(FAKES), "ZE_ENABLE_ALT_DRIVERS": str(LEVEL_ZERO)}
    return hlofuse(*args, stdin=NORM, env=os.environ | paths | fakes)


def intel(modules, name="Intel(R) Future Graphics"):
    settings = {"NAME": name, "MEMORY": 6_000_000_000, "MODULES": len(modules)}
    for i, (read, write, unit) in enumerate(modules):
        settings |= {f"READ{i}": read, f"WRITE{i}": write, f"UNIT{i}": unit}
    return settings


class DriverTest(unittest.TestCase):
    def detect(self, *args, warning="", **drivers):
        result = with_drivers("devices", "auto", "--format", "json", *args, **drivers)
        self.assertEqual((result.returncode, result.stderr), (0, warning))
        return json.loads(result.stdout)

    def assert_bandwidth(self, device, value, source):
        found = device["bandwidth_bytes_per_s"], device["sources"]["bandwidth_bytes_per_s"]
        self.assertEqual(found, (value, source))

    def failure(self, *args, **drivers):
        result = with_drivers(*args, **drivers)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        return result.stderr


class Cuda(DriverTest):
    def test_the_driver_outranks_the_catalogue(self):
        device = self.detect(cuda=H100)
        listed = json.loads(hlofuse("devices", "h100-sxm", "--format", "json").stdout)
        differing = {key for key in listed if listed[key] != device[key]}
        self.assertEqual(differing, {"name", "memory_bytes", "sources"})
        from_elsewhere = [key for key, source in device["sources"].items() if source != "driver"]
        self.assertEqual(from_elsewhere, ["fpus_per_core", *RATES])

    def test_bandwidth_comes_from_the_clock_and_the_bus(self):
        self.assert_bandwidth(self.detect(cuda=H100), 3_352_320_000_000, "driver")
        self.assert_bandwidth(self.detect(cuda=H100 | {"NAME": "New", 36: 1_215_000}), 1_555_200_000_000, "driver")

    def test_jetson_boards_have_their_own_clocks(self):
        for major, minor, khz, wanted in [(7, 2, 1, 136_512e6), (8, 7, 1, 204_800e6), (11, 0, 0, 273_024e6)]:
            device = self.detect(cuda=H100 | {"NAME": "Jetson", 75: major, 76: minor, 36: khz, 37: 256})
            self.assert_bandwidth(device, wanted, "catalogue")

    def test_zero_is_unknown_until_the_catalogue_or_the_user_knows(self):
        self.assert_bandwidth(self.detect(cuda=H100 | {36: 0}), 3_352_320_000_000, "catalogue")
        stranger = H100 | {"NAME": "New", 36: 0}
        self.assert_bandwidth(self.detect(cuda=stranger), None, "unknown")
        fuse = ["fuse", "-", "--device", "auto"]
        self.assertIn("lacks its bandwidth_bytes_per_s", self.failure(*fuse, cuda=stranger))
        fused = with_drivers(*fuse, "--device-figure", "bandwidth_bytes_per_s=1e12", cuda=stranger)
        self.assertIn(" fusion(", fused.stdout)

    def test_an_override_outranks_the_driver(self):
        self.assert_bandwidth(self.detect("--device-figure", "bandwidth_bytes_per_s=1e9", cuda=H100), 1e9, "override")

    def test_a_slice_of_a_gpu_gets_none_of_the_whole_ones_figures(self):
        device = self.detect(cuda=H100 | {"NAME": "NVIDIA H100 80GB HBM3 MIG 1g.10gb", 37: 640})
        self.assert_bandwidth(device, 419_040_000_000, "driver")

    def test_a_failed_start_and_no_device_are_told_apart(self):
        stub = self.failure("devices", "auto", cuda={"INIT": 34})
        self.assertIn("CUDA: libcuda.so.1 failed to start: cuInit returned 34", stub)
        for settings in [{}, {"INIT": 100}]:
            self.assertIn("libcuda.so.1 started, and found no GPU", self.failure("devices", "auto", cuda=settings))

    @unittest.skipUnless(shutil.which("nvidia-smi"), "needs an NVIDIA GPU")
    def test_a_real_gpu_is_the_one_that_nvidia_smi_shows(self):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.run(query, capture_output=True, text=True, check=False)
        if names.returncode != 0:
            self.skipTest("nvidia-smi finds no GPU")
        device = json.loads(hlofuse("devices", "auto", "--format", "json").stdout)
        self.assertIn(device["name"].split(" MIG ")[0], names.stdout.splitlines())
        self.assertEqual((device["warp_size"], device["sources"]["memory_bytes"]), (32, "driver"))


class Hip(DriverTest):
    def test_is_asked_when_cuda_has_no_gpu(self):
        device = self.detect(hip=MI210)
        self.assertEqual((device["id"], device["architecture"], device["warp_size"]), ("mi210", "gfx90a", 64))
        self.assert_bandwidth(device, 1_638_400_000_000, "driver")
        self.assertEqual(self.detect(hip=MI210, cuda=H100)["id"], "h100-sxm")

    def test_half_of_the_rated_bandwidth_is_set_aside(self):
        warning = (
            "hlofuse: warning: the driver gives AMD Instinct MI300X a bandwidth of 2662.4 GB/s; "
            "the catalogue's 5300 GB/s is used instead\n"
        )
        device = self.detect(hip=MI210 | {"NAME": "AMD Instinct MI300X", 60: 1_300_000, 59: 8192}, warning=warning)
        self.assert_bandwidth(device, 5_300_000_000_000, "catalogue")


@unittest.skipUnless(LEVEL_ZERO.exists(), "needs the Level Zero headers and loader")
class LevelZero(DriverTest):
    def test_bandwidth_is_that_of_the_fastest_module(self):
        for modules, wanted in [
            ([], None),
            ([(456, 456, 1)], 456_000_000_000),
            ([(800, 400, 1), (100, 1229, 1)], 1_229_000_000_000),
            ([(9999, 9999, 2), (50, 40, 1)], 50_000_000_000),
            ([(64, 64, 2)], None),
            ([(64, 64, 0)], None),
            ([(0, 0, 1)], None),
            ([(4_294_967_295, 0, 1)], 4_294_967_295_000_000_000),
        ]:
            with self.subTest(modules):
                self.assert_bandwidth(self.detect(ze=intel(modules)), wanted, "driver" if wanted else "unknown")

    def test_every_figure_comes_from_the_driver(self):
        device = self.detect(ze=intel([(456, 456, 1)] * 2))
        listed = json.loads(hlofuse("devices", "bmg-b580", "--format", "json").stdout)
        for figure, source in device["sources"].items():
            wanted = 12_000_000_000 if figure == "memory_bytes" else listed[figure]
            self.assertEqual((device[figure], source), (wanted, "unknown" if figure in RATES else "driver"), figure)

    def test_a_driver_without_the_extension_leaves_it_to_the_catalogue(self):
        device = self.detect(ze=intel([(1, 1, 1)], "Intel(R) Arc(TM) B580 Graphics") | {"NO_EXTENSION": 1})
        self.assert_bandwidth(device, 456_000_000_000, "catalogue")

    def test_a_failed_start_and_no_device_are_told_apart(self):
        broken = self.failure("devices", "auto", ze={"INIT": 0x78000001})
        self.assertIn("libze_loader.so.1 failed to start: zeInit returned 0x78000001", broken)
        self.assertIn("libze_loader.so.1 started, and found no GPU", self.failure("devices", "auto"))


if __name__ == "__main__":
    unittest.main()
