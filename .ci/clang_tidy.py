"""Runs clang-tidy on each file of a build, except those that passed before with the very same input."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hlofuse/clang-tidy"
TIDY = "clang-tidy-19"
FILES_AT_ONCE = 10
Entry = dict[str, str]


def output_of(command: list[str], folder: Path | str = ROOT) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def flags_of(entry: Entry) -> tuple[str, ...]:
    command = shlex.split(entry["command"])
    return tuple(command[: command.index("-o")])


def mark_of(entry: Entry, settings: str) -> Path:
    """Its name covers the command and every file that it reads, wherever the checkout is."""
    command = [*flags_of(entry), entry["file"]]
    digest = hashlib.sha256((settings + shlex.join(command).replace(str(ROOT), "")).encode())
    for name in shlex.split(output_of([*command, "-M"], entry["directory"]).replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return PASSED / digest.hexdigest()


def findings_in(files: list[str], flags: tuple[str, ...], build: Path) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=build) as joined:
        joined.writelines(Path(each).read_text() for each in files)
        joined.flush()
        source = files[0] if len(files) == 1 else joined.name
        command = [TIDY, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source, "--", *flags[1:]]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
    return "" if result.returncode == 0 else result.stdout or result.stderr


def count_failures(marks: dict[str, Path], flags: tuple[str, ...], build: Path) -> int:
    """Headers take most of the time, so files are checked end to end as one, and apart only if that finds anything."""
    findings = findings_in(list(marks), flags, build)
    if not findings:
        for mark in marks.values():
            mark.touch()
        return 0
    if len(marks) == 1:
        print(findings, flush=True)
        return 1
    return sum(count_failures({file: mark}, flags, build) for file, mark in marks.items())


def main() -> int:
    build = Path(sys.argv[1])
    entries = json.loads((build / "compile_commands.json").read_text())
    settings = output_of([TIDY, "--version"]) + (ROOT / ".clang-tidy").read_text()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        unchecked: dict[tuple[str, ...], list[tuple[str, Path]]] = {}
        for entry, mark in zip(entries, pool.map(lambda each: mark_of(each, settings), entries), strict=True):
            if not mark.exists():
                unchecked.setdefault(flags_of(entry), []).append((entry["file"], mark))
        jobs = [
            pool.submit(count_failures, dict(files[start : start + FILES_AT_ONCE]), flags, build)
            for flags, files in unchecked.items()
            for start in range(0, len(files), FILES_AT_ONCE)
        ]
        failures = sum(job.result() for job in jobs)
    print(f"clang-tidy: {failures} of {len(entries)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
