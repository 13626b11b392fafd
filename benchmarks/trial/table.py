"""Sums up the programs' records, as JSON and as a table."""

import statistics
from typing import Any

Record = dict[str, Any]

_COLUMNS = "{:20} {:>9} {:>11} {:>8} {:>19} {:>7} {:>7} {:>7} {:>7}"
HEADER = _COLUMNS.format("", "kernels", "launches", "values", "device us", "device", "fusible", "call", "memory")
LEGEND = "Pairs are XLA/hlofuse. Device, fusible and call are speed-ups; memory is hlofuse's peak over XLA's."


def speedup(record: Record, figure: str) -> float | None:
    theirs, ours = (record.get(side, {}).get(figure) for side in ("xla", "hlofuse"))
    return theirs / ours if theirs and ours else None


def row(record: Record) -> str:
    def pair(old: Record, new: Record, figure: str) -> str:
        return f"{old[figure]:.0f}/{new[figure]:.0f}" if figure in old and figure in new else "-"

    plans = [record.get("outcome", {}).get(each, {}) for each in ("before", "after")]
    memory = speedup(record, "peak_bytes")
    ratios = [*(speedup(record, each) for each in ("device_us", "fusible_us", "call_us")), memory and 1 / memory]
    values = "-"
    if "values_agree" in record:
        values = f"{record['largest_difference']:.0e}" if record["values_agree"] else "DIFFER"
    line = _COLUMNS.format(
        record["name"],
        pair(plans[0], plans[1], "kernels"),
        pair(plans[0], plans[1], "launches"),
        values,
        pair(record.get("xla", {}), record.get("hlofuse", {}), "device_us"),
        *(f"{each:.2f}" if each else "-" for each in ratios),
    )
    return f"{line}\n  FAILED: {record['error']}" if "error" in record else line


def summary(records: list[Record]) -> Record:
    """A program whose values differ has no speed."""
    sound = [each for each in records if each.get("values_agree")]
    found: Record = {
        "programs": len(records),
        "failed": [each["name"] for each in records if "error" in each],
        "values_differ": [each["name"] for each in records if each.get("values_agree") is False],
    }
    for figure in ("device", "fusible", "call"):
        ratios = [ratio for each in sound if (ratio := speedup(each, f"{figure}_us"))]
        found[f"{figure}_speedup"] = (
            {"geometric_mean": statistics.geometric_mean(ratios), "worst": min(ratios), "programs": len(ratios)}
            if ratios
            else None
        )
    return found


def footer(found: Record) -> str:
    lines = [
        f"Of {found['programs']} programs, {len(found['failed'])} failed and {len(found['values_differ'])} differ."
    ]
    for figure in ("device", "fusible", "call"):
        each = found[f"{figure}_speedup"]
        speed = each and f"{each['geometric_mean']:.2f} on {each['programs']} programs, {each['worst']:.2f} at worst"
        lines.append(f"Speed-up, {figure}: {speed or 'not measured'}")
    return "\n".join(lines)
