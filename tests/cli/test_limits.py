"""Input past each limit of docs/limits.md is refused by name, in little time and memory."""

import resource
import unittest

from reports import ReportTest
from test_command_line import hlofuse

MOST_BYTES = 1500 << 20  # Of address space, of which the program reserves up to 1 GiB for its heap.
MOST_SECONDS = 10  # Of processor time, so that a busy machine does not fail the test.


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))


class Limits(ReportTest):
    def assert_file_refused(self, path, wanted):
        result = hlofuse("fuse", path, preexec_fn=cap_memory_and_time)
        self.assertEqual((result.returncode, result.stdout), (1, ""), result.stderr)
        self.assertIn(wanted, result.stderr)
        self.assertLess(len(result.stderr), 1000)

    def assert_refused(self, text, wanted):
        self.assert_file_refused(self.write("module.hlo", text), wanted)

    def sparse_file(self, size):
        with (self.folder / "sparse.hlo").open("wb") as file:
            file.truncate(size)
        return self.folder / "sparse.hlo"

    def test_file_size(self):
        self.assert_file_refused(self.sparse_file((1 << 31) + 1), "limit of 2147483648 bytes")

    def test_instructions(self):
        self.assert_refused("x = y\n" * 20_000_001, "more instructions than the limit of 20000000")

    def test_instructions_after_inlining(self):
        text = "f0 { p = f32[] parameter(0) ROOT n = negate(p) }\n"
        for level in range(60):
            text += f"f{level + 1} {{ p = f32[] parameter(0) a = call(p), to_apply=f{level}"
            text += f" ROOT b = call(a), to_apply=f{level} }}\n"
        self.assert_refused(text, "limit of 20000000")

    def test_rank(self):
        self.assert_refused(f"x = f32[1{',1' * 1_000_000}] parameter(0)", "limit of 64")

    def test_element_count(self):
        self.assert_refused("x = f32[4294967296,4294967296] parameter(0)", "limit of 2^62")

    def test_nesting(self):
        for opening in ["(", "f32[] negate(", "f32[] call(), to_apply={ x = "]:
            self.assert_refused("x = " + opening * 1_000_000, "limit of 100")

    def test_parts_of_a_tuple(self):
        doubling = "".join(f"t{i + 1} = tuple(t{i}, t{i})\n" for i in range(18))
        wide = f"wide = tuple({', '.join(['t18'] * 10_000)})"
        self.assert_refused("t0 = f32[] parameter(0)\n" + doubling + wide, "limit of 1048576 parts")

    def test_attributes(self):
        self.assert_refused("x = f32[] parameter(0)" + ", a=1" * 1_000_000, "limit of 1000")

    def test_runs_of_nested_loops(self):
        text = "test { p = f32[8] parameter(0) ROOT t = pred[] constant(true) }\n"
        text += "f0 { p = f32[8] parameter(0) ROOT n = negate(p) }\n"
        for level in range(200):
            text += f"f{level + 1} {{ p = f32[8] parameter(0) ROOT w = while(p), condition=test, body=f{level},"
            text += ' backend_config={"known_trip_count":{"n":"1000"}} }\n'
        report = self.json("analyze", "-", stdin=text)
        self.assertEqual(report["totals"]["launches"], 1e18)
        self.assertIn("counted only up to 1e+18", report["notes"][0])
        self.assertNotRegex(self.text("analyze", "-", stdin=text), r"\b(inf|nan)\b")

    def test_running_out_of_memory_is_an_error(self):
        self.assert_file_refused(self.sparse_file(1 << 31), "out of memory")


if __name__ == "__main__":
    unittest.main()
