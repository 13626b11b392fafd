"""Installs the build in $BUILD, moves the installation, and uses it as a backend would."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
BUILD = Path(os.environ["BUILD"])
CMAKE = os.environ["CMAKE"]
SETTINGS = BUILD / "tests/package/settings.cmake"
SCRATCH = BUILD / "tests/package/scratch"
PREFIX = SCRATCH / "moved"
HAS_EMITTERS = any(BUILD.glob("emitters/libhlofuse_emitters.*"))


def run(*command, succeeds=True):
    result = subprocess.run(command, cwd=SCRATCH, capture_output=True, text=True, check=False)
    if (result.returncode == 0) != succeeds:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout if succeeds else result.stderr


def configure(source, succeeds=True, without=("LLVM", "Boost")):
    options = [f"-DCMAKE_PREFIX_PATH={PREFIX}"]
    options += [f"-DCMAKE_DISABLE_FIND_PACKAGE_{each}=ON" for each in [*without, "CLI11", "nlohmann_json"]]
    return run(CMAKE, "-C", SETTINGS, "-S", source, "-B", source / "build", *options, succeeds=succeeds)


def project(name, commands):
    folder = SCRATCH / name
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.25)\nproject({name} CXX)\n{commands}\n")
    return folder


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir()
        run(CMAKE, "--install", BUILD, "--prefix", SCRATCH / "installed")
        (SCRATCH / "installed").rename(PREFIX)

    def test_the_sample_backend_fuses_epilogues_into_its_matrix_multiplies(self):
        source = shutil.copytree(ROOT / "examples/backend", SCRATCH / "backend", ignore=shutil.ignore_patterns("build"))
        configure(source)
        run(CMAKE, "--build", source / "build")
        self.assertEqual(run(source / "build/sample-backend"), (HERE / "launches.txt").read_text())
        self.assertIn("unknown device", run(source / "build/sample-backend", "abacus", succeeds=False))

    def test_the_installed_headers_are_those_of_the_manual_and_what_they_include(self):
        manual = (ROOT / "docs/library.md").read_text()
        pending = re.findall(r"`(hlofuse/\w+/\w+\.h)`", manual)
        pending = [each for each in pending if HAS_EMITTERS or "/emitters/" not in each]
        needed = set()
        while pending:
            header = pending.pop()
            if header not in needed:
                needed.add(header)
                pending += re.findall(r'#include "(hlofuse/.*)"', (PREFIX / "include" / header).read_text())
        installed = {str(each.relative_to(PREFIX / "include")) for each in PREFIX.glob("include/**/*.*")}
        self.assertEqual(installed, needed)

    @unittest.skipUnless(HAS_EMITTERS, "the emitters are not built")
    def test_the_emitters_are_a_component_that_writes_ptx_in_process(self):
        source = shutil.copytree(ROOT / "examples/backend", SCRATCH / "ptx", ignore=shutil.ignore_patterns("build"))
        configure(source, without=())
        run(CMAKE, "--build", source / "build", "--target", "emit-ptx")
        self.assertRegex(run(source / "build/emit-ptx"), r"(?s)bias\[v1\]\n// (\w+)<<<4096, 256>>>.*\.entry \1\(")

    def test_emitters_that_are_required_and_cannot_be_had_are_explained(self):
        error = configure(project("needy", "find_package(hlofuse REQUIRED COMPONENTS emitters)"), succeeds=False)
        self.assertIn("need LLVM 19", " ".join(error.split()))

    def test_a_version_that_is_too_new_is_not_found(self):
        error = configure(project("future", "find_package(hlofuse 99 REQUIRED)"), succeeds=False)
        self.assertRegex(error, r"hlofuse-config.cmake, version: \d+\.\d+\.\d+")

    def test_the_libraries_call_nothing_that_prints_throws_or_exits(self):
        libraries = [each for name in ["hlo", "fusion"] for each in PREFIX.glob(f"lib*/**/libhlofuse_{name}.*")]
        called = set(re.findall(r" U (\w+)", run("nm", "--undefined-only", *libraries)))
        self.assertIn("dlopen", called)
        banned = r"abort|_?exit|(__)?v?f?printf(_chk)?|f?puts|fwrite|perror|_ZSt4c(out|err|log)|__cxa_throw"
        self.assertEqual([each for each in called if re.fullmatch(banned, each)], [])

    def test_the_installed_program_fuses(self):
        if not (BUILD / "bin/hlofuse").exists():
            self.skipTest("the program is not built")
        self.assertIn(" fusion(", run(PREFIX / "bin/hlofuse", "fuse", ROOT / "tests/cli/softmax.txt"))


if __name__ == "__main__":
    unittest.main()
