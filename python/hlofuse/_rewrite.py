"""Takes one scheduled module from XLA through `hlofuse-emit xla` and back, and says what became of it."""

import collections
import dataclasses
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from . import _module_proto
from ._devices import Figures, target_config
from ._programs import LIBDEVICE, Error, cuda_folder, printable, run

# Far above what a model of 100,000 instructions needs, so that only a hang meets it.
DEADLINE_S = 300.0
_FIRST_JAXLIB_TO_KEEP_DONATION = (0, 11, 1)  # jax-ml/jax 40280.
_CONSTANT = re.compile(r'^ *(?:ROOT )?%?([\w.\-]+) = ([^"\n]*? constant\(.*?\))(?=, [\w\-]+=|$)', re.MULTILINE)
_ELIDED = "{...}"


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What the pass did to one module. Times are estimates."""

    module: str
    changed: bool = False
    reason: str = ""
    """Why the whole module was left alone."""
    before: dict[str, Any] = dataclasses.field(default_factory=dict)
    """`kernels`, `launches` and `time_us` of XLA's fusible work; empty if the module was never planned."""
    after: dict[str, Any] = dataclasses.field(default_factory=dict)
    kernels: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    """hlofuse's kernels, each with the instructions that it `replaces`."""
    kept: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    """The regions that keep XLA's kernels, each with a `reason` and a `message`."""
    kept_loops: list[dict[str, Any]] = dataclasses.field(default_factory=list, repr=False)
    """The loops that are not one kernel, each with its `instruction`, a `reason` and a `message`."""

    def __str__(self) -> str:
        if self.changed and not self.before:
            head = "has hlofuse's kernels, from JAX's cache on disk"
        elif self.changed:
            old, new = self.before, self.after
            head = (
                f"{old['kernels']} -> {new['kernels']} kernels, {old['launches']} -> {new['launches']} launches, "
                f"an estimated {old['time_us']:.1f} -> {new['time_us']:.1f} us"
            )
        else:
            head = f"left alone: {self.reason}"
        lines = [f"{self.module}: {head}"]
        for reason in dict.fromkeys(each["reason"] for each in self.kept):
            regions = [each for each in self.kept if each["reason"] == reason]
            names = [name for each in regions for name in each["instructions"]]
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            lines.append(f"  kept {''.join(names[:1])}{others} ({reason}): {regions[0]['message']}")
        for loop in self.kept_loops:
            lines.append(f"  kept the loop {loop['instruction']} ({loop['reason']}): {loop['message']}")
        return printable("\n".join(lines))


def jaxlib_keeps_donation() -> bool:
    import jaxlib

    version = tuple(int(each) for each in re.findall(r"\d+", jaxlib.__version__)[:3])
    return version >= _FIRST_JAXLIB_TO_KEEP_DONATION


def _emit(text: str, device: Figures) -> tuple[str, dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="hlofuse-") as scratch:
        # The figures are passed whole, since asking the driver again would cost each compile its start-up.
        config, report = Path(scratch, "device.txtpb"), Path(scratch, "report.json")
        config.write_text(target_config(device), encoding="utf-8")
        options: list[str | Path] = ["--device", config, "--report", report]
        if cuda := cuda_folder():
            options += ["--libdevice", cuda / LIBDEVICE]
        written = run("hlofuse-emit", "xla", "-", *options, stdin=text, deadline_s=DEADLINE_S)
        return written, json.loads(report.read_bytes())


def _surviving_constants(original: bytes, text: str, parsed: bytes, new_text: str) -> dict[str, bytes]:
    """The original instructions of the constants that came through as they were.

    Large values are left out of the text, where a model's weights would take minutes to print and parse.
    """
    constants = list(_module_proto.constants(original))
    uses = collections.Counter(name for name, _ in constants)
    old, new = set(_CONSTANT.findall(text)), _CONSTANT.findall(new_text)
    same = {name for name, definition in new if (name, definition) in old and uses[name] == 1}
    spelled_out = {name for name, definition in new if _ELIDED not in definition}
    for name, _ in _module_proto.constants(parsed):
        if name not in same and name not in spelled_out:  # XLA's parser has made a value up.
            raise Error(f"the new module has lost the value of the constant {name}")
    return {name: each for name, each in constants if name in same}


def rewrite(original: bytes, device: Figures) -> tuple[bytes | None, Outcome]:
    """The new module, or None for no change. Raises if XLA's must be kept for a cause that the user should hear of."""
    from jaxlib import _hlo

    name = _module_proto.name_of(original)
    if _module_proto.is_one_launch(original):  # XLA's autotuner sends each of its candidates this way.
        return None, Outcome(name, reason="it has at most one kernel")
    if _module_proto.donates(original) and not jaxlib_keeps_donation():
        raise Error("it donates arguments, and jaxlib before 0.11.1 drops donation from a module that a pass changes")

    text = _hlo.HloModule.from_serialized_hlo_module_proto(original).to_string()
    new_text, report = _emit(text, device)
    reason = "" if report["changed"] else "every region keeps XLA's kernels"
    details = {each: report[each] for each in ("before", "after", "kernels", "kept", "kept_loops")}
    outcome = Outcome(name, report["changed"], reason, **details)
    if not outcome.changed:
        return None, outcome

    parsed = _hlo.hlo_module_from_text(new_text).as_serialized_hlo_module_proto()
    _module_proto.check_can_replace(original, parsed)
    changed = _module_proto.mend(parsed, original, _surviving_constants(original, text, parsed, new_text))
    _hlo.HloModule.from_serialized_hlo_module_proto(changed)  # Raises here what XLA would raise in the user's compile.
    return changed, outcome
