"""`why`: what it is asked by, and that it agrees with `analyze`."""

import unittest

from reports import ReportTest
from test_command_line import MODEL, NORM

SAMPLES = MODEL.parents[1] / "tests/fusion/xla_answers"


class Why(ReportTest):
    def test_instructions_and_lines_get_one_answer(self):
        for pair in [["sums", "shares"], ["%shares", "%sums"], ["model.py:11", "src/model.py:12"]]:
            answer = self.json("why", "-", *pair)
            self.assertEqual((answer["fused"], answer["reason"]), (False, "reduction_would_loop"), pair)
            self.assertEqual(answer["boundary"]["bytes"], 4096 * 4)

    def test_a_copied_instruction_is_fused_with_each_user(self):
        for user in ["sums", "shares"]:
            answer = self.json("why", "-", "exps", user)
            self.assertEqual((answer["fused"], answer["a"]["kernel"]), (True, answer["b"]["kernel"]))

    def test_what_lies_between_is_shown(self):
        self.assertEqual(self.json("why", "-", "shares", "result")["path"][1:], ["solved", "result"])
        text = self.text("why", "-", "shares", "result")
        self.assertIn("-> solved (solve, model.py:13), apart for library_call", text)
        self.assertRegex(text, r"(?s)divide\(f32\[4096,1024\].*Apart +cycle: .*Remedy +Remove")

    def test_a_forbidden_pair_is_explained_as_such(self):
        self.assertEqual(self.json("why", "-", "exps", "sums", "--forbid", "exps", "sums")["reason"], "forbidden")

    def test_a_kernel_is_found_by_the_name_that_a_profiler_shows(self):
        boundary = self.json("analyze", "-")["boundaries"][-1]
        answer = self.json("why", "-", boundary["producer"].replace(".", "_"), boundary["consumer"])
        self.assertEqual(answer["a"]["kernel"], boundary["producer"])

    def test_a_wrong_name_gets_near_ones(self):
        self.assertIn("did you mean 'shares'", self.error("why", "-", "sharez", "sums"))
        self.assertIn("the nearest lines are 13, 12", self.error("why", "-", "model.py:14", "sums"))
        self.assertIn("did you mean 'model.py'", self.error("why", "-", "modle.py:10", "sums"))
        self.assertIn("has no source lines", self.error("why", "-", "model.py:10", "rows", stdin=NORM))

    def test_it_never_disagrees_with_analyze(self):
        for sample in [SAMPLES / "xent_metrics.hlo", SAMPLES / "xent_metrics_fused.hlo"]:
            boundaries = self.json("analyze", sample)["boundaries"]
            self.assertGreater(len(boundaries), 10)
            for each in boundaries:
                answer = self.json("why", sample, each["producer"], each["consumer"])
                self.assertEqual(
                    (answer["fused"], answer["reason"], answer["message"]), (False, each["reason"], each["message"])
                )

    def test_every_command_takes_the_compact_name_of_a_tuple_element(self):
        text = "t = (f32[8], f32[8]) parameter(0)\nn = negate(%t#0)\nROOT a = add(n, t#1)"
        self.assertEqual(self.json("why", "-", "%t#0", "n", stdin=text)["a"]["instruction"], "t#0")
        pairs = self.json("predicates", "-", "--pairs", self.write("pairs", "t#1 a\n"), stdin=text)["pairs"]
        self.assertEqual([(each["a"], each["relation"]) for each in pairs], [("t#1", "producer-consumer")])
        for form in ["text", "json", "html", "dot"]:
            self.assertNotIn(".element", self.text("analyze", "-", "--format", form, stdin=text))
        self.assertNotIn("#", self.text("fuse", "-", stdin=text))


if __name__ == "__main__":
    unittest.main()
