"""Runs clang-tidy on each file of a build, except those that passed before with the very same input."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hlofuse/clang-tidy"
TIDY = "clang-tidy-19"


def output_of(command: list[str], folder: Path | str = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def fingerprint(entry: dict[str, str], settings: str) -> str:
    """Covers the command and every file that it reads, wherever the checkout is."""
    command = shlex.split(entry["command"])
    del command[command.index("-o") : command.index("-o") + 2]
    digest = hashlib.sha256((settings + shlex.join(command).replace(str(ROOT), "")).encode())
    for name in shlex.split(output_of([*command, "-M"], entry["directory"]).replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str], build: Path, settings: str) -> bool:
    mark = PASSED / fingerprint(entry, settings)
    if mark.exists():
        return True
    result = subprocess.run([TIDY, "--quiet", "-p", build, entry["file"]], check=False, capture_output=True, text=True)
    if result.returncode == 0:
        mark.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    settings = output_of([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_text()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(lambda entry: passes(entry, build, settings), entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
