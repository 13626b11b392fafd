"""Runs JAX programs on an NVIDIA GPU, with and without hlofuse's pass. docs/gpu-trial.md is the manual."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import table
from catalogue import PROGRAMS

HERE = Path(__file__).resolve().parent
FIRST_PART = list(PROGRAMS)[:11]
FIRST_PART_S, SECOND_PART_S = 170, 390  # Together under ten minutes, with the time to start.
FIRST_PART_PROGRAM_S, SECOND_PART_PROGRAM_S = 60, 150  # So that one hang does not use up its part.
REHEARSAL_PROGRAM_S = 900


def try_program(name: str, flags: list[str], environment: dict[str, str], limit_s: float, folder: Path) -> table.Record:
    """Each has a process of its own, since a kernel's fault spoils the CUDA context for all that follows."""
    if limit_s <= 0:
        return {"name": name, "error": "its part of the trial had run out of time"}
    file, log, start = folder / f"{name}.json", folder / f"{name}.log", time.monotonic()
    command = [sys.executable, "-B", str(HERE / "worker.py"), name, str(file), *flags]
    with log.open("wb") as output:
        try:
            status = subprocess.run(command, stdout=output, stderr=output, env=environment, timeout=limit_s).returncode
            last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
            error = status and (signal.strsignal(-status) if status < 0 else last_line or f"exit status {status}")
        except subprocess.TimeoutExpired:
            error = f"stopped after {limit_s:.0f} s"
    record: table.Record = {"name": name, **(json.loads(file.read_text()) if file.exists() else {})}
    record.update(seconds=time.monotonic() - start, log=log.read_text(errors="replace")[-8000:])
    return {**record, "error": error} if error else record


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python benchmarks/trial", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"by default all of: {', '.join(PROGRAMS)}")
    parser.add_argument("--wheel", type=Path, help="try this wheel, in place of the installed hlofuse")
    parser.add_argument("-o", "--output", type=Path, default=Path("trial.json"), help="default: trial.json")
    parser.add_argument("--first-part", action="store_true", help="stop after the part that takes three minutes")
    parser.add_argument("--rehearse", action="store_true", help="without a GPU: do all but launch the kernels")
    parser.add_argument("--small", action="store_true", help="tiny arrays, to check the trial itself")
    parser.add_argument("--device", help="plan for this device; default: the GPU, or in a rehearsal h100-sxm")
    parser.add_argument("--seed", type=int, default=random.randrange(2**31), help="of the inputs; default: a new one")
    options = parser.parse_args()
    if unknown := [each for each in options.names if each not in PROGRAMS]:
        parser.error(f"no program is called {unknown[0]!r}; there are {', '.join(PROGRAMS)}")
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    return options


def run_trial(options: argparse.Namespace, scratch: Path) -> bool:
    # Claiming most of the GPU's memory would only slow each worker's start.
    environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
    if options.wheel:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target"]
        if subprocess.run([*pip, str(scratch / "site"), str(options.wheel.absolute())]).returncode:
            return False
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch / "site"), os.environ.get("PYTHONPATH")]))
        environment.pop("HLOFUSE_BIN", None)
    flags = [f"--seed={options.seed}", *(f"--{each}" for each in ("rehearse", "small") if getattr(options, each))]
    flags += [f"--device={options.device}"] if options.device else []

    names = list(dict.fromkeys(options.names or PROGRAMS))
    parts = [([each for each in names if each in FIRST_PART], FIRST_PART_S, FIRST_PART_PROGRAM_S)]
    if not options.first_part:
        parts.append(([each for each in names if each not in FIRST_PART], SECOND_PART_S, SECOND_PART_PROGRAM_S))
    records: list[table.Record] = []
    print(table.LEGEND, table.HEADER, sep="\n", flush=True)
    for part, part_s, program_s in parts:
        end = time.monotonic() + part_s
        for name in part:
            limit_s = REHEARSAL_PROGRAM_S if options.rehearse else min(program_s, end - time.monotonic())
            records.append(try_program(name, flags, environment, limit_s, scratch))
            print(table.row(records[-1]), flush=True)
            # After each program, so that a trial that is cut short has not been in vain.
            settings = {"rehearsal": options.rehearse, "small": options.small, "seed": options.seed}
            document = {**settings, "summary": table.summary(records), "programs": records}
            options.output.write_text(json.dumps(document, indent=1) + "\n")
    found = table.summary(records)
    print(table.footer(found))
    return not found["failed"] and not found["values_differ"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="hlofuse-trial-") as temporary:
        sys.exit(not run_trial(parse_arguments(), Path(temporary)))
