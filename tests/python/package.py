"""Makes the package importable from the checkout, over the programs in $HLOFUSE_BIN. Import this first."""

import importlib.util
import os
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.setdefault("HLOFUSE_BIN", str(ROOT / "build/bin")))
FAKE_DRIVERS = os.environ.get("FAKE_DRIVERS", str(ROOT / "build/tests/fake_drivers"))
HAS_JAX = importlib.util.find_spec("jax") is not None

sys.path[:0] = [str(ROOT / "python"), str(ROOT / "benchmarks/trial")]
os.environ["PYTHONPATH"] = str(ROOT / "python")
os.environ["JAX_PLATFORMS"] = "cpu"  # The answers must not depend on whether a GPU is attached.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def need_jax():
    if not HAS_JAX:
        raise unittest.SkipTest(f"needs JAX in {sys.executable}; set HLOFUSE_PYTHON")


class FolderTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
