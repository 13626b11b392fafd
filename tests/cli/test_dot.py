"""The DOT graph in Graphviz."""

import html
import shutil
import subprocess
import unittest

from reports import MARKED_UP, SOFTMAX, ReportTest


@unittest.skipUnless(shutil.which("dot"), "needs Graphviz")
class Graph(ReportTest):
    def draw(self, *args, stdin=SOFTMAX):
        graph = self.text("analyze", "-", "--format", "dot", *args, stdin=stdin)
        return subprocess.run(
            ["dot", "-Tsvg"], input=graph, capture_output=True, text=True, check=True, timeout=60
        ).stdout

    def test_the_whole_graph_or_a_part(self):
        for args, nodes, edges in [([], 4, 3), (["--around", "sums"], 2, 1)]:
            picture = self.draw(*args)
            self.assertEqual((picture.count('class="node"'), picture.count('class="edge"')), (nodes, edges))

    def test_names_stay_text(self):
        picture = self.draw(stdin=MARKED_UP.replace("jit(f)/neg", '\\"];&lt;'))
        self.assertEqual(picture.count('class="node"'), 4)
        self.assertIn('<b>"?[2J?.py:120 "];&lt;', html.unescape(picture))


if __name__ == "__main__":
    unittest.main()
