"""`analyze --profile`, on traces that are made up here in the form that JAX writes."""

import gzip
import json
import re
import unittest
from pathlib import Path

from reports import ReportTest

COMPILED = """HloModule jit_f, is_scheduled=true
small { p = f32[1024] parameter(0) ROOT r = negate(p) }
large { p = f32[16777216] parameter(0) ROOT r = negate(p) }
ENTRY main {
  a = f32[1024] parameter(0)
  b = f32[16777216] parameter(1)
  fusion.1 = f32[1024] fusion(a), kind=kLoop, calls=small
  fusion.2 = f32[16777216] fusion(b), kind=kLoop, calls=large
  custom-call.3 = f32[1024] custom-call(fusion.1), custom_call_target="mine"
  ROOT t = tuple(fusion.2, custom-call.3)
}
"""
GPU, HOST = 1, 700
Kernel = tuple[str, str, float]  # Its op, its own name, and its time.


def events(
    kernels: list[Kernel], module: str = "jit_f", process: int = GPU, thread: int = 1, **more: object
) -> list[dict]:
    return [
        {"ph": "X", "pid": process, "tid": thread, "ts": 1000 * at, "dur": us, "name": name}
        | {"args": {"hlo_op": op, "hlo_module": module, **more}}
        for at, (op, name, us) in enumerate(kernels)
    ]


def step(slowdown: float = 1) -> list[Kernel]:
    call = [("custom-call.3", name, us) for name, us in [("memset", 1), ("memset", 2), ("solve", 7)]]
    kernels = [("fusion.1", "fusion_1", 200), ("fusion.2", "fusion_2", 50), *call]
    return [(op, name, us * slowdown) for op, name, us in kernels]


def trace(*launched: list[dict]) -> bytes:
    names = [
        {"ph": "M", "pid": GPU, "name": "process_name", "args": {"name": "/device:GPU:0"}},
        {"ph": "M", "pid": HOST, "name": "process_name", "args": {"name": "/host:CPU"}},
        {"ph": "M", "pid": GPU, "tid": 1, "name": "thread_name", "args": {"name": "Stream #1"}},
        {"ph": "M", "pid": GPU, "tid": 9, "name": "thread_name", "args": {"name": "XLA Ops"}},
    ]
    return gzip.compress(json.dumps({"traceEvents": sum(launched, names) + [{}]}).encode())


TRACE = trace(events(step(5) + step() + step()))
TIMES = {"fusion.1": 200, "fusion.2": 50, "custom-call.3": 10}


class Profile(ReportTest):
    def save(self, content: bytes, name: str = "node.trace.json.gz") -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def times(self, path: Path, module: str = COMPILED) -> dict[str, float]:
        report = self.json("analyze", "-", "--profile", path, stdin=module)
        return {each["name"]: each["measured_us"] for each in report["kernels"] + report["library_calls"]}

    def test_it_ranks_by_the_median_run_and_points_out_the_slow(self) -> None:
        args = "analyze", "-", "--profile", self.save(TRACE)
        report = self.json(*args, stdin=COMPILED)
        found = [(each["name"], each["measured_us"], each["far_below_roofline"]) for each in report["kernels"]]
        self.assertEqual(found, [("fusion.1", 200, True), ("fusion.2", 50, False)])
        self.assertEqual(report["totals"]["measured_us"], 260)
        self.assertRegex(self.text(*args, stdin=COMPILED), r"far below the roofline\n +200.0 .* fusion.1\n")
        self.assertEqual(
            [each["name"] for each in self.json("analyze", "-", stdin=COMPILED)["kernels"]], ["fusion.2", "fusion.1"]
        )

    def test_the_host_other_modules_and_summary_lines_are_passed_over(self) -> None:
        slow = step(9) * 5
        namesake = events([("fusion.1", "fusion_1", 3), ("other", "other", 3)] * 9, thread=3, program_id=8)
        others = events(slow, process=HOST), events(slow, "jit_g", thread=2), events(slow, thread=9), namesake
        self.assertEqual(self.times(self.save(trace(events(step()), *others))), TIMES)

    def test_under_cuda_graphs_kernels_go_by_their_names(self) -> None:
        path = self.save(trace(events([("command_buffer_0", name, us) for _, name, us in step()])))
        self.assertEqual(self.times(path), TIMES | {"custom-call.3": None})
        self.assertIn("4% of the module's time", self.text("analyze", "-", "--profile", path, stdin=COMPILED))

    def test_the_runs_of_a_lone_call_are_told_apart(self) -> None:
        lone = "HloModule jit_f, is_scheduled=true\nENTRY main { a = f32[8] parameter(0)\n"
        lone += 'custom-call.3 = f32[8] custom-call(a), custom_call_target="mine" }'
        self.assertEqual(self.times(self.save(trace(events(step()[2:] * 4))), lone), {"custom-call.3": 10})

    def test_a_folder_gives_its_latest_trace_and_plain_json_will_do(self) -> None:
        self.save(trace(events(step(3))), "logs/plugins/profile/2026_01_01/node.trace.json.gz")
        self.save(TRACE, "logs/plugins/profile/2026_02_01/node.trace.json.gz")
        self.assertEqual(self.times(self.folder / "logs"), TIMES)
        self.assertEqual(self.times(self.save(b"\xef\xbb\xbf" + gzip.decompress(TRACE), "trace.json")), TIMES)
        quoted = re.sub(rb": ([\d.]+)", rb': "\1"', gzip.decompress(TRACE))
        self.assertEqual(self.times(self.save(quoted)), TIMES)

    def test_what_cannot_be_used_says_why(self) -> None:
        for content, why in [
            (TRACE[:-40], "cut short"),
            (b"\x0a\x03\xff", "not whole JSON"),
            (trace(events(step(), process=HOST)), "no XLA op on a GPU"),
            (trace(events(step(), "jit_\x1b[2J")), "does not run 'jit_f'; it has jit_?[2J"),
            (trace(events([("other", "other", 1)])), "another compilation"),
        ]:
            self.assertIn(why, self.error("analyze", "-", "--profile", self.save(content), stdin=COMPILED))
        (self.folder / "empty").mkdir()
        self.assertIn("holds no trace", self.error("analyze", "-", "--profile", self.folder / "empty", stdin=COMPILED))
        self.assertIn("cannot read", self.error("analyze", "-", "--profile", self.folder / "none", stdin=COMPILED))
        self.assertIn("hlofuse's plan", self.error("analyze", "-", "--profile", self.save(TRACE)))


if __name__ == "__main__":
    unittest.main()
