"""The HTML report in a headless browser, and the DOT graph in Graphviz."""

import html
import json
import re
import shutil
import subprocess
import unittest

from reports import MARKED_UP, MARKUP, SOFTMAX, ReportTest
from test_command_line import MODEL

# No name resolves, so the page has only itself.
BROWSER = [
    "chromium",
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
HELPERS = """
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const press = (label) => all("button").find((each) => each.textContent.startsWith(label)).click();
const search = (text) => Object.assign(all("#search")[0], { value: text }).dispatchEvent(new Event("input"));
const seen = {};
"""


@unittest.skipUnless(shutil.which("chromium"), "needs chromium")
class Page(ReportTest):
    def visit(self, module, actions):
        """Runs `actions` on the module's page, and returns what they put in `seen`."""
        script = f"<script>{{{HELPERS}{actions}; document.body.dataset.seen = JSON.stringify(seen);}}</script>"
        page = self.write("report.html", self.text("analyze", "-", "--format", "html", stdin=module) + script)
        command = [*BROWSER, f"--user-data-dir={self.folder / 'profile'}", "--dump-dom", page.as_uri()]
        dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
        return json.loads(html.unescape(re.search(r'<body data-seen="([^"]*)"', dom)[1]))

    def test_tables_sort_and_search_and_a_kernel_opens(self):
        seen = self.visit(
            MODEL.read_text(),
            """
            seen.rows = all("tbody tr").length;
            seen.points = all("#roofline circle").length;
            press("est.");
            press("est.");
            seen.times = texts("tbody td:first-child").map(Number);
            search("scatter");
            seen.emitters = texts("tbody td:nth-child(6)");
            press("input_scatter_fusion");
            seen.hlo = texts("dialog[open] pre")[0];
            seen.neighbours = all("#neighbourhood .node").length;
            all("dialog")[0].close();
            press("Boundaries");
            search("library_call");
            seen.reasons = [...new Set(texts("tbody td:nth-child(6)"))];
            """,
        )
        self.assertEqual((seen["rows"], seen["points"]), (100, self.json("analyze", MODEL)["totals"]["kernels"]))
        self.assertEqual(seen["times"], sorted(seen["times"]))
        self.assertIn("scatter", seen["emitters"])
        self.assertLess(len(seen["emitters"]), 20)
        self.assertIn(" scatter(", seen["hlo"])
        self.assertGreater(seen["neighbours"], 2)
        self.assertEqual(seen["reasons"], ["library_call"])

    def test_names_stay_text(self):
        actions = """press("loop_divide"); seen.facts = texts("dialog dd"); seen.made = all("img, dd b, td b").length"""
        seen = self.visit(MARKED_UP, actions)
        self.assertEqual(seen["made"], 0)
        self.assertIn(MARKUP, seen["facts"][-1])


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
