"""What the tests of `analyze`, `why` and `diff` share."""

import json
import tempfile
import unittest
from pathlib import Path

from test_command_line import hlofuse

SOFTMAX = Path(__file__).with_name("softmax.txt").read_text()
# An op name and a file name that are markup, a script, a DOT label's end and a terminal's escape.
MARKUP = '</script><img src=x onerror="document.title=1">"];\\N&lt;{{data}}\x1b[2J'
QUOTED_MARKUP = MARKUP.replace("\\", "\\\\").replace('"', '\\"').replace("\x1b", "\\033")
MARKED_UP = SOFTMAX.replace("jit(f)/div", QUOTED_MARKUP).replace("src/model.py", '<b>\\"\\033[2J\\377.py')


class ReportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def text(self, *args, stdin=SOFTMAX):
        result = hlofuse(*args, stdin=stdin)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def json(self, *args, stdin=SOFTMAX):
        return json.loads(self.text(*args, "--format", "json", stdin=stdin))

    def error(self, *args, stdin=SOFTMAX):
        result = hlofuse(*args, stdin=stdin)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        return result.stderr

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name
