"""The `hlofuse` and `hlofuse-emit` commands: the C++ programs, with protos and StableHLO turned into text first."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ._files import converted
from ._programs import Error, cuda_folder, printable, program_path

# What follows one of these may be a file, but is no module to read.
_FILE_OPTIONS = {
    "-o",
    "--output",
    "--stats",
    "--report",
    "--pairs",
    "--device",
    "--libdevice",
    "--compare",
    "--profile",
}


def _run(program: str, arguments: list[str], scratch: Path) -> int:
    stdin = None
    for index, (before, each) in enumerate(zip(arguments[:-1], arguments[1:], strict=True), 1):
        if before in _FILE_OPTIONS:
            continue
        if each == "-" and stdin is None:
            stdin = sys.stdin.buffer.read()
            stdin = text.encode() if (text := converted(stdin, "the standard input")) else stdin
        elif os.path.isfile(each) and (text := converted(Path(each).read_bytes(), each)):
            copy = scratch / str(index) / f"{Path(each).name}.hlo"
            copy.parent.mkdir()
            copy.write_text(text, encoding="utf-8")
            arguments[index] = str(copy)
    cuda = cuda_folder()
    environment = {**os.environ, "CUDA_HOME": str(cuda)} if cuda else None
    # Descriptors stay open for a shell's <(...). The program tidies up after Ctrl-C, so it is waited for.
    command = [str(program_path(program)), *arguments]
    signal.signal(signal.SIGINT, lambda *_: None)
    status = subprocess.run(command, input=stdin, env=environment, close_fds=False, check=False).returncode
    return status if status >= 0 else 128 - status


def main(program: str = "hlofuse") -> int:
    try:
        with tempfile.TemporaryDirectory(prefix="hlofuse-") as scratch:
            return _run(program, sys.argv[1:], Path(scratch))
    except (Error, OSError) as error:
        print(f"{program}: error: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def emit() -> int:
    return main("hlofuse-emit")
