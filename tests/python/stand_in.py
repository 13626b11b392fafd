"""Stands in for `hlofuse-emit xla`, whose kernels JAX's CPU backend cannot run.

It turns each sine into a cosine, so that a program's values show whose module ran. $STAND_IN names a way to fail.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

options = dict(zip(sys.argv[3::2], sys.argv[4::2], strict=True))
fault = os.environ.get("STAND_IN")
text = sys.stdin.read()
Path(os.environ["HLOFUSE_BIN"], "input.hlo").write_text(text)
Path(os.environ["HLOFUSE_BIN"], "device.txtpb").write_text(Path(options["--device"]).read_text())
report = {
    "changed": fault != "no gain",
    "before": {"kernels": 3, "launches": 5, "time_us": 9.0},
    "after": {"kernels": 2, "launches": 4, "time_us": 7.5},
    "kernels": [],
    "kept": [{"computation": "main", "instructions": ["a", "b"], "reason": "dear", "message": "ours\x1b[2J cost more"}],
    "kept_loops": [{"instruction": "w", "reason": "wide", "message": "its state is large"}],
}
text = text.replace(" sine(", " cosine(")
match fault:
    case "refuse":
        sys.exit("error: no such op")
    case "crash":
        os.kill(os.getpid(), 9)
    case "hang":
        time.sleep(60)
    case "garbage":
        text = text[: len(text) // 2]
    case "unscheduled":
        text = text.replace("is_scheduled=true, ", "")
    case "other layout":
        text = text.replace("{1,0}", "{0,1}")
    case "renamed constant":
        text = re.sub(r"%constant", "%other", text)
Path(options["--report"]).write_text("{" if fault == "bad report" else json.dumps(report))
sys.stdout.write(text)
