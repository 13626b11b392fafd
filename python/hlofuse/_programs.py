"""Finds and runs the C++ programs. They get a process of their own, so that a crash in one cannot take JAX down."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"


class Error(Exception):
    """hlofuse could not do what it was asked. The message says why."""


class Refusal(Error):
    """A program ran, and turned its input down."""


def printable(text: str) -> str:
    """Names come from the user's program, and must not act on a terminal."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def program_path(program: str) -> Path:
    return Path(os.environ.get("HLOFUSE_BIN") or Path(__file__).with_name("bin")) / program


def run(program: str, *arguments: str | Path, stdin: str = "", deadline_s: float | None = None) -> str:
    """What the program printed."""
    command = [program_path(program), *arguments]
    try:
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, timeout=deadline_s, check=False)
    except subprocess.TimeoutExpired:
        raise Error(f"{program} did not finish in {deadline_s:g} s") from None
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from None
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0:
        raise Error(f"{program} was ended by signal {-done.returncode}. {complaint}".rstrip())
    if done.returncode > 0:
        raise Refusal(complaint or f"{program} exited with status {done.returncode}")
    return done.stdout.decode(errors="replace")


def cuda_folder() -> Path | None:
    """The first folder that has libdevice. JAX's own choices lead, so that both sides share one maths library."""
    nvidia = importlib.util.find_spec("nvidia")
    packages = (nvidia.submodule_search_locations or []) if nvidia else []
    candidates = [
        os.environ.get("CUDA_ROOT"),
        *(os.path.join(folder, name) for name in ("cu13", "cuda_nvcc") for folder in packages),
        os.environ.get("CUDA_HOME"),
        os.environ.get("CUDA_PATH"),
        sys.prefix,
        "/usr/local/cuda",
        "/usr/lib/cuda",
    ]
    return next((Path(each) for each in candidates if each and os.path.isfile(os.path.join(each, LIBDEVICE))), None)
